"""Matrix products."""

import string
from collections.abc import Hashable

from dtc._torch import ir
from dtc._torch.ir import ROWS, Element, Node, holds_rows
from dtc._torch.ops.table import rule
from dtc._torch.value import Frame, Labels, Operand, Part, Value, apart


def contract(a: Value, a_labels: Labels, b: Value, b_labels: Labels, labels: Labels) -> Value:
    """The product, summed over the axes that `labels` lacks."""
    frame = Frame((a.float(), a_labels), (b.float(), b_labels))
    summed = [label for label in frame.parts if label not in labels]
    every = frame.stored(frame.parts, whole=summed)
    sides: list[list[Part]] = []
    for strides in frame.strides:
        own = [part for part in every if part in strides or part.label in summed]
        sides.append(sorted(own, key=lambda part: (part.size != ROWS, -strides.get(part, 0))))
    left, right = sides
    kept = [part for part in dict.fromkeys(left + right) if part.label in labels]
    kept.sort(key=lambda part: (part.size != ROWS, not (part in left and part in right)))
    letters = dict(zip(every, string.ascii_letters, strict=False))
    lhs, rhs, result = ("".join(map(letters.__getitem__, each)) for each in (left, right, kept))
    tensor = Node(
        "matmul",
        [frame.operand(0, apart(left)), frame.operand(1, apart(right))],
        tuple(part.size for part in kept),
        Element.FLOAT,
        f'"{lhs},{rhs}->{result}" {{0}}, {{1}}',
    )
    return frame.result(tensor, apart(kept), labels)


@rule("linear")
def linear(x: Value, weight: Value, bias: Value | None = None) -> Value:
    fits = weight.rank == 2 and not any(map(holds_rows, weight.shape))
    if not fits or (bias and bias.shape != weight.shape[:1]):
        product = linear(x, weight) if fits else matmul(x, weight.move(0, -1))
        return product + bias if bias else product
    frame = Frame((x.float(), x.labels))
    groups = apart(frame.stored(x.labels[:-1]))
    operand = frame.operand(0, [*groups, frame.parts[x.rank - 1]])
    outputs, inputs = weight.axes
    in_out = bool(outputs and inputs) and 0 < outputs[0].stride < inputs[0].stride
    weights = [weight.move(0, 1) if in_out else weight, *([bias] if bias else [])]
    tensor = Node(
        "linear",
        [operand, *(each.float().dense() for each in weights)],
        (*operand.shape[:-1], weight.shape[0]),
        Element.FLOAT,
        ir.listed(1 + len(weights)) + " in_out" * in_out,
    )
    return frame.result(tensor, [*groups, frame.define(x.rank - 1, weight.shape[0])], x.labels)


@rule("matmul", "mm", "bmm", "mv", "dot")
def matmul(a: Value, b: Value) -> Value:
    if b.rank == 2 and not any(map(holds_rows, b.shape)):
        return linear(a, b.move(0, 1))
    rows, columns = ["row"] * (a.rank > 1), ["column"] * (b.rank > 1)
    batch = range(2 - max(a.rank, b.rank), 0)
    a_labels = [*range(2 - a.rank, 0), *rows, "inner"]
    b_labels = [*range(2 - b.rank, 0), "inner", *columns]
    return contract(a, a_labels, b, b_labels, [*batch, *rows, *columns])


@rule("addmm", "baddbmm", "addmv")
def _add_product(addend: Value, a: Value, b: Value, *, beta: Operand, alpha: Operand) -> Value:
    if b.rank == 2 and beta == 1 and alpha == 1:
        return linear(a, b.move(0, 1), addend)
    product = matmul(a, b) * alpha
    return product if beta == 0 else product + addend * beta


@rule("bilinear")
def _bilinear(a: Value, b: Value, weight: Value, bias: Value | None) -> Value:
    product = _einsum("...i,oij,...j->...o", [a, weight, b])
    return product + bias if bias else product


def _labels_of(term: str, rank: int) -> list[Hashable]:
    """The axes of an ellipsis count from its end, as broadcasting does."""
    before, ellipsis, after = term.partition("...")
    return [*before, *range(len(before + after) - rank if ellipsis else 0, 0), *after]


@rule("einsum")
def _einsum(equation: str, values: list[Value]) -> Value:
    given, arrow, wanted = equation.replace(" ", "").partition("->")
    terms = [
        _labels_of(*each) for each in zip(given.split(","), (x.rank for x in values), strict=True)
    ]
    if any(len(set(term)) != len(term) for term in terms):
        raise ir.UnsupportedError("an operand repeats a letter")
    if not arrow:
        wanted = "..." + "".join(sorted(c for c in given if c.isalpha() and given.count(c) == 1))
    broadcast = len({label for term in terms for label in term if isinstance(label, int)})
    result = _labels_of(wanted, len(wanted.replace("...", "")) + broadcast)

    product, labels = values[0], terms[0]
    for index in range(1, len(values)):
        needed = set(result).union(*terms[index + 1 :])
        kept = [label for label in dict.fromkeys(labels + terms[index]) if label in needed]
        product, labels = contract(product, labels, values[index], terms[index], kept), kept
    product = product.reduce("sum", [i for i, label in enumerate(labels) if label not in result])
    return product.permute(map([label for label in labels if label in result].index, result))
