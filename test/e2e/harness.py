"""Runs the programs in DTC_BIN (default: build/bin) on jobs, and reads what they write."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import yaml  # type: ignore[import-untyped]
from safetensors.torch import load_file

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("DTC_BIN", ROOT / "build" / "bin"))
DEADLINE_SECONDS = 120

type Job = dict[str, Any]
type Tensors = dict[str, torch.Tensor]


def execute(*command: object, status: int = 0) -> subprocess.CompletedProcess[str]:
    result = subprocess.run(
        [str(word) for word in command],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=DEADLINE_SECONDS,
    )
    assert result.returncode == status, result.stderr
    return result


def dtc(*arguments: object, status: int = 0) -> subprocess.CompletedProcess[str]:
    return execute(BIN / "dtc", *arguments, status=status)


def changed(job: Job, **sections: dict[str, Any]) -> Job:
    """The job with these keys set inside each named section."""
    return job | {name: job.get(name, {}) | keys for name, keys in sections.items()}


def write_job(job: Job, scratch: Path) -> Path:
    path = Path(tempfile.mkdtemp(dir=scratch)) / "job.yaml"
    path.write_text(yaml.safe_dump(job))
    return path


@dataclass
class Run:
    folder: Path

    def column(self, key: str) -> list[Any]:
        lines = map(json.loads, (self.folder / "metrics.jsonl").read_text().splitlines())
        return [line[key] for line in lines if key in line]

    def planned_bytes(self) -> int:
        ranks = json.loads((self.folder / "summary.json").read_text())["ranks"]
        return max(int(rank["planned_bytes"]) for rank in ranks)

    def export(self) -> Path:
        target = self.folder.with_name(self.folder.name + "-export")
        if not target.exists():
            dtc("export", self.folder, "--to", target)
        return target

    def parameters(self) -> Tensors:
        return load_file(self.export() / "model.safetensors")


def train_file(path: Path, scratch: Path, *flags: object) -> Run:
    folder = Path(tempfile.mkdtemp(dir=scratch)) / "run"
    dtc("train", path, "--out", folder, *flags)
    return Run(folder)


def train(job: Job, scratch: Path) -> Run:
    return train_file(write_job(job, scratch), scratch)


def example_with_data(name: str, scratch: Path) -> Path:
    """The job file of a copy of the example, whose script has made its data."""
    folder = Path(shutil.copytree(ROOT / "examples" / name, scratch / name))
    execute(sys.executable, folder / "make_data.py")
    return folder / "job.yaml"


def failure(job: Job, scratch: Path, status: int = 2) -> str:
    """What a job that must fail writes to standard error."""
    path = write_job(job, scratch)
    return dtc("train", path, "--out", path.with_name("run"), status=status).stderr
