"""Event files, read as TensorBoard's formats define them."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from harness import Run, changed, dtc, train, write_job
from jobs import mlp_job

type Message = dict[int, list[Any]]


def crc32c(data: bytes) -> int:
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc ^ 0xFFFFFFFF


def checksum(data: bytes) -> bytes:
    crc = crc32c(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def decode(data: bytes) -> Message:
    """The values of a protocol buffer, by field number."""
    rest, message = iter(data), {}

    def varint() -> int:
        byte = next(rest)
        return byte if byte < 128 else byte - 128 + 128 * varint()

    def take(count: int) -> bytes:
        return bytes(next(rest) for _ in range(count))

    readers = {
        0: varint,
        1: lambda: struct.unpack("<d", take(8))[0],
        2: lambda: take(varint()),
        5: lambda: struct.unpack("<f", take(4))[0],
    }
    for key in rest:
        message.setdefault(key >> 3, []).append(readers[key & 7]())
    return message


def events(path: Path) -> Iterator[Message]:
    with path.open("rb") as file:
        while length := file.read(8):
            assert file.read(4) == checksum(length)
            event = file.read(int.from_bytes(length, "little"))
            assert file.read(4) == checksum(event)
            yield decode(event)


def assert_mirrors_metrics(run: Run, first_steps: list[int], tags: set[str]) -> None:
    starts, steps, times, scalars = [], [], [], {}
    for path in sorted(run.folder.glob("events.out.tfevents.*")):
        version, start, *summaries = events(path)
        assert version[3] == [b"brain.Event:2"]
        assert decode(start[7][0]) == {1: [1]}
        starts += start[2]
        for event in summaries:
            times += event[1]
            steps += event[2]
            for value in map(decode, decode(event[5][0])[1]):
                scalars.setdefault(value[1][0].decode(), []).extend(value[2])
    assert (starts, steps, times) == (first_steps, run.column("step"), run.column("time"))
    assert scalars.keys() == tags
    for tag, values in scalars.items():
        assert values == pytest.approx(list(map(float, run.column(tag))), rel=1e-7), tag


TAGS = {"loss", "grad_norm", "learning_rate", "weight", "epoch", "step_seconds"}


def test_every_metric_is_a_scalar(tmp_path: Path) -> None:
    assert crc32c(b"123456789") == 0xE3069283
    job = changed(
        mlp_job(tmp_path),
        data={"eval_fraction": 0.25},
        train={"eval_every": 2},
        parallel={"data": 2},
        strategy={"amp": {"dtype": "float16"}},
    )
    more = {"eval_loss", "bytes_sent", "loss_scale", "skipped"}
    assert_mirrors_metrics(train(job, tmp_path), [1], TAGS | more)


def test_steps_that_a_resume_drops_do_not_show_twice(tmp_path: Path) -> None:
    job = changed(mlp_job(tmp_path), train={"steps": 200}, checkpoint={"every": 130})
    run = train(job, tmp_path)
    other = write_job(changed(job, optimizer={"learning_rate": 0.01}), tmp_path)
    dtc("train", other, "--out", run.folder, "--resume", run.folder / "checkpoints" / "step-130")
    assert run.column("step") == list(range(1, 201))
    assert_mirrors_metrics(run, [1, 131], TAGS)
