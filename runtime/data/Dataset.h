#pragma once

#include "runtime/data/DataFile.h"

#include <memory>
#include <vector>

namespace dtc::runtime {

/// A range of the rows of several files, taken one after another. Copies share the files.
class Dataset {
public:
  using Files = std::vector<std::shared_ptr<const DataFile>>;

  Dataset() = default;
  explicit Dataset(Files files);

  std::int64_t rows() const { return count; }
  const Files &files() const { return parts; }
  Dataset slice(std::int64_t begin, std::int64_t end) const;

  /// As in DataFile.
  void read(const format::InputT &input, std::int64_t row, std::span<std::byte> destination) const;
  std::string describe(const format::InputT &input, std::int64_t row) const;

private:
  std::pair<const DataFile *, std::int64_t> locate(std::int64_t row) const;

  Files parts;
  /// The rows up to and including each file.
  std::vector<std::int64_t> ends;
  std::int64_t first = 0;
  std::int64_t count = 0;
};

} // namespace dtc::runtime
