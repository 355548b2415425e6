"""Imports PyTorch modules.

`export` traces the module. `translate` walks that graph, `lowering` takes each op to the rules in
`ops`, and those compute on the values of `value`. `writer` prints the result.
"""

import os
import shutil
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from dtc._errors import InputError
from dtc._torch import control, export, sites, states, weighting, writer
from dtc._torch.translate import Translator

__all__ = ["ImportedModel", "from_torch"]

type Arrays = Mapping[str, Any] | Iterable[tuple[str, Any]]


class ImportedModel:
    """What `from_torch` returns, and `dtc.compile` takes.

    `text` is the model in dtc's dialect, and `weights` a copy of the module's, in fp32.
    """

    def __init__(self, text: str, held: states.States, tracked: set[str]) -> None:
        self.text = text
        self.weights = {
            name: state.tensor.detach().to("cpu", torch.float32, copy=True).contiguous()
            for name, state in held.by_name.items()
        }
        # Integers that never change stay the module's, since an export in 16 bits rounds them.
        self._names = {
            name: state
            for name, state in held.names.items()
            if held.entries[name].is_floating_point() or state in tracked
        }
        self._dtypes = {name: held.entries[name].dtype for name in self._names}
        self._fixed = {name: x for name, x in held.entries.items() if name not in self._names}

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes model.mlir and weights.safetensors, for a job's `model.ir` and `model.weights`."""
        folder = Path(folder)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "model.mlir").write_text(self.text)
            safetensors.torch.save_file(self.weights, folder / "weights.safetensors")
            # The library makes a file that only its owner can read, whatever the umask.
            shutil.copymode(folder / "model.mlir", folder / "weights.safetensors")
        except (OSError, safetensors.SafetensorError) as error:
            raise InputError(f"cannot save the model in {folder}: {error}") from error

    def state_dict(self, weights: str | os.PathLike[str] | Arrays) -> dict[str, Any]:
        """Trained weights as the module's `load_state_dict` takes them, tied ones under each name.

        `weights` is the folder or file that `dtc export` wrote, or a trainer's `parameters()`.
        """
        if isinstance(weights, (str, os.PathLike)):
            path = Path(weights) / "model.safetensors" if Path(weights).is_dir() else Path(weights)
            try:
                weights = safetensors.torch.load_file(path)
            except (OSError, safetensors.SafetensorError) as error:
                raise InputError(f"cannot read {path}: {error}") from error
        weights = dict(weights)
        if missing := [name for name in self.weights if name not in weights]:
            raise InputError(f"the weights lack {', '.join(missing)}")
        return self._fixed | {
            name: torch.as_tensor(weights[state]).to(self._dtypes[name])
            for name, state in self._names.items()
        }


def from_torch(
    module: torch.nn.Module,
    example_inputs: Sequence[Any] | Mapping[str, Any],
    *,
    max_trips: int | None = None,
) -> ImportedModel:
    """Imports a module that returns a loss, in its present mode, for any batch size.

    `example_inputs` are the arguments of one call, as a tuple or as a dict of keywords.
    `max_trips` bounds each `torch.while_loop`. By default that is what a counter in the loop's
    condition allows, or else 64. Raises InputError, which lists all that cannot be imported.
    """
    if not isinstance(module, torch.nn.Module):
        raise InputError(f"the module must be a torch.nn.Module, not a {type(module).__name__}")
    if max_trips is not None and not (
        isinstance(max_trips, int) and 1 <= max_trips <= control.MOST_TRIPS
    ):
        raise InputError(f"max_trips must be a whole number from 1 to {control.MOST_TRIPS}")
    states.check(module)

    trace = export.trace(module, example_inputs)
    held = states.States(module)
    translator = Translator(trace, held, max_trips)
    loss = translator.translate()
    if refusals := translator.refusals(loss):
        raise InputError(sites.report(refusals))
    if clashes := held.by_name.keys() & trace.input_names:
        raise InputError(f"{min(clashes)} names both an input and a weight; rename the argument")

    tracked = translator.tracked()
    weight = weighting.weigh(loss, translator.inputs, held.fixed_buffers(tracked))
    if weighting.grows_with_rows(loss):
        warnings.warn(
            "the loss is a sum over the rows, so it grows with micro_batch_size: "
            "a step takes the mean of its micro-batches' losses",
            stacklevel=2,
        )
    assembly = translator.assembly
    assembly.finish([loss, weight] if weight else [loss])
    roles = held.roles(loss, tracked)
    model = writer.Model(translator.inputs, roles, assembly.body, assembly.effects)
    return ImportedModel(writer.write(model), held, tracked)
