// A radix select finds the k-th largest magnitude a digit at a time, and one more pass marks the
// values from there up.
#include "runtime/cpu/Commands.h"

#include <algorithm>
#include <bit>

namespace dtc::runtime {
namespace {

constexpr int kKeyBits = 31;

/// Orders values by magnitude. All NaNs share one key, above that of infinity.
std::int32_t keyOf(float value) {
  return std::min(std::bit_cast<std::int32_t>(value) & 0x7fffffff, 0x7f800001);
}

/// Counts the values by bits [low, high) of their keys, if the bits above are `prefix`.
void countDigits(std::span<const float> values, std::int32_t prefix, int low, int high,
                 std::span<std::int64_t> counts) {
  std::ranges::fill(counts, 0);
  const std::uint32_t digits = 1U << (high - low);
  const std::uint32_t first = prefix * digits;
  for (const float value : values)
    if (const std::uint32_t digit = (keyOf(value) >> low) - first; digit < digits)
      ++counts[digit];
}

/// Marks the values above `threshold`, and the first `ties` of those that equal it.
void mark(std::span<const float> values, std::int32_t threshold, std::int64_t ties,
          std::uint8_t *mask) {
#pragma omp simd
  for (std::size_t i = 0; i < values.size(); ++i)
    mask[i] = keyOf(values[i]) > threshold ? 1 : 0;
  for (std::size_t i = 0; ties > 0; ++i) {
    if (keyOf(values[i]) == threshold) {
      mask[i] = 1;
      --ties;
    }
  }
}

} // namespace

void TopKRunner::run(Host &host, const format::TopKT &topK) {
  const std::int64_t k = host.arena.read<std::int64_t>(topK.k);
  auto *mask = host.arena.at<std::uint8_t>(topK.mask);
  if (k <= 0 || k >= topK.count) {
    std::fill_n(mask, topK.count, k > 0 ? 1 : 0);
    return;
  }

  const bool worthThreads = static_cast<double>(topK.count) >= kElementsWorthThreads;
  const std::int64_t tasks = worthThreads ? host.team.size() : 1;
  const std::span<const float> values(host.arena.at<float>(topK.values), topK.count);
  parts.resize(host.team.size());
  const std::span used = std::span(parts).first(tasks);
  for (std::int64_t task = 0; task < tasks; ++task) {
    const std::int64_t begin = topK.count * task / tasks;
    used[task].values = values.subspan(begin, (topK.count * (task + 1) / tasks) - begin);
  }

  // The threshold's leading bits, and how many of the values that start with them are wanted.
  std::int32_t prefix = 0;
  std::int64_t wanted = k;
  int digit = 0;
  for (int high = kKeyBits; high > 0; high -= kDigitBits) {
    const int low = std::max(high - kDigitBits, 0);
    host.team.forEach(tasks, worthThreads, [&](std::int64_t task, float *) {
      countDigits(used[task].values, prefix, low, high, used[task].counts);
    });
    for (digit = (1 << (high - low)) - 1;; --digit) {
      std::int64_t count = 0;
      for (const Part &part : used)
        count += part.counts[digit];
      if (count >= wanted)
        break;
      wanted -= count;
    }
    prefix = (prefix << (high - low)) | digit;
  }

  for (Part &part : used) {
    part.ties = std::min(wanted, part.counts[digit]);
    wanted -= part.ties;
  }
  host.team.forEach(tasks, worthThreads, [&](std::int64_t task, float *) {
    const Part &part = used[task];
    mark(part.values, prefix, part.ties, mask + (part.values.data() - values.data()));
  });
}

} // namespace dtc::runtime
