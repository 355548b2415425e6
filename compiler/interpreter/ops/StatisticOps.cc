#include "compiler/interpreter/Frame.h"

#include <cmath>

using namespace mlir;
using namespace dtc::train;

namespace dtc::interpreter {
namespace {

void interpret(BatchNormOp op, Frame &frame) {
  const Tensor &input = frame[op.getInput()];
  const auto count = static_cast<double>(countElements(ArrayRef(input.shape).drop_back()));
  std::vector<double> means(input.shape.back());
  std::vector<double> squares(input.shape.back());
  forEachIndex(input.shape, [&](Index index) { means[index.back()] += input[index].real / count; });
  forEachIndex(input.shape, [&](Index index) {
    squares[index.back()] += std::pow(input[index].real - means[index.back()], 2);
  });

  frame.define(op.getOutput(), [&](Index index) {
    const int64_t channel = index.back();
    const auto at = [&](Value vector) { return frame[vector][{channel}].real; };
    const bool isGiven = !op.getRunning().empty();
    const double mean = isGiven ? at(op.getRunning()[0]) : means[channel];
    const double variance = isGiven ? at(op.getRunning()[1]) : squares[channel] / count;
    const double normalized = (input[index].real - mean) / std::sqrt(variance + op.getEpsilon());
    return (normalized * at(op.getWeight())) + at(op.getBias());
  });
  frame.define(op.getMean(), [&](Index index) { return means[index[0]]; });
  frame.define(op.getVariance(),
               [&](Index index) { return count > 1 ? squares[index[0]] / (count - 1) : 0; });
}

} // namespace

void OpTable::addStatisticOps() {
  add<BatchNormOp>([](auto op, Frame &frame) { interpret(op, frame); });
}

} // namespace dtc::interpreter
