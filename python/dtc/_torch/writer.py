"""Writes a model as the text of the `train` dialect."""

import itertools
from dataclasses import dataclass

import torch

from dtc._torch import ir
from dtc._torch.ir import ROWS, Block, Element, Node

_ELEMENTS = {Element.BOOL: "i1", Element.INT: "i64", Element.FLOAT: "f32"}
# Larger constants are written in hexadecimal.
_MAX_READABLE = 16


@dataclass
class Model:
    # The `read` nodes of the inputs, and those of the states with their roles.
    inputs: list[Node]
    states: list[tuple[str, Node]]
    body: Block
    # Ops that run although no result depends on them.
    effects: list[Node]


def _quoted(text: str) -> str:
    plain = set(range(0x20, 0x7F)) - set(b'"\\')
    encoded = text.encode(errors="surrogateescape")
    return '"' + "".join(chr(byte) if byte in plain else f"\\{byte:02X}" for byte in encoded) + '"'


def _type(node: Node) -> str:
    sizes = ["?" if size == ROWS else str(size) for size in node.shape]
    return f"tensor<{'x'.join([*sizes, _ELEMENTS[node.element]])}>"


def _types(nodes: list[Node]) -> str:
    return ", ".join(map(_type, nodes))


def _elements(data: torch.Tensor) -> str:
    if data.dtype != torch.bool and data.numel() > _MAX_READABLE:
        return f'"0x{data.numpy().tobytes().hex()}"'
    if data.dim() > 0:
        return f"[{', '.join(map(_elements, data))}]"
    if not data.is_floating_point():
        return str(data.item()).lower()
    if data.isfinite():
        return f"{data.item():.8e}"
    return f"0x{int(data.view(torch.int32).item()) & 0xFFFFFFFF:08X}"


def _constant(node: Node) -> str:
    """The op's text. Many booleans travel as bits, lowest first."""
    data = node.data
    assert data is not None
    if data.dtype == torch.bool and data.numel() > _MAX_READABLE:
        bits = torch.nn.functional.pad(data.flatten(), (0, -data.numel() % 8)).view(-1, 8)
        data = (bits << torch.arange(8)).sum(1).to(torch.uint8)
        text = f'"0x{data.numpy().tobytes().hex()}"'
    else:
        text = _elements(data)
    return f"train.constant dense<{text}> : {_type(node)}"


class _Writer:
    def __init__(self, model: Model) -> None:
        self.live = ir.reach(model.body.results + model.effects)
        self.names: dict[Node, str] = {}
        self.numbers = itertools.count()
        self.files: dict[str, str] = {}
        # Ops without operands are written once, in the outermost block.
        self.leaves: dict[str, str] = {}
        self.outermost: list[str] = []

    def name(self, node: Node) -> str:
        if node.op == "result":
            return f"{self.name(node.operands[0])}#{node.operands[0].outputs.index(node)}"
        if node not in self.names:
            is_hoisted = node.is_leaf and node.op != "argument"
            self.names[node] = self.leaf(node) if is_hoisted else self.fresh()
        return self.names[node]

    def fresh(self) -> str:
        return f"%{next(self.numbers)}"

    def leaf(self, node: Node) -> str:
        text = _constant(node) if node.op == "constant" else f"{self.head(node)} : {_type(node)}"
        if text not in self.leaves:
            self.leaves[text] = self.fresh()
            self.outermost.append(f"{self.leaves[text]} = {text}")
        return self.leaves[text]

    def head(self, node: Node) -> str:
        words = [f"train.{node.op}"]
        if node.symbol is not None:
            words.append(("" if node.op == "while" else "@") + _quoted(node.symbol))
        syntax = ir.listed(len(node.operands)) if node.syntax is None else node.syntax
        words.append(syntax.format(*map(self.name, node.operands)))
        marks = {"train.name": node.name, "train.scope": node.site and node.site.scope}
        if marked := [f"{key} = {_quoted(text)}" for key, text in marks.items() if text]:
            words.append(f"{{{', '.join(marked)}}}")
        return " ".join(filter(None, words))

    def location(self, node: Node) -> str:
        if node.site is None or not node.site.file:
            return ""
        place = f"{_quoted(node.site.file)}:{node.site.line}:1"
        return f" loc({self.files.setdefault(place, f'#line{len(self.files)}')})"

    def op(self, node: Node) -> list[str]:
        head = self.head(node)
        if node.op == "track":
            return [f"{head} : {_type(node)}{self.location(node)}"]
        results = node.outputs or [node]
        name = self.name(node) + (f":{len(results)}" if node.outputs else "")
        made = f"({_types(results)})" if len(results) > 1 else _types(results)
        lines = [f"{name} = {head} : ({_types(node.operands)}) -> {made}"]
        for index, region in enumerate(node.regions):
            lines[-1] += " else {" if index else " {"
            if region.arguments:
                arguments = (f"{self.name(each)}: {_type(each)}" for each in region.arguments)
                lines.append(f"^body({', '.join(arguments)}):")
            lines += [f"  {line}" for line in self.block(region, "train.yield", [])] + ["}"]
        lines[-1] += self.location(node)
        return lines

    def block(self, block: Block, terminator: str, lines: list[str]) -> list[str]:
        for node in block.nodes:
            if node in self.live and node.op != "result":
                lines.extend(self.op(node))
        results = ", ".join(map(self.name, block.results))
        lines.append(f"{terminator} {results} : {_types(block.results)}")
        return lines


def write(model: Model) -> str:
    writer = _Writer(model)
    body = writer.block(model.body, "return", writer.outermost)
    lines = [
        "module attributes {train.version = 1} {",
        *(f"  train.input @{_quoted(str(read.symbol))} : {_type(read)}" for read in model.inputs),
        *(
            f"  train.state {role} @{_quoted(str(read.symbol))} : {_type(read)} = #train.loaded"
            for role, read in model.states
        ),
        "",
        f"  func.func @model() -> ({_types(model.body.results)}) {{",
        *(f"    {line}" for line in body),
        "  }",
        "}",
        *(f"{alias} = loc({place})" for place, alias in writer.files.items()),
    ]
    return "\n".join(lines) + "\n"
