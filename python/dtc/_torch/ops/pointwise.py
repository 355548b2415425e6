"""Ops that work element by element. Gradients at ties and poles are PyTorch's."""

import math
from collections.abc import Callable

from dtc._torch import ir
from dtc._torch.ir import Element, UnsupportedError
from dtc._torch.ops.table import rule
from dtc._torch.value import Operand, Value, binary, compare, lift, where

# From here on, every fp32 number is whole.
_ALL_WHOLE = 2.0**23
# Larger whole exponents go through the logarithm.
_MAX_MULTIPLIED_POWER = 64


def _function(op: str) -> Callable[[Value], Value]:
    def apply(x: Value) -> Value:
        return x.apply(op)

    return apply


def _comparison(predicate: str) -> Callable[[Value, Value], Value]:
    def apply(a: Value, b: Value) -> Value:
        return compare(predicate, a, b)

    return apply


for _op in ("exp", "log", "sqrt", "tanh", "erf", "sin", "cos", "sigmoid", "silu"):
    rule(_op)(_function(_op))
for _op in ("eq", "ne", "lt", "le", "gt", "ge"):
    rule(_op)(_comparison(_op))


@rule("add")
def add(a: Value, b: Value, *, alpha: Operand = 1) -> Value:
    return a + b * alpha


@rule("sub")
def subtract(a: Value, b: Value, *, alpha: Operand = 1) -> Value:
    return a - b * alpha


@rule("add.Scalar")
def _add_number(a: Value, b: Value, alpha: Operand) -> Value:
    return a + b * alpha


@rule("sub.Scalar")
def _subtract_number(a: Value, b: Value, alpha: Operand) -> Value:
    return a - b * alpha


@rule("rsub.Scalar")
def _subtract_from(a: Value, b: Value, alpha: Operand) -> Value:
    return b - a * alpha


@rule("mul")
def _multiply(a: Value, b: Value) -> Value:
    return a * b


@rule("neg")
def _negate(x: Value) -> Value:
    return -x


@rule("div", "true_divide")
def _divide(a: Value, b: Value, *, rounding_mode: str | None = None) -> Value:
    if rounding_mode is None:
        return a / b
    if rounding_mode == "floor":
        return floor_divide(a, b)
    return floor_divide(absolute(a), absolute(b)) * _sign(a) * _sign(b)


@rule("floor_divide")
def floor_divide(a: Value, b: Value) -> Value:
    quotient = floor(a / b)
    if Element.FLOAT in (a.element, b.element):
        return quotient
    # dtc divides only floats. What their rounding missed is small enough to divide exactly.
    quotient = quotient.to(Element.INT)
    for _ in range(2):
        quotient = quotient + floor((a - quotient * b) / b).to(Element.INT)
    return quotient


@rule("remainder")
def remainder(a: Value, b: Value) -> Value:
    return a - floor_divide(a, b) * b


@rule("fmod")
def _truncated_remainder(a: Value, b: Value) -> Value:
    return a - _divide(a, b, rounding_mode="trunc") * b


@rule("reciprocal")
def _reciprocal(x: Value) -> Value:
    return 1 / x


@rule("rsqrt")
def rsqrt(x: Value) -> Value:
    return 1 / x.apply("sqrt")


@rule("abs")
def absolute(x: Value) -> Value:
    return x.apply("abs") if x.element == Element.FLOAT else binary("max", x, -x)


@rule("sign", "sgn")
def _sign(x: Value) -> Value:
    return (x > 0) - (x < 0)


@rule("trunc")
def _truncate(x: Value) -> Value:
    if x.element != Element.FLOAT:
        return x
    # These steps have a gradient of zero, which is not the same to an optimizer as having none.
    return where(absolute(x) < _ALL_WHOLE, x.to(Element.INT), x)


def floor(x: Value) -> Value:
    whole = _truncate(x)
    return whole - (whole > x)


@rule("ceil")
def _ceil(x: Value) -> Value:
    return -floor(-x)


@rule("round.default")
def _round(x: Value) -> Value:
    low = floor(x)
    is_odd = compare("ne", floor(low / 2) * 2, low)
    return low + ((x - low > 0.5) | (compare("eq", x - low, 0.5) & is_odd))


@rule("pow")
def power(x: Value, exponent: Value) -> Value:
    number = ir.number_in(exponent.tensor)
    if number is None or abs(number) > _MAX_MULTIPLIED_POWER or number * 2 % 1 != 0:
        return _general_power(x, exponent)
    if number < 0:
        return 1 / power(x, lift(-number))
    if number in (0, 0.5, 1):
        return lift(1) if number == 0 else x if number == 1 else x.apply("sqrt")
    if number % 1 != 0:
        return _general_power(x, exponent)
    half = power(x, lift(number // 2))
    return half * half * x if number % 2 else half * half


def _general_power(x: Value, exponent: Value) -> Value:
    is_zero = compare("eq", x, 0)
    size = (where(is_zero, 1, absolute(x)).apply("log") * exponent).apply("exp")
    is_odd = compare("ne", remainder(exponent, lift(2)), 0)
    sign = where(compare("eq", _truncate(exponent), exponent), where(is_odd, -1, 1), math.nan)
    at_zero = where(exponent > 0, 0, where(exponent < 0, math.inf, 1))
    result = where(is_zero, at_zero, size * where(x < 0, sign, 1))
    return result if Element.FLOAT in (x.element, exponent.element) else _round(result)


@rule("log2")
def _log2(x: Value) -> Value:
    return x.apply("log") / math.log(2)


@rule("log10")
def _log10(x: Value) -> Value:
    return x.apply("log") / math.log(10)


@rule("exp2")
def _exp2(x: Value) -> Value:
    return (x * math.log(2)).apply("exp")


def _near_zero(x: Value, far: Value, coefficients: tuple[float, float, float]) -> Value:
    """Where `far` would cancel, x + a x^2 + b x^3 + c x^4."""
    is_near = absolute(x) < 0.03
    near = where(is_near, x, 0)
    a, b, c = coefficients
    return where(is_near, near * (1 + near * (a + near * (b + near * c))), far)


@rule("log1p")
def log1p(x: Value) -> Value:
    return _near_zero(x, (x + 1).apply("log"), (-1 / 2, 1 / 3, -1 / 4))


@rule("expm1")
def _expm1(x: Value) -> Value:
    return _near_zero(x, x.apply("exp") - 1, (1 / 2, 1 / 6, 1 / 24))


@rule("tan")
def _tan(x: Value) -> Value:
    return x.apply("sin") / x.apply("cos")


@rule("sinh")
def _sinh(x: Value) -> Value:
    return (_expm1(x) - _expm1(-x)) / 2


@rule("cosh")
def _cosh(x: Value) -> Value:
    return (x.apply("exp") + (-x).apply("exp")) / 2


@rule("erfc")
def _erfc(x: Value) -> Value:
    return 1 - x.apply("erf")


@rule("maximum", "max.other")
def _maximum(a: Value, b: Value) -> Value:
    return binary("max", a, b)


@rule("minimum", "min.other")
def _minimum(a: Value, b: Value) -> Value:
    return binary("min", a, b)


@rule("clamp", "clamp_min")
def clamp(x: Value, low: Operand | None, high: Operand | None = None) -> Value:
    """An element on a bound keeps its whole gradient."""
    x = x if low is None else where(x < low, low, x)
    return x if high is None else where(x > high, high, x)


@rule("clamp_max")
def _clamp_max(x: Value, high: Value) -> Value:
    return clamp(x, None, high)


@rule("where.self", "where.ScalarSelf", "where.ScalarOther", "where.Scalar")
def _where(condition: Value, on_true: Value, on_false: Value) -> Value:
    return where(condition, on_true, on_false)


@rule("masked_fill")
def _masked_fill(x: Value, mask: Value, filling: Value) -> Value:
    return where(mask, filling, x)


@rule("lerp")
def _lerp(start: Value, end: Value, weight: Value) -> Value:
    return start + weight * (end - start)


@rule("isnan")
def _is_nan(x: Value) -> Value:
    return compare("ne", x, x)


@rule("isinf")
def _is_infinite(x: Value) -> Value:
    return compare("eq", absolute(x), math.inf)


@rule("logical_and")
def _and(a: Value, b: Value) -> Value:
    return a.to(Element.BOOL) & b.to(Element.BOOL)


@rule("logical_or")
def _or(a: Value, b: Value) -> Value:
    return a.to(Element.BOOL) | b.to(Element.BOOL)


@rule("logical_xor")
def _xor(a: Value, b: Value) -> Value:
    return compare("ne", a.to(Element.BOOL), b.to(Element.BOOL))


@rule("logical_not")
def _not(x: Value) -> Value:
    return ~x.to(Element.BOOL)


def _on_booleans(function: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    def apply(a: Value, b: Value) -> Value:
        if a.element != Element.BOOL or b.element != Element.BOOL:
            raise UnsupportedError("dtc takes it on booleans only")
        return function(a, b)

    return apply


rule("bitwise_and", "__and__")(_on_booleans(_and))
rule("bitwise_or", "__or__")(_on_booleans(_or))
rule("bitwise_xor", "__xor__")(_on_booleans(_xor))


@rule("bitwise_not")
def _invert(x: Value) -> Value:
    return ~x if x.element == Element.BOOL else -1 - x


@rule("relu")
def _relu(x: Value) -> Value:
    return x.apply("relu") if x.element == Element.FLOAT else binary("max", x, 0)


@rule("gelu")
def _gelu(x: Value, *, approximate: str) -> Value:
    return x.apply("gelu_tanh" if approximate == "tanh" else "gelu")


@rule("hardtanh")
def _hardtanh(x: Value, low: Value, high: Value) -> Value:
    """Unlike clamp, it gives an element on a bound no gradient."""
    return where(compare("le", x, low), low, where(compare("ge", x, high), high, x))


@rule("hardsigmoid")
def _hardsigmoid(x: Value) -> Value:
    return _hardtanh(x + 3, lift(0), lift(6)) / 6


@rule("hardswish")
def _hardswish(x: Value) -> Value:
    return x * _hardsigmoid(x)


@rule("leaky_relu")
def _leaky_relu(x: Value, slope: Value) -> Value:
    return where(x > 0, x, x * slope)


@rule("elu")
def _elu(x: Value, alpha: float, scale: float, input_scale: float) -> Value:
    return where(x > 0, x, _expm1(clamp(x, None, 0) * input_scale) * alpha) * scale


@rule("log_sigmoid")
def log_sigmoid(x: Value) -> Value:
    return binary("min", x, 0) - log1p((-absolute(x)).apply("exp"))


@rule("softplus")
def _softplus(x: Value, beta: float = 1, threshold: float = 20) -> Value:
    return where(x * beta > threshold, x, log_sigmoid(x * -beta) / -beta)


@rule("mish")
def _mish(x: Value) -> Value:
    return x * _softplus(x).apply("tanh")
