#include "runtime/state/Pieces.h"

#include "runtime/format/Mesh.h"

#include <algorithm>
#include <set>

namespace dtc::runtime {
namespace {

/// What a rank keeps of `blocks`, whose local places are those before the cut.
std::vector<Block> applyCut(const std::vector<Block> &blocks, const format::Cut &cut, int ranks,
                            int coordinate) {
  const int axis = cut.dimension();
  const std::int64_t groupLength = cut.size() / cut.groups();
  const std::int64_t length = (groupLength + ranks - 1) / ranks;
  std::vector<Block> kept;
  for (const Block &block : blocks) {
    for (std::int64_t group = 0; group < cut.groups(); ++group) {
      const std::int64_t start = (group * groupLength) + (coordinate * length);
      const std::int64_t begin = std::max(start, block.local[axis]);
      const std::int64_t end = std::min(
          {start + length, (group + 1) * groupLength, block.local[axis] + block.whole.shape[axis]});
      if (begin >= end)
        continue;
      Block &part = kept.emplace_back(block);
      part.whole.offset[axis] += begin - block.local[axis];
      part.whole.shape[axis] = end - begin;
      part.local[axis] = (group * length) + (begin - start);
    }
  }
  return kept;
}

std::vector<Holder> findHolders(const format::StateT &state, const format::Mesh &mesh, int stage) {
  std::vector<Holder> holders;
  std::set<std::vector<int>> seen;
  for (int rank = 0; rank < format::rankCount(mesh); ++rank) {
    if (format::stageOf(mesh, rank) != stage)
      continue;
    const int replica = state.per_replica ? coordinateOf(mesh, rank, format::Axis::Data) : 0;
    std::vector<int> piece = {replica};
    for (const format::Cut &cut : state.cuts)
      piece.push_back(coordinateOf(mesh, rank, cut.axis()));
    if (seen.insert(std::move(piece)).second)
      holders.push_back({.rank = rank, .replica = replica});
  }
  return holders;
}

} // namespace

std::vector<Block> blocksOf(const format::StateT &state, const format::Mesh &mesh, int rank) {
  const Box whole = boxOf(state.whole_shape);
  std::vector<Block> blocks = {{.whole = whole, .local = whole.offset}};
  for (const format::Cut &cut : state.cuts)
    blocks = applyCut(blocks, cut, sizeOf(mesh, cut.axis()), coordinateOf(mesh, rank, cut.axis()));
  return blocks;
}

std::vector<PlacedState> placeStates(const format::ProgramT &program) {
  std::vector<PlacedState> placed;
  std::set<std::string_view> seen;
  for (int stage = 0; stage < std::ssize(program.stages); ++stage)
    for (const auto &state : program.stages[stage]->states)
      if (state->role != format::Role::Derived && seen.insert(state->name).second)
        placed.push_back({.state = state.get(),
                          .replicas = state->per_replica ? program.mesh.data() : 1,
                          .holders = findHolders(*state, program.mesh, stage)});
  return placed;
}

const format::StateT *findState(const format::StageT &stage, std::string_view name) {
  const auto found =
      std::ranges::find_if(stage.states, [&](const auto &state) { return state->name == name; });
  return found == stage.states.end() ? nullptr : found->get();
}

} // namespace dtc::runtime
