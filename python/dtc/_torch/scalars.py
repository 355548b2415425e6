"""Python's numbers during export: formulas in the number of rows, and in numbers from tensors."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from dtc._torch import ir
from dtc._torch.ir import ROWS, Element, Shape, UnsupportedError, holds_rows
from dtc._torch.ops import pointwise
from dtc._torch.value import Value, binary, compare, lift, row_count

type Symbolic = torch.SymInt | torch.SymFloat | torch.SymBool
SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)

_PREDICATES = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
# By the name of their SymPy class.
_FOLDED: dict[str, Callable[[Value, Value], Value]] = {
    "Add": Value.__add__,
    "Mul": Value.__mul__,
    "And": Value.__and__,
    "Or": Value.__or__,
    "Max": functools.partial(binary, "max"),
    "Min": functools.partial(binary, "min"),
    "IntTrueDiv": Value.__truediv__,
    "FloatTrueDiv": Value.__truediv__,
    "FloorDiv": pointwise.floor_divide,
    "Mod": pointwise.remainder,
    "PythonMod": pointwise.remainder,
    "Pow": pointwise.power,
    "FloatPow": pointwise.power,
    "PowByNatural": pointwise.power,
}
_APPLIED: dict[str, Callable[[Value], Value]] = {
    "Not": Value.__invert__,
    "ToFloat": Value.float,
    "TruncToInt": lambda x: x.to(Element.INT),
    "OpaqueUnaryFn_sqrt": lambda x: x.apply("sqrt"),
    "OpaqueUnaryFn_log": lambda x: x.apply("log"),
}


def _is_rows(symbol: Any) -> bool:
    # Export names the inputs' open sizes s0, s1..., and what only data can tell otherwise.
    return bool(symbol.is_Symbol and symbol.name.startswith("s"))


def size_of(size: int | Symbolic) -> int:
    if isinstance(size, int):
        return size
    formula = size.node.expr
    if formula.is_Integer:
        return int(formula)
    if not all(map(_is_rows, formula.free_symbols)):
        raise UnsupportedError("a size depends on the data; multiply by a mask instead")
    count, rest = formula.as_coeff_Mul()
    if not (count.is_Integer and _is_rows(rest)):
        if rest.is_Pow or rest.is_Mul:
            raise UnsupportedError(ir.PAIRED_ROWS)
        raise UnsupportedError(ir.PICKED_ROWS)
    return int(count) * ROWS


def shape_of(tensor: torch.Tensor) -> Shape:
    shape = tuple(map(size_of, tensor.shape))
    if sum(map(holds_rows, shape)) > 1:
        raise UnsupportedError(ir.PAIRED_ROWS)
    return shape


class Scalars:
    def __init__(self) -> None:
        self.known: dict[object, Value] = {}

    def bind(self, scalar: Symbolic, value: Value) -> None:
        self.known[scalar.node.expr] = value

    def value_of(self, scalar: Symbolic) -> Value:
        return self._evaluate(scalar.node.expr)

    def _evaluate(self, formula: Any) -> Value:
        if formula in self.known:
            return self.known[formula]
        if not formula.free_symbols:
            kind = bool if formula.is_Boolean else int if formula.is_Integer else float
            return lift(kind(formula))
        if _is_rows(formula):
            return row_count().to(Element.INT)
        name = type(formula).__name__
        operands = [self._evaluate(argument) for argument in formula.args]
        if formula.is_Relational:
            return compare(_PREDICATES[formula.rel_op], *operands)
        if name in _FOLDED:
            return functools.reduce(_FOLDED[name], operands)
        if name in _APPLIED:
            return _APPLIED[name](*operands)
        raise UnsupportedError(f"dtc cannot compute the number {formula}")
