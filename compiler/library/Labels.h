#pragma once

#include "dtc/Model.h"

namespace dtc::compiler {

/// The weight of a cross-entropy loss, which is a mean over just these labels.
inline Value countLabelled(const Value &labels) {
  return sum(cast(notEqual(labels, kIgnoredLabel), DType::Float32));
}

} // namespace dtc::compiler
