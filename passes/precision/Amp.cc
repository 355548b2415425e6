#include "passes/Passes.h"
#include "passes/precision/CastInsertion.h"
#include "passes/precision/Casts.h"
#include "passes/precision/LowValues.h"
#include "passes/support/Functions.h"
#include "passes/support/Regions.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc {

#define GEN_PASS_DEF_AMPPASS
#include "passes/Passes.h.inc"

namespace {

using Ops = DenseSet<Operation *>;

/// The weight is a count, which must be exact.
void keepWeight(func::FuncOp model, Ops &kept) {
  if (model.getNumResults() > 1)
    kept.insert_range(sourcesOf(returnOf(model)->getOperand(1)));
}

/// The lowest fp32 number rounds to -inf, and a mask's arithmetic would make NaN of that.
void keepMask(Value mask, Ops &kept) {
  SmallVector<Value> pending{mask};
  DenseSet<Value> seen;
  while (!pending.empty()) {
    const Value value = pending.pop_back_val();
    Operation *op = value.getDefiningOp();
    if (!op || !isa<FloatType>(typeOf(value).getElementType()) ||
        !(op->hasTrait<Pointwise>() || op->hasTrait<View>()) || !seen.insert(value).second)
      continue;
    kept.insert(op);
    llvm::append_range(pending, op->getOperands());
  }
}

bool hasName(Operation *op, StringRef name) {
  auto read = dyn_cast<ReadOp>(op);
  auto own = op->getAttrOfType<StringAttr>(kNameAttr);
  return (read && read.getSource() == name) || (own && own == name);
}

/// A view is the same value in another shape, so its users count too.
void keepUsers(Operation *op, Ops &kept) {
  for (Operation *user : op->getUsers()) {
    kept.insert(user);
    if (user->hasTrait<View>())
      keepUsers(user, kept);
  }
}

LogicalResult keepNamed(func::FuncOp model, StringRef name, Ops &kept) {
  bool found = false;
  model.walk([&](Operation *op) {
    if (!hasName(op, name))
      return;
    found = true;
    kept.insert(op);
    keepUsers(op, kept);
  });
  if (!found)
    return emitError(model.getLoc())
           << "custom_black_varnames: the model has no value named '" << name << "'";
  return success();
}

bool isGuarded(Operation *op) {
  return op && (op->hasAttr(kLowPrecisionAttr) || isGuarded(op->getParentOp()));
}

/// Views round nothing, so they may pass a value on as it is.
void keepUnguarded(func::FuncOp model, Ops &kept) {
  model.walk([&](Operation *op) {
    if (!isGuarded(op) && !op->hasTrait<View>())
      kept.insert(op);
  });
}

struct Amp : impl::AmpPassBase<Amp> {
  using Base::Base;

  void runOnOperation() override {
    auto model = findFunction(getOperation(), kModelFunction);
    const auto low = parseLowType(getOperation().getLoc(), dtype);
    if (failed(model) || failed(low))
      return signalPassFailure();
    const auto rules = rulesFor(*model);
    if (failed(rules))
      return signalPassFailure();
    const DenseSet<Value> values = chooseLowValues(*model, *rules);
    if (values.empty() && guard)
      emitWarning(model->getLoc(), "use_fp16_guard is set, but the model marks no region for low "
                                   "precision, so all of it stays in fp32");
    else if (values.empty())
      emitWarning(model->getLoc(),
                  "no op of the model may run in 16 bits, so all of it stays in fp32");
    insertCasts(*model, values, *low);
  }

  FailureOr<PrecisionRules> rulesFor(func::FuncOp model) {
    if (level != "O1" && level != "O2")
      return emitError(model.getLoc())
             << "amp's level is O1 or O2, not '" << level.getValue() << "'";
    auto lists = OpLists::create(model.getLoc(), *white, *black);
    if (failed(lists))
      return failure();
    PrecisionRules rules{.lists = std::move(*lists), .prefersLow = level == "O2"};
    keepWeight(model, rules.kept);
    model.walk([&](AttentionOp attention) {
      if (attention.getMask())
        keepMask(attention.getMask(), rules.kept);
    });
    for (const std::string &name : blackValues)
      if (failed(keepNamed(model, name, rules.kept)))
        return failure();
    if (guard)
      keepUnguarded(model, rules.kept);
    return rules;
  }
};

} // namespace
} // namespace dtc
