"""`dtc check` passes sound jobs, and names the faults that test/plugins plants."""

import re
import shutil
from pathlib import Path

import pytest
import torch
from harness import BIN, ROOT, Job, changed, dtc, train, train_file, write_job
from jobs import GPT2, MOMENTUM, data_of, language_job, mlp_job, zero

PLUGIN = BIN / "dtc-faults.so"
# With the usual epsilon, Adam makes a whole step of any rounding in a gradient that is really zero.
CLIPPED_ADAM = {"name": "adamw", "learning_rate": 0.01, "clip": {"global_norm": 0.01}}
FP16 = {"dtype": "float16", "init_loss_scaling": 2.0**22, "decr_every_n_nan_or_inf": 1}


def check(job: Job, scratch: Path, *flags: object, status: int = 0) -> dict[str, str]:
    """The report's lines by their labels, and its first line as "verdict"."""
    verdict, *lines = dtc(
        "check", write_job(job, scratch), *flags, status=status
    ).stdout.splitlines()
    report = {"verdict": verdict}
    for line in lines:
        label = line[:14].strip()
        report[label] = report.get(label, "") + line[14:]
    return report


def plant(job: Job, scratch: Path, passes: str, status: int = 1) -> dict[str, str]:
    return check(job, scratch, "--plugin", PLUGIN, "--pass", passes, status=status)


def values_in(report: dict[str, str]) -> tuple[float, float]:
    match = re.match(r"(\S+) on rank \d+, but (\S+) ", report["values"])
    assert match
    return float(match[1]), float(match[2])


def spirals(scratch: Path) -> Job:
    torch.manual_seed(0)
    return {
        "model": {"ir": str(shutil.copy(ROOT / "examples/spirals/model.mlir", scratch))},
        "data": data_of(scratch, points=torch.randn(30, 2), classes=torch.randint(3, (30,))),
        "train": {"batch_size": 4},
        "optimizer": CLIPPED_ADAM,
    }


def line_of(text: str, job: Job) -> str:
    path = Path(job["model"]["ir"])
    lines = path.read_text().splitlines()
    return f"{path}:{next(i for i, line in enumerate(lines, 1) if text in line)}:"


def test_sound_layout_passes_and_leaves_nothing(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    job = language_job(tmp_path, GPT2 | {"attn_pdrop": 0.1, "resid_pdrop": 0.1})
    strategy = zero(3) | {"amp": True, "recompute": True}
    job = changed(job, parallel={"data": 2, "tensor": 2}, strategy=strategy)
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "empty"))
    report = check(job | {"optimizer": CLIPPED_ADAM}, tmp_path)
    assert report["verdict"] == "The job agrees with its serial run, over 3 steps on 4 ranks."
    assert report["gradients"].startswith("within rounding; the furthest is gradient of 'transf")
    assert not list((tmp_path / "empty").iterdir())


def test_gradient_that_is_really_zero_is_no_alarm(tmp_path: Path) -> None:
    job = changed(spirals(tmp_path), parallel={"tensor": 2}, model={"split": {"gate": 1}})
    # A softmax ignores what is added to all its inputs.
    path = Path(job["model"]["ir"])
    path.write_text(
        path.read_text()
        .replace("  func.func", "  train.state parameter @shift : tensor<f32> = 0.5\n  func.func")
        .replace(
            "    %loss = train.cross_entropy %logits,",
            """    %shift = train.read @shift : tensor<f32>
    %shifts = train.broadcast %shift to [] : (tensor<f32>) -> tensor<?x3xf32>
    %shifted = train.add %logits, %shifts : tensor<?x3xf32>
    %loss = train.cross_entropy %shifted,""",
        )
    )
    report = check(job, tmp_path)
    assert "really zero is: gradient of 'shift'" in report["note"]
    assert "shift" not in report["gradients"]


def test_automatic_layout_is_chosen_and_then_checked(tmp_path: Path) -> None:
    report = check(mlp_job(tmp_path) | {"parallel": {"devices": 2}}, tmp_path, "--steps", 1)
    assert report["verdict"] == "The job agrees with its serial run, over 1 step on 2 ranks."


@pytest.mark.parametrize(
    ("strategy", "note"),
    [
        ({"dgc": {"min_elements": 20, "sparsity": [0.8]}, "asp": True}, "dgc depends"),
        ({"localsgd": {"k_steps": 4}, "amp": FP16 | {"decr_ratio": 0.001}}, "step 1 overflowed"),
    ],
    ids=["dgc", "localsgd"],
)
def test_serial_run_keeps_the_replicas_that_a_strategy_needs(
    strategy: Job, note: str, tmp_path: Path
) -> None:
    job = mlp_job(tmp_path, rows=29) | {"optimizer": MOMENTUM, "strategy": strategy}
    report = check(changed(job, parallel={"data": 2, "pipeline": 2}), tmp_path)
    assert "so the serial run has all 2 too" in report["note"] and note in report["note"]


def test_gradient_scaled_twice_shows_under_adam_with_clipping(tmp_path: Path) -> None:
    job = changed(spirals(tmp_path), strategy={"amp": True, "recompute": True})
    report = plant(job, tmp_path, "step:cse,fault-scale-gradient{of=gate},canonicalize")
    assert report["verdict"] == "The job differs from its serial run at step 1."
    assert report["first in"].startswith("gradient of 'gate', element [")
    actual, expected = values_in(report)
    assert actual == pytest.approx(2 * expected)
    assert report["source"].startswith(line_of("%mixed =", job))
    assert report["pass"] == "fault-scale-gradient{of=gate}, from --pass step"


def test_dropped_reduction_is_traced_to_its_activation(tmp_path: Path) -> None:
    job = changed(language_job(tmp_path, GPT2), parallel={"tensor": 2})
    report = plant(job, tmp_path, "stage:fault-drop-reduction{axis=tensor in=forward number=3}")
    assert "activation" in report["first in"] and report["then in"].startswith("loss")
    assert re.search(r"job.yaml:\d+: model.pretrained: linear in layers.1$", report["source"])
    assert report["pass"].startswith("fault-drop-reduction")


def test_wrong_shard_offset(tmp_path: Path) -> None:
    job = changed(spirals(tmp_path), parallel={"data": 2}, strategy=zero(2))
    report = plant(job, tmp_path, "stage:fault-shift-shard")
    assert report["first in"].startswith("gradient of 'gate', element [")
    row = int(re.findall(r"\[(\d+),", report["first in"])[0])
    assert f"on rank {row // 32}," in report["values"]
    assert report["source"].startswith(line_of("%mixed =", job))
    assert report["pass"] == "fault-shift-shard, from --pass stage"


@pytest.mark.parametrize(
    ("after", "blamed"),
    [("dtc-fuse", "dtc-fuse"), ("dtc-verify-communication", "generated code or the runtime")],
)
def test_fault_in_lowering(after: str, blamed: str, tmp_path: Path) -> None:
    report = plant(mlp_job(tmp_path), tmp_path, f"stage:fault-bypass{{op=tanh after={after}}}")
    assert report["pass"].endswith(blamed)


def test_trusted_pass_joins_the_serial_run_and_training(tmp_path: Path) -> None:
    job = mlp_job(tmp_path)
    flags = ("--plugin", PLUGIN, "--pass", "step:fault-scale-gradient")
    assert "agrees" in check(job, tmp_path, *flags, "--trust-passes")["verdict"]
    doubled = train_file(write_job(job, tmp_path), tmp_path, *flags)
    assert doubled.column("grad_norm")[0] == 2 * train(job, tmp_path).column("grad_norm")[0]


def test_bad_input(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    path = write_job(mlp_job(tmp_path), tmp_path)
    for flags, message in [
        (["--pass", "cse"], "--pass cse: expected PHASE:PIPELINE"),
        (["--pass", "step:cse,absent"], "'absent' does not refer to a registered pass"),
        (["--pass", "step:dtc-clip{limt=1}"], "no such option limt"),
        (["--pass", "step:dtc-clip{limit=x}"], "failed to add `dtc-clip` with options `limit=x`"),
        (["--pass", "model:dtc-autodiff"], "--pass model:dtc-autodiff: "),
        (["--plugin", "absent.so"], "absent.so: cannot open the plugin"),
        (["--plugin", path], "is not an MLIR pass plugin"),
        (
            ["--plugin", PLUGIN, "--plugin", shutil.copy(PLUGIN, tmp_path / "copy.so")],
            "copy.so: cannot register its passes",
        ),
        (["--trust-passes"], "--trust-passes requires --pass"),
        (["--set", "parallel={data: 128, pipeline: 4}"], "512 ranks"),
        (
            ["--set", "strategy.amp={dtype: float16, init_loss_scaling: 1e30}"],
            "every step overflowed",
        ),
    ]:
        assert message in dtc("check", path, *flags, status=2).stderr
    monkeypatch.setenv("TMPDIR", str(tmp_path / "absent"))
    assert "Set TMPDIR" in dtc("check", path, status=2).stderr
    monkeypatch.setenv("DTC_MEMORY", "1KiB")
    assert "too large to check here" in dtc("check", path, status=2).stderr
