#pragma once

#include <string>

namespace dtc::runtime {

/// One word for Bash, on one line. It has quotes only if it needs them.
std::string quoteForShell(const std::string &text);

} // namespace dtc::runtime
