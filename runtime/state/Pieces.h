// Which rank holds which part of a state.
#pragma once

#include "runtime/format/Program_generated.h"
#include "runtime/io/Box.h"

#include <string_view>

namespace dtc::runtime {

/// A box of a whole state, which lies at `local` in some rank's piece.
struct Block {
  Box whole;
  Shape local;

  Box inPiece() const { return {.offset = local, .shape = whole.shape}; }
};

/// All of a rank's piece but the padding.
std::vector<Block> blocksOf(const format::StateT &state, const format::Mesh &mesh, int rank);

/// The first rank that has a certain piece.
struct Holder {
  int rank = 0;
  /// Whose value the piece is part of: 0, unless each replica has its own.
  int replica = 0;
};

/// A state, as the first stage that has it declares it.
struct PlacedState {
  const format::StateT *state = nullptr;
  /// How many values it has.
  int replicas = 1;
  /// Their blocks fill each value once.
  std::vector<Holder> holders;
};

/// The states of all stages, each once, without the derived ones.
std::vector<PlacedState> placeStates(const format::ProgramT &program);

/// Null if the stage has no such state.
const format::StateT *findState(const format::StageT &stage, std::string_view name);

} // namespace dtc::runtime
