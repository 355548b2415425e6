"""Optimizers, schedules and batches, on an MLP."""

from pathlib import Path
from typing import Any

import pytest
import reference
import torch
from harness import changed, failure, train
from jobs import ADAMW, MOMENTUM, SGD, check, data_of, mlp_job, zero
from safetensors.torch import load_file, save_file

OPTIMIZERS = {
    "sgd": SGD,
    "momentum": MOMENTUM,
    "nesterov": MOMENTUM | {"momentum": 0.8, "nesterov": True},
    "adam-l2": ADAMW | {"name": "adam", "beta1": 0.8, "beta2": 0.9},
    "adamw": ADAMW | {"exclude_from_weight_decay": ["bias"]},
    "l1-l2": SGD | {"l1": 0.01, "weight_decay": 0.05, "exclude_from_weight_decay": ["layers.2"]},
    "global-norm-clip": SGD | {"clip": {"global_norm": 0.1}, "weight_decay": 0.1},
    "norm-clip": SGD | {"clip": {"norm": 0.1}},
    "value-clip": SGD | {"clip": {"value": 0.02}},
    "warm-up": SGD | {"schedule": {"warmup_steps": 4}},
    "cosine": SGD | {"schedule": {"name": "cosine", "warmup_steps": 2, "min_learning_rate": 0.01}},
    "late-linear": SGD
    | {
        "schedule": {
            "name": "linear",
            "decay_start": 2,
            "decay_steps": 2,
            "min_learning_rate": 0.02,
        }
    },
}

UNUSED_PARAMETER = """
train.input @x : tensor<?x7xf32>
train.state parameter @layers.0.weight : tensor<3x7xf32> = #train.loaded
train.state parameter @unused : tensor<5xf32> = #train.loaded
func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x7xf32>
  %w = train.read @layers.0.weight : tensor<3x7xf32>
  %y = train.linear %x, %w : (tensor<?x7xf32>, tensor<3x7xf32>) -> tensor<?x3xf32>
  %loss = train.mean %y over [0, 1] : (tensor<?x3xf32>) -> tensor<f32>
  return %loss : tensor<f32>
}
"""


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_optimizer_matches_pytorch(name: str, tmp_path: Path) -> None:
    check(mlp_job(tmp_path) | {"optimizer": OPTIMIZERS[name]}, tmp_path)


@pytest.mark.parametrize(
    "settings",
    [
        {"activation": "relu", "loss": "mse"},
        {"activation": "gelu", "bias": [False, True, False, True]},
        {"activation": "none", "loss": "mean"},
    ],
    ids=lambda settings: settings["activation"],
)
def test_mlp_matches_pytorch(settings: dict[str, Any], tmp_path: Path) -> None:
    check(mlp_job(tmp_path, **settings), tmp_path)


def test_frozen_parameters_keep_their_bits(tmp_path: Path) -> None:
    job = changed(mlp_job(tmp_path), model={"frozen": ["layers.[01].*"]}, optimizer=ADAMW)
    name = "layers.1.weight"
    assert check(job, tmp_path).parameters()[name].equal(load_file(job["model"]["weights"])[name])


def test_short_last_batch_neither_repeats_nor_drops_a_row(tmp_path: Path) -> None:
    job = mlp_job(tmp_path, rows=10) | {
        "train": {"epochs": 2, "batch_size": 8, "micro_batch_size": 2},
        "parallel": {"data": 2},
    }
    assert check(job, tmp_path).column("epoch") == [1, 1, 2, 2]


@pytest.mark.parametrize("stage", [0, 1, 2, 3])
def test_unused_parameter_is_not_decayed(stage: int, tmp_path: Path) -> None:
    job = changed(mlp_job(tmp_path), parallel={"data": 2}, optimizer=ADAMW, strategy=zero(stage))
    used, unused = {"layers.0.weight": torch.randn(3, 7)}, {"unused": torch.randn(5)}
    save_file(used, tmp_path / "used.safetensors")
    save_file(used | unused, tmp_path / "all.safetensors")
    (tmp_path / "model.mlir").write_text(UNUSED_PARAMETER)

    model = {"ir": str(tmp_path / "model.mlir")}
    assert "model.mlir:3:1" in failure(job | {"model": model}, tmp_path)
    run = train(job | {"model": model | {"weights": str(tmp_path / "all.safetensors")}}, tmp_path)
    actual = run.parameters()
    assert actual.pop("unused").equal(unused["unused"])
    same = {"mlp": {"sizes": [7, 3], "loss": "mean"}, "weights": tmp_path / "used.safetensors"}
    reference.assert_close(actual, reference.run(job | {"model": same}).parameters)


def test_held_out_loss_is_that_of_the_last_rows(tmp_path: Path) -> None:
    job = mlp_job(tmp_path, rows=43)
    run = train(changed(job, data={"eval_fraction": 0.25}, train={"eval_every": 4}), tmp_path)
    last = {name: rows[-10:] for name, rows in load_file(job["data"]["tensors"]).items()}
    after = changed(
        job,
        model={"weights": run.export() / "model.safetensors"},
        data=data_of(tmp_path, **last),
        train={"steps": 1, "batch_size": 10},
    )
    assert len(run.column("eval_loss")) == 2
    reference.assert_close(run.column("eval_loss")[-1:], reference.run(after).losses)


def test_non_finite_loss_stops_the_job_at_its_step(tmp_path: Path) -> None:
    job = mlp_job(tmp_path, activation="none", loss="mse")
    x = torch.randn(24, 7)
    x[20] = 1e30
    job["data"] = data_of(tmp_path, x=x, y=torch.randn(24, 3))
    assert "step 3" in failure(job, tmp_path, status=1)


def test_mlp_weighs_micro_batches_by_their_labelled_rows(tmp_path: Path) -> None:
    job = mlp_job(tmp_path)
    labels = torch.tensor([0, -100, -100, -100, 1, 1, 0, 2])
    job["data"] = data_of(tmp_path, x=torch.randn(8, 7), y=labels)
    whole, halves = (train(changed(job, train={"micro_batch_size": n}), tmp_path) for n in (8, 4))
    assert halves.column("loss") == pytest.approx(whole.column("loss"), rel=1e-5)


def test_parameters_ruined_by_the_last_step_are_not_saved(tmp_path: Path) -> None:
    optimizer = {"learning_rate": 3e38, "weight_decay": 100}
    job = changed(mlp_job(tmp_path), train={"steps": 1}, optimizer=optimizer)
    assert "is non-finite; try a lower" in failure(job, tmp_path, status=1)
    assert not list(tmp_path.rglob("step-1*"))
