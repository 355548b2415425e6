// Arithmetic on floats. The host rounds, in the direction that the warp has set. An .approx result
// is the rounded true one, so the device's may differ in its last bits.
#include "test/cuda/standins/ptx/Statement.h"
#include "test/cuda/standins/ptx/Warp.h"

namespace dtc::standin::ptx {
namespace {

template <typename Real>
Real saturated(Real value) {
  return value > 0 ? std::min<Real>(value, 1) : 0;
}

template <auto Function>
Word onSingles(Inputs x) {
  if (!x.instruction.flushes && !x.instruction.saturates)
    return asWord(Function(asFloat(x.a), asFloat(x.b), asFloat(x.c)));
  const auto pass = [&](float value) { return x.instruction.flushes ? flushed(value) : value; };
  const float result = pass(Function(pass(asFloat(x.a)), pass(asFloat(x.b)), pass(asFloat(x.c))));
  return asWord(x.instruction.saturates ? saturated(result) : result);
}

template <auto Function>
Word onDoubles(Inputs x) {
  return std::bit_cast<Word>(
      Function(std::bit_cast<double>(x.a), std::bit_cast<double>(x.b), std::bit_cast<double>(x.c)));
}

/// Alone or in pairs.
[[gnu::noinline]] Word onHalves(Inputs x, double (*function)(double, double, double)) {
  const auto compute = [&](unsigned shift) {
    return function(realOf(x.a >> shift, x.type, false), realOf(x.b >> shift, x.type, false),
                    realOf(x.c >> shift, x.type, false));
  };
  const Word second = x.type.isPair ? narrow(compute(16), x.type.half()) : 0;
  return second << 16 | narrow(compute(0), x.type.half());
}

template <auto Function>
void arithmetic(const Instruction &instruction, Warp &warp, Lanes lanes) {
  if (instruction.type.bits == 32)
    lanewise<onSingles<Function>>(instruction, warp, lanes);
  else if (instruction.type.bits == 64)
    lanewise<onDoubles<Function>>(instruction, warp, lanes);
  else
    lanewise<[](Inputs x) { return onHalves(x, Function); }>(instruction, warp, lanes);
}

template <unsigned Inputs>
void decodeArithmetic(Statement &s) {
  Instruction &instruction = s.instruction;
  instruction.type = s.takeType();
  if (!s.takeRounding())
    s.takeAny({"approx", "full"});
  // In other types it changes only results that are approximate anyway.
  instruction.flushes = s.take("ftz");
  instruction.saturates = instruction.type.bits == 32 && s.take("sat");
  s.check(s.output() == 1);
  s.inputs(Inputs);
}

constexpr auto kSum = [](auto a, auto b, auto) { return a + b; };
constexpr auto kDifference = [](auto a, auto b, auto) { return a - b; };
constexpr auto kProduct = [](auto a, auto b, auto) { return a * b; };
constexpr auto kQuotient = [](auto a, auto b, auto) { return a / b; };
constexpr auto kFused = [](auto a, auto b, auto c) { return std::fma(a, b, c); };
constexpr auto kReciprocal = [](auto a, auto, auto) { return 1 / a; };
constexpr auto kRoot = [](auto a, auto, auto) { return std::sqrt(a); };
constexpr auto kInverseRoot = [](auto a, auto, auto) { return 1 / std::sqrt(a); };
constexpr auto kExp2 = [](auto a, auto, auto) { return std::exp2(a); };
constexpr auto kLog2 = [](auto a, auto, auto) { return std::log2(a); };
constexpr auto kSine = [](auto a, auto, auto) { return std::sin(a); };
constexpr auto kCosine = [](auto a, auto, auto) { return std::cos(a); };
constexpr auto kTanh = [](auto a, auto, auto) { return std::tanh(a); };
constexpr auto kNegative = [](auto a, auto, auto) { return -a; };
constexpr auto kAbsolute = [](auto a, auto, auto) { return std::abs(a); };
constexpr auto kWithSign = [](auto a, auto b, auto) { return std::copysign(b, a); };

/// -0 is below +0. A NaN loses, unless the instruction has .NaN.
template <bool IsMax, bool KeepsNaN>
constexpr auto kExtreme = [](auto a, auto b, auto) {
  if (std::isnan(a) || std::isnan(b))
    return std::isnan(a) == KeepsNaN ? a : b;
  const bool isLess = a < b || (a == b && std::signbit(a));
  return isLess == IsMax ? b : a;
};

template <bool IsMax>
void decodeExtreme(Statement &s) {
  s.instruction.run =
      s.take("NaN") ? arithmetic<kExtreme<IsMax, true>> : arithmetic<kExtreme<IsMax, false>>;
  decodeArithmetic<2>(s);
}

Word classify(Inputs x) {
  const int kind = x.type.bits == 32 ? std::fpclassify(asFloat(x.a))
                                     : std::fpclassify(std::bit_cast<double>(x.a));
  const bool answers[] = {
      kind != FP_NAN && kind != FP_INFINITE, kind == FP_INFINITE, kind != FP_NAN, kind == FP_NAN,
      kind == FP_NORMAL || kind == FP_ZERO,  kind == FP_SUBNORMAL};
  return answers[x.instruction.mode];
}

void decodeClassify(Statement &s) {
  s.instruction.mode =
      s.takeOne({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  decodeArithmetic<1>(s);
}

constexpr Opcode kOpcodes[] = {
    {"add", decodeArithmetic<2>, arithmetic<kSum>},
    {"sub", decodeArithmetic<2>, arithmetic<kDifference>},
    {"mul", decodeArithmetic<2>, arithmetic<kProduct>},
    {"div", decodeArithmetic<2>, arithmetic<kQuotient>},
    {"fma", decodeArithmetic<3>, arithmetic<kFused>},
    {"mad", decodeArithmetic<3>, arithmetic<kFused>},
    {"rcp", decodeArithmetic<1>, arithmetic<kReciprocal>},
    {"sqrt", decodeArithmetic<1>, arithmetic<kRoot>},
    {"rsqrt", decodeArithmetic<1>, arithmetic<kInverseRoot>},
    {"ex2", decodeArithmetic<1>, arithmetic<kExp2>},
    {"lg2", decodeArithmetic<1>, arithmetic<kLog2>},
    {"sin", decodeArithmetic<1>, arithmetic<kSine>},
    {"cos", decodeArithmetic<1>, arithmetic<kCosine>},
    {"tanh", decodeArithmetic<1>, arithmetic<kTanh>},
    {"neg", decodeArithmetic<1>, arithmetic<kNegative>},
    {"abs", decodeArithmetic<1>, arithmetic<kAbsolute>},
    {"copysign", decodeArithmetic<2>, arithmetic<kWithSign>},
    {"min", decodeExtreme<false>},
    {"max", decodeExtreme<true>},
    {"testp", decodeClassify, lanewise<classify>},
};

} // namespace

std::span<const Opcode> floatOpcodes() { return kOpcodes; }

} // namespace dtc::standin::ptx
