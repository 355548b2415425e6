#pragma once

#include "mlir/IR/Region.h"

#include <cstdint>
#include <vector>

namespace dtc {

/// Equal for two isolated regions of one context exactly when they differ only in locations.
using StructuralKey = std::vector<std::uintptr_t>;

StructuralKey structuralKeyOf(mlir::Region &region);

} // namespace dtc
