"""Norms, softmax and dropout, which stay single ops."""

from collections.abc import Iterable

import torch

from dtc._torch import ir
from dtc._torch.ir import Element, Node, Shape, UnsupportedError, holds_rows
from dtc._torch.ops.pointwise import floor, rsqrt
from dtc._torch.ops.table import rule
from dtc._torch.value import Frame, Groups, Value, apart, lift

_UNIFORM = "uniform"


def _in_lines(x: Value, count: int = 1) -> tuple[Frame, Groups, Node]:
    """The tensor with the last `count` axes as its last one."""
    frame = Frame((x.float(), x.labels))
    leading = x.labels[: x.rank - count]
    line = [part for axis in x.labels[x.rank - count :] for part in frame.fixed(axis)]
    groups = [*apart(frame.stored(leading, whole=leading)), line]
    return frame, groups, frame.operand(0, groups)


def _line(weight: Value | None, default: float, size: int) -> Node:
    return (weight.reshape([size]) if weight else lift(default).expand([size])).float().dense()


def _normalize(
    op: str, x: Value, count: int, weight: Value | None, bias: Value | None, epsilon: float
) -> Value:
    frame, groups, lines = _in_lines(x, count)
    size = lines.shape[-1]
    operands = [lines, _line(weight, 1, size), *([_line(bias, 0, size)] if bias else [])]
    syntax = f"{ir.listed(len(operands))} epsilon {ir.real(epsilon)}"
    return frame.result(Node(op, operands, lines.shape, Element.FLOAT, syntax), groups, x.labels)


@rule("layer_norm")
def _layer_norm(
    x: Value, sizes: list[int], weight: Value | None, bias: Value | None, epsilon: float
) -> Value:
    return _normalize("layer_norm", x, len(sizes), weight, bias, epsilon)


@rule("rms_norm")
def _rms_norm(x: Value, sizes: list[int], weight: Value | None, epsilon: float | None) -> Value:
    epsilon = torch.finfo(torch.float32).eps if epsilon is None else epsilon
    return _normalize("rms_norm", x, len(sizes), weight, None, epsilon)


def _by_channel(x: Value, line: Value) -> Value:
    return line.reshape(line.shape + (1,) * (x.rank - 2))


def _affine(x: Value, weight: Value | None, bias: Value | None) -> Value:
    x = x * _by_channel(x, weight) if weight else x
    return x + _by_channel(x, bias) if bias else x


def _standardize(x: Value, axes: Iterable[int], epsilon: float) -> Value:
    centered = x - x.reduce("mean", axes, keep=True)
    return centered * rsqrt((centered * centered).reduce("mean", axes, keep=True) + epsilon)


@rule("group_norm")
def _group_norm(
    x: Value, groups: int, weight: Value | None, bias: Value | None, epsilon: float
) -> Value:
    grouped = x.reshape((x.shape[0], groups, x.shape[1] // groups, *x.shape[2:]))
    return _affine(
        _standardize(grouped, grouped.labels[2:], epsilon).reshape(x.shape), weight, bias
    )


@rule("instance_norm")
def _instance_norm(
    x: Value,
    weight: Value | None,
    bias: Value | None,
    mean: Value | None,
    variance: Value | None,
    training: bool,
    momentum: float,
    epsilon: float,
) -> Value:
    if not training:
        return _batch_norm(x, weight, bias, mean, variance, False, momentum, epsilon)
    if mean:
        raise UnsupportedError("only batch norm may keep running statistics")
    return _affine(_standardize(x, x.labels[2:], epsilon), weight, bias)


@rule("batch_norm")
def _batch_norm(
    x: Value,
    weight: Value | None,
    bias: Value | None,
    mean: Value | None,
    variance: Value | None,
    training: bool,
    momentum: float,
    epsilon: float,
) -> Value:
    running = [mean, variance] if mean and variance else []
    if not training:
        scale = rsqrt(running[1] + epsilon)
        return _affine(x - _by_channel(x, running[0]), scale * weight if weight else scale, bias)
    if any(each.tensor.op != "read" for each in running):
        raise UnsupportedError("its running statistics must be buffers of the state_dict")

    x = x.move(1, -1)
    frame, groups, lines = _in_lines(x)
    channels = lines.shape[-1]
    operands = [lines, _line(weight, 1, channels), _line(bias, 0, channels)]
    operands += [each.tensor for each in running]
    syntax = "{0}, {1}, {2}" + " running {3}, {4}" * bool(running) + f" epsilon {ir.real(epsilon)}"
    op = Node("batch_norm", operands, (), Element.FLOAT, syntax)
    result, *statistics = map(op.output, (lines.shape, (channels,), (channels,)))
    for state, statistic in zip(running, statistics, strict=False):
        term = (Value.of(statistic) * momentum).dense()
        op.effects.append(ir.track(str(state.tensor.symbol), 1 - momentum, term))
    return frame.result(result, groups, x.labels).move(-1, 1)


@rule("softmax.int", "_softmax")
def softmax(x: Value, dim: int) -> Value:
    if holds_rows(x.shape[dim]):
        weights = (x - x.detach().reduce("max", [dim], keep=True)).apply("exp")
        return weights / weights.reduce("sum", [dim], keep=True)
    x = x.move(dim, -1)
    frame, groups, lines = _in_lines(x)
    return frame.result(Value.of(lines).apply("softmax").tensor, groups, x.labels).move(-1, dim)


@rule("dropout", lazy=True)
def dropout(x: Value, rate: float, training: bool = True) -> Value:
    if not training or rate == 0:
        return x
    if rate == 1:
        return x * 0
    frame = Frame((x.float(), x.labels))
    groups = apart(frame.stored(x.labels, whole=x.labels))
    whole = frame.operand(0, groups)
    tensor = Node("dropout", [whole], whole.shape, Element.FLOAT, f"{{0}} rate {ir.real(rate)}")
    return frame.result(tensor, groups, x.labels)


@rule("feature_dropout", lazy=True)
def _channel_dropout(x: Value, rate: float, training: bool) -> Value:
    return x * dropout(lift(1.0).expand(x.shape[:2] + (1,) * (x.rank - 2)), rate, training)


@rule("rand", "rand_like", lazy=True)
def _uniform(*, shape: Shape) -> Value:
    zeros = lift(0).expand(shape).packed()
    reason = "dtc draws random numbers only for dropout, bernoulli_(p) and floor(rand + p)"
    draws = Node("unavailable", [], zeros.tensor.shape, Element.FLOAT, reason, _UNIFORM)
    return Value(draws, zeros.axes)


@rule("floor")
def _floor_or_draw(x: Value) -> Value:
    """Transformers spells stochastic depth as floor(rand + p)."""
    if x.tensor.op == "add":
        draws, shift = sorted(x.tensor.operands, key=lambda node: node.symbol != _UNIFORM)
        chance = ir.number_in(shift)
        if (draws.op, draws.symbol) == ("unavailable", _UNIFORM) and chance and 0 < chance <= 1:
            kept = _bernoulli(Value.of(draws), chance).packed().tensor
            return Value(ir.reshape(kept, draws.shape), x.axes)
    return floor(x)


@rule("bernoulli.p", lazy=True)
def _bernoulli(x: Value, chance: float) -> Value:
    """In evaluation this gives its mean, so stochastic depth turns itself off as dropout does."""
    return dropout(lift(float(chance)).expand(x.shape), 1 - chance)
