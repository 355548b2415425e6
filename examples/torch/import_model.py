"""Imports a small convolutional network, and makes images of stripes for it to tell apart."""

from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn

import dtc


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.blocks = nn.Sequential(self.block(1, 8), self.block(8, 16))
        self.head = nn.Linear(16, 2)

    @staticmethod
    def block(inputs: int, outputs: int) -> nn.Module:
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2))

    def forward(self, images: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return nn.functional.cross_entropy(self.head(self.blocks(images).mean((2, 3))), labels)


def stripes(rows: int) -> dict[str, torch.Tensor]:
    """Noisy stripes, which stand upright in class 1."""
    labels = torch.randint(2, (rows,))
    lying = torch.randn(rows, 1, 12, 1).expand(-1, -1, -1, 12)
    images = torch.where(labels.view(-1, 1, 1, 1) == 1, lying.mT, lying)
    return {"images": (images + torch.randn(images.shape)).contiguous(), "labels": labels}


if __name__ == "__main__":
    torch.manual_seed(0)
    folder = Path(__file__).parent / "imported"
    dtc.from_torch(Classifier(), stripes(2)).save(folder)
    save_file(stripes(2048), folder / "data.safetensors")
