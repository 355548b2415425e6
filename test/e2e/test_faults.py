"""Lost ranks, signals and time limits end a job promptly, say why, and leave no process."""

import contextlib
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch
from harness import (
    BIN,
    DEADLINE_SECONDS,
    Job,
    Run,
    changed,
    dtc,
    execute,
    failure,
    train,
    write_job,
)
from jobs import data_of, mlp_job

LAYOUT = {"data": 2, "pipeline": 2}
ENDLESS = {"steps": 10**7}
MPIEXEC = "mpiexec --allow-run-as-root --oversubscribe --bind-to none --mca btl self,sm -n 2"


def descendants(process: int) -> list[int]:
    children: list[str] = []
    for file in Path(f"/proc/{process}").glob("task/*/children"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            children += file.read_text().split()
    return [each for child in map(int, children) for each in (child, *descendants(child))]


def variables_of(process: int) -> list[str]:
    """None, once it has ended."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{process}/environ").read_text().split("\0")[:-1]
    return []


def is_among(process: int, signals: str, number: int) -> bool:
    """Whether the signal is in the set that the process's status so names."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        (mask,) = re.findall(rf"{signals}:\s*(\w+)", Path(f"/proc/{process}/status").read_text())
        return bool(int(mask, 16) & 1 << (number - 1))
    return False


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@dataclass
class LiveJob:
    process: subprocess.Popen[str]
    run: Run
    family: set[int]

    def await_condition(self, condition: Callable[[], bool]) -> None:
        wait_until(lambda: self.process.poll() is not None or condition())
        assert self.process.poll() is None, self.process.communicate()[1]
        self.family.update(descendants(self.process.pid))

    def rank(self, number: int) -> int:
        mark = f"OMPI_COMM_WORLD_RANK={number}"
        (process,) = (each for each in self.family if mark in variables_of(each))
        return process

    def errors_at_end(self, status: int) -> str:
        errors = self.process.communicate(timeout=DEADLINE_SECONDS)[1]
        assert self.process.returncode == status, errors
        wait_until(lambda: not any(map(variables_of, self.family)))
        return errors

    def saved_steps(self) -> list[int]:
        folders = (self.run.folder / "checkpoints").glob("step-*")
        return sorted(int(folder.name.removeprefix("step-")) for folder in folders)


def heed_signals() -> None:
    """A test run in the background inherits these as ignored."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


@contextlib.contextmanager
def starting(job: Job, scratch: Path, flags: str = "", launcher: str = "") -> Iterator[LiveJob]:
    run = Run(scratch / "run")
    command = [*launcher.split(), BIN / "dtc", "train", write_job(job, scratch), *flags.split()]
    with subprocess.Popen(
        [*command, "--out", run.folder],
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=heed_signals,
    ) as process:
        live = LiveJob(process, run, set())
        try:
            yield live
        finally:
            process.kill()
            for member in filter(variables_of, live.family):
                os.kill(member, signal.SIGKILL)


@contextlib.contextmanager
def training(job: Job, scratch: Path, flags: str = "", launcher: str = "") -> Iterator[LiveJob]:
    """Starts the job, and waits for its first step."""
    with starting(job, scratch, flags, launcher) as live:
        metrics = live.run.folder / "metrics.jsonl"
        live.await_condition(lambda: metrics.exists() and metrics.stat().st_size > 0)
        yield live


@pytest.mark.parametrize(
    ("rank", "fault", "blame"),
    [
        (3, signal.SIGKILL, r"(?s)process rank 3 .*signal 9"),
        (0, signal.SIGSTOP, r"timed out after 3 s: no answer from rank 0, while"),
    ],
    ids=["dead", "stuck"],
)
def test_lost_rank_ends_the_job(rank: int, fault: int, blame: str, tmp_path: Path) -> None:
    job = changed(mlp_job(tmp_path), parallel=LAYOUT, train=ENDLESS)
    with training(job, tmp_path, "--timeout 3") as live:
        os.kill(live.rank(rank), fault)
        errors = live.errors_at_end(1)
    assert re.search(blame, errors), errors
    assert errors.count("error:") == 1, errors
    assert re.search(r"waiting (for rank \d )?in an? (all-|exchange|gather|broadcast)", errors)


def test_bad_label_ends_the_ranks_that_never_read_it(tmp_path: Path) -> None:
    job, y = changed(mlp_job(tmp_path), parallel=LAYOUT), torch.zeros(24, dtype=torch.int64)
    y[13] = 777
    errors = failure(job | {"data": data_of(tmp_path, x=torch.randn(24, 7), y=y)}, tmp_path)
    assert len(re.findall(r"error: rank \d: .*row 13.* 777", errors)) == 1, errors


@pytest.mark.parametrize(
    ("ranks", "launcher", "stop"),
    [(1, "", signal.SIGINT), (2, "", signal.SIGHUP), (2, MPIEXEC, signal.SIGUSR1)],
    ids=["alone", "own-ranks", "mpiexec"],
)
def test_signal_saves_and_stops(ranks: int, launcher: str, stop: int, tmp_path: Path) -> None:
    job = changed(mlp_job(tmp_path), parallel={"data": ranks}, train=ENDLESS)
    with training(job, tmp_path, launcher=launcher) as live:
        live.process.send_signal(stop)
        live.errors_at_end(75)
    assert live.saved_steps() == live.run.column("step")[-1:]


@pytest.mark.parametrize(
    ("launcher", "stop"),
    [("", signal.SIGTERM), (MPIEXEC, signal.SIGUSR1)],
    ids=["alone", "mpiexec"],
)
def test_signal_while_compiling_stops_early(launcher: str, stop: int, tmp_path: Path) -> None:
    """So many layers and micro-batches would take minutes to compile."""
    job = mlp_job(tmp_path) | {
        "model": {"mlp": {"sizes": [7] * 500}},
        "train": {"batch_size": 4096, "micro_batch_size": 1},
        "parallel": {"data": 2},
    }
    with starting(job, tmp_path, launcher=launcher) as live:

        def is_heeding() -> bool:
            family = [live.process.pid, *descendants(live.process.pid)]
            heeding = [each for each in family if is_among(each, "SigCgt", signal.SIGUSR1)]
            return len(heeding) == (3 if launcher else 1)

        live.await_condition(is_heeding)
        live.process.send_signal(stop)
        assert "nothing new to save" in live.errors_at_end(75)
    assert not live.run.folder.exists()


def test_scheduler_may_signal_every_process(tmp_path: Path) -> None:
    job = changed(mlp_job(tmp_path), parallel={"data": 2}, train=ENDLESS)
    with training(job, tmp_path) as live:
        for process in (*live.family, live.process.pid):
            os.kill(process, signal.SIGTERM)
        live.errors_at_end(75)
    assert live.saved_steps() == live.run.column("step")[-1:]


@pytest.mark.parametrize("ranks", [1, 2])
def test_job_outlives_the_reader_of_its_messages(ranks: int, tmp_path: Path) -> None:
    """As in `dtc train ... 2>&1 | tee log`, where Ctrl-C ends tee first."""
    job = changed(
        mlp_job(tmp_path),
        data={"eval_fraction": 0.25},
        train=ENDLESS | {"eval_every": 20},
        parallel={"data": ranks},
    )
    with training(job, tmp_path) as live:
        assert live.process.stderr
        live.process.stderr.close()
        metrics = live.run.folder / "metrics.jsonl"
        goal = metrics.read_text().count("\n") + 1000
        live.await_condition(lambda: metrics.read_text().count("\n") > goal)
        live.process.send_signal(signal.SIGINT)
        assert live.process.wait(DEADLINE_SECONDS) == 75
    assert live.saved_steps() == live.run.column("step")[-1:]


def test_nohup_holds_and_ranks_end_with_their_supervisor(tmp_path: Path) -> None:
    job = changed(mlp_job(tmp_path), parallel={"data": 2}, train=ENDLESS)
    with training(job, tmp_path, launcher="nohup") as live:
        assert is_among(live.process.pid, "SigIgn", signal.SIGHUP)
        live.process.kill()
        live.errors_at_end(-signal.SIGKILL)


def test_second_interrupt_does_not_wait_for_the_save(tmp_path: Path) -> None:
    job = changed(mlp_job(tmp_path), parallel={"data": 2}, train=ENDLESS)

    def interrupt() -> bool:
        live.process.send_signal(signal.SIGINT)
        return live.process.poll() is not None

    with training(job, tmp_path) as live:
        os.kill(live.rank(1), signal.SIGSTOP)
        wait_until(interrupt)
        live.errors_at_end(-signal.SIGINT)


def test_time_limit_saves_and_stops(tmp_path: Path) -> None:
    path = write_job(changed(mlp_job(tmp_path), train=ENDLESS), tmp_path)
    dtc("train", path, "--out", tmp_path / "run", "--time-limit", 0.001, status=75)
    assert Run(tmp_path / "run").column("step") == [1]
    assert (tmp_path / "run" / "checkpoints" / "step-1").is_dir()


def test_restart_goes_on_as_an_unbroken_run(tmp_path: Path) -> None:
    job = changed(mlp_job(tmp_path), parallel={"data": 2}, train=ENDLESS, checkpoint={"every": 50})
    with training(job, tmp_path, "--restarts 1") as live:
        live.await_condition(lambda: bool(live.saved_steps()))
        victim = live.rank(1)
        os.kill(victim, signal.SIGKILL)
        wait_until(lambda: not variables_of(victim))
        saved = live.saved_steps()[-1]
        live.await_condition(lambda: max(live.saved_steps(), default=0) > saved + 50)
        live.process.terminate()
        errors = live.errors_at_end(75)
    assert re.search(r"(?s)restart 1 of 1.*resum", errors), errors
    losses = live.run.column("loss")
    assert losses == train(changed(job, train={"steps": len(losses)}), tmp_path).column("loss")


def test_restart_takes_a_checkpoint_that_has_replaced_another(tmp_path: Path) -> None:
    job = mlp_job(tmp_path) | {"checkpoint": {"every": 1}}
    run = train(job, tmp_path)
    # A folder in the way of the summary makes every attempt fail after its last save.
    (run.folder / "summary.json").unlink()
    (run.folder / "summary.json" / "taken").mkdir(parents=True)
    flags = ("--out", run.folder, "--resume", run.folder / "checkpoints/step-2", "--restarts", 1)
    errors = dtc("train", write_job(job, tmp_path), *flags, status=1).stderr
    assert re.findall(r"resuming after step (\d)", errors) == ["2", "6"], errors


def test_restarts_run_out(tmp_path: Path) -> None:
    job, x, y = mlp_job(tmp_path), torch.full((24, 7), torch.nan), torch.zeros(24).long()
    path = write_job(job | {"data": data_of(tmp_path, x=x, y=y)}, tmp_path)
    errors = dtc("train", path, "--out", tmp_path / "run", "--restarts", 1, status=1).stderr
    assert errors.count("non-finite") == 2, errors


@pytest.mark.parametrize(
    "flag", ["--timeout=0", "--timeout=nan", "--time-limit=-1", "--time-limit=inf", "--restarts=-1"]
)
def test_bad_limit_is_refused(flag: str) -> None:
    assert flag.partition("=")[0] in dtc("train", "job", flag, status=2).stderr


def test_what_a_launcher_cannot_do_is_refused_before_compiling(tmp_path: Path) -> None:
    job = changed(mlp_job(tmp_path), parallel={"data": 3}, data={"tensors": "absent"})
    command = [*MPIEXEC.split(), BIN / "dtc", "train", write_job(job, tmp_path)]
    errors = execute(*command, status=2).stderr
    assert errors.count("the launcher started 2. Start 3, or set parallel.data to 2") == 1
    assert "with --resume" in execute(*command, "--restarts", 1, status=2).stderr
