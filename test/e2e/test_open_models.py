"""SmolLM2, Llama 3.2 and Qwen2.5, against Transformers. The configs have their published keys."""

import json
from pathlib import Path
from typing import Any

import pytest
import reference
import torch
from harness import Job, changed, dtc, failure, train, train_file
from jobs import VOCABULARY, check, language_job
from transformers import AutoModelForCausalLM

type Config = dict[str, Any]

LENGTH = 24
SHRUNKEN = {
    "attention_dropout": 0.0,
    "bos_token_id": 1,
    "hidden_act": "silu",
    "hidden_size": 24,
    "initializer_range": 0.02,
    "intermediate_size": 40,
    "num_attention_heads": 4,
    "num_hidden_layers": 2,
    "num_key_value_heads": 2,
    "tie_word_embeddings": True,
    "torch_dtype": "bfloat16",
    "transformers_version": "4.43.1",
    "use_cache": True,
    "vocab_size": VOCABULARY,
}
SMOLLM2 = SHRUNKEN | {
    "architectures": ["LlamaForCausalLM"],
    "attention_bias": False,
    "eos_token_id": 2,
    "is_llama_config": True,
    "max_position_embeddings": 8192,
    "mlp_bias": False,
    "model_type": "llama",
    "num_attention_heads": 3,
    "num_key_value_heads": 1,
    "pad_token_id": 2,
    "pretraining_tp": 1,
    "rms_norm_eps": 1e-5,
    "rope_interleaved": False,
    "rope_scaling": None,
    "rope_theta": 100000,
    "transformers.js_config": {"kv_cache_dtype": {"q4f16": "float16", "fp16": "float16"}},
}
# Within 64 positions, the eight waves turn 10, 2, 0.4... times: one is kept, one is on the ramp,
# and the rest are stretched.
LLAMA3_SCALING = {
    "factor": 32.0,
    "high_freq_factor": 4.0,
    "low_freq_factor": 1.0,
    "original_max_position_embeddings": 64,
    "rope_type": "llama3",
}
LLAMA32 = SHRUNKEN | {
    "architectures": ["LlamaForCausalLM"],
    "attention_bias": False,
    "eos_token_id": [2, 3, 4],
    "head_dim": 16,
    "max_position_embeddings": 131072,
    "mlp_bias": False,
    "model_type": "llama",
    "pretraining_tp": 1,
    "rms_norm_eps": 1e-5,
    "rope_scaling": LLAMA3_SCALING,
    "rope_theta": 500000.0,
}
QWEN25 = SHRUNKEN | {
    "architectures": ["Qwen2ForCausalLM"],
    "eos_token_id": 2,
    "max_position_embeddings": 32768,
    "max_window_layers": 1,
    "model_type": "qwen2",
    "rms_norm_eps": 1e-6,
    "rope_theta": 1000000.0,
    "sliding_window": 4,
    "use_mrope": False,
    "use_sliding_window": False,
}


def published_job(scratch: Path, config: Config) -> Job:
    """A folder with bfloat16 weights, and the config just as it is given."""
    job, folder = (
        language_job(scratch, json.loads(json.dumps(config)), LENGTH, 0.3),
        scratch / "hub",
    )
    network = AutoModelForCausalLM.from_pretrained(job["model"]["pretrained"], dtype=torch.bfloat16)
    network.save_pretrained(folder)
    (folder / "config.json").write_text(json.dumps(config))
    return changed(job, model={"pretrained": str(folder)})


def first_loss(job: Job) -> float:
    return reference.run(changed(job, train={"steps": 1})).losses[0]


def rescaled(**keys: object) -> Config:
    return {key: value for key, value in LLAMA32.items() if not key.startswith("rope_")} | keys


@pytest.mark.parametrize(
    ("config", "tensor_ranks"),
    [
        pytest.param(SMOLLM2, 1, id="smollm2"),
        pytest.param(LLAMA32, 1, id="llama3.2"),
        pytest.param(QWEN25, 1, id="qwen2.5"),
        pytest.param(QWEN25 | {"rope_scaling": LLAMA3_SCALING, "head_dim": 16}, 2, id="split"),
        pytest.param(QWEN25 | {"use_sliding_window": True, "sliding_window": LENGTH}, 1, id="wide"),
        pytest.param(rescaled(rope_parameters=LLAMA3_SCALING | {"rope_theta": 5e5}), 1, id="new"),
        pytest.param(rescaled(rope_scaling={"type": "linear", "factor": 4}), 1, id="linear-old"),
        pytest.param(
            rescaled(rope_parameters={"rope_type": "linear", "factor": 2.5, "rope_theta": 100}),
            1,
            id="linear-new",
        ),
    ],
)
def test_trains_and_exports_as_published(config: Config, tensor_ranks: int, tmp_path: Path) -> None:
    job = published_job(tmp_path, config)
    run = check(changed(job, parallel={"tensor": tensor_ranks}), tmp_path)

    source = AutoModelForCausalLM.from_pretrained(job["model"]["pretrained"], dtype=torch.float32)
    source.load_state_dict(run.parameters(), strict=False)
    exported, ids = AutoModelForCausalLM.from_pretrained(run.export()), torch.arange(LENGTH)[None]
    assert exported.dtype == torch.float32
    assert exported(ids).logits.equal(source(ids).logits)
    written = json.loads((run.export() / "config.json").read_text())
    kept = {key: value for key, value in config.items() if not key.startswith(("rope_", "torch_"))}
    assert written | kept == written


def test_a_job_switches_scaling_off(tmp_path: Path) -> None:
    job = published_job(tmp_path, LLAMA32)
    run = train(changed(job, model={"config": {"rope_scaling": None}}), tmp_path)
    assert abs(run.column("loss")[0] - first_loss(job)) > 1e-3
    plain = published_job(tmp_path, LLAMA32 | {"rope_scaling": None})
    reference.assert_close(run.column("loss")[0], first_loss(plain))


@pytest.mark.parametrize("config", [SMOLLM2, LLAMA32, QWEN25], ids=["smollm2", "llama", "qwen"])
def test_a_config_in_a_job_survives_being_written_out(config: Config, tmp_path: Path) -> None:
    job = language_job(tmp_path, SMOLLM2) | {"model": {"config": config}}
    run = train(job, tmp_path)
    assert train_file(run.folder / "job.yaml", tmp_path).column("loss") == run.column("loss")


def test_an_active_window_is_refused(tmp_path: Path) -> None:
    job = published_job(tmp_path, QWEN25 | {"use_sliding_window": True})
    assert "config.json: use_sliding_window: a sliding_window of 4" in failure(job, tmp_path)


def test_export_has_the_templates_and_names_its_type(tmp_path: Path) -> None:
    job, names = published_job(tmp_path, SMOLLM2), ["chat_template.jinja", "tokenizer.json"]
    (tmp_path / "hub" / "additional_chat_templates").mkdir()
    names += ["additional_chat_templates/tool_use.jinja", "generation_config.json"]
    for name in names:
        (tmp_path / "hub" / name).write_text(name)
    run = train(job, tmp_path)
    assert [(run.export() / name).read_text() for name in names] == names

    casts = tmp_path / "casts.aoa"
    casts.write_text("".join(f"{n} -> {n}, dtype='float16'\n" for n in run.parameters()))
    for dtype, flags in {"bfloat16": ["--dtype", "bfloat16"], "float16": ["--aoa", casts]}.items():
        dtc("export", run.folder, "--to", tmp_path / dtype, *flags)
        written = json.loads((tmp_path / dtype / "config.json").read_text())
        assert written["dtype"] == written["torch_dtype"] == dtype
