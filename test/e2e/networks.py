"""The models of the tests, in PyTorch and Transformers, in fp64."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from harness import Tensors
from safetensors.torch import load_file
from torch.nn import functional
from transformers import AutoModelForCausalLM

ACTIVATIONS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "tanh": torch.tanh,
    "relu": torch.relu,
    "gelu": functional.gelu,
    "none": torch.clone,
}


@dataclass
class Network:
    parameters: Tensors
    loss: Callable[[Tensors], torch.Tensor]
    weight: Callable[[Tensors], int] = lambda batch: len(batch["x"])


def mlp(settings: dict[str, Any], parameters: Tensors, batch: Tensors) -> torch.Tensor:
    x = batch["x"].double()
    for i in range(len(settings["sizes"]) - 1):
        x = ACTIVATIONS[settings.get("activation", "tanh")](x) if i > 0 else x
        x = x @ parameters[f"layers.{i}.weight"].T + parameters.get(f"layers.{i}.bias", 0)
    if settings.get("loss") == "mean":
        return x.mean()
    if settings.get("loss") == "mse":
        return functional.mse_loss(x, batch["y"].double())
    return functional.cross_entropy(x, batch["y"])


def strategy_example(parameters: Tensors, batch: Tensors) -> torch.Tensor:
    x = batch["x"].double()
    for i in range(len(parameters) // 2):
        x = (x.tanh() if i > 0 else x) @ parameters[f"fc_{i}.w_0"] + parameters[f"fc_{i}.b_0"]
    return functional.cross_entropy(x, batch["y"])


def boundary(parameters: Tensors, batch: Tensors) -> torch.Tensor:
    return (batch["x"].double() @ parameters["fc_0.w_0"] @ parameters["fc_1.w_0"]).mean()


def trips(parameters: Tensors, batch: Tensors) -> torch.Tensor:
    x = batch["x"].double()
    for _ in range(batch["trips"].max()):
        x = (x @ parameters["w"].T).tanh()
    return x.square().mean()


def nested(parameters: Tensors, batch: Tensors) -> torch.Tensor:
    x = batch["x"].double()
    h = x @ parameters["v"].T
    for left in range(batch["trips"].max(), 0, -1):
        if left > 1:
            for _ in range(left):
                h = (h @ parameters["w"].T).tanh()
        else:
            h = h @ parameters["v"].T + x
    return h.tanh().square().mean()


IR_MODELS = {
    "strategy/model.mlir": strategy_example,
    "strategy/pipeline.mlir": strategy_example,
    "strategy/boundary.mlir": boundary,
    "models/trips.mlir": trips,
    "models/nested.mlir": nested,
}


def load_language_model(model: dict[str, Any]) -> Network:
    overrides = model.get("config", {})
    network = AutoModelForCausalLM.from_pretrained(
        model["pretrained"], dtype=torch.float64, **overrides
    )

    def labels(batch: Tensors) -> torch.Tensor:
        return batch.get("labels", batch["input_ids"])[:, 1:].flatten()

    def tokens(batch: Tensors) -> int:
        return int((labels(batch) != -100).sum())

    def loss(batch: Tensors) -> torch.Tensor:
        logits = network(batch["input_ids"][:, :-1]).logits.flatten(0, 1)
        total = functional.cross_entropy(logits, labels(batch), reduction="sum")
        return total / max(1, tokens(batch))

    return Network(dict(network.named_parameters()), loss, tokens)


def load(model: dict[str, Any]) -> Network:
    """A new copy of a job's model."""
    if "pretrained" in model:
        return load_language_model(model)
    parameters = {name: value.double() for name, value in load_file(model["weights"]).items()}
    if "mlp" in model:
        return Network(parameters, partial(mlp, model["mlp"], parameters))
    (loss,) = (loss for file, loss in IR_MODELS.items() if Path(model["ir"]).match(file))
    return Network(parameters, partial(loss, parameters))
