#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace dtc::runtime {

/// Zeroed memory straight from the kernel, in huge pages where it has them. A page takes up no
/// memory until it is first written.
class Pages {
public:
  Pages() = default;
  /// Throws Error, naming `purpose`, if the memory is not to be had.
  Pages(std::size_t bytes, const char *purpose);
  Pages(Pages &&other) noexcept;
  Pages &operator=(Pages &&other) noexcept;
  ~Pages();

  /// A read-only, executable copy of machine code.
  static Pages executable(std::span<const std::uint8_t> image);

  std::size_t size() const { return bytes; }

  template <typename T>
  T *at(std::uint64_t offset) const {
    return reinterpret_cast<T *>(start + offset);
  }

  /// A value that need not be aligned.
  template <typename T>
  T read(std::uint64_t offset) const {
    T value;
    std::memcpy(&value, start + offset, sizeof value);
    return value;
  }

private:
  std::span<std::byte> mapping;
  std::byte *start = nullptr;
  std::size_t bytes = 0;
};

} // namespace dtc::runtime
