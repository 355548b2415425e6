import array

import numpy as np
import pytest
import torch
from support import BATCH, START, X, Y, line_loss, line_model

import dtc


class OnlyDLPack:
    """A tensor of some other library, from before DLPack had versions."""

    def __init__(self, tensor, device=1):
        self.tensor, self.device = tensor, device

    def __dlpack__(self):
        return self.tensor.__dlpack__()

    def __dlpack_device__(self):
        return self.device, 0


def field_of_records():
    records = np.zeros(X.shape, [("flag", "u1"), ("x", "f4")])
    records["x"] = X
    return records["x"]


TENSOR = torch.tensor(X)
COLUMN_MAJOR = TENSOR.T.contiguous().T
FORMS = {
    "float64": X.astype(np.float64),
    "float16": X.astype(np.float16),
    "big-endian": X.astype(">f4"),
    "reversed": X[::-1].copy()[::-1],
    "read-only": np.frombuffer(X.tobytes(), np.float32).reshape(4, 3),
    "unaligned": field_of_records(),
    "buffer": memoryview(array.array("f", X.flat)).cast("B").cast("f", [4, 3]),
    "lists": X.tolist(),
    "torch": TENSOR,
    "torch-slice": torch.cat([TENSOR + 1, TENSOR], 1)[:, 3:],
    "torch-bfloat16": COLUMN_MAJOR.bfloat16(),
    "torch-parameter": torch.nn.Parameter(TENSOR),
    "torch-negated": torch.complex(TENSOR, -TENSOR).conj().imag,
    "dlpack": OnlyDLPack(COLUMN_MAJOR),
}


@pytest.mark.parametrize("form", FORMS)
def test_takes_a_tensor_in_any_form(trainer, form):
    assert trainer.evaluate({"x": FORMS[form], "y": Y}).loss == pytest.approx(line_loss())


def test_takes_a_stride_of_zero(trainer):
    loss = trainer.evaluate({"x": TENSOR[1].expand(4, 3), "y": Y}).loss
    assert loss == pytest.approx(line_loss(x=X[[1, 1, 1, 1]]))


def test_refuses_a_size_that_overflows(trainer):
    with pytest.raises(dtc.InputError, match="elements"):
        trainer.set_parameter("w", torch.ones(1).expand(2**62 + 3))


def test_takes_integers_and_bools():
    builder = dtc.ModelBuilder()
    counts = builder.input("counts", [dtc.ROWS], "int64")
    scale = builder.parameter("scale", [], 1.0)
    model = builder.finish(dtc.sum(dtc.cast(counts, "float32")) * scale)
    trainer = dtc.Trainer(dtc.compile(model), threads=1)
    for counts in [torch.tensor([True, False, True]), np.array([3, -1], np.int8), b"\1\1", [2]]:
        assert trainer.evaluate({"counts": counts}).loss == 2


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (OnlyDLPack(TENSOR, device=2), "not in host memory"),
        (TENSOR.to("meta"), "cannot be read"),
        (TENSOR.to_sparse(), "cannot be read"),
        (TENSOR.to(torch.complex64), "real floats"),
        (TENSOR.to(torch.float8_e4m3fn), "real floats"),
        (None, "NoneType is not a tensor"),
        ("text", "str is not a tensor"),
        ([[1, 2, 3], [4]], "inhomogeneous"),
        (X[:, :2], r"has shape \[4, 2\]"),
    ],
)
def test_refuses_the_rest_by_name(trainer, x, message):
    with pytest.raises(dtc.InputError, match=f"'x'.*{message}"):
        trainer.step({"x": x, "y": Y})
    assert trainer.steps_taken == 0


def test_leaves_other_entries_unread(trainer):
    assert trainer.evaluate(BATCH | {"text": ["a", "b"], 3: None}).loss == pytest.approx(
        line_loss()
    )


@pytest.mark.parametrize("split", [False, True])
def test_a_misspelt_batch_is_not_an_empty_one(trainer, split):
    with pytest.raises(dtc.InputError, match="lacks the model's input 'x'"):
        trainer.step({"X": X, "Y": Y}, split=split)


def test_gives_arrays_that_own_their_memory(trainer):
    arrays = [trainer.parameter("w"), dict(trainer.parameters())["w"]]
    trainer.step(BATCH)
    for w in arrays:
        assert w.flags.owndata and w.flags.writeable and w.dtype == np.float32
        np.testing.assert_array_equal(w, START)


@pytest.mark.parametrize(("cast", "dtype"), [("bfloat16", np.float32), ("float16", np.float16)])
def test_gives_what_aoa_casts(trainer, cast, dtype):
    ((name, value),) = trainer.parameters(aoa=f"w -> v, dtype='{cast}'")
    assert (name, value.dtype, value.tolist()) == ("v", dtype, START.tolist())


def test_weights_go_to_a_module_and_back():
    module = torch.nn.ModuleDict({"layers": torch.nn.Sequential(torch.nn.Linear(3, 2))})
    model = dtc.models.mlp([3, 2], loss="mean").with_weights(module.state_dict())
    trainer = dtc.Trainer(dtc.compile(model), threads=1)
    trainer.step({"x": X})
    module.load_state_dict({name: torch.from_numpy(value) for name, value in trainer.parameters()})
    assert trainer.evaluate({"x": X}).loss == pytest.approx(
        module.layers(TENSOR).mean().item(), abs=1e-6
    )


def test_weights_are_copied():
    weights = {"w": 2 * START}
    model = line_model().with_weights(weights)
    weights["w"][:] = 0
    np.testing.assert_array_equal(dtc.Trainer(dtc.compile(model)).parameter("w"), 2 * START)
