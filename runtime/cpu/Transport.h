#pragma once

#include "runtime/comm/Communicator.h"
#include "runtime/comm/MeshGroups.h"
#include "runtime/cpu/Pages.h"
#include "runtime/format/KernelAbi.h"

#include <span>
#include <vector>

namespace dtc::runtime {

/// Starts communication commands on an arena in host memory.
class Transport {
public:
  Transport(Communicator &communicator, const format::Mesh &mesh, const Pages &arena)
      : communicator(communicator), groups(mesh, communicator.rank()), arena(arena) {}

  void start(const format::AllReduceT &allReduce, const format::Slot &slot);
  void start(const format::CollectiveT &collective, const format::Slot &slot);
  void start(const format::ExchangeT &exchange, std::span<const format::Slot> slots);

private:
  Communicator &communicator;
  MeshGroups groups;
  const Pages &arena;
  /// Kept so that a steady step allocates nothing.
  std::vector<Segment> segments;
  std::vector<Message> messages;
};

} // namespace dtc::runtime
