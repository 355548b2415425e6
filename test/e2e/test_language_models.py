"""GPT-2 and Llama, against Transformers."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import reference
import torch
from harness import changed, failure, train
from jobs import ADAMW, GPT2, LLAMA, VOCABULARY, check, data_of, language_job, random_network
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM

type Config = dict[str, Any]

both_models = pytest.mark.parametrize("config", [GPT2, LLAMA], ids=["gpt2", "llama"])


def edit_config(folder: Path, **keys: object) -> None:
    """None removes a key."""
    config = json.loads((folder / "config.json").read_text()) | keys
    kept = {key: value for key, value in config.items() if value is not None}
    (folder / "config.json").write_text(json.dumps(kept))


@both_models
@pytest.mark.parametrize(("replicas", "micro_batch"), [(1, 7), (1, 2), (2, 4), (3, 2)])
def test_layout_matches(config: Config, replicas: int, micro_batch: int, tmp_path: Path) -> None:
    job = language_job(tmp_path, config)
    layout = {"parallel": {"data": replicas}, "train": {"micro_batch_size": micro_batch}}
    check(changed(job, **layout), tmp_path)


@pytest.mark.parametrize(
    "config",
    [
        GPT2 | {"n_inner": 24, "activation_function": "relu2", "tie_word_embeddings": False},
        GPT2 | {"scale_attn_weights": False, "activation_function": "quick_gelu"},
        GPT2 | {"scale_attn_by_inverse_layer_idx": True, "layer_norm_epsilon": 0.01},
        LLAMA | {"attention_bias": True, "mlp_bias": True, "head_dim": 6, "hidden_act": "gelu"},
        LLAMA | {"tie_word_embeddings": True, "pad_token_id": 3, "rms_norm_eps": 0.01},
    ],
    ids=["untied", "unscaled", "scaled-by-depth", "biases", "tied-with-padding"],
)
def test_config_keys_are_honoured(config: Config, tmp_path: Path) -> None:
    check(language_job(tmp_path, config), tmp_path)


@pytest.mark.parametrize(("replicas", "k_steps"), [(1, 4), (2, 2)])
def test_micro_batches_are_weighted_by_labelled_tokens(
    replicas: int, k_steps: int, tmp_path: Path
) -> None:
    job, ids = language_job(tmp_path, GPT2), torch.randint(VOCABULARY, (8, 9))
    counts = torch.tensor([7, 1, 0, 4, 0, 0, 0, 0])
    labels = ids.masked_fill(torch.arange(9) > counts[:, None], -100)
    data = data_of(tmp_path, input_ids=ids, labels=labels)
    job = changed(job, data=data, train={"batch_size": 4}, parallel={"data": replicas})
    run = check(changed(job, strategy={"gradient_merge": {"k_steps": k_steps}}), tmp_path)
    assert run.column("tokens")[:2] == [12, 0]
    assert run.column("loss")[1] == run.column("grad_norm")[1] == 0


def log_probabilities(folder: Path, ids: torch.Tensor) -> torch.Tensor:
    """Of every token, after each position of the one row but its last."""
    network = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float64)
    return torch.log_softmax(network(ids[:, :-1]).logits.detach(), -1).flatten()


@pytest.mark.parametrize("spelling", ["rope_parameters", "rope_theta", "override"])
def test_rotary_base_is_not_lost_on_import(spelling: str, tmp_path: Path) -> None:
    job = language_job(tmp_path, LLAMA | {"rope_theta": 500000.0}, length=32, noise=0.5)
    ids = torch.randint(VOCABULARY, (1, 33))
    expected = log_probabilities(tmp_path / "source", ids)
    edit_config(tmp_path / "source", rope_parameters={"rope_theta": 10000.0})
    assert (log_probabilities(tmp_path / "source", ids) - expected).abs().max() > 1e-2

    # Each row has one label and no weight moves, so each step's loss is one log-probability.
    rows = torch.arange(len(expected))
    labels = torch.full((len(rows), 33), -100)
    labels[rows, 1 + rows // VOCABULARY] = rows % VOCABULARY
    job["data"] = data_of(tmp_path, input_ids=ids.repeat(len(rows), 1), labels=labels)
    job = changed(job, train={"steps": len(rows), "batch_size": 1}, optimizer={"learning_rate": 0})

    if spelling == "rope_parameters":
        edit_config(tmp_path / "source", rope_parameters={"rope_theta": 500000.0})
    elif spelling == "rope_theta":
        edit_config(tmp_path / "source", rope_parameters=None, rope_theta=500000.0)
    else:
        job = changed(job, model={"config": {"rope_theta": 500000}})
    run = train(job, tmp_path)
    assert (torch.tensor(run.column("loss")) + expected).abs().max() < 1e-4
    exported = AutoModelForCausalLM.from_pretrained(run.export())
    assert exported.config.rope_parameters["rope_theta"] == 500000


def test_unsupported_arithmetic_in_a_folder_is_named(tmp_path: Path) -> None:
    job = language_job(tmp_path, LLAMA)
    edit_config(tmp_path / "source", rope_scaling={"rope_type": "yarn", "factor": 4.0})
    assert "config.json: rope_scaling.rope_type" in failure(job, tmp_path)


def test_sharded_bfloat16_weights(tmp_path: Path) -> None:
    job, folder = language_job(tmp_path, LLAMA), tmp_path / "sharded"
    random_network(LLAMA).to(torch.bfloat16).save_pretrained(folder, max_shard_size="4KB")
    assert len(list(folder.glob("*.safetensors"))) > 2
    check(changed(job, model={"pretrained": str(folder)}), tmp_path)


def test_weights_as_the_first_gpt2_files_have_them(tmp_path: Path) -> None:
    job = language_job(tmp_path, GPT2)
    stored = load_file(tmp_path / "source" / "model.safetensors")
    old = {name.removeprefix("transformer."): value for name, value in stored.items()} | {
        "h.0.attn.bias": torch.ones(1, 1, 12, 12, dtype=torch.bool),
        "h.0.attn.masked_bias": torch.tensor(-1e4),
        "lm_head.weight": stored["transformer.wte.weight"].clone(),
    }
    job = changed(job, model={"weights": str(tmp_path / "old.safetensors")})
    save_file(old, job["model"]["weights"])
    check(job, tmp_path)

    old["lm_head.weight"] += 1
    save_file(old, job["model"]["weights"])
    assert "tie_word_embeddings" in failure(job, tmp_path)


def test_name_in_the_hub_cache(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    job, repository = language_job(tmp_path, GPT2), tmp_path / "hub" / "models--us--tiny"
    (repository / "refs").mkdir(parents=True)
    (repository / "refs" / "main").write_text("0123abc")
    (repository / "snapshots").mkdir()
    (repository / "snapshots" / "0123abc").symlink_to(tmp_path / "source")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    reference.assert_matches(train(job | {"model": {"pretrained": "us/tiny"}}, tmp_path), job)


def test_export_keeps_the_tokenizer_and_unknown_keys(tmp_path: Path) -> None:
    job = language_job(tmp_path, GPT2)
    (tmp_path / "source" / "merges.txt").write_text("a b\n")
    edit_config(tmp_path / "source", trained_by="us")
    folder = train(job, tmp_path).export()
    assert (folder / "merges.txt").read_text() == "a b\n"
    assert AutoModelForCausalLM.from_pretrained(folder).config.trained_by == "us"


@both_models
def test_new_model_starts_as_in_transformers(config: Config, tmp_path: Path) -> None:
    job = language_job(tmp_path, config) | {"optimizer": {"name": "sgd", "learning_rate": 0}}
    config = config | {"vocab_size": 64, "pad_token_id": 2}
    run = train(job | {"model": {"config": config}}, tmp_path)
    ours = dict(AutoModelForCausalLM.from_pretrained(run.export()).named_parameters())
    reference.assert_close(ours, run.parameters(), tolerance=0)
    for name, theirs in random_network(config, noise=0).named_parameters():
        assert ours[name].eq(0).equal(theirs.eq(0)), name
        assert math.isclose(ours[name].norm().item(), theirs.norm().item(), rel_tol=0.25), name


def test_dropout_and_first_values_do_not_depend_on_layout(tmp_path: Path) -> None:
    rates = {"attn_pdrop": 0.3, "embd_pdrop": 0.3, "resid_pdrop": 0.3}
    config = GPT2 | {"initializer_range": 0.2}
    job = language_job(tmp_path, GPT2) | {"model": {"config": config | rates}, "optimizer": ADAMW}
    job = changed(job, data={"shuffle": True})
    losses = train(job, tmp_path).column("loss")
    split = changed(job, parallel={"data": 2}, train={"micro_batch_size": 2})
    reference.assert_close(train(split, tmp_path).column("loss"), losses)
    for other in (changed(job, model={"config": config}), changed(job, train={"seed": 1})):
        assert abs(train(other, tmp_path).column("loss")[0] - losses[0]) > 1e-3


@pytest.mark.parametrize("kind", ["text", "uint16", "uint32", "npy"])
def test_token_files_give_overlapping_rows(kind: str, tmp_path: Path) -> None:
    job = language_job(tmp_path, GPT2)
    parts = torch.randint(VOCABULARY, (70,)), torch.randint(VOCABULARY, (45,))
    rows = torch.cat([tokens.unfold(0, 9, 8) for tokens in parts])
    for index, tokens in enumerate(parts):
        if kind == "npy":
            np.save(tmp_path / f"part{index}.npy", tokens.numpy())
        else:
            tokens.numpy().astype("uint8" if kind == "text" else kind).tofile(
                tmp_path / f"part{index}"
            )
    data = {"text" if kind == "text" else "tokens": str(tmp_path / "part*")}
    width = {"token_dtype": kind} if kind == "uint32" else {}
    run = train(job | {"data": data | width | {"sequence_length": 8, "shuffle": False}}, tmp_path)
    reference.assert_matches(run, job | {"data": data_of(tmp_path, input_ids=rows)})


def test_raw_tokens_need_a_width_for_a_large_vocabulary(tmp_path: Path) -> None:
    np.arange(100, dtype=np.uint32).tofile(tmp_path / "tokens.bin")
    job = {
        "model": {"config": GPT2 | {"vocab_size": 65537}},
        "data": {"tokens": str(tmp_path / "tokens.bin"), "sequence_length": 8},
    }
    assert "data.token_dtype" in failure(job, tmp_path)
