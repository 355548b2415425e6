"""Random models and jobs go through every check pass.

DTC_RANDOM_MODELS sets how many. A failure names the model's file and the command to repeat.
"""

import math
import os
import random
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from random_model import RandomModel

BIN = Path(os.environ.get("DTC_BIN", Path(__file__).parents[2] / "build" / "bin"))
SEEDS = range(int(os.environ.get("DTC_RANDOM_MODELS", "60")))

# Adam's usual epsilon would blow up the rounding error of a gradient that is really zero.
OPTIMIZERS = [
    "optimizer=sgd l1=0.01 schedule=linear decay-steps=5",
    "optimizer=momentum weight-decay=0.01",
    "optimizer=momentum nesterov=true schedule=cosine warmup-steps=1 decay-start=1 decay-steps=4",
    "optimizer=adamw epsilon=0.1 weight-decay=0.1",
]
CLIPS = [
    "clip=none",
    "clip=global_norm clip-limit=0.1",
    "clip=norm clip-limit=0.05",
    "clip=value clip-limit=0.05",
]
RECOMPUTE = ["", "", "recompute", "recompute recompute-offload"]


def with_splits(source, draw):
    """Most parameters get a split, however foolish."""

    def mark(found):
        shape = [int(size) for size in found[2].split("x")[:-1]]
        if not shape or draw.random() < 0.3:
            return found[0]
        dimension = draw.randrange(len(shape))
        groups = math.gcd(shape[dimension], draw.choice([1, 1, 2, 3]))
        return f"{found[1]} split {dimension} groups {groups} : tensor<{found[2]}>"

    return re.sub(r"(train.state \w+ @\S+) : tensor<(\w+)>", mark, source)


def run(seed, folder, passes):
    file = folder / f"model-{seed}.mlir"
    file.write_text(with_splits(RandomModel(seed).draw(), random.Random(seed)))
    command = [str(BIN / "dtc-opt"), str(file), *passes]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def check(seed, folder, passes):
    """Returns the module that the passes leave."""
    result = run(seed, folder, passes)
    assert result.returncode == 0, f"{shlex.join(result.args)}\n{result.stderr}"
    return result.stdout


def training_step(seed, replicas):
    draw = random.Random(seed)
    settings = f"{draw.choice(OPTIMIZERS)} {draw.choice(CLIPS)} learning-rate=0.1 seed={seed}"
    settings += f" {draw.choice(RECOMPUTE)}"
    return [
        f"--dtc-training-step=batch-size={draw.randint(replicas, 9)} {settings}",
        f"--dtc-data-parallel=replicas={replicas}",
        f"--dtc-schedule-micro-batches=size={draw.randint(0, 4)}",
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_gradients(seed, tmp_path):
    check(seed, tmp_path, ["--dtc-check-gradients=samples=3"])


@pytest.mark.parametrize("seed", SEEDS)
def test_lowering_keeps_the_meaning(seed, tmp_path):
    passes = training_step(seed, replicas=1 + seed % 3)
    check(seed, tmp_path, [*passes, "--dtc-check-meaning=pipeline=dtc-lower"])


@pytest.mark.parametrize("seed", SEEDS[::6])
def test_segments_keep_the_meaning(seed, tmp_path):
    draw = random.Random(-seed)
    replicas, degree = draw.choice([(2, 2), (3, 3), (4, 2)])
    stage, size = draw.randint(1, 3), draw.choice([1, 100, 1000])
    *placed, schedule = training_step(seed, replicas)
    shard = ["--dtc-localize", f"--dtc-shard=stage={stage} degree={degree}", "--dtc-localize"]
    lower = f"--dtc-check-meaning=pipeline=dtc-lower{{zero={stage} segment-bytes={size}}}"
    check(seed, tmp_path, [*placed, *shard, schedule, lower])


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_tensor_ranks_keep_the_meaning(seed, tmp_path):
    draw = random.Random(-seed)
    options = f"ranks={draw.randint(2, 4)} sequence={draw.randint(0, 1)}"
    step = training_step(seed, replicas=1)[0]
    result = run(
        seed, tmp_path, [step, f"--dtc-check-meaning=pipeline=dtc-tensor-parallel{{{options}}}"]
    )
    if "heads do not divide" in result.stderr:
        pytest.skip("the heads do not divide")
    assert result.returncode == 0, f"{shlex.join(result.args)}\n{result.stderr}"


@pytest.mark.parametrize("seed", SEEDS)
def test_compiled_code_agrees(seed, tmp_path):
    check(seed, tmp_path, [*training_step(seed, replicas=1), "--dtc-check-compiled"])


@pytest.mark.parametrize("seed", SEEDS)
def test_recompute_changes_no_bit(seed, tmp_path):
    gradients = ["--dtc-bound-indices", "--dtc-key-randomness", "--dtc-build-step=batch-size=5"]
    options = ["", "offload", "checkpoints=v1"][seed % 3]
    recompute = f"--dtc-check-meaning=pipeline=dtc-recompute{{{options}}} tolerance=0"
    check(seed, tmp_path, [*gradients, "--dtc-autodiff", recompute])


@pytest.mark.parametrize("seed", SEEDS[::4])
def test_budgets_are_met(seed, tmp_path):
    def planned_bytes(budget):
        options = f"batch-size=6 recompute recompute-budget={budget}"
        passes = [f"--dtc-training-step={options}", "--dtc-check-meaning=pipeline=dtc-lower"]
        return int(re.search(r"arena_bytes = (\d+)", check(seed, tmp_path, passes))[1])

    refusal = run(seed, tmp_path, ["--dtc-default=batch-size=6 recompute recompute-budget=1"])
    smallest = int(re.search(r"the planner reaches is (\d+) bytes", refusal.stderr)[1])
    assert planned_bytes(smallest) <= smallest
    between = (smallest + planned_bytes(2**40)) // 2
    assert planned_bytes(between) <= between
