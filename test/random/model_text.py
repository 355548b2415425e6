"""Writes models in the train dialect, working out each op's result type."""

import itertools
import textwrap
from dataclasses import dataclass

ROWS = "?"


@dataclass(frozen=True)
class Value:
    name: str
    shape: tuple
    element: str = "f32"

    @property
    def type(self):
        return tensor_type(self.shape, self.element)

    @property
    def rank(self):
        return len(self.shape)

    @property
    def has_rows(self):
        return self.shape[:1] == (ROWS,)

    def __str__(self):
        return self.name


def tensor_type(shape, element):
    return f"tensor<{'x'.join(map(str, [*shape, element]))}>"


class Model:
    def __init__(self):
        self.declarations = []
        self.body = []
        self.numbers = itertools.count()

    def text(self, *results):
        types = types_of(results)
        lines = [*self.body, f"return {names_of(results)} : {types}"]
        body = [textwrap.indent(line, "  ") for line in lines]
        signature = f"func.func @model() -> {types if len(results) == 1 else f'({types})'} {{"
        return "\n".join([*self.declarations, "", signature, *body, "}", ""])

    def new_value(self, shape, element):
        return Value(f"%{next(self.numbers)}", tuple(shape), element)

    def short_op(self, text, shape, element):
        """An op that spells only its result's type."""
        result = self.new_value(shape, element)
        self.body.append(f"{result} = train.{text} : {result.type}")
        return result

    def op(self, text, operands, shape, element=None):
        """`text` has a {} for each operand."""
        result = self.new_value(shape, element or operands[0].element)
        types = types_of(operands)
        self.body.append(f"{result} = train.{text.format(*operands)} : ({types}) -> {result.type}")
        return result

    def read(self, name, shape, element):
        result = Value(f"%{name}", tuple(shape), element)
        self.body.append(f"{result} = train.read @{name} : {result.type}")
        return result

    def input(self, name, shape, element="f32"):
        self.declarations.append(f"train.input @{name} : {tensor_type(shape, element)}")
        return self.read(name, shape, element)

    def parameter(self, name, shape, initial="#train.uniform<-0.7, 0.7>", role="parameter"):
        declared = tensor_type(shape, "f32")
        self.declarations.append(f"train.state {role} @{name} : {declared} = {initial}")
        return self.read(name, shape, "f32")

    def filled(self, number, shape, element="f32"):
        scalar = self.short_op(f"constant dense<{number}>", (), element)
        return self.broadcast(scalar, shape, []) if shape else scalar

    def iota(self, shape, axis):
        return self.short_op(f"iota {axis}", shape, "i64")

    def pointwise(self, name, first, *others):
        """A number among `others` stands for a tensor full of it."""
        rest = [
            other if isinstance(other, Value) else self.filled(other, first.shape, first.element)
            for other in others
        ]
        return self.short_op(f"{name} {names_of([first, *rest])}", first.shape, first.element)

    def compare(self, predicate, lhs, rhs):
        return self.op(f"compare {predicate} {{}}, {{}}", [lhs, rhs], lhs.shape, "i1")

    def select(self, condition, on_true, on_false):
        operands = [condition, on_true, on_false]
        return self.op("select {}, {}, {}", operands, on_true.shape, on_true.element)

    def cast(self, x, element):
        return self.op("cast {}", [x], x.shape, element)

    def broadcast(self, x, shape, axes):
        return self.op(f"broadcast {{}} to {list(axes)}", [x], shape)

    def reshape(self, x, shape):
        return self.op("reshape {}", [x], shape)

    def transpose(self, x, permutation):
        shape = [x.shape[axis] for axis in permutation]
        return self.op(f"transpose {{}} {list(permutation)}", [x], shape)

    def slice(self, x, axis, begin, end):
        shape = [*x.shape[:axis], end - begin, *x.shape[axis + 1 :]]
        return self.op(f"slice {{}} axis {axis} from {begin} to {end}", [x], shape)

    def concat(self, pieces, axis):
        shape = list(pieces[0].shape)
        shape[axis] = sum(piece.shape[axis] for piece in pieces)
        return self.op(f"concat {holes(pieces)} axis {axis}", pieces, shape)

    def reduce(self, kind, x, axes):
        """`kind` is sum, max or mean."""
        shape = [size for axis, size in enumerate(x.shape) if axis not in axes]
        name = "mean" if kind == "mean" else f"reduce {kind}"
        return self.op(f"{name} {{}} over {list(axes)}", [x], shape)

    def matmul(self, equation, lhs, rhs, addend=None):
        operands, result = equation.split("->")
        sizes = dict(zip(operands.replace(",", ""), lhs.shape + rhs.shape, strict=True))
        text = f'matmul "{equation}" {{}}, {{}}' + (" plus {}" if addend else "")
        return self.op(text, present(lhs, rhs, addend), [sizes[letter] for letter in result])

    def gather(self, x, indices):
        return self.op("gather {}, {}", [x, indices], indices.shape)

    def linear(self, x, weight, bias=None, in_out=False):
        operands = present(x, weight, bias)
        text = f"linear {holes(operands)}" + (" in_out" if in_out else "")
        return self.op(text, operands, [*x.shape[:-1], weight.shape[1 if in_out else 0]])

    def embedding(self, table, indices, padding=None):
        text = "embedding {}, {}" + ("" if padding is None else f" padding {padding}")
        return self.op(text, [table, indices], [*indices.shape, table.shape[1]])

    def norm(self, name, x, weight, bias=None, epsilon=0.01):
        operands = present(x, weight, bias)
        return self.op(f"{name} {holes(operands)} epsilon {epsilon}", operands, x.shape)

    def batch_norm(self, x, weight, bias, running=(), epsilon=0.1):
        """The output, and the micro-batch's mean and variance."""
        results = [self.new_value(value.shape, "f32") for value in (x, weight, weight)]
        given = f" running {names_of(running)}" if running else ""
        self.body.append(
            f"{names_of(results)} = train.batch_norm {x}, {weight}, {bias}{given} epsilon {epsilon}"
            f" : ({types_of([x, weight, bias, *running])}) -> ({types_of(results)})"
        )
        return results

    def track(self, name, decay, term):
        self.body.append(f"train.track @{name} decay {decay} plus {term} : {term.type}")

    def cross_entropy(self, logits, labels):
        return self.op("cross_entropy {}, {}", [logits, labels], ())

    def rotary(self, x, base=100.0, inverse=False):
        text = f"rotary {x} base {base}" + (" inverse" if inverse else "")
        return self.short_op(text, x.shape, x.element)

    def dropout(self, x, rate):
        return self.op(f"dropout {{}} rate {rate}", [x], x.shape)

    def attention(self, query, key, value, scale, causal=False, dropout=0.0, mask=None):
        result = self.new_value(query.shape, query.element)
        batch, positions, heads, _ = query.shape
        operands = [query, key, value, *([mask] if mask else [])]
        settings = " causal" * causal + (f" dropout {dropout}" if dropout else "")
        self.body.append(
            f"{result}, %unused{next(self.numbers)} = train.attention {query}, {key}, {value}"
            f"{f' mask {mask}' if mask else ''} scale {scale}{settings} : ({types_of(operands)})"
            f" -> ({query.type}, {tensor_type([batch, heads, positions], 'f32')})"
        )
        return result

    def region(self, arguments, build):
        """A region's text, and the values that it yields, which `build` makes of its arguments."""
        outer, self.body = self.body, []
        results = build(*arguments)
        lines = [*self.body, f"train.yield {names_of(results)} : {types_of(results)}"]
        self.body = outer
        header = ", ".join(f"{argument}: {argument.type}" for argument in arguments)
        body = textwrap.indent("\n".join(lines), "  ")
        return "{\n" + (f"^body({header}):\n" if arguments else "") + body + "\n}", results

    def like(self, values):
        return [self.new_value(value.shape, value.element) for value in values]

    def loop(self, condition, max_trips, inits, body):
        """`body` maps the carried values to the next condition and their next values."""
        region, _ = self.region(self.like(inits), body)
        results = self.like(inits)
        self.body.append(
            f'{names_of(results)} = train.while "loop" {condition} max_trips {max_trips}'
            f" ({names_of(inits)}) : ({types_of([condition, *inits])})"
            f" -> ({types_of(inits)}) {region}"
        )
        return results

    def branch(self, condition, on_true, on_false):
        then_region, yielded = self.region([], on_true)
        else_region, _ = self.region([], on_false)
        results = self.like(yielded)
        self.body.append(
            f"{names_of(results)} = train.if {condition} : ({condition.type})"
            f" -> ({types_of(results)}) {then_region} else {else_region}"
        )
        return results

    def named(self, x, name):
        """A reshape that changes nothing carries the name."""
        return self.op(f'reshape {{}} {{{{train.name = "{name}"}}}}', [x], x.shape)


def names_of(values):
    return ", ".join(map(str, values))


def types_of(values):
    return ", ".join(value.type for value in values)


def present(*values):
    return [value for value in values if value is not None]


def holes(operands):
    return ", ".join("{}" for _ in operands)
