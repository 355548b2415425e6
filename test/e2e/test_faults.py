"""A rank that dies, sticks or finds bad input ends the job, says why, and leaves no process."""

import contextlib
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import pytest
from harness import BIN, DEADLINE_SECONDS, changed, dtc, execute, write_job
from jobs import mlp_job

LAYOUT = {"data": 3}
MPIEXEC = "mpiexec --allow-run-as-root --oversubscribe --bind-to none --mca btl self,sm"


def descendants(process: int) -> list[int]:
    children = " ".join(file.read_text() for file in Path(f"/proc/{process}").glob("*/*/children"))
    return [each for child in map(int, children.split()) for each in (child, *descendants(child))]


def variables_of(process: int) -> list[str]:
    """None, once it has ended."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{process}/environ").read_text().split("\0")[:-1]
    return []


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("fault", "blame"),
    [
        (signal.SIGKILL, r"(?s)process rank 2 .*signal 9"),
        (signal.SIGSTOP, r"timed out after 3 s: no answer from rank 2, while"),
    ],
    ids=["dead", "stuck"],
)
def test_lost_rank_ends_the_job(fault: int, blame: str, tmp_path: Path) -> None:
    job = changed(mlp_job(tmp_path), parallel=LAYOUT, train={"steps": 10**7})
    command = [BIN / "dtc", "train", write_job(job, tmp_path), "--out", tmp_path / "run"]
    metrics, family = tmp_path / "run" / "metrics.jsonl", []

    def has_trained() -> bool:
        return metrics.exists() and metrics.stat().st_size > 0

    with subprocess.Popen([*command, "--timeout", "3"], stderr=subprocess.PIPE, text=True) as root:
        try:
            wait_until(lambda: root.poll() is not None or has_trained())
            family = descendants(root.pid)
            (rank,) = (each for each in family if "OMPI_COMM_WORLD_RANK=2" in variables_of(each))
            os.kill(rank, fault)
            errors = root.communicate(timeout=DEADLINE_SECONDS)[1]
            wait_until(lambda: not any(map(variables_of, family)))
        finally:
            root.kill()
            for process in filter(variables_of, family):
                os.kill(process, signal.SIGKILL)
    assert root.returncode == 1
    assert re.search(blame, errors), errors
    assert re.search(r"waiting for rank \d in an (all-reduce|exchange)", errors), errors


@pytest.mark.parametrize("seconds", ["0", "-1", "nan", "inf", "soon"])
def test_timeout_must_be_a_positive_number(seconds: str) -> None:
    assert "--timeout" in dtc("train", "job", f"--timeout={seconds}", status=2).stderr


def test_wrong_rank_count_is_refused_before_compiling(tmp_path: Path) -> None:
    job = changed(mlp_job(tmp_path), parallel={"data": 3}, data={"tensors": "absent"})
    command = [BIN / "dtc", "train", write_job(job, tmp_path), "--out", tmp_path / "run"]
    errors = execute(*MPIEXEC.split(), "-n", 2, *command, status=2).stderr
    assert errors.count("the launcher started 2. Start 3, or set parallel.data to 2") == 1
