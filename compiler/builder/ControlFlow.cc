#include "compiler/builder/Graph.h"

#include <format>

namespace dtc {
namespace {

using compiler::Call;

std::string describe(const Value &value) {
  return std::format("{} of shape {}", toString(value.type()), toString(value.shape()));
}

mlir::Value useCondition(const Call &call, const Value &condition) {
  const mlir::Value flag = call.use(condition);
  if (!condition.shape().empty() || condition.type() != DType::Bool)
    call.fail(std::format("a condition must be a bool scalar, but is {}", describe(condition)));
  return flag;
}

/// `values`, which `giver` returns, must have the types of `others`, which `rival` stands for.
void checkSameTypes(const Call &call, std::string_view giver, const Values &values,
                    std::string_view rival, const Values &others) {
  if (values.size() != others.size())
    call.fail(
        std::format("{} gives {} values, but {} {}", giver, values.size(), rival, others.size()));
  for (const auto &[index, value, other] : llvm::enumerate(values, others))
    if (value.shape() != other.shape() || value.type() != other.type())
      call.fail(std::format("as value {}, {} gives {}, but {} {}", index, giver, describe(value),
                            rival, describe(other)));
}

} // namespace

Values whileLoop(const std::string &name, std::int64_t maxTrips, const Values &initial,
                 const std::function<Value(const Values &)> &condition,
                 const std::function<Values(const Values &)> &body, Caller caller) {
  Call call(initial.empty() ? Value() : initial.front(), caller);
  if (name.empty() || !condition || !body)
    call.fail("a loop needs a name, a condition and a body");
  const auto types = llvm::to_vector(mlir::ValueRange(call.useAll(initial)).getTypes());
  const Value enters = condition(initial);

  mlir::Region region;
  call.fill(region, std::format("the loop '{}'", name), types, [&](const Values &carried) {
    Values next = body(carried);
    call.useAll(next);
    checkSameTypes(call, "the body", next, "the loop carries", initial);
    next.insert(next.begin(), condition(next));
    useCondition(call, next.front());
    return next;
  });
  return call.addWithRegions<train::WhileOp>({&region}, mlir::TypeRange(types),
                                             llvm::StringRef(name), useCondition(call, enters),
                                             maxTrips, mlir::ValueRange(call.useAll(initial)));
}

Values ifElse(const Value &condition, const std::function<Values()> &onTrue,
              const std::function<Values()> &onFalse, Caller caller) {
  Call call(condition, caller);
  useCondition(call, condition);
  if (!onTrue || !onFalse)
    call.fail("ifElse needs two branches");
  const auto fillBranch = [&](mlir::Region &region, const std::function<Values()> &branch) {
    return call.fill(region, "a branch of ifElse", {}, [&](const Values &) { return branch(); });
  };
  mlir::Region first;
  mlir::Region second;
  const Values ifTrue = fillBranch(first, onTrue);
  const Values ifFalse = fillBranch(second, onFalse);
  checkSameTypes(call, "the first branch", ifTrue, "the second gives", ifFalse);
  const auto types = llvm::to_vector(first.front().back().getOperandTypes());
  return call.addWithRegions<train::IfOp>({&first, &second}, mlir::TypeRange(types),
                                          call.use(condition));
}

} // namespace dtc
