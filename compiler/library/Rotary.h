#pragma once

#include "compiler/library/Config.h"
#include "dtc/Model.h"

#include <optional>

namespace dtc::compiler {

/// A config's rotary position embedding.
struct Rotary {
  /// Llama 3 stretches only the long waves. Those that turn `fewTurns` times or fewer within
  /// `length` positions are stretched in full, and those that turn `manyTurns` times not at all.
  struct Ramp {
    double fewTurns = 0;
    double manyTurns = 0;
    std::int64_t length = 0;
    bool operator==(const Ramp &) const = default;
  };
  struct Scaling {
    double factor = 1;
    std::optional<Ramp> ramp;
    bool operator==(const Scaling &) const = default;
  };

  /// Takes the spellings of Transformers 4 and 5, and records both.
  static Rotary read(Config &config, std::int64_t maxPositions);

  Value apply(const Value &heads) const;

  double base = 0;
  std::optional<Scaling> scaling;
};

} // namespace dtc::compiler
