"""torch.cond and torch.while_loop, as train.if and train.while."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from dtc._torch import ir
from dtc._torch.ir import Block, Element, Node, UnsupportedError
from dtc._torch.value import Value

DEFAULT_MAX_TRIPS = 64
MOST_TRIPS = 2**20

# Translates a subgraph of these arguments into a block, or else into the current one.
type Subgraph = Callable[[Sequence[Value], Block | None], list[Value]]


def _flag(value: Value) -> Node:
    return ir.reshape(value.to(Element.BOOL).tensor, ())


def _check_alike(first: Sequence[Value], second: Sequence[Value]) -> None:
    if any(a.axes != b.axes for a, b in zip(first, second, strict=True)):
        raise UnsupportedError("its results differ in shape, or in where the rows lie")


def _outputs(op: Node, values: Sequence[Value]) -> list[Value]:
    return [replace(each, tensor=op.output(each.tensor.shape, each.element)) for each in values]


def branch(condition: Value, on_true: Subgraph, on_false: Subgraph) -> list[Value]:
    blocks = [Block(), Block()]
    results = []
    for block, subgraph in zip(blocks, (on_true, on_false), strict=True):
        results.append([value.packed() for value in subgraph([], block)])
        block.results = [value.tensor for value in results[-1]]
    _check_alike(*results)
    return _outputs(Node("if", [_flag(condition)], (), Element.FLOAT, regions=blocks), results[0])


def _trips_allowed_by(condition: Node, inits: list[Node], body: Block) -> int | None:
    """The bound that `i < n` sets, alone or in a conjunction, where i rises from a constant."""
    if condition.op == "and":
        bounds = (_trips_allowed_by(each, inits, body) for each in condition.operands)
        return min((bound for bound in bounds if bound is not None), default=None)
    if condition.op != "compare" or not str(condition.syntax).startswith(("lt", "le")):
        return None
    counter, limit = condition.operands
    if counter.op != "add" or counter not in body.results[1:]:
        return None
    index = body.results.index(counter, 1) - 1
    steps = [each for each in counter.operands if each is not body.arguments[index]]
    if len(steps) != 1:
        return None
    start, step, end = map(ir.number_in, (inits[index], steps[0], limit))
    if start is None or step is None or end is None or step <= 0 or not math.isfinite(end - start):
        return None
    # One more covers `<=`, and the rounding of a counter of floats.
    exact = str(condition.syntax).startswith("lt") and counter.element == Element.INT
    return max(math.ceil((end - start) / step) + (0 if exact else 1), 1)


def loop(
    name: str, test: Subgraph, step: Subgraph, inits: Sequence[Value], max_trips: int | None
) -> list[Value]:
    enter = _flag(test(inits, None)[0])
    inits = [value.packed() for value in inits]
    starts = [value.tensor for value in inits]
    # What a loop carries may pick up a gradient on any trip.
    body = Block(
        [
            Node("argument", [], x.shape, x.element, trained=x.element == Element.FLOAT)
            for x in starts
        ]
    )
    carried = [replace(value, tensor=x) for value, x in zip(inits, body.arguments, strict=True)]
    results = [
        value.to(init.element).packed()
        for value, init in zip(step(carried, body), inits, strict=True)
    ]
    _check_alike(inits, results)
    body.results = [_flag(test(results, body)[0]), *(value.tensor for value in results)]

    trips = max_trips or _trips_allowed_by(body.results[0], starts, body) or DEFAULT_MAX_TRIPS
    carried_syntax = ir.listed(len(starts) + 1).removeprefix("{0}, ")
    syntax = f"{{0}} max_trips {min(trips, MOST_TRIPS)} ({carried_syntax})"
    op = Node("while", [enter, *starts], (), Element.FLOAT, syntax, name, regions=[body])
    return _outputs(op, inits)
