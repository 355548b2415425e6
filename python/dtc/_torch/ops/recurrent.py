"""LSTM, GRU and plain recurrent layers, unrolled over their positions."""

from collections.abc import Callable

from dtc._torch.ir import UnsupportedError, holds_rows
from dtc._torch.ops.layers import dropout
from dtc._torch.ops.products import linear
from dtc._torch.ops.shaping import stack
from dtc._torch.ops.table import rule
from dtc._torch.value import Value, concatenate

# From the products of the input and of the hidden state, and the old states, to the new states.
type Cell = Callable[[Value, Value, list[Value]], list[Value]]


def _gates(x: Value, count: int) -> list[Value]:
    size = x.shape[-1] // count
    return [x.slice(-1, gate * size, (gate + 1) * size) for gate in range(count)]


def _lstm(of_input: Value, of_hidden: Value, states: list[Value]) -> list[Value]:
    admit, forget, new, show = _gates(of_input + of_hidden, 4)
    memory = forget.apply("sigmoid") * states[1] + admit.apply("sigmoid") * new.apply("tanh")
    return [show.apply("sigmoid") * memory.apply("tanh"), memory]


def _gru(of_input: Value, of_hidden: Value, states: list[Value]) -> list[Value]:
    x, hidden = _gates(of_input, 3), _gates(of_hidden, 3)
    reset, keep = ((x[gate] + hidden[gate]).apply("sigmoid") for gate in range(2))
    new = (x[2] + reset * hidden[2]).apply("tanh")
    return [new + keep * (states[0] - new)]


def _plain(activation: str) -> Cell:
    return lambda of_input, of_hidden, _: [(of_input + of_hidden).apply(activation)]


def _sweep(
    cell: Cell, x: Value, states: list[Value], weights: list[Value], biased: bool, backward: bool
) -> tuple[Value, list[Value]]:
    products = linear(x, weights[0], weights[2] if biased else None)
    outputs = {}
    for position in range(x.shape[0])[:: -1 if backward else 1]:
        of_hidden = linear(states[0], weights[1], weights[3] if biased else None)
        states = cell(products.select(0, position), of_hidden, states)
        if len(weights) % 2 == 1:
            states[0] = linear(states[0], weights[-1])
        outputs[position] = states[0]
    return stack([outputs[position] for position in sorted(outputs)], 0), states


def _register(name: str, cell: Cell) -> None:
    @rule(f"{name}.input")
    def layers(
        x: Value,
        start: Value | list[Value],
        weights: list[Value],
        biased: bool,
        count: int,
        rate: float,
        training: bool,
        bidirectional: bool,
        batch_first: bool,
    ) -> list[Value]:
        x = x.move(0, 1) if batch_first else x
        if holds_rows(x.shape[0]):
            raise UnsupportedError("it runs along the rows of the batch; is batch_first missing?")
        directions = 2 if bidirectional else 1
        each = len(weights) // (count * directions)
        ends = []
        for layer in range(count):
            x = dropout(x, rate, training and layer > 0)
            outputs = []
            for direction in range(directions):
                sweep = layer * directions + direction
                states = [
                    s.select(0, sweep) for s in (start if isinstance(start, list) else [start])
                ]
                own = weights[sweep * each : (sweep + 1) * each]
                output, states = _sweep(cell, x, states, own, biased, direction == 1)
                outputs.append(output)
                ends.append(states)
            x = concatenate(outputs, -1)
        return [x.move(0, 1) if batch_first else x, *(stack(s, 0) for s in zip(*ends, strict=True))]


_register("lstm", _lstm)
_register("gru", _gru)
_register("rnn_tanh", _plain("tanh"))
_register("rnn_relu", _plain("relu"))
