"""Generated kernels, run by the CUDA device on the stand-ins, give the interpreter's values."""

from pathlib import Path

import pytest
from test_ptxas import BIN, ROOT, STEP, execute

SIMULATE = [ROOT / "test" / "cuda" / "simulate", "--libraries", BIN.parent / "standins"]


def check(text):
    flags = ["--split-input-file", *STEP, "--dtc-check-compiled=cuda=true"]
    execute(*SIMULATE, BIN / "dtc-opt", *flags, text=text)


@pytest.mark.parametrize(
    "path", sorted((ROOT / "test" / "ops").glob("*.mlir")), ids=lambda p: p.stem
)
def test_ops(path):
    check(path.read_text())


# These reach each way in which threads share a line.
@pytest.mark.parametrize("width", [24, 515, 2056, 4611, 8200])
def test_lines(width):
    check(Path(__file__).with_name("lines.mlir").read_text().replace("WIDTH", str(width)))
