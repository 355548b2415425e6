// What memory and registers hold before anything is written to them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace dtc::standin {

/// NaN in every float type, and a huge index in every integer type.
inline constexpr std::uint64_t kPoison = 0x7ffd7ffd7ffd7ffd;

inline void poison(std::span<std::byte> bytes) {
  const auto start = reinterpret_cast<std::uintptr_t>(bytes.data());
  for (std::size_t i = 0; i < bytes.size(); ++i)
    bytes[i] = (start + i) % 2 ? std::byte{0x7f} : std::byte{0xfd};
}

} // namespace dtc::standin
