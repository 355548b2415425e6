"""Prints the seconds that PyTorch takes for each step of a packed GPT-2 job, as a JSON list.

usage: torch_peer.py JOB eager|compile DEVICE
"""

from __future__ import annotations

import json
import sys
import time
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.project = nn.Linear(width, 3 * width)
        self.mix = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 4 * width),
            nn.GELU("tanh"),
            nn.Linear(4 * width, width),
        )

    def forward(self, x: Tensor) -> Tensor:
        parts = self.project(self.norm(x)).unflatten(-1, (3, self.heads, -1))
        query, key, value = parts.permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.mix(attended.transpose(1, 2).flatten(2))
        result: Tensor = x + self.mlp(x)
        return result


class Gpt(nn.Module):
    def __init__(self, config: dict[str, int]) -> None:
        super().__init__()
        width = config["n_embd"]
        self.tokens = nn.Parameter(0.02 * torch.randn(config["vocab_size"], width))
        self.positions = nn.Parameter(0.02 * torch.randn(config["n_positions"], width))
        blocks = (Block(width, config["n_head"]) for _ in range(config["n_layer"]))
        self.body = nn.Sequential(*blocks, nn.LayerNorm(width))

    def forward(self, rows: Tensor) -> Tensor:
        x = functional.embedding(rows[:, :-1], self.tokens) + self.positions[: rows.shape[1] - 1]
        logits = functional.linear(self.body(x), self.tokens)
        return functional.cross_entropy(logits.flatten(0, 1), rows[:, 1:].flatten())


def main(job_file: str, mode: str, device: str) -> None:
    job = json.loads(Path(job_file).read_text())
    config = job["model"]["config"]
    model = Gpt(config).to(device)
    loss_of = torch.compile(model) if mode == "compile" else model
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
    shape = (job["train"]["batch_size"], job["data"]["sequence_length"] + 1)
    seconds = []
    # As in dtc, a step's time includes copying its rows and reading its loss.
    for _ in range(job["train"]["steps"]):
        start = time.perf_counter()
        with torch.autocast(device, torch.bfloat16):
            loss = loss_of(torch.randint(config["vocab_size"], shape).to(device))
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        loss.item()
        seconds.append(time.perf_counter() - start)
    print(json.dumps(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
