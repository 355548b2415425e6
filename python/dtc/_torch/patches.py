"""Mends torch.export for the time of one call.

Export is made for inference. It drops, in silence, several things that change gradients or state.
Each of those is either turned into an op that export records, or noted as an omission.
"""

import contextlib
import itertools
import traceback
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
import torch._dynamo
from torch._subclasses import FakeTensor
from torch.fx.experimental.sym_node import SymNode

from dtc._torch.sites import Refusal, Site, is_library, site_in, site_in_text

# Dynamo's names for what the patches do not reach within a loop or branch.
_LOST_IN_CONTROL_FLOW = {
    "autograd_function_apply": ("autograd.Function", "it has a backward of its own"),
    "_enter_inference_mode": ("inference_mode", "within a loop or branch, use no_grad"),
    "_get_data_attr": ("Tensor.data", "within a loop or branch, use detach"),
}


def _omit(omissions: list[Refusal], what: str, reason: str) -> None:
    omissions.append(Refusal(what, site_in(traceback.extract_stack()), reason))


def _gradient_hooks(module: torch.nn.Module) -> Iterator[Refusal]:
    for name, each in itertools.chain(module.named_modules(), module.named_parameters()):
        if each._backward_hooks or getattr(each, "_backward_pre_hooks", None):
            yield Refusal(name or type(module).__name__, Site(), "it has a backward hook")


def _cumulative_norms(module: torch.nn.Module) -> Iterator[Refusal]:
    """They take their momentum from a buffer's value, on which export fails."""
    for name, each in module.named_modules():
        is_norm = isinstance(each, torch.nn.modules.batchnorm._BatchNorm)
        if is_norm and each.training and each.track_running_stats and each.momentum is None:
            yield Refusal(name, Site(), "its momentum must be a number, not None")


def _autograd_functions(omissions: list[Refusal]) -> Any:
    apply = vars(torch.autograd.Function)["apply"].__func__

    def patched(function: Any, /, *arguments: Any, **keywords: object) -> object:
        if function.__name__ == "WhileLoopAutogradOp":
            # Its results are views at an unknown offset, on which the next loop or branch fails.
            test, step, count, _, *rest = arguments
            with torch._C._AutoDispatchBelowAutograd():
                return torch.ops.higher_order.while_loop(
                    test, step, tuple(rest[:count]), tuple(rest[count:])
                )
        if torch.is_grad_enabled() and not function.__module__.startswith("torch._"):
            _omit(omissions, function.__name__, "it has a backward of its own")
        return apply(function, *arguments, **keywords)

    return mock.patch.object(torch.autograd.Function, "apply", classmethod(patched))


def _inference_as_no_grad() -> Any:
    def enter(self: Any) -> None:
        self.tracked_gradients = torch.is_grad_enabled()
        torch.set_grad_enabled(self.tracked_gradients and not self.mode)

    def leave(self: Any, *_: object) -> None:
        torch.set_grad_enabled(self.tracked_gradients)

    return mock.patch.multiple(torch.inference_mode, __enter__=enter, __exit__=leave)


@contextlib.contextmanager
def _without_layer_drop() -> Iterator[None]:
    """Transformers asks `if torch.rand([]) < rate` even where the rate is 0."""
    draws: list[torch.Tensor] = []
    rand, less = torch.rand, FakeTensor.__lt__

    def noted(*sizes: Any, **options: Any) -> torch.Tensor:
        draws.append(rand(*sizes, **options))
        return draws[-1]

    def compare(x: Any, other: Any) -> Any:
        is_draw = x.dim() == 0 and any(x is draw for draw in draws)
        never = is_draw and isinstance(other, (int, float)) and other <= 0
        return False if never else less(x, other)

    with mock.patch.object(torch, "rand", noted), mock.patch.object(FakeTensor, "__lt__", compare):
        yield


def on_fixing_rows(react: Callable[[], None]) -> Any:
    """Calls `react` when any code, even in C++, asks for the number of rows as a plain number."""

    def watched(name: str) -> Callable[..., object]:
        original = getattr(SymNode, name)

        def guard(node: SymNode, *place: object) -> object:
            symbols = node.expr.free_symbols
            samples = {node.expr.xreplace(dict.fromkeys(symbols, rows)) for rows in (2, 3, 1000)}
            if node.has_hint() and len(samples) > 1:
                react()
            return original(node, *place)

        return guard

    return mock.patch.multiple(
        SymNode, guard_int=watched("guard_int"), guard_float=watched("guard_float")
    )


def _open_len(item: Any) -> Any:
    """Python's own makes a plain int of the number of rows."""
    return item.shape[0] if isinstance(item, torch.Tensor) and item.dim() > 0 else len(item)


@contextlib.contextmanager
def _with_open_len(module: torch.nn.Module) -> Iterator[None]:
    """Shadows `len` in the files that define the module's own forward methods."""
    found = (getattr(type(each).forward, "__globals__", {}) for each in module.modules())
    scopes = {id(scope): scope for scope in found if "len" not in scope}.values()
    scopes_to_patch = [scope for scope in scopes if not is_library(scope.get("__file__", ""))]
    try:
        for scope in scopes_to_patch:
            scope["len"] = _open_len
        yield
    finally:
        for scope in scopes_to_patch:
            del scope["len"]


@contextlib.contextmanager
def around_forward(module: torch.nn.Module, omissions: list[Refusal]) -> Iterator[None]:
    """These must not reach export's own code."""

    def assign_data(*_: object) -> None:
        _omit(omissions, "Tensor.data", "it is assigned to")

    def register_hook(*_: object) -> None:
        _omit(omissions, "Tensor.register_hook", "dtc runs no Python in the backward pass")

    differentiate = torch.autograd.grad

    def grad(*arguments: Any, **options: Any) -> object:
        _omit(omissions, "torch.autograd.grad", "a model cannot take gradients itself")
        return differentiate(*arguments, **options)

    omissions += [*_gradient_hooks(module), *_cumulative_norms(module)]
    with (
        _autograd_functions(omissions),
        _inference_as_no_grad(),
        _with_open_len(module),
        _without_layer_drop(),
        mock.patch.object(FakeTensor, "data", property(lambda x: x.detach(), assign_data)),
        mock.patch.object(FakeTensor, "register_hook", register_hook),
        mock.patch.object(torch.autograd, "grad", grad),
        mock.patch.object(torch.backends.mha, "_is_fastpath_enabled", False),
        # It reads the mask's values, only to choose a faster kernel.
        mock.patch.object(
            torch.nn.modules.transformer, "_detect_is_causal_mask", lambda _, said, *__: bool(said)
        ),
    ):
        yield


@contextlib.contextmanager
def around_export(omissions: list[Refusal]) -> Iterator[None]:
    def users_frame(_: object, stack: traceback.StackSummary) -> traceback.StackSummary:
        """Export would keep only the frames of functions named forward."""
        site = site_in(stack)
        return traceback.StackSummary.from_list([(site.file, site.line, "forward", "")])

    def with_sources(body: Any) -> Any:
        """Dynamo knows the lines within a loop or branch, and an interpreter hands them on."""

        def run(*arguments: object) -> object:
            for node in body.graph.nodes:
                if lost := _LOST_IN_CONTROL_FLOW.get(getattr(node.target, "__name__", "")):
                    site = site_in_text(node.meta.get("stack_trace", ""))
                    omissions.append(Refusal(lost[0], site, lost[1]))
            with torch.fx.traceback.preserve_node_meta():
                return torch.fx.Interpreter(body).run(*arguments)

        return run if isinstance(body, torch.fx.GraphModule) else body

    with (
        mock.patch.object(
            torch._higher_order_ops.utils, "_maybe_run_with_interpreter", with_sources
        ),
        mock.patch.object(torch.fx.proxy.TracerBase, "_filter_traceback_frames", users_frame),
        # Loops and branches go through Dynamo, which would learn open sizes from other modules.
        torch._dynamo.config.patch(automatic_dynamic_shapes=False),
    ):
        yield
