"""The state of examples/ema under each strategy, the replay of dumps, and refused plugins."""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest
from harness import BIN, Job, Run, changed, dtc, execute, write_job
from jobs import ADAMW, GPT2, language_job, mlp_job, zero
from safetensors.numpy import load_file
from transformers import AutoModelForCausalLM

PLUGIN = BIN / "ema.so"
DECAY = 0.75
EMA = ("--plugin", PLUGIN, "--pass", f"step:ema{{decay={DECAY}}}")

type Arrays = dict[str, np.ndarray]


def train(job: Job, scratch: Path, *flags: object) -> str:
    """Goes on with the run in `scratch`, if there is one, and saves after each step."""
    path = write_job(changed(job, checkpoint={"every": 1}), scratch)
    result = dtc("train", path, "--out", scratch / "run", "--resume", "--threads", 1, *flags)
    return result.stdout + result.stderr


def export(scratch: Path, step: int, *flags: str) -> Arrays:
    checkpoint = scratch / "run" / "checkpoints" / f"step-{step}"
    dtc("export", checkpoint, "--to", scratch / "export", "--force", *flags)
    return load_file(scratch / "export" / "model.safetensors")


def assert_averaged(scratch: Path, start: Arrays, steps: list[int]) -> None:
    """The state after the last of these steps is the average of `start` and their weights."""
    average = {name: value.astype(np.float64) for name, value in start.items()}
    for step in steps:
        for name, weight in export(scratch, step).items():
            average[name] = DECAY * average[name] + (1 - DECAY) * weight
    actual = export(scratch, steps[-1], "--state", "ema")
    assert actual.keys() == average.keys()
    for name, value in actual.items():
        np.testing.assert_allclose(value, average[name], atol=1e-6, err_msg=name)


@pytest.mark.parametrize(
    ("parallel", "strategy"),
    [
        ({"data": 3}, zero(3, offload=True) | {"amp": {"level": "O2"}}),
        ({"tensor": 2, "pipeline": 2}, {}),
        (
            {"data": 2, "pipeline": 2},
            zero(1)
            | {
                "amp": {
                    "init_loss_scaling": 2.0**20,
                    "decr_every_n_nan_or_inf": 1,
                    "decr_ratio": 2.0**-6,
                }
            },
        ),
    ],
)
def test_a_tied_language_model_is_averaged(parallel: Job, strategy: Job, tmp_path: Path) -> None:
    job = language_job(tmp_path, GPT2) | {"parallel": parallel, "strategy": strategy}
    train(changed(job, model={"frozen": ["*.ln_1.*"]}, train={"steps": 4}), tmp_path, *EMA)
    skipped = Run(tmp_path / "run").column("skipped")
    assert any(skipped) == ("init_loss_scaling" in strategy.get("amp", {}))
    updates = [step for step in range(1, 5) if not (skipped and skipped[step - 1])]
    assert_averaged(tmp_path, load_file(tmp_path / "source" / "model.safetensors"), updates)
    _, report = AutoModelForCausalLM.from_pretrained(tmp_path / "export", output_loading_info=True)
    assert not any(report.values())


def test_resuming_adds_keeps_and_drops_the_average(tmp_path: Path) -> None:
    def until(step: int, **sections: Job) -> Job:
        return changed(job, train={"steps": step}, **sections)

    job = mlp_job(tmp_path) | {"optimizer": ADAMW}
    train(until(1), tmp_path)
    notes = train(until(2, parallel={"data": 2}, strategy=zero(3)), tmp_path, *EMA)
    assert "starts afresh: ema (as a copy of the parameters)" in notes
    assert "afresh" not in train(until(4, parallel={"pipeline": 2}), tmp_path, *EMA)
    assert_averaged(tmp_path, export(tmp_path, 1), [2, 3, 4])
    assert "has no use for: ema" in train(until(5), tmp_path)


def test_the_average_of_replicas_that_drift_is_that_of_their_mean(tmp_path: Path) -> None:
    job = changed(mlp_job(tmp_path), parallel={"data": 2}, strategy={"localsgd": {"k_steps": 3}})
    train(changed(job, train={"steps": 3}), tmp_path, *EMA)
    assert_averaged(tmp_path, load_file(tmp_path / "mlp.safetensors"), [1, 2, 3])


def test_the_average_of_pruned_weights_is_pruned(tmp_path: Path) -> None:
    train(changed(mlp_job(tmp_path), train={"steps": 2}, strategy={"asp": True}), tmp_path, *EMA)
    start = load_file(tmp_path / "mlp.safetensors")
    for name, mask in export(tmp_path, 2, "--state", "mask").items():
        assert not mask.all()
        start[name] = start[name] * mask
    assert_averaged(tmp_path, start, [1, 2])


def test_each_dump_replays_to_the_next(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    job = changed(
        mlp_job(tmp_path),
        model={"frozen": ["layers.[1,'].bias"]},
        optimizer={"learning_rate": 1 / 3, "exclude_from_weight_decay": ["bias", "s, t", "a\nb"]},
        parallel={"data": 2, "pipeline": 2},
        strategy=zero(3) | {"amp": {"dtype": "float16"}, "recompute": {"memory_budget": "1GiB"}},
    )
    folder = tmp_path / "ir"
    stale = folder / "stage2" / "00-stage.mlir"
    stale.parent.mkdir(parents=True)
    stale.write_text("// dtc: from an earlier dump")
    passes = ["--pass=step:ema{decay=0.123456789}", "--pass=stage:cse"]
    dtc("compile", write_job(job, tmp_path), "--dump-ir", folder, "--plugin", PLUGIN, *passes)
    assert not stale.parent.exists()

    for series in (folder, folder / "stage1"):
        monkeypatch.chdir(series)
        dumps = [file.read_text().split("\n", 1) for file in sorted(series.glob("*.mlir"))]
        assert len(dumps) > 10
        for (heading, _), (_, expected) in itertools.pairwise(dumps):
            arguments = heading.partition("dtc-opt")[2]
            replayed = execute("bash", "-c", f'"$0" {arguments}', BIN / "dtc-opt").stdout
            assert replayed.strip() == expected.strip(), heading


def test_a_plugin_that_does_not_fit_is_refused(tmp_path: Path) -> None:
    def patched(name: str, old: bytes, new: bytes) -> Path:
        contents, count = re.subn(old, new, PLUGIN.read_bytes())
        assert count > 0
        (tmp_path / name).write_bytes(contents)
        return tmp_path / name

    (tmp_path / "cut.so").write_bytes(PLUGIN.read_bytes()[:20_000])
    job = write_job(mlp_job(tmp_path), tmp_path)
    for plugins, message in [
        ([patched("old.so", rb"\+[0-9a-f]{12}\0", b"+000000000000\0")], "build the plugin again"),
        ([patched("odd.so", b"declareShadow", b"declareAbsent")], "undefined symbol"),
        ([PLUGIN, patched("twin.so", b"Keeps a", b"Holds a")], "cannot register its passes"),
        ([tmp_path / "cut.so"], "is not an MLIR pass plugin"),
        ([tmp_path], "it is not a file"),
    ]:
        for command, flag in [(["dtc", "plan"], "--plugin"), (["dtc-opt"], "--load-pass-plugin")]:
            flags = [f"{flag}={plugin}" for plugin in plugins]
            error = execute(BIN / command[0], *command[1:], job, *flags, status=2).stderr
            assert f"{plugins[-1]}: " in error
            assert message in error
