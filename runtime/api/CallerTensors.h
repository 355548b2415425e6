// Tensors that come from a program which embeds dtc.
#pragma once

#include "dtc/Trainer.h"
#include "runtime/api/Lockstep.h"
#include "runtime/executor/Session.h"

namespace dtc::runtime {

/// Throws InputError unless the view is sound and converts to `wanted`.
void checkView(const TensorView &view, DType wanted, std::string_view name);

std::int64_t maxSplitRows(const format::ProgramT &program);

/// The rows that this rank was given. All its members throw InputError for a bad batch.
class CallerBatch final : public BatchSource {
public:
  CallerBatch(const Batch &batch, Feed feed, const format::ProgramT &program);

  /// What the other ranks must know of it.
  Arguments summarize() const;
  /// Compares all ranks' summaries. From then on, this stands for the whole batch that they make.
  void join(const std::vector<Arguments> &all, int rank);

  std::int64_t rows() const override { return totalRows; }
  std::span<const std::int64_t> split() const override { return rowsByReplica; }
  void read(const format::InputT &input, std::int64_t row,
            std::span<std::byte> destination) const override;
  std::string describe(const format::InputT &input, std::int64_t row) const override;

private:
  std::int64_t checkedRows(const format::InputT &input) const;
  void checkTotal() const;

  const Batch &batch;
  bool isSplit;
  const format::ProgramT &program;
  std::int64_t ownRows = 0;
  std::int64_t totalRows = 0;
  /// Where its own lie among those.
  std::int64_t firstRow = 0;
  std::vector<std::int64_t> rowsByReplica;
};

} // namespace dtc::runtime
