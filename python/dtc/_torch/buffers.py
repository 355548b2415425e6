"""Buffers that forward changes. They move after each micro-batch, so nothing may read them."""

from collections.abc import Callable, Iterable
from typing import Any

from dtc._torch import ir
from dtc._torch.cells import Cell
from dtc._torch.ir import Node, UnsupportedError
from dtc._torch.sites import Refusal, Site
from dtc._torch.states import States
from dtc._torch.value import Value, lift

# From an update's number, to its decay and the factor of its tensor.
UPDATES: dict[str, Callable[[float], tuple[float, float]]] = {
    "aten.add_": lambda alpha: (1, alpha),
    "aten.sub_": lambda alpha: (1, -alpha),
    "aten.mul_": lambda factor: (factor, 0),
    "aten.lerp_": lambda weight: (1 - weight, weight),
    "aten.copy_": lambda _: (0, 1),
}


class Buffers:
    def __init__(self, states: States, reassigned: set[str]) -> None:
        self.states = states
        self.changed = set(reassigned)
        self.reads: list[tuple[str, Refusal]] = []

    def note_reads(self, op: str, site: Site, operands: Iterable[Cell]) -> None:
        for name in filter(None, (cell.root.state for cell in operands)):
            reason = f"it reads {name}, which changes; only batch norm may do that"
            self.reads.append((name, Refusal(op, site, reason)))

    def update(self, op: str, arguments: list[Any], value_of: Callable[[Any], Value]) -> list[Node]:
        """The effects of one of the UPDATES."""
        target, other, *rest = arguments
        name, shape = target.root.state, target.root.read().shape
        # `buffer += 1` also assigns the buffer to itself.
        if op == "aten.copy_" and isinstance(other, Cell) and other.root is target.root:
            return []
        if self.states.is_parameter(name) or target.read().shape != shape:
            raise UnsupportedError(f"it changes {name}")
        number = other if op == "aten.mul_" else next(iter(rest), 1)
        if not isinstance(number, (int, float)):
            raise UnsupportedError(f"it scales {name} by a tensor")
        self.changed.add(name)
        # No one sees a buffer that is neither read nor saved.
        if name not in self.states.entries:
            return []
        if name not in self.states.by_name:
            raise UnsupportedError(f"it changes {name}, which does not fit a file of finite fp32")
        decay, factor = UPDATES[op](number)
        term = value_of(other) * factor if factor else lift(0)
        return [ir.track(name, decay, term.float().detach().expand(shape).dense())]

    def refusals(self, tracked: set[str]) -> list[Refusal]:
        return [refusal for name, refusal in self.reads if name in self.changed | tracked]
