#include "passes/support/Regions.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

SmallVector<Block *> blocksWithin(Block &block) {
  SmallVector<Block *> blocks;
  block.walk<WalkOrder::PreOrder>([&](Block *inner) { blocks.push_back(inner); });
  return blocks;
}

SetVector<Value> capturedBy(Operation *op) {
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(op->getRegions(), captured);
  return captured;
}

SetVector<Value> inputsOf(Operation *op) {
  SetVector<Value> inputs = capturedBy(op);
  inputs.insert_range(op->getOperands());
  return inputs;
}

SetVector<Operation *> sourcesOf(Value result) {
  SetVector<Operation *> sources;
  sources.insert(result.getDefiningOp());
  for (size_t next = 0; next < sources.size(); ++next) {
    Operation *op = sources[next];
    for (const Value operand : op->getOperands())
      if (Operation *definition = operand.getDefiningOp())
        sources.insert(definition);
    for (Region &region : op->getRegions())
      sources.insert(region.front().getTerminator());
  }
  return sources;
}

void buildRegion(TermBuilder &term, Region &region, TypeRange arguments,
                 function_ref<SmallVector<Value>(ValueRange)> build) {
  const OpBuilder::InsertionGuard guard(term);
  const Location location = term.getLoc();
  Block *block =
      term.createBlock(&region, {}, arguments, SmallVector<Location>(arguments.size(), location));
  const SmallVector<Value> yielded = build(block->getArguments());
  term.setLoc(location);
  term.create<YieldOp>(yielded);
}

WhileOp carryMore(WhileOp loop, ValueRange inits,
                  function_ref<SmallVector<Value>(TermBuilder &, ValueRange)> advance) {
  SmallVector<Value> carried(loop.getInits());
  llvm::append_range(carried, inits);
  TermBuilder term(loop.getLoc(), loop);
  auto larger = term.create<WhileOp>(ValueRange(carried).getTypes(), loop.getName(),
                                     loop.getCondition(), loop.getMaxTrips(), carried);
  larger->setDiscardableAttrs(loop->getDiscardableAttrDictionary());
  larger.getRegion().takeBody(loop.getRegion());

  Block *body = larger.getBody();
  for (const Value init : inits)
    body->addArgument(init.getType(), init.getLoc());
  Operation *yield = body->getTerminator();
  term.setInsertionPoint(yield);
  yield->insertOperands(yield->getNumOperands(),
                        advance(term, body->getArguments().take_back(inits.size())));

  loop.replaceAllUsesWith(larger.getResults().drop_back(inits.size()));
  loop.erase();
  return larger;
}

} // namespace dtc
