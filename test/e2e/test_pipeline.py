"""Pipelines compute the serial run, under every schedule and with every rewrite."""

import re
from pathlib import Path

import pytest
import reference
import torch
from harness import Job, changed, dtc, failure, train, write_job
from jobs import ADAMW, GPT2, MODELS, MOMENTUM, VOCABULARY, check, data_of, language_job, mlp_job
from safetensors.torch import load_file, save_file


def pipelined(job: Job, stages: int, count: int, mode: str = "1F1B", **strategy: object) -> Job:
    pipeline = {"schedule_mode": mode, "accumulate_steps": count}
    return changed(job, parallel={"pipeline": stages}, strategy=strategy | {"pipeline": pipeline})


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5])
def test_any_number_of_micro_batches(count: int, tmp_path: Path) -> None:
    job = changed(mlp_job(tmp_path, rows=23), train={"steps": 3, "batch_size": 2 * count})
    check(pipelined(job, 4, count), tmp_path)


@pytest.mark.parametrize("mode", ["FThenB", "interleaved", "zero_bubble"])
def test_schedules_with_tied_weights_and_evaluation(mode: str, tmp_path: Path) -> None:
    job = language_job(tmp_path, GPT2 | {"n_layer": 4})
    job = changed(
        job,
        data={"eval": job["data"]["tensors"]},
        train={"batch_size": 9},
        optimizer=ADAMW | {"clip": {"global_norm": 0.1}},
    )
    run = check(pipelined(job, 2, 3, mode), tmp_path)
    (serial,) = train(job, tmp_path).column("eval_loss")
    reference.assert_close(run.column("eval_loss"), [serial])


def test_a_schedule_on_one_stage(tmp_path: Path) -> None:
    check(pipelined(mlp_job(tmp_path), 1, 2, "interleaved"), tmp_path)


def test_micro_batches_are_weighted_by_labelled_tokens(tmp_path: Path) -> None:
    job = changed(language_job(tmp_path, GPT2), train={"batch_size": 4})
    ids = torch.randint(VOCABULARY, (8, 9))
    counts = torch.tensor([7, 1, 0, 4, 0, 0, 0, 0])
    labels = ids.masked_fill(torch.arange(9) > counts[:, None], -100)
    job["data"] = data_of(tmp_path, input_ids=ids, labels=labels)
    run = check(pipelined(job, 2, 4), tmp_path)
    assert run.column("tokens")[:2] == [12, 0]
    assert run.column("loss")[1] == run.column("grad_norm")[1] == 0


def test_recompute_repeats_each_dropout_mask(tmp_path: Path) -> None:
    rates = {"attn_pdrop": 0.5, "embd_pdrop": 0.5, "resid_pdrop": 0.5}
    job = changed(language_job(tmp_path, GPT2 | rates | {"n_layer": 4}), train={"batch_size": 6})
    plain = train(pipelined(job, 2, 2), tmp_path)
    reference.assert_close(plain.parameters(), train(job, tmp_path).parameters())
    recomputed = train(pipelined(job, 2, 2, recompute={"enable_offload": True}), tmp_path)
    reference.assert_identical(recomputed, plain)


def test_overflow_on_one_stage_skips_the_step_on_all(tmp_path: Path) -> None:
    job = changed(mlp_job(tmp_path), train={"steps": 3}, optimizer=MOMENTUM)
    job["optimizer"]["clip"] = {"global_norm": 0.5}
    weights, rows = load_file(job["model"]["weights"]), load_file(job["data"]["tensors"])
    # The large input meets zeros, so it shows only in the gradient of the first layer's weight.
    weights["layers.0.weight"][:, 0] = 0
    rows["x"][:, 0] = 0
    rows["x"][13, 0] = 60000
    save_file(weights, job["model"]["weights"])
    job["data"] = data_of(tmp_path, **rows)
    amp = {"init_loss_scaling": 1024, "decr_every_n_nan_or_inf": 1, "decr_ratio": 0.5}
    run = train(pipelined(job, 2, 2, amp=amp), tmp_path)
    assert run.column("skipped") == [False, True, False]
    assert run.column("loss_scale") == [1024, 1024, 512]
    assert None not in run.column("loss")

    job["data"] = data_of(tmp_path, **{k: torch.cat([v[:8], v[16:]]) for k, v in rows.items()})
    reference.assert_near(run, changed(job, train={"steps": 2}), 0.01)


def test_skip_connection(tmp_path: Path) -> None:
    torch.manual_seed(0)
    job = {
        "model": {"ir": str(MODELS / "skip.mlir")},
        "data": data_of(tmp_path, x=torch.randn(21, 8)),
        "train": {"steps": 3, "batch_size": 8},
        "optimizer": MOMENTUM,
    }
    run, serial = train(pipelined(job, 3, 4), tmp_path), train(job, tmp_path)
    reference.assert_close(run.column("loss"), serial.column("loss"))
    reference.assert_close(run.parameters(), serial.parameters())


@pytest.mark.parametrize(
    ("optimizer", "strategy"),
    [
        # Only the two inner layers' weights are large enough to be compressed.
        (MOMENTUM, {"dgc": {"sparsity": [0.75], "min_elements": 60}}),
        (MOMENTUM, {"adaptive_localsgd": {"init_k_steps": 2}, "asp": True}),
        (ADAMW, {"lamb": True, "sharding": {"stage": 3}}),
        (MOMENTUM, {"lars": {"lars_coeff": 0.5}, "gradient_merge": {"k_steps": 2, "avg": False}}),
    ],
    ids=["dgc", "localsgd-asp", "lamb-sharding", "lars-sum"],
)
def test_rewrites_on_two_replicas(optimizer: Job, strategy: Job, tmp_path: Path) -> None:
    job = changed(
        mlp_job(tmp_path),
        model={"frozen": ["layers.2.bias"]},
        train={"micro_batch_size": 2},
        optimizer=optimizer | {"clip": {"global_norm": 0.2}},
        parallel={"data": 2},
    )
    check(pipelined(job, 3, 2, **strategy), tmp_path)


def planned_bytes(job: Job, scratch: Path) -> list[int]:
    """By stage, with nothing run."""
    path = write_job(job, scratch)
    programs = [dtc("compile", path, "--print", "main", "--rank", rank) for rank in (0, 1)]
    return [int(re.findall(r"arena_bytes = (\d+)", program.stdout)[0]) for program in programs]


def wide_job(scratch: Path, count: int) -> Job:
    """A micro-batch has 4 KiB of inputs, and 2 MiB for each activation."""
    return {
        "model": {"mlp": {"sizes": [1, 512, 512, 512, 512], "loss": "mean"}},
        "data": data_of(scratch, x=torch.zeros(1024 * count, 1)),
        "train": {"steps": 1, "batch_size": 1024 * count},
    }


@pytest.mark.parametrize("mode", ["FThenB", "1F1B", "interleaved", "zero_bubble"])
def test_only_fthenb_holds_more_with_more_micro_batches(mode: str, tmp_path: Path) -> None:
    few, many = (
        planned_bytes(pipelined(wide_job(tmp_path, count), 2, count, mode), tmp_path)
        for count in (8, 32)
    )
    for before, after in zip(few, many, strict=True):
        assert (after - before > 2**20) == (mode == "FThenB")


def test_memory_budget_bounds_the_largest_stage(tmp_path: Path) -> None:
    def within(budget: int) -> Job:
        job = changed(language_job(tmp_path, GPT2), train={"batch_size": 8})
        return pipelined(job, 2, 4, recompute={"memory_budget": budget})

    smallest = int(re.findall(r"(\d+) bytes", failure(within(1024), tmp_path))[-1])
    assert check(within(smallest), tmp_path).planned_bytes() == smallest


def test_more_stages_than_layers(tmp_path: Path) -> None:
    message = failure(changed(mlp_job(tmp_path), parallel={"pipeline": 5}), tmp_path)
    assert re.match(r"error: \S+job.yaml:\d+: .*only 4 layers; .* at most 4", message)
