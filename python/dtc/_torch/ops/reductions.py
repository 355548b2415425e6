"""Ops that combine elements along axes. dtc reduces floats, so integers are exact up to 2^24."""

import math
from collections.abc import Callable, Iterable

from dtc._torch import ir
from dtc._torch.ir import ROWS, Element, UnsupportedError, holds_rows
from dtc._torch.ops.indexing import gather
from dtc._torch.ops.pointwise import absolute, clamp, power
from dtc._torch.ops.shaping import pad_with, places
from dtc._torch.ops.table import rule
from dtc._torch.value import Operand, Value, compare, lift, row_count, where

type Dims = int | list[int] | None


def _axes(x: Value, dims: Dims) -> Iterable[int]:
    return [dims] if isinstance(dims, int) else dims or x.labels


@rule("sum")
def total(x: Value, dims: Dims = None, keep: bool = False) -> Value:
    return x.reduce("sum", _axes(x, dims), keep)


@rule("mean")
def mean(x: Value, dims: Dims = None, keep: bool = False) -> Value:
    return x.reduce("mean", _axes(x, dims), keep)


@rule("amax", "max.default")
def _largest(x: Value, dims: Dims = None, keep: bool = False) -> Value:
    return x.reduce("max", _axes(x, dims), keep)


@rule("amin", "min.default")
def _smallest(x: Value, dims: Dims = None, keep: bool = False) -> Value:
    return -_largest(-x, dims, keep)


@rule("any")
def _any(x: Value, dims: Dims = None, keep: bool = False) -> Value:
    return _largest(x.to(Element.BOOL), dims, keep) > 0


@rule("all")
def _all(x: Value, dims: Dims = None, keep: bool = False) -> Value:
    return ~_any(~x.to(Element.BOOL), dims, keep)


@rule("argmax")
def _argmax(x: Value, dim: int | None, keep: bool) -> Value:
    """The first of the largest."""
    if dim is None:
        return _argmax(x.reshape([math.prod(x.shape)]), 0, False)
    x = x.detach().float()
    is_largest = compare("eq", x, _largest(x, dim, True)) | compare("ne", x, x)
    return _smallest(where(is_largest, places(x, dim), math.inf), dim, keep).to(Element.INT)


@rule("argmin")
def _argmin(x: Value, dim: int | None, keep: bool) -> Value:
    return _argmax(-x, dim, keep)


@rule("max.dim")
def _max_with_place(x: Value, dim: int, keep: bool) -> list[Value]:
    """Unlike amax, it gives the gradient to one of the largest."""
    index = _argmax(x, dim, True)
    value = total(where(compare("eq", places(x, dim), index), x, 0), dim, keep)
    return [value, index.reshape(value.shape)]


@rule("min.dim")
def _min_with_place(x: Value, dim: int, keep: bool) -> list[Value]:
    value, index = _max_with_place(-x, dim, keep)
    return [-value, index]


def _count(x: Value, dims: Dims) -> Operand:
    size = math.prod(x.shape[axis] for axis in _axes(x, dims))
    return row_count() * (size // ROWS) if holds_rows(size) else size


@rule("var.correction")
def variance(x: Value, dims: Dims, *, correction: float | None, keepdim: bool) -> Value:
    deviation = x - mean(x, dims, True)
    freedom = _count(x, dims) - (1 if correction is None else correction)
    return total(deviation * deviation, dims, keepdim) / freedom


def _root(square: Value) -> Value:
    """The square root, with PyTorch's gradient for norms: 0 at 0."""
    is_zero = compare("eq", square, 0)
    return where(is_zero, 0, where(is_zero, 1, square).apply("sqrt"))


@rule("std.correction")
def _deviation(x: Value, dims: Dims, *, correction: float | None, keepdim: bool) -> Value:
    return _root(variance(x, dims, correction=correction, keepdim=keepdim))


@rule("var_mean.correction")
def _variance_and_mean(
    x: Value, dims: Dims, *, correction: float | None, keepdim: bool
) -> list[Value]:
    return [variance(x, dims, correction=correction, keepdim=keepdim), mean(x, dims, keepdim)]


@rule("linalg_vector_norm", "norm.Scalar", "norm.ScalarOpt_dim")
def _norm(x: Value, order: float | None, dims: Dims = None, keep: bool = False) -> Value:
    if order is None or order == 2:
        return _root(total(x * x, dims, keep))
    if order == 0:
        return total(compare("ne", x, 0), dims, keep)
    if math.isinf(order):
        return (_largest if order > 0 else _smallest)(absolute(x), dims, keep)
    return power(total(power(absolute(x), lift(order)), dims, keep), lift(1 / order))


@rule("cosine_similarity")
def _cosine_similarity(a: Value, b: Value, dim: int, epsilon: float) -> Value:
    shape = (a + b).shape
    a, b = (x.expand(shape) / clamp(_norm(x.expand(shape), 2, dim, True), epsilon) for x in (a, b))
    return total(a * b, dim)


@rule("_cdist_forward", "cdist")
def _distances(a: Value, b: Value, order: float, _: int | None) -> Value:
    return _norm(a.unsqueeze(-2) - b.unsqueeze(-3), order, -1)


@rule("logsumexp")
def _log_sum_exp(x: Value, dims: Dims, keep: bool) -> Value:
    top = _largest(x.detach(), dims, True)
    top = where(compare("eq", absolute(top), math.inf), 0, top)
    result = total((x - top).apply("exp"), dims, keep).apply("log")
    return result + top.reshape(result.shape)


@rule("log_softmax.int", "_log_softmax")
def log_softmax(x: Value, dim: int) -> Value:
    shifted = x - _largest(x.detach(), dim, True)
    return shifted - total(shifted.apply("exp"), dim, True).apply("log")


def _scan(x: Value, dim: int, combine: Callable[[Value, Value], Value], neutral: int) -> Value:
    """Each round doubles the run that an element has taken in."""
    x = x.move(dim, -1)
    if holds_rows(x.shape[-1]):
        raise UnsupportedError(ir.ALONG_ROWS)
    for round_ in range((x.shape[-1] - 1).bit_length()):
        x = combine(x, pad_with(x, [2**round_, -(2**round_)], lift(neutral)))
    return x.move(-1, dim)


@rule("cumsum")
def _running_sum(x: Value, dim: int) -> Value:
    return _scan(x, dim, Value.__add__, 0)


@rule("cumprod")
def _running_product(x: Value, dim: int) -> Value:
    return _scan(x, dim, Value.__mul__, 1)


@rule("prod")
def _product(x: Value, dim: int | None = None, keep: bool = False) -> Value:
    if dim is None:
        x, dim = x.reshape([math.prod(x.shape)]), 0
    last = _running_product(x, dim).select(dim, x.shape[dim] - 1)
    return last.unsqueeze(dim) if keep else last


@rule("topk")
def _top(x: Value, count: int, dim: int, largest: bool, _: bool) -> list[Value]:
    """Counts, for each element, those that go before it."""
    keys = (x if largest else -x).detach().move(dim, -1)
    if holds_rows(keys.shape[-1]):
        raise UnsupportedError(ir.ALONG_ROWS)
    place = places(keys, -1)
    own, other = keys.unsqueeze(-1), keys.unsqueeze(-2)
    is_earlier = compare("eq", other, own) & (place.unsqueeze(-2) < place.unsqueeze(-1))
    rank = total((other > own) | is_earlier, -1).unsqueeze(-2)
    wanted = places(lift(0).expand((count, 1)), 0)
    index = total(where(compare("eq", rank, wanted), place.unsqueeze(-2), 0), -1)
    index = index.to(Element.INT).move(-1, dim)
    return [gather(x, dim, index), index]


@rule("sort.default")
def _sort(x: Value, dim: int, descending: bool) -> list[Value]:
    return _top(x, x.shape[dim], dim, descending, True)


@rule("sort.stable")
def _sort_stably(x: Value, *, stable: bool | None, dim: int, descending: bool) -> list[Value]:
    return _sort(x, dim, descending)
