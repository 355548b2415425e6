// The two ways in which a GPU's values reach other ranks.
#pragma once

#include "runtime/cuda/Gpu.h"

#include <memory>
#include <span>

namespace dtc::runtime::gpu {

/// The calls mean what Device's do. This rank is a member of each group, and no collective is a
/// Take.
class Link {
public:
  virtual ~Link() = default;

  virtual void start(const format::AllReduceT &allReduce, const format::Slot &slot) = 0;
  virtual void start(const format::CollectiveT &collective, const format::Slot &slot) = 0;
  virtual void start(const format::ExchangeT &exchange, std::span<const format::Slot> slots) = 0;
  virtual void wait(int ticket) = 0;
};

/// All ranks call it together.
std::unique_ptr<Link> createNcclLink(Gpu &gpu, const format::ProgramT &program,
                                     Communicator &communicator);

/// Goes through host memory and the CPU's transport. It is slow, but lets ranks share a GPU.
std::unique_ptr<Link> createMpiLink(Gpu &gpu, const format::ProgramT &program,
                                    Communicator &communicator);

} // namespace dtc::runtime::gpu
