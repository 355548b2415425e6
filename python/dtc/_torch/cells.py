"""PyTorch's tensors change in place, and views see the change. Values never change."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import torch

from dtc._torch.value import Value


@dataclass
class View:
    base: Cell
    # From the base's value to the view's.
    take: Callable[[Value], Value]
    # From the base's old value and the view's new one to the base's new one.
    put: Callable[[Value, Value], Value]


class Cell:
    """A tensor of the exported program: export's stand-in for it, and its present value."""

    def __init__(
        self, fake: torch.Tensor, value: Value, view: View | None = None, state: str | None = None
    ) -> None:
        self.fake = fake
        self.view = view
        self.root: Cell = view.base.root if view else self
        # The name of the parameter, buffer or attribute that it is.
        self.state = state
        self._value = value
        # The number of writes to the root that the value reflects.
        self._version: int = view.base.root._version if view else 0

    def read(self) -> Value:
        if self.view and self._version != self.root._version:
            self._value = self.view.take(self.view.base.read())
            self._version = self.root._version
        return self._value

    def write(self, value: Value) -> None:
        if self.view:
            self.view.base.write(self.view.put(self.view.base.read(), value))
        self._value = value
        self._version = self.root._version if self.view else self._version + 1

    def rename(self, value: Value) -> None:
        """Takes an equal value."""
        self._value = value


def shares_memory(first: torch.Tensor, second: object) -> bool:
    if not isinstance(second, torch.Tensor):
        return False
    return first.untyped_storage() is second.untyped_storage()
