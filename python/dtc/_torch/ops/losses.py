"""Losses."""

import enum

from dtc._torch.ir import Element, Node
from dtc._torch.ops.indexing import gather
from dtc._torch.ops.pointwise import absolute, clamp, log_sigmoid
from dtc._torch.ops.reductions import log_softmax, mean, total
from dtc._torch.ops.table import rule
from dtc._torch.value import Frame, Value, apart, compare, where

IGNORED_LABEL = -100


class _Reduction(enum.IntEnum):
    NONE = 0
    MEAN = 1
    SUM = 2


def _reduced(losses: Value, reduction: int) -> Value:
    if reduction == _Reduction.NONE:
        return losses
    return mean(losses) if reduction == _Reduction.MEAN else total(losses)


def _classes_last(x: Value) -> Value:
    return x.move(min(1, x.rank - 1), -1)


def _of_labels(
    logs: Value, labels: Value, weight: Value | None, reduction: int, ignored: int, smoothing: float
) -> Value:
    """`logs` are the logarithms of the classes' probabilities, along the last axis."""
    counted = compare("ne", labels, ignored)
    index = where(counted, labels, 0).unsqueeze(-1)
    weighted = logs * weight if weight else logs
    losses = -gather(weighted, -1, index).reshape(labels.shape)
    if smoothing:
        losses = losses * (1 - smoothing) - mean(weighted, -1) * smoothing
    losses = where(counted, losses, 0)
    if reduction != _Reduction.MEAN:
        return _reduced(losses, reduction)
    shares = gather(weight.expand(logs.shape), -1, index).reshape(labels.shape) if weight else 1
    count = total(where(counted, shares, 0))
    return total(losses) / where(compare("eq", count, 0), 1, count)


@rule("cross_entropy_loss")
def _cross_entropy(
    logits: Value,
    target: Value,
    weight: Value | None,
    reduction: int,
    ignored: int,
    smoothing: float,
) -> Value:
    logits = _classes_last(logits)
    if target.element == Element.FLOAT:
        shares = _classes_last(target) * (1 - smoothing) + smoothing / logits.shape[-1]
        losses = log_softmax(logits, -1) * (shares * weight if weight else shares)
        return _reduced(-total(losses, -1), reduction)
    if weight or smoothing or reduction != _Reduction.MEAN:
        return _of_labels(log_softmax(logits, -1), target, weight, reduction, ignored, smoothing)

    if ignored != IGNORED_LABEL:
        target = where(compare("eq", target, ignored), IGNORED_LABEL, target)
    frame = Frame((logits, logits.labels), (target, target.labels))
    groups = apart(frame.stored(target.labels, whole=target.labels))
    operands = [frame.operand(0, [*groups, frame.fixed(target.rank)]), frame.operand(1, groups)]
    return Value.of(Node("cross_entropy", operands, (), Element.FLOAT))


@rule("nll_loss", "nll_loss2d", "nll_loss_nd")
def _negative_log_likelihood(
    logs: Value, labels: Value, weight: Value | None, reduction: int, ignored: int
) -> Value:
    return _of_labels(_classes_last(logs), labels, weight, reduction, ignored, 0)


@rule("mse_loss")
def _squared_error(x: Value, target: Value, reduction: int) -> Value:
    error = x - target
    return _reduced(error * error, reduction)


@rule("smooth_l1_loss")
def _smooth_error(x: Value, target: Value, reduction: int, beta: float) -> Value:
    error = absolute(x - target)
    if beta:
        error = where(error < beta, error * error / (2 * beta), error - beta / 2)
    return _reduced(error, reduction)


@rule("huber_loss")
def _huber(x: Value, target: Value, reduction: int, delta: float) -> Value:
    return _smooth_error(x, target, reduction, delta) * delta


@rule("binary_cross_entropy")
def _binary(chance: Value, target: Value, weight: Value | None, reduction: int) -> Value:
    def bounded_log(x: Value) -> Value:
        return where(x > 0, clamp(where(x > 0, x, 1).apply("log"), -100), -100)

    losses = (target - 1) * bounded_log(1 - chance) - target * bounded_log(chance)
    return _reduced(losses * weight if weight else losses, reduction)


@rule("binary_cross_entropy_with_logits")
def _binary_with_logits(
    x: Value, target: Value, weight: Value | None, positive: Value | None, reduction: int
) -> Value:
    logs = log_sigmoid(x)
    losses = (1 - target) * x - (logs * ((positive - 1) * target + 1) if positive else logs)
    return _reduced(losses * weight if weight else losses, reduction)


@rule("xlogy")
def _x_log_y(x: Value, y: Value) -> Value:
    return x * where(compare("eq", x, 0) & compare("eq", y, 0), 1, y).apply("log")
