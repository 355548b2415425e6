#pragma once

#include "compiler/job/Entry.h"

#include <filesystem>

namespace dtc::compiler {

/// The absolute folder that `name` stands for: a folder of that name, or else the main revision of
/// that model in the local Hugging Face cache. Nothing is downloaded.
std::filesystem::path findPretrained(const Entry &name);

} // namespace dtc::compiler
