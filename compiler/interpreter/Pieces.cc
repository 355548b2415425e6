#include "compiler/interpreter/Pieces.h"

#include "compiler/interpreter/Fault.h"

#include <cmath>

using namespace mlir;
using namespace dtc::train;

namespace dtc::interpreter {
namespace {

SmallVector<CutAttr> cutsOf(StateOp state) {
  ArrayAttr cuts = state.getCutsAttr();
  return cuts ? llvm::to_vector(cuts.getAsRange<CutAttr>()) : SmallVector<CutAttr>();
}

/// How much of each group one rank holds.
int64_t shareOf(CutAttr cut, const Mesh &mesh) {
  return llvm::divideCeilSigned(cut.getSize() / cut.getGroups(), mesh.size(cut.getAxis()));
}

/// Visits each place in the rank's piece, with its place in the whole unless it is padding.
void forEachPlace(StateOp state, const Mesh &mesh, int64_t rank,
                  function_ref<void(Index, const std::optional<Shape> &)> visit) {
  SmallVector<CutAttr> cuts = cutsOf(state);
  forEachIndex(cast<ShapedType>(state.getType()).getShape(), [&](Index local) {
    Shape whole(local);
    for (CutAttr cut : llvm::reverse(cuts)) {
      int64_t &place = whole[cut.getDimension()];
      int64_t share = shareOf(cut, mesh);
      int64_t groupSize = cut.getSize() / cut.getGroups();
      int64_t inGroup = (mesh.coordinate(rank, cut.getAxis()) * share) + (place % share);
      if (inGroup >= groupSize)
        return visit(local, std::nullopt);
      place = (place / share * groupSize) + inGroup;
    }
    visit(local, whole);
  });
}

bool identical(Element lhs, Element rhs) {
  return lhs.integer == rhs.integer &&
         (lhs.real == rhs.real || (std::isnan(lhs.real) && std::isnan(rhs.real)));
}

} // namespace

void checkCuts(StateOp state, const Mesh &mesh) {
  Shape shape = state.getWholeShape();
  bool fits = true;
  for (CutAttr cut : cutsOf(state)) {
    fits &= shape[cut.getDimension()] == cut.getSize();
    shape[cut.getDimension()] = cut.getGroups() * shareOf(cut, mesh);
  }
  if (!fits || cast<ShapedType>(state.getType()).getShape() != ArrayRef(shape))
    throw Fault(state.getOperation(), "on this mesh the state's cuts do not lead to its type");
}

Tensor pieceOf(const Tensor &whole, StateOp state, const Mesh &mesh, int64_t rank) {
  if (whole.shape != state.getWholeShape())
    throw Fault(state.getOperation(), "state @{0} cannot take a value of shape [{1}]",
                state.getSymName(), llvm::iterator_range(whole.shape));
  Tensor piece(whole.type, cast<ShapedType>(state.getType()).getShape());
  forEachPlace(state, mesh, rank, [&](Index local, const std::optional<Shape> &place) {
    if (place)
      piece[local] = whole[*place];
  });
  return piece;
}

Tensor assemble(ArrayRef<Piece> pieces, const Mesh &mesh) {
  Tensor whole =
      Tensor::poison(pieces.front().value.type, StateOp(pieces.front().state).getWholeShape());
  std::vector<std::optional<int64_t>> firstHolders(whole.elements.size());
  for (const Piece &piece : pieces) {
    StateOp state = piece.state;
    if (piece.value.type != whole.type || state.getWholeShape() != whole.shape)
      throw Fault(state.getOperation(), "state @{0} has another type on an earlier stage",
                  state.getSymName());
    forEachPlace(state, mesh, piece.rank, [&](Index local, const std::optional<Shape> &place) {
      Element element = piece.value[local];
      if (!place) {
        if (!identical(element, Element()))
          throw Fault(state.getOperation(),
                      "rank {0} has {1} in the padding of state @{2}, at [{3}]", piece.rank,
                      whole.describe(element), state.getSymName(), llvm::iterator_range(local));
        return;
      }
      std::optional<int64_t> &holder = firstHolders[flatten(*place, whole.shape)];
      if (!holder) {
        holder = piece.rank;
        whole[*place] = element;
      } else if (!identical(element, whole[*place])) {
        throw Fault(state.getOperation(), "state @{0}[{1}] is {2} on rank {3}, but {4} on rank {5}",
                    state.getSymName(), llvm::iterator_range(*place), whole.describe(whole[*place]),
                    *holder, whole.describe(element), piece.rank);
      }
    });
  }
  return whole;
}

} // namespace dtc::interpreter
