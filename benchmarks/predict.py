"""Sets predicted step times beside measured ones, and measures the layouts that search ranks.

./dev exec python benchmarks/predict.py [--only steps|layouts] [--rounds N] [--cluster FILE]

Exits 1 if a prediction is more than 20% off, or if search's pick is more than 10% behind the best.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dtc_runs import DTC, Run, dtc, write_job
from workloads import CORES, WORKLOADS, Gpt, Job, Workload

MAX_ERROR = 0.2
MAX_REGRET = 0.1
# gpt-11m's width, with fewer layers and positions so that all its layouts run in a minute.
SEARCHED = Workload(Gpt(layers=4, heads=6, width=384, length=64), batch_size=8, steps=3, target=0)


@dataclass
class Trial:
    name: str
    predicted: float
    program: Path
    rounds: list[float] = field(default_factory=list)

    @property
    def measured(self) -> float:
        """The least of the runs' median steps, since other tenants of a host only add time."""
        return min(self.rounds)

    @property
    def error(self) -> float:
        return self.predicted / self.measured - 1

    def measure(self) -> None:
        out = self.program.with_name(f"run-{len(self.rounds)}")
        command: list[str | Path] = [DTC.with_name("dtc-run"), self.program, "--out", out]
        subprocess.run(command, check=True, capture_output=True)
        self.rounds.append(Run.read(out).step_seconds)


def plan(job: Path, cluster: Path, *flags: str) -> Any:
    command: list[str | Path] = [DTC, "plan", job, "--cluster", cluster, "--json", *flags]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def prepare(name: str, job: Path, cluster: Path, settings: list[str]) -> Trial:
    flags = [f"--set={setting}" for setting in settings]
    program = Path(tempfile.mkdtemp(dir=job.parent)) / "program"
    dtc("compile", job, *flags, "--device", "cpu", "-o", program)
    return Trial(name, plan(job, cluster, *flags)["prediction"]["step_seconds"], program)


def job_file(workload: Workload, scratch: Path, **sections: Job) -> Path:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    return write_job(workload.job(folder) | sections, folder)


def measure_and_show(trials: list[Trial], rounds: int, heading: str) -> None:
    for _ in range(rounds):
        for trial in trials:
            trial.measure()
    print(f"\n| {heading} | Predicted, ms | Measured, ms | Error |\n|---|---|---|---|")
    for trial in trials:
        times = f"{1e3 * trial.predicted:.1f} | {1e3 * trial.measured:.1f}"
        print(f"| {trial.name} | {times} | {trial.error:+.0%} |", flush=True)


def check_steps(cluster: Path, scratch: Path, rounds: int) -> bool:
    trials = [
        prepare(name, job_file(workload, scratch), cluster, [])
        for name, workload in WORKLOADS.items()
        if isinstance(workload.model, Gpt)
    ]
    measure_and_show(trials, rounds, "Workload")
    return all(abs(trial.error) <= MAX_ERROR for trial in trials)


def check_layouts(cluster: Path, scratch: Path, rounds: int) -> bool:
    # Search would keep a degree that the job names.
    job = job_file(SEARCHED, scratch, parallel={})
    candidates = plan(job, cluster, "--search", "--devices", str(CORES))["candidates"]
    trials = [
        prepare(describe(candidate), job, cluster, candidate["set"])
        for candidate in candidates
        if candidate["status"] in ("fits", "estimated")
    ]
    measure_and_show(trials, rounds, "Layout, as search ranks them")
    best = min(trials, key=lambda trial: trial.measured)
    regret = trials[0].measured / best.measured - 1
    print(f"\nSearch's pick takes {regret:.1%} longer than the best of {len(trials)}: {best.name}")
    return regret <= MAX_REGRET


def describe(candidate: Job) -> str:
    words = [axis for axis in ("data", "tensor", "pipeline") if candidate[axis] > 1]
    words += [setting for setting in ("sequence", "recompute") if candidate[setting]]
    words += [f"ZeRO-{candidate['zero_stage']}"] if candidate["zero_stage"] else []
    words += [candidate["schedule_mode"]] if candidate["schedule_mode"] else []
    return ", ".join(
        [*words, f"{candidate['micro_batches']} x {candidate['micro_batch_size']} rows"]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", choices=["steps", "layouts"])
    parser.add_argument("--rounds", type=int, default=2, help="runs of each job (default: 2)")
    parser.add_argument("--cluster", type=Path, help="use this in place of calibrating")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        cluster = arguments.cluster or scratch / "machine.yaml"
        if not arguments.cluster:
            dtc("calibrate", "--device", "cpu", "-o", cluster)
        results = [
            check(cluster, scratch, arguments.rounds)
            for part, check in (("steps", check_steps), ("layouts", check_layouts))
            if arguments.only in (None, part)
        ]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
