"""What a job means, in PyTorch and Transformers, in fp64, with PyTorch's own optimizers.

It covers jobs on tensors that bring their weights, do not shuffle, and have no dropout.
"""

import fnmatch
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from harness import Job, Run, Tensors
from safetensors.torch import load_file
from torch.nn import functional
from transformers import AutoModelForCausalLM

type Loss = Callable[[Tensors], torch.Tensor]

ACTIVATIONS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "tanh": torch.tanh,
    "relu": torch.relu,
    "gelu": functional.gelu,
    "none": torch.clone,
}


def load_mlp(model: dict[str, Any]) -> tuple[Tensors, Loss]:
    settings = model["mlp"]
    parameters = {name: value.double() for name, value in load_file(model["weights"]).items()}

    def loss(batch: Tensors) -> torch.Tensor:
        x = batch["x"].double()
        for i in range(len(settings["sizes"]) - 1):
            x = ACTIVATIONS[settings.get("activation", "tanh")](x) if i > 0 else x
            x = x @ parameters[f"layers.{i}.weight"].T + parameters.get(f"layers.{i}.bias", 0)
        if settings.get("loss") == "mean":
            return x.mean()
        if settings.get("loss") == "mse":
            return functional.mse_loss(x, batch["y"].double())
        return functional.cross_entropy(x, batch["y"])

    return parameters, loss


def load_language_model(model: dict[str, Any]) -> tuple[Tensors, Loss]:
    overrides = model.get("config", {})
    network = AutoModelForCausalLM.from_pretrained(
        model["pretrained"], dtype=torch.float64, **overrides
    )

    def loss(batch: Tensors) -> torch.Tensor:
        logits = network(batch["input_ids"][:, :-1]).logits.flatten(0, 1)
        labels = batch.get("labels", batch["input_ids"])[:, 1:].flatten()
        total = functional.cross_entropy(logits, labels, reduction="sum")
        return total / (labels != -100).sum().clamp(min=1)

    return dict(network.named_parameters()), loss


def batches(job: Job) -> Iterator[Tensors]:
    tensors, settings = load_file(job["data"]["tensors"]), job["train"]
    pieces = zip(
        *(torch.split(rows, settings["batch_size"]) for rows in tensors.values()), strict=True
    )
    epoch = [dict(zip(tensors, piece, strict=True)) for piece in pieces]
    steps = settings.get("steps") or settings["epochs"] * len(epoch)
    return itertools.islice(itertools.cycle(epoch), steps)


def learning_rate(job: Job, step: int) -> float:
    peak: float = job["optimizer"]["learning_rate"]
    schedule = job["optimizer"].get("schedule", {})
    warmup: int = schedule.get("warmup_steps", 0)
    if step <= warmup:
        return peak * step / warmup
    if schedule.get("name", "constant") == "constant":
        return peak
    start = schedule.get("decay_start", warmup)
    done = min(
        max((step - start) / schedule.get("decay_steps", job["train"]["steps"] - start), 0), 1
    )
    left = 1 - done if schedule["name"] == "linear" else (1 + math.cos(math.pi * done)) / 2
    floor = schedule.get("min_learning_rate", 0)
    return float(floor + (peak - floor) * left)


def make_optimizer(settings: dict[str, Any], parameters: Tensors) -> torch.optim.Optimizer:
    """Each parameter has a group of its own, which also holds its `l1`."""
    name = settings["name"]
    decays = {
        "weight_decay": settings.get("weight_decay", 0.01 if name == "adamw" else 0),
        "l1": settings.get("l1", 0),
    }
    excluded = settings.get("exclude_from_weight_decay", [])
    groups = [
        {"params": [value]}
        | (dict.fromkeys(decays, 0) if any(part in key for part in excluded) else decays)
        for key, value in parameters.items()
    ]
    if name in ("sgd", "momentum"):
        momentum = settings.get("momentum", 0.9) if name == "momentum" else 0
        return torch.optim.SGD(groups, momentum=momentum, nesterov=settings.get("nesterov", False))
    betas = settings.get("beta1", 0.9), settings.get("beta2", 0.999)
    adam = torch.optim.AdamW if name == "adamw" else torch.optim.Adam
    return adam(groups, betas=betas, eps=settings.get("epsilon", 1e-8))


def norm(*tensors: torch.Tensor) -> float:
    return math.sqrt(sum(float(tensor.square().sum()) for tensor in tensors))


def clipped(gradient: torch.Tensor, clip: dict[str, float], global_norm: float) -> torch.Tensor:
    if "value" in clip:
        return gradient.clamp(-clip["value"], clip["value"])
    if "norm" in clip:
        return gradient * clip["norm"] / max(norm(gradient), clip["norm"])
    if "global_norm" in clip:
        return gradient * clip["global_norm"] / max(global_norm, clip["global_norm"])
    return gradient


@dataclass
class Result:
    parameters: Tensors
    losses: list[float] = field(default_factory=list)
    gradient_norms: list[float] = field(default_factory=list)
    rates: list[float] = field(default_factory=list)


def run(job: Job) -> Result:
    model = job["model"]
    parameters, loss_of = load_mlp(model) if "mlp" in model else load_language_model(model)
    trained = {
        name: value.requires_grad_()
        for name, value in parameters.items()
        if not any(fnmatch.fnmatch(name, pattern) for pattern in model.get("frozen", []))
    }
    optimizer, result = make_optimizer(job["optimizer"], trained), Result(parameters)
    for step, batch in enumerate(batches(job), start=1):
        loss = loss_of(batch)
        gradients = torch.autograd.grad(loss, list(trained.values()))
        result.losses.append(loss.item())
        result.gradient_norms.append(norm(*gradients))
        result.rates.append(learning_rate(job, step))
        for group, gradient in zip(optimizer.param_groups, gradients, strict=True):
            (value,) = group["params"]
            value.grad = clipped(gradient, job["optimizer"].get("clip", {}), norm(*gradients))
            value.grad += group["l1"] * value.detach().sign()
            group["lr"] = result.rates[-1]
        optimizer.step()
    return result


def assert_close(actual: object, expected: object, tolerance: float = 1e-5) -> None:
    torch.testing.assert_close(
        actual, expected, rtol=tolerance, atol=tolerance / 5, check_dtype=False
    )


def assert_matches(actual: Run, job: Job) -> None:
    expected = run(job)
    assert_close(actual.column("loss"), expected.losses)
    assert_close(actual.column("grad_norm"), expected.gradient_norms, tolerance=1e-4)
    assert_close(actual.column("learning_rate"), expected.rates)
    assert_close(actual.parameters(), expected.parameters)
