import gc
import inspect
import re
import threading

import numpy as np
import pytest
import torch
import torch.nn.functional as functional
from support import START, line_model

import dtc

RANDOM = torch.Generator().manual_seed(0)
A, B = torch.randn(2, 2, 3, 2, 4, generator=RANDOM)
W, V = torch.randn(2, 4, 4, generator=RANDOM)
INDICES = torch.randint(4, [2, 3, 2], generator=RANDOM)
KERNEL = torch.randn(4, 2, 2, 2, generator=RANDOM)
PADDED = functional.pad(A, [0, 0, 0, 1, 0, 1])
SEEN = torch.tensor([[[[True, False, True]]]])


def torch_attention(query, key, value, **options):
    heads_first = (x.transpose(1, 2) for x in (query, key, value))
    return functional.scaled_dot_product_attention(*heads_first, **options).transpose(1, 2)


def torch_rotary(x, base):
    angles = torch.arange(3)[:, None, None] * base ** -torch.tensor([0, 0.5, 0, 0.5])
    return x * angles.cos() + torch.cat([-x[..., 2:], x[..., :2]], -1) * angles.sin()


def on_channels_first(op, x, *arguments, **options):
    return op(x.movedim(-1, 1), *arguments, **options).movedim(1, -1)


def op_cases(builder):
    """Values that use every op, each with what it must equal."""
    a, b = (builder.input(name, [dtc.ROWS, 3, 2, 4]) for name in "ab")
    indices = builder.input("indices", [dtc.ROWS, 3, 2], np.int64)
    w = builder.parameter("w", [4, 4], W)
    gain, bias = (builder.parameter(f"v{row}", [4], V[row], frozen=True) for row in (0, 1))
    kernel = builder.parameter("kernel", KERNEL.shape, KERNEL)
    whole = builder.constant(INDICES[0].int())

    for name in ["abs", "exp", "tanh", "erf", "sin", "cos", "relu", "sigmoid"]:
        yield getattr(dtc, name)(a), getattr(torch, name)(A)
    for formula in [
        lambda a, b: (a + b, 1 + a, a - b, 2 - a, a * b, np.float32(3) * a, -a, abs(a)),
        lambda a, b: (a / (b * b + 1), 2 / (a * a + 1), (a > 0) & (b > 0), (a > 0) | ~(b > 0)),
    ]:
        yield from zip(formula(a, b), formula(A, B), strict=True)
    for compare in ["__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__"]:
        yield getattr(indices, compare)(2), getattr(INDICES, compare)(2)
    yield from [
        (dtc.log(a * a + 1), (A * A + 1).log()),
        (dtc.sqrt(a * a + 1), (A * A + 1).sqrt()),
        (dtc.silu(a), functional.silu(A)),
        (dtc.gelu(a), functional.gelu(A)),
        (dtc.gelu_tanh(a), functional.gelu(A, approximate="tanh")),
        (dtc.maximum(a, b), A.maximum(B)),
        (dtc.minimum(0, a), A.clamp(max=0)),
        (dtc.select(a > b, a, 5), torch.where(A > B, A, 5)),
        (indices + whole, INDICES + INDICES[0]),
        (builder.iota([dtc.ROWS, 3], -1), torch.arange(3).expand(2, 3)),
        (builder.rows() * builder.constant(3), torch.tensor(6)),
        (dtc.broadcast(gain, [2, 4]), V[0].expand(2, 4)),
        (dtc.reshape(a, [dtc.ROWS, 24]), A.flatten(1)),
        (dtc.transpose(a, [0, 3, 1, 2]), A.permute(0, 3, 1, 2)),
        (dtc.slice(a, -1, 1, 3), A[..., 1:3]),
        (dtc.concat([a, b], 2), torch.cat([A, B], 2)),
        (dtc.sum(a, 1), A.sum(1)),
        (dtc.mean(a, (1, -1)), A.mean((1, -1))),
        (dtc.amax(a), A.max()),
        (dtc.matmul("bthk,kn->bthn", a, w), A @ W),
        (dtc.gather(a, indices), A.gather(-1, INDICES[..., None])[..., 0]),
        (dtc.linear(a, w, bias), A @ W.T + V[1]),
        (dtc.linear(a, w, layout="in_out"), A @ W),
        (dtc.embedding(w, indices, padding=0), W[INDICES]),
        (dtc.layer_norm(a, gain, bias, epsilon=0.5), functional.layer_norm(A, [4], *V[:2], 0.5)),
        (dtc.rms_norm(a, gain, epsilon=0.5), functional.rms_norm(A, [4], V[0], 0.5)),
        (dtc.softmax(a), A.softmax(-1)),
        (dtc.cross_entropy(a, indices), functional.cross_entropy(A.movedim(-1, 1), INDICES)),
        (dtc.dropout(a, 0.5), A),
        (dtc.rotary(a, base=4), torch_rotary(A, 4)),
        (dtc.attention(a, b, a), torch_attention(A, B, A)),
        (
            dtc.attention(a, b, a, causal=True, scale=2),
            torch_attention(A, B, A, is_causal=True, scale=2),
        ),
        (dtc.rotary(a, frequencies=[1, 1 / 3]), torch_rotary(A, 9)),
        (
            dtc.attention(a, b, a, mask=builder.constant(SEEN)),
            torch_attention(A, B, A, attn_mask=SEEN),
        ),
        (dtc.stop_gradient(a), A),
        (builder.batch_norm("norm", a, epsilon=3), A / 2),
        (
            dtc.convolution(a, kernel, bias, stride=[2, 1], padding=2, dilation=[1, 2], groups=2),
            on_channels_first(functional.conv2d, A, KERNEL, V[1], [2, 1], 2, [1, 2], 2),
        ),
        (
            dtc.convolution(a, kernel, end_padding=1, groups=2),
            on_channels_first(functional.conv2d, PADDED, KERNEL, groups=2),
        ),
        (
            dtc.max_pool(a, 2, ceil=True),
            on_channels_first(functional.max_pool2d, A, 2, ceil_mode=True),
        ),
        (
            dtc.average_pool(a, [3, 2], stride=1, padding=1, count_padding=False),
            on_channels_first(functional.avg_pool2d, A, [3, 2], 1, 1, count_include_pad=False),
        ),
        (dtc.if_else(dtc.amax(a) > 100, lambda: a, lambda: [b])[0], B),
    ]
    initial = [a, builder.constant(0, "int64")]
    doubled, _ = dtc.while_loop(
        "double", 8, initial, lambda x, n: n < 3, lambda x, n: (2 * x, n + 1)
    )
    yield doubled, 8 * A


def test_ops_compute_what_pytorch_does():
    """One model serves all cases: its input `case` chooses whose distance is the loss."""
    builder = dtc.ModelBuilder()
    chosen = dtc.amax(builder.input("case", [dtc.ROWS]))
    cases = list(op_cases(builder))
    loss = builder.constant(0)
    for index, (value, expected) in enumerate(cases):
        has_rows = value.shape[:1] == (dtc.ROWS,)
        assert value.shape[has_rows:] == expected.shape[has_rows:], index
        given = builder.input(f"e{index}", value.shape) if has_rows else builder.constant(expected)
        distance = dtc.amax(abs(dtc.cast(value, "float32") - dtc.cast(given, torch.float32)))
        loss = dtc.select(chosen == index, distance + 1, loss)
    trainer = dtc.Trainer(dtc.compile(builder.finish(loss), train={"batch_size": 2}), threads=1)

    batch = {"a": A, "b": B, "indices": INDICES}
    batch |= {f"e{index}": expected.float() for index, (_, expected) in enumerate(cases)}
    for index in range(len(cases)):
        loss = trainer.evaluate(batch | {"case": [float(index)] * 2}).loss
        assert loss == pytest.approx(1, abs=1e-5), index


def test_initializers():
    builder = dtc.ModelBuilder()
    starts = {
        "filled": dtc.Filled(3),
        "normal": dtc.Normal(0.1, zero_row=1),
        "uniform": dtc.Uniform(low=2, high=4),
    }
    loss = dtc.mean(builder.input("x", [dtc.ROWS]))
    for name, start in starts.items():
        loss += dtc.sum(builder.parameter(name, [32, 32], start))
    values = dict(dtc.Trainer(dtc.compile(builder.finish(loss)), threads=1).parameters())
    assert (values["filled"] == 3).all()
    assert values["normal"].std() == pytest.approx(0.1, rel=0.1)
    assert not values["normal"][1].any()
    assert (values["uniform"].min(), values["uniform"].max()) == pytest.approx((2, 4), abs=0.05)


def test_marks_reach_the_ir_and_end_with_their_block():
    builder = dtc.ModelBuilder()
    x = builder.input("x", [dtc.ROWS, 4])
    w = builder.parameter("w", [4], dtc.Filled()).split(0, groups=2)
    with builder.scope("outer"), builder.scope("inner"), builder.stage(1), builder.low_precision():
        x = dtc.tanh(x * w).named("squashed")
    with pytest.raises(ZeroDivisionError), builder.scope("failed"):
        raise ZeroDivisionError
    lines = builder.finish(dtc.sum(x)).text().splitlines()
    (tanh,) = (line for line in lines if "train.tanh" in line)
    (total,) = (line for line in lines if "train.reduce" in line)
    for mark in ["outer.inner", "squashed", "stage = 1", "low_precision"]:
        assert mark in tanh
    assert not re.search("outer|failed|stage|low_precision", total)


def test_a_model_describes_itself_and_survives_a_file(tmp_path):
    line_model().save(tmp_path / "line.mlir")
    model = dtc.Model.load(tmp_path / "line.mlir")
    assert [(x.name, x.dtype, x.shape) for x in model.inputs + model.parameters] == [
        ("x", np.float32, (dtc.ROWS, 3)),
        ("y", np.float32, (dtc.ROWS,)),
        ("w", np.float32, (3,)),
    ]
    assert repr(dtc.Model.parse(model.text())) == "<dtc.Model inputs=['x', 'y'] parameters=1>"


def test_a_mistake_names_the_line_of_python():
    builder = dtc.ModelBuilder()
    x = builder.input("x", [dtc.ROWS, 3])
    line = inspect.currentframe().f_lineno + 2
    with pytest.raises(dtc.InputError, match=rf"test_builder.py:{line}:9: .*do not broadcast"):
        x + builder.constant([1.0, 2.0])


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda b, x: x + dtc.ModelBuilder().rows(), dtc.InputError, "different ModelBuilders"),
        (lambda b, x: bool(x > 0), TypeError, "dtc.if_else"),
        (lambda b, x: x + "1", TypeError, "unsupported operand"),
        (lambda b, x: np.ones(3) * x, TypeError, "unsupported operand"),
        (lambda b, x: dtc.tanh(None), TypeError, "incompatible"),
        (lambda b, x: dtc.Value(), TypeError, "no constructor"),
        (lambda b, x: dtc.maximum(1, 2), dtc.InputError, "must be a Value"),
        (lambda b, x: dtc.concat([], 0), dtc.InputError, "test_builder.py"),
        (lambda b, x: dtc.sum(x, -(2**63)), dtc.InputError, "ax[ie]s"),
        (lambda b, x: dtc.cast(x, "real"), dtc.InputError, "no element type 'real'"),
        (lambda b, x: dtc.linear(x, x, layout="io"), dtc.InputError, "not one of out_in, in_out"),
        (lambda b, x: b.input("y", [dtc.ROWS], float), dtc.InputError, "not float64"),
        (lambda b, x: b.parameter("w", [1, 3], START), dtc.InputError, r"\[3\], not \[1, 3\]"),
        (lambda b, x: b.parameter("w", [3], "normal"), dtc.InputError, "initializer of 'w'"),
        (lambda b, x: b.constant([0.5], "int64"), dtc.InputError, "int64 cannot hold"),
        (lambda b, x: b.stage(-1).__enter__(), dtc.InputError, "count from 0"),
        (lambda b, x: dtc.if_else(b.rows() > 1, lambda: 1, lambda: x), TypeError, "must return"),
        (lambda b, x: dtc.while_loop("l", 2, [x], lambda x: True, abs), TypeError, "must return"),
    ],
)
def test_misuse_raises_and_building_goes_on(misuse, error, message):
    builder = dtc.ModelBuilder()
    x = builder.input("x", [dtc.ROWS, 3])
    with pytest.raises(error, match=message):
        misuse(builder, x)
    assert [x.name for x in builder.finish(dtc.sum(x)).inputs] == ["x"]


def test_an_exception_leaves_a_loop_and_takes_its_values_along():
    builder = dtc.ModelBuilder()
    x = builder.input("x", [dtc.ROWS])
    escaped = []

    def body(carried):
        escaped.append(carried + 1)
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        dtc.while_loop("loop", 2, [x], lambda x: dtc.sum(x) < 1, body)
    with pytest.raises(dtc.InputError, match="made inside the loop 'loop'"):
        escaped[0] + x
    assert "train.while" not in builder.finish(dtc.sum(x)).text()


def test_values_and_scopes_outlive_their_builder():
    builder = dtc.ModelBuilder()
    x, scope = builder.input("x", [dtc.ROWS, 3]), builder.scope("late")
    del builder
    gc.collect()
    with scope:
        assert repr(dtc.sum(x, 1) > 0) == "<dtc.Value bool[?]>"


def test_two_threads_do_not_interleave_their_branches():
    builder = dtc.ModelBuilder()
    rows = builder.rows()
    condition = rows > 1
    order = []

    def branch(name, meanwhile=lambda: None):
        def body():
            order.append(name)
            meanwhile()
            return rows

        dtc.if_else(condition, body, body)

    def start_other():
        if other.ident is None:
            other.start()
            other.join(0.05)

    other = threading.Thread(target=branch, args=["other"])
    branch("first", start_other)
    other.join()
    assert order == ["first", "first", "other", "other"]
