#pragma once

#include "dtc/Tensor.h"
#include "runtime/io/File.h"
#include "runtime/io/MappedFile.h"

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace dtc::runtime {

struct TensorInfo {
  std::string name;
  DType type = DType::Float32;
  Shape shape;
};

/// A mapped safetensors file. Every byte after its header must belong to exactly one tensor.
class SafetensorsFile {
public:
  /// Throws InputError if the file is missing or damaged.
  explicit SafetensorsFile(const std::filesystem::path &path);

  const MappedFile &file() const { return mapped; }
  /// Sorted.
  std::vector<std::string> names() const;
  bool contains(std::string_view name) const { return entries.contains(name); }
  /// Null if the tensor is absent, or of a type that DType lacks. Its bytes may be unaligned.
  const TensorView *find(std::string_view name) const;
  /// Like find, but throws InputError instead of returning null.
  const TensorView &tensor(std::string_view name) const;

private:
  struct Entry {
    std::string typeName;
    std::optional<TensorView> view;
  };

  MappedFile mapped;
  std::map<std::string, Entry, std::less<>> entries;
};

/// Writes a safetensors file as a stream. It appears, whole, at commit().
class SafetensorsWriter {
public:
  SafetensorsWriter(const std::filesystem::path &path, const std::vector<TensorInfo> &tensors);

  /// The next bytes of the tensors, in the order in which they were given.
  void write(std::span<const std::byte> bytes);
  void commit();

private:
  AtomicFile output;
  std::uint64_t missingBytes = 0;
};

/// Throws InputError if the size overflows.
std::uint64_t byteSize(DType type, const Shape &shape);

} // namespace dtc::runtime
