"""scaled_dot_product_attention."""

import math
from collections.abc import Hashable
from dataclasses import replace

import torch

from dtc._torch import ir
from dtc._torch.ir import ROWS, Element, Node, holds_rows
from dtc._torch.ops.layers import dropout, softmax
from dtc._torch.ops.products import matmul
from dtc._torch.ops.table import rule
from dtc._torch.value import Frame, Value, compare, constant, resized, where


def _additive(mask: Value) -> Value:
    if mask.element != Element.BOOL:
        return mask
    if mask.tensor.data is None:
        return where(mask, 0.0, -math.inf)
    return replace(mask, tensor=ir.constant(torch.where(mask.tensor.data, 0.0, -math.inf)))


def _fixed_pattern(mask: Value, queries: int, keys: int) -> str | None:
    """Whether an additive mask is known to hide `nothing`, or just the `future`."""
    if not mask.is_constant or not all(map(mask.repeats_along, mask.labels[:-2])):
        return None
    data = mask.expand((*mask.shape[:-2], queries, keys)).data()[(0,) * (mask.rank - 2)]
    if not data.any():
        return "nothing"
    future = torch.ones(queries, keys, dtype=torch.bool).triu(1)
    # Transformers hides with the lowest float.
    if queries == keys and not data[~future].any() and (data[future] < -1e30).all():
        return "future"
    return None


def _by_products(
    query: Value, key: Value, value: Value, mask: Value | None, rate: float, scale: float
) -> Value:
    scores = matmul(query, key.move(-1, -2)) * scale
    if mask is None:
        return matmul(dropout(softmax(scores, -1), rate), value)
    # A query that sees no key gives zeros.
    is_blind = compare("eq", mask.detach().reduce("max", [-1], keep=True), -math.inf)
    weights = where(is_blind, 0, softmax(scores + where(is_blind, 0, mask), -1))
    return matmul(dropout(weights, rate), value)


def _fused(query: Value, key: Value, value: Value, mask: Value | None, settings: str) -> Value:
    """All leading axes but the rows count as heads. Keys that repeat are not copied."""
    leading = range(2 - query.rank, 0)

    def labelled(x: Value, *last: Hashable) -> tuple[Value, list[Hashable]]:
        return x, [*range(2 - x.rank, 0), *last]

    operands = [
        labelled(query, "query", "size"),
        *(labelled(x, "key", "size") for x in (key, value)),
    ]
    frame = Frame(*operands, *([labelled(mask, "query", "key")] if mask else []))
    parts = [part for axis in leading for part in frame.parts[axis]]
    batch = [part for part in parts if part.size == ROWS]
    heads = [part for part in parts if part.size != ROWS]
    shared = list(heads)
    while shared and not any(shared[-1] in strides for strides in frame.strides[1:3]):
        shared.pop()
    queries, keys, size = map(frame.fixed, ("query", "key", "size"))

    groups = [batch, queries, heads, size]
    tensors = [frame.operand(0, groups)]
    tensors += [frame.operand(index, [batch, keys, shared, size]) for index in (1, 2)]
    if mask:
        varying = [
            axis if frame.strides[3].keys() & axis else [] for axis in (batch, heads, queries)
        ]
        tensors.append(frame.operand(3, [*varying, keys]))
    syntax = "{0}, {1}, {2}" + " mask {3}" * bool(mask) + settings
    op = Node("attention", tensors, (), Element.FLOAT, syntax)
    shape = tensors[0].shape
    output, _ = op.output(shape), op.output((shape[0], shape[2], shape[1]))
    return frame.result(output, groups, [*leading, "query", "size"])


def _with_heads(x: Value, heads: int) -> Value:
    groups = x.unsqueeze(-3)
    groups = groups.expand(resized(groups.shape, groups.rank - 3, heads // x.shape[-3]))
    return groups.reshape(resized(x.shape, x.rank - 3, heads))


@rule("scaled_dot_product_attention", lazy=True)
def _attention(
    query: Value,
    key: Value,
    value: Value,
    mask: Value | None,
    rate: float,
    causal: bool,
    *,
    scale: float | None,
    enable_gqa: bool,
) -> Value:
    scale = 1 / math.sqrt(query.shape[-1]) if scale is None else scale
    if enable_gqa:
        key, value = (_with_heads(x, query.shape[-3]) for x in (key, value))
    queries, keys = query.shape[-2], key.shape[-2]
    if holds_rows(queries) or holds_rows(keys):
        raise ir.UnsupportedError(
            "it attends across the rows of the batch; is batch_first missing?"
        )
    if mask:
        mask = _additive(mask.reshape((1,) * (2 - mask.rank) + mask.shape))
        if pattern := _fixed_pattern(mask, queries, keys):
            mask, causal = None, causal or pattern == "future"

    fuses = (
        key.shape[-1] == value.shape[-1]
        and query.rank >= max(key.rank, value.rank)
        and not (mask and mask.tensor.trained)
        and rate < 1
    )
    if causal and not (fuses and queries == keys):
        visible = _additive(constant(torch.ones(queries, keys, dtype=torch.bool).tril()))
        mask, causal = mask + visible if mask else visible, False
    if not fuses:
        return _by_products(query, key, value, mask, rate, scale)
    settings = (
        f" scale {ir.real(scale)}" + " causal" * causal + f" dropout {ir.real(rate)}" * (rate > 0)
    )
    return _fused(query, key, value, mask, settings)
