"""Small models with NumPy references, and ways to start other processes."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np

import dtc

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("DTC_BIN", ROOT / "build" / "bin"))
MPIEXEC = [
    *["mpiexec", "-n", "2", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"],
    *["--mca", "pml", "ob1", "--mca", "btl", "self,sm", "--mca", "mpi_yield_when_idle", "1"],
]

RATE = 0.125
SGD = {"name": "sgd", "learning_rate": RATE}
START = np.array([0.5, -1, 2], np.float32)
# Every type of float holds these exactly.
X = np.arange(12, dtype=np.float32).reshape(4, 3) / 4
Y = np.array([1, 0, 2, 3], np.float32)
BATCH = {"x": X, "y": Y}


def line_model():
    builder = dtc.ModelBuilder()
    x = builder.input("x", [dtc.ROWS, 3])
    y = builder.input("y", [dtc.ROWS])
    error = dtc.sum(x * builder.parameter("w", [3], START), -1) - y
    return builder.finish(dtc.mean(error * error))


def line_program(**settings):
    return dtc.compile(line_model(), **{"train": {"batch_size": 4}, "optimizer": SGD} | settings)


def line_loss(w=START, x=X, y=Y):
    return np.mean((x @ w - y) ** 2)


def line_gradient(w=START, x=X, y=Y):
    return 2 * (x @ w - y) @ x / len(y)


def line_after(steps):
    w = START
    for _ in range(steps):
        w = w - RATE * line_gradient(w)
    return w


def execute(*command, status=0, timeout=120, **options):
    result = subprocess.run(
        [str(word) for word in command],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=timeout,
        **options,
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


def run_script(script, launcher=(), status=0):
    """In a new interpreter, which can import this module."""
    command = [*launcher, sys.executable, "-c", textwrap.dedent(script)]
    return execute(*command, status=status, cwd=Path(__file__).parent)
