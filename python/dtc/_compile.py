import contextlib
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, Protocol, runtime_checkable

from dtc import _native
from dtc._convert import Settings, TensorLike, to_json
from dtc._errors import DtcWarning, InputError
from dtc._native import Job, Model, Program

type _Path = str | os.PathLike[str]
type _Device = Literal["cpu", "cuda"]


@runtime_checkable
class _Imported(Protocol):
    """What `from_torch` returns."""

    @property
    def text(self) -> str: ...
    @property
    def weights(self) -> Mapping[str, TensorLike]: ...


def compile(
    source: Model | _Imported | Job,
    *,
    train: Settings | None = None,
    optimizer: Settings | None = None,
    parallel: Settings | None = None,
    strategy: Settings | None = None,
    frozen: Sequence[str] | None = None,
    split: Settings | None = None,
    device: _Device = "cpu",
    plugins: Sequence[_Path] = (),
    passes: Sequence[str] = (),
    dump_ir: _Path | None = None,
) -> Program:
    """Compiles a model for a `Trainer`, or a job for `dtc-run`.

    `train`, `optimizer`, `parallel` and `strategy` are the job file's sections, and `frozen` and
    `split` are keys of its `model`. A job has its own, and takes none of them.

    `plugins` are libraries of passes, and each of `passes` is "PHASE:PIPELINE", as for `--pass`.
    The folder `dump_ir` gets the IR after each pass. Compiling for "cuda" needs no GPU.
    """
    sections = _given(train=train, optimizer=optimizer, parallel=parallel, strategy=strategy)
    model_keys = _given(frozen=frozen, split=split)
    with _options(device, plugins, passes, dump_ir) as options:
        if isinstance(source, Job):
            if given := sections | model_keys:
                raise InputError(f"{', '.join(given)}: a Job has its own settings")
            return _native._compile_job(source, options)
        settings = to_json(sections | {"model": model_keys})
        return _native._compile_model(_as_model(source), settings, options)


def print_ir(
    job: Job,
    part: Literal["startup", "main"] = "main",
    *,
    rank: int = 0,
    device: _Device = "cpu",
    plugins: Sequence[_Path] = (),
    passes: Sequence[str] = (),
) -> str:
    """Returns what one rank runs as IR, as `dtc compile --print` prints it."""
    with _options(device, plugins, passes, dump_ir=None) as options:
        return _native._print_ir(job, part, rank, options)


def _given(**arguments: object) -> dict[str, object]:
    return {name: value for name, value in arguments.items() if value is not None}


def _as_model(source: object) -> Model:
    if isinstance(source, Model):
        return source
    if isinstance(source, _Imported):
        return Model.parse(source.text).with_weights(source.weights)
    raise TypeError(
        f"expected a dtc.Model, a dtc.Job or what dtc.from_torch returns, not {type(source)}"
    )


@contextlib.contextmanager
def _options(
    device: str, plugins: Sequence[_Path], passes: Sequence[str], dump_ir: _Path | None
) -> Iterator[_native._CompileOptions]:
    """Warnings are issued afterwards, since a filter may turn one into an exception."""
    for name, value in {"plugins": plugins, "passes": passes}.items():
        if isinstance(value, str | os.PathLike):
            raise TypeError(f"{name} takes a list, such as [{value!r}]")
    options = _native._CompileOptions(device, plugins, passes, dump_ir)
    try:
        yield options
    finally:
        for message in options.warnings:
            warnings.warn(message, DtcWarning, stacklevel=4)
