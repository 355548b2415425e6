"""The pack runs away from where it was made, on the stand-ins."""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path
from types import SimpleNamespace

import first_hour
import make
import pytest

HERE = Path(__file__).resolve().parent
BIN = Path(os.environ.get("DTC_BIN", HERE.parents[2] / "build" / "bin"))


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("pack")
    subprocess.run([sys.executable, HERE / "make.py", "--tiny", scratch / "pack.tgz"], check=True)
    with tarfile.open(scratch / "pack.tgz") as archive:
        archive.extractall(scratch, filter="data")
    return scratch / make.NAME


def report_of(pack, out, *flags, status):
    simulate = [HERE.parent / "simulate", "--libraries", BIN.parent / "standins", "--gpus", "1"]
    command = [*simulate, sys.executable, pack / "first_hour.py", "--out", out, *flags]
    assert subprocess.run(command, env={"PATH": "/usr/bin:/bin"}).returncode == status
    return (out / "report.md").read_text()


def test_every_check_runs_and_none_is_timed(pack, tmp_path):
    report = report_of(pack, tmp_path, status=0)
    assert report.startswith("# dtc on simulated")
    assert report.count("| skipped | the GPU is simulated") == report.count("| skipped") == 5
    assert "tokens/s" not in report


def test_a_wrong_loss_fails_its_check_and_no_other(pack, tmp_path):
    expected = pack / "expected" / "fp32.jsonl"
    first, *rest = right = expected.read_text().splitlines()
    line = json.loads(first)
    expected.write_text("\n".join([json.dumps(line | {"loss": 1.001 * line["loss"]}), *rest]))
    report = report_of(pack, tmp_path, "--only", "Small GPT", status=1)
    expected.write_text("\n".join(right))
    assert "in fp32 | FAILED" in report
    assert "in bf16 | passed" in report


def test_the_arithmetic_of_a_speed(tmp_path, monkeypatch):
    (tmp_path / "jobs").mkdir()
    (tmp_path / "jobs" / "timed.json").write_text(json.dumps(make.gpt_job(make.GPT2_124M, 0)))
    monkeypatch.setattr(first_hour, "PACK", tmp_path)
    # 123.5M weights in products and the attention make 854 MFLOP a token.
    text = first_hour.describe_speed(SimpleNamespace(gpu="A100", is_simulated=False), [9, 0.1, 0.1])
    assert text == "100.0 ms a step, 163,840 tokens/s, 140 TFLOP/s, MFU 44.9%"


@pytest.mark.parametrize("loss", [None, 0.1, 20])
def test_a_wrong_job_has_no_speed(loss, tmp_path, monkeypatch):
    (tmp_path / "jobs").mkdir()
    (tmp_path / "jobs" / "timed.json").write_text(json.dumps(make.gpt_job(make.GPT2_124M, 0)))
    monkeypatch.setattr(first_hour, "PACK", tmp_path)
    right = {"loss": 10.98, "grad_norm": 3}
    first_hour.require_sane([right])
    with pytest.raises(first_hour.FailedError, match=r"near 10\.8"):
        first_hour.require_sane([right, right | {"loss": loss}])
