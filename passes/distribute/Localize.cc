#include "passes/Passes.h"
#include "passes/support/Functions.h"

#include "mlir/IR/AttrTypeSubElements.h"

#include <limits>

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_LOCALIZEPASS
#include "passes/Passes.h.inc"

namespace {

/// An op that touches split tensors, as it was while types said so.
struct SplitOp {
  Operation *op = nullptr;
  llvm::SmallVector<Piece, 1> pieces{};
  /// Whether it combines elements across a split.
  bool reduces = false;
};

bool hasZeroPadding(Value value) {
  while (isa_and_nonnull<CastOp, BarrierOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return isZeros(value) ||
         isa_and_nonnull<ReadOp, dist::TakeOp, dist::ReduceScatterOp>(value.getDefiningOp());
}

/// Makes each group of a dimension `length` long, by dropping its end or adding zeros.
Term resizeGroups(Term tensor, Split split, int64_t length) {
  const int64_t axis = split.dimension;
  const int64_t old = tensor.shape()[axis] / split.groups;
  Shape added(tensor.shape());
  added[axis] = length - old;
  Terms parts;
  for (const int64_t group : llvm::seq(split.groups)) {
    parts.push_back(tensor.slice(axis, group * old, (group * old) + std::min(old, length)));
    if (length > old)
      parts.push_back(tensor.builder().filled(0, tensor.type().clone(added)));
  }
  return concat(parts, axis);
}

class Localizer {
public:
  explicit Localizer(ModuleOp module)
      : module(module), symbols(module), axis(dist::placedAxis(module)),
        ranks(dist::axisSize(module, axis)) {}

  void run() {
    for (const StateOp state : module.getOps<StateOp>())
      recordCut(state);
    SmallVector<SplitOp> ops;
    module.walk([&](Operation *op) {
      if (SplitOp split = describe(op); !split.pieces.empty())
        ops.push_back(std::move(split));
    });

    AttrTypeReplacer replacer;
    replacer.addReplacement([&](RankedTensorType type) -> Type { return localTypeOf(type); });
    replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                          /*replaceTypes=*/true);
    module->removeAttr(dist::kPlacedAttr);
    for (SplitOp &op : ops)
      localize(op);
  }

private:
  RankedTensorType localTypeOf(RankedTensorType type) const {
    Shape shape(type.getShape());
    if (const auto split = dist::splitOf(type))
      shape[split->dimension] = split->groups * split->lengthOf(shape[split->dimension], ranks);
    return RankedTensorType::get(shape, type.getElementType());
  }

  void recordCut(StateOp state) {
    const auto split = dist::splitOf(state.getType());
    if (!split)
      return;
    Builder builder(state);
    SmallVector<Attribute> cuts(state.getCuts().value_or(builder.getArrayAttr({})).getValue());
    cuts.push_back(
        builder.getAttr<CutAttr>(builder.getStringAttr(axis), split->dimension, split->groups,
                                 cast<ShapedType>(state.getType()).getDimSize(split->dimension)));
    state.setCutsAttr(builder.getArrayAttr(cuts));
    state.removeSplitAttr();
    state.removeGroupsAttr();
  }

  SplitOp describe(Operation *op) const {
    SplitOp described{op};
    for (const unsigned position : llvm::seq(op->getNumOperands() + op->getNumResults())) {
      auto type = dyn_cast<RankedTensorType>(tensorAt(op, position).getType());
      if (const auto split = type ? dist::splitOf(type) : std::nullopt)
        described.pieces.push_back(
            {position, *split, type.getDimSize(split->dimension), ranks, {}});
    }
    // A look-up reads no padding.
    described.reduces = isa<Shardable, SumSquaresOp>(op) && !isa<Indexing>(op) &&
                        !dist::splitOf(op->getResult(0).getType());
    return described;
  }

  void localize(SplitOp &described) {
    Operation *op = described.op;
    TermBuilder term(op->getLoc(), op);
    const auto coordinate = [&] { return term.make<ReadOp>(coordinateOn(symbols, axis)); };
    for (Piece &piece : described.pieces) {
      piece.coordinate = coordinate;
      if (piece.split.isEven(piece.size, ranks))
        continue;
      if (isa<dist::AllGatherOp>(op))
        dropPadding(op->getResult(piece.position), piece);
      else if (isa<dist::ReduceScatterOp, dist::TakeOp>(op))
        addPadding(term, op->getOpOperand(piece.position - op->getNumOperands()), piece);
      else if (described.reduces || isa<CommitOp>(op))
        maskPadding(term, op->getOpOperand(piece.position), piece);
    }
    auto shardable = dyn_cast<Shardable>(op);
    if (const Terms results = shardable ? shardable.localize(described.pieces.front()) : Terms();
        !results.empty()) {
      op->replaceAllUsesWith(llvm::to_vector_of<Value>(results));
      op->erase();
    }
  }

  void dropPadding(Value whole, const Piece &piece) const {
    const auto uses = llvm::to_vector(llvm::make_pointer_range(whole.getUses()));
    Shape padded(shapeOf(whole));
    padded[piece.split.dimension] = piece.split.groups * piece.length() * ranks;
    whole.setType(typeOf(whole).clone(padded));
    TermBuilder term(whole.getLoc(), whole.getDefiningOp()->getNextNode());
    const Value exact = resizeGroups(term(whole), piece.split, piece.size / piece.split.groups);
    for (OpOperand *use : uses)
      use->set(exact);
  }

  void addPadding(TermBuilder &term, OpOperand &whole, const Piece &piece) const {
    whole.set(resizeGroups(term(whole.get()), piece.split, piece.length() * ranks));
  }

  static void maskPadding(TermBuilder &term, OpOperand &operand, const Piece &piece) {
    auto reduce = dyn_cast<ReduceOp>(operand.getOwner());
    const bool isMax = reduce && reduce.getKind() == Reduction::Max;
    if (!isMax && hasZeroPadding(operand.get()))
      return;
    const Term tensor = term(operand.get());
    const Term real = piece.indices() < static_cast<double>(piece.size);
    operand.set(select(real.broadcast(tensor.shape(), piece.split.dimension), tensor,
                       isMax ? -std::numeric_limits<double>::infinity() : 0));
  }

  ModuleOp module;
  SymbolTable symbols;
  StringRef axis;
  int64_t ranks;
};

struct Localize : impl::LocalizePassBase<Localize> {
  using Base::Base;

  void runOnOperation() override {
    for (ModuleOp stage : dist::stagesOf(getOperation())) {
      const StringRef axis = dist::placedAxis(stage);
      if (!axis.empty())
        Localizer(stage).run();
      // Replicas are placed after the tensor axis. Sums over them outlast that only if there is
      // one.
      stage.walk([&](Operation *op) {
        if (isa<dist::AsPartialOp>(op) || (isa<ReplicaSumOp>(op) && axis != dist::kTensorAxis)) {
          op->getResult(0).replaceAllUsesWith(op->getOperand(0));
          op->erase();
        }
      });
    }
  }
};

} // namespace
} // namespace dtc
