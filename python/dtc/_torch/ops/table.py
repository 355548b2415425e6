"""The table of rules.

A rule takes its op's positional arguments in order, and keyword-only ones by name. It may also ask
for `shape`, that of the result. Its result need not have the right type or be broadcast yet.
"""

import enum
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch._ops import OpOverload

from dtc._torch.ir import UnsupportedError
from dtc._torch.value import Value

# These say how a result is stored or computed, which changes no value that the result's own type
# does not tell. Any other argument that a rule does not take must have its default.
_IMMATERIAL = {
    *("dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking", "copy"),
    *("implicit", "sparse", "sparse_grad", "cudnn_enable", "cudnn_enabled", "half_to_float"),
}


class Kind(enum.Enum):
    """What a rule makes of a number, by the annotation of its parameter."""

    PLAIN = enum.auto()
    # Only a number that is not known yet becomes a Value.
    OPERAND = enum.auto()
    VALUE = enum.auto()


type Convert = Callable[[object, Kind], Any]
type Function = Callable[..., Any]


def _kind_of(parameter: inspect.Parameter) -> Kind:
    annotation = str(parameter.annotation)
    if "Operand" in annotation:
        return Kind.OPERAND
    return Kind.VALUE if "Value" in annotation else Kind.PLAIN


@dataclass
class Rule:
    function: Function
    # Whether the result's shape stands for the arguments that the function does not take.
    goes_by_shape: bool
    # Whether it only rearranges, so that constants gain nothing from folding.
    is_lazy: bool
    # For a view: the base's new value, from its old one, the view's new one and the arguments.
    inverse: Function | None

    def _arguments(
        self, op: OpOverload, given: dict[str, Any], convert: Convert
    ) -> tuple[list[Any], dict[str, Any]]:
        parameters = inspect.signature(self.function).parameters
        ordered = [each for each in parameters.values() if each.kind != each.KEYWORD_ONLY]
        positional: list[Any] = []
        keywords = {}
        for argument in op._schema.arguments:
            name = argument.name
            item = given.get(name, argument.default_value)
            if name in _IMMATERIAL:
                continue
            if not argument.kwarg_only and len(positional) < len(ordered):
                positional.append(convert(item, _kind_of(ordered[len(positional)])))
            elif argument.kwarg_only and name in parameters:
                keywords[name] = convert(item, _kind_of(parameters[name]))
            elif not self.goes_by_shape and item != argument.default_value:
                raise UnsupportedError(f"dtc does not take its argument '{name}'")
        return positional, keywords

    def apply(self, op: OpOverload, given: dict[str, Any], fake: Any, convert: Convert) -> Any:
        positional, keywords = self._arguments(op, given, convert)
        if self.goes_by_shape:
            keywords["shape"] = tuple(convert(fake.shape, Kind.PLAIN))
        return self.function(*positional, **keywords)

    def write_back(
        self, op: OpOverload, given: dict[str, Any], old: Value, new: Value, convert: Convert
    ) -> Value:
        if self.inverse is None:
            raise UnsupportedError(f"it changes a tensor through {op.overloadpacket}")
        result: Value = self.inverse(old, new, *self._arguments(op, given, convert)[0][1:])
        return result


_RULES: dict[str, Rule] = {}


def rule[F: Function](
    *names: str, lazy: bool = False, inverse: Function | None = None
) -> Callable[[F], F]:
    """Each name is an ATen op such as `max`, an overload such as `max.dim`, or `prims::NAME`."""

    def register(function: F) -> F:
        goes_by_shape = "shape" in inspect.signature(function).parameters
        _RULES.update(dict.fromkeys(names, Rule(function, goes_by_shape, lazy, inverse)))
        return function

    return register


def rule_for(op: OpOverload) -> Rule | None:
    name = op._schema.name.removeprefix("aten::")
    if any(argument.is_out for argument in op._schema.arguments):
        return None
    return _RULES.get(f"{name}.{op._overloadname}") or _RULES.get(name)
