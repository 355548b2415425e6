"""Ops that make tensors or rearrange their elements."""

import math
from collections.abc import Sequence

from dtc._torch import ir
from dtc._torch.ir import Shape, UnsupportedError, holds_rows
from dtc._torch.ops.table import rule
from dtc._torch.value import Operand, Value, compare, concatenate, count_to, lift, resized, where

# A slice without an end has this one.
_NO_END = 2**63 - 1


def _as_base(old: Value, new: Value) -> Value:
    return new.reshape(old.shape)


@rule(
    *("view.default", "_unsafe_view", "reshape", "view_as", "reshape_as", "flatten.using_ints"),
    *("unflatten.int", "squeeze", "unsqueeze", "alias", "contiguous", "clone", "lift_fresh"),
    "lift_fresh_copy",
    lazy=True,
    inverse=_as_base,
)
def _reshape(x: Value, *, shape: Shape) -> Value:
    return x if x.shape == shape else x.reshape(shape)


@rule("to", "_to_copy", "type_as", "prims::convert_element_type")
def _convert(x: Value, *, shape: Shape) -> Value:
    return x


@rule("expand", "expand_as", "broadcast_to", lazy=True)
def _expand(x: Value, *, shape: Shape) -> Value:
    return x.expand(shape)


@rule("prims::broadcast_in_dim", lazy=True)
def _broadcast_in_dim(x: Value, sizes: list[int], places: list[int]) -> Value:
    kept = dict(zip(places, x.shape, strict=True))
    return x.reshape([kept.get(axis, 1) for axis in range(len(sizes))])


def _through_detached(old: Value, new: Value) -> Value:
    if old.tensor.trained:
        raise UnsupportedError("it changes a tensor behind autograd's back")
    return new.detach()


@rule("detach", lazy=True, inverse=_through_detached)
def _detach(x: Value) -> Value:
    return x.detach()


def _unpermute(old: Value, new: Value, order: list[int]) -> Value:
    return new.permute(sorted(new.labels, key=lambda axis: new.axis(order[axis])))


@rule("permute", lazy=True, inverse=_unpermute)
def _permute(x: Value, order: list[int]) -> Value:
    return x.permute(order)


def _transpose(x: Value, first: int = 0, second: int = -1) -> Value:
    swapped = {x.axis(first): x.axis(second), x.axis(second): x.axis(first)}
    return x.permute(swapped.get(axis, axis) for axis in x.labels)


rule("transpose.int", "t", lazy=True, inverse=lambda _, *new: _transpose(*new))(_transpose)


def _bounds(size: int, start: int | None, end: int | None) -> tuple[int, int]:
    def clipped(index: int) -> int:
        return size if index == _NO_END else min(max(index + size if index < 0 else index, 0), size)

    return clipped(start or 0), clipped(_NO_END if end is None else end)


def _filled(x: Value, dim: int, size: int, filling: Value) -> Value:
    return filling.to(x.element).expand(resized(x.shape, x.axis(dim), size))


def _interleaved(x: Value, dim: int, step: int) -> Value:
    """Splits the axis in two, of which the inner has `step` elements. Zeros fill the last run."""
    size = x.shape[dim]
    if holds_rows(size):
        raise UnsupportedError(ir.PICKED_ROWS)
    x = _join([x, _filled(x, dim, -size % step, lift(0))], dim)
    return x.reshape((*x.shape[:dim], x.shape[dim] // step, step, *x.shape[dim + 1 :]))


@rule("slice_scatter")
def slice_scatter(
    x: Value, piece: Value, dim: int, start: int | None, end: int | None, step: int = 1
) -> Value:
    dim = x.axis(dim)
    size = x.shape[dim]
    start, end = _bounds(size, start, end)
    if step != 1:
        runs = select_scatter(_interleaved(x.slice(dim, start, end), dim, step), piece, dim + 1, 0)
        piece = runs.reshape(resized(x.shape, dim, runs.shape[dim] * step))
        piece = piece.slice(dim, 0, end - start)
    before = [x.slice(dim, 0, start)] if start > 0 else []
    after = [x.slice(dim, end, size)] if end < size else []
    return concatenate([*before, piece.to(x.element), *after], dim)


@rule("slice.Tensor", inverse=slice_scatter)
def _slice(x: Value, dim: int, start: int | None, end: int | None, step: int) -> Value:
    dim = x.axis(dim)
    x = x.slice(dim, *_bounds(x.shape[dim], start, end))
    return x if step == 1 else _interleaved(x, dim, step).select(dim + 1, 0)


@rule("select_scatter")
def select_scatter(x: Value, piece: Value, dim: int, index: int | Value) -> Value:
    dim = x.axis(dim)
    if isinstance(index, Value):
        chosen = compare("eq", places(x, dim), where(index < 0, index + x.shape[dim], index))
        return where(chosen, piece.unsqueeze(dim), x)
    index %= x.shape[dim]
    return slice_scatter(x, piece.unsqueeze(dim), dim, index, index + 1)


def places(x: Value, dim: int) -> Value:
    """Each element's index along an axis, ready to broadcast."""
    return count_to(x.shape[dim]).reshape(resized((1,) * x.rank, x.axis(dim), x.shape[dim]))


@rule("cat.default", "concat.default", "concatenate.default")
def _join(values: Sequence[Value], dim: int) -> Value:
    return concatenate([value for value in values if 0 not in value.shape], dim)


@rule("stack")
def stack(values: Sequence[Value], dim: int) -> Value:
    return concatenate([value.unsqueeze(dim) for value in values], dim)


@rule("repeat", lazy=True)
def _repeat(x: Value, counts: list[int]) -> Value:
    sizes = (1,) * (len(counts) - x.rank) + x.shape
    pairs = list(zip(counts, sizes, strict=True))
    x = x.reshape([each for size in sizes for each in (1, size)])
    return x.expand([each for pair in pairs for each in pair]).reshape(list(map(math.prod, pairs)))


@rule("repeat_interleave.self_int", lazy=True)
def _repeat_each(x: Value, count: int, dim: int | None, *, shape: Shape) -> Value:
    inner = x.rank if dim is None else x.axis(dim) + 1
    x = x.unsqueeze(inner)
    return x.expand(resized(x.shape, inner, count)).reshape(shape)


@rule("roll")
def _roll(x: Value, shifts: list[int], dims: list[int]) -> Value:
    if not dims:
        return _roll(x.reshape([math.prod(x.shape)]), shifts, [0]).reshape(x.shape)
    for shift, dim in zip(shifts, dims, strict=True):
        size = x.shape[dim]
        if cut := -shift % size:
            x = concatenate([x.slice(dim, cut, size), x.slice(dim, 0, cut)], dim)
    return x


@rule("constant_pad_nd")
def pad_with(x: Value, amounts: list[int], filling: Value) -> Value:
    for index in range(0, len(amounts), 2):
        dim, (before, after) = -1 - index // 2, amounts[index : index + 2]
        x = x.slice(dim, max(-before, 0), x.shape[dim] + min(after, 0))
        first, last = (_filled(x, dim, max(size, 0), filling) for size in (before, after))
        x = _join([first, x, last], dim)
    return x


def _triangle(x: Value, predicate: str, diagonal: int) -> Value:
    return where(compare(predicate, places(x, -1), places(x, -2) + diagonal), x, False)


@rule("tril")
def _lower(x: Value, diagonal: int) -> Value:
    return _triangle(x, "le", diagonal)


@rule("triu")
def _upper(x: Value, diagonal: int) -> Value:
    return _triangle(x, "ge", diagonal)


@rule(
    *("zeros", "zeros_like", "new_zeros", "zero"),
    *("empty", "empty_like", "new_empty", "empty_strided", "new_empty_strided"),
    lazy=True,
)
def _zeros(*, shape: Shape) -> Value:
    return lift(0)


@rule("ones", "ones_like", "new_ones", lazy=True)
def _ones(*, shape: Shape) -> Value:
    return lift(1)


@rule("full", "full_like", "fill", "copy", lazy=True)
def _full(_: object, filling: Value, *, shape: Shape) -> Value:
    return filling.reshape(filling.shape[max(filling.rank - len(shape), 0) :])


@rule("new_full", lazy=True)
def _new_full(_: object, sizes: list[int], filling: Value) -> Value:
    return filling


@rule("scalar_tensor", lazy=True)
def _scalar(number: Value) -> Value:
    return number


@rule("arange.default")
def _count(*, shape: Shape) -> Value:
    return count_to(shape[0])


@rule("arange.start", "arange.start_step")
def _count_from(start: Operand, _: Operand, step: Operand = 1, *, shape: Shape) -> Value:
    numbers = count_to(shape[0]) * step
    return numbers if start == 0 else numbers + start
