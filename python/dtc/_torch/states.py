"""The module's parameters and buffers: their names, roles and values."""

import itertools
from dataclasses import dataclass
from typing import Any

import torch

from dtc._errors import InputError
from dtc._torch import ir
from dtc._torch.ir import Element, Node, UnsupportedError
from dtc._torch.value import Value, constant


@dataclass
class State:
    tensor: torch.Tensor
    read: Node


def _fits_weights_file(tensor: torch.Tensor) -> bool:
    """dtc's states are finite, fp32 and not empty."""
    if tensor.is_complex() or tensor.numel() == 0:
        return False
    if isinstance(tensor, torch.nn.Parameter):
        return True
    stored = tensor.float()
    if tensor.is_floating_point():
        return bool(stored.isfinite().all())
    return torch.equal(stored.to(tensor.dtype), tensor)


def check(module: torch.nn.Module) -> None:
    if any(isinstance(each, torch.jit.ScriptModule) for each in module.modules()):
        raise InputError("torch.export cannot trace TorchScript; give the module it was made from")
    owners: dict[int, str] = {}
    for name, tensor in itertools.chain(module.named_parameters(), module.named_buffers()):
        if torch.nn.parameter.is_lazy(tensor) or tensor.is_meta:
            raise InputError(f"{name} has no values yet")
        if tensor.requires_grad and tensor.numel() > 0:
            owner = owners.setdefault(tensor.data_ptr(), name)
            if owner != name:
                raise InputError(f"{owner} and {name} share memory; tie them as one Parameter")


class States:
    """The entries of the module's state_dict. Tied ones are one state, under the first name."""

    def __init__(self, module: torch.nn.Module) -> None:
        self.module = module
        self.entries = module.state_dict(keep_vars=True)
        self.registered: dict[str, torch.Tensor] = dict(
            itertools.chain(
                module.named_parameters(remove_duplicate=False),
                module.named_buffers(remove_duplicate=False),
            )
        )
        self.by_name: dict[str, State] = {}
        # For each entry that is a state, that state's name.
        self.names: dict[str, str] = {}
        self.by_identity: dict[int, str] = {}
        for name, tensor in self.entries.items():
            if not isinstance(tensor, torch.Tensor) or not _fits_weights_file(tensor):
                continue
            self.names[name] = self.by_identity.setdefault(id(tensor), name)
            if self.names[name] == name:
                read = Node("read", [], tuple(tensor.shape), Element.FLOAT, symbol=name)
                read.trained = tensor.requires_grad
                self.by_name[name] = State(tensor, read)

    def find(self, path: str, unregistered: Any) -> tuple[str, Value]:
        """The name and value of a parameter or buffer, or else of the tensor given."""
        tensor = self.registered.get(path, unregistered)
        name = self.by_identity.get(id(tensor)) or self.names.get(path)
        if name is not None and tensor.is_floating_point():
            return name, Value.of(self.by_name[name].read)
        if tensor.requires_grad and tensor.numel() > 0:
            raise UnsupportedError("it needs a gradient, but is not in the module's state_dict")
        return name or path, constant(tensor.detach())

    def is_parameter(self, name: str) -> bool:
        return name in self.by_name and isinstance(self.by_name[name].tensor, torch.nn.Parameter)

    def fixed_buffers(self, tracked: set[str]) -> dict[Node, torch.Tensor]:
        return {
            state.read: state.tensor
            for name, state in self.by_name.items()
            if name not in tracked and not self.is_parameter(name)
        }

    def roles(self, loss: Node, tracked: set[str]) -> list[tuple[str, Node]]:
        """PyTorch's optimizers pass over a parameter that gets no gradient, so that is frozen."""
        reached = ir.reach([loss], Node.gradient_sources)

        def role(read: Node) -> str:
            if read.symbol in tracked:
                return "statistic"
            return "parameter" if read.trained and read in reached else "frozen"

        return [(role(state.read), state.read) for state in self.by_name.values()]
