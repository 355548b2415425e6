#pragma once

#include <string>

namespace dtc::format {

/// What belongs in `Program.version`: the release, and a digest of the schema and the kernel ABI.
std::string programVersion();

} // namespace dtc::format
