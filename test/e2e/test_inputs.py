"""Input as people have it gives the clean result, or an error that names the cause."""

from pathlib import Path

import pytest
import reference
import torch
from harness import changed, failure, train, train_file
from jobs import GPT2, data_of, mlp_job
from safetensors.torch import load_file, save_file


def test_untidy_job_and_data_give_the_clean_result(tmp_path: Path) -> None:
    job = changed(mlp_job(tmp_path), optimizer={"learning_rate": 0.01})
    rows = load_file(job["data"]["tensors"])
    untidy = {"x": rows["x"].double(), "y": rows["y"].int()[:, None], "notes": torch.ones(5)}
    save_file(untidy, tmp_path / "my rows.safetensors")
    lines = [
        "\ufeff# Saved on Windows",
        "model:",
        "  mlp: {sizes: [7, &width 8, *width, *width, 3]}  # an anchor",
        "  weights: ./mlp.safetensors",
        "data: {tensors: my rows.safetensors, shuffle: false}",
        "train: {steps: 6, batch_size: *width}",
        "optimizer: {name: sgd, learning_rate: 1e-2}",
    ]
    (tmp_path / "job.yaml").write_bytes("\r\n".join(lines).encode())
    reference.assert_identical(train_file(tmp_path / "job.yaml", tmp_path), train(job, tmp_path))


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (torch.ones(0, 7), torch.ones(0).long(), "empty, with no rows"),
        (torch.ones(4, 7), torch.ones(3).long(), "'y' has 3 rows, but 'x' has 4"),
        (
            torch.ones(4, 7),
            torch.ones(4),
            "holds float32, but the model's input 'y' takes integers",
        ),
        (torch.ones(4, 7), torch.ones(4, 3).long(), "'y' has the shape [4, 3]"),
        (torch.ones(4, 7).double() * 1e300, torch.ones(4).long(), "does not fit in float32"),
    ],
    ids=["empty", "ragged", "float-labels", "one-hot", "huge"],
)
def test_unusable_rows(x: torch.Tensor, y: torch.Tensor, message: str, tmp_path: Path) -> None:
    printed = failure(mlp_job(tmp_path) | {"data": data_of(tmp_path, x=x, y=y)}, tmp_path)
    assert "rows.safetensors" in printed
    assert message in printed


@pytest.mark.parametrize("length", [0, 8])
def test_text_too_short_for_a_row(length: int, tmp_path: Path) -> None:
    (tmp_path / "text").write_bytes(bytes(length))
    job = {
        "model": {"config": GPT2},
        "data": {"text": str(tmp_path / "text"), "sequence_length": 8},
    }
    assert "text: empty or too short; a row of sequence_length 8 needs 9" in failure(job, tmp_path)
