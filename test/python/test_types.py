import subprocess
import sys

from support import ROOT, execute

STUBGEN = [sys.executable, "-m", "nanobind.stubgen", "-q", "-P", "-m", "dtc._native", "-o"]

# With --strict, a comment that ignores an error which does not occur is itself an error.
USER_CODE = """
from pathlib import Path
from typing import assert_type

import numpy as np

import dtc

builder = dtc.ModelBuilder()
x = builder.input("x", (dtc.ROWS, 3), np.float32)
with builder.scope("layer"):
    x = 2 * dtc.tanh(x) - builder.parameter("w", [3], np.ones(3))
assert_type(x == 0, dtc.Value)
assert_type(x.shape, tuple[int, ...])
(x,) = dtc.while_loop("halve", 8, [x], lambda x: dtc.amax(x) > 1, lambda x: x / 2)
trainer = dtc.Trainer(dtc.compile(builder.finish(dtc.mean(x)), train={"batch_size": 4}))
batch = {"x": np.ones((4, 3))}
assert_type(trainer.step(batch).loss, float)
assert_type(trainer.save("run"), Path)
for name, value in trainer.parameters():
    assert_type(name, str)
    trainer.set_parameter(name, value.T)

dtc.tanh("x")  # type: ignore[arg-type]
dtc.compile(dtc.models.mlp(), device="tpu")  # type: ignore[arg-type]
trainer.step({"x": None})  # type: ignore[dict-item]
trainer.step(batch).accuracy  # type: ignore[attr-defined]
dtc.Trainee  # type: ignore[attr-defined]
"""


def test_the_stub_is_that_of_the_bindings(tmp_path):
    stub = "python/dtc/_native.pyi"
    execute(*STUBGEN, tmp_path / "new.pyi")
    advice = f"run ./dev exec python {subprocess.list2cmdline(STUBGEN[1:])} {stub}"
    assert (ROOT / stub).read_text() == (tmp_path / "new.pyi").read_text(), advice


def test_mypy_follows_user_code(tmp_path):
    (tmp_path / "user.py").write_text(USER_CODE)
    # PyTorch's own types would take mypy a minute.
    (tmp_path / "mypy.ini").write_text("[mypy]\n[mypy-dtc._torch.*]\nfollow_imports = skip\n")
    execute(sys.executable, "-m", "mypy", "--strict", "user.py", cwd=tmp_path)
