#include "runtime/io/Checksum.h"

#include <xxhash.h>

#include <format>
#include <new>

namespace dtc::runtime {

void Checksum::Free::operator()(XXH3_state_s *state) const { XXH3_freeState(state); }

Checksum::Checksum() : state(XXH3_createState()) {
  if (!state)
    throw std::bad_alloc();
  XXH3_64bits_reset(state.get());
}

void Checksum::update(std::span<const std::byte> bytes) {
  XXH3_64bits_update(state.get(), bytes.data(), bytes.size());
}

std::uint64_t Checksum::value() const { return XXH3_64bits_digest(state.get()); }

std::string Checksum::digest() const { return std::format("{:016x}", value()); }

std::string checksumOf(std::span<const std::byte> bytes) {
  Checksum checksum;
  checksum.update(bytes);
  return checksum.digest();
}

} // namespace dtc::runtime
