"""Packs all that a first hour on a real GPU needs into one archive. `./dev pack` runs this."""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from array import array
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
PREFIX = Path(sys.prefix)
LIMIT_BYTES = 50 << 20
NAME = "dtc-gpu"
# A program names its data by absolute path, and this one is the pack wherever that is unpacked.
PACK = Path("/proc/self/cwd")
PROGRAMS = ["dtc-run", "dtc-runtime-tests", "dtc-kernel-tests", "dtc-standin-tests"]
# These must be the host's.
NVIDIA = ("libcuda.", "libcublasLt.", "libnccl.", "libdtc_standin")

type Job = dict[str, Any]

# Layers, heads, width, length, vocabulary, rows in a batch, steps.
GPT2_124M = (12, 12, 768, 1024, 50257, 16, 25)
SMALL = (2, 4, 256, 128, 250, 8, 10)
TINY = (2, 2, 8, 4, 32, 2, 3)
VARIANTS: dict[str, Job] = {
    "fp32": {},
    "bf16": {"strategy": {"amp": {"dtype": "bfloat16"}}},
    "fp16": {"strategy": {"amp": {"dtype": "float16", "init_loss_scaling": 256}}},
    "sharded-alone": {"strategy": {"sharding": True}},
    "data": {"parallel": {"data": 2}},
    "tensor": {"parallel": {"tensor": 2}},
    "pipeline": {"parallel": {"pipeline": 2}},
    "zero": {"parallel": {"data": 2}, "strategy": {"sharding": {"offload": True}}},
}


def output_of(*command: object, cwd: Path | None = None) -> str:
    result = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"pack: {' '.join(map(str, command))} failed:\n{result.stderr}")
    return result.stdout


def copy_binaries(binaries: Path, pack: Path) -> None:
    programs = [binaries / name for name in PROGRAMS]
    programs += [PREFIX / "bin" / name for name in ("mpiexec", "prterun")]
    found = re.findall(r"=> (\S+) \(", output_of("ldd", *programs))
    libraries = {Path(os.path.normpath(path)) for path in found}
    libraries = {path for path in libraries if path.is_relative_to(PREFIX)}
    for folder, files in (("bin", programs), ("lib", sorted(libraries))):
        (pack / folder).mkdir()
        for file in files:
            if not file.name.startswith(NVIDIA):
                output_of("llvm-strip", "--strip-unneeded", file, "-o", pack / folder / file.name)
    for name in ("openmpi", "pmix", "prte"):
        shutil.copytree(PREFIX / "share" / name, pack / "share" / name)


def gpt_job(sizes: tuple[int, ...], dropout: float) -> Job:
    layers, heads, width, length, vocabulary, rows, steps = sizes
    config = {"n_layer": layers, "n_head": heads, "n_embd": width, "n_positions": length}
    others = {"vocab_size": vocabulary, "bos_token_id": None, "eos_token_id": None}
    dropouts = dict.fromkeys(("attn_pdrop", "embd_pdrop", "resid_pdrop"), dropout)
    return {
        "model": {"config": {"model_type": "gpt2", **config, **others, **dropouts}},
        "data": {"tokens": str(PACK / "data" / f"{vocabulary}.bin"), "sequence_length": length},
        "train": {"steps": steps, "batch_size": rows},
        "optimizer": {"name": "adamw", "epsilon": 1e-3, "clip": {"global_norm": 1.0}},
        "checkpoint": False,
    }


def write_tokens(pack: Path, vocabulary: int) -> None:
    tokens = random.Random(0).choices(range(vocabulary), k=1 << 19)
    (pack / "data" / f"{vocabulary}.bin").write_bytes(array("H", tokens).tobytes())


def compile_programs(dtc: Path, pack: Path, scratch: Path, is_tiny: bool) -> None:
    for folder in ("data", "jobs", "programs", "expected"):
        (pack / folder).mkdir()
    small = gpt_job(TINY if is_tiny else SMALL, dropout=0.1)
    jobs = {name: small | changes for name, changes in VARIANTS.items()}
    jobs["endless"] = jobs["data"] | {"train": small["train"] | {"steps": 10**6}}
    jobs["timed"] = gpt_job(TINY if is_tiny else GPT2_124M, dropout=0) | VARIANTS["bf16"]
    for vocabulary in {job["model"]["config"]["vocab_size"] for job in jobs.values()}:
        write_tokens(pack, vocabulary)
    for name, job in jobs.items():
        path = pack / "jobs" / f"{name}.json"
        path.write_text(json.dumps(job, indent=2))
        output_of(dtc, "compile", path, "--device", "cuda", "-o", f"programs/{name}", cwd=pack)
        if name in VARIANTS:
            output_of(dtc, "train", path, "--device", "cpu", "--out", scratch / name, cwd=pack)
            shutil.copy(scratch / name / "metrics.jsonl", pack / "expected" / f"{name}.jsonl")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev pack", description=__doc__)
    parser.add_argument("archive", nargs="?", type=Path, help=f"default: build/{NAME}.tar.gz")
    parser.add_argument("--tiny", action="store_true", help="models that suit a simulated GPU")
    arguments = parser.parse_args()
    binaries = Path(os.environ.get("DTC_BIN", HERE.parents[2] / "build" / "bin"))
    archive = arguments.archive or binaries.parent / f"{NAME}.tar.gz"

    with tempfile.TemporaryDirectory() as scratch:
        pack = Path(scratch) / NAME
        pack.mkdir()
        copy_binaries(binaries, pack)
        compile_programs(binaries / "dtc", pack, Path(scratch), arguments.tiny)
        for script in ("first_hour.py", "torch_peer.py"):
            shutil.copy(HERE / script, pack)
        with tarfile.open(archive, "w:gz", compresslevel=6) as file:
            file.add(pack, NAME)

    size = archive.stat().st_size
    print(f"{archive}: {size / 2**20:.1f} MiB. Unpack it on the GPU host, and run first_hour.py.")
    if size >= LIMIT_BYTES:
        sys.exit(f"pack: that is past the limit of {LIMIT_BYTES >> 20} MiB")


if __name__ == "__main__":
    main()
