"""Saving and resuming."""

import json
import shutil
from pathlib import Path

import pytest
import reference
import torch
from harness import BIN, Job, Run, changed, dtc, execute, train, train_file, write_job
from jobs import ADAMW, GPT2, MOMENTUM, VOCABULARY, data_of, language_job, mlp_job
from safetensors.torch import load_file

FIXTURE = Path(__file__).with_name("checkpoint-v1")
TWO_RANKS = {"data": 2}


def checkpoint(run: Run, step: int) -> Path:
    return run.folder / "checkpoints" / f"step-{step}"


def resume(job: Job, scratch: Path, source: Path, *flags: object) -> Run:
    return train_file(write_job(job, scratch), scratch, "--resume", source, *flags)


def refusal(job: Job, scratch: Path, *flags: object) -> str:
    return dtc("train", write_job(job, scratch), *flags, status=2).stderr


def saved_tensors(folder: Path, replica: int = 0) -> dict[str, torch.Tensor]:
    """Reads a checkpoint as docs/checkpoints.md describes it."""
    tensors = {}
    files = {path.name: load_file(path) for path in folder.glob("*.safetensors")}
    for tensor in json.loads((folder / "manifest.json").read_text())["tensors"]:
        whole = torch.full(tensor["shape"], torch.nan, dtype=torch.float64)
        for piece in tensor["pieces"]:
            box = zip(piece["offset"], piece["shape"], strict=True)
            if piece.get("replica", replica) == replica:
                place = tuple(slice(start, start + size) for start, size in box)
                whole[place] = files[piece["file"]][piece["key"]]
        tensors[tensor["name"]] = whole
    return tensors


def assert_same_state(first: Path, second: Path) -> None:
    reference.assert_close(saved_tensors(first), saved_tensors(second), tolerance=0)


def assert_continues(job: Job, scratch: Path, stops: list[int]) -> Run:
    """Resuming after each of these steps gives the bits of the unbroken run, which is returned."""
    program, last = scratch / "program", job["train"]["steps"]
    dtc("compile", write_job(job | {"checkpoint": {"every": 1}}, scratch), "-o", program)
    whole = Run(scratch / "whole")
    execute(BIN / "dtc-run", program, "--out", whole.folder)
    for stop in stops:
        rest = Run(scratch / f"after-{stop}")
        execute(BIN / "dtc-run", program, "--out", rest.folder, "--resume", checkpoint(whole, stop))
        for key in ("step", "epoch", "loss", "learning_rate", "loss_scale"):
            assert rest.column(key) == whole.column(key)[stop:], key
        assert_same_state(checkpoint(rest, last), checkpoint(whole, last))
    return whole


def test_rows_and_dropout_go_on_where_they_stopped(tmp_path: Path) -> None:
    job = language_job(tmp_path, GPT2 | {"attn_pdrop": 0.1, "embd_pdrop": 0.1, "resid_pdrop": 0.1})
    rows = data_of(tmp_path, input_ids=torch.randint(VOCABULARY, (12, 9))) | {"shuffle": True}
    job = changed(job, data=rows, train={"steps": 12, "batch_size": 4}, parallel=TWO_RANKS)
    assert_continues(job, tmp_path, [3, 5, 7])


def test_loss_scale_goes_on_where_it_stopped(tmp_path: Path) -> None:
    job, x = mlp_job(tmp_path), torch.randn(80, 7)
    x[9] = 1e6
    job = changed(
        job,
        data=data_of(tmp_path, x=x, y=torch.randint(3, (80,))),
        train={"steps": 10},
        optimizer=ADAMW | {"schedule": {"warmup_steps": 8}},
        strategy={
            "amp": {"init_loss_scaling": 8, "incr_every_n_steps": 4, "decr_every_n_nan_or_inf": 1}
            | {"decr_ratio": 0.5, "level": "O2"}
        },
    )
    assert assert_continues(job, tmp_path, [4]).column("loss_scale") == [8, 8] + [4] * 4 + [8] * 4


@pytest.mark.parametrize(
    "strategy",
    [{"dgc": {"sparsity": [0.75], "min_elements": 1}}, {"localsgd": {"k_steps": 4}}],
    ids=["dgc", "localsgd"],
)
def test_each_replica_gets_its_own_state_or_the_mean(strategy: Job, tmp_path: Path) -> None:
    job = changed(mlp_job(tmp_path), optimizer=MOMENTUM, parallel=TWO_RANKS, strategy=strategy)
    saved = checkpoint(assert_continues(job, tmp_path, [3]), 3)
    first, second = (saved_tensors(saved, replica) for replica in range(2))
    assert not first["layers.0.weight:velocity"].equal(second["layers.0.weight:velocity"])
    alone = resume(changed(job, train={"steps": 3}, parallel={"data": 1}), tmp_path, saved)
    mean = {name: (first[name] + second[name]) / 2 for name in first}
    reference.assert_close(saved_tensors(checkpoint(alone, 3)), mean, tolerance=1e-7)


@pytest.mark.parametrize(
    ("layout", "other"),
    [
        ({"parallel": {"data": 4}, "strategy": {"sharding": True}}, {"parallel": {"data": 3}}),
        ({"parallel": {"data": 2, "tensor": 2}, "strategy": {"sharding": {"stage": 1}}}, {}),
    ],
    ids=["zero3", "tensor-zero1"],
)
def test_sizes_that_do_not_divide(layout: Job, other: Job, tmp_path: Path) -> None:
    job = changed(
        language_job(tmp_path, GPT2), train={"batch_size": 12}, optimizer=ADAMW | {"name": "adam"}
    )
    saved = checkpoint(assert_continues(job | layout, tmp_path, [2]), 2)
    tensors = saved_tensors(saved)
    assert tensors["transformer.wte.weight:moment2"].shape == (VOCABULARY, 16)
    stored = (load_file(path).values() for path in saved.glob("*.safetensors"))
    assert sum(piece.numel() for file in stored for piece in file) == sum(
        whole.numel() for whole in tensors.values()
    )
    loaded = resume(changed(job | other, train={"steps": 2}), tmp_path, saved)
    assert_same_state(checkpoint(loaded, 2), saved)
    rest = resume(job | other, tmp_path, saved)
    reference.assert_close(rest.parameters(), reference.run(job).parameters)


def test_save_that_is_asked_for_amid_micro_batches_waits_for_the_step(tmp_path: Path) -> None:
    job = changed(
        mlp_job(tmp_path),
        optimizer=ADAMW,
        parallel=TWO_RANKS,
        strategy={"gradient_merge": {"k_steps": 4}},
    )
    path, run = write_job(job, tmp_path), Run(tmp_path / "run")
    dtc("train", path, "--out", run.folder, "--time-limit", "0.001", status=75)
    assert checkpoint(run, 1).exists()
    dtc("train", path, "--out", run.folder, "--resume")
    reference.assert_identical(run, train(job, tmp_path))


def test_damaged_checkpoints_are_skipped(tmp_path: Path) -> None:
    job = changed(
        mlp_job(tmp_path),
        parallel=TWO_RANKS,
        strategy={"localsgd": {"k_steps": 4}},
        checkpoint={"every": 1, "keep": 5},
    )
    whole = train(job, tmp_path)
    assert not checkpoint(whole, 1).exists()
    run = Run(Path(shutil.copytree(whole.folder, tmp_path / "damaged")))
    # A save that is interrupted after any of its files leaves them in a hidden folder.
    files = sorted(checkpoint(run, 6).iterdir(), reverse=True)
    for count in range(len(files) + 1):
        draft = checkpoint(run, 6).with_name(f".step-6.{count}.partial")
        draft.mkdir()
        for file in files[:count]:
            shutil.copy(file, draft)
    shutil.rmtree(checkpoint(run, 6))
    gone, short, flipped = (checkpoint(run, step) / "rank-1.safetensors" for step in (5, 4, 3))
    gone.unlink()
    short.write_bytes(short.read_bytes()[:-4])
    flipped.write_bytes(flipped.read_bytes()[:-4] + b"1234")

    assert str(flipped) in refusal(job, tmp_path, "--out", run.folder, "--resume", flipped.parent)
    assert len(run.column("step")) == 6
    assert str(flipped) in dtc("export", flipped.parent, "--to", tmp_path / "no", status=2).stderr
    printed = dtc("export", run.folder, "--to", tmp_path / "second").stderr
    assert all(str(file) in printed for file in (gone, short, flipped, checkpoint(run, 2)))
    exported = load_file(tmp_path / "second" / "model.safetensors")
    torch.testing.assert_close(exported, Run(checkpoint(whole, 2)).parameters(), rtol=0, atol=0)
    printed = dtc("train", write_job(job, tmp_path), "--out", run.folder, "--resume").stderr
    assert all(str(file) in printed for file in (gone, short, flipped))
    reference.assert_identical(run, whole)
    assert run.column("time")[:2] == whole.column("time")[:2]
    assert {path.name for path in (run.folder / "abandoned").iterdir()} == {
        f"step-{step}" for step in (3, 4, 5)
    }
    assert len(list((run.folder / "checkpoints").iterdir())) == 5


def test_one_command_starts_extends_and_repeats_a_run(tmp_path: Path) -> None:
    job, run = mlp_job(tmp_path), Run(tmp_path / "run")
    command = ("train", write_job(job, tmp_path), "--out", run.folder, "--resume")
    assert "starts at step 1" in dtc(*command, "--set", "train.steps=2").stderr
    assert "train.steps was 2, and is 6" in dtc(*command).stderr
    dtc(*command)
    reference.assert_matches(run, job)
    assert "raise train.steps" in dtc(*command, "--set", "train.steps=4", status=2).stderr
    assert "--resume" in dtc(*command[:-1], status=2).stderr
    assert "--out" in dtc(*command[:2], "--resume", status=2).stderr

    for step in (2, 6):
        (checkpoint(run, step) / "manifest.json").write_text("{")
    assert "no checkpoint is whole" in dtc(*command, status=2).stderr
    assert run.column("step") == [1, 2, 3, 4, 5, 6]


def test_checkpoints_that_are_out_of_reach_are_not_taken_for_none(tmp_path: Path) -> None:
    job = mlp_job(tmp_path)
    run = train(job, tmp_path)
    metrics, checkpoints = run.column("time"), run.folder / "checkpoints"
    checkpoints.rename(tmp_path / "scratch")
    checkpoints.symlink_to(tmp_path / "unmounted")
    assert f"{checkpoints}: cannot list" in refusal(job, tmp_path, "--out", run.folder, "--resume")
    assert run.column("time") == metrics


def test_another_model_or_other_data_is_refused(tmp_path: Path) -> None:
    job = mlp_job(tmp_path)
    first = train(changed(job, train={"steps": 2}), tmp_path)
    flags = ("--out", tmp_path / "next", "--resume", first.folder)
    message = refusal(job | {"model": {"mlp": {"sizes": [7, 8, 3]}}}, tmp_path, *flags)
    assert "'layers.1.weight' is [8, 8] in the checkpoint and [3, 8] in the job" in message
    assert "'layers.3.bias' [3] is only in the checkpoint" in message

    # Sixteen of the 24 rows are taken.
    halves = changed(job, train={"batch_size": 4})
    assert resume(halves, tmp_path, first.folder).column("epoch") == [1, 1, 2, 2]
    halves["data"] = data_of(tmp_path, x=torch.randn(24, 7), y=torch.randint(3, (24,)))
    assert "--reset-data" in refusal(halves, tmp_path, *flags)
    assert not (tmp_path / "next").exists()
    assert resume(halves, tmp_path, first.folder, "--reset-data").column("epoch") == [1] * 4


def test_epochs_end_with_their_rows_under_another_batch_size(tmp_path: Path) -> None:
    job = mlp_job(tmp_path)
    first = train(changed(job, train={"steps": 4}), tmp_path)

    def in_epochs(epochs: int, batch_size: int) -> Job:
        return job | {"train": {"epochs": epochs, "batch_size": batch_size}}

    # One epoch of 24 rows is taken, and 8 rows of the next.
    assert resume(in_epochs(2, 5), tmp_path, first.folder).column("weight") == [5, 5, 5, 1]
    larger = resume(in_epochs(3, 20), tmp_path, first.folder)
    assert larger.column("weight") == [16, 20, 4]
    assert checkpoint(larger, 7).is_dir()
    assert not resume(in_epochs(3, 2), tmp_path, larger.folder).column("step")
    flags = ("--out", tmp_path / "next", "--resume", first.folder)
    assert "raise train.epochs" in refusal(in_epochs(1, 8), tmp_path, *flags)


def test_only_a_run_with_a_checkpoint_does_without_its_first_weights(tmp_path: Path) -> None:
    job = mlp_job(tmp_path)
    whole, run = train(job, tmp_path), train(changed(job, train={"steps": 2}), tmp_path)
    Path(job["model"]["weights"]).unlink()
    dtc("train", write_job(job, tmp_path), "--out", run.folder, "--resume")
    reference.assert_identical(run, whole)
    assert "model.weights" in refusal(job, tmp_path, "--out", tmp_path / "new", "--resume")


def test_new_masks_come_from_the_checkpoints_weights(tmp_path: Path) -> None:
    job = changed(mlp_job(tmp_path), model={"weights": None}, optimizer=ADAMW)
    dense = train(changed(job, optimizer={"learning_rate": 0.3}), tmp_path)
    job = changed(
        job,
        train={"steps": 8},
        parallel={"data": 2, "tensor": 2},
        strategy={"asp": True, "amp": {"level": "O2"}, "sharding": True},
    )
    weight = resume(job, tmp_path, dense.folder).parameters()["layers.1.weight"].reshape(-1, 4)
    magnitudes = dense.parameters()["layers.1.weight"].reshape(-1, 4).abs()
    assert weight.ne(0).equal(magnitudes > magnitudes.median(1, keepdim=True).values)


def test_saved_masks_are_kept(tmp_path: Path) -> None:
    job = changed(
        mlp_job(tmp_path),
        train={"steps": 5},
        optimizer=ADAMW,
        parallel=TWO_RANKS,
        strategy={"asp": True, "amp": True, "sharding": {"stage": 2}},
    )
    first = train(job, tmp_path)
    # Neither other starting weights nor another way to choose may show.
    job = changed(job, model={"weights": None}, train={"steps": 10})
    second = resume(
        changed(job, strategy={"asp": {"mask_algo": "mask_2d_best"}}), tmp_path, first.folder
    )
    mask = saved_tensors(checkpoint(first, 5))["layers.1.weight:mask"].bool()
    assert mask.reshape(-1, 4).sum(1).eq(2).all()
    for tensors in (first.parameters(), saved_tensors(checkpoint(second, 10)), second.parameters()):
        assert tensors["layers.1.weight"].ne(0).equal(mask)


def test_full_disk_keeps_the_last_good_checkpoint(tmp_path: Path) -> None:
    job = mlp_job(tmp_path) | {"model": {"mlp": {"sizes": [7, 4096, 3]}}, "checkpoint": {"keep": 1}}
    run = train(changed(job, train={"steps": 2}), tmp_path)
    longer = write_job(changed(job, train={"steps": 20}), tmp_path)
    dtc("compile", longer, "-o", tmp_path / "program")
    for limit, culprit in ((50_000, "rank-0.safetensors"), (2000, "metrics.jsonl")):
        command = (BIN / "dtc-run", tmp_path / "program", "--out", run.folder, "--resume")
        printed = execute("prlimit", f"--fsize={limit}", *command, status=1).stderr
        assert f"{culprit}: cannot write" in printed
        assert f"The last good checkpoint is {checkpoint(run, 2)}" in printed
    assert list((run.folder / "checkpoints").iterdir()) == [checkpoint(run, 2)]


def test_saves_follow_the_clock(tmp_path: Path) -> None:
    for minutes, count in ((1e-12, 6), (60, 1)):
        run = train(mlp_job(tmp_path) | {"checkpoint": {"every_minutes": minutes}}, tmp_path)
        assert len(list((run.folder / "checkpoints").iterdir())) == count


def test_version_1_still_resumes(tmp_path: Path) -> None:
    run = train_file(FIXTURE / "job.yaml", tmp_path, "--resume", FIXTURE / "step-2")
    whole = train_file(FIXTURE / "job.yaml", tmp_path)
    assert run.column("step") == [3, 4]
    reference.assert_close(run.parameters(), whole.parameters())
