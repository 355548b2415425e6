#include "runtime/cpu/Commands.h"
#include "runtime/format/Sizes.h"

#include <algorithm>
#include <iterator>

namespace dtc::runtime {

void SweepRunner::run(Host &host, const format::SweepT &sweep, const format::Slot &slot) {
  launches.clear();
  arguments.clear();
  std::int64_t tasks = 0;
  double elements = 0;
  for (const auto &launch : sweep.launches) {
    const std::int64_t units = format::resolve(launch->units, slot);
    launches.push_back({tasks, arguments.size(), units, launch.get()});
    for (std::uint64_t offset : launch->arguments)
      arguments.push_back(host.arena.at<std::byte>(offset));
    tasks += divideUp(units, launch->grain);
    elements += static_cast<double>(units * launch->unit_cost);
  }

  const auto call = [&](const Launch &launch, std::int64_t function, std::int64_t begin,
                        std::int64_t end) {
    const auto kernel = reinterpret_cast<format::HostKernel>(host.code.at<std::byte>(function));
    kernel(arguments.data() + launch.firstArgument, &slot, begin, end);
  };
  host.team.forEach(tasks, elements >= kElementsWorthThreads, [&](std::int64_t task, float *) {
    const Launch &launch =
        *std::prev(std::ranges::upper_bound(launches, task, {}, &Launch::firstTask));
    const std::int64_t grain = launch.source->grain;
    const std::int64_t begin = (task - launch.firstTask) * grain;
    call(launch, launch.source->function, begin, std::min(begin + grain, launch.units));
  });
  for (const Launch &launch : launches)
    if (launch.source->finish >= 0)
      call(launch, launch.source->finish, 0, launch.units);
}

} // namespace dtc::runtime
