"""Turns what users pass into what the native module takes."""

import json
import os
from collections.abc import Buffer, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import numpy.typing as npt

from dtc._errors import InputError

# DLPack's device types whose memory the CPU can read: its own, and pinned by CUDA or ROCm.
_HOST_DEVICES = (1, 3, 11)


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> object: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...


type TensorLike = SupportsDLPack | Buffer | np.generic | float | Sequence[Any]
type Array = npt.NDArray[Any]
type Settings = Mapping[str, object]


def dlpack_capsule(tensor: Any) -> object:
    """Any exception that it raises says why `tensor` cannot be read."""
    if isinstance(tensor, np.ndarray) or not hasattr(tensor, "__dlpack__"):
        tensor = _plain_array(tensor)
    elif tensor.__dlpack_device__()[0] not in _HOST_DEVICES:
        raise InputError("it is not in host memory; copy it there first, as with .cpu()")
    elif hasattr(tensor, "resolve_neg"):
        # PyTorch refuses to export what has a gradient, and DLPack has no lazy negation.
        tensor = tensor.detach().resolve_neg()
    try:
        return tensor.__dlpack__(max_version=(1, 0))
    except TypeError:
        return tensor.__dlpack__()


def _plain_array(tensor: Any) -> Array:
    """An array whose bytes DLPack can describe."""
    array = np.asarray(memoryview(tensor) if isinstance(tensor, bytes) else tensor)
    if array.dtype.name == "bfloat16":  # Of ml_dtypes
        return array.astype(np.float32)
    if array.dtype.kind not in "biuf":
        raise InputError(f"this {type(tensor).__name__} is not a tensor of real numbers")
    return np.require(array, array.dtype.newbyteorder("="), ["C_CONTIGUOUS", "ALIGNED"])


def model_array(array: Array, dtype: np.dtype[Any] | None, what: str) -> Array:
    """`array` as `dtype`, or by default as a model's type for its kind of element."""
    if dtype is None:
        dtype = np.dtype({"f": np.float32, "b": np.bool}.get(array.dtype.kind, np.int64))
    with np.errstate(invalid="ignore"):
        converted = array.astype(dtype, copy=False)
    if dtype.kind != "f" and not np.array_equal(converted, array):
        raise InputError(f"{what} has elements that {dtype} cannot hold")
    return converted


def type_name(dtype: Any) -> str:
    """NumPy's name for one of its own types or of PyTorch's."""
    try:
        return str(np.dtype(dtype).name)
    except TypeError:
        return str(dtype).removeprefix("torch.")


def to_json(settings: object, key: str = "") -> str:
    """Text for the job file's reader, which does the checking. `key` says where `settings` lie."""
    try:
        return json.dumps(_plain(settings, key), ensure_ascii=False)
    except RecursionError:
        raise InputError("the settings contain themselves, or are nested too deeply") from None


def _plain(value: object, key: str) -> object:
    match value:
        case None | bool() | int() | float() | str():
            return value
        case os.PathLike():
            return os.fsdecode(value)
        case np.generic() | np.ndarray():
            return _plain(value.tolist(), key)
        case Mapping():
            prefix = f"{key}." if key else ""
            return {str(name): _plain(item, f"{prefix}{name}") for name, item in value.items()}
        case Sequence() if not isinstance(value, Buffer):
            return [_plain(item, key) for item in value]
    raise InputError(f"{key or 'the settings'}: cannot be a {type(value).__name__}")
