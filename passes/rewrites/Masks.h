// Masks for 2:4 sparsity, as formulas of primitives.
#pragma once

#include "dialects/train/Term.h"

namespace dtc {

/// Wherever a choice is tied, the element with the higher row-major index stays.
enum class MaskKind : uint8_t {
  /// The two largest of each four neighbours along the input axis.
  Groups,
  /// In each 4x4 block, from the largest down, all whose row and column do not yet hold two.
  GreedyBlocks,
  /// In each 4x4 block, two of each row and column, such that their magnitudes have the largest
  /// sum.
  BestBlocks,
};

/// True where an element of the weight stays. Short groups and blocks are padded.
train::Term sparsityMask(train::Term weight, int64_t inputAxis, MaskKind kind);

} // namespace dtc
