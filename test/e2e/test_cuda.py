"""The CUDA device on the stand-ins, against the CPU. DTC_CUDA_CASES=all tries every combination."""

import functools
import itertools
import json
import os
import re
import tempfile
from pathlib import Path

import pytest
import reference
import torch
import yaml  # type: ignore[import-untyped]
from harness import BIN, ROOT, Job, Run, changed, dtc, execute, train_file, write_job
from jobs import ADAMW, GPT2, LLAMA, MODELS, MOMENTUM, VOCABULARY, data_of, mlp_job

STANDINS = BIN.parent / "standins"
pytestmark = pytest.mark.skipif(not STANDINS.exists(), reason="dtc is built for the CPU only")

PRECISIONS = {
    "fp32": False,
    "bf16": {"dtype": "bfloat16"},
    "fp16": {"dtype": "float16", "level": "O2", "init_loss_scaling": 256},
}
LAYOUTS = {
    "alone": {"parallel": {"data": 1}},
    "mesh": {
        "parallel": {"data": 2, "tensor": 2, "pipeline": 2},
        "strategy": {"sharding": {"stage": 3}},
    },
}
ORDERS = ["lazy", "eager", "random"]
# Of a loss or a norm, and of how far the parameters move.
TOLERANCES = {"fp32": (1e-5, 1e-4), "bf16": (1e-2, 2e-2), "fp16": (2e-3, 4e-3)}
# The third batch is short, so graphs are captured, passed over and replayed.
TRAIN = {"steps": 4, "batch_size": 8, "micro_batch_size": 2}
ROWS = 21


def example(name: str, scratch: Path, **rows: torch.Tensor) -> Job:
    folder = ROOT / "examples" / name
    job = yaml.safe_load((folder / "job.yaml").read_text())
    if "ir" in job["model"]:
        job["model"]["ir"] = str(folder / job["model"]["ir"])
    job["data"] = (
        data_of(scratch, **rows) if rows else {"tensors": str(folder / "rows.safetensors")}
    )
    job["optimizer"] |= {"epsilon": 1e-3} if job["optimizer"]["name"] == "adamw" else {}
    return job | {"train": TRAIN}


def narrowed(name: str, scratch: Path, sizes: list[int]) -> Job:
    job = example(name, scratch, x=torch.rand(ROWS, sizes[0]))
    job["model"]["mlp"]["sizes"] = sizes
    return changed(job, optimizer={"learning_rate": 0.01})


def language(scratch: Path, config: Job) -> Job:
    return {
        "model": {"config": config},
        "data": data_of(scratch, input_ids=torch.randint(VOCABULARY, (ROWS, 6))),
        "train": TRAIN,
        "optimizer": ADAMW | {"clip": {"global_norm": 1.0}},
    }


DROPOUT = {"attn_pdrop": 0.1, "embd_pdrop": 0.1, "resid_pdrop": 0.1}
WIDE_HEADS = {"head_dim": 64, "num_attention_heads": 2, "num_hidden_layers": 1}
NETS = {
    "gpt2": lambda scratch: language(scratch, GPT2 | DROPOUT),
    "llama": lambda scratch: language(scratch, LLAMA),
    "strategy": lambda scratch: example(
        "strategy", scratch, x=torch.randn(ROWS, 32), y=torch.randint(2, (ROWS,))
    ),
    "fsdp": lambda scratch: narrowed("fsdp", scratch, [24, 24, 24, 2]),
    "loop": lambda scratch: example("loop", scratch),
    "bf16": lambda scratch: narrowed("bf16", scratch, [20, 20, 20, 10]),
    "gather": lambda scratch: {
        "model": {"ir": str(MODELS / "gather.mlir")},
        "data": data_of(scratch, ids=torch.randint(24, (ROWS, 3))),
        "train": TRAIN,
        "optimizer": MOMENTUM,
    },
}


def cases() -> list[tuple[str, str, str, str, bool]]:
    if os.environ.get("DTC_CUDA_CASES") == "all":
        return list(itertools.product(NETS, LAYOUTS, PRECISIONS, ORDERS, [False, True]))
    # Every net in both layouts. The other settings take turns.
    return [
        (net, layout, list(PRECISIONS)[(i + j) % 3], ORDERS[(i + i // 3 + 2 * j) % 3], i % 2 == j)
        for i, net in enumerate(NETS)
        for j, layout in enumerate(LAYOUTS)
    ]


def simulated(*options: object) -> list[object]:
    return [ROOT / "test" / "cuda" / "simulate", "--libraries", STANDINS, *options]


def compiled(job: Job, scratch: Path) -> Path:
    path = write_job(job, scratch)
    dtc("compile", path, "--device", "cuda", "-o", path.with_name("program"))
    return path.with_name("program")


def on_gpu(program: Path, *flags: object, options: tuple[object, ...] = (), status: int = 0) -> Run:
    """The run's standard error is in `log`, beside its folder."""
    folder = Path(tempfile.mkdtemp(dir=program.parent)) / "run"
    command = [*simulated(*options), BIN / "dtc-run", program, "--out", folder, *flags]
    folder.with_name("log").write_text(execute(*command, status=status).stderr)
    return Run(folder)


def log_of(run: Run) -> str:
    return run.folder.with_name("log").read_text()


def on_cpu(job: Job, scratch: Path) -> Run:
    return train_file(write_job(job, scratch), scratch, "--device", "cpu")


def assert_agree(gpu: Run, cpu: Run, job: Job, scratch: Path, precision: str = "fp32") -> None:
    of_metrics, of_movement = TOLERANCES[precision]
    assert json.loads((gpu.folder / "summary.json").read_text())["device"] == "cuda"
    for key in ("loss", "grad_norm", "eval_loss"):
        assert gpu.column(key) == pytest.approx(
            cpu.column(key), rel=of_metrics, abs=of_metrics / 100
        )
    assert gpu.column("skipped") == cpu.column("skipped")

    still = {"name": "sgd", "learning_rate": 0}
    idle = {key: job[key] for key in ("model", "data")} | {"train": TRAIN, "optimizer": still}
    expected = cpu.parameters()
    miss, moved = (
        reference.norm(*(other[name] - value for name, value in expected.items()))
        for other in (gpu.parameters(), on_cpu(idle, scratch).parameters())
    )
    assert miss < of_movement * moved


@pytest.fixture(autouse=True)
def seed() -> None:
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def prepare(tmp_path_factory: pytest.TempPathFactory):
    @functools.cache
    def once(net: str, layout: str, precision: str) -> tuple[Job, Path, Run]:
        scratch = tmp_path_factory.mktemp(net)
        job = changed(NETS[net](scratch), **LAYOUTS[layout])
        job = changed(job, strategy={"amp": PRECISIONS[precision]})
        return job, compiled(job, scratch), on_cpu(job, scratch)

    return once


@pytest.mark.parametrize(("net", "layout", "precision", "order", "graphs"), cases())
def test_gpu_matches_cpu(net, layout, precision, order, graphs, prepare, tmp_path) -> None:
    job, program, cpu = prepare(net, layout, precision)
    gpu = on_gpu(program, *["--cuda-graphs"] * graphs, options=("--order", order))
    assert ("NCCL" in log_of(gpu)) == (layout == "mesh")
    assert_agree(gpu, cpu, job, tmp_path, precision)
    assert gpu.column("bytes_sent") == cpu.column("bytes_sent")


def test_flash_attention_trains(tmp_path: Path) -> None:
    job = language(tmp_path, LLAMA | WIDE_HEADS | {"num_key_value_heads": 1})
    job = changed(job, train={"steps": 1, "batch_size": 2}, strategy={"amp": True})
    assert_agree(on_gpu(compiled(job, tmp_path)), on_cpu(job, tmp_path), job, tmp_path, "bf16")


@pytest.mark.parametrize(
    "strategy",
    [
        {"dgc": {"rampup_begin_step": 1, "sparsity": [0.75], "min_elements": 32}, "asp": True},
        {"localsgd": {"k_steps": 3}, "lars": True},
        {"sharding": {"offload": True}, "recompute": {"enable_offload": True}},
    ],
    ids=min,
)
def test_strategies_match_cpu(strategy: Job, tmp_path: Path) -> None:
    job = mlp_job(tmp_path, ROWS + 4) | {"optimizer": MOMENTUM, "strategy": strategy}
    job = changed(job, parallel={"data": 2}, data={"eval_fraction": 0.2}, train={"eval_every": 2})
    program, cpu = compiled(job, tmp_path), on_cpu(job, tmp_path)
    assert_agree(
        on_gpu(program, "--cuda-graphs", options=("--order", "random")), cpu, job, tmp_path
    )
    through_mpi = on_gpu(program, "--transport", "mpi")
    assert through_mpi.column("loss") == pytest.approx(cpu.column("loss"), rel=1e-5)
    assert through_mpi.column("bytes_sent") == cpu.column("bytes_sent")


@pytest.fixture(scope="module")
def pair(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A program for two ranks."""
    scratch = tmp_path_factory.mktemp("pair")
    job = changed(mlp_job(scratch, ROWS), parallel={"data": 2}, strategy={"sharding": True})
    return compiled(job, scratch)


@pytest.fixture(scope="module")
def single(tmp_path_factory: pytest.TempPathFactory) -> Path:
    scratch = tmp_path_factory.mktemp("single")
    return compiled(changed(mlp_job(scratch, ROWS), strategy={"sharding": True}), scratch)


def test_orders_graphs_and_transports_give_the_same_bits(pair: Path) -> None:
    first = on_gpu(pair)
    shared = on_gpu(pair, options=("--gpus", 1))
    assert "device: cuda (simulated sm_90, MPI)" in log_of(shared)
    for other in (
        shared,
        on_gpu(pair, options=("--order", "eager")),
        on_gpu(pair, "--cuda-graphs", options=("--order", "random", "--seed", 5)),
    ):
        reference.assert_identical(first, other)
        assert first.column("bytes_sent") == other.column("bytes_sent")


def test_one_rank_can_go_through_nccl(single: Path) -> None:
    through = on_gpu(single, "--transport", "nccl")
    assert "NCCL" in log_of(through)
    reference.assert_identical(on_gpu(single), through)


@pytest.mark.parametrize("mode", ["no-epilogues", "none"])
def test_products_that_cublas_refuses_still_run(mode: str, single: Path) -> None:
    fallback = on_gpu(single, options=("--matmul", mode))
    reference.assert_close(fallback.parameters(), on_gpu(single).parameters())


def test_a_checkpoint_moves_between_devices(tmp_path: Path) -> None:
    job = mlp_job(tmp_path) | {"optimizer": MOMENTUM}
    half = on_cpu(changed(job, train={"steps": 3}), tmp_path)
    rest = on_gpu(compiled(job, tmp_path), "--resume", half.folder)
    assert len(rest.column("loss")) == 3
    reference.assert_close(rest.parameters(), on_cpu(job, tmp_path).parameters())


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ((), ["device: cuda (simulated sm_90)"]),
        (("--gpus", 0), ["device: cpu"]),
        (("--fault", "old-driver"), ["warning: cannot use CUDA: the driver", "device: cpu"]),
    ],
)
def test_the_default_is_a_gpu_that_works(options, expected: list[str], tmp_path: Path) -> None:
    path = write_job(mlp_job(tmp_path), tmp_path)
    log = execute(
        *simulated(*options), BIN / "dtc", "train", path, "--out", tmp_path / "run"
    ).stderr
    lines = [line for line in log.splitlines() if line.startswith(("warning", "device"))]
    assert [line[: len(start)] for line, start in zip(lines, expected, strict=True)] == expected


def test_check_runs_on_gpus(tmp_path: Path) -> None:
    path = write_job(changed(mlp_job(tmp_path), parallel={"data": 2}), tmp_path)
    command = [*simulated(), BIN / "dtc", "check", path, "--device", "cuda", "--steps", 1]
    assert "agrees with its serial run, over 1 step on 2 ranks" in execute(*command).stdout


def test_the_embedding_example_takes_a_gpu(tmp_path: Path) -> None:
    example = BIN / "dtc-example-fit-line"
    assert execute(*simulated(), example, tmp_path).stdout == "y = 3.000 x -2.000\n"
    faulty = simulated("--fault", "kernel-fault", "--fault-at", 50)
    assert "a GPU kernel failed" in execute(*faulty, example, tmp_path, status=1).stderr


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("DTC_LIBCUDA", "absent.so", "the NVIDIA driver was not found (absent.so"),
        ("DTC_LIBCUDA", "libm.so.6", "libm.so.6 has no cuInit"),
        ("DTC_LIBCUBLASLT", "absent.so", "or set DTC_LIBCUBLASLT to its path"),
        ("DTC_LIBNCCL", "absent.so", "`--transport mpi` does without it"),
        ("DTC_SIM_GPUS", "0", "the driver finds no GPU"),
        ("DTC_SIM_FAULT", "old-driver", "supports CUDA 11.8, and dtc needs 13."),
    ],
)
def test_what_is_missing_is_named(variable, value, message, single, monkeypatch) -> None:
    monkeypatch.setenv(variable, value)
    assert message in log_of(on_gpu(single, "--transport", "nccl", status=2))


def test_flags_that_cannot_be_honoured_are_refused(single: Path, pair: Path) -> None:
    assert "recompile it with --device cpu" in log_of(on_gpu(single, "--device", "cpu", status=2))
    train = [BIN / "dtc", "train", single.with_name("job.yaml"), "--out", single.with_name("run")]
    assert "is for the CPU" in execute(*train, "--device", "cpu", "--cuda-graphs", status=2).stderr
    assert "no GPU" in execute(*simulated("--gpus", 0), *train, "--device", "cuda", status=2).stderr
    one_gpu = ("--gpus", 1)
    assert "they need NCCL" in log_of(on_gpu(pair, "--cuda-graphs", options=one_gpu, status=2))
    assert "Duplicate GPU" in log_of(on_gpu(pair, "--transport", "nccl", options=one_gpu, status=1))


@pytest.mark.parametrize("allocation", range(1, 6))
def test_each_allocation_may_fail(allocation: int, single: Path) -> None:
    options = ("--fault", "out-of-memory", "--fault-at", allocation)
    log = log_of(on_gpu(single, options=options, status=1))
    assert re.search(r"error: out of (GPU|pinned host) memory: cannot allocate .* MiB for", log)


@pytest.mark.parametrize(
    ("fault", "at", "flags", "message"),
    [
        ("out-of-memory", 3, [], r"rank 1: out of GPU memory"),
        ("kernel-fault", 60, [], r"rank 1: a GPU kernel failed: an illegal memory .* step \d"),
        ("nccl-error", 3, [], r"rank 1: communication through NCCL failed: remote error"),
        ("dead-rank", 3, [], r"rank 1 with PID [^!]* signal 9"),
        ("stuck-rank", 3, ["--timeout", 1], r"timed out after 1 s.* along the \w+ axis"),
        ("stuck-rank", 8, ["--timeout", 1, "--cuda-graphs"], r"timed out .* in a CUDA graph"),
    ],
)
def test_a_fault_on_one_gpu_ends_the_job(fault, at, flags, message, pair: Path) -> None:
    options = ("--fault", fault, "--fault-at", at, "--fault-gpu", 1)
    assert re.search(message, log_of(on_gpu(pair, *flags, options=options, status=1)))
