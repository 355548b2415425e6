#include "runtime/data/Dataset.h"

#include "dtc/Error.h"

#include <algorithm>
#include <format>

namespace dtc::runtime {

Dataset::Dataset(Files files) : parts(std::move(files)) {
  for (const auto &file : parts) {
    if (__builtin_add_overflow(count, file->rows(), &count))
      throw InputError(std::format("{}: has too many rows", file->path().string()));
    ends.push_back(count);
  }
}

Dataset Dataset::slice(std::int64_t begin, std::int64_t end) const {
  Dataset result = *this;
  result.first = first + begin;
  result.count = end - begin;
  return result;
}

void Dataset::read(const format::InputT &input, std::int64_t row,
                   std::span<std::byte> destination) const {
  const auto [file, rowInFile] = locate(row);
  try {
    file->read(input, rowInFile, destination);
  } catch (const InputError &error) {
    throw InputError(std::format("{}: {}", file->describe(input, rowInFile), error.what()));
  }
}

std::string Dataset::describe(const format::InputT &input, std::int64_t row) const {
  const auto [file, rowInFile] = locate(row);
  return file->describe(input, rowInFile);
}

std::pair<const DataFile *, std::int64_t> Dataset::locate(std::int64_t row) const {
  const auto index = std::ranges::upper_bound(ends, first + row) - ends.begin();
  return {parts[index].get(), first + row - (index == 0 ? 0 : ends[index - 1])};
}

} // namespace dtc::runtime
