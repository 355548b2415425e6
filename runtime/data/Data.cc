#include "runtime/data/Data.h"

#include "dtc/Error.h"
#include "runtime/io/Checksum.h"
#include "runtime/io/MappedFile.h"

#include <algorithm>
#include <format>

namespace dtc::runtime {
namespace {

Dataset openFiles(const std::vector<std::string> &paths, const format::DataT &spec,
                  const std::vector<std::string> &inputs) {
  if (paths.empty())
    throw InputError("the job names no data files");
  const bool isTensors = spec.kind == format::DataKind::Tensors;
  Dataset::Files files;
  for (const std::string &path : paths)
    files.push_back(isTensors ? openTensorRows(path, inputs) : openTokenRows(path, spec));
  Dataset dataset(std::move(files));
  if (dataset.rows() > 0)
    return dataset;

  const std::string culprit =
      paths.size() == 1 ? paths.front() : std::format("{} and the files with it", paths.front());
  if (isTensors)
    throw InputError(std::format("{}: empty, with no rows", culprit));
  throw InputError(std::format(
      "{}: empty or too short; a row of sequence_length {} needs {} {} in one file", culprit,
      spec.sequence_length, static_cast<std::uint64_t>(spec.sequence_length) + 1,
      spec.kind == format::DataKind::Text ? "bytes" : "tokens"));
}

Data holdOutLastRows(const Dataset &all, double fraction) {
  const std::int64_t rows = all.rows();
  const double share = static_cast<double>(rows) * fraction;
  const bool holdsOutSome = share >= 1;
  if (!holdsOutSome || share >= static_cast<double>(rows))
    throw InputError(std::format("{}: data.eval_fraction {} holds out {} of the {} rows",
                                 all.files().front()->path().string(), fraction,
                                 holdsOutSome ? "all" : "none", rows));
  const std::int64_t cut = rows - static_cast<std::int64_t>(share);
  return {.training = all.slice(0, cut), .heldOut = all.slice(cut, rows)};
}

} // namespace

Shape Data::rowShape(const std::string &input) const {
  return training.files().front()->rowShape(input);
}

bool Data::hasRawTokens() const {
  return std::ranges::any_of(training.files(), &DataFile::isRaw) ||
         std::ranges::any_of(heldOut.files(), &DataFile::isRaw);
}

void Data::check(const format::InputT &input) const {
  for (const Dataset *dataset : {&training, &heldOut})
    for (const auto &file : dataset->files())
      file->check(input);
}

Data openData(const format::DataT &spec, const std::vector<std::string> &inputs) {
  Dataset all = openFiles(spec.files, spec, inputs);
  if (!spec.eval_files.empty())
    return {.training = std::move(all), .heldOut = openFiles(spec.eval_files, spec, inputs)};
  if (spec.eval_fraction != 0)
    return holdOutLastRows(all, spec.eval_fraction);
  return {.training = std::move(all)};
}

/// Checkpoints store it, so docs/checkpoints.md specifies it.
std::string fingerprintOf(const format::DataT &spec) {
  constexpr std::size_t kSampleBytes = std::size_t{1} << 16;
  constexpr std::size_t kSamples = 256;
  Checksum checksum;
  const auto add = [&](std::uint64_t number) {
    checksum.update(std::as_bytes(std::span(&number, 1)));
  };
  add(spec.sequence_length);
  for (const std::string &path : spec.files) {
    const MappedFile file(path);
    const std::size_t size = file.bytes().size();
    const std::size_t samples = std::max<std::size_t>(kSamples / spec.files.size(), 1);
    const std::size_t stride = std::max(kSampleBytes, (size + samples - 1) / samples);
    add(size);
    for (std::size_t offset = 0; offset < size; offset += stride) {
      const auto sample = file.bytes().subspan(offset, std::min(kSampleBytes, size - offset));
      checksum.update(sample);
      file.evict(sample);
    }
  }
  return checksum.digest();
}

} // namespace dtc::runtime
