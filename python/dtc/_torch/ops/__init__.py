"""A rule for each ATen op that dtc takes directly. PyTorch decomposes the others into these."""

from dtc._torch.ops import (  # noqa: F401
    attention,
    indexing,
    layers,
    losses,
    pointwise,
    products,
    recurrent,
    reductions,
    shaping,
    windows,
)
from dtc._torch.ops.table import Kind, rule_for

__all__ = ["Kind", "rule_for"]
