"""Where the elements of PyTorch's tensors lie in dtc's.

PyTorch moves the batch anywhere, merges it with other axes and broadcasts in silence, while dtc
keeps it first and apart. So each PyTorch axis is a list of factors, outermost first, and each
factor steps through a dtc tensor by a stride. Views change only the factors. Elements move when an
op needs them in another order.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from dtc._torch import ir
from dtc._torch.ir import ROWS, Node


class Factor(NamedTuple):
    size: int
    # 0 repeats the tensor. Any other factor that holds the rows holds nothing else.
    stride: int


type Axis = tuple[Factor, ...]


def size_of(axis: Axis) -> int:
    return math.prod(factor.size for factor in axis)


def merged(factors: Iterable[Factor]) -> Axis:
    """The same walk in the fewest factors."""
    result: list[Factor] = []
    for size, stride in factors:
        last = result[-1] if result else None
        if last and last.stride == size * stride and (stride == 0 or ROWS not in (last.size, size)):
            result[-1] = Factor(last.size * size, stride)
        elif size != 1:
            result.append(Factor(size, stride))
    return tuple(result)


def regrouped(factors: Iterable[Factor], sizes: Sequence[int]) -> tuple[Axis, ...] | None:
    """The same walk as axes of these sizes, unless a boundary falls unevenly."""
    pending = list(merged(factors))[::-1]
    axes = []
    for wanted in sizes:
        axis = []
        while wanted > 1:
            size, stride = pending.pop()
            if size > wanted and size % wanted == 0:
                pending.append(Factor(size // wanted, stride))
                size, stride = wanted, stride * (size // wanted)
            elif wanted % size != 0:
                return None
            axis.append(Factor(size, stride))
            wanted //= size
        axes.append(tuple(axis))
    return tuple(axes)


def boundaries(axis: Axis) -> set[int]:
    """For each factor, the product of its size and all later ones."""
    return {size_of(axis[index:]) for index in range(len(axis))}


def arrange(tensor: Node, axes: Sequence[Axis]) -> Node:
    """A tensor with these very axes."""
    factors = [factor for axis in axes for factor in merged(axis)]
    places = [place for place, factor in enumerate(factors) if factor.stride != 0]
    wanted = [factors[place] for place in places]
    stored = sorted(wanted, key=lambda factor: -factor.stride)
    if factors != stored:
        tensor = ir.reshape(tensor, tuple(factor.size for factor in stored))
        tensor = ir.transpose(tensor, [stored.index(factor) for factor in wanted])
        tensor = ir.broadcast(tensor, tuple(factor.size for factor in factors), places)
    return ir.reshape(tensor, tuple(map(size_of, axes)))
