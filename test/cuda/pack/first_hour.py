#!/usr/bin/env python3
"""Checks dtc on this machine's GPU, and writes report.md and a log for each check.

It needs Python 3.8, an NVIDIA driver and cuBLASLt 13. It uses NCCL, PyTorch, compute-sanitizer and
nsys if they are installed. Each check is a process with a deadline, and none stops the next.
"""

from __future__ import annotations

import argparse
import contextlib
import importlib.util
import json
import math
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import Callable, Iterator  # noqa: UP035

PACK = Path(__file__).resolve().parent
TOLERANCES = {"bf16": 2e-2, "fp16": 4e-3}
FP32_TOLERANCE = 1e-4
# A suite makes a context for each of its dozens of cases, and the driver compiles its kernels.
SUITE_SECONDS = 120
# Dense bf16, from NVIDIA's data sheets. The first name that matches counts.
PEAK_TFLOPS = {"H100 PCIe": 756, "H100 NVL": 835, "H100": 989, "H200 NVL": 835, "H200": 989}
PEAK_TFLOPS["A100"] = 312
MPI_FLAGS = "--allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl self,sm"
MPI_FLAGS += " --mca mpi_yield_when_idle 1 --mca coll ^hcoll,ucc --mca osc ^ucx"


class FailedError(Exception):
    pass


class SkippedError(Exception):
    pass


def find_library(soname: str) -> Path | None:
    """Beyond the loader's own search, this knows CUDA's folder and PyTorch's wheels."""
    folders = [
        Path(folder) for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":") if folder
    ]
    folders += [Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "lib64"]
    folders += [folder for site in sys.path for folder in Path(site).glob("nvidia/*/lib")]
    folders += map(Path, ["/usr/lib/x86_64-linux-gnu", "/usr/lib64"])
    return next((folder / soname for folder in folders if (folder / soname).exists()), None)


def read_metrics(path: Path) -> list[dict[str, float]]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def values_in(metrics: list[dict[str, float]]) -> list[float]:
    return [line[key] or math.nan for line in metrics for key in ("loss", "grad_norm")]


class Host:
    """Runs the pack's programs, and logs them under the name of the present check."""

    def __init__(self, out: Path, seconds: float) -> None:
        self.out = out
        self.end = time.monotonic() + seconds
        self.log = out / "start.log"
        self.runs = 0
        self.gpu = ""
        self.libraries = {
            name: find_library(name) for name in ("libcublasLt.so.13", "libnccl.so.2")
        }
        folders = [str(PACK / "lib"), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
        folders += [str(path.parent) for path in self.libraries.values() if path]
        self.variables = dict.fromkeys(("OPAL_PREFIX", "PRTE_PREFIX", "PMIX_PREFIX"), str(PACK))
        self.variables["LD_LIBRARY_PATH"] = ":".join(folders)
        self.variables["OMPI_PRTERUN"] = str(PACK / "bin" / "prterun")
        self.variables["UCX_MEM_MMAP_HOOK_MODE"] = "none"

    @property
    def is_simulated(self) -> bool:
        return self.gpu.startswith("simulated")

    @contextlib.contextmanager
    def start(
        self, words: list[object], variables: dict[str, str]
    ) -> Iterator[subprocess.Popen[bytes]]:
        if time.monotonic() > self.end:
            raise SkippedError("the time is up")
        command = list(map(str, words))
        with self.log.open("a") as log:
            print("$", *command, file=log, flush=True)
            process = subprocess.Popen(
                command,
                cwd=PACK,
                env={"HOME": str(self.out), **os.environ, **variables},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        try:
            yield process
        finally:
            # mpiexec ends its ranks on SIGTERM.
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(5)
            process.kill()

    def wait(self, process: subprocess.Popen[bytes], seconds: float = 60) -> int:
        try:
            return process.wait(min(seconds, self.end - time.monotonic()))
        except subprocess.TimeoutExpired:
            raise FailedError("it ran past its deadline") from None

    def run(
        self, *words: object, seconds: float = 60, packed: bool = True, **variables: str
    ) -> str:
        """Returns the last line of the output."""
        with self.start(
            list(words), {**(self.variables if packed else {}), **variables}
        ) as process:
            status = self.wait(process, seconds)
        lines = self.log.read_text(errors="replace").strip().splitlines()
        if status != 0:
            errors = [line for line in lines if line.startswith("error:")]
            raise FailedError(f"status {status}: {(errors or lines)[-1]}")
        return lines[-1]

    def training(self, name: str, *flags: object, hosts: bool = False) -> tuple[list[object], Path]:
        """The command and its run's folder. With `hosts`, each rank claims one of its own."""
        self.runs += 1
        folder = self.out / "runs" / f"{self.runs}-{name}"
        rank: list[object] = [PACK / "bin" / "dtc-run", PACK / "programs" / name, "--out", folder]
        rank += ["--timeout", 30, *flags]
        if "parallel" not in json.loads((PACK / "jobs" / f"{name}.json").read_text()):
            return rank, folder
        command: list[object] = [PACK / "bin" / "mpiexec", *MPI_FLAGS.split()]
        for number in (0, 1):
            disguise = ["env", f"NCCL_HOSTID=host{number}", "NCCL_SOCKET_IFNAME=lo"]
            command += [*[":"] * number, "-n", 1, *(disguise if hosts else []), *rank]
        return command, folder

    def train(self, name: str, *flags: object, hosts: bool = False, **variables: str) -> Path:
        command, folder = self.training(name, *flags, hosts=hosts)
        self.run(*command, seconds=90, packed=True, **variables)
        return folder

    def require_nccl(self) -> None:
        if not self.libraries["libnccl.so.2"]:
            raise SkippedError("NCCL was not found")

    def require_hardware(self) -> None:
        if self.is_simulated:
            raise SkippedError("the GPU is simulated")

    def tool(self, name: str) -> str:
        self.require_hardware()
        path = shutil.which(name) or shutil.which(name, path="/usr/local/cuda/bin")
        if not path:
            raise SkippedError(f"{name} is not installed")
        return path


def describe_gpu(host: Host) -> str:
    if shutil.which("nvidia-smi"):
        host.run("nvidia-smi", "-q", packed=False)
    try:
        host.train("fp32")
    finally:
        host.gpu = "".join(re.findall(r"device: cuda \((.*)\)", host.log.read_text()))
    driver = re.findall(r"Driver Version\s*: (.*)", host.log.read_text())[:1]
    libraries = [path.resolve().name for path in host.libraries.values() if path]
    return ", ".join([host.gpu, *(f"driver {version}" for version in driver), *libraries])


def probe_instructions(host: Host) -> str:
    host.require_nccl()
    cases = "[#InstructionTest]~[simulated]"
    return host.run(PACK / "bin" / "dtc-standin-tests", "-#", cases, seconds=90)


def check_conformance(host: Host) -> str:
    cases = "matmul adds*" if host.is_simulated else "[device]~[.]"
    program = PACK / "bin" / "dtc-runtime-tests"
    return host.run(
        program, cases, seconds=SUITE_SECONDS, DTC_TEST_DEVICE="cuda", CUBLASLT_LOG_LEVEL="1"
    )


def check_kernels(host: Host) -> str:
    cases = ["top-k puts*"] * host.is_simulated
    return host.run(PACK / "bin" / "dtc-kernel-tests", *cases, seconds=SUITE_SECONDS)


def sanitize(host: Host, tool: str) -> str:
    sanitizer = [host.tool("compute-sanitizer"), "--error-exitcode", 1, "--tool", tool]
    host.run(*sanitizer, PACK / "bin" / "dtc-kernel-tests")
    return host.run(*sanitizer, *host.training("bf16")[0])


def compare_with_cpu(host: Host, name: str, *flags: object, hosts: bool = False) -> str:
    if "nccl" in flags:
        host.require_nccl()
    found = values_in(read_metrics(host.train(name, *flags, hosts=hosts) / "metrics.jsonl"))
    expected = values_in(read_metrics(PACK / "expected" / f"{name}.jsonl"))
    errors = [abs(a / b - 1) for a, b in zip(found, expected)]  # noqa: B905
    tolerance = TOLERANCES.get(name, FP32_TOLERANCE)
    if len(found) != len(expected) or not all(error <= tolerance for error in errors):
        raise FailedError(f"losses and norms are {found}, and on the CPU {expected}")
    return f"losses and norms are within {max(errors):.1e} of the CPU's"


def compare_bits(host: Host, name: str) -> str:
    runs = {"the first run": host.train(name), "a second run": host.train(name)}
    runs["blocking launches"] = host.train(name, hosts=False, CUDA_LAUNCH_BLOCKING="1")
    runs["graphs"] = host.train(name, "--cuda-graphs")
    values = {what: values_in(read_metrics(run / "metrics.jsonl")) for what, run in runs.items()}
    different = [what for what in values if values[what] != values["the first run"]]
    if different:
        raise FailedError(f"other bits from {' and '.join(different)}")
    return "equal twice, with blocking launches and with graphs"


def children_of(process: int) -> list[int]:
    lists = Path(f"/proc/{process}/task").glob("*/children")
    return [int(word) for path in lists for word in path.read_text().split()]


def kill_a_rank(host: Host) -> str:
    command, folder = host.training("endless")
    metrics = folder / "metrics.jsonl"
    with host.start(command, host.variables) as launcher:
        deadline = min(host.end, time.monotonic() + 60)
        while not (metrics.exists() and metrics.stat().st_size):
            if launcher.poll() is not None or time.monotonic() > deadline:
                raise FailedError("the job never took a step")
            time.sleep(0.1)
        os.kill(children_of(launcher.pid)[-1], signal.SIGKILL)
        if host.wait(launcher, 40) == 0:
            raise FailedError("the job claimed success")
    return "the job ended with an error"


def require_sane(metrics: list[dict[str, float]]) -> None:
    """The timed job is too large for the CPU. Its tokens are random, so its loss is known."""
    job = json.loads((PACK / "jobs" / "timed.json").read_text())
    uniform = math.log(job["model"]["config"]["vocab_size"])
    losses = values_in(metrics)[::2]
    if not all(abs(loss - uniform) < 1 for loss in losses):
        raise FailedError(f"the losses are {losses}, and should be near {uniform:.1f}")


def describe_speed(host: Host, step_seconds: list[float]) -> str:
    job = json.loads((PACK / "jobs" / "timed.json").read_text())
    config, length = job["model"]["config"], job["data"]["sequence_length"]
    layers, width = config["n_layer"], config["n_embd"]
    # PaLM's count, which has the whole square of attention although it is causal.
    flops = 6 * width * (12 * layers * width + config["vocab_size"]) + 12 * layers * width * length
    seconds = statistics.median(step_seconds[len(step_seconds) // 3 :])
    rate = job["train"]["batch_size"] * length / seconds
    peak = next((peak for name, peak in PEAK_TFLOPS.items() if name in host.gpu), None)
    text = f"{1e3 * seconds:.1f} ms a step, {rate:,.0f} tokens/s, {rate * flops / 1e12:.0f} TFLOP/s"
    text += f", MFU {rate * flops / peak / 1e10:.1f}%" if peak else ", MFU unknown for this GPU"
    return "it ran; a simulated GPU has no speed" if host.is_simulated else text


def time_dtc(host: Host, *flags: object) -> str:
    folder = host.train("timed", *flags)
    metrics = read_metrics(folder / "metrics.jsonl")
    require_sane(metrics)
    speed = describe_speed(host, [line["step_seconds"] for line in metrics])
    planned = json.loads((folder / "summary.json").read_text())["ranks"][0]["planned_bytes"]
    return f"{speed}; {planned / 2**30:.2f} GiB planned"


def time_torch(host: Host, mode: str) -> str:
    host.require_hardware()
    if not importlib.util.find_spec("torch"):
        raise SkippedError("PyTorch is not installed")
    peer = [sys.executable, PACK / "torch_peer.py", PACK / "jobs" / "timed.json", mode, "cuda"]
    host.run(*peer, seconds=180, packed=False)
    return describe_speed(host, json.loads(re.findall(r"(?m)^\[\d.*\]$", host.log.read_text())[-1]))


def profile_kernels(host: Host) -> str:
    options = ["profile", "--stats=true", "--trace=cuda", "--output", host.out / "timed"]
    host.run(host.tool("nsys"), *options, *host.training("timed")[0])
    return "each kernel's time is in the log"


def checks() -> Iterator[tuple[str, Callable[[Host], str]]]:
    """What matters most comes first, since the time may run out."""
    yield "GPU", describe_gpu
    yield "Hand-written kernels", check_kernels
    yield "cuBLASLt and the conformance suite", check_conformance
    for name in ("fp32", "bf16", "fp16"):
        yield f"Small GPT in {name}", partial(compare_with_cpu, name=name)
        yield f"Bits in {name}", partial(compare_bits, name=name)
    yield "Speed of dtc", time_dtc
    yield "Speed of dtc with graphs", lambda host: time_dtc(host, "--cuda-graphs")
    yield "Speed of PyTorch", partial(time_torch, mode="eager")
    yield "Speed of torch.compile", partial(time_torch, mode="compile")

    def over(transport: str, name: str, hosts: bool = False) -> Callable[[Host], str]:
        return lambda host: compare_with_cpu(host, name, "--transport", transport, hosts=hosts)

    yield "NCCL on one rank", over("nccl", "sharded-alone")
    for name in ("data", "tensor", "pipeline", "zero"):
        yield f"Two ranks through MPI, {name}", over("mpi", name)
    yield "Two ranks, on two GPUs if there are", partial(compare_with_cpu, name="zero")
    yield "A killed rank", kill_a_rank
    for name in ("zero", "pipeline"):
        yield f"Two ranks through NCCL on loopback, {name}", over("nccl", name, hosts=True)
    graphs = ("--transport", "nccl", "--cuda-graphs")
    yield "NCCL in graphs", lambda host: compare_with_cpu(host, "zero", *graphs, hosts=True)
    yield "Single instructions", probe_instructions
    yield "Time of each kernel", profile_kernels
    for tool in ("memcheck", "racecheck"):
        yield f"compute-sanitizer {tool}", partial(sanitize, tool=tool)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path(time.strftime("report-%Y%m%d-%H%M%S")))
    parser.add_argument("--seconds", type=float, default=570, help="for all the checks together")
    parser.add_argument("--only", default="", help="a regular expression for the checks' names")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    host = Host(arguments.out.resolve(), arguments.seconds)

    rows = []
    failures = 0
    for number, (name, check) in enumerate(checks(), 1):
        if number > 1 and not re.search(arguments.only, name):
            continue
        host.log = host.out / f"{number:02}.log"
        try:
            verdict, detail = "passed", check(host)
        except SkippedError as reason:
            verdict, detail = "skipped", str(reason)
        except (FailedError, OSError, ValueError, LookupError) as reason:
            verdict, detail = "FAILED", str(reason)
            failures += 1
        rows.append(f"| {number:02} | {name} | {verdict} | {detail} |")
        print(rows[-1], flush=True)
        title = f"# dtc on {host.gpu or 'a GPU that it could not use'}\n"
        note = "The speeds are of jobs/timed.json: medians, without the first third of the steps.\n"
        head = [title, note, "| Log | Check | Verdict | Detail |", "|---|---|---|---|"]
        (host.out / "report.md").write_text("\n".join([*head, *rows, ""]))
    print(f"{failures} failed; the report is {host.out / 'report.md'}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
