#include "runtime/api/CallerTensors.h"

#include "dtc/Error.h"
#include "runtime/format/Sizes.h"
#include "runtime/format/Stages.h"
#include "runtime/io/Checksum.h"
#include "runtime/io/Convert.h"

#include <algorithm>
#include <format>
#include <numeric>

namespace dtc::runtime {
namespace {

/// The two ranks should have the same rows.
void checkAlike(const std::vector<Arguments> &all, int first, int second) {
  const std::string_view rule =
      all[first].isSplit ? "the ranks of one replica must pass the same rows"
                         : "every rank must pass the same whole batch, unless it is fed split";
  if (all[first].rows != all[second].rows)
    throw InputError(std::format("rank {} has {} rows and rank {} has {}, but {}", first,
                                 all[first].rows, second, all[second].rows, rule));
  if (all[first].digest != all[second].digest)
    throw InputError(
        std::format("ranks {} and {} have different values, but {}", first, second, rule));
}

} // namespace

/// A view's fields are public, so they may have come apart since it was made.
void checkView(const TensorView &view, DType wanted, std::string_view name) {
  const std::size_t width = byteWidth(view.type);
  if (view.bytes.size() % width != 0 ||
      view.bytes.size() / width != static_cast<std::size_t>(elementCount(view.shape)))
    throw InputError(std::format("the tensor for '{}' has {} bytes, which do not make {} {}", name,
                                 view.bytes.size(), toString(view.type), toString(view.shape)));
  if (!isConvertible(view.type, wanted))
    throw InputError(std::format("'{}' takes {}, and {} does not convert to that", name,
                                 toString(wanted), toString(view.type)));
}

std::int64_t maxSplitRows(const format::ProgramT &program) {
  return std::min(program.slots * program.micro_batch_size, program.batch_size);
}

CallerBatch::CallerBatch(const Batch &batch, Feed feed, const format::ProgramT &program)
    : batch(batch), isSplit(feed == Feed::Split), program(program) {
  if (isSplit && batch.empty())
    return;
  const std::vector<const format::InputT *> inputs = format::inputsOf(program);
  for (const format::InputT *input : inputs) {
    const std::int64_t rows = checkedRows(*input);
    if (input != inputs.front() && rows != ownRows)
      throw InputError(std::format("input '{}' has {} rows, but '{}' has {}", input->name, rows,
                                   inputs.front()->name, ownRows));
    totalRows = ownRows = rows;
  }
  if (!isSplit)
    checkTotal();
  else if (ownRows > maxSplitRows(program))
    throw InputError(std::format("a replica has {} rows of a split batch, but takes at most {}",
                                 ownRows, maxSplitRows(program)));
}

Arguments CallerBatch::summarize() const {
  Checksum checksum;
  if (ownRows > 0 && format::rankCount(program.mesh) > 1)
    for (const format::InputT *input : format::inputsOf(program))
      checksum.update(batch.at(input->name).bytes);
  return {.digest = checksum.value(), .rows = ownRows, .isSplit = isSplit};
}

void CallerBatch::join(const std::vector<Arguments> &all, int rank) {
  const int perReplica = format::strideOf(program.mesh, format::Axis::Data);
  for (int other = 0; other < std::ssize(all); ++other) {
    if (all[other].isSplit != all.front().isSplit)
      throw InputError(std::format("one of ranks 0 and {} feeds a split batch, and the other a "
                                   "whole one",
                                   other));
    checkAlike(all, all.front().isSplit ? other / perReplica * perReplica : 0, other);
  }
  if (!isSplit)
    return;
  for (int first = 0; first < std::ssize(all); first += perReplica)
    rowsByReplica.push_back(all[first].rows);
  firstRow = std::reduce(rowsByReplica.begin(), rowsByReplica.begin() + (rank / perReplica));
  totalRows = std::reduce(rowsByReplica.begin(), rowsByReplica.end());
  checkTotal();
}

void CallerBatch::read(const format::InputT &input, std::int64_t row,
                       std::span<std::byte> destination) const {
  const TensorView &view = batch.at(input.name);
  const std::size_t rowBytes = view.bytes.size() / ownRows;
  try {
    convert(view.type, view.bytes.subspan((row - firstRow) * rowBytes, rowBytes),
            format::toDType(input.type), destination);
  } catch (const InputError &error) {
    throw InputError(std::format("the tensor for '{}': {}", input.name, error.what()));
  }
}

std::string CallerBatch::describe(const format::InputT &input, std::int64_t row) const {
  return std::format("the batch, row {}", row - firstRow);
}

std::int64_t CallerBatch::checkedRows(const format::InputT &input) const {
  const auto found = batch.find(input.name);
  if (found == batch.end())
    throw InputError(std::format("the batch lacks the model's input '{}'", input.name));
  const TensorView &view = found->second;
  checkView(view, format::toDType(input.type), input.name);
  if (view.shape.empty() ||
      !std::ranges::equal(std::span(view.shape).subspan(1), input.row_shape)) {
    Shape wanted = input.row_shape;
    wanted.insert(wanted.begin(), kRows);
    throw InputError(std::format("input '{}' has shape {}, but the model takes {}", input.name,
                                 toString(view.shape), toString(wanted)));
  }
  return view.shape.front();
}

void CallerBatch::checkTotal() const {
  if (totalRows < 1 || totalRows > program.batch_size)
    throw InputError(std::format("the batch has {} rows{}, but the program takes 1 to {}",
                                 totalRows, isSplit ? " over all replicas" : "",
                                 program.batch_size));
}

} // namespace dtc::runtime
