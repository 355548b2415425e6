"""What only a new interpreter can show."""

import re
import signal
import sys
import threading

import pytest
from support import BATCH, BIN, MPIEXEC, ROOT, execute, line_program, run_script

import dtc


def test_importing_is_light_and_leaves_the_process_as_it_was():
    script = """
        import os, signal, sys
        before = dict(os.environ)
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        import dtc
        assert not {"torch", "transformers"} & sys.modules.keys()
        assert os.environ == before
        sys.modules["torch"] = None
        try:
            dtc.from_torch
        except ImportError as error:
            print(*error.__notes__, flush=True)
        signal.raise_signal(signal.SIGHUP)
    """
    assert "dtc[torch]" in run_script(script, status=-signal.SIGHUP).stdout


def test_the_version_is_the_commands():
    assert dtc.__version__ in execute(BIN / "dtc", "--version").stdout.split()


def test_shares_openmp_with_a_torch_that_comes_later():
    """The other tests' process has imported both before it trains."""
    run_script("""
        from support import *
        trainer = dtc.Trainer(line_program(), threads=2)
        trainer.step(BATCH)
        import torch
        torch.set_num_threads(3)
        assert (torch.ones(300, 300) @ torch.ones(300, 300)).mean() == 300
        trainer.step(BATCH)
        assert np.allclose(trainer.parameter("w"), line_after(2))
        assert torch.get_num_threads() == 3
    """)


@pytest.mark.parametrize("call", ["compile", "step"])
def test_other_threads_run_meanwhile(trainer, call):
    """With so long an interval, threads switch only where one lets go of the GIL."""
    model = dtc.models.mlp([3, 2])
    work = {"compile": lambda: dtc.compile(model), "step": lambda: trainer.step(BATCH)}[call]
    work()
    has_run = False
    rounds = []

    def repeat():
        while not has_run and len(rounds) < {"compile": 20, "step": 20_000}[call]:
            work()
            rounds.append(has_run)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        worker = threading.Thread(target=repeat)
        worker.start()
        has_run = True
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert rounds[-1]


def test_exits_while_daemon_threads_work():
    result = run_script("""
        import threading, time
        from support import *
        trainer = dtc.Trainer(line_program())
        class Slow:
            def __array__(self, *_, **__):
                for _ in range(200):
                    time.sleep(0.001)
                return X
        def repeat(work):
            while True:
                work()
        for work in [line_program, lambda: trainer.step({"x": Slow(), "y": Y})]:
            threading.Thread(target=repeat, args=[work], daemon=True).start()
        time.sleep(0.05)
    """)
    assert result.stderr == ""


def test_two_ranks():
    script = """
        from support import *
        program = line_program(parallel={"data": dtc.launched_ranks()}, strategy={"sharding": True})
        trainer = dtc.Trainer(program, threads=1)
        assert (trainer.replica, trainer.replicas, trainer.max_split_rows) == (trainer.rank, 2, 2)
        own = slice(2 * trainer.replica, 2 * trainer.replica + 2)

        for call in [
            lambda bad: trainer.step({"x": bad or X[own], "y": Y[own]}, split=True),
            lambda bad: trainer.set_parameter("w", bad or 0 * START),
        ]:
            try:
                call("no tensor" if trainer.rank == 1 else None)
            except dtc.InputError:
                continue
            raise AssertionError("one rank's bad tensor must be refused on all")

        trainer.step(BATCH)
        trainer.step({"x": X[own], "y": Y[own]}, split=True)
        assert np.allclose(dict(trainer.parameters())["w"], line_after(2))
        print("agreed")
    """
    assert run_script(script, MPIEXEC).stdout.count("agreed") == 2


def test_an_exception_on_one_rank_ends_the_other():
    script = """
        from support import *
        trainer = dtc.Trainer(line_program(parallel={"data": 2}), threads=1)
        assert trainer.rank == 0, "the second rank gives up"
        trainer.step(BATCH)
    """
    assert "the second rank gives up" in run_script(script, MPIEXEC, status=1).stderr


def test_several_ranks_need_a_launcher():
    with pytest.raises(dtc.InputError, match="mpiexec -n 2"):
        dtc.Trainer(line_program(parallel={"data": 2}))


def test_the_example_learns_alike_on_one_rank_and_on_two(tmp_path):
    losses = []
    for launcher in [[], MPIEXEC]:
        script = ROOT / "examples" / "python" / "fit_sine.py"
        printed = execute(*launcher, sys.executable, script, tmp_path / str(len(launcher))).stdout
        losses.append(float(re.match(r"loss (\S+),", printed)[1]))
    assert losses[0] < 0.01
    assert losses[1] == pytest.approx(losses[0], abs=2e-5)
