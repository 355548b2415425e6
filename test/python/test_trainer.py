import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from safetensors.numpy import load_file
from support import BATCH, RATE, START, X, Y, line_after, line_gradient, line_loss, line_program

import dtc


def test_steps_as_numpy_does(trainer):
    for step in range(3):
        result = trainer.step(BATCH)
        assert result.loss == pytest.approx(line_loss(line_after(step)))
        assert result.grad_norm == pytest.approx(np.linalg.norm(line_gradient(line_after(step))))
    assert (result.learning_rate, result.loss_scale, result.skipped) == (RATE, 1, False)
    trainer.finish()
    np.testing.assert_allclose(trainer.parameter("w"), line_after(3), rtol=1e-5)
    assert (trainer.steps_taken, trainer.rows_taken, trainer.parameter_names) == (3, 12, ["w"])
    assert repr(trainer) == "<dtc.Trainer rank=0 ranks=1 steps_taken=3>"


def test_evaluates_a_short_batch_with_a_new_parameter(trainer):
    trainer.set_parameter("w", [1.0, 2.0, 3.0])
    result = trainer.evaluate({"x": X[:3], "y": Y[:3]})
    assert (result.loss, result.weight) == pytest.approx((line_loss([1, 2, 3], X[:3], Y[:3]), 3))


def test_saves_resumes_and_exports(tmp_path):
    program = line_program(optimizer={"name": "adam", "beta1": 0.5})
    first, second = dtc.Trainer(program, threads=1), dtc.Trainer(program, threads=1)
    first.step(BATCH)
    np.testing.assert_allclose(first.state("w", "moment1"), line_gradient() / 2, rtol=1e-6)
    checkpoint = first.save(tmp_path, note="row 4, é")
    assert checkpoint == tmp_path / "checkpoints" / "step-1"

    for state, expected in {
        None: first.parameter("w"),
        "moment1": first.state("w", "moment1"),
    }.items():
        file = dtc.export(tmp_path, tmp_path / "out", dtype=np.float16, state=state, force=True)
        np.testing.assert_array_equal(load_file(file)["w"], expected.astype(np.float16))

    first.step(BATCH)
    (first.save(tmp_path, keep=2) / "manifest.json").write_text("damaged")
    with pytest.warns(dtc.DtcWarning, match="step-2"):
        dtc.export(tmp_path, tmp_path / "older")
    with pytest.warns(dtc.DtcWarning, match="step-2"):
        resumed = second.resume(tmp_path)
    assert (resumed.checkpoint, resumed.note) == (checkpoint, "row 4, é")
    second.step(BATCH)
    np.testing.assert_array_equal(second.parameter("w"), first.parameter("w"))


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda t: t.step({"x": X}), dtc.InputError, "lacks the model's input 'y'"),
        (lambda t: t.step({"x": X[:0], "y": Y[:0]}), dtc.InputError, "0 rows"),
        (lambda t: t.step([X, Y]), TypeError, "incompatible"),
        (lambda t: t.parameter("v"), dtc.InputError, "no parameter 'v'"),
        (lambda t: t.set_parameter("w", X), dtc.InputError, "has shape"),
        (lambda t: t.set_parameter("w", "zero"), dtc.InputError, "'w' cannot be read"),
        (lambda t: t.parameters(aoa="v -> u"), dtc.InputError, "'v'"),
        (lambda t: t.resume("/nonexistent"), dtc.InputError, "nonexistent"),
    ],
)
def test_misuse_changes_nothing(trainer, misuse, error, message):
    with pytest.raises(error, match=message):
        misuse(trainer)
    assert trainer.step(BATCH).loss == pytest.approx(line_loss())


def test_a_failure_while_running_is_no_input_error():
    builder = dtc.ModelBuilder()
    x = builder.input("x", [dtc.ROWS]) * builder.parameter("w", [], 1.0)
    (x,) = dtc.while_loop("halve", 2, [x], lambda x: dtc.amax(x) > 1, lambda x: x / 2)
    trainer = dtc.Trainer(dtc.compile(builder.finish(dtc.mean(x))), threads=1)
    with pytest.raises(dtc.Error, match="halve") as caught:
        trainer.step({"x": [100.0]})
    assert type(caught.value) is dtc.Error


def test_an_iterator_outlives_its_trainer(program):
    parameters = dtc.Trainer(program).parameters()
    gc.collect()
    np.testing.assert_array_equal(next(parameters)[1], START)
    assert list(parameters) == list(parameters) == []


def test_threads_take_turns():
    trainer = dtc.Trainer(line_program(optimizer={"learning_rate": 1e-3}), threads=2)
    alone = dtc.Trainer(line_program(optimizer={"learning_rate": 1e-3}), threads=2)

    def work(_):
        dict(trainer.parameters())
        return trainer.step(BATCH).loss

    with ThreadPoolExecutor(4) as pool:
        losses = sorted(pool.map(work, range(200)))
    assert losses == sorted(alone.step(BATCH).loss for _ in range(200))
