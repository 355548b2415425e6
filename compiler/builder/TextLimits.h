#pragma once

#include <string>
#include <string_view>

namespace dtc::compiler {

/// Throws InputError unless MLIR's parser, which recurses and expands aliases with no bound, can
/// safely take `text`. `name` is its file.
void checkTextLimits(std::string_view text, const std::string &name);

} // namespace dtc::compiler
