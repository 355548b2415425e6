#include "compiler/interpreter/Frame.h"

#include <cmath>

using namespace mlir;
using namespace dtc::train;

namespace dtc::interpreter {
namespace {

/// Settings are rounded to fp32 before use.
double setting(double value) { return static_cast<float>(value); }

double sumSquares(ValueRange inputs, const Frame &frame) {
  double squares = 0;
  for (Value input : inputs)
    for (Element element : frame[input].elements)
      squares += element.real * element.real;
  return squares;
}

void interpret(NormOp op, Frame &frame) {
  frame.define(op, [&](Index) { return std::sqrt(sumSquares(op.getInputs(), frame)); });
}

void interpret(SumSquaresOp op, Frame &frame) {
  frame.define(op, [&](Index) { return sumSquares(op.getInputs(), frame); });
}

void interpret(ClipOp op, Frame &frame) {
  double limit = setting(op.getLimit());
  double factor = limit / std::max(frame[op.getNorm()].scalar().real, limit);
  frame.define(op, [&](Index index) { return frame[op.getGradient()][index].real * factor; });
}

void interpret(RegularizeOp op, Frame &frame) {
  frame.define(op, [&](Index index) {
    double g = frame[op.getGradient()][index].real;
    double p = frame[op.getParameter()][index].real;
    double sign = p == 0 ? 0 : std::copysign(1.0, p);
    return g + (setting(op.getL2()) * p) + (setting(op.getL1()) * sign);
  });
}

void interpret(SgdOp op, Frame &frame) {
  double rate = frame[op.getRate()].scalar().real;
  frame.define(op, [&](Index index) {
    return frame[op.getParameter()][index].real - (rate * frame[op.getGradient()][index].real);
  });
}

void interpret(MomentumOp op, Frame &frame) {
  double rate = frame[op.getRate()].scalar().real;
  double momentum = setting(op.getMomentum());
  Tensor parameter = frame[op.getParameter()];
  Tensor velocity = frame[op.getVelocity()];
  forEachIndex(parameter.shape, [&](Index index) {
    double g = frame[op.getGradient()][index].real;
    double &u = velocity[index].real;
    u = (momentum * u) + g;
    parameter[index].real -= rate * (op.getNesterov() ? g + (momentum * u) : u);
  });
  frame.setAll(op.getResults(), {parameter, velocity});
}

/// Adam's new moments.
std::pair<Tensor, Tensor> advanceMoments(auto op, const Frame &frame) {
  double beta1 = setting(op.getBeta1());
  double beta2 = setting(op.getBeta2());
  Tensor moment1 = frame[op.getMoment1()];
  Tensor moment2 = frame[op.getMoment2()];
  forEachIndex(moment1.shape, [&](Index index) {
    double g = frame[op.getGradient()][index].real;
    moment1[index] = (beta1 * moment1[index].real) + ((1 - beta1) * g);
    moment2[index] = (beta2 * moment2[index].real) + ((1 - beta2) * g * g);
  });
  return {moment1, moment2};
}

void interpret(AdamOp op, Frame &frame) {
  double rate = frame[op.getRate()].scalar().real;
  double correction1 = 1 - frame[op.getBeta1Power()].scalar().real;
  double correction2 = 1 - frame[op.getBeta2Power()].scalar().real;
  auto [m, v] = advanceMoments(op, frame);
  Tensor parameter = frame[op.getParameter()];
  forEachIndex(parameter.shape, [&](Index index) {
    double &p = parameter[index].real;
    double d = (std::sqrt(v[index].real) / std::sqrt(correction2)) + setting(op.getEpsilon());
    p = (p * (1 - (rate * setting(op.getDecay())))) - (m[index].real / d * (rate / correction1));
  });
  frame.setAll(op.getResults(), {parameter, m, v});
}

void interpret(AdamDirectionOp op, Frame &frame) {
  double correction1 = 1 - frame[op.getBeta1Power()].scalar().real;
  double correction2 = 1 - frame[op.getBeta2Power()].scalar().real;
  auto [m, v] = advanceMoments(op, frame);
  frame.define(op.getDirection(), [&](Index index) {
    return m[index].real / correction1 /
           (std::sqrt(v[index].real / correction2) + setting(op.getEpsilon()));
  });
  frame.setAll(op.getResults().drop_front(), {m, v});
}

void interpret(TopKOp op, Frame &frame) {
  const std::vector<Element> &input = frame[op.getInput()].elements;
  auto magnitude = [&](size_t place) {
    double x = input[place].real;
    return std::pair(std::isnan(x), std::isnan(x) ? 0 : std::abs(x));
  };
  auto places = llvm::to_vector(llvm::seq(input.size()));
  llvm::stable_sort(places,
                    [&](size_t lhs, size_t rhs) { return magnitude(lhs) > magnitude(rhs); });
  Tensor result = frame.zerosLike(op);
  int64_t count = std::max<int64_t>(frame[op.getCount()].scalar().integer, 0);
  for (size_t place : ArrayRef(places).take_front(count))
    result.elements[place] = true;
  frame.set(op, std::move(result));
}

} // namespace

void OpTable::addUpdateOps() {
  add<NormOp, SumSquaresOp, ClipOp, RegularizeOp, SgdOp, MomentumOp, AdamOp, AdamDirectionOp,
      TopKOp>([](auto op, Frame &frame) { interpret(op, frame); });
}

} // namespace dtc::interpreter
