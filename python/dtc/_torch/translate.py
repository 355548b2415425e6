"""Walks an exported program and builds the model. It goes on past an op that it cannot take."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import fx
from torch._ops import HigherOrderOperator, OpOverload
from torch._subclasses import FakeTensor
from torch.export.graph_signature import InputKind
from torch.utils import _pytree as pytree

from dtc._torch import buffers, control, export, ir, scalars
from dtc._torch.assembly import Assembly
from dtc._torch.cells import Cell
from dtc._torch.ir import ROWS, Block, Element, Node, UnsupportedError
from dtc._torch.lowering import Arguments, Lowering, bind, cells_in, is_known
from dtc._torch.scopes import Scopes
from dtc._torch.sites import Refusal
from dtc._torch.states import States
from dtc._torch.value import Value, lift, unavailable

_ITEM = ("aten.item", "aten._local_scalar_dense")


def _has_shape(fake: torch.Tensor) -> bool:
    try:
        scalars.shape_of(fake)
    except UnsupportedError:
        return False
    return True


class Translator:
    def __init__(self, trace: export.Trace, states: States, max_trips: int | None) -> None:
        self.trace = trace
        self.states = states
        self.max_trips = max_trips
        self.scopes = Scopes(states.module)
        self.buffers = buffers.Buffers(states, trace.reassigned)
        self.lowering = Lowering(export.fake_mode_of(trace.program))
        self.assembly = Assembly()
        self.inputs: list[Node] = []

    def translate(self) -> Node:
        """Returns the loss."""
        program = self.trace.program
        names = iter(self.trace.input_names)
        cells = []
        placeholders = program.graph.find_nodes(op="placeholder")
        for node, spec in zip(placeholders, program.graph_signature.input_specs, strict=True):
            fake, is_input = node.meta["val"], spec.kind == InputKind.USER_INPUT
            path = str(spec.target)
            self.assembly.op = name = next(names) if is_input else export.own_name(path) or path
            try:
                if is_input:
                    cells.append(Cell(fake, self._input(name, fake)))
                else:
                    state, value = self.states.find(name, program.constants.get(path))
                    cells.append(Cell(fake, value, state=state))
            except UnsupportedError as error:
                cells.append(self._stand_ins(fake, str(error), []))
        (loss,) = self._run(program.graph_module, cells)
        return ir.reshape(loss.read().tensor, ())

    def refusals(self, loss: Node) -> list[Refusal]:
        found = self.assembly.refusals_for(loss) + self.buffers.refusals(self.tracked())
        return self.trace.omissions + found

    def tracked(self) -> set[str]:
        return {str(effect.symbol) for effect in self.assembly.effects}

    def _input(self, name: str, fake: torch.Tensor) -> Value:
        element = Element.of(fake.dtype)
        shape = (ROWS, *scalars.shape_of(fake)[1:])
        self.inputs.append(Node("read", [], shape, max(element, Element.INT), symbol=name))
        return self._placed(Value.of(self.inputs[-1]).to(element))

    def _placed(self, value: Value) -> Value:
        self.assembly.place([value.tensor])
        return value

    def _value(self, item: Any) -> Value:
        if isinstance(item, scalars.SYMBOLIC):
            return self.lowering.scalars.value_of(item)
        return item.read() if isinstance(item, Cell) else lift(item)

    def _hold(self, fake: Any, value: Value) -> object:
        """The opposite of `_value`."""
        if isinstance(fake, scalars.SYMBOLIC):
            self.lowering.scalars.bind(fake, value)
        return Cell(fake, value) if isinstance(fake, torch.Tensor) else fake

    def _run(self, module: fx.GraphModule, arguments: Sequence[object]) -> list[Any]:
        outer = self.assembly.site
        placeholders = module.graph.find_nodes(op="placeholder")
        results: dict[fx.Node, Any] = dict(zip(placeholders, arguments, strict=True))
        outputs = self.scopes.outputs(module.graph)
        for node in module.graph.nodes:
            if node.op == "get_attr":
                results[node] = self._attribute(module, str(node.target))
            elif node.op == "call_function":
                positional, keywords = fx.node.map_arg((node.args, node.kwargs), results.get)
                used = (cell.root.state for cell in cells_in(positional) if cell.root.state)
                parameter = next(filter(self.states.is_parameter, used), None)
                self.assembly.site = self.scopes.site_of(node, outer, parameter)
                results[node] = self._call(node, list(positional), dict(keywords))
                for cell in cells_in(results[node]):
                    self.assembly.place([cell.root.read().tensor, cell.read().tensor])
                if isinstance(results[node], Cell):
                    self._name(results[node], outputs.get(node, []))
        self.assembly.site = outer
        returned = fx.node.map_arg(module.graph.output_node().args[0], results.get)
        return list(returned) if isinstance(returned, (tuple, list)) else [returned]

    def _attribute(self, module: fx.GraphModule, name: str) -> object:
        """A subgraph, or a constant within one."""
        found = operator.attrgetter(name)(module)
        if not isinstance(found, torch.Tensor):
            return found
        if isinstance(found, FakeTensor):
            return self._stand_ins(found, "export has lost a tensor here", [])
        fake = self.lowering.fake_mode.from_tensor(found, static_shapes=True)
        return Cell(fake, self.states.find(name, found)[1])

    def _name(self, cell: Cell, names: list[str]) -> None:
        """An op has one name, so further ones go to reshapes that change nothing."""
        for name in names:
            value = cell.read()
            tensor = value.tensor
            if tensor.is_leaf or tensor.element != Element.FLOAT:
                return
            if tensor.name or tensor.op == "result" or tensor.site is not self.assembly.site:
                tensor = Node("reshape", [tensor], tensor.shape, tensor.element)
                cell.rename(self._placed(replace(value, tensor=tensor)))
            tensor.name = name

    def _call(self, node: fx.Node, positional: list[Any], keywords: Arguments) -> Any:
        target, fake = node.target, node.meta.get("val")
        if target is operator.getitem:
            return positional[0] and positional[0][positional[1]]
        label = str(getattr(target, "overloadpacket", getattr(target, "__name__", target)))
        self.assembly.op = label
        operands = cells_in((positional, keywords))
        try:
            if isinstance(target, HigherOrderOperator):
                return self._higher_order(label, positional, fake)
            if not any(isinstance(each, torch.Tensor) for each in pytree.tree_leaves(fake)):
                return self._scalar(label, operands, fake)
            if not isinstance(target, OpOverload):
                raise UnsupportedError
            if all(_has_shape(cell.fake) for cell in operands):
                return self._operator(target, label, bind(target, positional, keywords), fake)
            if not is_known(target):
                raise UnsupportedError
            if target._schema.is_mutable:
                raise UnsupportedError("a size depends on the data; use torch.where")
            # The op that made such a shape is to blame.
            self.assembly.op = None
            return self._stand_ins(fake, "", operands)
        except UnsupportedError as error:
            self.assembly.op = label
            # Its effect may reach the loss by any view.
            if isinstance(target, OpOverload) and target._schema.is_mutable:
                self.assembly.refuse(str(error))
            return self._stand_ins(fake, str(error), operands)
        except Exception as error:
            error.add_note(f"{self.assembly.site.prefix()}while dtc imported {label}")
            raise

    def _stand_ins(self, fake: Any, reason: str, operands: list[Cell]) -> Any:
        failure = self._placed(unavailable(reason, map(Cell.read, operands)))

        def stand_in(tensor: torch.Tensor) -> Cell:
            if not _has_shape(tensor):
                return Cell(tensor, failure)
            element = Element.FLOAT if tensor.is_complex() else Element.of(tensor.dtype)
            return Cell(tensor, failure.to(element).expand(scalars.shape_of(tensor)))

        return pytree.tree_map_only(torch.Tensor, stand_in, fake)

    def _scalar(self, label: str, operands: list[Cell], fake: object) -> object:
        """Export's formula stands for a number, so only `item` has work to do."""
        if label in _ITEM:
            self.buffers.note_reads(label, self.assembly.site, operands)
            return self._hold(fake, self._placed(operands[0].read().detach().reshape(())))
        if fake is None and operands and "assert" not in label:
            self.assembly.refuse("")
        return fake

    def _operator(self, op: OpOverload, label: str, arguments: Arguments, fake: Any) -> Any:
        operands = cells_in(arguments)
        if label in buffers.UPDATES and operands[0].root.state is not None:
            self.assembly.place(self.buffers.update(label, list(arguments.values()), self._value))
            result, operands = operands[0], [cell for cell in operands if cell is not operands[0]]
        else:
            result = self.lowering.call(op, arguments, fake)
        # A view leaves the reading to its users.
        is_view = all(cell.root.state for cell in cells_in(result)) and op.is_view
        if not is_view and not (label == "aten.batch_norm" and arguments["training"]):
            self.buffers.note_reads(label, self.assembly.site, operands)
        return result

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
        site = self.assembly.site
        self.buffers.note_reads(kind, site, cells_in(positional[2:3]))
        if kind == "cond":
            condition, on_true, on_false, shared = positional
            subgraphs = (self._subgraph(each, shared) for each in (on_true, on_false))
            values = control.branch(self._value(condition), *subgraphs)
        elif kind == "while_loop":
            test, step = (self._subgraph(each, positional[3]) for each in positional[:2])
            inits = [self._placed(self._value(each)) for each in positional[2]]
            values = control.loop(site.scope or kind, test, step, inits, self.max_trips)
        else:
            raise UnsupportedError
        pairs = zip(pytree.tree_leaves(fake), map(self._placed, values), strict=True)
        return [self._hold(*pair) for pair in pairs]

    def _subgraph(self, module: fx.GraphModule, shared: Sequence[object]) -> control.Subgraph:
        # Cells of its own, so that nothing from within a region reaches those outside.
        def copy(cell: Cell) -> Cell:
            return Cell(cell.fake, self._placed(cell.read()), state=cell.root.state)

        def run(values: Sequence[Value], block: Block | None) -> list[Value]:
            fakes = (node.meta["val"] for node in module.graph.find_nodes(op="placeholder"))
            own = [self._hold(fake, value) for value, fake in zip(values, fakes, strict=False)]
            arguments = [*own, *pytree.tree_map_only(Cell, copy, shared)]
            with self.assembly.within(block or self.assembly.block):
                return list(map(self._value, self._run(module, arguments)))

        return run
