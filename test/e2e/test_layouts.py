"""Sharding, tensor and sequence parallelism, and the faults that they invite."""

import math
import re
from pathlib import Path

import pytest
import reference
import torch
from harness import BIN, Job, changed, dtc, execute, failure, train, write_job
from jobs import (
    ADAMW,
    GPT2,
    LLAMA,
    MOMENTUM,
    SGD,
    VOCABULARY,
    check,
    data_of,
    language_job,
    mlp_job,
    zero,
)
from safetensors.torch import load_file, save_file

SEQUENCE = {"tensor": 2, "sequence": True}


def spread(job: Job, parallel: Job, strategy: Job) -> Job:
    return changed(job, parallel=parallel, strategy=strategy)


def name_of(value: Job) -> str:
    return re.sub(r"\W+", "-", str(value)).strip("-") or "plain"


def check_with_copies(job: Job, scratch: Path) -> None:
    """An export shows one copy of a state. The interpreter fails if two ranks' differ in a bit."""
    check(job, scratch)
    dtc("compile", write_job(job, scratch), "--print", "main", "--dump-ir", scratch / "ir")
    commands = max((scratch / "ir").glob("*.mlir"))
    printed = execute(BIN / "dtc-opt", commands, "--dtc-interpret=steps=2 states").stdout
    assert re.search(r"step 2.*: state @transformer.ln_f.weight", printed)


@pytest.mark.parametrize(
    ("parallel", "strategy"), [(SEQUENCE, {}), (SEQUENCE | {"data": 2}, zero(2))], ids=name_of
)
def test_norms_see_every_position(parallel: Job, strategy: Job, tmp_path: Path) -> None:
    check_with_copies(spread(language_job(tmp_path, GPT2), parallel, strategy), tmp_path)


@pytest.mark.parametrize("stage", [1, 2, 3])
def test_tied_embedding_on_unequal_stages(stage: int, tmp_path: Path) -> None:
    job = language_job(tmp_path, GPT2 | {"n_layer": 3})
    check_with_copies(spread(job, {"data": 2, "pipeline": 2}, zero(stage)), tmp_path)


@pytest.mark.parametrize("ranks", [2, 4])
def test_vocabulary_need_not_divide(ranks: int, tmp_path: Path) -> None:
    job = changed(language_job(tmp_path, GPT2), parallel={"tensor": ranks})
    ids = load_file(job["data"]["tensors"])["input_ids"].clone()
    ids[:, 1], ids[:, 2] = 0, VOCABULARY - 1
    job["data"] = data_of(tmp_path, input_ids=ids)
    assert check(job, tmp_path).parameters()["transformer.wte.weight"].shape[0] == VOCABULARY

    weights = load_file(tmp_path / "source" / "model.safetensors")
    save_file(
        weights | {"lm_head.weight": torch.zeros(VOCABULARY, 16)}, tmp_path / "zero.safetensors"
    )
    untied = {
        "config": {"tie_word_embeddings": False},
        "weights": str(tmp_path / "zero.safetensors"),
    }
    first = train(changed(job, model=untied), tmp_path).column("loss")[0]
    assert first == pytest.approx(math.log(VOCABULARY), rel=1e-6)


@pytest.mark.parametrize(
    ("parallel", "strategy"),
    [({"tensor": 2, "pipeline": 2}, {}), ({"data": 2}, zero(3))],
    ids=name_of,
)
def test_global_norm_counts_each_element_once(parallel: Job, strategy: Job, tmp_path: Path) -> None:
    job = language_job(tmp_path, GPT2)
    clip = {"global_norm": reference.run(job).gradient_norms[0] / 10}
    check(spread(changed(job, optimizer={"clip": clip}), parallel, strategy), tmp_path)


TRUST_RATIOS = {
    "lars": {"optimizer": MOMENTUM, "strategy": {"lars": {"lars_coeff": 0.5}}},
    "lamb": {"optimizer": ADAMW | {"weight_decay": 0}, "strategy": {"lamb": True}},
}


@pytest.mark.parametrize("stage", [1, 2, 3])
@pytest.mark.parametrize("rewrite", TRUST_RATIOS)
def test_trust_ratios_of_shards(rewrite: str, stage: int, tmp_path: Path) -> None:
    torch.manual_seed(0)
    weights = {}
    for i, shape in enumerate([(5, 3), (7, 5)]):
        weights |= {
            f"layers.{i}.weight": torch.randn(shape),
            f"layers.{i}.bias": torch.zeros(shape[0]),
        }
    save_file(weights, tmp_path / "weights.safetensors")
    job = TRUST_RATIOS[rewrite] | {
        "model": {"mlp": {"sizes": [3, 5, 7]}, "weights": str(tmp_path / "weights.safetensors")},
        "data": data_of(tmp_path, x=torch.randn(12, 3), y=torch.randint(7, (12,))),
        "train": {"steps": 3, "batch_size": 4},
    }
    check(spread(job, {"data": 2}, zero(stage)), tmp_path)


@pytest.mark.parametrize("rewrite", TRUST_RATIOS)
def test_trust_ratios_of_split_tensors(rewrite: str, tmp_path: Path) -> None:
    job = language_job(tmp_path, GPT2) | TRUST_RATIOS[rewrite]
    check(changed(job, parallel={"tensor": 2}), tmp_path)


@pytest.mark.parametrize(
    ("optimizer", "strategy"),
    [
        (SGD, {"asp": True}),
        (MOMENTUM, {"dgc": {"sparsity": [0.75], "min_elements": 50}}),
        (MOMENTUM, {"localsgd": {"k_steps": 2}}),
    ],
    ids=["asp", "dgc", "localsgd"],
)
def test_rewrites_see_whole_tensors(optimizer: Job, strategy: Job, tmp_path: Path) -> None:
    job = changed(mlp_job(tmp_path), train={"micro_batch_size": 2}) | {"optimizer": optimizer}
    check(spread(job, {"data": 2, "tensor": 2, "pipeline": 2}, strategy), tmp_path)


@pytest.mark.parametrize(
    ("parallel", "strategy"),
    [
        ({"data": 2}, {}),
        ({"tensor": 2}, {}),
        (SEQUENCE, {}),
        ({"pipeline": 2}, {}),
        ({"data": 2}, zero(3)),
    ],
    ids=name_of,
)
def test_randomness_ignores_the_layout(parallel: Job, strategy: Job, tmp_path: Path) -> None:
    rates = {"attn_pdrop": 0.5, "embd_pdrop": 0.5, "resid_pdrop": 0.5}
    job = language_job(tmp_path, GPT2) | {"model": {"config": GPT2 | rates}}
    still = changed(job, train={"steps": 1}, optimizer={"learning_rate": 0})
    first, spread_first = (train(j, tmp_path) for j in (still, spread(still, parallel, strategy)))
    reference.assert_close(spread_first.parameters(), first.parameters(), tolerance=0)
    # At this rate, one element dropped in the wrong place would move the gradients by far more.
    serial, run = (train(j, tmp_path) for j in (job, spread(job, parallel, strategy)))
    reference.assert_close(run.column("loss"), serial.column("loss"))
    reference.assert_close(run.parameters(), serial.parameters())


def test_everything_at_once_evaluates_as_one_rank_does(tmp_path: Path) -> None:
    job = changed(
        language_job(tmp_path, LLAMA, length=7),
        data={"eval_fraction": 0.25},
        train={"eval_every": 1},
        optimizer=ADAMW | {"clip": {"global_norm": 0.5}},
    )
    strategy = zero(3, offload=True, segment_broadcast_MB=0.002) | {
        "recompute": True,
        "pipeline": {"schedule_mode": "zero_bubble"},
    }
    serial = train(job, tmp_path)
    run = train(spread(job, SEQUENCE | {"data": 2, "pipeline": 2}, strategy), tmp_path)
    for column in ("loss", "grad_norm", "eval_loss"):
        reference.assert_close(run.column(column), serial.column(column))
    reference.assert_close(run.parameters(), serial.parameters())


def test_hybrid_sharding_holds_more_than_full_sharding(tmp_path: Path) -> None:
    job = changed(language_job(tmp_path, GPT2), optimizer=ADAMW, parallel={"data": 4})
    none, hybrid, full = (
        check(changed(job, strategy=zero(3, sharding_degree=degree)), tmp_path).planned_bytes()
        for degree in (1, 2, 4)
    )
    assert none > hybrid > full


@pytest.mark.parametrize("config", [GPT2, LLAMA], ids=["gpt2", "llama"])
def test_a_layer_costs_four_reductions(config: Job, tmp_path: Path) -> None:
    def collectives(layers: int) -> list[str]:
        depth = {"n_layer" if config is GPT2 else "num_hidden_layers": layers}
        job = language_job(tmp_path, config) | {"model": {"config": config | depth}}
        path = write_job(changed(job, parallel={"tensor": 2}), tmp_path)
        result = dtc("compile", path, "--print", "main")
        assert "remark" not in result.stderr
        return re.findall(r'exec\.(\w+)[^\n]* "tensor"', result.stdout)

    shallow, deep = collectives(1), collectives(3)
    assert set(deep) == {"all_reduce"}
    assert len(deep) - len(shallow) == 2 * 4


def test_reshard_is_remarked_on_at_the_users_line(tmp_path: Path) -> None:
    (tmp_path / "model.mlir").write_text("""train.input @x : tensor<?x7xf32>
train.state parameter @w : tensor<4x7xf32> = #train.normal<0.5>
func.func @model() -> tensor<f32> {
  %x = train.read @x : tensor<?x7xf32>
  %w = train.read @w : tensor<4x7xf32>
  %y = train.linear %x, %w : (tensor<?x7xf32>, tensor<4x7xf32>) -> tensor<?x4xf32>
  %z = train.slice %y axis 1 from 1 to 4 : (tensor<?x4xf32>) -> tensor<?x3xf32>
  %loss = train.mean %z over [0, 1] : (tensor<?x3xf32>) -> tensor<f32>
  return %loss : tensor<f32>
}
""")
    job = mlp_job(tmp_path) | {"parallel": {"tensor": 2}}

    def messages(split: int) -> str:
        model = {"ir": str(tmp_path / "model.mlir"), "split": {"w": split}}
        return dtc("compile", write_job(job | {"model": model}, tmp_path), "--print", "main").stderr

    assert len(re.findall(r"model.mlir:7:\d+: remark: .*gather", messages(0))) == 1
    assert "remark" not in messages(1)


def test_heads_that_do_not_divide_are_refused(tmp_path: Path) -> None:
    message = failure(changed(language_job(tmp_path, LLAMA), parallel={"tensor": 4}), tmp_path)
    assert "2 key/value heads do not divide among 4 ranks; parallel.tensor can be 1 or 2" in message


def notices(job: Job, scratch: Path) -> str:
    return dtc("compile", write_job(job, scratch), "--print", "main").stderr


@pytest.mark.parametrize("amp", [False, True])
def test_short_sequences_draw_no_remark(amp: bool, tmp_path: Path) -> None:
    assert not notices(spread(language_job(tmp_path, GPT2), SEQUENCE, {"amp": amp}), tmp_path)


def test_each_gather_in_a_library_model_is_remarked_on(tmp_path: Path) -> None:
    split = {"*.wpe.weight": 0, "*.c_attn.weight": 1, "*.c_attn.bias": 0}
    job = changed(language_job(tmp_path, GPT2), model={"split": split}, parallel={"tensor": 2})
    assert {"12x16", "?x8x48"} <= set(
        re.findall(r"gather a 'tensor<(.*)xf32", notices(job, tmp_path))
    )


def test_sequence_without_positions_is_warned_of(tmp_path: Path) -> None:
    job = changed(mlp_job(tmp_path), parallel=SEQUENCE)
    assert re.match(r"warning: .*parallel.sequence has no effect", notices(job, tmp_path))


@pytest.mark.parametrize("local", [False, True])
def test_idle_replicas_are_warned_of(local: bool, tmp_path: Path) -> None:
    message = notices(spread(mlp_job(tmp_path), {"data": 9}, {"localsgd": local}), tmp_path)
    assert re.match(r"warning: \S+ train.batch_size: only 8 of the 9 .*raise batch_size$", message)
    assert ("LocalSGD" in message) == local
