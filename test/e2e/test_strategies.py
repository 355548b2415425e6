"""Each strategy's own settings, and the faults that it invites."""

import math
import re
from pathlib import Path

import pytest
import reference
import torch
from harness import Job, Run, changed, dtc, failure, train, train_file, write_job
from jobs import ADAMW, GPT2, MODELS, MOMENTUM, SGD, check, data_of, language_job, mlp_job, zero
from safetensors.torch import load_file, save_file

TWO_RANKS = {"data": 2}


def layer_job(weight: torch.Tensor, x: torch.Tensor, scratch: Path) -> Job:
    """One linear layer on two ranks, with a row for each. The loss is its mean output."""
    save_file({"layers.0.weight": weight}, scratch / "weight.safetensors")
    mlp = {"sizes": [weight.shape[1], weight.shape[0]], "bias": False, "loss": "mean"}
    return {
        "model": {"mlp": mlp, "weights": str(scratch / "weight.safetensors")},
        "data": data_of(scratch, x=x),
        "train": {"epochs": 1, "batch_size": 2},
        "parallel": TWO_RANKS,
    }


@pytest.mark.parametrize(
    ("optimizer", "strategy"),
    [
        (MOMENTUM, {"lars": {"lars_coeff": 0.5, "lars_weight_decay": 0.1, "epsilon": 0.1}}),
        (ADAMW, {"lamb": {"lamb_weight_decay": 0.2, "exclude_from_weight_decay": ["bias"]}}),
        (SGD, {"gradient_merge": {"k_steps": 3, "avg": False}}),
        (SGD, {"asp": {"exclude": ["layers.1"]}}),
        (SGD, {"asp": {"mask_algo": "mask_2d_greedy"}}),
        (SGD, {"asp": {"mask_algo": "mask_2d_best"}}),
        (MOMENTUM | {"nesterov": True}, {"dgc": {"sparsity": [0.75], "min_elements": 50}}),
        (ADAMW, {"localsgd": {"k_steps": 2}}),
    ],
    ids=["lars", "lamb", "sum", "mask_1d", "greedy", "best", "dgc-nesterov", "localsgd"],
)
def test_settings_on_one_rank(optimizer: Job, strategy: Job, tmp_path: Path) -> None:
    check(mlp_job(tmp_path) | {"optimizer": optimizer, "strategy": strategy}, tmp_path)


def test_dgc_selects_after_the_decay(tmp_path: Path) -> None:
    torch.manual_seed(0)
    weight = torch.randn(4, 4)
    job = layer_job(weight, torch.zeros(20, 4), tmp_path) | {
        "optimizer": MOMENTUM | {"weight_decay": 0.1},
        "strategy": {"dgc": {"sparsity": [0.75], "min_elements": 1}},
    }
    check(job, tmp_path)
    first = train(job | {"train": {"steps": 1, "batch_size": 2}}, tmp_path).parameters()
    largest = weight.abs() >= weight.abs().flatten().topk(4).values[-1]
    assert first["layers.0.weight"].ne(weight).equal(largest)


@pytest.mark.parametrize(
    ("strategy", "synced"),
    [
        ({"localsgd": {"k_steps": 4, "begin_step": 0}}, [4, 8]),
        ({"adaptive_localsgd": {"init_k_steps": 2, "begin_step": 2}}, [1, 2, 4, 6, 8]),
    ],
    ids=["fixed", "adaptive"],
)
def test_localsgd_period_counts_updates(strategy: Job, synced: list[int], tmp_path: Path) -> None:
    decay = {"name": "linear", "min_learning_rate": 0.005}
    job = changed(
        mlp_job(tmp_path),
        train={"steps": 10},
        optimizer=MOMENTUM | {"schedule": decay},
        parallel=TWO_RANKS,
        strategy=strategy | {"gradient_merge": {"k_steps": 2}},
    )
    sent = check(job, tmp_path).column("bytes_sent")
    assert reference.run(job).synced_steps == synced
    # Between syncs only the metrics travel, and no gradient or parameter.
    size = sum(value.nbytes for value in load_file(job["model"]["weights"]).values())
    assert all(count >= size or count < 128 for count in sent)
    assert [step for step, count in enumerate(sent, start=1) if count >= size] == synced


@pytest.mark.parametrize("level", ["O1", "O2"])
def test_sparsity_keeps_its_places_through_a_resume(level: str, tmp_path: Path) -> None:
    job = changed(
        mlp_job(tmp_path),
        train={"steps": 10},
        optimizer=ADAMW,
        parallel=TWO_RANKS,
        strategy={"asp": True, "amp": {"level": level}} | zero(2),
    )
    first = reference.run(job).first_parameters
    run = Run(tmp_path / "run")
    for steps in (5, 10):
        path = write_job(changed(job, train={"steps": steps}), tmp_path)
        dtc("train", path, "--out", run.folder, "--resume")
        dtc("export", run.folder, "--to", tmp_path / f"after-{steps}")
        parameters = load_file(tmp_path / f"after-{steps}" / "model.safetensors")
        for name, pruned in first.items():
            assert parameters[name].eq(0).equal(pruned.eq(0)), name
    reference.assert_near(run, job, 0.1)
    assert parameters["layers.1.weight"].reshape(-1, 4).count_nonzero(1).eq(2).all()


def test_recompute_repeats_each_dropout_mask(tmp_path: Path) -> None:
    rates = {"attn_pdrop": 0.5, "embd_pdrop": 0.5, "resid_pdrop": 0.5}
    job = changed(language_job(tmp_path, GPT2 | rates), strategy={"gradient_merge": {"k_steps": 2}})
    plain = train(job, tmp_path)
    for recompute in (True, {"checkpoints": ["layers.0", "layers.1"], "enable_offload": True}):
        reference.assert_identical(
            train(changed(job, strategy={"recompute": recompute}), tmp_path), plain
        )


def test_masks_differ_between_layers_micro_batches_and_steps(tmp_path: Path) -> None:
    job = {
        "model": {"ir": str(MODELS / "masks.mlir")},
        "data": data_of(tmp_path, x=torch.ones(2, 4096)),
        "train": {"steps": 2, "batch_size": 2},
        "optimizer": SGD | {"learning_rate": 0.5},
        "strategy": {"gradient_merge": {"k_steps": 2}, "recompute": {"checkpoints": ["output"]}},
    }
    # A weight falls by 1 for each of the four rows in which both masks keep it.
    counts = -train(job, tmp_path).parameters()["w"]
    for kept in range(5):
        chance = math.comb(4, kept) * 0.25**kept * 0.75 ** (4 - kept)
        assert counts.eq(kept).double().mean().item() == pytest.approx(chance, abs=0.03)


@pytest.mark.parametrize(("level", "stage"), [("O1", 0), ("O2", 0), ("O1", 2), ("O2", 3)])
def test_overflow_on_one_rank_skips_the_step_on_all(level: str, stage: int, tmp_path: Path) -> None:
    torch.manual_seed(0)
    weight, x = torch.randn(1, 8), torch.randn(8, 8)
    x[3, 5] = 1000
    amp = {"level": level, "init_loss_scaling": 1024, "decr_every_n_nan_or_inf": 1}
    job = layer_job(weight, x, tmp_path) | {
        "optimizer": ADAMW | {"name": "adam"},
        "strategy": {"amp": amp | {"decr_ratio": 0.5}} | zero(stage),
    }
    run = train(job, tmp_path)
    assert run.column("skipped") == [False, True, False, False]
    assert run.column("loss_scale") == [1024, 1024, 512, 512]
    # Moments or a count that had moved, or a rank with another scale, would show in later steps.
    job["data"] = data_of(tmp_path, x=x[[0, 1, 4, 5, 6, 7]])
    reference.assert_near(run, job, 0.005)


def test_smallest_memory_budget_compiles(tmp_path: Path) -> None:
    job = changed(language_job(tmp_path, GPT2), strategy={"recompute": {"memory_budget": "1KiB"}})
    message = failure(job, tmp_path)
    assert re.match(r"error: \S+job.yaml:\d+: strategy.recompute: .* 1024 bytes", message)
    smallest = int(re.findall(r"(\d+) bytes", message)[-1])
    run = check(changed(job, strategy={"recompute": {"memory_budget": smallest}}), tmp_path)
    assert run.planned_bytes() <= smallest < train(job | {"strategy": {}}, tmp_path).planned_bytes()


def test_warning_is_printed_once(tmp_path: Path) -> None:
    job = changed(mlp_job(tmp_path), optimizer=MOMENTUM, parallel=TWO_RANKS, strategy={"dgc": True})
    printed = dtc("train", write_job(job, tmp_path), "--out", tmp_path / "run").stderr
    assert len(re.findall(r"warning: \S+job.yaml:\d+: strategy.dgc: .*min_elements", printed)) == 1


def test_the_job_that_a_run_records_repeats_it(tmp_path: Path) -> None:
    strategy = {"amp": {"use_pure_fp16": True}, "gradient_merge": {"k_steps": 3}, "lamb": True}
    run = train(
        changed(mlp_job(tmp_path), optimizer={"name": "adamw"}, strategy=strategy), tmp_path
    )
    again = train_file(run.folder / "job.yaml", tmp_path)
    reference.assert_identical(run, again)
    assert (again.folder / "job.yaml").read_text() == (run.folder / "job.yaml").read_text()
