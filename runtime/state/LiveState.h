// The states of a running session, as tensors. The session must outlive them.
#pragma once

#include "runtime/io/LazyTensor.h"
#include "runtime/state/Pieces.h"

namespace dtc::runtime {

class Session;

/// This rank's piece of a state of its stage, padding included.
LazyTensor readPiece(const Session &session, const format::StateT &state);

/// Gives this rank its piece of `whole`, which has the state's type, and reads no more than that.
void writePiece(Session &session, const format::StateT &state, const LazyTensor &whole);

/// The whole value that this rank's replica has. Unless every rank has all of it, the ranks must
/// read the same boxes together.
LazyTensor gatherWhole(const Session &session, const PlacedState &placed);

} // namespace dtc::runtime
