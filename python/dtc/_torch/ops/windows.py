"""Convolution, pooling and resampling. dtc's channels come last, and stay there between these."""

import math
from collections.abc import Callable, Sequence

import torch

from dtc._torch import ir
from dtc._torch.ir import ROWS, Element, Node, Shape, UnsupportedError
from dtc._torch.ops.indexing import take
from dtc._torch.ops.products import linear
from dtc._torch.ops.shaping import pad_with
from dtc._torch.ops.table import rule
from dtc._torch.value import Frame, Value, constant, lift, resized, unavailable

_MAX_SPATIAL_AXES = 3

type Settings = dict[str, Sequence[int]]


def _each(numbers: Sequence[int], count: int) -> list[int]:
    return list(numbers) * (count // len(numbers))


def _slide(
    op: str, x: Value, weights: list[Value], shape: Shape, settings: Settings, flags: str
) -> Value:
    """`x` and `shape` are [batch, channels, spatial axes], and may lack the batch."""
    count = len(settings["stride"])
    if x.rank == count + 1:
        return _slide(op, x.unsqueeze(0), weights, (1, *shape), settings, flags).reshape(shape)
    frame = Frame((x.float(), x.labels))
    batch = [frame.parts[0]]
    # What is merged with the rows becomes a spatial axis that no window spans.
    if len(batch[0]) > 1 and x.shape[0] >= ROWS:
        if count == _MAX_SPATIAL_AXES:
            raise UnsupportedError("its batch is merged with another axis")
        batch = [[p for p in batch[0] if (p.size == ROWS) == is_rows] for is_rows in (True, False)]
        settings = {key: [int("padding" not in key), *each] for key, each in settings.items()}
        weights = [each.unsqueeze(2) if each.rank > 1 else each for each in weights]
    order = [*x.labels[2:], 1]
    operands = [frame.operand(0, [*batch, *map(frame.fixed, order)])]
    operands += [each.float().dense() for each in weights]
    clauses = "".join(f" {key} {list(numbers)}" for key, numbers in settings.items())
    sizes = (*operands[0].shape[: len(batch)], *(shape[axis] for axis in order))
    tensor = Node(op, operands, sizes, Element.FLOAT, ir.listed(len(operands)) + clauses + flags)
    groups = [*batch, *(frame.define(axis, shape[axis]) for axis in order)]
    return frame.result(tensor, groups, x.labels)


@rule("conv1d", "conv2d", "conv3d")
def _convolve(
    x: Value,
    weight: Value,
    bias: Value | None,
    stride: list[int],
    padding: list[int] | str,
    dilation: list[int],
    groups: int,
    *,
    shape: Shape,
) -> Value:
    count = weight.rank - 2
    settings: Settings = {"stride": _each(stride, count)}
    dilation = _each(dilation, count)
    if padding == "same":
        spans = [(k - 1) * d for k, d in zip(weight.shape[2:], dilation, strict=True)]
        settings["padding"] = [span // 2 for span in spans]
        settings["end_padding"] = [span - span // 2 for span in spans]
    elif not isinstance(padding, str):
        settings["padding"] = _each(padding, count)
    settings["dilation"] = dilation
    weights = [weight, bias] if bias else [weight]
    return _slide("convolution", x, weights, shape, settings, f" groups {groups}" * (groups > 1))


@rule("conv_transpose1d", "conv_transpose2d", "conv_transpose3d")
def _convolve_transposed(
    x: Value,
    weight: Value,
    bias: Value | None,
    stride: list[int],
    padding: list[int],
    output_padding: list[int],
    groups: int,
    dilation: list[int],
    *,
    shape: Shape,
) -> Value:
    """A convolution, by the mirrored weight, of the input with zeros between its elements."""
    inputs, outputs, *window = weight.shape
    count = len(window)
    weight = weight.reshape((groups, inputs // groups, outputs, *window)).move(1, 2)
    weight = weight.reshape((groups * outputs, inputs // groups, *window))
    stride, padding, dilation = (_each(each, count) for each in (stride, padding, dilation))
    for dim in range(-count, 0):
        weight = take(weight, dim, range(window[dim])[::-1])
        x = pad_with(x.move(dim, -1).unsqueeze(-1), [0, stride[dim] - 1], lift(0))
        x = x.reshape((*x.shape[:-2], math.prod(x.shape[-2:])))
        span = (window[dim] - 1) * dilation[dim]
        before = span - padding[dim]
        x = pad_with(x, [before, shape[dim] + span - before - x.shape[-1]], lift(0)).move(-1, dim)
    return _convolve(x, weight, bias, [1], [0], dilation, groups, shape=shape)


def _pool_settings(count: int, size: list[int], stride: list[int], padding: list[int]) -> Settings:
    settings = {"size": size, "stride": stride or size, "padding": padding}
    return {key: _each(numbers, count) for key, numbers in settings.items()}


def _register_pools(count: int) -> None:
    @rule(f"max_pool{count}d")
    def largest(
        x: Value,
        size: list[int],
        stride: list[int],
        padding: list[int],
        dilation: list[int],
        ceil: bool,
        *,
        shape: Shape,
    ) -> Value:
        settings = _pool_settings(count, size, stride, padding)
        settings["dilation"] = _each(dilation, count)
        return _slide("max_pool", x, [], shape, settings, " ceil" * ceil)

    @rule(f"avg_pool{count}d")
    def average(
        x: Value,
        size: list[int],
        stride: list[int],
        padding: list[int],
        ceil: bool,
        count_padding: bool,
        divisor: int | None = None,
        *,
        shape: Shape,
    ) -> Value:
        if divisor is not None:
            raise UnsupportedError("dtc does not take its argument 'divisor_override'")
        settings = _pool_settings(count, size, stride, padding)
        flags = " ceil" * ceil + " count_padding" * count_padding
        return _slide("average_pool", x, [], shape, settings, flags)

    @rule(f"adaptive_avg_pool{count}d", f"_adaptive_avg_pool{count}d")
    def adaptive_average(x: Value, sizes: list[int]) -> Value:
        sizes = _each(sizes, count)
        if math.prod(sizes) == 1:
            return x.reduce("mean", range(-count, 0), keep=True)
        for dim in range(-count, 0):
            x = _resample(x, dim, sizes[dim], torch.nn.functional.adaptive_avg_pool1d)
        return x

    @rule(f"adaptive_max_pool{count}d")
    def adaptive_largest(x: Value, sizes: list[int]) -> list[Value]:
        sizes = _each(sizes, count)
        pairs = list(zip(x.shape[-count:], sizes, strict=True))
        if any(whole % size for whole, size in pairs):
            raise UnsupportedError("its output size must divide the input's")
        window = [whole // size for whole, size in pairs]
        pooled = largest(x, window, window, [0], [1], False, shape=(*x.shape[:-count], *sizes))
        return [pooled, unavailable("dtc does not give its indices")]


for _count in range(1, _MAX_SPATIAL_AXES + 1):
    _register_pools(_count)


def _resample(
    x: Value, dim: int, size: int, method: Callable[[torch.Tensor, int], torch.Tensor]
) -> Value:
    """Applies a linear map of lines. PyTorch gives its matrix, as the image of the identity."""
    matrix = method(torch.eye(x.shape[dim]).unsqueeze(0), size)[0].T
    whole = x.shape[dim]
    if torch.equal(matrix, matrix.round()) and matrix.count_nonzero() == size:
        indices = matrix.argmax(1).tolist()
        if size % whole == 0 and indices == [index * whole // size for index in range(size)]:
            dim = x.axis(dim)
            repeated = x.unsqueeze(dim + 1)
            repeated = repeated.expand(resized(repeated.shape, dim + 1, size // whole))
            return repeated.reshape(resized(x.shape, dim, size))
        return take(x, dim, indices)
    return linear(x.move(dim, -1), constant(matrix)).move(-1, dim)


def _interpolate(x: Value, shape: Shape, scales: list[float] | None, **options: object) -> Value:
    for axis in x.labels[2:]:

        def method(lines: torch.Tensor, size: int, axis: int = axis) -> torch.Tensor:
            # All of these modes exist for two axes.
            amount = {"scale_factor": (1.0, scales[axis - 2])} if scales else {"size": (1, size)}
            resize: Callable[..., torch.Tensor] = torch.nn.functional.interpolate
            return resize(lines.unsqueeze(2), **amount, **options).squeeze(2)

        x = _resample(x, axis, shape[axis], method)
    return x


def _register_nearest(mode: str, *names: str) -> None:
    @rule(*(f"{name}{count}d.vec" for name in names for count in (1, 2, 3)))
    def nearest(x: Value, _: object, scales: list[float] | None, *, shape: Shape) -> Value:
        return _interpolate(x, shape, scales, mode=mode)


def _register_smooth(mode: str, antialias: bool, *names: str) -> None:
    @rule(*(f"{name}.vec" for name in names))
    def smooth(
        x: Value, _: object, corners: bool, scales: list[float] | None, *, shape: Shape
    ) -> Value:
        return _interpolate(x, shape, scales, mode=mode, align_corners=corners, antialias=antialias)


_register_nearest("nearest", "upsample_nearest")
_register_nearest("nearest-exact", "_upsample_nearest_exact")
_register_smooth(
    "bilinear", False, *(f"upsample_{n}" for n in ("linear1d", "bilinear2d", "trilinear3d"))
)
_register_smooth("bicubic", False, "upsample_bicubic2d")
_register_smooth("bilinear", True, "_upsample_bilinear2d_aa")
_register_smooth("bicubic", True, "_upsample_bicubic2d_aa")
