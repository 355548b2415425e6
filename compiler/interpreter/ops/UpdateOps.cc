#include "compiler/interpreter/Frame.h"

#include <cmath>

using namespace mlir;
using namespace dtc::train;

namespace dtc::interpreter {
namespace {

/// Settings are rounded to fp32 before use.
double setting(double value) { return static_cast<float>(value); }

void interpret(NormOp op, Frame &frame) {
  double squares = 0;
  for (Value input : op.getInputs())
    for (Element element : frame[input].elements)
      squares += element.real * element.real;
  frame.define(op, [&](Index) { return std::sqrt(squares); });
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

void interpret(AdamOp op, Frame &frame) {
  double rate = frame[op.getRate()].scalar().real;
  double correction1 = 1 - frame[op.getBeta1Power()].scalar().real;
  double correction2 = 1 - frame[op.getBeta2Power()].scalar().real;
  double beta1 = setting(op.getBeta1());
  double beta2 = setting(op.getBeta2());
  Tensor parameter = frame[op.getParameter()];
  Tensor moment1 = frame[op.getMoment1()];
  Tensor moment2 = frame[op.getMoment2()];
  forEachIndex(parameter.shape, [&](Index index) {
    double g = frame[op.getGradient()][index].real;
    double &p = parameter[index].real;
    double &m = moment1[index].real;
    double &v = moment2[index].real;
    m = (beta1 * m) + ((1 - beta1) * g);
    v = (beta2 * v) + ((1 - beta2) * g * g);
    double d = (std::sqrt(v) / std::sqrt(correction2)) + setting(op.getEpsilon());
    p = (p * (1 - (rate * setting(op.getDecay())))) - (m / d * (rate / correction1));
  });
  frame.setAll(op.getResults(), {parameter, moment1, moment2});
}

} // namespace

void OpTable::addUpdateOps() {
  add<NormOp, ClipOp, RegularizeOp, SgdOp, MomentumOp, AdamOp>(
      [](auto op, Frame &frame) { interpret(op, frame); });
}

} // namespace dtc::interpreter
