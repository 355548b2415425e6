#pragma once

#include <filesystem>

namespace dtc::compiler {

/// Registers the passes of an MLIR pass plugin, unless it is loaded already. Throws InputError.
/// MLIR has one registry for the whole process, so one thread at a time may call this.
void loadPlugin(const std::filesystem::path &library);

} // namespace dtc::compiler
