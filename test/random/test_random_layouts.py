"""Random models, layouts and strategies, on up to 8 real ranks, against their serial runs.

DTC_RANDOM_LAYOUTS sets how many. A draw whose strategies conflict must be refused, and is then
counted as skipped. A failure names the job's file.
"""

import json
import math
import os
import random
import subprocess
from pathlib import Path

import numpy as np
import pytest
from layered_model import LayeredModel
from safetensors.numpy import load_file, save_file

BIN = Path(os.environ.get("DTC_BIN", Path(__file__).parents[2] / "build" / "bin"))
SEEDS = range(int(os.environ.get("DTC_RANDOM_LAYOUTS", "24")))
MAX_RANKS = 8
RIVALS = [{"lars", "lamb", "dgc"}, {"dgc", "localsgd", "adaptive_localsgd", "sharding"}]
# These see which replica had which rows, so their reference keeps the replicas.
PER_REPLICA = {"dgc", "localsgd", "adaptive_localsgd"}
NO_ARITHMETIC = {"sharding", "pipeline", "recompute"}


def draw_mesh(chance):
    while True:
        mesh = {
            axis: chance.choice([1, 1, 2, 2, 2, 3, 4]) for axis in ("data", "tensor", "pipeline")
        }
        if 1 < math.prod(mesh.values()) <= MAX_RANKS:
            return mesh | {"sequence": chance.random() < 0.5}


def draw_strategy(chance, replicas):
    mode = chance.choice(["FThenB", "1F1B", "interleaved", "zero_bubble"])
    sharding = {
        "stage": chance.randint(1, 3),
        "sharding_degree": chance.choice([replicas, replicas, math.gcd(replicas, 2)]),
        "segment_broadcast_MB": chance.choice([0.0002, 0.002, 32]),
        "offload": chance.random() < 0.2,
    }
    amp = {"level": chance.choice(["O1", "O2"]), "main_grad": chance.random() < 0.8}
    amp |= chance.choice([{"dtype": "bfloat16"}, {"dtype": "float16", "init_loss_scaling": 16}])
    options = [
        (1.0, "pipeline", {"schedule_mode": mode}),
        (0.5, "sharding", sharding),
        (0.3, "recompute", {"enable_offload": chance.random() < 0.3}),
        (0.2, "amp", amp),
        (0.12, "asp", True),
        (0.1, "lars", {"lars_coeff": 0.1}),
        (0.1, "lamb", True),
        (0.08, "dgc", {"rampup_begin_step": 1, "sparsity": [0.7], "min_elements": 8}),
        (0.06, "localsgd", {"k_steps": 2}),
        (0.04, "adaptive_localsgd", {"init_k_steps": 2}),
    ]
    return {name: keys for share, name, keys in options if chance.random() < share}


def draw_optimizer(chance, strategy):
    name = chance.choice(["sgd", "momentum", "adamw"])
    if strategy.keys() & RIVALS[0]:
        name = "adam" if "lamb" in strategy else "momentum"
    clip = chance.choice([{}, {"global_norm": 0.1}, {"norm": 0.05}, {"value": 0.05}])
    # Adam's usual epsilon would blow up the rounding error of a gradient that is really zero.
    epsilon = {"epsilon": 0.1} if name.startswith("adam") else {}
    return {"name": name, "learning_rate": 0.02, "clip": clip} | epsilon


def draw_splits(chance, model):
    """Mostly none, so that inference chooses. Otherwise any, however foolish."""
    splits = {}
    share = chance.choice([0, 0, 0.2, 0.8])
    for name, shape in model.shapes.items():
        if shape and chance.random() < share:
            dimension = chance.randrange(len(shape))
            groups = math.gcd(shape[dimension], chance.choice([1, 1, 2, 3]))
            splits[name] = {"dimension": dimension, "groups": groups}
    return splits


def draw_job(seed, folder):
    chance = random.Random(seed)
    mesh = draw_mesh(chance)
    model = LayeredModel(seed, layers=2 * mesh["pipeline"] + chance.randint(0, 1))
    mesh["tensor"] = math.gcd(mesh["tensor"], *model.key_heads)
    strategy = draw_strategy(chance, mesh["data"])
    batch = chance.randint(mesh["data"], 9)
    (folder / "model.mlir").write_text(model.source)
    # The third step is often short.
    save_file(model.rows(2 * batch + chance.randint(1, batch)), folder / "rows.safetensors")
    save_file(model.rows(2), folder / "eval.safetensors")
    return {
        "model": {"ir": "model.mlir", "split": draw_splits(chance, model)},
        "data": {"tensors": "rows.safetensors", "eval": "eval.safetensors"},
        "train": {
            "steps": 3,
            "batch_size": batch,
            "micro_batch_size": chance.randint(1, min(3, batch)),
            "seed": seed,
        },
        "optimizer": draw_optimizer(chance, strategy),
        "parallel": mesh,
        "strategy": strategy,
    }


def serial(job):
    replicas = job["parallel"]["data"] if job["strategy"].keys() & PER_REPLICA else 1
    strategy = {name: keys for name, keys in job["strategy"].items() if name not in NO_ARITHMETIC}
    return job | {"parallel": {"data": replicas}, "strategy": strategy}


def dtc(*arguments, status=0):
    command = [str(word) for word in (BIN / "dtc", *arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == status, f"{' '.join(command)}\n{result.stderr}"
    return result.stderr


def train(job, run, status=0):
    run.with_suffix(".json").write_text(json.dumps(job))
    return dtc("train", run.with_suffix(".json"), "--out", run, "--threads", 1, status=status)


def outcome(job, run):
    train(job, run)
    dtc("export", run, "--to", run / "export")
    lines = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    columns = {
        key: np.array([line[key] for line in lines if key in line])
        for key in ("loss", "grad_norm", "eval_loss")
    }
    return columns | load_file(run / "export" / "model.safetensors")


@pytest.mark.parametrize("seed", SEEDS)
def test_layout_matches_the_serial_run(seed, tmp_path):
    job = draw_job(seed, tmp_path)
    if any(len(rivals & job["strategy"].keys()) > 1 for rivals in RIVALS):
        assert "cannot be given with strategy." in train(job, tmp_path / "refused", status=2)
        pytest.skip("the strategies conflict, and were refused")

    actual, expected = outcome(job, tmp_path / "spread"), outcome(serial(job), tmp_path / "serial")
    amp = job["strategy"].get("amp", {})
    tolerance = {"bfloat16": 2**-5, "float16": 2**-8}.get(amp.get("dtype"), 2e-5)
    assert actual.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_allclose(
            actual[name],
            value,
            rtol=0,
            atol=tolerance * max(np.abs(value).max(), 0.1),
            equal_nan=False,
            err_msg=f"{name} of {tmp_path / 'spread.json'}",
        )
