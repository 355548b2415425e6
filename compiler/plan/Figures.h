// Figures for people.
#pragma once

#include "runtime/io/Text.h"

namespace dtc::compiler {

using runtime::counted;
using runtime::formatCount;
using runtime::printTable;
using runtime::Table;
using runtime::wrap;

/// Such as "812", "124 M" or "1.50 B".
std::string formatRoughly(double count);
/// Such as "1.25 ms".
std::string formatSeconds(double seconds);
std::string formatShare(double share);
/// Rising numbers, as in "0-3,8".
std::string formatRanges(const std::vector<std::uint64_t> &numbers);

} // namespace dtc::compiler
