// Plans that cut forward into segments.

#include "passes/recompute/Plan.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc::recompute {
namespace {

constexpr size_t kMaxNamesListed = 8;

/// The op that ends a segment, by the name of its value or layer.
using Cuts = llvm::MapVector<StringRef, Operation *>;

/// The last op with each label. A loop or branch stands for the ops within it.
Cuts lastOps(Block &block, function_ref<StringRef(Operation *)> label) {
  Cuts cuts;
  for (Operation &op : block)
    op.walk([&](Operation *inner) {
      if (const StringRef text = label(inner); !text.empty())
        cuts[text] = &op;
    });
  return cuts;
}

Cuts namedOps(Block &block) {
  return lastOps(block, [](Operation *op) {
    const auto name = op->getAttrOfType<StringAttr>(kNameAttr);
    return name ? name.getValue() : StringRef();
  });
}

Plan planSegments(Block &block, const Cuts &cuts) {
  const auto ends = llvm::make_second_range(cuts);
  const DenseSet<Operation *> isEnd(ends.begin(), ends.end());
  DenseMap<Operation *, size_t> segmentOf;
  Plan plan;
  size_t segment = 0;
  for (Operation &op : block.without_terminator()) {
    segmentOf[&op] = segment;
    for (const Value input : inputsOf(&op))
      if (const Value source = sourceOf(input);
          !isFree(source) && segmentOf.lookup(source.getDefiningOp()) != segment)
        plan.kept.insert(source);
    if (isa<HandoffOp>(op))
      plan.kept.insert(op.getResult(0));
    segment += isEnd.count(&op);
  }

  for (Operation &op : block.without_terminator()) {
    for (const Value result : op.getResults())
      if (plan.kept.contains(result) && hasRows(shapeOf(result)))
        plan.checkpoints.push_back(result);
    // Backward starts with the tail, so to recompute that would save nothing.
    if (segmentOf[&op] == segment)
      plan.kept.insert_range(op.getResults());
  }
  return plan;
}

LogicalResult reportUnknown(Location location, StringRef name, const Cuts &known) {
  InFlightDiagnostic error = emitError(location)
                             << "the checkpoint '" << name
                             << "' is not the name of a value that the loss depends on";
  if (known.empty())
    return error << "; the model names no values";
  error << "; the names are ";
  llvm::interleaveComma(ArrayRef(known.getArrayRef()).take_front(kMaxNamesListed), error,
                        [&](const auto &cut) { error << "'" << cut.first << "'"; });
  if (known.size() > kMaxNamesListed)
    error << " and " << known.size() - kMaxNamesListed << " more";
  return error;
}

} // namespace

FailureOr<Plan> planByNames(Fragments fragments, ArrayRef<std::string> names) {
  Block &block = fragments.forward.front();
  const Cuts known = namedOps(block);
  Cuts cuts;
  for (const StringRef name : names) {
    if (!known.contains(name))
      return reportUnknown(fragments.forward.getLoc(), name, known);
    cuts[name] = known.lookup(name);
  }
  return planSegments(block, cuts);
}

std::optional<Plan> planByLayers(Fragments fragments) {
  Block &block = fragments.forward.front();
  const Cuts named = namedOps(block);
  Cuts layers = lastOps(block, layerOf);
  for (auto &[layer, end] : layers)
    if (Operation *output = named.lookup(layer))
      end = output;
  if (layers.empty() && named.empty())
    return std::nullopt;
  return planSegments(block, layers.empty() ? named : layers);
}

} // namespace dtc::recompute
