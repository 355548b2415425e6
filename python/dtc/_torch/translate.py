"""Walks an exported program and builds the model. It goes on past an op that it cannot take."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import fx
from torch._ops import OpOverload
from torch.export.graph_signature import InputKind
from torch.utils import _pytree as pytree

from dtc._torch import control, export, ir, scalars
from dtc._torch.cells import Cell
from dtc._torch.ir import ROWS, Block, Element, Node, UnsupportedError
from dtc._torch.lowering import Arguments, Lowering, bind, cells_in, is_known
from dtc._torch.scopes import Scopes
from dtc._torch.sites import Refusal, Site
from dtc._torch.states import States
from dtc._torch.value import Value, lift, unavailable

# The ways in which a buffer may move, as decay * buffer + term.
_BUFFER_UPDATES = ("add_", "sub_", "mul_", "lerp_", "copy_")


class Translator:
    def __init__(self, trace: export.Trace, states: States, max_trips: int | None) -> None:
        self.trace = trace
        self.states = states
        self.max_trips = max_trips
        self.scopes = Scopes(states.module)
        placeholders = trace.program.graph.find_nodes(op="placeholder")
        self.lowering = Lowering(placeholders[-1].meta["val"].fake_mode)
        self.body = self.block = Block()
        self.site = Site()
        self.inputs: list[Node] = []
        self.effects: list[Node] = []
        self.refusals: list[Refusal] = list(trace.omissions)
        # What could not be made. It matters only if the loss depends on it.
        self.failures: dict[Node, Refusal] = {}
        self.label: str | None = None
        self.changed_buffers = set(trace.reassigned)
        self.buffer_uses: list[tuple[str, Refusal]] = []

    def translate(self) -> Node:
        """Returns the loss."""
        program = self.trace.program
        names = iter(self.trace.input_names)
        held = dict(self.states.module.named_parameters(remove_duplicate=False))
        held |= self.states.module.named_buffers(remove_duplicate=False)  # type: ignore[arg-type]
        cells = []
        placeholders = program.graph.find_nodes(op="placeholder")
        for node, spec in zip(placeholders, program.graph_signature.input_specs, strict=True):
            fake = node.meta["val"]
            path = next(names) if spec.kind == InputKind.USER_INPUT else str(spec.target)
            own = export.own_name(path) or path
            try:
                if spec.kind == InputKind.USER_INPUT:
                    cells.append(Cell(fake, self._input(path, fake)))
                else:
                    tensor = held[own] if own in held else program.constants[path]
                    name, value = self.states.find(own, tensor)
                    cells.append(Cell(fake, value, state=name))
            except UnsupportedError as error:
                cells.append(self._fail(own, str(error), [], fake))
        (loss,) = self._run(program.graph_module, cells)
        tensor = ir.reshape(loss.read().tensor, ())

        live = ir.reach([tensor, *self.effects])
        self.refusals += [refusal for node, refusal in self.failures.items() if node in live]
        self.refusals += [use for name, use in self.buffer_uses if name in self.changed_buffers]
        return tensor

    def finish(self, results: list[Node]) -> None:
        """Ends the model. Weighting may have given a node a new operand, which goes before it."""
        nodes, self.body.nodes = self.body.nodes, []
        for node in nodes:
            self.site = node.site or Site()
            self.place(node.operands)
            self.body.nodes.append(node)
        self.site = Site()
        self.place(results)
        self.body.results = results

    def _input(self, name: str, fake: torch.Tensor) -> Value:
        element = Element.of(fake.dtype)
        shape = (ROWS, *scalars.shape_of(fake)[1:])
        self.inputs.append(Node("read", [], shape, max(element, Element.INT), symbol=name))
        value = Value.of(self.inputs[-1]).to(element)
        self.place([value.tensor])
        return value

    def place(self, nodes: Sequence[Node]) -> None:
        """Appends the nodes that are in no block yet to the current one, each after its sources."""
        pending = [(node, False) for node in reversed(nodes)]
        while pending:
            node, ready = pending.pop()
            if ready:
                self._append(node)
            elif node.site is None and (node.operands or node.op == "unavailable"):
                pending += [(node, True), *((each, False) for each in reversed(node.operands))]

    def _append(self, node: Node) -> None:
        if node.site is not None:
            return
        node.site = self.site
        if node.op == "unavailable" and self.label is not None:
            self.failures[node] = Refusal(self.label, self.site, str(node.syntax))
        outer = self.block
        for self.block in node.regions:
            self.place(self.block.results)
        self.block = outer
        self.block.nodes.append(node)
        self._perform(node.effects)

    def _perform(self, effects: list[Node]) -> None:
        for effect in effects:
            name = str(effect.symbol)
            if self.block is not self.body:
                self.refusals.append(Refusal(name, self.site, "it changes within a loop or branch"))
            self.changed_buffers.add(name)
            self.effects.append(effect)
        self.place(effects)

    def _run(self, module: fx.GraphModule, arguments: Sequence[object]) -> list[Any]:
        outer = self.site
        results: dict[fx.Node, Any] = dict(
            zip(module.graph.find_nodes(op="placeholder"), arguments, strict=True)
        )
        outputs = self.scopes.outputs(module.graph)
        for node in module.graph.nodes:
            if node.op == "get_attr":
                results[node] = self._attribute(module, node)
            elif node.op == "call_function":
                positional, keywords = fx.node.map_arg((node.args, node.kwargs), results.get)
                used = (cell.root.state for cell in cells_in(positional) if cell.root.state)
                parameter = next(filter(self.states.is_parameter, used), None)
                self.site = self.scopes.site_of(node, outer, parameter)
                results[node] = self._call(node, list(positional), dict(keywords))
                cells = cells_in(results[node])
                self.place([cell.root.read().tensor for cell in cells])
                self.place([cell.read().tensor for cell in cells])
                if isinstance(results[node], Cell):
                    self._name(results[node], outputs.get(node, []))
        self.site = outer
        returned = fx.node.map_arg(module.graph.output_node().args[0], results.get)
        return list(returned) if isinstance(returned, (tuple, list)) else [returned]

    def _attribute(self, module: fx.GraphModule, node: fx.Node) -> object:
        found = operator.attrgetter(str(node.target))(module)
        if not isinstance(found, torch.Tensor):
            return found
        fake = self.lowering.fake_mode.from_tensor(found, static_shapes=True)
        return Cell(fake, self.states.find(str(node.target), found)[1])

    def _name(self, cell: Cell, names: list[str]) -> None:
        """An op has one name, so further ones go to reshapes that change nothing."""
        for name in names:
            value = cell.read()
            tensor = value.tensor
            if not tensor.operands or tensor.element != Element.FLOAT:
                return
            if tensor.name is not None or tensor.op == "result" or tensor.site is not self.site:
                tensor = Node("reshape", [tensor], tensor.shape, tensor.element)
                cell.rename(replace(value, tensor=tensor))
                self.place([tensor])
            tensor.name = name

    def _call(self, node: fx.Node, positional: list[Any], keywords: Arguments) -> Any:
        target, fake = node.target, node.meta.get("val")
        if target is operator.getitem:
            return positional[0][positional[1]] if positional[0] is not None else None
        self.label = label = str(
            getattr(target, "overloadpacket", getattr(target, "__name__", target))
        )
        operands = cells_in((positional, keywords))
        try:
            if isinstance(target, torch._ops.HigherOrderOperator):
                return self._higher_order(target.__name__, positional, fake)
            if not any(isinstance(each, torch.Tensor) for each in pytree.tree_leaves(fake)):
                return self._scalar(label, positional, fake)
            if not isinstance(target, OpOverload):
                raise UnsupportedError
            if not all(map(_has_shape, operands)):
                return self._fail(None if is_known(target) else label, "", operands, fake)
            return self._operator(target, label, bind(target, positional, keywords), fake)
        except UnsupportedError as error:
            # Its effect may reach the loss by any view.
            if isinstance(target, OpOverload) and target._schema.is_mutable:
                self.refusals.append(Refusal(label, self.site, str(error)))
            return self._fail(label, str(error), operands, fake)

    def _scalar(self, label: str, positional: list[Any], fake: object) -> object:
        """Export's formula stands for a number, so only `item` has work to do."""
        if label in ("aten.item", "aten._local_scalar_dense") and isinstance(
            fake, scalars.SYMBOLIC
        ):
            value = positional[0].read().detach().reshape(())
            self.place([value.tensor])
            self.lowering.scalars.bind(fake, value)
        elif fake is None and cells_in(positional) and "assert" not in label:
            self.refusals.append(Refusal(label, self.site, ""))
        return fake

    def _operator(self, op: OpOverload, label: str, arguments: Arguments, fake: Any) -> Any:
        operands = cells_in(arguments)
        changed = operands[0].root.state if op._schema.is_mutable and operands else None
        if changed is not None and op.overloadpacket.__name__ in _BUFFER_UPDATES:
            self._update_buffer(op.overloadpacket.__name__, changed, arguments)
            result, operands = operands[0], [cell for cell in operands if cell is not operands[0]]
        else:
            result = self.lowering.call(op, arguments, fake)
        if not op.is_view and not (label == "aten.batch_norm" and arguments["training"]):
            for name in filter(None, (cell.root.state for cell in operands)):
                reason = f"it reads {name}, which changes; only batch norm may do that"
                self.buffer_uses.append((name, Refusal(label, self.site, reason)))
        return result

    def _update_buffer(self, kind: str, name: str, arguments: Arguments) -> None:
        target, other, *rest = arguments.values()
        if isinstance(other, Cell) and other.root is target.root and kind == "copy_":
            return
        whole = target.root.read()
        if self.states.is_parameter(name) or target.read().shape != whole.shape:
            raise UnsupportedError(f"it changes {name}")
        factor = other if kind == "mul_" else rest[0] if rest and kind != "copy_" else 1
        if not isinstance(factor, (int, float)):
            raise UnsupportedError(f"it scales {name} by a tensor")
        self.changed_buffers.add(name)
        # No one sees a buffer that is neither read nor saved.
        if name not in self.states.by_name:
            return
        decay, scale = {
            "add_": (1, factor),
            "sub_": (1, -factor),
            "mul_": (factor, 0),
            "lerp_": (1 - factor, factor),
            "copy_": (0, 1),
        }[kind]
        term = (self._value(other) * scale if scale else lift(0)).float().detach()
        self._perform([ir.track(name, decay, term.expand(whole.shape).dense())])

    def _value(self, item: Any) -> Value:
        if isinstance(item, scalars.SYMBOLIC):
            return self.lowering.scalars.value_of(item)
        return item.read() if isinstance(item, Cell) else lift(item)

    def _higher_order(self, kind: str, positional: list[Any], fake: Any) -> Any:
        if kind == "wrap_with_set_grad_enabled":
            outer, self.lowering.tracks_gradients = self.lowering.tracks_gradients, positional[0]
            results = self._run(positional[1], positional[2:])
            self.lowering.tracks_gradients = outer
            return results
        if kind == "wrap_with_autocast":
            return self._run(positional[4], positional[5:])
        if kind == "tag_activation_checkpoint":
            return self._run(positional[0], positional[1:])
        self.place([cell.read().tensor for cell in cells_in(positional)])
        if kind == "cond":
            condition, on_true, on_false, shared = positional
            subgraphs = (self._subgraph(on_true, shared), self._subgraph(on_false, shared))
            values = control.branch(self._value(condition), *subgraphs)
        elif kind == "while_loop":
            test, step, inits, shared = positional
            values = control.loop(
                self.site.scope or "while_loop",
                self._subgraph(test, shared),
                self._subgraph(step, shared),
                list(map(self._value, inits)),
                self.max_trips,
            )
        else:
            raise UnsupportedError
        self.place([value.tensor for value in values])
        return [self._hold(*each) for each in zip(pytree.tree_leaves(fake), values, strict=True)]

    def _hold(self, fake: Any, value: Value) -> object:
        if isinstance(fake, torch.Tensor):
            return Cell(fake, value)
        if isinstance(fake, scalars.SYMBOLIC):
            self.lowering.scalars.bind(fake, value)
        return fake

    def _subgraph(self, module: fx.GraphModule, shared: Sequence[object]) -> control.Subgraph:
        def run(values: Sequence[Value], block: Block | None) -> list[Value]:
            outer, self.block = self.block, block or self.block
            try:
                fakes = (node.meta["val"] for node in module.graph.find_nodes(op="placeholder"))
                own = [self._hold(fake, value) for value, fake in zip(values, fakes, strict=False)]
                return list(map(self._value, self._run(module, [*own, *shared])))
            finally:
                self.block = outer

        return run

    def _fail(self, label: str | None, reason: str, operands: list[Cell], fake: Any) -> Any:
        """Stand-ins for an op's results. Without a label, an earlier failure is the cause."""
        failure = unavailable(reason, map(Cell.read, operands))
        self.label = label
        self.place([failure.tensor])

        def stand_in(tensor: torch.Tensor) -> Cell:
            cell = Cell(tensor, failure)
            if not _has_shape(cell):
                return cell
            element = Element.FLOAT if tensor.is_complex() else Element.of(tensor.dtype)
            return Cell(tensor, cell.read().to(element).expand(scalars.shape_of(tensor)))

        return pytree.tree_map_only(torch.Tensor, stand_in, fake)


def _has_shape(cell: Cell) -> bool:
    try:
        scalars.shape_of(cell.fake)
    except UnsupportedError:
        return False
    return True
