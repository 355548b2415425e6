#include "test/cuda/standins/core/Memory.h"

#include "test/cuda/standins/core/Poison.h"
#include "test/cuda/standins/core/Report.h"

#include <sys/mman.h>
#include <unistd.h>

#include <bit>

namespace dtc::standin {
namespace {

constexpr std::uint64_t kChunkBytes = 4 << 20;
/// Allocations start this far into a page, so that they are aligned no better than promised.
constexpr std::uint64_t kAlignment = 256;

std::byte *map(void *at, std::uint64_t bytes, int protection, int flags, int file = -1) {
  void *result = mmap(at, bytes, protection, flags | MAP_NORESERVE, file, 0);
  require(result != MAP_FAILED, "host-memory", {"cannot map ", bytes, " bytes"});
  return static_cast<std::byte *>(result);
}

std::uint64_t paddedSize(std::uint64_t bytes) {
  return (bytes + kAlignment + kChunkBytes - 1) / kChunkBytes * kChunkBytes;
}

/// Addresses that fault, with a gap after them.
std::byte *reserve(std::uint64_t bytes) {
  return map(nullptr, paddedSize(bytes) + kChunkBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS);
}

/// A file of one chunk, of which at least the first `bytes` are poison.
int poisonFile(std::uint64_t bytes) {
  static const int file = memfd_create("poison", MFD_CLOEXEC);
  static std::uint64_t filled = 0;
  if (bytes > filled) {
    require(ftruncate(file, kChunkBytes) == 0, "host-memory", {"cannot make a file"});
    std::byte *start = map(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file);
    poison({start + filled, start + bytes});
    munmap(start, bytes);
    filled = bytes;
  }
  return file;
}

/// Private views of one file, so that only the pages that are written cost anything.
std::byte *mapPoison(std::uint64_t bytes) {
  const int file = poisonFile(std::min(kAlignment + bytes, kChunkBytes));
  std::byte *start = reserve(bytes);
  for (std::uint64_t offset = 0; offset < paddedSize(bytes); offset += kChunkBytes)
    map(start + offset, kChunkBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED, file);
  return start;
}

} // namespace

Address Memory::allocate(Allocation::Kind kind, std::uint64_t bytes, bool isMapped) {
  std::byte *data = mapPoison(bytes) + kAlignment;
  const Address address =
      addressOf(kind == Allocation::Kind::Device ? reserve(bytes) + kAlignment : data);
  live[address] = {kind, {address, bytes}, data, isMapped};
  return address;
}

void Memory::adopt(Range range, bool isMapped) {
  for (const auto &[address, allocation] : live)
    require(!allocation.range.overlaps(range), "arguments", {"the range is already pinned"});
  live[range.begin] = {Allocation::Kind::Registered, range, std::bit_cast<std::byte *>(range.begin),
                       isMapped};
}

void Memory::free(Allocation::Kind kind, Address address) {
  const auto found = live.find(address);
  require(found != live.end() && found->second.kind == kind, "handle",
          {hex(address), " is not the start of a live allocation of this kind"});
  const Allocation &allocation = found->second;
  if (kind != Allocation::Kind::Registered)
    map(allocation.data - kAlignment, paddedSize(allocation.range.bytes), PROT_NONE,
        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED);
  live.erase(found);
}

const Allocation *Memory::find(Range range) const {
  auto found = live.upper_bound(range.begin);
  if (found == live.begin())
    return nullptr;
  --found;
  return found->second.range.contains(range) ? &found->second : nullptr;
}

const Allocation &Memory::get(Range range, std::string_view what) const {
  const Allocation *allocation = find(range);
  if (!allocation)
    violate("bounds", {what, " is ", range.bytes, " bytes at ", describe(range.begin)});
  return *allocation;
}

void Memory::requireMapped(Range range, std::string_view what) const {
  require(range.bytes == 0 || get(range, what).isMapped, "address-space",
          {what, " is in pinned memory that was not mapped for the device"});
}

std::byte *Memory::bytesAt(Range range) {
  if (range.bytes == 0)
    return nullptr;
  const Allocation &allocation = get(range, "an operand");
  if (allocation.isOnHost())
    pinned.reveal();
  return allocation.data + (range.begin - allocation.range.begin);
}

std::string Memory::describe(Address address) const {
  constexpr std::uint64_t kNear = kChunkBytes / 2;
  for (const auto &[start, allocation] : live)
    if (address + kNear >= start && address < allocation.range.end() + kNear)
      return join({"offset ", address - start, " of the ", allocation.range.bytes,
                   allocation.isOnHost() ? " pinned" : "", " bytes at ", hex(start)});
  return hex(address) + ", which is near no allocation";
}

std::uint64_t Memory::deviceBytes() const {
  std::uint64_t total = 0;
  for (const auto &[address, allocation] : live)
    total += allocation.isOnHost() ? 0 : allocation.range.bytes;
  return total;
}

} // namespace dtc::standin
