"""Loops and branches whose course differs between two ranks."""

from pathlib import Path

import pytest
import reference
import torch
from harness import Job, changed, failure, train
from jobs import MODELS, SGD, check, data_of, zero
from safetensors.torch import save_file

RECOMPUTE = {"recompute": {"checkpoints": ["after"]}}


def looping_job(model: str, parameters: str, trips: list[int], scratch: Path) -> Job:
    """Each row is a micro-batch, and has its own trip count. `parameters` have a letter each."""
    torch.manual_seed(0)
    save_file({name: torch.randn(8, 8) / 3 for name in parameters}, scratch / "weights.safetensors")
    return {
        "model": {"ir": str(MODELS / model), "weights": str(scratch / "weights.safetensors")},
        "data": data_of(scratch, x=torch.randn(len(trips), 8), trips=torch.tensor(trips)),
        "train": {"epochs": 2, "batch_size": 2, "micro_batch_size": 1},
        "optimizer": SGD,
        "parallel": {"data": 2},
    }


def nested_job(scratch: Path) -> Job:
    job = looping_job("nested.mlir", "wv", [3, 1, 0, 2, 1, 0, 3], scratch)
    return changed(job, train={"batch_size": 4})


@pytest.mark.parametrize("stage", [0, 3])
def test_ranks_have_trip_counts_of_their_own(stage: int, tmp_path: Path) -> None:
    check(
        looping_job("trips.mlir", "w", [1, 3, 0, 2], tmp_path) | {"strategy": zero(stage)}, tmp_path
    )


def test_tensor_ranks_communicate_inside_loops_and_branches(tmp_path: Path) -> None:
    job = changed(nested_job(tmp_path), model={"split": {"w": 0, "v": 1}}, parallel={"tensor": 2})
    check(job | {"strategy": zero(3)}, tmp_path)


def test_loop_past_its_limit_stops_every_rank(tmp_path: Path) -> None:
    message = failure(looping_job("trips.mlir", "w", [1, 3, 0, 4], tmp_path), tmp_path, status=1)
    assert all(part in message for part in ("refine", "max_trips"))


def test_nested_control_flow(tmp_path: Path) -> None:
    job = nested_job(tmp_path)
    reference.assert_identical(
        check(job, tmp_path), train(changed(job, strategy=RECOMPUTE), tmp_path)
    )


@pytest.mark.parametrize(
    ("amp", "tolerance"),
    [({"dtype": "bfloat16"}, 0.05), ({"use_pure_fp16": True, "init_loss_scaling": 128}, 0.01)],
    ids=["bf16-O1", "fp16-O2"],
)
def test_nested_control_flow_under_amp(amp: Job, tolerance: float, tmp_path: Path) -> None:
    job = changed(nested_job(tmp_path), strategy={"amp": amp})
    run = train(job, tmp_path)
    reference.assert_near(run, job, tolerance)
    reference.assert_identical(run, train(changed(job, strategy=RECOMPUTE), tmp_path))
