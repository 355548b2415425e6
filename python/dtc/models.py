"""The model library."""

import os
from collections.abc import Sequence
from typing import Literal

from dtc import _native
from dtc._convert import Settings, to_json
from dtc._native import Model

__all__ = ["from_config", "from_pretrained", "mlp"]


def mlp(
    sizes: Sequence[int] = (32, 64, 256, 2),
    *,
    activation: Literal["tanh", "relu", "gelu", "none"] = "tanh",
    bias: bool | Sequence[bool] = True,
    loss: Literal["cross_entropy", "mse", "mean"] = "cross_entropy",
) -> Model:
    """A multilayer perceptron. `sizes` has the input's width, then each layer's.

    It takes `x`, and `y` unless the loss is the mean. Its parameters are `layers.N.weight` and
    `layers.N.bias`, and start as those of PyTorch's nn.Linear do.
    """
    return _native._mlp(sizes, activation, [bias] if isinstance(bias, bool) else bias, loss)


def from_config(config: Settings, sequence_length: int) -> Model:
    """A language model with new weights, from Hugging Face's keys.

    It takes `input_ids` and `labels`, both unshifted and with `sequence_length` + 1 tokens a row.
    """
    return _native._from_config(to_json(config, "config"), sequence_length)


def from_pretrained(
    folder_or_name: str | os.PathLike[str], sequence_length: int, *, config: Settings | None = None
) -> Model:
    """Like `from_config`, with the config and weights of a Hugging Face folder or of a model in the
    local hub cache. `config` replaces some of its keys."""
    overrides = to_json(config, "config") if config else ""
    return _native._from_pretrained(os.fspath(folder_or_name), sequence_length, overrides)
