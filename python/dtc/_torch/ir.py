"""The `train` dialect as a graph. Making a node has no effect until something uses it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

import torch

from dtc._torch.sites import Site

# Stands for the number of rows. It is a prime above any real size, so sizes multiply and divide as
# plain integers, and a size holds the rows exactly if it is a multiple of this.
ROWS = 2**61 - 1
MAX_RANK = 8

# Why the rows cannot be treated as any other axis.
PAIRED_ROWS = "it pairs each row of the batch with every other"
PICKED_ROWS = "it picks among the rows of the batch"
MIXED_ROWS = "it mixes the rows of the batch with another axis"
ALONG_ROWS = "it runs along the rows of the batch"

type Shape = tuple[int, ...]


class UnsupportedError(Exception):
    """An op, or this use of it, has no counterpart in dtc. The text, if any, says why."""


def holds_rows(size: int) -> bool:
    return size >= ROWS and size % ROWS == 0


class Element(IntEnum):
    """Element types, in the order in which they promote."""

    BOOL = 0
    INT = 1
    FLOAT = 2

    @staticmethod
    def of(dtype: torch.dtype) -> Element:
        if dtype.is_complex:
            raise UnsupportedError("dtc has no complex numbers")
        if dtype.is_floating_point:
            return Element.FLOAT
        return Element.BOOL if dtype == torch.bool else Element.INT

    @property
    def dtype(self) -> torch.dtype:
        return (torch.bool, torch.int64, torch.float32)[self]


@dataclass(eq=False)
class Block:
    arguments: list[Node] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    results: list[Node] = field(default_factory=list)


@dataclass(eq=False)
class Node:
    """A tensor, and the op that makes it.

    An op with several results has `outputs`, which are `result` nodes, and is no tensor itself.
    """

    op: str
    operands: list[Node]
    shape: Shape
    element: Element
    # What follows the op's name, with {0} for the first operand. By default, just the operands.
    syntax: str | None = None
    # The input or state that the op reads or moves, or the name of a loop.
    symbol: str | None = None
    data: torch.Tensor | None = None
    outputs: list[Node] = field(default_factory=list)
    regions: list[Block] = field(default_factory=list)
    # Ops without results that run along with this one.
    effects: list[Node] = field(default_factory=list)
    # Whether its elements are 0, 1, 2...
    counts: bool = False
    trained: bool = False
    site: Site | None = None
    name: str | None = None

    def __post_init__(self) -> None:
        if len(self.shape) > MAX_RANK:
            raise UnsupportedError(f"a tensor may have at most {MAX_RANK} axes")
        if any(map(holds_rows, self.shape[1:])):
            raise UnsupportedError(PAIRED_ROWS)
        self.trained = self.trained or any(source.trained for source in self.gradient_sources())

    @property
    def has_rows(self) -> bool:
        return self.shape[:1] == (ROWS,)

    @property
    def is_leaf(self) -> bool:
        """Such a node belongs to no block."""
        return self.op in ("constant", "read", "iota", "rows", "argument")

    def sources(self) -> list[Node]:
        return self.operands + [result for region in self.regions for result in region.results]

    def gradient_sources(self) -> list[Node]:
        if self.element != Element.FLOAT or self.op == "stop_gradient":
            return []
        return self.sources()

    def output(self, shape: Shape, element: Element = Element.FLOAT) -> Node:
        self.outputs.append(Node("result", [self], shape, element))
        return self.outputs[-1]


def reach(roots: Iterable[Node], follow: Callable[[Node], list[Node]] = Node.sources) -> set[Node]:
    """The roots and all that they are made from."""
    found = set(roots)
    pending = list(found)
    while pending:
        fresh = set(follow(pending.pop())) - found
        found |= fresh
        pending += fresh
    return found


def real(number: float) -> str:
    return f"{number:.17e}" if float(f"{number:.6e}") != number else f"{number:.6e}"


def listed(count: int) -> str:
    """The syntax of that many operands."""
    return ", ".join(f"{{{index}}}" for index in range(count))


def constant(data: torch.Tensor) -> Node:
    element = Element.of(data.dtype)
    data = data.detach().to("cpu", element.dtype).contiguous()
    return Node("constant", [], tuple(data.shape), element, data=data)


def reshape(node: Node, shape: Shape) -> Node:
    if node.op == "reshape" and node.name is None:
        node = node.operands[0]
    if node.shape == shape:
        return node
    if node.data is not None:
        return constant(node.data.reshape(shape))
    return Node("reshape", [node], shape, node.element)


def transpose(node: Node, order: list[int]) -> Node:
    if order == sorted(order):
        return node
    if node.data is not None:
        return constant(node.data.permute(order))
    shape = tuple(node.shape[axis] for axis in order)
    return Node("transpose", [node], shape, node.element, f"{{0}} {order}")


def broadcast(node: Node, shape: Shape, axes: list[int]) -> Node:
    if node.shape == shape:
        return node
    return Node("broadcast", [node], shape, node.element, f"{{0}} to {axes}")


def cast(node: Node, element: Element) -> Node:
    if node.element == element:
        return node
    if node.data is not None:
        return constant(node.data.to(element.dtype))
    return Node("cast", [node], node.shape, element)


def track(state: str, decay: float, term: Node) -> Node:
    """After each training micro-batch, the state becomes decay * state + term."""
    if not 0 <= decay <= 1:
        raise UnsupportedError(f"a buffer may decay by a factor from 0 to 1, not {decay}")
    return Node("track", [term], term.shape, term.element, f"decay {real(decay)} plus {{0}}", state)


def number_in(node: Node) -> float | None:
    """The one number that fills the tensor, if that is evident."""
    while node.op in ("broadcast", "reshape"):
        node = node.operands[0]
    return node.data.item() if node.data is not None and node.data.numel() == 1 else None


def strides_of(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
