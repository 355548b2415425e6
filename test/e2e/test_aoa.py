"""Whole parameters in and out, through AOA statements."""

import re
from pathlib import Path

import pytest
import reference
import torch
from harness import BIN, changed, dtc, execute, failure, train
from jobs import mlp_job
from safetensors.torch import load_file, save_file
from test_faults import MPIEXEC


def test_export_renames_fuses_and_casts(tmp_path: Path) -> None:
    run, statements = train(mlp_job(tmp_path), tmp_path), tmp_path / "map.aoa"
    statements.write_text(
        "layers.1.weight, layers.2.weight^T -> fused, axis=1fused -> fused, dtype='float32'\n"
        "layers.3.weight -> _\n"
        "layers.*.bias -> biases, axis=0\n"
    )
    command = ("export", run.folder, "--aoa", statements, "--dtype", "bfloat16", "--to")
    dtc(*command, tmp_path / "mapped")
    plain = run.parameters()
    expected = {
        "fused": torch.cat([plain["layers.1.weight"], plain["layers.2.weight"].T], 1),
        "biases": torch.cat([plain[f"layers.{i}.bias"] for i in range(4)]).bfloat16(),
        "layers.0.weight": plain["layers.0.weight"].bfloat16(),
    }
    mapped = load_file(tmp_path / "mapped" / "model.safetensors")
    torch.testing.assert_close(mapped, expected, rtol=0, atol=0)

    statements.write_text("\nlayers.0.weight, layers.3.weight -> x, axis=0\n")
    assert f"{statements}:2:18: " in dtc(*command, tmp_path / "bad", status=2).stderr
    assert not (tmp_path / "bad").exists()


def test_weights_are_loaded_through_statements(tmp_path: Path) -> None:
    job = changed(mlp_job(tmp_path), train={"steps": 1}, optimizer={"learning_rate": 0})
    plain, statements = load_file(job["model"]["weights"]), tmp_path / "map.aoa"
    stored = {f"block.{i}.offset": plain[f"layers.{i}.bias"] for i in range(4)} | {
        "kernel": plain["layers.0.weight"].T.contiguous(),
        "middle": torch.cat([plain["layers.1.weight"], plain["layers.2.weight"]], 1),
        "pooler": torch.ones(2),
    }
    save_file(stored, tmp_path / "other.safetensors")
    mapped = changed(
        job, model={"weights": str(tmp_path / "other.safetensors"), "aoa": str(statements)}
    )
    lines = (
        "block.$LAYER_ID.offset -> layers.$LAYER_ID.bias\n"
        "kernel^T -> layers.0.weight\n"
        "middle -> layers.1.weight, layers.2.weight, axis=1\n"
    )
    statements.write_text(lines)
    message = failure(mapped, tmp_path)
    assert "missing: 'layers.3.weight' [3, 8]; not in the model: 'pooler' [2]" in message

    statements.write_text(lines + "pooler -> _\n_ -> layers.3.weight\n")
    drawn = train(changed(job, model={"weights": None}), tmp_path).parameters()
    expected = plain | {"layers.3.weight": drawn["layers.3.weight"]}
    reference.assert_close(train(mapped, tmp_path).parameters(), expected, tolerance=0)
    assert "model.aoa: applies only" in failure(changed(mapped, model={"weights": None}), tmp_path)


def test_gather_example_gives_the_same_tensors_in_every_layout() -> None:
    def gather(ranks: int, layouts: str) -> dict[str, dict[str, float]]:
        launcher = [*MPIEXEC.split()[:-1], ranks] if ranks > 1 else []
        printed = execute(*launcher, BIN / "dtc-example-gather", *layouts.split()).stdout
        results: dict[str, dict[str, float]] = {layout: {} for layout in layouts.split()}
        for layout, tensor, signature in re.findall(r"(.*): (.*) = (.*)", printed):
            results[layout][tensor] = float(signature)
        return results

    results = (
        gather(1, "serial fp16")
        | gather(2, "tensor2 sequence2 zero1 zero2 zero3 zero3-fp16")
        | gather(4, "tensor4 tensor2-data2 tensor2-pipeline2")
    )
    assert list(results["serial"]) == [
        "first.bias float32 [32]",
        "fused_weight float32 [32, 64]",
        "head.kernel float16 [32, 24]",
        "table float32 [24, 32]",
    ]
    for layout, signatures in results.items():
        assert signatures == pytest.approx(results["serial"], abs=1e-3), layout
