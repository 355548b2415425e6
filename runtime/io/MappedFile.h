#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

namespace dtc::runtime {

/// Large tensors are copied this many bytes at a time, which stays in the cache.
inline constexpr std::size_t kChunkBytes = std::size_t{1} << 20;

/// A read-only mapping of a whole file. Copies share it, and it never moves.
class MappedFile {
public:
  /// Throws InputError unless `path` is a readable regular file.
  explicit MappedFile(std::filesystem::path path);

  const std::filesystem::path &path() const { return location; }
  std::span<const std::byte> bytes() const { return {mapping.get(), size}; }
  std::string_view text() const { return {reinterpret_cast<const char *>(mapping.get()), size}; }

  /// Takes a part of the file out of this process's resident memory. It stays readable.
  void evict(std::span<const std::byte> part) const;
  /// Throws InputError: "PATH: cause".
  [[noreturn]] void fail(std::string_view cause) const;

private:
  std::filesystem::path location;
  std::shared_ptr<std::byte> mapping;
  std::size_t size = 0;
};

} // namespace dtc::runtime
