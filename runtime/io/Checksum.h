#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

struct XXH3_state_s;

namespace dtc::runtime {

/// The 64-bit XXH3 of a stream. A digest is that as 16 hexadecimal digits.
class Checksum {
public:
  Checksum();

  void update(std::span<const std::byte> bytes);
  std::uint64_t value() const;
  std::string digest() const;

private:
  struct Free {
    void operator()(XXH3_state_s *state) const;
  };
  std::unique_ptr<XXH3_state_s, Free> state;
};

std::string checksumOf(std::span<const std::byte> bytes);

} // namespace dtc::runtime
