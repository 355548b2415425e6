#pragma once

#include "test/cuda/standins/core/Ranges.h"
#include "test/cuda/standins/core/Report.h"

#include <bit>
#include <map>
#include <memory>

namespace dtc::standin {

/// The objects behind opaque handles. Each type names itself in `kName`. A handle is a number that
/// is never used again, so a stale one is always caught.
class Handles {
public:
  template <typename Handle, typename T>
  void add(Handle *handle, std::shared_ptr<T> object) {
    require(handle != nullptr, "arguments", {"there is nowhere to put the ", T::kName});
    entries[next += 16] = {T::kName, std::move(object)};
    *handle = std::bit_cast<Handle>(next);
  }

  template <typename T>
  std::shared_ptr<T> share(const void *handle) const {
    return std::static_pointer_cast<T>(find(handle, T::kName));
  }

  template <typename T>
  T &get(const void *handle) const {
    return *static_cast<T *>(find(handle, T::kName).get());
  }

  template <typename T>
  void remove(const void *handle) {
    find(handle, T::kName);
    entries.erase(addressOf(handle));
  }

  std::map<std::string_view, int> countByKind() const {
    std::map<std::string_view, int> counts;
    for (const auto &[handle, entry] : entries)
      ++counts[entry.kind];
    return counts;
  }

private:
  struct Entry {
    std::string_view kind;
    std::shared_ptr<void> object;
  };

  const std::shared_ptr<void> &find(const void *handle, std::string_view kind) const {
    const auto found = entries.find(addressOf(handle));
    if (found == entries.end() || found->second.kind != kind)
      violate("handle", {hex(addressOf(handle)), " is not a live ", kind});
    return found->second.object;
  }

  std::map<Address, Entry> entries;
  Address next = 0x5100000000000000;
};

} // namespace dtc::standin
