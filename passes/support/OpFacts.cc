#include "passes/support/OpFacts.h"

#include "passes/precision/Casts.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

StringRef layerOf(Operation *op) {
  const auto label = op->getAttrOfType<StringAttr>(kScopeAttr);
  const StringRef scope = label ? label.getValue() : StringRef();
  for (const StringRef part : llvm::split(scope, '.'))
    if (!part.empty() && llvm::all_of(part, llvm::isDigit))
      return scope.take_front(part.end() - scope.begin());
  return scope;
}

bool isFree(Value value) {
  Operation *op = value.getDefiningOp();
  return op && (op->getNumOperands() == 0 || op->hasTrait<View>() || isCheapCast(op));
}

bool isAttentionMask(OpOperand &operand) {
  return TypeSwitch<Operation *, bool>(operand.getOwner())
      .Case<AttentionOp, AttentionGradientOp>(
          [&](auto op) { return op.getMask() && &op.getMaskMutable()[0] == &operand; })
      .Default(false);
}

double costOf(Operation *op, int64_t rows) {
  if (auto costly = dyn_cast<Costly>(op))
    return costly.countFlops(rows);
  if (op->getNumRegions() == 0) {
    if (op->getNumResults() == 0 || isFree(op->getResult(0)))
      return 0;
    return static_cast<double>(countElements(shapeOf(op->getResult(0)), rows));
  }
  double cost = 0;
  for (Region &region : op->getRegions())
    for (Operation &inner : region.front().without_terminator())
      cost += costOf(&inner, rows);
  auto loop = dyn_cast<WhileOp>(op);
  return loop ? cost * static_cast<double>(loop.getMaxTrips()) : cost;
}

} // namespace dtc
