"""Draws random models that are deep enough to cut into stages, and rows to train them on."""

import numpy as np
from model_text import ROWS
from random_model import RandomModel, has_lines


class LayeredModel(RandomModel):
    """Each layer is a product and a few random rules, which may reach back to any earlier layer."""

    def __init__(self, seed, layers):
        super().__init__(seed)
        self.inputs = {}
        self.shapes = {}
        self.key_heads = []
        self.index_limit = None
        self.source = self.draw_layers(layers)

    def draw_layers(self, layers):
        shape = [ROWS]
        for _ in range(self.random.choice([1, 2, 2, 3])):
            shape.append(self.size(shape))
        x, ends = self.input("x", shape), []
        for layer in range(layers):
            x = self.named(self.pointwise("tanh", self.project(x)), f"layers.{layer}")
            self.values.append(x)
            for _ in range(self.random.randint(0, 2)):
                source = x if self.coin(0.7) else self.random.choice(self.values)
                y = self.apply_rule(source)
                self.values.append(y)
                if source == x and y.has_rows and has_lines(y):
                    x = y
                else:
                    ends.append(y)
        loss = self.score(x)
        for end in ends:
            loss = self.pointwise("add", loss, self.score(end))
        return self.text(loss)

    def project(self, x):
        """Most layers keep their width, so that they can share weights."""
        inputs = x.shape[-1]
        outputs = inputs if self.coin(0.6) else self.size(x.shape[:-1])
        bias = self.weight([outputs]) if self.coin() else None
        return self.linear(x, self.weight([outputs, inputs], inputs), bias, False)

    def input(self, name, shape, element="f32"):
        self.inputs[name] = (shape[1:], self.index_limit if element == "i64" else None)
        return super().input(name, shape, element)

    def indices(self, shape, limit):
        self.index_limit = limit
        return super().indices(shape, limit)

    def parameter(self, name, shape, *arguments):
        self.shapes[name] = shape
        return super().parameter(name, shape, *arguments)

    def attention(self, query, key, *arguments):
        self.key_heads.append(key.shape[2])
        return super().attention(query, key, *arguments)

    def rows(self, count):
        numbers = np.random.default_rng(self.random.randrange(2**32))
        return {
            name: numbers.integers(limit, size=(count, *shape))
            if limit
            else numbers.standard_normal((count, *shape), dtype=np.float32)
            for name, (shape, limit) in self.inputs.items()
        }
