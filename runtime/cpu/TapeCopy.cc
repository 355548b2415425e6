#include "dtc/Error.h"
#include "runtime/cpu/Commands.h"
#include "runtime/format/Sizes.h"

#include <cstring>
#include <format>

namespace dtc::runtime {

void runTapeCopy(Host &host, const format::TapeCopyT &copy, const format::Slot &slot) {
  const std::int64_t index = host.arena.read<std::int64_t>(copy.index);
  if (index < 0 || index >= copy.entries)
    throw Error(
        std::format("a loop's tape has {} entries, and none at index {}", copy.entries, index));

  const std::int64_t rows = format::resolve(copy.rows, slot);
  const std::int64_t bytes = copy.entry_bytes;
  const bool worthThreads =
      static_cast<double>(rows * bytes) >= kElementsWorthThreads * sizeof(float);
  const std::int64_t tasks = worthThreads ? host.team.size() : 1;
  host.team.forEach(tasks, worthThreads, [&](std::int64_t task, float *) {
    for (std::int64_t row = rows * task / tasks; row < rows * (task + 1) / tasks; ++row) {
      auto *entry = host.arena.at<std::byte>(copy.tape + (((row * copy.entries) + index) * bytes));
      auto *value = host.arena.at<std::byte>(copy.value + (row * bytes));
      std::memcpy(copy.to_tape ? entry : value, copy.to_tape ? value : entry, bytes);
    }
  });
}

} // namespace dtc::runtime
