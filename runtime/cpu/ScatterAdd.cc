#include "runtime/cpu/Commands.h"
#include "runtime/format/Sizes.h"

namespace dtc::runtime {

void runScatterAdd(Host &host, const format::ScatterAddT &scatter, const format::Slot &slot) {
  const std::int64_t count = format::resolve(scatter.count, slot);
  const std::int64_t width = scatter.width;
  const auto *indices = host.arena.at<std::int64_t>(scatter.indices);
  const Rows updates = {host.arena.at<float>(scatter.updates), width};
  const Rows destination = {host.arena.at<float>(scatter.destination), width};

  // Each task owns some of the destination's rows, which keeps the order of every sum.
  const bool worthThreads = static_cast<double>(count * width) >= kElementsWorthThreads;
  const std::int64_t tasks = worthThreads ? host.team.size() : 1;
  host.team.forEach(tasks, worthThreads, [&](std::int64_t task, float *) {
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t index = indices[i];
      if (index < 0 || index >= scatter.destination_rows || index == scatter.skipped_index ||
          index % tasks != task)
        continue;
      float *sum = destination[index];
      const float *update = updates[i];
      for (std::int64_t column = 0; column < width; ++column)
        sum[column] += update[column];
    }
  });
}

} // namespace dtc::runtime
