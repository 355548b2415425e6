"""Ops that pick or place elements by index."""

import itertools
import math
from collections.abc import Hashable, Sequence

import torch

from dtc._torch import ir
from dtc._torch.ir import Element, Node, Shape, UnsupportedError, holds_rows
from dtc._torch.layout import Axis, Factor, merged
from dtc._torch.ops.shaping import pad_with, places, select_scatter
from dtc._torch.ops.table import rule
from dtc._torch.value import (
    Frame,
    Labels,
    Operand,
    Part,
    Value,
    apart,
    compare,
    concatenate,
    constant,
    count_to,
    lift,
    resized,
    where,
)

# Fixed indices with more runs than this are gathered. A table is sliced only for one run.
_MAX_SLICES = 64
# The label of the axis that an index counts along.
_PICKED = "picked"


def _runs(indices: list[int], size: int) -> list[range]:
    if not all(0 <= index < size for index in indices):
        raise UnsupportedError(f"an index lies outside [0, {size})")
    groups = itertools.groupby(enumerate(indices), lambda each: each[1] - each[0])
    return [range(run[0][1], run[-1][1] + 1) for run in (list(run) for _, run in groups)]


def _by_slices(
    x: Value, x_labels: Labels, runs: list[range], frame: Frame, parts: list[Part], labels: Labels
) -> Value:
    """The runs spell the index, which varies along these parts, and x along none of their axes."""
    dim = x_labels.index(_PICKED)
    taken = concatenate([x.slice(dim, run.start, run.stop) for run in runs], dim).move(dim, -1)
    taken = taken.reshape((*taken.shape[:-1], *(part.size for part in parts)))
    own = dict(zip([*x_labels[:dim], *x_labels[dim + 1 :], *parts], taken.axes, strict=True))

    def axis(label: Hashable) -> Axis:
        if any(factor.stride for factor in own.get(label, ())):
            return own[label]
        pieces = (own.get(part, (Factor(part.size, 0),)) for part in frame.parts[label])
        return merged(itertools.chain(*pieces))

    return Value(taken.tensor, tuple(map(axis, labels)))


def _look_up(
    x: Value,
    x_labels: Labels,
    index: Value,
    index_labels: Labels,
    labels: Labels,
    padding: int = -1,
) -> Value:
    """Picks along the axis labelled _PICKED. dtc picks floats, so integers are exact up to 2^24."""
    frame = Frame((x.float(), x_labels), (index.to(Element.INT), index_labels))
    if any(part.size == ir.ROWS for part in frame.parts[_PICKED]):
        raise UnsupportedError(ir.PICKED_ROWS)
    picked = frame.parts[_PICKED]
    of_index = [part for part in frame.stored(labels) if part in frame.strides[1]]
    of_x = [part for part in frame.stored(labels) if part in frame.strides[0]]
    independent = not {part.label for part in of_x} & {part.label for part in of_index}
    if independent and index.is_constant:
        numbers = frame.view(1, [of_index]).data()
        runs = _runs(numbers.tolist(), math.prod(part.size for part in picked))
        if x.is_constant:
            picks = ir.constant(frame.view(0, [picked, of_x]).data()[numbers])
            return frame.result(picks, [of_index, of_x], labels).to(x.element)
        if len(runs) <= (_MAX_SLICES if x.tensor.has_rows else 1) and padding < 0:
            return _by_slices(x, x_labels, runs, frame, of_index, labels)
    if independent and not x.tensor.has_rows:
        groups = [*apart(of_index), of_x]
        table, indices = frame.operand(0, [picked, of_x]), frame.operand(1, groups[:-1])
        syntax = "{0}, {1}" + f" padding {padding}" * (padding >= 0)
        shape = (*indices.shape, table.shape[1])
        tensor = Node("embedding", [table, indices], shape, Element.FLOAT, syntax)
    else:
        groups = apart(frame.stored(labels))
        operands = [frame.operand(0, [*groups, picked]), frame.operand(1, groups)]
        tensor = Node("gather", operands, operands[1].shape, Element.FLOAT)
    return frame.result(tensor, groups, labels).to(x.element)


@rule("embedding")
def _embedding(table: Value, index: Value, padding: int) -> Value:
    labels = [*index.labels, "width"]
    return _look_up(table, [_PICKED, "width"], index, index.labels, labels, padding)


@rule("gather")
def gather(x: Value, dim: int, index: Value) -> Value:
    dim = x.axis(dim)
    for axis in x.labels:
        x = x if axis == dim else x.slice(axis, 0, index.shape[axis])
    x_labels = [_PICKED if axis == dim else axis for axis in x.labels]
    return _look_up(x, x_labels, index, index.labels, index.labels)


def take(x: Value, dim: int, indices: Sequence[int]) -> Value:
    """Picks by fixed indices."""
    return _index_with(x, {x.axis(dim): constant(torch.tensor(indices))})


def _counted_axis(index: Value, size: int) -> int | None:
    """The axis along which the index is arange(size), counted from its end."""
    if index.tensor.counts and size in index.shape:
        axis = index.shape.index(size)
        if index.axes[axis] == count_to(size).axes[0]:
            return axis - index.rank
    return None


def _wrapped(index: Value, size: int) -> Value:
    if (data := index.tensor.data) is not None:
        return Value(ir.constant(torch.where(data < 0, data + size, data)), index.axes)
    return where(index < 0, index + size, index)


def _index_with(x: Value, indices: dict[int, Value]) -> Value:
    """NumPy's advanced indexing. The rows can only be indexed by their own numbers, in order."""
    if any(index.element == Element.BOOL for index in indices.values()):
        raise UnsupportedError("a mask picks a number of elements that depends on the data")
    rank = max(index.rank for index in indices.values())
    rest = [axis for axis in x.labels if axis not in indices]
    adjacent = max(indices) - min(indices) < len(indices)
    place = min(indices) if adjacent else 0
    labels = [*rest[:place], *range(-rank, 0), *rest[place:]]

    counted = {}
    for axis, index in indices.items():
        if holds_rows(x.shape[axis]):
            counted[axis] = _counted_axis(index, x.shape[axis])
            if counted[axis] is None:
                raise UnsupportedError(ir.PICKED_ROWS)
    picked = [axis for axis in indices if axis not in counted]
    flat = None
    for axis in picked:
        index = _wrapped(indices[axis], x.shape[axis])
        flat = index if flat is None else flat * x.shape[axis] + index
    flat = flat or lift(0)
    flat = flat.reshape((1,) * (rank - flat.rank) + flat.shape)

    x = x.permute([*rest, *counted, *picked])
    kept = x.rank - len(picked)
    x = x.reshape((*x.shape[:kept], math.prod(x.shape[kept:])))
    return _look_up(x, [*rest, *counted.values(), _PICKED], flat, range(-rank, 0), labels)


@rule("index.Tensor", "_unsafe_index.Tensor")
def _index(x: Value, indices: list[Value | None]) -> Value:
    return _index_with(x, {axis: index for axis, index in enumerate(indices) if index})


@rule("index_select")
def _index_select(x: Value, dim: int, index: Value) -> Value:
    return _index(x, [*[None] * x.axis(dim), index.reshape([math.prod(index.shape)])])


@rule("select.int", inverse=select_scatter)
def _select(x: Value, dim: int, index: Operand) -> Value:
    if isinstance(index, Value):
        return _index_with(x, {x.axis(dim): index})
    return x.select(dim, int(index) % x.shape[dim])


@rule("flip")
def _flip(x: Value, dims: list[int]) -> Value:
    for dim in dims:
        if holds_rows(x.shape[dim]):
            raise UnsupportedError(ir.ALONG_ROWS)
        x = take(x, dim, range(x.shape[dim])[::-1])
    return x


@rule("unfold")
def _unfold(x: Value, dim: int, size: int, step: int) -> Value:
    dim = x.axis(dim)
    if holds_rows(x.shape[dim]):
        raise UnsupportedError(ir.ALONG_ROWS)
    windows = torch.arange(x.shape[dim]).unfold(0, size, step)
    return _index(x, [*[None] * dim, constant(windows)]).move(dim + 1, -1)


@rule("im2col")
def _patches(
    x: Value,
    size: list[int],
    dilation: list[int],
    padding: list[int],
    stride: list[int],
    *,
    shape: Shape,
) -> Value:
    x = pad_with(x, [padding[1], padding[1], padding[0], padding[0]], lift(0))
    for axis, dim in enumerate((-2, -1)):
        span = (size[axis] - 1) * dilation[axis] + 1
        windows = torch.arange(x.shape[dim]).unfold(0, span, stride[axis])[:, :: dilation[axis]]
        x = _index_with(x, {x.axis(dim): constant(windows.T)})
    return x.move(-2, -3).reshape(shape)


@rule("diagonal")
def _diagonal(x: Value, offset: int, first: int, second: int) -> Value:
    x = x.permute(
        sorted(x.labels, key=lambda axis: (axis == x.axis(second), axis == x.axis(first)))
    )
    if any(map(holds_rows, x.shape[-2:])):
        raise UnsupportedError(ir.PICKED_ROWS)
    numbers = torch.arange(math.prod(x.shape[-2:])).view(x.shape[-2:]).diagonal(offset)
    return take(x.reshape((*x.shape[:-2], math.prod(x.shape[-2:]))), -1, numbers.tolist())


@rule("pad")
def _pad(x: Value, amounts: list[int], mode: str, filling: Value | None) -> Value:
    if mode == "constant":
        return pad_with(x, amounts, filling or lift(0))
    for index in range(0, len(amounts), 2):
        dim = -1 - index // 2
        numbers = torch.arange(x.shape[dim], dtype=torch.float64).view(1, 1, -1)
        padded = torch.nn.functional.pad(numbers, amounts[index : index + 2], mode)
        x = take(x, dim, padded.flatten().long().tolist())
    return x


@rule("one_hot")
def _one_hot(index: Value, classes: int) -> Value:
    return compare("eq", index.unsqueeze(-1), count_to(classes))


def _scattered(x: Value, dim: int, index: Value, source: Value) -> tuple[Value, Value]:
    """For each element of x, whether each index along a new last axis names it, and that source."""
    dim = x.axis(dim)
    if holds_rows(x.shape[dim]):
        raise UnsupportedError(ir.PICKED_ROWS)
    if resized(index.shape, dim, 1) != resized(x.shape, dim, 1):
        raise UnsupportedError("its index must span the other axes")
    for axis in source.labels:
        source = source.slice(axis, 0, index.shape[axis])
    index, source = (y.expand(index.shape).move(dim, -1).unsqueeze(dim) for y in (index, source))
    return compare("eq", places(x, dim).unsqueeze(-1), index), source


@rule("scatter_add")
def _scatter_add(x: Value, dim: int, index: Value, source: Value) -> Value:
    hits, source = _scattered(x, dim, index, source)
    return x + where(hits, source, 0).reduce("sum", [-1])


@rule("scatter.src", "scatter.value")
def _scatter(x: Value, dim: int, index: Value, source: Value) -> Value:
    """Of several sources for one place, the last wins, as on PyTorch's CPU."""
    hits, source = _scattered(x, dim, index, source)
    order = places(hits, -1)
    last = where(hits, order, -1).reduce("max", [-1], keep=True)
    chosen = where(compare("eq", order, last), source, 0).reduce("sum", [-1])
    return where(last.reshape(x.shape) < 0, x, chosen)


@rule("index_put")
def _index_put(x: Value, indices: list[Value | None], source: Value, accumulate: bool) -> Value:
    given = {axis: index for axis, index in enumerate(indices) if index}
    axis, index = max(given.items(), key=lambda each: each[0])
    if len(given) == 1 and index.element == Element.BOOL and math.prod(source.shape) == 1:
        mask = index.reshape(index.shape + (1,) * (x.rank - axis - index.rank))
        return where(mask, x + source.reshape(()) if accumulate else source.reshape(()), x)
    # x[:, i] = ..., and x[arange(rows), i] = ...
    if index.element == Element.INT and len(given) == 1 and index.rank == 1:
        shape = resized(x.shape, axis, index.shape[0])
        index = index.reshape(resized((1,) * x.rank, axis, index.shape[0])).expand(shape)
        source = source.expand(shape)
    elif list(given) == [0, 1] and given[0].rank == 1 and _counted_axis(given[0], x.shape[0]):
        shape = resized(x.shape, 1, 1)
        index = index.expand(x.shape[:1]).reshape(x.shape[:1] + (1,) * (x.rank - 1)).expand(shape)
        source = source.expand((x.shape[0], *x.shape[2:])).unsqueeze(1)
    else:
        raise UnsupportedError("dtc takes one index, or a mask and one number; use torch.where")
    index = _wrapped(index, x.shape[axis])
    return (_scatter_add if accumulate else _scatter)(x, axis, index, source)
