"""What NVIDIA's own libraries can confirm on a machine with no GPU."""

import ctypes
import re
import shutil
import sys
from pathlib import Path

import pytest
from test_ptxas import BIN, PTXAS, ROOT, execute

TOOLKIT = Path(shutil.which(PTXAS) or "/usr/local/cuda/bin/ptxas").resolve().parents[1]
NAMES = {
    "cu[A-Z]": "stubs/libcuda.so",
    "cublasLt": "libcublasLt.so.13",
    "nccl[A-Z]": "libnccl.so.2",
}
LIBRARIES = {prefix: next(TOOLKIT.glob(f"lib*/{name}"), None) for prefix, name in NAMES.items()}
pytestmark = pytest.mark.skipif(None in LIBRARIES.values(), reason="the toolkit lacks a library")

# Prints the attribute sizes that a cuBLASLt takes. The stand-in aborts at one that it does not.
SET_ATTRIBUTES = """
import ctypes, sys
library = ctypes.CDLL(sys.argv[1])
ARGUMENTS = {"MatmulDesc": [68, 0], "MatrixLayout": [0, *3 * [ctypes.c_int64(1)]]}
for word in sys.argv[2:]:
    kind, attribute, size = word.split(",")
    handle = ctypes.c_void_p()
    getattr(library, f"cublasLt{kind}Create")(ctypes.byref(handle), *ARGUMENTS.get(kind, []))
    setter = getattr(library, f"cublasLt{kind}SetAttribute")
    if setter(handle, int(attribute), bytes([1, *7 * [0]]), ctypes.c_size_t(int(size))) == 0:
        print(word)
"""
KINDS = {
    "MATMUL_DESC": "MatmulDesc",
    "MATRIX_LAYOUT": "MatrixLayout",
    "MATMUL_PREF": "MatmulPreference",
}


@pytest.mark.parametrize("prefix", LIBRARIES)
def test_each_symbol_that_dtc_asks_for_exists(prefix):
    program = (BIN / "dtc-run").read_bytes().decode("latin-1")
    names = set(re.findall(rf"(?<=\0){prefix}\w+(?=\0)", program))
    library = ctypes.CDLL(LIBRARIES[prefix])
    assert len(names) > 10
    assert [name for name in names if not hasattr(library, name)] == []


def test_the_stand_in_wants_attributes_of_the_real_sizes():
    """dtc passes the stand-in, so its attributes then have those sizes too."""
    source = (ROOT / "runtime" / "cuda" / "Products.cc").read_text()
    header = (TOOLKIT / "include" / "cublasLt.h").read_text()
    used = set(re.findall(rf"(CUBLASLT_({'|'.join(KINDS)})_\w+)", source))
    tried = [
        f"{KINDS[kind]},{re.search(rf'{name} = ([0-9]+)', header)[1]},{size}"
        for name, kind in used
        for size in (1, 2, 4, 8)
    ]

    def taken_by(library, words):
        return execute(sys.executable, "-c", SET_ATTRIBUTES, library, *words).stdout.split()

    real = taken_by(LIBRARIES["cublasLt"], tried)
    assert len(real) == len(used) > 10
    assert taken_by(BIN.parent / "standins" / "libcublasLt.so.13", real) == real
