"""Builds a model, trains it on NumPy batches, and saves it. It also runs under mpiexec."""

import sys

import numpy as np

import dtc


def make_model() -> dtc.Model:
    builder = dtc.ModelBuilder()
    x = builder.input("x", [dtc.ROWS, 1])
    y = builder.input("y", [dtc.ROWS, 1])
    with builder.scope("hidden"):
        weight = builder.parameter("hidden.weight", [32, 1], dtc.Normal(1.0))
        bias = builder.parameter("hidden.bias", [32], dtc.Uniform(-3, 3))
        hidden = dtc.tanh(dtc.linear(x, weight, bias))
    head = builder.parameter("head.weight", [1, 32], dtc.Normal(0.1))
    error = dtc.linear(hidden, head) - y
    return builder.finish(dtc.mean(error * error))


def main(folder: str) -> None:
    program = dtc.compile(
        make_model(),
        train={"steps": 500, "batch_size": 64},
        optimizer={"learning_rate": 0.02, "schedule": {"name": "cosine"}},
        parallel={"data": dtc.launched_ranks()},
        strategy={"sharding": {"stage": 3}},
    )
    trainer = dtc.Trainer(program)
    random = np.random.default_rng(0)
    for _ in range(500):
        x = random.uniform(-3, 3, size=(64, 1))
        result = trainer.step({"x": x, "y": np.sin(x)})
    checkpoint = trainer.save(folder)
    if trainer.rank == 0:
        print(f"loss {result.loss:.5f}, saved in {checkpoint}")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "runs/sine")
