"""`dtc plan --search` and `parallel: auto`."""

import json
import os
from pathlib import Path
from typing import Any

import pytest
import reference
import torch
import yaml
from harness import BIN, ROOT, Job, Run, changed, dtc, execute, train, write_job
from jobs import LLAMA, MODELS, SGD, data_of, mlp_job
from test_check import PLUGIN
from test_faults import MPIEXEC

LLAMA_JOB = {
    "model": {"config": LLAMA | {"hidden_size": 256, "intermediate_size": 1024}},
    "data": {"text": "absent.txt", "sequence_length": 512},
    "train": {"batch_size": 8},
}


def search(job: Job, scratch: Path, *flags: object, status: int = 0) -> Any:
    path = write_job(job, scratch)
    return json.loads(dtc("plan", path, "--search", "--json", *flags, status=status).stdout)


def small_gpus(memory: int, scratch: Path) -> Path:
    cluster = yaml.safe_load((ROOT / "clusters" / "h100.yaml").read_text()) | {"memory": memory}
    (scratch / "gpus.yaml").write_text(yaml.safe_dump(cluster))
    return scratch / "gpus.yaml"


def recorded_job(run: Run) -> Job:
    return yaml.safe_load((run.folder / "job.yaml").read_text())


def ranks_of(run: Run) -> int:
    return len(json.loads((run.folder / "summary.json").read_text())["ranks"])


def test_the_best_layout_can_be_pasted_and_plans_as_promised(tmp_path: Path) -> None:
    flags = ["--cluster", "h100"]
    ranking = search(LLAMA_JOB, tmp_path, "--devices", 4, *flags)
    fitting = [each for each in ranking["candidates"] if each["status"] == "fits"]
    times = [each["step_seconds"] for each in fitting]
    assert len(times) >= 8 and times == sorted(times) and all(each["played"] for each in fitting)
    assert not any(each["recompute"] for each in ranking["candidates"])
    [refused] = [each for each in ranking["candidates"] if each["status"] == "refused"]
    assert refused["tensor"] == 4 and "heads" in refused["reason"]

    best = ranking["best"]
    pasted = write_job(LLAMA_JOB | yaml.safe_load(best["job_text"]), tmp_path)
    overrides = [word for setting in fitting[-1]["set"] for word in ("--set", setting)]
    for expected, job in [
        (best, [pasted]),
        (fitting[-1], [write_job(LLAMA_JOB, tmp_path), *overrides]),
    ]:
        plan = json.loads(dtc("plan", *job, "--json", *flags).stdout)
        assert plan["ranks"] == 4
        assert plan["prediction"]["step_seconds"] == expected["step_seconds"]

    # On one core it finds the same.
    command = [BIN / "dtc", "plan", write_job(LLAMA_JOB, tmp_path), "--search", "--devices", 4]
    assert execute(
        "taskset", "--cpu-list", min(os.sched_getaffinity(0)), *command, *flags
    ).stdout.endswith(best["job_text"])


def test_less_memory_changes_the_choice_until_nothing_fits(tmp_path: Path) -> None:
    job = LLAMA_JOB | {"parallel": {"data": 2}}

    def search_within(memory: int, status: int = 0) -> Any:
        flags = ["--devices", 2, "--cluster", small_gpus(memory, tmp_path)]
        return search(job, tmp_path, *flags, status=status)

    roomy = search_within(2**34)["best"]
    tight = search_within(roomy["device_bytes"] - 1)["best"]
    assert tight["device_bytes"] < roomy["device_bytes"]
    assert tight["step_seconds"] >= roomy["step_seconds"]

    hopeless = search_within(2**20, status=2)
    closest = hopeless["candidates"][0]
    assert hopeless["best"] is None and closest["played"] and closest["status"] == "too_large"
    assert closest["recompute"] and closest["micro_batch_size"] == 1

    path = write_job(job | {"parallel": {"devices": 2, "data": 2}}, tmp_path)
    error = dtc("plan", path, "--cluster", tmp_path / "gpus.yaml", status=2).stderr
    assert "no layout fits" in error and "The closest needs" in error
    assert "parallel.data stays 2: set by" in error


def test_an_automatic_run_equals_the_serial_one_and_resumes_on_other_devices(
    tmp_path: Path,
) -> None:
    job = mlp_job(tmp_path)
    path, run = write_job(job | {"parallel": "auto"}, tmp_path), Run(tmp_path / "run")
    command = ["train", path, "--out", run.folder]
    said = execute(*MPIEXEC.split(), BIN / "dtc", *command, "--set", "train.steps=3").stderr
    chosen = recorded_job(run)["parallel"]
    assert said.count(f"layout: data {chosen['data']}") == 1 and "devices" not in chosen
    assert ranks_of(run) == chosen["data"] * chosen["tensor"] * chosen["pipeline"] == 2

    dtc(*command, "--resume", "--set", "parallel.devices=3")
    assert ranks_of(run) == 3
    reference.assert_matches(run, job)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one core runs one thread")
def test_an_automatic_layout_is_timed_on_the_threads_given(tmp_path: Path) -> None:
    path = write_job(LLAMA_JOB | {"parallel": {"devices": 1}}, tmp_path)
    # The data is absent, so each stops once it has chosen.
    choices = {
        dtc("train", path, "--out", tmp_path / "run", "--threads", n, status=2).stderr.split("\n")[
            0
        ]
        for n in (1, 2)
    }
    assert len(choices) == 2 and all("It is predicted to take" in line for line in choices)


def test_a_model_that_couples_its_rows_keeps_its_micro_batches(tmp_path: Path) -> None:
    torch.manual_seed(0)
    job = {
        "model": {"ir": str(MODELS / "centred.mlir")},
        "data": data_of(tmp_path, x=torch.randn(16, 8)),
        "train": {"steps": 3, "batch_size": 8},
        "optimizer": SGD,
    }
    ranking = search(job, tmp_path, "--devices", 2)
    assert {each["micro_batch_size"] for each in ranking["candidates"]} == {8}
    [kept] = ranking["kept"]
    assert kept["key"] == "train.micro_batch_size" and "centred.mlir:10" in kept["reason"]

    serial = train(job, tmp_path).column("loss")
    automatic = train(job | {"parallel": {"devices": 2}}, tmp_path)
    assert automatic.column("loss") == pytest.approx(serial, rel=1e-5)
    halved = train(changed(job, train={"micro_batch_size": 4}), tmp_path)
    assert halved.column("loss") != pytest.approx(serial, rel=1e-3)


def test_custom_passes_take_part_in_the_search(tmp_path: Path) -> None:
    job = {
        "model": {"ir": str(MODELS / "centred.mlir")},
        "data": {"tensors": "absent"},
        "train": {"batch_size": 8},
    }
    flags = ["--cluster", "h100", "--plugin", PLUGIN, "--pass", "model:fault-bypass{op=sub}"]
    uncoupled = search(job, tmp_path, "--devices", 2, *flags)
    assert uncoupled["kept"] == []

    # This pass fails wherever the replicas sum no whole gradient, as on a probe.
    flags += ["--pass", "stage:fault-drop-reduction"]
    ranking = search(job, tmp_path, "--devices", 2, *flags)
    best = ranking["best"]
    assert (best["data"], best["zero_stage"]) == (2, 0)
    assert any("found no place" in each.get("reason", "") for each in ranking["candidates"])
    path = write_job(job | yaml.safe_load(best["job_text"]), tmp_path)
    plan = json.loads(dtc("plan", path, "--json", *flags).stdout)
    assert plan["prediction"]["step_seconds"] == best["step_seconds"]


def test_the_warnings_of_the_best_layout_are_shown(tmp_path: Path) -> None:
    job = changed(mlp_job(tmp_path), parallel={"data": 16})
    [warning] = search(job, tmp_path, "--devices", 16)["warnings"]
    assert "only 8 of the 16 replicas ever get rows" in warning
    text = dtc("plan", write_job(job, tmp_path), "--search", "--devices", 16).stdout
    assert "only 8 of the 16 replicas ever get rows" in " ".join(text.split())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--devices 2", "--devices requires --search"),
        ("--search --devices 0", "--devices"),
        ("--search --devices 2 --html page.html", "excludes"),
        ("--search --cluster h100", "give their number"),
        ("--search --devices 4 --set parallel.data=3", "parallel.data stays 3: set by --set"),
        ("--search --devices 3 --set parallel.tensor=3", "no layout compiles"),
        ("--search --devices 3 --set strategy.sharding.sharding_degree=2", "degree stays 2"),
        ("--search --devices 2 --plugin absent.so", "cannot open the plugin"),
        ("--search --devices 2 --pass stage:absent", "--pass stage:absent"),
    ],
)
def test_a_search_that_cannot_be_made_says_why(flags: str, message: str, tmp_path: Path) -> None:
    assert message in dtc("plan", write_job(LLAMA_JOB, tmp_path), *flags.split(), status=2).stderr
