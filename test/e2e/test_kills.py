"""A job that is killed at any moment resumes to the bits of an unbroken run."""

import contextlib
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import reference
from harness import BIN, DEADLINE_SECONDS, Run, changed, dtc, execute, write_job
from jobs import ADAMW, mlp_job
from test_faults import descendants

KILLS = int(os.environ.get("DTC_KILLS", "4"))


def newest_step(run: Run) -> int:
    return max((int(path.name[5:]) for path in run.folder.glob("checkpoints/step-*")), default=0)


def kill_some_time(command: list[str], run: Run, chance: random.Random) -> bool:
    """Mostly amid steps and saves, and sometimes while it starts. Returns whether it still ran."""
    awaited = newest_step(run) + chance.randrange(4)
    pause = chance.uniform(0, 0.01 if awaited > newest_step(run) else 0.5)
    # What Open MPI would have removed then goes with the test's folder.
    litter = dict.fromkeys(("TMPDIR", "OMPI_MCA_btl_sm_backing_directory"), str(run.folder.parent))
    with subprocess.Popen(command, env=os.environ | litter, stderr=subprocess.DEVNULL) as job:
        deadline = time.monotonic() + DEADLINE_SECONDS
        while job.poll() is None and newest_step(run) < awaited and time.monotonic() < deadline:
            time.sleep(0.001)
        time.sleep(pause)
        family = [job.pid, *descendants(job.pid)] if job.poll() is None else []
        for process in family:
            with contextlib.suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)
    assert job.returncode in (0, -signal.SIGKILL)
    return job.returncode != 0


def test_killed_job_ends_as_an_unbroken_one(tmp_path: Path) -> None:
    job = changed(
        mlp_job(tmp_path) | {"model": {"mlp": {"sizes": [7, 64, 3]}}},
        data={"shuffle": True},
        train={"steps": 30 * KILLS},
        optimizer=ADAMW,
        parallel={"data": 2},
        strategy={"localsgd": {"k_steps": 3}},
        checkpoint={"every": 1, "keep": 1},
    )
    dtc("compile", write_job(job, tmp_path), "-o", tmp_path / "program")
    command = [str(BIN / "dtc-run"), str(tmp_path / "program"), "--resume", "--out"]
    whole, broken, chance = Run(tmp_path / "whole"), Run(tmp_path / "broken"), random.Random(0)
    execute(*command, whole.folder)
    kills = in_saves = 0
    for _ in range(KILLS):
        kills += kill_some_time([*command, str(broken.folder)], broken, chance)
        in_saves += any(broken.folder.glob("checkpoints/.step-*"))
    print(f"{kills} kills, of which {in_saves} left a save unfinished")
    assert kills > 0
    assert "skipped" not in execute(*command, broken.folder).stderr
    assert broken.column("step") == whole.column("step")
    reference.assert_identical(broken, whole)
