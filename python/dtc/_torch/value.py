"""PyTorch's tensors as views of dtc's, and the operations that all others are built from."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch

from dtc._torch import ir, layout
from dtc._torch.ir import ROWS, Element, Node, Shape, UnsupportedError, holds_rows
from dtc._torch.layout import Axis, Factor

type Operand = Value | float
type Labels = Sequence[Hashable]


@dataclass(frozen=True, eq=False)
class Value:
    tensor: Node
    axes: tuple[Axis, ...]

    @staticmethod
    def of(tensor: Node) -> Value:
        factors = map(Factor, tensor.shape, ir.strides_of(tensor.shape))
        return Value(tensor, tuple(layout.merged([factor]) for factor in factors))

    @property
    def shape(self) -> Shape:
        return tuple(map(layout.size_of, self.axes))

    @property
    def rank(self) -> int:
        return len(self.axes)

    @property
    def labels(self) -> range:
        return range(self.rank)

    @property
    def element(self) -> Element:
        return self.tensor.element

    @property
    def is_constant(self) -> bool:
        return self.tensor.data is not None

    def data(self, rows: int = 1) -> torch.Tensor:
        """A constant's elements, in a batch of that many rows."""
        assert self.tensor.data is not None
        factors = [factor for axis in self.axes for factor in axis]
        sizes = [with_rows(factor.size, rows) for factor in factors]
        whole = self.tensor.data.as_strided(sizes, [factor.stride for factor in factors])
        return whole.reshape([with_rows(size, rows) for size in self.shape])

    def axis(self, dim: int) -> int:
        return dim % max(self.rank, 1)

    def repeats_along(self, dim: int) -> bool:
        return all(factor.stride == 0 for factor in self.axes[dim])

    def to(self, element: Element) -> Value:
        return replace(self, tensor=ir.cast(self.tensor, element))

    def float(self) -> Value:
        return self.to(Element.FLOAT)

    def apply(self, op: str) -> Value:
        """An op that maps each float to another."""
        tensor = self.float().tensor
        return replace(self, tensor=Node(op, [tensor], tensor.shape, tensor.element))

    def detach(self) -> Value:
        return self.apply("stop_gradient") if self.tensor.trained else self

    def permute(self, order: Iterable[int]) -> Value:
        return replace(self, axes=tuple(self.axes[axis] for axis in order))

    def move(self, source: int, target: int) -> Value:
        order = [axis for axis in self.labels if axis != self.axis(source)]
        order.insert(self.axis(target), self.axis(source))
        return self.permute(order)

    def unsqueeze(self, dim: int) -> Value:
        dim %= self.rank + 1
        return replace(self, axes=(*self.axes[:dim], (), *self.axes[dim:]))

    def expand(self, shape: Sequence[int]) -> Value:
        axes = ((),) * (len(shape) - self.rank) + self.axes
        repeats = (layout.merged([Factor(size, 0)]) for size in shape)
        return replace(self, axes=tuple(a or b for a, b in zip(axes, repeats, strict=True)))

    def reshape(self, shape: Sequence[int]) -> Value:
        if (axes := layout.regrouped(itertools.chain(*self.axes), shape)) is not None:
            return replace(self, axes=axes)
        packed = self.packed()
        if (axes := layout.regrouped(itertools.chain(*packed.axes), shape)) is not None:
            return replace(packed, axes=axes)
        raise UnsupportedError(ir.MIXED_ROWS)

    def packed(self) -> Value:
        """The same value, stored with no repeats and in the order of its axes, but rows first."""
        frame = Frame((self, self.labels))
        groups = [
            list(run)
            for axis in self.labels
            for _, run in itertools.groupby(frame.parts[axis], lambda part: part.size == ROWS)
        ]
        groups.sort(key=lambda group: group[0].size != ROWS)
        return frame.result(frame.operand(0, groups), groups, self.labels)

    def dense(self) -> Node:
        """A tensor of this very shape, which must not hold the rows."""
        if any(map(holds_rows, self.shape)):
            raise UnsupportedError("its weight depends on the batch")
        return layout.arrange(self.tensor, self.axes)

    def slice(self, dim: int, begin: int, end: int) -> Value:
        dim = self.axis(dim)
        shape = resized(self.shape, dim, end - begin)
        if shape == self.shape:
            return self
        if holds_rows(self.shape[dim]):
            blocks, block = _in_blocks(self, dim)
            if begin % block != 0 or end % block != 0:
                raise UnsupportedError(ir.PICKED_ROWS)
            return blocks.slice(dim, begin // block, end // block).reshape(shape)
        if self.repeats_along(dim):
            return replace(self, axes=(*self.axes[:dim], (), *self.axes[dim + 1 :])).expand(shape)
        frame = Frame((self, self.labels))
        groups, place = frame.around(dim)
        whole = frame.operand(0, groups)
        syntax = f"{{0}} axis {place} from {begin} to {end}"
        piece = Node(
            "slice", [whole], resized(whole.shape, place, end - begin), self.element, syntax
        )
        groups[place] = frame.define(dim, end - begin)
        return frame.result(piece, groups, self.labels)

    def select(self, dim: int, index: int) -> Value:
        dim = self.axis(dim)
        piece = self.slice(dim, index, index + 1)
        return replace(piece, axes=piece.axes[:dim] + piece.axes[dim + 1 :])

    def reduce(self, kind: str, dims: Iterable[int], keep: bool = False) -> Value:
        """The `sum`, `max` or `mean`, as floats."""
        gone = {self.axis(dim) for dim in dims} & set(self.labels)
        frame = Frame((self.float(), self.labels))
        parts = frame.stored(self.labels, whole=gone)
        tensor = frame.operand(0, apart(parts))
        kept = [part for part in parts if part.label not in gone]
        if places := [place for place, part in enumerate(parts) if part.label in gone]:
            op, prefix = ("mean", "") if kind == "mean" else ("reduce", f"{kind} ")
            shape = tuple(part.size for part in kept)
            tensor = Node(op, [tensor], shape, tensor.element, f"{prefix}{{0}} over {places}")
        frame.parts |= {axis: [] for axis in gone}
        labels = [axis for axis in self.labels if keep or axis not in gone]
        return frame.result(tensor, apart(kept), labels)

    def __add__(self, other: Operand) -> Value:
        return binary("add", self, other)

    def __sub__(self, other: Operand) -> Value:
        return binary("sub", self, other)

    def __rsub__(self, other: Operand) -> Value:
        return binary("sub", other, self)

    def __mul__(self, other: Operand) -> Value:
        return self if isinstance(other, int) and other == 1 else binary("mul", self, other)

    def __truediv__(self, other: Operand) -> Value:
        return binary("div", self.float(), other)

    def __rtruediv__(self, other: Operand) -> Value:
        return binary("div", other, self.float())

    def __neg__(self) -> Value:
        return self.apply("neg") if self.element == Element.FLOAT else 0 - self

    def __and__(self, other: Value) -> Value:
        return pointwise("and", [self, other], Element.BOOL)

    def __or__(self, other: Value) -> Value:
        return pointwise("or", [self, other], Element.BOOL)

    def __invert__(self) -> Value:
        return pointwise("not", [self], Element.BOOL)

    def __lt__(self, other: Operand) -> Value:
        return compare("lt", self, other)

    def __gt__(self, other: Operand) -> Value:
        return compare("gt", self, other)

    __radd__ = __add__
    __rmul__ = __mul__


class Part(NamedTuple):
    """A factor of an axis, on which all operands of an op agree."""

    label: Hashable
    place: int
    size: int


type Groups = Sequence[Sequence[Part]]


def apart(parts: Iterable[Part]) -> list[list[Part]]:
    return [[part] for part in parts]


class Frame:
    """An op's operands, with labelled axes as in einsum, each axis cut into the same parts.

    The op chooses groups of parts, one for each axis of its tensors. The frame arranges the
    operands in that way, and reads the result back. An axis of size 1 broadcasts.
    """

    def __init__(self, *operands: tuple[Value, Labels]) -> None:
        self.operands = list(operands)
        self.parts: dict[Hashable, list[Part]] = {}
        if not self._cut():
            self.operands = [(value.packed(), labels) for value, labels in operands]
            if not self._cut():
                raise UnsupportedError(ir.MIXED_ROWS)
        self.strides = [self._strides(value, labels) for value, labels in self.operands]

    def _cut(self) -> bool:
        cuts: dict[Hashable, set[int]] = {}
        for value, labels in self.operands:
            for axis, label in zip(value.axes, labels, strict=True):
                cuts.setdefault(label, {1}).update(layout.boundaries(axis))
        for label, found in cuts.items():
            sizes = []
            for outer, inner in itertools.pairwise(sorted(found, reverse=True)):
                size, uneven = divmod(outer, inner)
                if uneven:
                    return False
                sizes += [ROWS, size // ROWS] if holds_rows(size) else [size]
            self.parts[label] = [Part(label, *each) for each in enumerate(sizes) if each[1] != 1]
        return True

    def _strides(self, value: Value, labels: Labels) -> dict[Part, int]:
        strides: dict[Part, int] = {}
        for axis, label in zip(value.axes, labels, strict=True):
            parts = self.parts[label] if axis else []
            pieces = layout.regrouped(axis, [part.size for part in parts])
            assert pieces is not None
            strides |= {part: piece[0].stride for part, piece in zip(parts, pieces, strict=True)}
        return {part: stride for part, stride in strides.items() if stride != 0}

    def define(self, label: Hashable, size: int) -> list[Part]:
        """Gives the result an axis of its own."""
        self.parts[label] = [Part(label, 0, size)] if size != 1 else []
        return self.parts[label]

    def fixed(self, label: Hashable) -> list[Part]:
        """The parts of an axis that an op runs along."""
        if any(part.size == ROWS for part in self.parts[label]):
            raise UnsupportedError(ir.ALONG_ROWS)
        return self.parts[label]

    def stored(self, labels: Iterable[Hashable], whole: Iterable[Hashable] = ()) -> list[Part]:
        """The parts of these axes, rows first, and otherwise as the largest operand stores them.

        Those along which all operands repeat are left out, except for the `whole` axes.
        """
        order: list[Part] = []
        for strides in sorted(self.strides, key=lambda each: -math.prod(p.size for p in each)):
            order += sorted(strides.keys() - set(order), key=lambda part: -strides[part])
        order += [part for label in whole for part in self.parts[label] if part not in order]
        wanted = set(labels)
        return sorted((p for p in order if p.label in wanted), key=lambda part: part.size != ROWS)

    def around(self, label: Hashable) -> tuple[list[list[Part]], int]:
        """Groups that move few elements and have this axis in one piece, and that piece's place."""
        parts = self.stored(self.parts, whole=[label])
        place = next((i for i, part in enumerate(parts) if part.label == label), len(parts))
        groups = apart(part for part in parts if part.label != label)
        groups.insert(place, self.fixed(label))
        return groups, place

    def view(self, index: int, groups: Groups) -> Value:
        strides = self.strides[index]
        axes = (tuple(Factor(p.size, strides.get(p, 0)) for p in group) for group in groups)
        return Value(self.operands[index][0].tensor, tuple(axes))

    def operand(self, index: int, groups: Groups) -> Node:
        view = self.view(index, groups)
        return layout.arrange(view.tensor, view.axes)

    def result(self, tensor: Node, groups: Groups, labels: Labels) -> Value:
        """The value repeats along the parts that the groups lack."""
        parts = list(itertools.chain(*groups))
        strides = dict(zip(parts, ir.strides_of([part.size for part in parts]), strict=True))
        axes = (
            layout.merged(Factor(part.size, strides.get(part, 0)) for part in self.parts[label])
            for label in labels
        )
        return Value(tensor, tuple(axes))


def with_rows(size: int, rows: int) -> int:
    return size // ROWS * rows if holds_rows(size) else size


def resized(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def constant(data: torch.Tensor) -> Value:
    """Stores the data once for each axis along which it repeats."""
    shape = data.shape
    for axis, size in enumerate(shape):
        if size > 1 and torch.equal(data, data.narrow(axis, 0, 1).expand_as(data)):
            data = data.narrow(axis, 0, 1)
    return Value.of(ir.constant(data)).expand(shape)


def lift(operand: Operand) -> Value:
    if isinstance(operand, Value):
        return operand
    if isinstance(operand, int) and holds_rows(abs(operand)):
        raise UnsupportedError(ir.ALONG_ROWS)
    return constant(torch.tensor(operand))


def unavailable(reason: str, sources: Iterable[Value] = ()) -> Value:
    """Stands in for what cannot be made. That is an error only if the loss depends on it."""
    operands = [source.tensor for source in sources]
    return Value.of(Node("unavailable", operands, (), Element.FLOAT, reason))


def row_count() -> Value:
    return Value.of(Node("rows", [], (), Element.FLOAT, ""))


def count_to(size: int) -> Value:
    """0, 1, 2... up to a size, which may hold the rows."""
    if not holds_rows(size):
        return constant(torch.arange(size))
    numbers = Value.of(Node("iota", [], (ROWS,), Element.INT, "0"))
    if size != ROWS:
        numbers = numbers.unsqueeze(1) * (size // ROWS) + count_to(size // ROWS)
    numbers.tensor.counts = True
    return numbers.reshape([size])


def pointwise(op: str, values: list[Value], element: Element, syntax: str | None = None) -> Value:
    frame = Frame(*((value, range(-value.rank, 0)) for value in values))
    labels = range(-max(value.rank for value in values), 0)
    groups = apart(frame.stored(labels))
    operands = [frame.operand(index, groups) for index in range(len(values))]
    return frame.result(Node(op, operands, operands[0].shape, element, syntax), groups, labels)


def promoted(*operands: Operand, least: Element = Element.INT) -> list[Value]:
    values = [lift(operand) for operand in operands]
    element = max(least, *(value.element for value in values))
    return [value.to(element) for value in values]


def binary(op: str, left: Operand, right: Operand) -> Value:
    values = promoted(left, right)
    return pointwise(op, values, values[0].element)


def compare(predicate: str, left: Operand, right: Operand) -> Value:
    return pointwise("compare", promoted(left, right), Element.BOOL, f"{predicate} {{0}}, {{1}}")


def where(condition: Value, on_true: Operand, on_false: Operand) -> Value:
    values = promoted(on_true, on_false, least=Element.BOOL)
    return pointwise("select", [condition.to(Element.BOOL), *values], values[0].element)


def _in_blocks(value: Value, dim: int) -> tuple[Value, int]:
    """Splits an axis just outside the rows. Also returns the inner size."""
    parts = Frame((value, value.labels)).parts[dim]
    outer = math.prod(p.size for p in itertools.takewhile(lambda part: part.size != ROWS, parts))
    block = value.shape[dim] // outer
    return value.reshape((*value.shape[:dim], outer, block, *value.shape[dim + 1 :])), block


def concatenate(values: Sequence[Value], dim: int) -> Value:
    values = promoted(*values, least=Element.BOOL)
    first = values[0]
    if len(values) == 1:
        return first
    dim = first.axis(dim)
    total = sum(value.shape[dim] for value in values)
    if any(holds_rows(value.shape[dim]) for value in values):
        pieces, blocks = zip(*(_in_blocks(value, dim) for value in values), strict=True)
        if len(set(blocks)) != 1:
            raise UnsupportedError(ir.MIXED_ROWS)
        return concatenate(pieces, dim).reshape(resized(first.shape, dim, total))

    # Each piece has a label of its own along the axis, and the largest chooses the order.
    own = [("piece", index) for index in range(len(values))]
    frame = Frame(
        *(
            (value, [label if axis == dim else axis for axis in first.labels])
            for value, label in zip(values, own, strict=True)
        )
    )
    largest = own[max(range(len(values)), key=lambda index: math.prod(values[index].tensor.shape))]
    shared = [axis for axis in first.labels if axis != dim]
    parts = frame.stored([*shared, largest], whole=[largest])
    groups = apart(part for part in parts if part.label != largest)
    place = next(
        (index for index, part in enumerate(parts) if part.label == largest),
        sum(part.size == ROWS or part.label in range(dim) for part in parts),
    )
    operands = [
        frame.operand(index, [*groups[:place], frame.parts[label], *groups[place:]])
        for index, label in enumerate(own)
    ]
    shape = resized(operands[0].shape, place, total)
    syntax = f"{ir.listed(len(operands))} axis {place}"
    groups.insert(place, frame.define(dim, total))
    return frame.result(
        Node("concat", operands, shape, first.element, syntax), groups, first.labels
    )
