"""LARS, LAMB, DGC, LocalSGD's period and the 2:4 masks, from their formulas, for reference.py."""

import itertools
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

type Settings = dict[str, Any]

# The 90 ways to keep two of each row and of each column of a block.
PAIRS = [row for row in itertools.product((0, 1), repeat=4) if sum(row) == 2]
BLOCKS = torch.tensor(list(itertools.product(PAIRS, repeat=4)), dtype=torch.float64)
PATTERNS = BLOCKS[(BLOCKS.sum(1) == 2).all(1)]


def unless_excluded(name: str, settings: Settings, key: str, default: float) -> float:
    excluded = any(part in name for part in settings.get("exclude_from_weight_decay", []))
    return 0 if excluded else settings.get(key, default)


class Lars:
    def __init__(self, name: str, value: Tensor, settings: Settings, optimizer: Settings) -> None:
        self.value, self.velocity, self.settings = value, torch.zeros_like(value), settings
        self.decay = unless_excluded(name, settings, "lars_weight_decay", 0.0005)
        self.momentum = optimizer.get("momentum", 0.9)

    def step(self, gradient: Tensor, rate: float) -> None:
        size, slope = float(self.value.norm()), float(gradient.norm())
        if min(self.decay, size, slope) > 0:
            rate *= self.settings.get("lars_coeff", 0.001) * size
            rate /= slope + self.decay * size + self.settings.get("epsilon", 0)
        self.velocity = self.momentum * self.velocity + rate * (gradient + self.decay * self.value)
        self.value -= self.velocity


class Lamb:
    def __init__(self, name: str, value: Tensor, settings: Settings, optimizer: Settings) -> None:
        self.value, self.optimizer, self.count = value, optimizer, 0
        self.mean = self.square = torch.zeros_like(value)
        self.decay = unless_excluded(name, settings, "lamb_weight_decay", 0.01)

    def step(self, gradient: Tensor, rate: float) -> None:
        beta1, beta2 = self.optimizer.get("beta1", 0.9), self.optimizer.get("beta2", 0.999)
        self.count += 1
        self.mean = beta1 * self.mean + (1 - beta1) * gradient
        self.square = beta2 * self.square + (1 - beta2) * gradient**2
        spread = (self.square / (1 - beta2**self.count)).sqrt() + self.optimizer.get(
            "epsilon", 1e-8
        )
        direction = self.mean / (1 - beta1**self.count) / spread + self.decay * self.value
        size, length = float(self.value.norm()), float(direction.norm())
        self.value -= rate * (size / length if min(self.decay, size, length) > 0 else 1) * direction


def entries_to_send(dgc: Settings, elements: int, step: int) -> int | None:
    """None while the exchange is dense. Steps count from 1."""
    since = step - 1 - dgc.get("rampup_begin_step", 0)
    if since < 0 or elements < dgc.get("min_elements", 16384):
        return None
    levels = dgc.get("sparsity", [0.999])
    level = levels[min(since * len(levels) // dgc.get("rampup_step", 1), len(levels) - 1)]
    return max(1, int(np.float32(elements) * (1 - np.float32(level))))


def compress(
    gradient: Tensor, velocity: Tensor, residual: Tensor, count: int, optimizer: Settings
) -> Tensor:
    """What one rank sends. The velocity and the residual change in place."""
    momentum = optimizer.get("momentum", 0.9)
    if optimizer.get("nesterov"):
        residual += velocity.add_(gradient).mul_(momentum) + gradient
    else:
        residual += velocity.mul_(momentum).add_(gradient)
    chosen = residual.abs().flatten().argsort(descending=True, stable=True)[:count]
    sent = torch.zeros_like(residual).put_(chosen, residual.take(chosen))
    velocity.view(-1)[chosen] = residual.view(-1)[chosen] = 0
    return sent


class SyncClock:
    """Says after which steps LocalSGD averages."""

    def __init__(self, settings: Settings, adaptive: bool) -> None:
        self.adaptive, self.begin, self.last = adaptive, settings.get("begin_step", 1), 0
        self.first_period = self.period = settings.get("init_k_steps" if adaptive else "k_steps", 1)
        self.first_ratio = math.nan

    def is_due(self, step: int, loss: float, rate: float) -> bool:
        if step == 1:
            self.first_ratio = loss / rate
        if step > self.begin and step - self.last != self.period:
            return False
        self.last = step
        if self.adaptive and step > self.begin:
            period = math.sqrt(loss / rate / self.first_ratio * self.first_period)
            self.period = min(16, max(1, math.ceil(period)))
        return True


def greedy_block(sizes: Tensor) -> Tensor:
    kept = np.zeros((4, 4))
    for place in sizes.flatten().argsort(descending=True).tolist():
        row, column = divmod(place, 4)
        kept[row, column] = kept[row].sum() < 2 and kept[:, column].sum() < 2
    return torch.from_numpy(kept)


def sparsity_mask(weight: Tensor, algorithm: str) -> Tensor:
    """For a weight of [out, in]."""
    outputs, inputs = weight.shape
    sizes = functional.pad(weight.abs(), (0, -inputs % 4, 0, -outputs % 4))
    blocks = sizes.unfold(0, 4, 4).unfold(1, 4, 4).flatten(0, 1)
    if algorithm == "mask_1d":
        kept = torch.zeros_like(blocks).scatter(2, blocks.topk(2).indices, 1)
    elif algorithm == "mask_2d_greedy":
        kept = torch.stack([greedy_block(block) for block in blocks])
    else:
        kept = PATTERNS[torch.einsum("bij,pij->bp", blocks, PATTERNS).argmax(1)]
    grid = kept.reshape(len(sizes) // 4, -1, 4, 4)
    return grid.transpose(1, 2).reshape(sizes.shape)[:outputs, :inputs]
