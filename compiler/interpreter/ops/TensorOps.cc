#include "compiler/interpreter/Frame.h"

#include <cmath>

using namespace mlir;
using namespace dtc::train;

namespace dtc::interpreter {
namespace {

/// The coordinates of `index` along some of its axes.
Shape pick(Index index, ArrayRef<int64_t> axes) {
  Shape result;
  for (int64_t axis : axes)
    result.push_back(index[axis]);
  return result;
}

/// Combines, in row-major order, all the elements that differ only along `axes`.
Tensor fold(const Tensor &input, ArrayRef<int64_t> axes, double initial,
            function_ref<double(double, double)> combine) {
  Shape kept = otherAxes(axes, std::ssize(input.shape));
  Tensor result(input.type, pick(input.shape, kept));
  llvm::fill(result.elements, initial);
  forEachIndex(input.shape, [&](Index index) {
    double &total = result[pick(index, kept)].real;
    total = combine(total, input[index].real);
  });
  return result;
}

void interpret(ConstantOp op, Frame &frame) { frame.set(op, Tensor(op.getValue())); }

void interpret(IotaOp op, Frame &frame) {
  int64_t axis = op.getAxis();
  int64_t first = op.getInBatch() ? frame.rows().first : 0;
  frame.define(op, [&](Index index) { return first + index[axis]; });
}

void interpret(RowsOp op, Frame &frame) {
  frame.define(op, [&](Index) { return static_cast<double>(frame.rows().count); });
}

void interpret(RandomOp op, Frame &frame) {
  frame.define(op, [&](Index index) { return frame.uniform(op.getKey(), shapeOf(op), index); });
}

void interpret(BroadcastOp op, Frame &frame) {
  const Tensor &input = frame[op.getInput()];
  frame.define(op, [&](Index index) { return input[pick(index, op.getAxes())]; });
}

void interpret(ReshapeOp op, Frame &frame) {
  Tensor result = frame[op.getInput()];
  result.shape = frame.shapeOf(op);
  frame.set(op, std::move(result));
}

void interpret(TransposeOp op, Frame &frame) {
  const Tensor &input = frame[op.getInput()];
  Tensor result = frame.zerosLike(op);
  forEachIndex(input.shape,
               [&](Index index) { result[pick(index, op.getPermutation())] = input[index]; });
  frame.set(op, std::move(result));
}

void interpret(SliceOp op, Frame &frame) {
  const Tensor &input = frame[op.getInput()];
  frame.define(op, [&](Index index) {
    Shape source(index);
    source[op.getAxis()] += op.getBegin();
    return input[source];
  });
}

void interpret(ConcatOp op, Frame &frame) {
  Tensor result = frame.zerosLike(op);
  int64_t begin = 0;
  for (const Tensor &piece : frame.tensors(op.getInputs())) {
    forEachIndex(piece.shape, [&](Index index) {
      Shape target(index);
      target[op.getAxis()] += begin;
      result[target] = piece[index];
    });
    begin += piece.shape[op.getAxis()];
  }
  frame.set(op, std::move(result));
}

void interpret(ReduceOp op, Frame &frame) {
  const Tensor &input = frame[op.getInput()];
  auto larger = [](double most, double x) { return most > x || std::isnan(most) ? most : x; };
  frame.set(op, op.getKind() == Reduction::Sum ? fold(input, op.getAxes(), 0, std::plus())
                                               : fold(input, op.getAxes(), -HUGE_VAL, larger));
}

void interpret(MeanOp op, Frame &frame) {
  const Tensor &input = frame[op.getInput()];
  Tensor sums = fold(input, op.getAxes(), 0, std::plus());
  auto count = static_cast<double>(countElements(pick(input.shape, op.getAxes())));
  frame.define(op, [&](Index index) { return sums[index].real / count; });
}

/// One loop for each letter of the equation.
void interpret(MatmulOp op, Frame &frame) {
  const Tensor &lhs = frame[op.getLhs()];
  const Tensor &rhs = frame[op.getRhs()];
  Tensor result = op.getAddend() ? frame[op.getAddend()] : frame.zerosLike(op);

  std::string letters;
  Shape extents;
  auto loopsOf = [&](StringRef part, const Tensor &tensor) {
    Shape loops;
    for (auto [letter, size] : llvm::zip_equal(part, tensor.shape)) {
      if (letters.find(letter) == std::string::npos) {
        letters.push_back(letter);
        extents.push_back(size);
      }
      loops.push_back(static_cast<int64_t>(letters.find(letter)));
    }
    return loops;
  };
  auto [operands, resultLetters] = op.getEquation().split("->");
  auto [lhsLetters, rhsLetters] = operands.split(',');
  Shape lhsLoops = loopsOf(lhsLetters, lhs);
  Shape rhsLoops = loopsOf(rhsLetters, rhs);
  Shape resultLoops = loopsOf(resultLetters, result);

  forEachIndex(extents, [&](Index index) {
    result[pick(index, resultLoops)].real +=
        lhs[pick(index, lhsLoops)].real * rhs[pick(index, rhsLoops)].real;
  });
  frame.set(op, std::move(result));
}

void interpret(GatherOp op, Frame &frame) {
  const Tensor &input = frame[op.getInput()];
  const Tensor &indices = frame[op.getIndices()];
  frame.define(op, [&](Index index) {
    Shape source(index);
    source.push_back(indices[index].integer);
    return source.back() >= 0 && source.back() < input.shape.back() ? input[source].real : NAN;
  });
}

} // namespace

void OpTable::addTensorOps() {
  add<ConstantOp, IotaOp, RowsOp, RandomOp, BroadcastOp, ReshapeOp, TransposeOp, SliceOp, ConcatOp,
      ReduceOp, MeanOp, MatmulOp, GatherOp>([](auto op, Frame &frame) { interpret(op, frame); });
}

} // namespace dtc::interpreter
