// AOA statements rename, join, split, transpose and cast tensors. docs/aoa.md has the language.
#pragma once

#include "runtime/io/LazyTensor.h"

#include <set>

namespace dtc::runtime::aoa {

struct Named {
  LazyTensor tensor;
  /// Whether a statement chose its type.
  bool isCast = false;
  /// Whether a statement has made something else of it. An export then leaves it out.
  bool isConsumed = false;
  /// How many statements lie behind it.
  int depth = 0;
};

struct Outcome {
  /// All sources and results but those that were removed or hidden.
  std::map<std::string, Named> tensors;
  /// The names that `_ -> name` leaves without a source.
  std::set<std::string> sourceless;
};

/// Reads no tensor. `name` is the text's, for errors, which are InputErrors. `destinations` are the
/// model's names when it is being loaded, and otherwise there are none.
Outcome apply(std::string_view text, const std::string &name, const LazyTensors &sources,
              const std::vector<std::string> &destinations = {});

} // namespace dtc::runtime::aoa
