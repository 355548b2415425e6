"""Turns one call of an ATen op into values: by folding, by its rule, or by its decomposition."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._ops import OpOverload
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from dtc._torch import ops, patches, scalars
from dtc._torch.cells import Cell, View, shares_memory
from dtc._torch.folding import fold
from dtc._torch.ir import Element, UnsupportedError
from dtc._torch.value import Value, constant, lift

type Arguments = dict[str, Any]


def bind(op: OpOverload, positional: Sequence[object], keywords: Arguments) -> Arguments:
    """The arguments that were given, by name."""
    names = (argument.name for argument in op._schema.arguments)
    return dict(zip(names, positional, strict=False)) | keywords


def cells_in(tree: object) -> list[Cell]:
    return [leaf for leaf in pytree.tree_leaves(tree) if isinstance(leaf, Cell)]


def functional_form(op: OpOverload) -> OpOverload | None:
    """For an op that changes its first argument, the one that returns the new value instead."""
    name = op.overloadpacket.__name__
    name = "__" + name[3:] if name.startswith("__i") else name.removesuffix("_")
    packet = getattr(torch.ops.aten, name, None)
    if packet is None or packet is op.overloadpacket:
        return None
    wanted = [str(argument.type) for argument in op._schema.arguments]
    for overload in packet.overloads():
        candidate: OpOverload = getattr(packet, overload)
        if [str(argument.type) for argument in candidate._schema.arguments] == wanted:
            return candidate
    return None


def _split_by_slices(x: torch.Tensor, sizes: list[int], dim: int = 0) -> list[torch.Tensor]:
    return [x.narrow(dim, sum(sizes[:index]), size) for index, size in enumerate(sizes)]


def _decomposition_of(op: OpOverload) -> Callable[..., object] | None:
    # PyTorch's own goes by strides, which mean nothing here.
    if op._schema.name in ("aten::split_with_sizes", "aten::unsafe_split_with_sizes"):
        return _split_by_slices
    if op._can_decompose():
        return op.decompose
    return torch._decomp.decomposition_table.get(op)


def _refuse_fixed_rows() -> None:
    raise UnsupportedError("PyTorch decomposes it only for one batch size")


def _returns_argument(op: OpOverload, arguments: Arguments, is_alias: bool) -> bool:
    """With nothing to do, some ops return their very argument, which so keeps its gradient."""
    name = op.overloadpacket.__name__
    if name.endswith("dropout") and "train" in arguments and not name.startswith("native"):
        return arguments["p"] == 0 or not arguments["train"]
    return is_alias and name in ("to", "type_as", "contiguous")


def is_known(op: OpOverload) -> bool:
    op = functional_form(op) or op
    return ops.rule_for(op) is not None or _decomposition_of(op) is not None


class _Decomposing(TorchDispatchMode):
    """Lowers each op that a decomposition calls on export's stand-ins."""

    def __init__(self, lowering: Lowering, operands: list[Cell]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.lowering = lowering
        # The tensors stay here too, so that none gives its id to another.
        self.cells = {id(cell.fake): cell for cell in operands}

    def cell_of(self, tensor: torch.Tensor) -> Cell:
        if id(tensor) not in self.cells:
            with torch._subclasses.fake_tensor.unset_fake_temporarily():
                data = getattr(tensor, "constant", tensor)
                self.cells[id(tensor)] = Cell(tensor, constant(data))
        return self.cells[id(tensor)]

    def __torch_dispatch__(
        self, op: OpOverload, types: object, args: Any = (), kwargs: Any = None
    ) -> object:
        with enable_python_dispatcher():
            fake = op(*args, **(kwargs or {}))
        if any(isinstance(leaf, torch.Tensor) for leaf in pytree.tree_leaves(fake)):
            arguments = pytree.tree_map_only(
                torch.Tensor, self.cell_of, bind(op, args, kwargs or {})
            )
            with torch._subclasses.fake_tensor.unset_fake_temporarily():
                result = self.lowering.call(op, arguments, fake)
            pairs = zip(pytree.tree_leaves(fake), pytree.tree_leaves(result), strict=True)
            for tensor, cell in pairs:
                if isinstance(cell, Cell):
                    cell.fake = tensor
                    self.cells[id(tensor)] = cell
        return fake


class Lowering:
    def __init__(self, fake_mode: Any) -> None:
        self.fake_mode = fake_mode
        self.scalars = scalars.Scalars()
        self.tracks_gradients = True
        self.decomposing: list[OpOverload] = []

    def call(self, op: OpOverload, arguments: Arguments, fake: Any) -> Any:
        """The cells of the op's results. `fake` is what export says of them."""
        if not op._schema.is_mutable or ops.rule_for(op):
            return self._pure(op, arguments, fake)
        if any(argument.is_out for argument in op._schema.arguments):
            raise UnsupportedError("dtc does not take its argument 'out'")
        functional = functional_form(op)
        if functional is None:
            raise UnsupportedError
        names = [argument.name for argument in functional._schema.arguments]
        given = zip(names, op._schema.arguments, strict=True)
        arguments = {name: arguments[old.name] for name, old in given if old.name in arguments}
        if torch.Tag.inplace_view in op.tags:
            return self._pure(functional, arguments, fake)
        target: Cell = arguments[names[0]]
        if target.root.state is not None:
            raise UnsupportedError(f"it changes {target.root.state}")
        if target.root.read().tensor.trained and not self.tracks_gradients:
            raise UnsupportedError("it changes a tensor behind autograd's back")
        target.write(self._conform(self._pure(functional, arguments, fake).read(), target.fake))
        return target

    def _pure(self, op: OpOverload, arguments: Arguments, fake: Any) -> Any:
        rule = ops.rule_for(op)
        if isinstance(fake, torch.Tensor) and 0 in scalars.shape_of(fake):
            return Cell(fake, lift(0).to(Element.of(fake.dtype)).expand(scalars.shape_of(fake)))
        name, base = next(iter(arguments.items()), ("", None))
        is_alias = isinstance(base, Cell) and shares_memory(base.fake, fake)
        if _returns_argument(op, arguments, is_alias):
            return base
        if rule is None:
            # A view's decomposition tells how it follows its base.
            if not op.is_view and (folded := fold(op, arguments, fake)):
                return Cell(fake, self._conform(folded, fake))
            return self._decompose(op, arguments)

        def compute(arguments: Arguments) -> Any:
            values: Any = None if rule.is_lazy else fold(op, arguments, fake)
            values = values or rule.apply(op, arguments, fake, self._convert)
            if isinstance(fake, (tuple, list)):
                return [self._conform(*each) for each in zip(values, fake, strict=True)]
            return self._conform(values, fake)

        values = compute(arguments)
        if isinstance(values, list):
            return [Cell(*each) for each in zip(fake, values, strict=True)]
        if not (is_alias and op.is_view and isinstance(base, Cell)):
            return Cell(fake, values)

        def take(old: Value) -> Any:
            return compute(arguments | {name: Cell(base.fake, old)})

        def put(old: Value, new: Value) -> Value:
            return rule.write_back(op, arguments, old, new, self._convert)

        return Cell(fake, values, View(base, take, put))

    def _convert(self, item: object, kind: ops.Kind) -> object:
        if isinstance(item, (list, tuple)):
            return [self._convert(each, kind) for each in item]
        if isinstance(item, Cell):
            return item.read()
        if isinstance(item, scalars.SYMBOLIC):
            return scalars.size_of(item) if kind == ops.Kind.PLAIN else self.scalars.value_of(item)
        return lift(item) if kind == ops.Kind.VALUE and isinstance(item, (int, float)) else item

    def _conform(self, value: Value, fake: torch.Tensor) -> Value:
        """Rules leave it to this to convert and broadcast their results."""
        shape = scalars.shape_of(fake)
        result = value.to(Element.of(fake.dtype)).expand(shape)
        assert result.shape == shape, f"{value.shape} is not {shape}"
        return result if self.tracks_gradients else result.detach()

    def _decompose(self, op: OpOverload, arguments: Arguments) -> Any:
        decomposition = _decomposition_of(op)
        if decomposition is None or op in self.decomposing:
            is_part = self.decomposing and op.namespace == "aten"
            raise UnsupportedError(f"it needs {op.overloadpacket}" if is_part else "")
        fakes = pytree.tree_map_only(Cell, lambda cell: cell.fake, arguments)
        positional = []
        for argument in op._schema.arguments:
            if not argument.kwarg_only and argument.name in fakes:
                positional.append(fakes.pop(argument.name))
            else:
                break
        mode = _Decomposing(self, cells_in(arguments))
        self.decomposing.append(op)
        try:
            # Below autograd, ops that are made of others still arrive whole.
            with (
                patches.on_fixing_rows(_refuse_fixed_rows),
                self.fake_mode,
                torch._C._AutoDispatchBelowAutograd(),
                mode,
            ):
                result = decomposition(*positional, **fakes)
        except (RuntimeError, NotImplementedError) as error:
            raise UnsupportedError(str(error).partition("\n")[0]) from error
        finally:
            self.decomposing.pop()
        if result is NotImplemented:
            raise UnsupportedError
        return pytree.tree_map_only(torch.Tensor, mode.cell_of, result)
