#pragma once

#include "test/cuda/standins/core/Ranges.h"

#include <functional>
#include <memory>
#include <string>

namespace dtc::standin {

/// One piece of work for a stream. A graph queues the same one many times.
struct Operation {
  enum class Kind : std::uint8_t { Compute, Copy, Fill, Communication };

  Kind kind = Kind::Compute;
  std::string name;
  /// Does the work and notes what it touched. Communication returns false until its peers have
  /// come, and is tried again.
  std::function<bool(Footprint &)> run;
  /// What the host must leave alone until it has waited for a copy.
  Range pinnedSource{};
  Range pinnedTarget{};
};

using SharedOperation = std::shared_ptr<const Operation>;

} // namespace dtc::standin
