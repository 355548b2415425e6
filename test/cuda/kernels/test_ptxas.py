"""NVIDIA's assembler takes every kernel, for the oldest GPU that dtc supports and for an H100."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
BIN = Path(os.environ.get("DTC_BIN", ROOT / "build" / "bin"))
PTXAS = os.environ.get("DTC_PTXAS", "ptxas")
STEP = [
    "--dtc-training-step=batch-size=7 optimizer=momentum learning-rate=0.1",
    "--dtc-schedule-micro-batches=size=3",
]


def execute(*command, text=None):
    result = subprocess.run(
        [str(word) for word in command], input=text, capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stderr
    return result


def assemble(ptx, scratch, *flags):
    """The bytes that each kernel spills, on both architectures."""
    source = scratch / "module.ptx"
    source.write_text(ptx)
    spills = []
    for architecture in ("sm_80", "sm_90"):
        options = [f"-arch={architecture}", "--verbose", "--warning-as-error", *flags]
        report = execute(PTXAS, *options, source, "-o", scratch / "module.cubin").stderr
        spills += map(int, re.findall(r"(\d+) bytes spill stores", report))
    assert len(spills) == 2 * ptx.count(".entry ") > 0
    return spills


def modules_in(text):
    return re.findall(r"^\.version .*?(?=^\.version |\0|\Z)", text, re.DOTALL | re.MULTILINE)


def distinct_kernels(modules):
    """One module with each kernel of these, once. Many modules share most of theirs."""
    kernels = {}
    for module in modules:
        for kernel in re.findall(r"^\.visible \.entry .*?^}", module, re.DOTALL | re.MULTILINE):
            kernel = re.sub(r"\s*//.*", "", kernel)
            kernels[re.sub(r"BB\d+_", "BB_", re.sub(r"kernel\d+", "KERNEL", kernel))] = None
    header = modules[0][: modules[0].index(".visible")]
    return header + "\n".join(
        kernel.replace("KERNEL", f"kernel{number}") for number, kernel in enumerate(kernels)
    )


def compile_job(job, scratch, *settings):
    program = scratch / "program"
    flags = [word for setting in settings for word in ("--set", setting)]
    execute(BIN / "dtc", "compile", job, "--device", "cuda", "-o", program, *flags)
    return modules_in(program.read_bytes().decode("latin-1"))


@pytest.mark.parametrize(
    "source", sorted((ROOT / "runtime" / "cuda" / "kernels").glob("*.cu")), ids=lambda p: p.stem
)
def test_hand_written_kernels_do_not_spill(source, tmp_path):
    ptx = (BIN.parent / "generated" / source.relative_to(ROOT)).with_suffix(".ptx").read_text()
    # Without a word, nvcc turns a use of the host's data into a trap.
    assert not re.search(r"\b(trap|call)\b", ptx)
    assert not any(assemble(ptx, tmp_path))


def test_the_kernels_of_gpt2(tmp_path):
    sizes = {"n_layer": 1, "n_embd": 768, "n_head": 12, "n_positions": 1024, "vocab_size": 50257}
    settings = [f"model.config.{key}={value}" for key, value in sizes.items()]
    settings += ["data.sequence_length=1024", "strategy.amp={dtype: bfloat16}"]
    [ptx] = compile_job(ROOT / "examples" / "gpt" / "job.yaml", tmp_path, *settings)
    # ptxas may spill a word or two by choice, to fit one more block on a multiprocessor.
    assert max(assemble(ptx, tmp_path)) <= 16
    # Whatever their sizes, tensors share AdamW's kernels: with weight decay and without, each with
    # a 16-bit copy and without. The fifth is for the tied table, whose gradient is an fp32 sum.
    adam = [k for k in ptx.split(".entry") if k.count("sqrt.rn") >= 8 and "div.rn" in k]
    assert len(adam) == 5
    assert set(re.findall(r"st\.global\.(\S+)", "".join(adam))) <= {"v4.b32", "v2.b64"}


def test_examples_assemble(tmp_path):
    modules = []
    for job in sorted((ROOT / "examples").glob("*/job.yaml")):
        # These need a download and an import first. Other suites run their kernels.
        if job.parent.name in ("finetune", "torch"):
            continue
        if (job.parent / "make_data.py").exists():
            job = shutil.copytree(job.parent, tmp_path / job.parent.name) / job.name
            execute(sys.executable, job.parent / "make_data.py")
        modules += compile_job(job, tmp_path)
    assemble(distinct_kernels(modules), tmp_path, "-O0")


def test_ops_assemble(tmp_path):
    models = [path.read_text() for path in sorted((ROOT / "test" / "ops").glob("*.mlir"))]
    lines = Path(__file__).with_name("lines.mlir").read_text()
    models += [lines.replace("WIDTH", str(width)) for width in (1, 24, 515, 4104, 8195)]
    flags = ["--split-input-file", *STEP, "--dtc-print-ptx", "-o", os.devnull]
    printed = execute(BIN / "dtc-opt", *flags, text="\n// -----\n".join(models)).stdout
    assemble(distinct_kernels(modules_in(printed)), tmp_path, "-O0")
