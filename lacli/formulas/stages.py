"""Which steps run together, so that none is repeated for the partners of a broadcast input.

A formula runs in *passes*: one for what depends on no batched input, one over the items, and a few
on reduced values. A pass has a *stage* for each set of batch axes along which its steps vary.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

from lacli.arrays import Shape
from lacli.formulas.formula import Bound
from lacli.formulas.graph import (
    Call,
    Constant,
    Input,
    Level,
    Map,
    Node,
    Reduction,
    Written,
    needed_by,
)
from lacli.formulas.vocabulary.entrywise import enlarges_cheaply

#: The `order` of an array that only passes to later steps, so that it may hold NaN.
UNCHECKED = -1


@dataclass(eq=False)
class Stage:
    batch: Shape
    #: What it stores. Each is all of its node.
    targets: list[Written] = field(default_factory=list)
    #: What it is given, and what it computes, in order.
    sources: list[Node] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)

    @property
    def count(self) -> int:
        return prod(self.batch)


class Pass(NamedTuple):
    #: The last has the batch and the targets of the pass, and the others work for later ones.
    stages: list[Stage]
    #: What it takes from outside.
    sources: list[Node]


def plan_pass(targets: Sequence[Written], batch: Shape, level: Level) -> Pass:
    def is_given(node: Node) -> bool:
        return isinstance(node, Input | Constant | Reduction) or node.level != level

    def home(node: Node) -> Shape:
        padded = (1,) * (len(batch) - len(node.batch)) + node.batch
        return batch if prod(padded) == prod(batch) else padded

    waiting, done, given = {batch: Stage(batch, list(targets))}, [], set()
    passed_on: set[Node] = set()
    while waiting:
        # A stage needs only those that vary along fewer axes.
        stage = waiting.pop(max(waiting, key=lambda own: (own == batch, -own.count(1))))

        def is_source(node: Node, own: Shape = stage.batch) -> bool:
            is_repeated = isinstance(node, Map) and enlarges_cheaply(node)
            return is_given(node) or (home(node) != own and not is_repeated)

        for node in needed_by((target.value.node for target in stage.targets), is_source):
            (stage.sources if is_source(node) else stage.nodes).append(node)
            if is_given(node):
                given.add(node)
            elif is_source(node):
                earlier = waiting.setdefault(home(node), Stage(home(node)))
                earlier.targets += [Written(node.value, UNCHECKED)] * (node not in passed_on)
                passed_on.add(node)
        done.append(stage)
    return Pass(done[::-1], sorted(given, key=lambda node: node.order))


class Plan:
    """The passes of a formula up to its reductions. Those after them depend on --select."""

    def __init__(self, bound: Bound) -> None:
        self.bound = bound
        names = [*bound.written] or [f"checked.{k}" for k in range(len(bound.checked))]
        checked = dict(zip(names, bound.checked, strict=True))
        #: By level, the arrays that have to be finite.
        self.targets: dict[Level, dict[str, Written]] = {
            level: {name: x for name, x in checked.items() if x.value.node.level == level}
            for level in ("once", "item", "reduced")
        }
        #: The reductions of items, each with the name under which the items' values are stored.
        self.reductions = {
            node: f"terms.{node.order}"
            for node in bound.nodes
            if isinstance(node, Reduction) and node.operands[0].node.level != "reduced"
        }
        for node, name in self.reductions.items():
            self.targets["item"][name] = Written(node.operands[0], node.order)
        self.items = plan_pass(list(self.targets["item"].values()), bound.batch, "item")

        later = (x for x in bound.nodes if x.level == "reduced" and x not in self.reductions)
        used = dict.fromkeys(operand.node for node in later for operand in node.operands)
        #: What is computed once and used on reduced values. A shard has to keep it.
        self.kept = [x for x in used if x.level == "once" and not isinstance(x, Constant)]
        shared = (x for x in (*self.items.sources, *self.kept) if x.level == "once")
        #: The pass that runs once stores these after its own targets.
        self.shared = [x for x in dict.fromkeys(shared) if not isinstance(x, Input | Constant)]
        passed_on = [Written(node.value, UNCHECKED) for node in self.shared]
        self.once = plan_pass([*self.targets["once"].values(), *passed_on], (), "once")
        self.calls = {node.order: node for node in bound.nodes if isinstance(node, Call)}

    def reduced_passes(self) -> dict[Shape, dict[str, Written]]:
        """The reduced arrays, by their batch axes."""
        groups: dict[Shape, dict[str, Written]] = {}
        for name, target in self.targets["reduced"].items():
            groups.setdefault(target.value.node.batch, {})[name] = target
        return groups
