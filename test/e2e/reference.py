"""What a job means, in fp64, with PyTorch's own optimizers where it has them.

It covers jobs on tensors that bring their weights, do not shuffle, and have no dropout. It leaves
out `amp`, and `recompute`, which must change nothing.
"""

import fnmatch
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import networks
import rewrites
import torch
from harness import Job, Run, Tensors
from rewrites import Settings
from safetensors.torch import load_file


def split(tensors: Tensors, size: int) -> list[Tensors]:
    pieces = zip(*(torch.split(rows, size) for rows in tensors.values()), strict=True)
    return [dict(zip(tensors, piece, strict=True)) for piece in pieces]


def batches(job: Job) -> Iterator[Tensors]:
    settings = job["train"]
    epoch = split(load_file(job["data"]["tensors"]), settings["batch_size"])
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


def strategies(job: Job) -> dict[str, Settings]:
    given = job.get("strategy", {})
    return {name: {} if keys is True else keys for name, keys in given.items()}


class Builtin:
    """One parameter under one of PyTorch's optimizers."""

    def __init__(self, name: str, value: torch.Tensor, settings: Settings) -> None:
        self.value = value
        self.optimizer: torch.optim.Optimizer
        if settings["name"] in ("sgd", "momentum"):
            momentum = settings.get("momentum", 0.9) if settings["name"] == "momentum" else 0
            nesterov = settings.get("nesterov", False)
            self.optimizer = torch.optim.SGD([value], momentum=momentum, nesterov=nesterov)
            return
        decay = rewrites.unless_excluded(name, settings, "weight_decay", 0.01)
        self.optimizer = torch.optim.AdamW(
            [value],
            betas=(settings.get("beta1", 0.9), settings.get("beta2", 0.999)),
            eps=settings.get("epsilon", 1e-8),
            weight_decay=decay if settings["name"] == "adamw" else 0,
        )

    def step(self, gradient: torch.Tensor, rate: float) -> None:
        self.value.grad, self.optimizer.param_groups[0]["lr"] = gradient.clone(), rate
        self.optimizer.step()

    def velocity(self) -> torch.Tensor:
        state: Tensors = self.optimizer.state[self.value]
        return state.setdefault("momentum_buffer", torch.zeros_like(self.value))


def norm(*tensors: torch.Tensor) -> float:
    return math.sqrt(sum(float(tensor.square().sum()) for tensor in tensors))


def clipped(gradients: Tensors, clip: Settings, others: float = 0, share: float = 1) -> Tensors:
    """`others` is the norm of what else counts in a global norm. `share` scales the limit."""
    if not clip:
        return gradients
    ((kind, limit),) = clip.items()
    limit *= share
    if kind == "value":
        return {name: g.clamp(-limit, limit) for name, g in gradients.items()}
    whole = math.hypot(norm(*gradients.values()), others)
    return {
        name: g * limit / max(norm(g) if kind == "norm" else whole, limit)
        for name, g in gradients.items()
    }


class Replica:
    """A copy of the model, with its optimizer's state."""

    def __init__(self, job: Job) -> None:
        self.network, self.optimizer = networks.load(job["model"]), job["optimizer"]
        self.strategy = strategies(job)
        frozen = job["model"].get("frozen", [])
        self.leaves = {
            name: value.requires_grad_()
            for name, value in self.network.parameters.items()
            if not any(fnmatch.fnmatch(name, pattern) for pattern in frozen)
        }
        self.values = {name: leaf.detach() for name, leaf in self.leaves.items()}
        self.rules = {name: self.make_rule(name, value) for name, value in self.values.items()}
        self.residuals = {name: torch.zeros_like(value) for name, value in self.values.items()}
        self.masks = self.make_masks(self.strategy["asp"]) if "asp" in self.strategy else {}
        self.prune()

    def make_rule(self, name: str, value: torch.Tensor) -> Builtin | rewrites.Lars | rewrites.Lamb:
        if "lars" in self.strategy:
            return rewrites.Lars(name, value, self.strategy["lars"], self.optimizer)
        if "lamb" in self.strategy:
            return rewrites.Lamb(name, value, self.strategy["lamb"], self.optimizer)
        return Builtin(name, value, self.optimizer)

    def make_masks(self, asp: Settings) -> Tensors:
        """For models whose every matrix is a linear layer's. Paddle's are [in, out]."""
        algorithm = asp.get("mask_algo", "mask_1d")
        return {
            name: rewrites.sparsity_mask(value.T, algorithm).T
            if name.endswith(".w_0")
            else rewrites.sparsity_mask(value, algorithm)
            for name, value in self.values.items()
            if value.ndim == 2 and not any(part in name for part in asp.get("exclude", []))
        }

    def prune(self) -> None:
        for name, mask in self.masks.items():
            self.values[name] *= mask

    def weighted_sums(self, micro_batches: list[Tensors]) -> tuple[float, int, Tensors]:
        """The loss, the weight and the gradients."""
        leaves = list(self.leaves.values())
        weights = [self.network.weight(batch) for batch in micro_batches]
        # A replica may have no rows, and a loop that never runs leaves its parameters unused.
        loss = torch.stack([0 * leaf.sum() for leaf in leaves]).sum()
        for batch, weight in zip(micro_batches, weights, strict=True):
            loss = loss + weight * self.network.loss(batch)
        gradients = torch.autograd.grad(loss, leaves)
        return loss.item(), sum(weights), dict(zip(self.leaves, gradients, strict=True))

    def regularized(self, name: str, gradient: torch.Tensor) -> torch.Tensor:
        l1 = rewrites.unless_excluded(name, self.optimizer, "l1", 0)
        l2 = rewrites.unless_excluded(name, self.optimizer, "weight_decay", 0)
        l2 = 0 if self.optimizer["name"] == "adamw" else l2
        return gradient + l1 * self.values[name].sign() + l2 * self.values[name]

    def update(self, gradients: Tensors, rate: float) -> None:
        for name, gradient in gradients.items():
            self.rules[name].step(self.regularized(name, gradient), rate)

    def compress(self, name: str, gradient: torch.Tensor, count: int) -> torch.Tensor:
        rule = self.rules[name]
        assert isinstance(rule, Builtin)
        gradient = self.regularized(name, gradient)
        return rewrites.compress(
            gradient, rule.velocity(), self.residuals[name], count, self.optimizer
        )


def scaled(tensors: Tensors, factor: float) -> Tensors:
    return {name: factor * tensor for name, tensor in tensors.items()}


def mean(parts: list[Tensors]) -> Tensors:
    return {name: torch.stack([part[name] for part in parts]).mean(0) for name in parts[0]}


def average(replicas: list[Replica]) -> None:
    for name, value in mean([replica.values for replica in replicas]).items():
        for replica in replicas:
            replica.values[name].copy_(value)


def update_with_dgc(job: Job, replicas: list[Replica], own: list[Tensors], step: int) -> None:
    dgc, clip = strategies(job)["dgc"], job["optimizer"].get("clip", {})
    rate, share = learning_rate(job, step), len(replicas) ** -0.5
    small = {n: g for n, g in mean(own).items() if g.numel() < dgc.get("min_elements", 16384)}
    large = [{n: g for n, g in gradients.items() if n not in small} for gradients in own]
    dense = clipped(small, clip, others=norm(*(g for part in large for g in part.values())))
    large = [clipped(part, clip, share * norm(*small.values()), share) for part in large]
    for name, gradient in mean(large).items():
        if (count := rewrites.entries_to_send(dgc, gradient.numel(), step)) is None:
            dense[name] = gradient
            continue
        sent = [
            r.compress(name, part[name], count) for r, part in zip(replicas, large, strict=True)
        ]
        for replica in replicas:
            replica.values[name] -= rate * torch.stack(sent).mean(0)
    for replica in replicas:
        replica.update(dense, rate)


@dataclass
class Result:
    parameters: Tensors
    first_parameters: Tensors
    losses: list[float] = field(default_factory=list)
    # Empty where replicas keep gradients of their own.
    gradient_norms: list[float] = field(default_factory=list)
    rates: list[float] = field(default_factory=list)
    synced_steps: list[int] = field(default_factory=list)


def run(job: Job) -> Result:
    strategy, clip = strategies(job), job["optimizer"].get("clip", {})
    count, merge = job.get("parallel", {}).get("data", 1), strategy.get("gradient_merge", {})
    k_steps = merge.get("k_steps", 1)
    size = job["train"].get("micro_batch_size", -(-job["train"]["batch_size"] // (count * k_steps)))
    gain = 1 if merge.get("avg", True) else k_steps
    local = strategy.get("localsgd", strategy.get("adaptive_localsgd"))
    clock = rewrites.SyncClock(local or {}, adaptive="adaptive_localsgd" in strategy)

    replicas = [Replica(job) for _ in range(count)]
    parameters = {name: value.detach() for name, value in replicas[0].network.parameters.items()}
    result = Result(parameters, {name: value.clone() for name, value in parameters.items()})
    for step, batch in enumerate(batches(job), start=1):
        pieces, rate = split(batch, size), learning_rate(job, step)
        losses, weights, sums = zip(
            *(replica.weighted_sums(pieces[r::count]) for r, replica in enumerate(replicas)),
            strict=True,
        )
        total = max(1, sum(weights))
        result.losses.append(sum(losses) / total)
        result.rates.append(rate)
        own = [scaled(part, gain * count / total) for part in sums]
        if local is not None:
            for replica, weight, part in zip(replicas, weights, sums, strict=True):
                replica.update(clipped(scaled(part, gain / max(1, weight)), clip), rate)
            if clock.is_due(step, result.losses[-1], rate):
                average(replicas)
                result.synced_steps.append(step)
        elif "dgc" in strategy:
            update_with_dgc(job, replicas, own, step)
        else:
            result.gradient_norms.append(norm(*mean(own).values()))
            for replica in replicas:
                replica.update(clipped(mean(own), clip), rate)
        for replica in replicas:
            replica.prune()
    if local is not None:
        average(replicas)
    return result


def assert_close(actual: object, expected: object, tolerance: float = 1e-5) -> None:
    torch.testing.assert_close(
        actual, expected, rtol=tolerance, atol=tolerance / 5, check_dtype=False
    )


def assert_identical(first: Run, second: Run) -> None:
    assert first.column("loss") == second.column("loss")
    assert_close(first.parameters(), second.parameters(), tolerance=0)


def assert_near(actual: Run, job: Job, tolerance: float) -> None:
    """For 16-bit runs: `tolerance` is a share of how far the reference's parameters move."""
    expected, ours = run(job), actual.parameters()
    miss, moved = (
        norm(*(other[name] - value for name, value in expected.parameters.items()))
        for other in (ours, expected.first_parameters)
    )
    assert 1e-5 < miss / moved < tolerance


def assert_matches(actual: Run, job: Job) -> None:
    expected = run(job)
    assert_close(actual.column("loss"), expected.losses)
    if expected.gradient_norms:
        assert_close(actual.column("grad_norm"), expected.gradient_norms, tolerance=1e-4)
    assert_close(actual.column("learning_rate"), expected.rates)
    assert_close(actual.parameters(), expected.parameters)
