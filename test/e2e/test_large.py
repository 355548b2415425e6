"""Tensors with more elements than 32 bits can count."""

import re
from pathlib import Path

import pytest
import torch
from harness import changed, train
from safetensors.torch import save_file

ROWS, LENGTH, VOCABULARY = 43, 1024, 50257
LOGITS_BYTES = 4 * ROWS * LENGTH * VOCABULARY


def available_bytes() -> int:
    (kilobytes,) = re.findall(r"MemAvailable:\s+(\d+)", Path("/proc/meminfo").read_text())
    return 1024 * int(kilobytes)


@pytest.mark.skipif(available_bytes() < 1.5 * LOGITS_BYTES, reason="needs 13 GB of free memory")
def test_last_of_many_equal_sequences_trains_like_one_alone(tmp_path: Path) -> None:
    ids = torch.randint(VOCABULARY, (1, LENGTH + 1), generator=torch.Generator().manual_seed(0))
    labels = torch.full((ROWS, LENGTH + 1), -100)
    labels[-1] = ids
    save_file({"input_ids": ids}, tmp_path / "one.safetensors")
    save_file({"input_ids": ids.repeat(ROWS, 1), "labels": labels}, tmp_path / "many.safetensors")
    config = {"model_type": "gpt2", "n_layer": 1, "n_head": 1, "n_embd": 4}
    config |= {"attn_pdrop": 0, "embd_pdrop": 0, "resid_pdrop": 0, "initializer_range": 0.5}
    job = {
        "model": {"config": config | {"vocab_size": VOCABULARY, "n_positions": LENGTH}},
        "data": {"tensors": str(tmp_path / "one.safetensors"), "shuffle": False},
        "train": {"steps": 1, "batch_size": 1},
        "checkpoint": False,
    }

    one = train(job, tmp_path)
    data = {"tensors": str(tmp_path / "many.safetensors")}
    many = train(changed(job, data=data, train={"batch_size": ROWS}), tmp_path)
    assert LOGITS_BYTES < many.planned_bytes() < 1.05 * LOGITS_BYTES
    for metric in ("loss", "grad_norm"):
        assert many.column(metric) == pytest.approx(one.column(metric), rel=1e-5)
