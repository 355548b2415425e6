#include "runtime/cuda/kernels/MakeCall.h"

#include <map>

namespace dtc::runtime::gpu {

SweepCalls::SweepCalls(const format::SweepT &sweep, const format::CodeT &code,
                       const Memory &memory) {
  for (const bool finishing : {false, true}) {
    std::map<std::int64_t, std::vector<const format::LaunchT *>> byFunction;
    for (const auto &launch : sweep.launches)
      if (const std::int64_t function = finishing ? launch->finish : launch->function;
          function >= 0)
        byFunction[function].push_back(launch.get());

    for (const auto &[function, launches] : byFunction) {
      Group &group = groups.emplace_back(
          Group{.kernel = code.kernels.at(function),
                .threads = finishing ? format::kGpuFinishThreads : launches.front()->threads,
                .launches = std::ssize(launches),
                .firstWord = words.size()});
      for (const format::LaunchT *launch : launches) {
        static_assert(sizeof(format::GpuRow) == 2 * sizeof(std::uint64_t));
        words.push_back(group.blocks);
        words.push_back(launch->units.count());
        for (const std::uint64_t offset : launch->arguments)
          words.push_back(memory.at(offset));
        group.blocks += finishing ? launch->finish_blocks : launch->blocks;
      }
    }
  }
}

Calls SweepCalls::callsFor(const format::Slot &slot, Address table) const {
  Calls calls;
  for (const Group &group : groups)
    addCall(calls, Module::Generated, group.kernel, {group.blocks, group.threads},
            format::GpuParameter{.table = table + (group.firstWord * sizeof(std::uint64_t)),
                                 .launches = group.launches,
                                 .slot = slot});
  return calls;
}

} // namespace dtc::runtime::gpu
