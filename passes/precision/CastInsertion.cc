#include "passes/precision/CastInsertion.h"

#include "passes/precision/Casts.h"
#include "passes/support/OpFacts.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {
namespace {

/// The value whose precision the operand must have, or null for fp32.
Value targetOf(OpOperand &operand) {
  Operation *user = operand.getOwner();
  Operation *owner = isa<YieldOp>(user) ? user->getParentOp() : user;
  const unsigned index = operand.getOperandNumber();
  if (isa<WhileOp>(owner))
    return owner->getResult(index - 1);
  if (isa<IfOp>(owner))
    return owner->getResult(index);
  if ((user->hasTrait<KeepsRestInFloat32>() && index > 0) || isAttentionMask(operand))
    return {};
  return user->getNumResults() > 0 ? user->getResult(0) : Value();
}

/// Whether the value is a state or an input, seen through any views.
bool isViewOfRead(Value value) {
  Operation *op = value.getDefiningOp();
  while (op && op->hasTrait<View>())
    op = op->getOperand(0).getDefiningOp();
  return isa_and_nonnull<ReadOp>(op);
}

Value inScopeOf(Operation *neighbour, Value value) {
  if (const Attribute scope = neighbour->getAttr(kScopeAttr))
    value.getDefiningOp()->setAttr(kScopeAttr, scope);
  return value;
}

class CastInserter {
public:
  CastInserter(func::FuncOp model, Type low) : model(model), low(low) {}

  void run(const DenseSet<Value> &chosen) {
    SmallVector<OpOperand *> mismatched;
    model.walk<WalkOrder::PreOrder>([&](Operation *op) {
      for (OpOperand &operand : op->getOpOperands())
        if (typeOf(operand.get()).getElementType().isF32() &&
            chosen.contains(operand.get()) != chosen.contains(targetOf(operand)))
          mismatched.push_back(&operand);
    });
    for (Value value : chosen)
      value.setType(typeOf(value).clone(low));
    for (OpOperand *operand : mismatched) {
      const Value value = operand->get();
      Operation *user = operand->getOwner();
      operand->set(isLow(value) ? widen(value, user) : narrow(value, user));
    }
    moveNames();
  }

private:
  /// Each user widens for itself, so that nothing holds on to the fp32 copy.
  static Value widen(Value value, Operation *user) {
    TermBuilder term(user->getLoc(), user);
    if (auto broadcast = value.getDefiningOp<BroadcastOp>())
      return remakeOn(term, broadcast, widen(broadcast.getInput(), user));
    return inScopeOf(user, term(value).cast(term.getF32Type()));
  }

  /// All users share one rounded twin. They must come in the model's order.
  Value narrow(Value value, Operation *user) {
    if (const Value twin = twins.lookup(value))
      return twin;
    const Value twin = makeTwin(value, user);
    twins.insert({value, twin});
    return twin;
  }

  Value makeTwin(Value value, Operation *user) {
    if (auto read = value.getDefiningOp<ReadOp>())
      return narrowRead(read, user);
    Operation *op = value.getDefiningOp();
    TermBuilder term(value.getLoc(), value.getContext());
    if (isViewOfRead(value)) {
      const Value input = narrow(op->getOperand(0), user);
      term.setInsertionPointAfterValue(input);
      return remakeOn(term, op, input);
    }
    term.setInsertionPointAfterValue(value);
    if (auto broadcast = dyn_cast_or_null<BroadcastOp>(op))
      return remakeOn(term, op, narrow(broadcast.getInput(), user));
    return inScopeOf(op ? op : user,
                     splatOf(value) ? convert(term(value), low) : term(value).cast(low));
  }

  /// As late as can be, so the copy lives briefly, but outside all loops and branches.
  Value narrowRead(ReadOp read, Operation *user) {
    Value &cast = castReads[read.getSourceAttr()];
    if (!cast) {
      TermBuilder term(read.getLoc(), model.front().findAncestorOpInBlock(*user));
      cast = inScopeOf(user, term.make<ReadOp>(read.getType(), read.getSourceAttr()).cast(low));
    }
    return cast;
  }

  /// A name goes to the twin if nothing else uses the value, since the twin is then what a
  /// checkpoint should keep.
  void moveNames() {
    for (auto [value, twin] : llvm::reverse(twins)) {
      Operation *op = value.getDefiningOp();
      Operation *rounded = twin.getDefiningOp();
      if (!op || op->getResult(0) != value ||
          llvm::any_of(value.getUsers(), [&](Operation *user) { return user != rounded; }))
        continue;
      if (const Attribute name = op->removeAttr(kNameAttr))
        rounded->setAttr(kNameAttr, name);
      if (op->use_empty())
        op->erase();
    }
  }

  func::FuncOp model;
  Type low;
  llvm::MapVector<Value, Value> twins;
  DenseMap<Attribute, Value> castReads;
};

} // namespace

void insertCasts(func::FuncOp model, const DenseSet<Value> &chosen, Type low) {
  CastInserter(model, low).run(chosen);
}

} // namespace dtc
