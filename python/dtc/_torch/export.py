"""Runs torch.export on a module, for any number of rows, and leaves the module as it was."""

import contextlib
import enum
import inspect
import io
import itertools
import logging
import re
import traceback
import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from types import NoneType
from typing import Any

import torch
from torch.utils import _pytree as pytree

from dtc._errors import InputError
from dtc._torch import patches, sites
from dtc._torch.sites import Refusal, Site

# The name of the user's module within the one that is exported.
_CHILD = "model"
_FIXED_ROWS = "the module depends on one batch size, but that has to stay open"
_READS_VALUES = (
    "Python reads a tensor's values here. Decide with torch.where, torch.cond or torch.while_loop; "
    "for x[:, i] in a loop, write x.select(1, i.item())"
)
_SETTINGS = (NoneType, int, float, str, enum.Enum, torch.dtype, torch.device)
# The traced program has to hold for these numbers of rows.
_PROBED_ROWS = (*range(2, 66), *(2**power + odd for power in range(7, 17) for odd in (0, 1)))


@dataclass
class Trace:
    program: torch.export.ExportedProgram
    input_names: list[str]
    # What the program leaves out.
    omissions: list[Refusal]
    # The buffers and attributes to which forward assigns another tensor.
    reassigned: set[str]


def own_name(path: str) -> str | None:
    """The name, within the user's module, of a path within the exported one."""
    return path.removeprefix(f"{_CHILD}.") if path.startswith(f"{_CHILD}.") else None


def fake_mode_of(program: torch.export.ExportedProgram) -> Any:
    """What made export's stand-ins for tensors, and knows their sizes."""
    return program.graph.find_nodes(op="placeholder")[-1].meta["val"].fake_mode


class _Call:
    """The example's arguments, of which the tensors are the inputs and the rest is fixed."""

    def __init__(self, module: torch.nn.Module, example: object) -> None:
        if isinstance(example, Mapping):
            arguments, keywords = (), dict(example)
        elif isinstance(example, (tuple, list, torch.Tensor)):
            arguments = (example,) if isinstance(example, torch.Tensor) else tuple(example)
            keywords = {}
        else:
            raise InputError("example_inputs must be a tuple, or a dict of keyword arguments")
        signature = inspect.signature(module.forward)
        try:
            signature.bind(*arguments, **keywords)
        except TypeError as error:
            raise InputError(f"example_inputs do not fit the module's forward: {error}") from None

        # A tokenizer's output is a mapping, but no dict.
        arguments, keywords = pytree.tree_map_only(Mapping, dict, (arguments, keywords))
        named = signature.bind_partial(*arguments).arguments | keywords
        self.leaves, self.structure = pytree.tree_flatten((arguments, keywords))
        self.inputs: dict[str, torch.Tensor] = {}
        for path, leaf in pytree.tree_leaves_with_path(named):
            name = re.sub(r"\[(\d+)\]|\['(.*?)'\]", r".\1\2", pytree.keystr(path))[1:]
            if isinstance(leaf, torch.Tensor):
                self.inputs[name] = leaf
            elif not isinstance(leaf, _SETTINGS):
                # Data within it would become constants of the model.
                raise InputError(
                    f"{name} is a {type(leaf).__name__}; give tensors, in dicts or lists"
                )
        rows = {name: tuple(tensor.shape[:1]) for name, tensor in self.inputs.items()}
        if not rows:
            raise InputError("example_inputs hold no tensor")
        if len(set(rows.values())) > 1 or () in rows.values():
            shapes = ", ".join(f"{name} is {list(x.shape)}" for name, x in self.inputs.items())
            raise InputError(f"every input needs the batch's rows on its first axis, but {shapes}")

    def __str__(self) -> str:
        def shape(tensor: torch.Tensor) -> str:
            return ", ".join(["rows", *map(str, tensor.shape[1:])])

        return ", ".join(f"{name} [{shape(tensor)}]" for name, tensor in self.inputs.items())

    def filled(self, tensors: Iterable[torch.Tensor]) -> Any:
        rest = iter(tensors)
        leaves = [next(rest) if isinstance(x, torch.Tensor) else x for x in self.leaves]
        return pytree.tree_unflatten(leaves, self.structure)


def _held_tensors(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    return {
        f"{path}.{name}".removeprefix("."): item
        for path, each in module.named_modules()
        for name, item in (vars(each) | each._buffers).items()
        if isinstance(item, torch.Tensor)
    }


class _Loss(torch.nn.Module):
    """Takes only tensors and returns only the loss, since export refuses many other types."""

    def __init__(self, module: torch.nn.Module, run: Callable[..., object]) -> None:
        super().__init__()
        self.add_module(_CHILD, module)
        self.run = run

    def forward(self, *tensors: torch.Tensor) -> torch.Tensor:
        output = self.run(tensors)
        if isinstance(output, Mapping):
            loss = output.get("loss")
        elif isinstance(output, (tuple, list)) and output and not hasattr(output, "loss"):
            loss = output[0]
        else:
            loss = getattr(output, "loss", output)
        if not isinstance(loss, torch.Tensor):
            raise InputError(
                f"the module returns a {type(output).__name__} without a loss; "
                "do example_inputs lack the labels?"
            )
        if not loss.is_floating_point() or any(
            not isinstance(size, int) or size != 1 for size in loss.shape
        ):
            raise InputError(
                "the module must return a loss, which is one float, but returns a tensor of "
                f"{loss.dtype} with {loss.dim()} axes"
            )
        return loss


@contextlib.contextmanager
def _restored(module: torch.nn.Module) -> Iterator[None]:
    """Undoes what forward assigns, or puts into the modules' dicts and lists, such as hooks."""
    attributes = [vars(each) for each in module.modules()]
    held = [item for each in attributes for item in (each, *each.values())]
    dicts = [(item, dict(item)) for item in held if type(item) in (dict, OrderedDict)]
    lists = [(item, list(item)) for item in held if type(item) is list]
    try:
        yield
    finally:
        for table, entries in dicts:
            table.clear()
            table.update(entries)
        for sequence, items in lists:
            sequence[:] = items


def _check_rows_are_open(program: torch.export.ExportedProgram, fixed: list[Site]) -> None:
    """Export notes each question that Python asked about a size, and assumes the same answer."""
    for guard in fake_mode_of(program).shape_env.guards:
        frame = guard.sloc.framework_loc
        is_frame = isinstance(frame, traceback.FrameSummary)
        site = sites.users_frame([(frame.filename, frame.lineno)] if is_frame else [])
        symbols = guard.expr.free_symbols
        holds = [bool(guard.expr.xreplace(dict.fromkeys(symbols, rows))) for rows in _PROBED_ROWS]
        # PyTorch's own questions only choose among ways to the same result, unless they fix it.
        if (site.file and not all(holds)) or sum(holds) <= 1:
            raise InputError((site if site.file or not fixed else fixed[0]).prefix() + _FIXED_ROWS)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """On some errors export prints the whole graph, or logs a stack of its own frames."""
    level = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(level)


def _explain(error: Exception, call: _Call) -> str:
    # Dynamo tells the line within a loop or branch.
    site = sites.site_in_text(str(error))
    site = site if site.file else sites.site_in(traceback.extract_tb(error.__traceback__))
    reason = str(error).partition("from user code:")[0].strip()
    if "data-dependent expression" in reason or "indices (got SymInt)" in reason:
        reason = _READS_VALUES
    else:
        if rows := re.search(r"\bs\d+\b", reason):
            reason += f" ({rows[0]} is the batch size, which has to stay open)"
        # A tuple may have put a tensor in another argument's place.
        reason += f"\nforward was given {call}"
    return f"{site.prefix()}torch.export failed: {reason}"


def trace(module: torch.nn.Module, example: object) -> Trace:
    call = _Call(module, example)
    omissions: list[Refusal] = []
    reassigned: set[str] = set()
    fixed: list[Site] = []

    def run(tensors: Iterable[torch.Tensor]) -> object:
        arguments, keywords = call.filled(tensors)
        before, buffers = _held_tensors(module), dict(module.named_buffers())
        with (
            _restored(module),
            patches.around_forward(module, omissions),
            patches.on_fixing_rows(lambda: fixed.append(sites.site_in(traceback.extract_stack()))),
        ):
            output = module(*arguments, **keywords)
            for name, tensor in _held_tensors(module).items():
                if tensor is not before.get(name, tensor):
                    reassigned.add(name)
                    if name in buffers and tensor.shape == buffers[name].shape:
                        buffers[name].copy_(tensor.detach())
        return output

    # Export needs no values. A count of rows that no other axis has is never taken for one.
    sizes = {size for x in (*call.inputs.values(), *module.parameters()) for size in x.shape}
    rows = next(count for count in itertools.count(11, 2) if count not in sizes)
    with (
        torch.random.fork_rng(devices=[]),
        torch.inference_mode(False),
        torch.enable_grad(),
        patches.around_export(omissions),
        _quietly(),
    ):
        tensors = tuple(x.detach().new_zeros(rows, *x.shape[1:]) for x in call.inputs.values())
        try:
            program = torch.export.export(
                _Loss(module, run),
                tensors,
                dynamic_shapes=(tuple({0: torch.export.Dim.AUTO} for _ in tensors),),
                strict=False,
            )
        except InputError:
            raise
        except Exception as error:
            message = sites.report(omissions) if omissions else _explain(error, call)
            raise InputError(message) from error
    _check_rows_are_open(program, fixed)
    return Trace(program, list(call.inputs), omissions, reassigned)
