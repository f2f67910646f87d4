"""The steps of a formula that one evaluation takes, and what is known of them beforehand."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from lacli.arrays import Array
from lacli.formulas import Bound
from lacli.formulas.graph import Input, Node, Outcome, Reduction, Value, Written


class Steps:
    def __init__(
        self, bound: Bound, nodes: Sequence[Node], kept: Iterable[Value], rtol: float
    ) -> None:
        """The values that are `kept` can be looked at when the evaluation is done."""
        self.nodes, self.rtol = nodes, rtol
        self.precision, self.statements = bound.graph.precision, bound.graph.statements
        #: What has to be finite, of each node.
        self.checks: dict[Node, list[Written]] = defaultdict(list)
        terms = [Written(x.operands[0], x.order) for x in bound.nodes if isinstance(x, Reduction)]
        for written in (*bound.checked, *terms):
            self.checks[written.value.node].append(written)
        #: The arrays of each call that are used.
        self.outcomes: dict[Node, list[Outcome]] = defaultdict(list)
        #: The inputs that each step depends on.
        self.sources: dict[Node, frozenset[Node]] = {}
        last_use = {node: node for node in nodes}
        for node in nodes:
            operands = [x.node for x in node.operands if x.node in last_use]
            last_use |= dict.fromkeys(operands, node)
            own = frozenset[Node]([node] if isinstance(node, Input) else [])
            self.sources[node] = own.union(*(self.sources[x] for x in operands))
            if isinstance(node, Outcome):
                self.outcomes[operands[0]].append(node)
        #: The name in the result of each node that it holds as it is.
        self.names = {
            value.node: name
            for name, (value, _) in bound.written.items()
            if value == value.node.value
        }
        #: What is no longer needed after each step.
        self.spent: dict[Node, list[Node]] = {node: [] for node in nodes}
        for node in last_use.keys() - {value.node for value in kept}:
            self.spent[last_use[node]].append(node)
        #: In a run with a mask: where each reduction has had no terms.
        self.empty: dict[Node, Array] = {}
        #: The results of the steps that are the same for every block, once they are known.
        self.shared: dict[Node, Any] = {}

    @property
    def item_bytes(self) -> int:
        """The most that the values of one item take at any time."""
        live = most = 0
        for node in self.nodes:
            live += node.reals * (node.level == "item")
            most = max(most, live)
            live -= sum(x.reals for x in self.spent[node] if x.level == "item")
        return 8 * most
