// One collective, send or receive.
#pragma once

#include "test/cuda/standins/nccl/Communicator.h"

namespace dtc::standin::nccl {

struct Part {
  enum Kind : std::uint8_t {
    AllReduce,
    Reduce,
    ReduceScatter,
    AllGather,
    Broadcast,
    Send,
    Receive
  };

  bool isTransfer() const { return kind >= Send; }
  /// What this rank reads and writes. Either may be empty.
  Range source() const;
  Range target() const;
  /// What all who take part must agree on.
  std::string signature() const;
  std::string description() const;

  void check(const Memory &memory) const;
  /// Adds its messages to `exchange`, and returns the number that `finish` takes.
  std::size_t start(Exchange &exchange, Memory &memory) const;
  void finish(const Exchange &exchange, std::size_t first, Memory &memory) const;

  Kind kind = AllReduce;
  const void *send = nullptr;
  void *receive = nullptr;
  std::uint64_t count = 0;
  ncclDataType_t type = ncclFloat32;
  ncclRedOp_t reduction = ncclSum;
  /// The root, or the peer.
  int other = 0;

  std::shared_ptr<Communicator> communicator{};
  /// Set if it is captured.
  std::shared_ptr<int> graphToken{};
};

} // namespace dtc::standin::nccl
