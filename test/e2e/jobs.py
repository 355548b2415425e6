"""Small seeded jobs that bring their own weights and rows."""

import itertools
from pathlib import Path
from typing import Any

import reference
import torch
from harness import Job, Run, train
from safetensors.torch import save_file
from transformers import AutoConfig, AutoModelForCausalLM

MODELS = Path(__file__).with_name("models")
VOCABULARY = 33
SGD = {"name": "sgd", "learning_rate": 0.1}
MOMENTUM = {"name": "momentum", "learning_rate": 0.05}
# A large epsilon keeps Adam from magnifying the rounding noise of gradients that are truly zero.
ADAMW = {"name": "adamw", "learning_rate": 0.01, "epsilon": 1e-3, "weight_decay": 0.1}
GPT2 = {
    "model_type": "gpt2",
    "vocab_size": VOCABULARY,
    "n_positions": 12,
    "n_embd": 16,
    "n_layer": 2,
    "n_head": 4,
    "attn_pdrop": 0.0,
    "embd_pdrop": 0.0,
    "resid_pdrop": 0.0,
    "bos_token_id": None,
    "eos_token_id": None,
}
LLAMA = {
    "model_type": "llama",
    "vocab_size": VOCABULARY,
    "hidden_size": 16,
    "intermediate_size": 40,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
}


def zero(stage: int, **keys: object) -> Job:
    """The strategy for a stage of ZeRO, where 0 is none."""
    return {"sharding": {"stage": stage} | keys} if stage else {}


def data_of(scratch: Path, **tensors: torch.Tensor) -> dict[str, Any]:
    save_file(tensors, scratch / "rows.safetensors")
    return {"tensors": str(scratch / "rows.safetensors"), "shuffle": False}


def mlp_job(scratch: Path, rows: int = 24, **settings: Any) -> Job:
    torch.manual_seed(0)
    sizes = [7, 8, 8, 8, 3]
    biases = settings.get("bias", [True] * 4)
    weights = {}
    for i, (inputs, outputs) in enumerate(itertools.pairwise(sizes)):
        weights[f"layers.{i}.weight"] = torch.randn(outputs, inputs) / 3
        if biases[i]:
            weights[f"layers.{i}.bias"] = torch.randn(outputs) / 3
    save_file(weights, scratch / "mlp.safetensors")
    y = torch.randn(rows, 3) if settings.get("loss") == "mse" else torch.randint(3, (rows,))
    return {
        "model": {"mlp": {"sizes": sizes} | settings, "weights": str(scratch / "mlp.safetensors")},
        "data": data_of(scratch, x=torch.randn(rows, sizes[0]), y=y),
        "train": {"steps": 6, "batch_size": 8},
        "optimizer": SGD,
    }


def random_network(config: dict[str, Any], noise: float = 0.1) -> Any:
    """Noise moves every bias and norm off its first value, so that each one matters."""
    torch.manual_seed(0)
    network = AutoModelForCausalLM.from_config(AutoConfig.for_model(**config))  # type: ignore[no-untyped-call]
    for parameter in network.parameters():
        parameter.data += noise * torch.randn_like(parameter)
    return network


def language_job(scratch: Path, config: dict[str, Any], length: int = 8, noise: float = 0.1) -> Job:
    random_network(config, noise).save_pretrained(scratch / "source")
    return {
        "model": {"pretrained": str(scratch / "source")},
        "data": data_of(scratch, input_ids=torch.randint(VOCABULARY, (21, length + 1))),
        "train": {"steps": 3, "batch_size": 7},
        "optimizer": SGD,
    }


def check(job: Job, scratch: Path) -> Run:
    """Trains, and compares every step and parameter with the reference."""
    run = train(job, scratch)
    reference.assert_matches(run, job)
    return run
