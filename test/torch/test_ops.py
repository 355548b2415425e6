"""A family's cases are one model, in which each case has weights that show its faults."""

import copy

import pytest
import torch
from comparison import Comparison
from op_cases import FAMILIES
from torch import nn

ROWS = 5


class Probed(nn.Module):
    """`shift` gets the case's gradient, and `probe` its values."""

    def __init__(self, case, x, y):
        super().__init__()
        self.case = case
        self.shift = nn.Parameter(torch.zeros(x.shape[1:]))
        self.probe = nn.Parameter(torch.randn(copy.deepcopy(case)(x, y).shape[1:]))

    def forward(self, x, y, share):
        result = self.case(x + self.shift, y) * self.probe
        return (result.movedim(0, -1) * share).mean() if result.dim() else result


class Family(nn.ModuleDict):
    def forward(self, x, y, share):
        return sum(case(x, y, share) for case in self.values())


def compare(cases, folder):
    x, y = torch.randn(ROWS, 4, 6), torch.randint(6, (ROWS, 4))
    module = Family({f"of_{name}": Probed(case, x, y) for name, case in cases.items()})
    data = {"x": x, "y": y, "share": torch.rand(ROWS)}
    Comparison(module, data, folder, batch=ROWS, rate=4).check()


@pytest.mark.filterwarnings("ignore:Using padding=.same.")
@pytest.mark.parametrize("family", FAMILIES)
def test_values_and_gradients_are_pytorchs(family, tmp_path):
    compare(FAMILIES[family], tmp_path)
