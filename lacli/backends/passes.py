"""Runs the stages of a pass on one block, and gives each item the verdict of all of them."""

from collections.abc import Iterable, Mapping, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from lacli.arrays import Array
from lacli.backends.base import Block
from lacli.backends.routes import Machine
from lacli.backends.stage import StageSolver
from lacli.formulas.graph import Constant, Graph, Node
from lacli.formulas.stages import Pass

#: Where nothing has happened to an item.
NOWHERE = np.iinfo(np.int32).max
_FAILED = {"f": np.nan, "c": complex(np.nan, np.nan), "i": -1, "b": False}


class Verdicts(NamedTuple):
    """For each item: its first failure, and the first steps that warn of it."""

    code: Array
    failed_at: Array
    doubted_at: Array
    contradicted_at: Array

    @classmethod
    def of(cls, incidents: Iterable[Array], count: int) -> "Verdicts":
        """No item stands twice among the incidents of one stage."""
        found = cls(np.zeros(count, np.int32), *np.full((3, count), NOWHERE, np.int32))
        for rows in incidents:
            for name in cls._fields[1:]:
                places = getattr(found, name)
                first = rows[(rows[name] >= 0) & (rows[name] < places[rows["item"]])]
                places[first["item"]] = first[name]
                if name == "failed_at":
                    found.code[first["item"]] = first["code"]
        found.doubted_at[found.code != 0] = NOWHERE
        return found


def fill_failed(arrays: Iterable[Array], failed: Array) -> None:
    for array in arrays:
        array[failed] = _FAILED[array.dtype.kind]


def for_partners(incidents: Array, index: Array, count: int) -> Array:
    """Those of `count` broadcast items, as the incidents of the items that use them."""
    rows = np.full(count, -1)
    rows[incidents["item"]] = np.arange(len(incidents))
    users = np.flatnonzero(rows[index] >= 0)
    found: Array = incidents[rows[index[users]]]
    found["item"] = users
    return found


class PassSolver:
    def __init__(self, plan: Pass, graph: Graph, machine: Machine) -> None:
        self._graph = graph
        self.stages = [StageSolver(stage, graph.precision, machine) for stage in plan.stages]
        with np.errstate(over="ignore"):
            self._constants: dict[Node, Block] = {
                node: Block(np.array([node.number], graph.dtype(node.kind)))
                for node in plan.sources
                if isinstance(node, Constant)
            }
        #: The arrays and incidents of the earlier stages that have had all of their items.
        self._whole: dict[StageSolver, tuple[list[Array], Array]] = {}

    def cancel(self) -> None:
        for stage in self.stages:
            stage.cancel()

    def run(self, count: int, given: Mapping[Node, Block], targets: Sequence[Array]) -> list[Array]:
        """Fills the targets from a block of each source. Returns the incidents of each stage."""
        if not (count and targets):
            return []
        blocks, found = self._constants | dict(given), []
        *earlier, last = self.stages
        for solver in earlier:
            stage = solver.stage
            sources = [blocks[node] for node in stage.sources]
            distinct, index, own = _distinct(sources, count)
            pairs = zip(sources, stage.sources, strict=True)
            is_whole = own is None and all(len(x.items) == prod(node.batch) for x, node in pairs)
            if is_whole and solver in self._whole:
                arrays, incidents = self._whole[solver]
            else:
                nodes = [target.value.node for target in stage.targets]
                arrays = [np.empty((distinct, *x.shape), self._graph.dtype(x.kind)) for x in nodes]
                incidents = solver.run(distinct, own or [Block(x) for x, _ in sources], arrays)
                if is_whole:
                    self._whole[solver] = arrays, incidents
            for target, array in zip(stage.targets, arrays, strict=True):
                blocks[target.value.node] = Block(array, index)
            if len(incidents):
                found.append(for_partners(incidents, index, distinct))
        found.append(last.run(count, [blocks[node] for node in last.stage.sources], targets))
        return [incidents for incidents in found if len(incidents)]


def _distinct(sources: Sequence[Block], count: int) -> tuple[int, Array, list[Block] | None]:
    """How many combinations of these broadcast items a block uses, and which each of its places.

    Also the sources for just those; None if their items are the combinations, as they lie.
    """
    varying = [(len(x), index) for x, index in sources if len(x) > 1 and index is not None]
    if not varying:
        return 1, np.zeros(count, np.int64), None
    size, key = varying[0]
    if all(own == size and (index is key or np.array_equal(index, key)) for own, index in varying):
        return size, key, None
    for size, index in varying[1:]:
        _, first, key = np.unique(key * size + index, return_index=True, return_inverse=True)
    return len(first), key, [Block(x, at if at is None else at[first]) for x, at in sources]
