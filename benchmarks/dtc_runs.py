"""Runs the dtc in DTC_BIN (default: build/bin) on jobs, and reads what it writes."""

import json
import os
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from workloads import WARM_UP_STEPS, Job

ROOT = Path(__file__).resolve().parents[1]
DTC = Path(os.environ.get("DTC_BIN", ROOT / "build" / "bin")) / "dtc"
MIB = 2**20


@dataclass
class Run:
    steps: list[dict[str, Any]]
    summary: dict[str, Any]

    @classmethod
    def read(cls, folder: Path) -> Self:
        lines = (folder / "metrics.jsonl").read_text().splitlines()
        summary = json.loads((folder / "summary.json").read_text())
        return cls([json.loads(line) for line in lines], summary)

    def column(self, key: str) -> list[float]:
        return [step[key] for step in self.steps if key in step]

    def peak_mib(self, key: str) -> float:
        return float(max(rank[key] for rank in self.summary["ranks"]) / MIB)

    @property
    def step_seconds(self) -> float:
        return statistics.median(self.column("step_seconds")[WARM_UP_STEPS:])


def write_job(job: Job, folder: Path) -> Path:
    path = folder / "job.json"
    path.write_text(json.dumps(job | {"checkpoint": False}))
    return path


def dtc(*arguments: object, watch: Callable[[int], None] | None = None) -> None:
    """Exits if it fails. While it runs, `watch` is called with its process id, again and again."""
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([DTC, *map(str, arguments)], stderr=log)
        while watch and process.poll() is None:
            watch(process.pid)
        if process.wait() != 0:
            log.seek(0)
            raise SystemExit(log.read())


def train(job: Job, threads: int | None = None, watch: Callable[[int], None] | None = None) -> Run:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch) / "run"
        flags = ["--out", out, "--device", "cpu", *(["--threads", threads] if threads else [])]
        dtc("train", write_job(job, Path(scratch)), *flags, watch=watch)
        return Run.read(out)
