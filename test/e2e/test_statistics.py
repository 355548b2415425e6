"""Batch norm's running statistics, against PyTorch taking the micro-batches one by one."""

import pytest
import torch
import torch.nn.functional as functional
from harness import ROOT, changed, dtc, train, train_file, write_job
from safetensors.torch import load_file, save_file

MODEL = ROOT / "test" / "passes" / "Inputs" / "statistics.mlir"
STEPS, BATCH, MICRO_BATCH, RATE = 3, 7, 2, 0.1


def loss_of(state, x, training):
    def normalize(y, layer, *running):
        weight, bias = state[f"scale{layer}"], state[f"shift{layer}"]
        own = training or not running
        mean, variance = (None, None) if own else running
        return functional.batch_norm(y, mean, variance, weight, bias, own, eps=0.1)

    first = x.flatten(0, 1) @ state["w0"].T
    second = normalize(first, 0, state["mean"], state["variance"]).tanh() @ state["w1"].T
    if training:
        with torch.no_grad():
            state["mean"] = 0.5 * state["mean"] + first.mean(0)
            state["variance"] = 0.5 * state["variance"] + first.var(0)
            state["shared"] = 0.7 * (0.9 * state["shared"] + first.mean(0)) + second.var(0)
            state["count"] = state["count"] + 1
    return normalize(second, 1).sin().mean()


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    """A job whose last batch is short, and PyTorch's weights and held-out loss after it."""
    folder = tmp_path_factory.mktemp("statistics")
    torch.manual_seed(0)
    trained = {"w0": torch.randn(5, 4), "w1": torch.randn(5, 5)}
    trained |= {name: torch.randn(5) for name in ("scale0", "scale1", "shift0", "shift1")}
    state = trained | {name: torch.rand(5) for name in ("mean", "variance", "shared")}
    state["count"] = torch.tensor(4.0)
    rows, held_out = torch.randn(17, 3, 4), torch.randn(2, 3, 4)
    for name, tensors in ("weights", state), ("rows", {"x": rows}), ("eval", {"x": held_out}):
        save_file(tensors, folder / name)

    optimizer = torch.optim.SGD([value.requires_grad_() for value in trained.values()], RATE)
    for batch in rows.split(BATCH):
        optimizer.zero_grad()
        for x in batch.split(MICRO_BATCH):
            (loss_of(state, x, training=True) * len(x) / len(batch)).backward()
        optimizer.step()
    job = {
        "model": {"ir": str(MODEL), "weights": str(folder / "weights")},
        "data": {"tensors": str(folder / "rows"), "eval": str(folder / "eval"), "shuffle": False},
        "train": {"steps": STEPS, "batch_size": BATCH, "micro_batch_size": MICRO_BATCH},
        "optimizer": {"name": "sgd", "learning_rate": RATE},
    }
    return job, state, loss_of(state, held_out, training=False).item()


@pytest.mark.parametrize(
    ("parallel", "strategy"),
    [
        ({}, {"recompute": True}),
        ({"data": 3}, {"sharding": {"stage": 1}}),
        ({"data": 2, "pipeline": 2}, {"sharding": True}),
        ({"tensor": 2, "pipeline": 2}, {"pipeline": {"schedule_mode": "zero_bubble"}}),
    ],
)
def test_every_layout_has_the_serial_statistics(case, parallel, strategy, tmp_path):
    job, state, eval_loss = case
    run = train(changed(job, parallel=parallel, strategy=strategy), tmp_path)
    torch.testing.assert_close(run.parameters(), state)
    assert run.column("eval_loss") == pytest.approx([eval_loss], rel=1e-5)


def test_statistics_resume_under_another_layout(case, tmp_path):
    job, state, _ = case
    run = train_file(write_job(changed(job, train={"steps": 1}), tmp_path), tmp_path)
    spread = write_job(changed(job, parallel={"data": 2}, strategy={"sharding": True}), tmp_path)
    dtc("train", spread, "--out", run.folder, "--resume")
    torch.testing.assert_close(run.parameters(), state)


def test_a_count_stays_exact_in_an_export_of_16_bits(case, tmp_path):
    weights = load_file(case[0]["model"]["weights"]) | {"count": torch.tensor(70001.0)}
    save_file(weights, tmp_path / "weights")
    job = changed(case[0], model={"weights": str(tmp_path / "weights")}, train={"steps": 1})
    dtc("export", train(job, tmp_path).folder, "--to", tmp_path / "half", "--dtype", "float16")
    exported = load_file(tmp_path / "half" / "model.safetensors")
    assert exported.pop("count").item() == 70005
    assert {value.dtype for value in exported.values()} == {torch.float16}


def test_a_size_that_the_pipeline_chose_is_named(case, tmp_path):
    def warnings(job):
        return dtc("compile", write_job(job, tmp_path), "-o", tmp_path / "program").stderr

    piped = changed(case[0], parallel={"pipeline": 2})
    assert warnings(piped) == ""
    unsized = piped | {"train": {"steps": STEPS, "batch_size": BATCH}}
    assert "chosen a train.micro_batch_size of 1" in warnings(unsized)
    assert "sees one value" not in warnings(unsized)

    flat = tmp_path / "flat.mlir"
    flat.write_text(MODEL.read_text().replace("?x3x", "?x1x"))
    save_file({"x": torch.zeros(8, 1, 4)}, tmp_path / "rows")
    lone = changed(unsized, model={"ir": str(flat)}) | {"data": {"tensors": str(tmp_path / "rows")}}
    assert "this batch norm sees one value" in warnings(lone)


def test_a_step_that_overflows_moves_no_statistic(case, tmp_path):
    amp = {"dtype": "float16", "init_loss_scaling": 2.0**40}
    run = train(changed(case[0], strategy={"amp": amp}), tmp_path)
    assert all(run.column("skipped"))
    assert run.parameters()["count"] == 4
