"""Random graphs, cut wherever they can be, compute what they do on one stage.

They are a tenth of DTC_RANDOM_MODELS. A failure names the model's file and the command to repeat.
"""

import random
import re
from collections import defaultdict

import pytest
from test_random_models import CLIPS, OPTIMIZERS, RECOMPUTE, SEEDS, check, run

SCHEDULES = ["FThenB", "1F1B", "interleaved chunks=2", "zero_bubble"]


def interpret(seed, folder, settings):
    """The numbers of each metric and state, from every rank that has them."""
    passes = [f"--dtc-default={settings}", "--dtc-interpret=steps=2 states", "-o", folder / "out"]
    printed = check(seed, folder, [str(word) for word in passes])
    values = defaultdict(list)
    for step, name, text in re.findall(r"^step (\d+).*?: (.+?) = (.+)$", printed, re.MULTILINE):
        values[step, name].append([float(number) for number in re.findall(r"[^][, ]+", text)])
    return values


def most_parts(seed, folder):
    refusal = run(seed, folder, ["--dtc-assign-stages=stages=4096"]).stderr
    return int(re.search(r"can be at most (\d+)", refusal)[1])


@pytest.mark.parametrize("seed", SEEDS[::10])
def test_stages_change_nothing(seed, tmp_path):
    draw, parts = random.Random(seed), most_parts(seed, tmp_path)
    if parts == 1:
        pytest.skip("only one op has parameters")
    schedule = draw.choice([name for name in SCHEDULES if parts >= 4 or "chunks" not in name])
    stages = draw.randint(2, min(4, parts // 2 if "chunks" in schedule else parts))
    serial = (
        f"{draw.choice(OPTIMIZERS)} {draw.choice(CLIPS)} learning-rate=0.1 seed={seed} "
        f"batch-size={draw.randint(2, 9)} micro-batch-size={draw.randint(1, 3)}"
    )
    layout = (
        f"stages={stages} schedule-mode={schedule} {draw.choice(RECOMPUTE)} "
        f"{draw.choice(['', '', f'replicas=2 zero={draw.randint(0, 3)}'])}"
    )
    expected = interpret(seed, tmp_path, serial)
    actual = interpret(seed, tmp_path, f"{serial} {layout}")
    assert ("2", "loss") in expected
    for key, (numbers,) in expected.items():
        assert actual[key], (key, layout)
        for own in actual[key]:
            assert own == pytest.approx(numbers, rel=1e-3, abs=1e-5), (key, serial, layout)
