"""Whole models follow PyTorch for five steps, and their weights load back."""

import runpy
import shutil

import pytest
import torch
import torch.nn.functional as F  # noqa: N812
import transformers
from comparison import Comparison
from harness import BIN, ROOT, Run, execute, train_file, write_job
from torch import nn

BATCH = 8
# The last batch is short, and its last micro-batch has one row.
ROWS = 4 * BATCH + 5
ENCODER = {
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 24,
    "hidden_dropout_prob": 0,
    "attention_probs_dropout_prob": 0,
    "initializer_range": 0.2,
}
SHARDED_PIPELINE = {
    "parallel": {"data": 2, "pipeline": 2},
    "strategy": {"sharding": {"stage": 3}},
    "train": {"micro_batch_size": 2},
}


def bert(folder):
    """PyTorch takes whole batches, whose rows have unequal numbers of labels, or none."""
    module = transformers.BertForMaskedLM(transformers.BertConfig(vocab_size=30, **ENCODER))
    mask = torch.arange(8) < torch.randint(2, 9, (ROWS, 1))
    tokens = torch.randint(1, 30, (ROWS, 8)) * mask
    labels = tokens.masked_fill(~mask | (torch.rand(ROWS, 8) < 0.6), -100)
    labels[2:4] = -100
    data = {"input_ids": tokens, "attention_mask": mask.long(), "labels": labels}
    return Comparison(module, data, folder, batch=BATCH)


def images():
    return {"pixel_values": torch.randn(ROWS, 3, 16, 16), "labels": torch.randint(3, (ROWS,))}


def vit(folder):
    config = transformers.ViTConfig(image_size=16, patch_size=8, num_labels=3, **ENCODER)
    module = transformers.ViTForImageClassification(config)
    return Comparison(module, images(), folder, batch=BATCH, example=1)


def resnet(folder):
    config = transformers.ResNetConfig(
        embedding_size=4, hidden_sizes=[8, 8], depths=[1, 1], layer_type="basic", num_labels=3
    )
    module = transformers.ResNetForImageClassification(config)
    return Comparison(module, images(), folder, batch=BATCH, piece=2, rate=0.01, example=3)


class Refiner(nn.Module):
    """Its course depends on the micro-batch. One weight is frozen, and one is not used."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Linear(4, 6)
        self.stem.bias.requires_grad_(False)
        self.cell = nn.Linear(6, 6)
        self.experts = nn.ModuleList(nn.Linear(6, 6) for _ in range(2))
        self.unused = nn.Linear(2, 2)
        self.head = nn.Linear(6, 3)
        self.register_buffer("order", torch.tensor([2, 0, 1]))

    def forward(self, x, effort, y):
        def step(trip, hidden):
            route = hidden[:, 0].mean() > 0
            update = torch.cond(route, self.experts[0].forward, self.experts[1].forward, (hidden,))
            return trip + 1, torch.tanh(self.cell(hidden) + update)

        start = (torch.tensor(0), self.stem(x))
        _, hidden = torch.while_loop(lambda trip, _: trip < effort.max(), step, start)
        hidden = torch.cond(x.sum() > 0, lambda h: h.relu(), lambda h: self.cell(h), (hidden,))
        return F.cross_entropy(self.head(hidden)[:, self.order], y)


def refiner(folder):
    data = {
        "x": torch.randn(ROWS, 4),
        "effort": torch.randint(4, (ROWS,)),
        "y": torch.randint(3, (ROWS,)),
    }
    data["effort"][:2] = 0
    return Comparison(Refiner(), data, folder, batch=BATCH, piece=2, example=4)


@pytest.fixture(scope="module", params=[bert, vit, resnet, refiner], ids=lambda make: make.__name__)
def comparison(request, tmp_path_factory):
    torch.manual_seed(0)
    return request.param(tmp_path_factory.mktemp("model"))


def test_on_one_rank(comparison):
    assert len(comparison.check().column("loss")) == 5


def test_under_zero_3_with_two_stages(comparison):
    comparison.check(**SHARDED_PIPELINE)


@pytest.mark.skipif(not (BIN.parent / "standins").exists(), reason="dtc is built for the CPU only")
def test_on_the_cuda_standins(comparison):
    job = write_job(comparison.job, comparison.folder)
    run = Run(job.with_name("run"))
    simulate = [ROOT / "test/cuda/simulate", "--libraries", BIN.parent / "standins"]
    execute(*simulate, BIN / "dtc", "train", job, "--out", run.folder, "--device", "cuda")
    assert comparison.differences(run) == {}


def test_the_example_learns(tmp_path):
    folder = shutil.copytree(ROOT / "examples/torch", tmp_path / "example")
    runpy.run_path(folder / "import_model.py", run_name="__main__")
    assert train_file(folder / "job.yaml", tmp_path).column("eval_loss")[-1] < 0.1
