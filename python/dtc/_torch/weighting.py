"""Finds what a loss is the mean over, so that micro-batches add up to the whole batch's loss."""

from collections.abc import Hashable
from dataclasses import replace

import torch

from dtc._torch import ir
from dtc._torch.ir import Element, Node
from dtc._torch.ops.losses import IGNORED_LABEL
from dtc._torch.value import Value, compare, where

_REARRANGING = ("neg", "cast", "reshape", "transpose", "broadcast")


def _has_rows_behind(node: Node) -> bool:
    return any(each.has_rows or each.op == "rows" for each in ir.reach([node]))


def _is_sum(node: Node) -> bool:
    return node.op == "reduce" and str(node.syntax).startswith("sum")


def _terms(total: Node) -> list[Node]:
    """The parts of a weighted sum that depend on the batch."""
    terms, pending, seen = [], [total], set()
    while pending:
        node = pending.pop()
        if node in seen or not _has_rows_behind(node):
            continue
        seen.add(node)
        varying = [operand for operand in node.operands if _has_rows_behind(operand)]
        is_linear = (
            node.op in ("add", "sub", "concat", "mean", *_REARRANGING)
            or _is_sum(node)
            or (node.op == "mul" and len(varying) == 1)
            or (node.op == "div" and varying == node.operands[:1])
        )
        if is_linear and not any(operand.has_rows for operand in varying):
            pending += varying
        else:
            terms.append(node)
    return terms


def _sums_rows(node: Node) -> bool:
    """Whether the batch's value is the sum of its micro-batches'."""
    return all(term.op == "rows" or _is_sum(term) for term in _terms(node))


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


def _factors(node: Node) -> list[Node]:
    """What makes the node 0 where it is 0, such as a mask."""
    if node.op == "mul" or node.op in _REARRANGING or _is_sum(node):
        return [factor for operand in node.operands for factor in _factors(operand)]
    if node.op == "select" and ir.number_in(node.operands[2]) == 0:
        return _factors(node.operands[0])
    return [node] if node.has_rows else []


class _Counts:
    """What terms are divided by, as functions of the inputs alone."""

    def __init__(self, inputs: list[Node], fixed: dict[Node, torch.Tensor]) -> None:
        self.sources = {read: read for read in inputs}
        self.sources |= {read: ir.constant(data) for read, data in fixed.items()}
        self.rebuilt = dict(self.sources)
        self.by_form: dict[Hashable, Node] = {}

    def of_inputs(self, node: Node) -> Node | None:
        """The same value without states, as one node for all that compute it in the same way."""
        behind = ir.reach([node]) - self.sources.keys()
        if any(each.op in ("read", "result", "dropout") for each in behind):
            return None
        return self._rebuild(node)

    def _rebuild(self, node: Node) -> Node:
        if node not in self.rebuilt:
            operands = list(map(self._rebuild, node.operands))
            data = None if node.data is None else node.data.numpy().tobytes()
            form = (node.op, node.syntax, node.shape, node.element, data, *operands)
            copy = replace(node, operands=operands, site=None, name=None)
            self.rebuilt[node] = self.by_form.setdefault(form, copy)
        return self.rebuilt[node]

    def of_term(self, term: Node) -> Node | None:
        if term.op == "cross_entropy":
            counted = compare("ne", Value.of(term.operands[1]), IGNORED_LABEL)
            return self.of_inputs(counted.reduce("sum", counted.labels).tensor)
        if term.op != "div" or term.shape:
            return None
        total, divisor = term.operands
        count = _unguarded(divisor)
        if not (_sums_rows(total) and _sums_rows(count)):
            return None
        # A micro-batch may weigh nothing only if it then has nothing to add.
        masks = set(map(self.of_inputs, _factors(total))) & set(
            map(self.of_inputs, _factors(count))
        )
        return self.of_inputs(ir.cast(count, Element.FLOAT) if masks - {None} else divisor)


def weigh(loss: Node, inputs: list[Node], fixed: dict[Node, torch.Tensor]) -> Node | None:
    """The count that all terms of the loss are divided by, if there is one.

    `fixed` has the values of the buffers that never change, such as the weights of classes.
    """
    terms = _terms(loss)
    counts = set(map(_Counts(inputs, fixed).of_term, terms))
    count = counts.pop() if len(counts) == 1 else None
    if count is None:
        return None
    # A micro-batch of weight 0 still needs a finite gradient.
    for term in terms:
        if term.op == "div":
            divisor = Value.of(term.operands[1])
            term.operands[1] = where(compare("eq", divisor, 0), 1, divisor).tensor
    return Value.of(count).apply("abs").tensor


def grows_with_rows(loss: Node) -> bool:
    return any(map(_is_sum, _terms(loss)))
