#pragma once

#include "dtc/Tensor.h"
#include "runtime/format/Program_generated.h"

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace dtc::runtime {

/// The inputs of a language model. Both have rows of T + 1 tokens, unshifted.
inline constexpr std::string_view kInputIds = "input_ids";
inline constexpr std::string_view kLabels = "labels";

/// The rows of one mapped file.
class DataFile {
public:
  virtual ~DataFile() = default;

  virtual const std::filesystem::path &path() const = 0;
  virtual std::int64_t rows() const = 0;
  /// Whether it holds tokens with no header to give their width.
  virtual bool isRaw() const { return false; }
  /// The shape of a row of the input with this name. Throws InputError if the file has none.
  virtual Shape rowShape(const std::string &input) const = 0;
  /// Throws InputError unless the file can feed `input`.
  virtual void check(const format::InputT &input) const = 0;

  /// Writes one row, in the element type of `input`, which must have passed check().
  virtual void read(const format::InputT &input, std::int64_t row,
                    std::span<std::byte> destination) const = 0;
  /// Where a row lies, for error messages.
  virtual std::string describe(const format::InputT &input, std::int64_t row) const = 0;
};

/// A text or token file. Row i is its tokens i * T to i * T + T.
std::unique_ptr<DataFile> openTokenRows(const std::filesystem::path &path,
                                        const format::DataT &spec);

/// A safetensors file with a tensor for each of `inputs`, rows on axis 0. With no inputs, the rows
/// are those of `input_ids`, or else `x`, or else the longest tensor.
std::unique_ptr<DataFile> openTensorRows(const std::filesystem::path &path,
                                         const std::vector<std::string> &inputs);

} // namespace dtc::runtime
