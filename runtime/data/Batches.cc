#include "runtime/data/Batches.h"

#include "runtime/data/Shuffle.h"

#include <algorithm>
#include <numeric>

namespace dtc::runtime {

Batches::Batches(Dataset dataset, std::int64_t batchSize, std::optional<std::uint64_t> shuffleSeed)
    : dataset(std::move(dataset)), batchSize(batchSize), shuffleSeed(shuffleSeed) {}

void Batches::advance() {
  const std::int64_t total = dataset.rows();
  const std::int64_t first = taken % total;
  current.resize(std::min(batchSize, total - first));
  std::iota(current.begin(), current.end(), first);
  if (shuffleSeed)
    std::ranges::transform(current, current.begin(), Shuffle(total, *shuffleSeed, taken / total));
  taken += rows();
}

void Batches::read(const format::InputT &input, std::int64_t row,
                   std::span<std::byte> destination) const {
  dataset.read(input, current[row], destination);
}

std::string Batches::describe(const format::InputT &input, std::int64_t row) const {
  return dataset.describe(input, current[row]);
}

} // namespace dtc::runtime
