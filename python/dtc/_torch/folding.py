"""PyTorch itself computes what depends on no input or weight: masks, positions, rotary tables."""

from typing import Any

import torch
from torch.utils import _pytree as pytree

from dtc._torch import scalars
from dtc._torch.cells import Cell
from dtc._torch.ir import Element, holds_rows
from dtc._torch.value import Value, constant

# These treat rows by their number, which two small batches need not show.
_COUNT_ROWS = ("tril", "triu", "eye", "arange")
_SAMPLE_ROWS = (2, 3)


def _sample(op: torch._ops.OpOverload, arguments: dict[str, Any], rows: int) -> torch.Tensor:
    def concrete(item: object) -> object:
        if isinstance(item, Cell):
            dtype = item.fake.dtype
            return item.read().data(rows).to(_widened(dtype))
        if isinstance(item, torch.SymInt):
            return int(item.node.expr.xreplace(dict.fromkeys(item.node.expr.free_symbols, rows)))
        if isinstance(item, torch.dtype):
            return _widened(item)
        return torch.device("cpu") if isinstance(item, torch.device) else item

    with torch._subclasses.fake_tensor.unset_fake_temporarily():
        result: torch.Tensor = op(**pytree.tree_map(concrete, arguments))
    return result


def _widened(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if dtype.is_floating_point and dtype.itemsize < 4 else dtype


def fold(op: torch._ops.OpOverload, arguments: dict[str, Any], fake: object) -> Value | None:
    """The op's result, if it is a constant and the same for each row."""
    leaves = pytree.tree_leaves(arguments)
    if (
        not isinstance(fake, torch.Tensor)
        or torch.Tag.nondeterministic_seeded in op.tags
        or "empty" in op._schema.name
        or any(isinstance(item, scalars.SYMBOLIC) for item in arguments.values())
        or any(isinstance(item, Cell) and not item.read().is_constant for item in leaves)
    ):
        return None
    Element.of(fake.dtype)
    shape = scalars.shape_of(fake)
    shapes = [shape, *(item.read().shape for item in leaves if isinstance(item, Cell))]
    if not any(holds_rows(size) for each in shapes for size in each):
        return constant(_sample(op, arguments, 1))

    # Only an op that keeps the rows, in one axis, treats them alike.
    axes = [axis for axis, size in enumerate(shape) if holds_rows(size)]
    if len(axes) != 1 or op.overloadpacket.__name__ in _COUNT_ROWS:
        return None
    samples = [_sample(op, arguments, rows) for rows in _SAMPLE_ROWS]
    first = samples[0].narrow(axes[0], 0, 1)
    if all(torch.equal(sample, first.expand_as(sample)) for sample in samples):
        return constant(first).expand(shape)
    return None
