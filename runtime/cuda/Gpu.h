#pragma once

#include "runtime/cuda/Launcher.h"
#include "runtime/cuda/Staging.h"

namespace dtc::runtime::gpu {

/// What commands run on.
struct Gpu {
  Gpu(const format::StageT &stage, Communicator &communicator)
      : streams(context, communicator), launcher(context, streams, stage.code.get()),
        staging(context, streams), workspace(context, streams, "the kernels' workspace") {}

  Context context;
  Streams streams;
  Launcher launcher;
  Staging staging;
  /// The compute stream's.
  Scratch workspace;
  Memory memory;
};

/// Calls `visit` for the operation of each command, those in loops and branches included.
template <typename Visit>
void forEachOperation(const std::vector<std::unique_ptr<format::CommandT>> &commands,
                      const Visit &visit) {
  for (const auto &command : commands) {
    visit(command->operation);
    if (const format::LoopT *loop = command->operation.AsLoop())
      forEachOperation(loop->body, visit);
    if (const format::BranchT *branch = command->operation.AsBranch()) {
      forEachOperation(branch->if_set, visit);
      forEachOperation(branch->otherwise, visit);
    }
  }
}

template <typename Visit>
void forEachOperation(const format::StageT &stage, const Visit &visit) {
  for (const auto *entry :
       {&stage.startup, &stage.step, &stage.eval, &stage.refresh, &stage.finish})
    if (*entry)
      forEachOperation((*entry)->commands, visit);
}

} // namespace dtc::runtime::gpu
