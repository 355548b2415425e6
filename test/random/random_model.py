"""Draws small models that use the ops in ways that nobody would think to write."""

import math
import random

from model_text import ROWS, Model

SIZES = [1, 2, 3, 4, 5, 7, 8, 16, 19, 37]
MAX_ELEMENTS = 400
MAX_NESTING = 2
MAX_TRIPS = 3
UNARY = ["neg", "abs", "tanh", "erf", "sin", "cos", "relu", "sigmoid", "silu", "gelu", "gelu_tanh"]

RULES = []


def rule(applies=lambda x: True):
    """A rule makes a new value from an earlier one, for which `applies` holds."""

    def register(function):
        RULES.append((function, applies))
        return function

    return register


def count(shape):
    return math.prod(size for size in shape if size != ROWS)


def fixed_axes(x):
    return list(range(x.has_rows, x.rank))


def has_lines(x):
    return bool(fixed_axes(x))


class RandomModel(Model):
    """Values stay near 1 and no rule amplifies much, so rounding cannot pass for a bug."""

    def __init__(self, seed):
        super().__init__()
        self.random = random.Random(seed)
        self.values = []
        self.parameters = []
        self.nesting = 0

    def draw(self):
        shape = [ROWS]
        for _ in range(self.random.randint(1, 3)):
            shape.append(self.size(shape))
        x = self.input("x", shape)
        self.values = [self.pointwise("mul", x, self.fresh(shape))]
        ends = list(self.values)
        for index in range(self.random.randint(2, 12)):
            x = self.values[-1] if self.coin(0.6) else self.random.choice(self.values)
            y = self.apply_rule(x)
            self.values.append(self.named(y, f"v{index}") if index % 3 == 1 else y)
            ends = [end for end in ends if end != x] + [self.values[-1]]

        loss = self.score(ends[0])
        for end in ends[1:]:
            loss = self.pointwise("add", loss, self.score(end))
        return self.text(loss)

    def apply_rule(self, x):
        if self.nesting < MAX_NESTING and self.coin(0.25 if self.nesting else 0.1):
            return self.random.choice([loop, branch])(self, x)
        function = self.random.choice([function for function, applies in RULES if applies(x)])
        return function(self, x)

    def region(self, arguments, build):
        """A region may use the values around it, but its own end with it."""
        outer = list(self.values), list(self.parameters), self.nesting
        self.nesting += 1
        result = super().region(arguments, build)
        self.values, self.parameters, self.nesting = outer
        return result

    def vary(self, x):
        """A value of x's shape, a few rules away from it."""
        y = x
        for _ in range(self.random.randint(0, 2)):
            y = self.apply_rule(y)
            self.values.append(y)
        if y.shape == x.shape:
            return self.pointwise("sin", y) if y != x else x
        mean = self.pointwise("sin", self.reduce("mean", y, range(y.rank)))
        return self.pointwise("add", x, self.broadcast(mean, x.shape, []))

    def chance(self):
        """A number in [-1, 1] from the data alone, so that no error in training can sway it."""
        draws = self.input(self.name("x"), [ROWS])
        return self.pointwise("sin", self.pointwise("mul", self.reduce("max", draws, [0]), 50.0))

    def score(self, x):
        """A scalar to which every element adds differently, with gradients far above tolerances."""
        weighted = self.pointwise("mul", x, self.fresh(x.shape, role="frozen"))
        mean = self.reduce("mean", self.pointwise("sin", weighted), range(x.rank))
        positive = self.pointwise("add", mean, 1.0)  # so that the loss does not cancel
        return self.pointwise("mul", positive, round(math.sqrt(count(x.shape)), 1))

    def coin(self, chance=0.5):
        return self.random.random() < chance

    def subset(self, items):
        return [item for item in items if self.coin()]

    def shuffled(self, items):
        return self.random.sample(list(items), len(items))

    def size(self, *shapes):
        """A size for one more axis of each of these shapes."""
        room = max(MAX_ELEMENTS // max(map(count, shapes)), 1)
        return self.random.choice([size for size in SIZES if size <= room])

    def name(self, prefix):
        return f"{prefix}{len(self.declarations)}"

    def fresh(self, shape, scale=1.0, role="parameter"):
        """A new parameter, repeated along any rows."""
        fixed = [size for size in shape if size != ROWS]
        initial = f"#train.uniform<{-scale:.3f}, {scale:.3f}>"
        value = self.parameter(self.name("w"), fixed, initial, role)
        self.parameters.append(value)
        if len(fixed) == len(shape):
            return value
        return self.broadcast(value, shape, range(1, len(shape)))

    def weight(self, shape, fan_in=1):
        """A parameter: one that is in use already, a transposed one, or a plain new one."""
        shared = [value for value in self.parameters if value.shape == tuple(shape)]
        if shared and self.coin(0.3):
            return self.random.choice(shared)
        scale = 1 / math.sqrt(fan_in)
        if len(shape) < 2 or self.coin(0.7):
            return self.fresh(shape, scale)
        order = self.shuffled(range(len(shape)))
        stored = self.fresh([shape[order.index(axis)] for axis in range(len(shape))], scale)
        return self.transpose(stored, order)

    def operand(self, shape, fan_in=1):
        """Any value of this shape: an earlier one, a broadcast, an input or a parameter."""
        earlier = [value for value in self.values if value.shape == tuple(shape)]
        if earlier and fan_in == 1 and self.coin(0.6):
            return self.random.choice(earlier)
        if shape and self.coin(0.3):
            axes = self.subset(range(len(shape)))
            return self.broadcast(self.operand([shape[axis] for axis in axes], fan_in), shape, axes)
        if ROWS in shape:
            x = self.input(self.name("x"), shape)
            return self.pointwise("mul", x, self.fresh(shape, 1 / math.sqrt(fan_in)))
        return self.weight(shape, fan_in)

    def indices(self, shape, limit):
        if ROWS in shape:
            indices = self.input(self.name("i"), shape, "i64")
            # A use that may not run puts no bound on the input.
            return self.pointwise("min", indices, limit - 1) if self.nesting else indices
        if not shape:
            return self.filled(self.random.randrange(limit), shape, "i64")
        return self.pointwise("min", self.iota(shape, self.random.randrange(len(shape))), limit - 1)

    def positive(self, x):
        return self.pointwise("add", self.pointwise("mul", x, x), 0.5)

    def condition(self, x):
        predicate = self.random.choice(["lt", "le", "gt", "ge"])
        return self.compare(predicate, x, self.fresh(x.shape))


def loop(model, x):
    """Makes from none to all of its trips. The two tensors that it carries may swap places."""

    def is_left(level):
        return model.compare("gt", level, model.filled(-0.4, ()))

    def body(level, first, second):
        model.values += [first, second]
        level = model.pointwise("sub", level, 0.5)
        return [is_left(level), level, *model.shuffled([model.vary(first), second])]

    level = model.chance()
    _, *carried = model.loop(is_left(level), MAX_TRIPS, [level, x, model.operand(x.shape)], body)
    return model.pointwise("sub", *carried) if model.coin() else carried[0]


def branch(model, x):
    condition = model.compare("gt", model.chance(), model.filled(0.0, ()))
    return model.branch(condition, lambda: [model.vary(x)], lambda: [model.vary(x)])[0]


@rule()
def unary(model, x):
    return model.pointwise(model.random.choice(UNARY), x)


@rule()
def guarded(model, x):
    name = model.random.choice(["exp", "log", "sqrt", "div"])
    if name == "exp":
        return model.pointwise("exp", model.pointwise("sin", x))
    if name == "div":
        return model.pointwise("div", model.operand(x.shape), model.positive(x))
    return model.pointwise(name, model.positive(x))


@rule()
def binary(model, x):
    name = model.random.choice(["add", "add", "sub", "mul", "max", "min"])
    return model.pointwise(name, *model.shuffled([x, model.operand(x.shape)]))


@rule()
def select(model, x):
    condition = model.condition(x)
    if model.coin():
        other = model.pointwise("not", model.condition(model.operand(x.shape)))
        condition = model.pointwise(model.random.choice(["and", "or"]), condition, other)
    if model.coin(0.3):
        return model.pointwise("mul", x, model.cast(condition, "f32"))
    return model.select(condition, x, model.operand(x.shape))


@rule(lambda x: x.rank > 0)
def add_position(model, x):
    position = model.cast(model.iota(x.shape, model.random.randrange(x.rank)), "f32")
    return model.pointwise("add", x, model.pointwise("cos", position))


@rule(lambda x: x.rank < 4)
def broadcast(model, x):
    axis = model.random.randint(x.has_rows, x.rank)
    size = ROWS if axis == 0 and model.coin() else model.size(x.shape)
    shape = [*x.shape[:axis], size, *x.shape[axis:]]
    return model.broadcast(x, shape, [other for other in range(len(shape)) if other != axis])


@rule()
def reshape(model, x):
    shape, left = [ROWS] * x.has_rows, count(x.shape)
    for _ in range(model.random.randint(0, 2)):
        shape.append(model.random.choice([n for n in range(1, left + 1) if left % n == 0]))
        left //= shape[-1]
    return model.reshape(x, [*shape, left])


@rule(lambda x: len(fixed_axes(x)) > 1)
def transpose(model, x):
    return model.transpose(x, [0] * x.has_rows + model.shuffled(fixed_axes(x)))


@rule(has_lines)
def take_slice(model, x):
    axis = model.random.choice(fixed_axes(x))
    return model.slice(x, axis, *sorted(model.random.sample(range(x.shape[axis] + 1), 2)))


@rule(lambda x: has_lines(x) and count(x.shape) <= MAX_ELEMENTS)
def concat(model, x):
    axis = model.random.choice(fixed_axes(x))
    thin = [*x.shape[:axis], model.random.randint(1, 3), *x.shape[axis + 1 :]]
    pieces = [x, model.operand(thin), *model.subset([model.operand(x.shape)])]
    return model.concat(model.shuffled(pieces), axis)


@rule(lambda x: x.rank > 0)
def reduce(model, x):
    axes = model.subset(range(x.rank))
    kind = model.random.choice(["sum", "max", "mean"])
    reduced = model.reduce(kind, x, axes)
    if kind == "sum":
        reduced = model.pointwise("div", reduced, float(count([x.shape[axis] for axis in axes])))
    if model.coin():
        return reduced
    kept = [axis for axis in range(x.rank) if axis not in axes]
    return model.pointwise("sub", x, model.broadcast(reduced, x.shape, kept))


@rule(lambda x: x.rank < 5)
def matmul(model, x):
    """Each axis of x is summed over, shared with the other operand, or x's alone."""
    sizes = dict(zip("abcd", x.shape, strict=False))
    lhs = "".join(sizes)
    shared = model.subset(lhs)
    summed = [letter for letter in shared if model.coin(0.7)]
    rhs, result = shared, [letter for letter in lhs if letter not in summed]
    for letter in model.subset("mn")[: 4 - len(result)]:
        sizes[letter] = model.size(*([sizes[name] for name in part] for part in (rhs, result)))
        rhs, result = [*rhs, letter], [*result, letter]
    rhs, result = (
        "".join(sorted(model.shuffled(part), key=lambda letter: sizes[letter] != ROWS))
        for part in (rhs, result)
    )
    other = model.operand([sizes[name] for name in rhs], count([sizes[name] for name in summed]))
    addend = model.operand([sizes[name] for name in result]) if model.coin(0.3) else None
    if model.coin():
        return model.matmul(f"{lhs},{rhs}->{result}", x, other, addend)
    return model.matmul(f"{rhs},{lhs}->{result}", other, x, addend)


@rule(has_lines)
def linear(model, x):
    inputs, outputs, in_out = x.shape[-1], model.size(x.shape[:-1]), model.coin()
    weight = model.weight([inputs, outputs] if in_out else [outputs, inputs], inputs)
    return model.linear(x, weight, model.weight([outputs]) if model.coin() else None, in_out)


@rule(has_lines)
def normalize(model, x):
    name = model.random.choice(["layer_norm", "rms_norm"])
    bias = model.weight(x.shape[-1:]) if name == "layer_norm" and model.coin() else None
    return model.norm(name, x, model.weight(x.shape[-1:]), bias, epsilon=0.1)


@rule(lambda x: x.rank > 1)
def batch_norm(model, x):
    channels = x.shape[-1:]
    affine = model.weight(channels), model.weight(channels)
    if model.nesting or model.coin(0.2):
        return model.batch_norm(x, *affine)[0]
    names = [f"statistic{next(model.numbers)}" for _ in range(2)]
    running = [model.parameter(name, channels, "0.5", "statistic") for name in names]
    y, *moments = model.batch_norm(x, *affine, running)
    for name, moment in zip(names, moments, strict=True):
        model.track(name, 0.75, model.pointwise("mul", moment, 0.25))
    return y


@rule(lambda x: x.rank > 0)
def softmax(model, x):
    return model.pointwise("softmax", x)


@rule()
def dropout(model, x):
    return model.dropout(x, model.random.choice([0.1, 0.5]))


@rule(has_lines)
def pick(model, x):
    indices = model.indices(x.shape[:-1], x.shape[-1])
    return model.gather(x, indices) if model.coin() else model.cross_entropy(x, indices)


@rule(has_lines)
def add_embedding(model, x):
    rows = model.size(x.shape[-1:])
    table = model.weight([rows, x.shape[-1]])
    return model.pointwise("add", x, model.embedding(table, model.indices(x.shape[:-1], rows)))


def random_mask(model, lines, keys):
    """It hides about half of the keys, and depends on no trained parameter."""
    shape = [*(size if model.coin() else 1 for size in lines), keys]
    if ROWS in shape:
        source = model.input(model.name("x"), shape)
    else:
        source = model.parameter(model.name("w"), shape, "#train.uniform<-1.0, 1.0>", "frozen")
    return model.pointwise("log", model.pointwise("relu", source))


@rule(lambda x: x.rank == 4)
def attend(model, x):
    batch, positions, heads, head_size = x.shape
    if head_size % 2 == 0 and model.coin():
        x = model.rotary(x, inverse=model.coin())
    causal = model.coin()
    groups = model.random.choice([n for n in range(1, heads + 1) if heads % n == 0])
    shape = [batch, positions if causal else model.size([groups, head_size]), groups, head_size]
    scale, rate = round(head_size**-0.5, 3), model.random.choice([0.0, 0.25])
    key, value = model.operand(shape), model.operand(shape)
    mask = random_mask(model, [batch, heads, positions], shape[1]) if model.coin() else None
    return model.attention(x, key, value, scale, causal, rate, mask)
