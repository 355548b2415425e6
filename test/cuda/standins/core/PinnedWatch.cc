#include "test/cuda/standins/core/PinnedWatch.h"

#include "test/cuda/standins/core/Poison.h"
#include "test/cuda/standins/core/Report.h"

#include <bit>
#include <ranges>
#include <utility>

namespace dtc::standin {
namespace {

std::span<std::byte> bytesOf(Range range) {
  return {std::bit_cast<std::byte *>(range.begin), range.bytes};
}

std::size_t hashOf(Range range) {
  return std::hash<std::string_view>()({std::bit_cast<const char *>(range.begin), range.bytes});
}

} // namespace

void PinnedWatch::watch(Range range, bool isTarget, Moment copy) {
  if (range.bytes == 0)
    return;
  reveal();
  entries.push_back({.range = range, .isTarget = isTarget, .copy = copy});
}

void PinnedWatch::release(const Clock &host) {
  reveal();
  std::erase_if(entries, [&](const Entry &entry) { return host.covers(entry.copy); });
}

void PinnedWatch::reveal() {
  if (std::exchange(isRevealed, true))
    return;
  for (const Entry &entry : entries)
    if (hashOf(entry.range) != entry.hash)
      violate("pinned-reuse",
              {"the host changed the ", entry.range.bytes, " pinned bytes at ",
               hex(entry.range.begin), " before it had waited for the copy ",
               entry.isTarget ? "to" : "from", " them on stream ", entry.copy.stream});
  // Where targets overlap, only the first holds the true bytes.
  for (const auto &entry : std::views::reverse(entries))
    std::copy(entry.hidden.begin(), entry.hidden.end(), bytesOf(entry.range).begin());
}

void PinnedWatch::conceal() {
  if (!std::exchange(isRevealed, false))
    return;
  for (Entry &entry : entries) {
    if (!entry.isTarget)
      continue;
    const std::span<std::byte> bytes = bytesOf(entry.range);
    entry.hidden.assign(bytes.begin(), bytes.end());
    poison(bytes);
  }
  for (Entry &entry : entries)
    entry.hash = hashOf(entry.range);
}

} // namespace dtc::standin
