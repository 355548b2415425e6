import json
import warnings

import numpy as np
import pytest
from safetensors.numpy import save_file
from support import BATCH, BIN, START, execute, line_model, line_program

import dtc

CONFIG = {"model_type": "gpt2", "n_layer": 1, "n_head": 2, "n_embd": 8, "vocab_size": 16}


def losses_of(run):
    return [json.loads(line)["loss"] for line in (run / "metrics.jsonl").read_text().splitlines()]


def test_settings_mean_what_they_do_in_a_job(tmp_path):
    random = np.random.default_rng(0)
    rows = {"x": random.normal(size=(8, 3)).astype(np.float32), "y": random.integers(2, size=8)}
    save_file(rows, tmp_path / "rows.safetensors")
    mlp = {"sizes": [3, 5, 2], "activation": "gelu", "bias": [True, False]}
    settings = {
        "train": {"steps": 3, "batch_size": 8, "seed": 7},
        "optimizer": {
            "learning_rate": 1e-05,
            "clip": {"value": 0.1},
            "schedule": {"name": "linear"},
        },
        "strategy": {"gradient_merge": {"k_steps": 2}, "amp": True},
    }
    file = tmp_path / "job.json"
    data = {"tensors": "rows.safetensors", "shuffle": False}
    file.write_text(
        json.dumps(settings | {"model": {"mlp": mlp, "frozen": ["*.bias"]}, "data": data})
    )

    dtc.compile(dtc.Job.load(file, ["train.steps=3"])).save(tmp_path / "job.program")
    execute(BIN / "dtc-run", tmp_path / "job.program", "--out", tmp_path / "run", "--threads", 1)
    trainer = dtc.Trainer(
        dtc.compile(dtc.models.mlp(**mlp), frozen=["*.bias"], **settings), threads=1
    )
    losses = [trainer.step(rows).loss for _ in range(3)]
    assert losses == [np.float32(loss) for loss in losses_of(tmp_path / "run")]

    job = dtc.Job.load(file)
    assert "k_steps: 2" in job.to_yaml()
    printed = execute(BIN / "dtc", "compile", file, "--device", "cpu", "--print", "startup").stdout
    assert dtc.print_ir(job, "startup") == printed
    with pytest.raises(dtc.InputError, match="train: a Job has its own settings"):
        dtc.compile(job, train={})


def test_settings_may_hold_tuples_and_numpy_numbers():
    program = line_program(train={"batch_size": np.int64(4)}, frozen=(), split={"w": "none"})
    assert dtc.Trainer(program).max_split_rows == 4


def endless():
    settings = {}
    settings["clip"] = settings
    return settings


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"train": {"batchsize": 4}}, dtc.InputError, "^train.batchsize: .*batch_size"),
        ({"optimizer": {"learning_rate": float("nan")}}, dtc.InputError, "optimizer.learning_rate"),
        (
            {"optimizer": {"clip": {"norm": print}}},
            dtc.InputError,
            "optimizer.clip.norm: cannot be",
        ),
        ({"optimizer": endless()}, dtc.InputError, "contain themselves"),
        ({"strategy": {"lars": True}}, dtc.InputError, "strategy.lars: .*momentum"),
        ({"frozen": ["nothing"]}, dtc.InputError, "model.frozen.*nothing"),
        ({"device": "tpu"}, dtc.InputError, "device: 'tpu' is not one of cpu, cuda"),
        ({"passes": ["cse"]}, dtc.InputError, "not PHASE:PIPELINE"),
        ({"passes": ["late:cse"]}, dtc.InputError, "not one of model, step, stage"),
        ({"passes": "step:cse"}, TypeError, "takes a list"),
        ({"plugins": ["missing\udcff.so"]}, dtc.InputError, "cannot open the plugin"),
    ],
)
def test_bad_settings(arguments, error, message):
    with pytest.raises(error, match=message):
        line_program(**arguments)


def test_only_models_and_jobs_compile():
    with pytest.raises(TypeError, match=r"expected a dtc\.Model"):
        dtc.compile("job.yaml")


def test_the_compiler_warns_at_the_caller():
    settings = {"strategy": {"asp": True}}
    with pytest.warns(dtc.DtcWarning, match="asp") as caught:
        dtc.compile(line_model(), **settings)
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"), pytest.raises(dtc.DtcWarning):
        dtc.compile(line_model(), **settings)


def test_a_plugin_keeps_state_and_shows_in_the_dump(tmp_path):
    program = line_program(
        plugins=[BIN / "ema.so"], passes=["step:ema{decay=0.75}"], dump_ir=tmp_path
    )
    trainer = dtc.Trainer(program, threads=1)
    # The average starts from a parameter that is set before the first step, and only then.
    trainer.set_parameter("w", 2 * START)
    np.testing.assert_array_equal(trainer.state("w", "ema"), 2 * START)
    trainer.step(BATCH)
    average = 0.75 * 2 * START + 0.25 * trainer.parameter("w")
    trainer.set_parameter("w", START)
    np.testing.assert_allclose(trainer.state("w", "ema"), average, rtol=1e-6)
    assert list(tmp_path.glob("*-ema.mlir"))


def test_a_program_survives_a_file(program, tmp_path):
    program.save(tmp_path / "line.program")
    loaded = dtc.Program.load(tmp_path / "line.program")
    assert (loaded.ranks, loaded.input_names) == (1, ["x", "y"])
    assert loaded.planned_bytes == program.planned_bytes > 0
    assert dtc.Trainer(loaded).step(BATCH).loss == dtc.Trainer(program).step(BATCH).loss


def test_language_models_from_a_config_and_from_a_folder(tmp_path):
    batch = dict.fromkeys(["input_ids", "labels"], np.arange(10).reshape(2, 5))
    fresh = dtc.Trainer(dtc.compile(dtc.models.from_config(CONFIG, 4)), threads=1)
    (tmp_path / "config.json").write_text(json.dumps(CONFIG))
    save_file(dict(fresh.parameters()), tmp_path / "model.safetensors")
    model = dtc.models.from_pretrained(tmp_path, 4, config={"resid_pdrop": 0.5})
    loaded = dtc.Trainer(dtc.compile(model, train={"seed": 1}), threads=1)
    assert loaded.evaluate(batch).loss == fresh.evaluate(batch).loss
    assert loaded.evaluate(batch).weight == 8
