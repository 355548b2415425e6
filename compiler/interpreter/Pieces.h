// Between whole states and the pieces of them that ranks hold.
#pragma once

#include "compiler/interpreter/Mesh.h"
#include "compiler/interpreter/Tensor.h"
#include "dialects/train/Train.h"

namespace dtc::interpreter {

/// Faults unless the state's cuts lead from its whole shape to its type.
void checkCuts(train::StateOp state, const Mesh &mesh);

/// What the rank holds of the whole, with zeros for padding.
Tensor pieceOf(const Tensor &whole, train::StateOp state, const Mesh &mesh, int64_t rank);

/// What one rank holds of a state, as its stage declares it.
struct Piece {
  train::StateOp state;
  int64_t rank;
  Tensor value;
};

/// Faults if padding is not zero, or if two pieces hold one element and differ in it.
Tensor assemble(llvm::ArrayRef<Piece> pieces, const Mesh &mesh);

} // namespace dtc::interpreter
