#pragma once

#include "runtime/data/Dataset.h"
#include "runtime/executor/Session.h"

#include <optional>
#include <vector>

namespace dtc::runtime {

/// Walks a dataset a batch at a time, epoch after epoch. As a BatchSource it is the current batch.
class Batches final : public BatchSource {
public:
  /// Rows come in order unless there is a seed. The dataset must have some.
  Batches(Dataset dataset, std::int64_t batchSize, std::optional<std::uint64_t> shuffleSeed = {});

  /// Moves to the next batch, which is short at an epoch's end. Call it before the first, too.
  void advance();
  /// Makes the next batch start after this many rows.
  void seek(std::int64_t position) { taken = position; }
  /// The rows taken so far over all epochs, the current batch's included.
  std::int64_t position() const { return taken; }
  /// The current batch's epoch, from 1.
  std::int64_t epoch() const { return ((taken - 1) / dataset.rows()) + 1; }

  std::int64_t rows() const override { return std::ssize(current); }
  void read(const format::InputT &input, std::int64_t row,
            std::span<std::byte> destination) const override;
  std::string describe(const format::InputT &input, std::int64_t row) const override;

private:
  Dataset dataset;
  std::int64_t batchSize;
  std::optional<std::uint64_t> shuffleSeed;
  std::int64_t taken = 0;
  std::vector<std::int64_t> current;
};

} // namespace dtc::runtime
