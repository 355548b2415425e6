#include "runtime/state/LiveState.h"

#include "runtime/comm/Communicator.h"
#include "runtime/executor/Session.h"
#include "runtime/format/Sizes.h"

#include <algorithm>

namespace dtc::runtime {
namespace {

/// The piece that rank `holder` has, which sends what is read to all.
LazyTensor sharePiece(const Session &session, const format::StateT &state, int holder) {
  LazyTensor piece = readPiece(session, state);
  piece.read = [&communicator = session.communicator(), holder,
                read = piece.read](const Box &box, std::span<std::byte> bytes) {
    std::vector<std::byte> message(bytes.size());
    if (communicator.rank() == holder)
      read(box, message);
    communicator.broadcast(message, holder);
    std::ranges::copy(message, bytes.begin());
  };
  return piece;
}

} // namespace

LazyTensor readPiece(const Session &session, const format::StateT &state) {
  return contiguous(toDType(state.type), state.shape,
                    [&](std::size_t offset, std::span<std::byte> bytes) {
                      session.readState(state, offset, bytes);
                    });
}

void writePiece(Session &session, const format::StateT &state, const LazyTensor &whole) {
  std::vector<Part> parts;
  for (const Block &block : blocksOf(state, session.program().mesh, session.communicator().rank()))
    parts.push_back({.offset = block.local, .tensor = slice(whole, block.whole)});
  std::size_t offset = 0;
  stream(assemble(whole.type, state.shape, std::move(parts)), [&](std::span<std::byte> chunk) {
    session.writeState(state, offset, chunk);
    offset += chunk.size();
  });
}

LazyTensor gatherWhole(const Session &session, const PlacedState &placed) {
  const format::StateT &state = *placed.state;
  const format::Mesh &mesh = session.program().mesh;
  if (mesh.pipeline() == 1 && state.cuts.empty())
    return readPiece(session, state);

  std::vector<std::vector<Part>> parts(placed.replicas);
  for (const auto [rank, replica] : placed.holders)
    for (const Block &block : blocksOf(state, mesh, rank))
      parts[replica].push_back(
          {.offset = block.whole.offset,
           .tensor = slice(sharePiece(session, state, rank), block.inPiece())});
  std::vector<LazyTensor> values;
  values.reserve(parts.size());
  for (std::vector<Part> &own : parts)
    values.push_back(assemble(toDType(state.type), state.whole_shape, std::move(own)));

  // A rank takes part in gathering the other replicas' values too.
  const int own = state.per_replica ? session.coordinate(format::Axis::Data) : 0;
  return {toDType(state.type), state.whole_shape,
          [own, values = std::move(values)](const Box &box, std::span<std::byte> bytes) {
            std::vector<std::byte> unwanted(values.size() > 1 ? bytes.size() : 0);
            for (int replica = 0; replica < std::ssize(values); ++replica)
              values[replica].read(box, replica == own ? bytes : unwanted);
          }};
}

} // namespace dtc::runtime
