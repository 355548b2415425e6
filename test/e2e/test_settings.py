"""Flags, keys and output fields that no scenario depends on still do what the manual says."""

import json
from pathlib import Path

import pytest
import reference
import torch
from harness import BIN, Run, changed, dtc, execute, train, train_file, write_job
from jobs import MODELS, MOMENTUM, data_of, mlp_job
from safetensors.torch import load_file, save_file


def test_summary_has_each_ranks_memory_and_threads(tmp_path: Path) -> None:
    path = write_job(changed(mlp_job(tmp_path), parallel={"data": 2}), tmp_path)
    summary = json.loads(
        (train_file(path, tmp_path, "--threads", 3).folder / "summary.json").read_text()
    )
    assert summary["compile_seconds"] > 0
    assert [rank["threads"] for rank in summary["ranks"]] == [3, 3]
    assert all(0 < rank["planned_bytes"] < rank["peak_rss_bytes"] for rank in summary["ranks"])


def test_exported_state_is_the_optimizers(tmp_path: Path) -> None:
    job = changed(mlp_job(tmp_path), train={"steps": 1}, optimizer=MOMENTUM)
    run = train(job, tmp_path)
    dtc("export", run.folder, "--to", tmp_path / "state", "--state", "velocity")
    before, after = load_file(job["model"]["weights"]), run.parameters()
    torch.testing.assert_close(
        load_file(tmp_path / "state" / "model.safetensors"),
        {name: (before[name] - after[name]) / job["optimizer"]["learning_rate"] for name in before},
    )


def test_eval_rows_keeps_the_first_held_out_rows(tmp_path: Path) -> None:
    job = mlp_job(tmp_path)
    rows = load_file(job["data"]["tensors"])
    save_file({name: each[:5].clone() for name, each in rows.items()}, tmp_path / "five")
    capped = changed(job, data={"eval": job["data"]["tensors"]}, train={"eval_rows": 5})
    (loss,) = train(capped, tmp_path).column("eval_loss")
    assert train(changed(job, data={"eval": str(tmp_path / "five")}), tmp_path).column(
        "eval_loss"
    ) == [loss]


@pytest.mark.parametrize(("is_dynamic", "scales"), [(True, [2, 2, 8, 8, 32, 32]), (False, [2] * 6)])
def test_loss_scale_grows_by_its_ratio(is_dynamic: bool, scales: list[int], tmp_path: Path) -> None:
    amp = {"init_loss_scaling": 2, "incr_every_n_steps": 2, "incr_ratio": 4}
    job = changed(
        mlp_job(tmp_path), strategy={"amp": amp | {"use_dynamic_loss_scaling": is_dynamic}}
    )
    assert train(job, tmp_path).column("loss_scale") == scales


def test_lists_and_guard_choose_the_precision(tmp_path: Path) -> None:
    job = changed(mlp_job(tmp_path), train={"steps": 1})

    def loss(amp: object) -> float:
        return float(train(changed(job, strategy={"amp": amp}), tmp_path).column("loss")[0])

    exact, low = loss(False), loss(True)
    assert low != exact
    assert loss({"custom_black_list": ["matmul"]}) == exact
    assert loss({"use_fp16_guard": True}) == exact
    assert loss({"custom_white_list": ["softmax_with_cross_entropy"]}) not in (exact, low)


def test_json_job_trains_into_a_new_folder_under_runs(tmp_path: Path) -> None:
    job = mlp_job(tmp_path)
    (tmp_path / "job.json").write_text(json.dumps(job))
    for _ in range(2):
        execute("env", "-C", tmp_path, BIN / "dtc", "train", "job.json")
    folders = list((tmp_path / "runs").iterdir())
    assert len(folders) == 2
    reference.assert_matches(Run(folders[0]), job)


def test_a_classifiers_rows_are_not_counted_as_tokens(tmp_path: Path) -> None:
    data = data_of(tmp_path, input_ids=torch.randint(5, (4, 3)), labels=torch.randint(2, (4,)))
    model = {"ir": str(MODELS / "classifier.mlir")}
    run = train({"model": model, "data": data, "train": {"steps": 1, "batch_size": 4}}, tmp_path)
    assert len(run.column("loss")) == 1 and run.column("tokens") == []
