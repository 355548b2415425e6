// All the memory that the device can reach.
#pragma once

#include "test/cuda/standins/core/PinnedWatch.h"
#include "test/cuda/standins/core/Ranges.h"

#include <cstddef>
#include <map>
#include <string>
#include <string_view>

namespace dtc::standin {

struct Allocation {
  /// Pinned memory comes from cuMemHostAlloc; registered memory is the caller's own.
  enum class Kind : std::uint8_t { Device, Pinned, Registered };

  Kind kind = Kind::Device;
  Range range;
  /// Where the bytes really are. A device address itself faults on the host.
  std::byte *data = nullptr;
  /// Whether more than copies may use it.
  bool isMapped = true;

  bool isOnHost() const { return kind != Kind::Device; }
};

/// Allocations have gaps between them, start out poisoned, and never reuse an address.
class Memory {
public:
  Address allocate(Allocation::Kind kind, std::uint64_t bytes, bool isMapped = true);
  void adopt(Range range, bool isMapped);
  void free(Allocation::Kind kind, Address address);

  /// The allocation that holds all of `range`, or null.
  const Allocation *find(Range range) const;
  /// Like `find`, but `range`, which is `what`, must be there.
  const Allocation &get(Range range, std::string_view what) const;
  /// As `get`, for more than a copy.
  void requireMapped(Range range, std::string_view what) const;
  /// For an operation that is running.
  std::byte *bytesAt(Range range);
  /// Says where `address` is, from the nearest allocation.
  std::string describe(Address address) const;

  const std::map<Address, Allocation> &allocations() const { return live; }
  std::uint64_t deviceBytes() const;

  PinnedWatch pinned;
  /// Gaps inside allocations, which only a memset may touch.
  Ranges fences;

private:
  std::map<Address, Allocation> live;
};

} // namespace dtc::standin
