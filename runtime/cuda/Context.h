#pragma once

#include "runtime/cuda/Libraries.h"
#include "runtime/cuda/kernels/Kernels.h"

#include <bit>
#include <cstddef>
#include <functional>
#include <set>
#include <string>
#include <vector>

namespace dtc::runtime::gpu {

/// This process's GPU: local rank i takes visible GPU i, modulo their number. Throws InputError if
/// there is none that will do.
CUdevice findGpu();

/// Pinned memory has one address on the host and on the GPU.
inline Address addressOf(const void *pinned) { return reinterpret_cast<Address>(pinned); }
inline void *pointerTo(Address address) { return std::bit_cast<void *>(address); }

/// The GPU's primary context, and the owner of all that is made in it.
///
/// Allocating, freeing and loading code may wait for the whole GPU, where no deadline reaches. So
/// callers drain the streams first.
class Context {
public:
  Context();
  Context(const Context &) = delete;
  Context &operator=(const Context &) = delete;
  ~Context();

  void makeCurrent() const;
  std::string name() const;
  CUuuid identity() const;

  /// Both throw Error, naming `purpose`, if the memory is not to be had. It is not zeroed.
  Address allocate(std::uint64_t bytes, const char *purpose);
  std::byte *allocatePinned(std::uint64_t bytes, const char *purpose);
  void free(Address address);

  /// The destructor calls these, the latest first.
  void atEnd(std::function<void()> release) { releases.push_back(std::move(release)); }
  /// Leaves everything to the end of the process, since releasing it might hang.
  void abandon() { releases.clear(); }

private:
  CUdevice device = findGpu();
  CUcontext handle = nullptr;
  std::set<Address> allocations;
  std::vector<std::function<void()>> releases;
};

} // namespace dtc::runtime::gpu
