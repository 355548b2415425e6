#include "compiler/builder/Graph.h"

#include <format>

namespace dtc {
namespace {

using compiler::Call;

std::int64_t resolveAxis(const Call &call, const Value &input, std::int64_t axis) {
  const std::int64_t rank = std::ssize(input.shape());
  if (axis < -rank || axis >= rank)
    call.fail(std::format("the shape {} has no axis {}", toString(input.shape()), axis));
  return axis < 0 ? axis + rank : axis;
}

train::Shape resolveAxes(const Call &call, const Value &input, const Axes &axes) {
  return llvm::map_to_vector(axes, [&](int64_t axis) { return resolveAxis(call, input, axis); });
}

template <typename Op, typename... Kind>
Value reduce(const Value &input, const Axes &axes, Caller caller, Kind... kind) {
  Call call(input, caller);
  train::Shape sorted = axes.empty() ? train::axisRange(0, std::ssize(input.shape()))
                                     : resolveAxes(call, input, axes);
  if (sorted.empty())
    return input;
  llvm::sort(sorted);
  return call.infer<Op>(kind..., call.use(input), llvm::ArrayRef(sorted));
}

} // namespace

Value broadcast(const Value &input, const Shape &shape, Caller caller) {
  Call call(input, caller);
  const Shape from = input.shape();
  if (from == shape)
    return input;

  // The op only adds axes, so those of size 1 that must stretch are dropped first.
  Shape kept;
  train::Shape places;
  const std::int64_t added = std::ssize(shape) - std::ssize(from);
  for (std::int64_t axis = 0; axis < std::ssize(from); ++axis) {
    if (added < 0 || (from[axis] != shape[added + axis] && from[axis] != 1))
      call.fail(
          std::format("the shape {} does not broadcast to {}", toString(from), toString(shape)));
    if (from[axis] == shape[added + axis]) {
      kept.push_back(from[axis]);
      places.push_back(added + axis);
    }
  }
  return call.add<train::BroadcastOp>(call.tensorType(shape, input.type()),
                                      call.use(reshape(input, kept, caller)),
                                      llvm::ArrayRef(places));
}

Value reshape(const Value &input, const Shape &shape, Caller caller) {
  Call call(input, caller);
  if (input.shape() == shape)
    return input;
  return call.add<train::ReshapeOp>(call.tensorType(shape, input.type()), call.use(input));
}

Value transpose(const Value &input, const Axes &permutation, Caller caller) {
  Call call(input, caller);
  return call.infer<train::TransposeOp>(call.use(input),
                                        llvm::ArrayRef(resolveAxes(call, input, permutation)));
}

Value slice(const Value &input, std::int64_t axis, std::int64_t begin, std::int64_t end,
            Caller caller) {
  Call call(input, caller);
  return call.infer<train::SliceOp>(call.use(input), resolveAxis(call, input, axis), begin, end);
}

Value concat(const std::vector<Value> &inputs, std::int64_t axis, Caller caller) {
  Call call(inputs.empty() ? Value() : inputs.front(), caller);
  const auto pieces = call.useAll(inputs);
  return call.infer<train::ConcatOp>(mlir::ValueRange(pieces),
                                     resolveAxis(call, inputs.front(), axis));
}

Value sum(const Value &input, const Axes &axes, Caller caller) {
  return reduce<train::ReduceOp>(input, axes, caller, train::Reduction::Sum);
}

Value mean(const Value &input, const Axes &axes, Caller caller) {
  return reduce<train::MeanOp>(input, axes, caller);
}

Value amax(const Value &input, const Axes &axes, Caller caller) {
  return reduce<train::ReduceOp>(input, axes, caller, train::Reduction::Max);
}

Value matmul(const std::string &equation, const Value &lhs, const Value &rhs, Caller caller) {
  Call call(lhs, caller);
  return call.infer<train::MatmulOp>(llvm::StringRef(equation), call.use(lhs), call.use(rhs),
                                     /*addend=*/mlir::Value());
}

Value gather(const Value &input, const Value &indices, Caller caller) {
  Call call(input, caller);
  return call.infer<train::GatherOp>(call.use(input), call.use(indices));
}

} // namespace dtc
