#include "compiler/plan/Figures.h"

#include <algorithm>
#include <array>
#include <format>

namespace dtc::compiler {
namespace {

/// In three digits, with the first unit in which that is below 1000.
template <std::size_t Count>
std::string scaled(double value, const std::array<std::string_view, Count> &units) {
  std::size_t unit = 0;
  for (; value >= 999.5 && unit + 1 < Count; ++unit)
    value /= 1000;
  const int decimals = unit == 0 ? 0 : int{value < 99.95} + int{value < 9.995};
  return std::format("{:.{}f}{}", value, decimals, units[unit]);
}

} // namespace

std::string formatRoughly(double count) {
  return scaled(count, std::to_array<std::string_view>({"", " k", " M", " B", " T"}));
}

std::string formatSeconds(double seconds) {
  if (seconds < 1e-9)
    return "0";
  return scaled(seconds * 1e9, std::to_array<std::string_view>({" ns", " us", " ms", " s"}));
}

std::string formatShare(double share) { return std::format("{:.1f}%", 100 * std::max(share, 0.0)); }

std::string formatRanges(const std::vector<std::uint64_t> &numbers) {
  std::string text;
  for (auto next = numbers.begin(); next != numbers.end();) {
    const std::uint64_t first = *next;
    std::uint64_t last = first;
    while (++next != numbers.end() && *next == last + 1)
      ++last;
    text += std::format("{}{}", text.empty() ? "" : ",", first);
    if (last != first)
      text += std::format("-{}", last);
  }
  return text;
}

} // namespace dtc::compiler
