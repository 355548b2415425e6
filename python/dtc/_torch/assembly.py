"""Puts nodes into blocks, in program order, and marks each with where it comes from."""

import contextlib
from collections.abc import Iterable, Iterator

from dtc._torch import ir
from dtc._torch.ir import Block, Node
from dtc._torch.sites import Refusal, Site


class Assembly:
    def __init__(self) -> None:
        self.body = self.block = Block()
        # The present place in the program, and the op there. Without an op, nothing is to blame.
        self.site = Site()
        self.op: str | None = None
        self.effects: list[Node] = []
        self.refusals: list[Refusal] = []
        self.failures: dict[Node, Refusal] = {}

    def refuse(self, reason: str) -> None:
        self.refusals.append(Refusal(str(self.op), self.site, reason))

    @contextlib.contextmanager
    def within(self, block: Block) -> Iterator[None]:
        outer, self.block = self.block, block
        try:
            yield
        finally:
            self.block = outer

    def place(self, nodes: Iterable[Node]) -> None:
        """Appends the nodes that are in no block yet to the current one, each after its sources."""
        pending = [(node, False) for node in nodes][::-1]
        while pending:
            node, ready = pending.pop()
            if node.site is not None or node.is_leaf:
                continue
            if ready:
                self._append(node)
            else:
                pending += [(node, True), *((each, False) for each in reversed(node.operands))]

    def _append(self, node: Node) -> None:
        node.site = self.site
        for region in node.regions:
            with self.within(region):
                self.place(region.results)
        self.block.nodes.append(node)
        if node.op == "unavailable" and self.op is not None:
            self.failures[node] = Refusal(self.op, self.site, str(node.syntax))
        if node.op == "track":
            self.effects.append(node)
            if self.block is not self.body:
                self.refuse("it changes a buffer within a loop or branch")
        self.place(node.effects)

    def refusals_for(self, loss: Node) -> list[Refusal]:
        live = ir.reach([loss, *self.effects])
        return self.refusals + [refusal for node, refusal in self.failures.items() if node in live]

    def finish(self, results: list[Node]) -> None:
        """Weighting may have given a node a new operand, which has to go before it."""
        nodes, self.body.nodes = self.body.nodes, []
        for node in nodes:
            self.site = node.site or Site()
            self.place(node.operands)
            self.body.nodes.append(node)
        self.site = Site()
        self.place(results)
        self.body.results = results
