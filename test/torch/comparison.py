"""Trains a module with PyTorch and, imported, with dtc."""

import copy
from collections.abc import Mapping
from unittest import mock

import torch
from harness import changed, train_file, write_job
from safetensors.torch import save_file

import dtc

TOLERANCE = 1e-4
DECAY = 0.01


def python_loop(test, step, carried):
    while test(*carried):
        carried = step(*carried)
    return carried


def python_branch(condition, on_true, on_false, operands):
    """As in torch.cond, the weights of the other branch get a gradient of zero."""
    return torch.where(condition, on_true(*operands), on_false(*operands))


def loss_of(module, batch):
    # PyTorch's own would compile each loop and branch anew.
    with mock.patch.multiple(torch, while_loop=python_loop, cond=python_branch):
        output = module(**batch)
    return output["loss"] if isinstance(output, Mapping) else output


def rows_of(data, begin, end):
    return {name: tensor[begin:end] for name, tensor in data.items()}


def count_rows(data):
    return len(next(iter(data.values())))


class Comparison:
    """One epoch of momentum with weight decay. PyTorch takes `piece` rows at a time."""

    def __init__(self, module, data, folder, *, batch, piece=None, rate=0.05, example=2, **options):
        self.module = module
        self.folder = folder
        self.imported = dtc.from_torch(module, rows_of(data, 0, example), **options)
        self.imported.save(folder)
        tensors = {name: tensor.contiguous().clone() for name, tensor in data.items()}
        save_file(tensors, folder / "data.safetensors")
        self.job = {
            "model": {"ir": f"{folder}/model.mlir", "weights": f"{folder}/weights.safetensors"},
            "data": {"tensors": f"{folder}/data.safetensors", "shuffle": False},
            "train": {"epochs": 1, "batch_size": batch, "micro_batch_size": piece or batch},
            "optimizer": {"name": "momentum", "learning_rate": rate, "weight_decay": DECAY},
        }

        self.reference = copy.deepcopy(module)
        parameters = self.reference.parameters()
        optimizer = torch.optim.SGD(parameters, rate, momentum=0.9, weight_decay=DECAY)
        self.losses = []
        for begin in range(0, count_rows(data), batch):
            rows = rows_of(data, begin, begin + batch)
            optimizer.zero_grad()
            self.losses.append(0.0)
            for start in range(0, count_rows(rows), piece or batch):
                some = rows_of(rows, start, start + (piece or batch))
                loss = loss_of(self.reference, some) * count_rows(some) / count_rows(rows)
                loss.backward()
                self.losses[-1] += loss.item()
            optimizer.step()

    def train(self, *flags, **sections):
        job = write_job(changed(self.job, **sections), self.folder)
        return train_file(job, self.folder, "--threads", 1, *flags)

    def differences(self, run):
        """What differs after the run's weights are loaded back, with the amount."""
        trained = copy.deepcopy(self.module)
        trained.load_state_dict(self.imported.state_dict(run.export()))
        found = trained.state_dict() | {"losses": torch.tensor(run.column("loss"))}
        wanted = self.reference.state_dict() | {"losses": torch.tensor(self.losses)}
        return {
            name: (found[name].double() - wanted[name].double()).abs().max().item()
            for name in wanted
            if not torch.allclose(found[name].double(), wanted[name].double(), 0, TOLERANCE)
        }

    def check(self, *flags, **sections):
        run = self.train(*flags, **sections)
        differences = self.differences(run)
        assert not differences, differences
        return run
