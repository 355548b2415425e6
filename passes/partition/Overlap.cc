#include "passes/partition/Overlap.h"

#include "dialects/dist/Dist.h"
#include "passes/support/Regions.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {
namespace {

bool sumsActivation(Operation *op) {
  return isa<dist::AllReduceOp, dist::ReduceScatterOp>(op) && hasRows(shapeOf(op->getResult(0)));
}

/// The latest product over rows, since the collective before, that `sum` does not need.
Operation *findWeightGradient(Operation *sum) {
  DenseSet<Value> needed(sum->operand_begin(), sum->operand_end());
  for (Operation *op = sum->getPrevNode();
       op && !isa<dist::AllReduceOp, dist::ReduceScatterOp, dist::AllGatherOp>(op);
       op = op->getPrevNode()) {
    if (llvm::any_of(op->getResults(), [&](Value result) { return needed.contains(result); }))
      needed.insert_range(inputsOf(op));
    else if (isa<MatmulOp, ConvolutionWeightGradientOp>(op) &&
             hasRows(shapeOf(op->getOperand(0))) && !hasRows(shapeOf(op->getResult(0))))
      return op;
  }
  return nullptr;
}

/// With whatever in between uses it.
void moveBehind(Operation *first, Operation *sum) {
  SetVector<Operation *> moving;
  moving.insert(first);
  for (Operation *op = first; op != sum; op = op->getNextNode())
    if (llvm::any_of(inputsOf(op),
                     [&](Value input) { return moving.contains(input.getDefiningOp()); }))
      moving.insert(op);
  for (Operation *op : llvm::reverse(moving))
    op->moveAfter(sum);
}

} // namespace

void overlapSumsWithWeightGradients(Block &block) {
  // From the last, so that no product moves twice.
  const auto sums = llvm::filter_to_vector(llvm::make_pointer_range(block), sumsActivation);
  for (Operation *sum : llvm::reverse(sums))
    if (Operation *product = findWeightGradient(sum))
      moveBehind(product, sum);
}

} // namespace dtc
