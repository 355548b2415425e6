#include "compiler/codegen/LineValues.h"

#include "compiler/codegen/Arithmetic.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace dtc::train;

namespace dtc::compiler {

constexpr int64_t kRowsField = 0;
constexpr int64_t kFirstRowField = 1;

LineValues::LineValues(const KernelPlan &plan, KernelBuilder &builder, Value line)
    : plan(plan), kernel(plan.kernel), builder(builder) {
  if (!plan.hasLines())
    return;
  coordinates.resize(plan.sizes.size() - 1);
  for (size_t axis = coordinates.size() - 1; axis > 0; --axis) {
    coordinates[axis] = builder.remainder(line, plan.sizes[axis]);
    line = builder.quotient(line, plan.sizes[axis]);
  }
  coordinates[0] = line;
}

void LineValues::enterLoop() { beforeLoop = builder.index(0).getDefiningOp(); }

template <typename Make>
auto LineValues::hoisted(Make make) {
  const OpBuilder::InsertionGuard guard(builder);
  if (beforeLoop)
    builder.setInsertionPoint(beforeLoop);
  return make();
}

Value LineValues::startOf(size_t view, Value tensor) {
  Value offset = builder.index(0);
  for (auto [coordinate, stride] : llvm::zip(coordinates, plan.strides[view]))
    offset = builder.add(offset, builder.times(coordinate, stride));
  return builder.advance(pointerTo(view), elementOf(tensor), offset);
}

Strided LineValues::lineOf(size_t view, Value tensor) {
  return {hoisted([&] { return startOf(view, tensor); }), elementOf(tensor),
          plan.strides[view].back()};
}

SmallVector<LineValues::Store> LineValues::scalarResults() {
  SmallVector<Store> stores;
  for (auto [index, result] : llvm::enumerate(kernel.getYieldedValues()))
    if (const size_t view = kernel.getNumArguments() + index; plan.isPerLine(result))
      stores.push_back({view, {startOf(view, result), elementOf(result)}, scalar(result)});
  return stores;
}

SmallVector<LineValues::Store> LineValues::vectorResults() {
  SmallVector<Store> stores;
  for (auto [index, result] : llvm::enumerate(kernel.getYieldedValues()))
    if (const size_t view = kernel.getNumArguments() + index; plan.isWhole(result))
      stores.push_back({view, lineOf(view, result), vector(result)});
  return stores;
}

Value LineValues::pointwise(Operation *op, ValueRange operands) {
  return emitPointwise(builder, op, operands);
}

Value LineValues::scalar(Value value) {
  if (!scalars.contains(value)) {
    const Value computed = hoisted([&] { return computeScalar(value); });
    scalars[value] = computed;
  }
  return scalars.at(value);
}

Value LineValues::computeScalar(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value))
    return builder.load(startOf(argument.getArgNumber(), value), elementOf(value));
  return TypeSwitch<Operation *, Value>(value.getDefiningOp())
      .Case([&](ConstantOp) { return emitConstant(builder, splatOf(value)); })
      .Case([&](BroadcastOp op) { return scalar(op.getInput()); })
      .Case([&](IotaOp op) {
        const Value coordinate = coordinates[op.getAxis()];
        return op.getInBatch() ? builder.add(slotField(kFirstRowField), coordinate) : coordinate;
      })
      .Case([&](RowsOp) {
        return builder.create<arith::SIToFPOp>(builder.getF32Type(), slotField(kRowsField));
      })
      .Default([&](Operation *op) {
        return pointwise(
            op, llvm::map_to_vector(op->getOperands(), [&](Value x) { return scalar(x); }));
      });
}

Value LineValues::vector(Value value) {
  if (!vectors.contains(value)) {
    const Value computed = computeVector(value);
    vectors[value] = computed;
  }
  return vectors.at(value);
}

Value LineValues::repeated(Value number) {
  return hoisted([&] { return builder.splat(number); });
}

Value LineValues::computeVector(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    const unsigned view = argument.getArgNumber();
    return plan.strides[view].back() == 0 ? repeated(scalar(value))
                                          : loadChunk(view, lineOf(view, value));
  }
  return TypeSwitch<Operation *, Value>(value.getDefiningOp())
      .Case([&](BroadcastOp op) { return repeated(scalar(op.getInput())); })
      .Case([&](IotaOp op) {
        if (op.getAxis() != rankOf(op) - 1)
          return repeated(scalar(op));
        if (!op.getInBatch())
          return columns();
        return builder.add(repeated(hoisted([&] { return slotField(kFirstRowField); })), columns());
      })
      .Case([&](EmbeddingOp op) { return lookUp(op); })
      .Default([&](Operation *op) {
        return pointwise(
            op, llvm::map_to_vector(op->getOperands(), [&](Value x) { return vector(x); }));
      });
}

/// An index out of range reads row 0, and adds NaN to it.
Value LineValues::lookUp(EmbeddingOp embedding) {
  KernelBuilder &b = builder;
  const unsigned view = cast<BlockArgument>(embedding.getTable()).getArgNumber();
  const Type element = elementOf(embedding);
  const Value index = scalar(embedding.getIndices());
  const auto [row, poison] = hoisted([&] {
    const Value inRange = b.create<arith::CmpIOp>(arith::CmpIPredicate::ult, index,
                                                  b.index(shapeOf(embedding.getTable()).front()));
    const Value safe = b.create<arith::SelectOp>(inRange, index, b.index(0));
    const auto number = [&](double value) -> Value {
      return b.create<arith::ConstantOp>(b.getFloatAttr(element, value));
    };
    return std::pair(
        b.advance(pointerTo(view), element, b.times(safe, plan.strides[view][0])),
        b.splat(b.create<arith::SelectOp>(inRange, number(-0.0), number(std::nan("")))));
  });
  return b.create<arith::AddFOp>(loadChunk(view, {row, element, plan.strides[view][1]}), poison);
}

} // namespace dtc::compiler
