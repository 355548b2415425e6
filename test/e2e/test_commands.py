"""The command line, bad input, and the examples."""

import json
import re
from pathlib import Path
from typing import Any

import pytest
import reference
import torch
import yaml  # type: ignore[import-untyped]
from harness import (
    BIN,
    ROOT,
    Run,
    changed,
    dtc,
    example_with_data,
    execute,
    failure,
    train_file,
    write_job,
)
from jobs import ADAMW, GPT2, data_of, language_job, mlp_job


def test_compiled_program_runs_without_the_compiler(tmp_path: Path) -> None:
    job = changed(mlp_job(tmp_path), parallel={"data": 2})
    dtc("compile", write_job(job, tmp_path), "-o", tmp_path / "program")
    execute(BIN / "dtc-run", tmp_path / "program", "--out", tmp_path / "run")
    reference.assert_matches(Run(tmp_path / "run"), job)
    assert not re.search("lib(LLVM|MLIR)", execute("ldd", BIN / "dtc-run").stdout)


def test_joins_ranks_started_by_mpiexec(tmp_path: Path) -> None:
    job = changed(mlp_job(tmp_path), parallel={"data": 2})
    launcher = "mpiexec -n 2 --allow-run-as-root --oversubscribe --bind-to none --mca btl self,sm"
    path = write_job(job, tmp_path)
    execute(*launcher.split(), BIN / "dtc", "train", path, "--out", tmp_path / "run")
    reference.assert_matches(Run(tmp_path / "run"), job)
    assert len(json.loads((tmp_path / "run" / "summary.json").read_text())["ranks"]) == 2


def test_a_runs_job_file_has_the_defaults_and_repeats_it(tmp_path: Path) -> None:
    (tmp_path / "text").write_bytes(bytes(range(32)) * 9)
    (tmp_path / "job.yaml").write_text(
        f"model: {{config: {json.dumps(GPT2)}}}\n"
        "data: {text: text, sequence_length: 8}\n"
        "optimizer: {schedule: {name: cosine, warmup_steps: 1}}\n"
    )
    first = train_file(tmp_path / "job.yaml", tmp_path, "--set", "train.steps=4")
    text = (first.folder / "job.yaml").read_text()
    filled = yaml.safe_load(text)
    assert filled["model"]["config"]["layer_norm_epsilon"] == 1e-5
    assert filled["optimizer"]["epsilon"] == 1e-8
    assert filled["optimizer"]["schedule"]["decay_steps"] == 3
    assert filled["data"]["text"] == [str(tmp_path / "text")]

    second = train_file(first.folder / "job.yaml", tmp_path)
    assert (second.folder / "job.yaml").read_text() == text
    assert second.column("loss") == first.column("loss")


def test_every_spelling_of_a_number_compiles_to_the_same_job(tmp_path: Path) -> None:
    job, programs = changed(mlp_job(tmp_path), optimizer={"learning_rate": 0.125}), set()
    for text in (yaml.safe_dump(job), json.dumps(job)):
        for number in ("1e-4", "1E-4", "1.0e-4", "0.0001"):
            (tmp_path / "job").write_text(text.replace("0.125", number))
            programs.add(dtc("compile", tmp_path / "job", "--print", "main").stdout)
    assert len(programs) == 1
    assert dtc("compile", write_job(job, tmp_path), "--print", "main").stdout not in programs


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("  learning_rate: fast", "job.yaml:4: optimizer.learning_rate: expected a number"),
        ("  learningrate: 1", "job.yaml:4: optimizer.learningrate: unknown key"),
        ("  l1: 1\n  l1: 1", "job.yaml:5: optimizer.l1: repeated key"),
    ],
)
def test_bad_key_is_reported_with_its_line(lines: str, message: str, tmp_path: Path) -> None:
    (tmp_path / "job.yaml").write_text(f"model: {{ir: a}}\ndata: {{text: b}}\noptimizer:\n{lines}")
    assert (
        message in dtc("train", tmp_path / "job.yaml", "--out", tmp_path / "run", status=2).stderr
    )
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"data": {"tensors": "absent.safetensors"}}, "absent.safetensors: no such file"),
        ({"model": {"frozen": ["layer7.*"]}}, "'layer7.*' matches no parameter"),
        ({"model": {"mlp": {"sizes": [6, 8, 8, 8, 3]}}}, "has the shape [8, 7], but the model's"),
        ({"model": {"mlp": {"sizes": [6, 3]}, "weights": None}}, "input 'x' takes [?, 6]"),
        ({"strategy": {"sharding": {"stage": 4}}}, "strategy.sharding.stage: expected"),
    ],
)
def test_job_that_does_not_fit(sections: dict[str, Any], message: str, tmp_path: Path) -> None:
    assert message in failure(changed(mlp_job(tmp_path), **sections), tmp_path)


def test_label_out_of_range_names_its_row(tmp_path: Path) -> None:
    job, y = mlp_job(tmp_path), torch.zeros(24, dtype=torch.int64)
    y[13] = 777
    message = failure(job | {"data": data_of(tmp_path, x=torch.randn(24, 7), y=y)}, tmp_path)
    assert all(part in message for part in ("rows.safetensors", "row 13", "777"))


def test_sizes_past_two_to_the_31_are_exact(tmp_path: Path) -> None:
    (tmp_path / "text").write_bytes(bytes(2048))
    config = GPT2 | {"n_layer": 1, "vocab_size": 50257, "n_positions": 1024}
    job = {
        "model": {"config": config},
        "data": {"text": str(tmp_path / "text"), "sequence_length": 1024},
        "train": {"batch_size": 43},
    }
    logits_bytes = 4 * 43 * 1024 * 50257
    path = write_job(job, tmp_path)
    dtc("compile", path, "-o", tmp_path / "program")
    printed = dtc("compile", path, "--print", "main").stdout
    (arena_bytes,) = re.findall(r"exec.arena_bytes = (\d+)", printed)
    # Whole copies of the logits, and 5% for all else: a size cut to 32 bits would miss that.
    assert int(arena_bytes) > logits_bytes
    assert int(arena_bytes) % logits_bytes < logits_bytes // 20


def test_size_that_cannot_be_represented_is_an_error(tmp_path: Path) -> None:
    (tmp_path / "text").write_bytes(bytes(2048))
    job = {
        "model": {"config": GPT2 | {"vocab_size": 2**31 - 1, "n_positions": 1024}},
        "data": {"text": str(tmp_path / "text"), "sequence_length": 1024},
        "train": {"batch_size": 2**31 - 1},
    }
    error = dtc("compile", write_job(job, tmp_path), "-o", tmp_path / "program", status=2).stderr
    assert "too large" in error


def test_error_in_a_library_model_points_at_the_job(tmp_path: Path) -> None:
    job = mlp_job(tmp_path) | {"model": {"mlp": {"sizes": [7, 2**30, 2**30, 3]}}}
    assert re.match(r"error: \S+job.yaml:\d+: model.mlp: the shape", failure(job, tmp_path))


def test_print_shows_one_entry_point(tmp_path: Path) -> None:
    path = write_job(changed(mlp_job(tmp_path), parallel={"data": 2}, optimizer=ADAMW), tmp_path)
    startup = dtc("compile", path, "--print", "startup").stdout
    main = dtc("compile", path, "--print", "main", "--rank", "1").stdout
    assert ("@startup" in startup, "@step(" in startup) == (True, False)
    assert ("@startup" in main, "@step(" in main, "all_reduce" in main) == (False, True, True)
    assert main.startswith("// rank 1 of 2: data 1\n")
    assert "no rank 2" in dtc("compile", path, "--print", "main", "--rank", "2", status=2).stderr


def test_print_shows_the_ranks_own_stage(tmp_path: Path) -> None:
    job = changed(
        mlp_job(tmp_path), parallel={"data": 2, "pipeline": 2}, strategy={"sharding": {"stage": 3}}
    )
    main = dtc("compile", write_job(job, tmp_path), "--print", "main", "--rank", "2").stdout
    assert main.startswith("// rank 2 of 4: data 1, shard 1, pipeline 0\nmodule @stage0 ")
    assert ("@stage1" in main, "exec.exchange" in main) == (False, True)


def test_gpt_example_learns(tmp_path: Path) -> None:
    run = train_file(ROOT / "examples" / "gpt" / "job.yaml", tmp_path, "--set", "train.steps=40")
    assert run.column("eval_loss")[-1] < 4 < run.column("loss")[0]


def test_spirals_example_learns(tmp_path: Path) -> None:
    assert (
        train_file(example_with_data("spirals", tmp_path), tmp_path).column("eval_loss")[-1] < 0.05
    )


def test_embedding_example_finds_its_line(tmp_path: Path) -> None:
    assert execute(BIN / "dtc-example-fit-line", tmp_path).stdout == "y = 3.000 x -2.000\n"


def test_compile_replaces_only_programs(tmp_path: Path) -> None:
    path = write_job(mlp_job(tmp_path), tmp_path)
    text = path.read_text()
    assert "is not a dtc program" in dtc("compile", path, "-o", path, status=2).stderr
    assert path.read_text() == text
    for _ in range(2):
        dtc("compile", path, "-o", tmp_path / "program")


def test_token_id_that_transformers_would_refuse_is_an_error(tmp_path: Path) -> None:
    job = changed(language_job(tmp_path, GPT2), model={"config": {"eos_token_id": "hello"}})
    assert "eos_token_id" in failure(job, tmp_path)
