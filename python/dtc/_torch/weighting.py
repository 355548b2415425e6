"""Finds what a loss is the mean over, so that micro-batches add up to the whole batch's loss."""

import enum
from collections.abc import Hashable

from dtc._torch import ir
from dtc._torch.ir import Node
from dtc._torch.ops.losses import IGNORED_LABEL
from dtc._torch.value import Value, compare, where


class Share(enum.Enum):
    ROWS = enum.auto()
    # A sum over the rows, which no weight can turn into a mean.
    NONE = enum.auto()


def _is_of_inputs(node: Node, inputs: list[Node]) -> bool:
    return all(
        each.op not in ("dropout", "attention", "batch_norm")
        and (each.op != "read" or each in inputs)
        for each in ir.reach([node])
    )


def _has_rows_behind(node: Node) -> bool:
    return any(each.has_rows or each.op == "rows" for each in ir.reach([node]))


def _sums_rows(node: Node) -> bool:
    """Whether the batch's value is the sum of its micro-batches'."""
    if node.op == "reduce" and node.operands[0].has_rows:
        return str(node.syntax).startswith("sum")
    if node.op in ("add", "sub"):
        return all(map(_sums_rows, node.operands))
    varying = [operand for operand in node.operands if _has_rows_behind(operand)]
    linear = node.op in ("cast", "reshape", "neg", "mul", "mean") or (
        node.op == "reduce" and str(node.syntax).startswith("sum")
    )
    if node.op == "mean" and node.operands[0].has_rows:
        return False
    return node.op == "rows" or (linear and len(varying) == 1 and _sums_rows(varying[0]))


def _unguarded(count: Node) -> Node:
    """The count itself, without the `+ 1e-8` or `clamp(min=1)` that keeps it from being 0."""
    while True:
        rest = [each for each in count.operands if ir.number_in(each) is None]
        if count.op == "cast" or (count.op in ("add", "max") and len(rest) == 1):
            count = rest[0]
        elif count.op == "select" and len(rest) == 2 and rest[0].op == "compare":
            count = rest[1]
        else:
            return count


def _signature(node: Node, known: dict[Node, int], table: dict[Hashable, int]) -> int:
    """Equal for nodes that compute the same in the same way."""
    if node not in known:
        data = None if node.data is None else node.data.numpy().tobytes()
        operands = tuple(_signature(each, known, table) for each in node.operands)
        plain = not (node.regions or node.op in ("result", "argument"))
        key = (node.op, node.syntax, node.symbol, node.shape, data, operands) if plain else node
        known[node] = table.setdefault(key, len(table))
    return known[node]


def _terms(loss: Node) -> list[Node]:
    """The parts of a weighted sum that depend on the batch."""
    terms, pending, seen = [], [loss], set()
    while pending:
        node = pending.pop()
        if node in seen or not _has_rows_behind(node):
            continue
        seen.add(node)
        varying = [operand for operand in node.operands if _has_rows_behind(operand)]
        linear = (
            node.op in ("add", "sub", "neg", "reshape", "concat", "mean")
            or (node.op == "reduce" and str(node.syntax).startswith("sum"))
            or (node.op == "mul" and len(varying) == 1)
            or (node.op == "div" and varying == node.operands[:1])
        )
        if linear and not any(operand.has_rows for operand in varying):
            pending += varying
        else:
            terms.append(node)
    return terms


def _count_of(term: Node, inputs: list[Node]) -> Node | Share:
    if term.op == "cross_entropy" and _is_of_inputs(term.operands[1], inputs):
        labels = Value.of(term.operands[1])
        return compare("ne", labels, IGNORED_LABEL).reduce("sum", labels.labels).tensor
    if term.op == "div" and not term.shape:
        count = _unguarded(term.operands[1])
        if _sums_rows(term.operands[0]) and _sums_rows(count) and _is_of_inputs(count, inputs):
            return ir.cast(count, ir.Element.FLOAT)
    return Share.NONE if _sums_rows(term) else Share.ROWS


def weigh(loss: Node, inputs: list[Node]) -> Node | Share:
    """The count that all terms of the loss are divided by, if there is one."""
    terms = _terms(loss)
    counts = [_count_of(term, inputs) for term in terms]
    if Share.NONE in counts:
        return Share.NONE
    known: dict[Node, int] = {}
    table: dict[Hashable, int] = {}
    kinds = {each if isinstance(each, Share) else _signature(each, known, table) for each in counts}
    if len(kinds) != 1 or isinstance(counts[0], Share):
        return Share.ROWS
    # A micro-batch of weight 0 still needs a finite gradient.
    for term in terms:
        if term.op == "div":
            divisor = Value.of(term.operands[1])
            term.operands[1] = where(compare("eq", divisor, 0), 1, divisor).tensor
    return counts[0]
