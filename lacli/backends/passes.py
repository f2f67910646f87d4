"""Runs the stages of a pass on one block after another."""

from collections.abc import Mapping, Sequence
from math import prod

import numpy as np

from lacli.arrays import Array, Item, Shape
from lacli.backends.base import Block
from lacli.backends.processor import Processor
from lacli.backends.stage import INCIDENT, StageSolver
from lacli.backends.verdicts import distinct, for_partners
from lacli.formulas.graph import Constant, Graph, Node
from lacli.formulas.stages import Pass, Stage
from lacli.operations.problem import broadcast_index
from lacli.sizes import memory_limit

#: The arrays of an earlier stage are held up to the first size, or to the second if that pays.
_SMALL_BYTES, _MOST_BYTES = 8 << 20, 1 << 30
#: Held arrays are filled in pieces of this size.
_PIECE_BYTES = 8 << 20
#: For each place of a block: its index into an earlier stage, and the temporaries that make it.
_INDEX_BYTES = 32


class EarlierStage:
    """A stage whose items each serve several places of the batch."""

    def __init__(
        self, solver: StageSolver, graph: Graph, batch: Shape, processor: Processor
    ) -> None:
        self.solver, self.stage, self._batch = solver, solver.stage, batch
        self._processor = processor
        self.nodes = [target.value.node for target in self.stage.targets]
        self._items = [Item(node.shape, graph.dtype(node.kind)) for node in self.nodes]
        #: Whether it keeps its arrays from block to block, and computes each item only once.
        self.holds = held_bytes(self.stage, graph, batch) > 0
        self._arrays: list[Array] = []
        self._done = np.zeros(self.stage.count * self.holds, bool)
        self._incidents = np.empty(0, INCIDENT)

    def run(
        self, start: int, stop: int, sources: Sequence[Block], chosen: Array | None
    ) -> tuple[list[Block], Array]:
        """A block of each of its arrays for these places, and the incidents of the places."""
        if chosen is None and stop - start == prod(self._batch):
            return self._run_whole(sources)
        stop = stop if chosen is None else start + int(chosen[-1]) + 1
        index = broadcast_index(self.stage.batch, self._batch, start, stop)
        assert index is not None
        index = index if chosen is None else index[chosen]
        if not self.holds:
            _, places, index = distinct(index)
            arrays, incidents = self._compute(sources, places)
        else:
            self._arrays = self._arrays or self._room_for(self.stage.count)
            if not self._done.all():
                items, places, among_items = distinct(index)
                self._compute_missing(sources, items, places)
                if not self._done.all():
                    # An array with all items counts as final: its factors are kept for good.
                    blocks = [Block(x[items], among_items) for x in self._arrays]
                    return blocks, for_partners(self._incidents, index)
            arrays, incidents = self._arrays, self._incidents
        return [Block(x, index) for x in arrays], for_partners(incidents, index)

    def _run_whole(self, sources: Sequence[Block]) -> tuple[list[Block], Array]:
        """Each item is used, so no index has to be searched, or to leave a GPU."""
        own, batch = self.stage.batch, self._batch
        first_places = np.ravel_multi_index(tuple(np.indices(own, sparse=True)), batch).ravel()
        arrays, incidents = self._compute(sources, first_places)
        index = self._processor.broadcast_index(own, batch, 0, prod(batch))
        if len(incidents):
            incidents = for_partners(incidents, np.asarray(index))
        return [Block(x, index) for x in arrays], incidents

    def _room_for(self, count: int) -> list[Array]:
        return [self._processor.empty((count, *item.shape), item.dtype) for item in self._items]

    def _compute(self, sources: Sequence[Block], places: Array) -> tuple[list[Array], Array]:
        """For the items that these places of the block use."""
        blocks = [Block(x, index if index is None else index[places]) for x, index in sources]
        arrays = self._room_for(len(places))
        return arrays, self.solver.run(len(places), blocks, arrays)

    def _compute_missing(self, sources: Sequence[Block], items: Array, places: Array) -> None:
        items, places = (x[~self._done[items]] for x in (items, places))
        size = max(1, _PIECE_BYTES // sum(item.nbytes for item in self._items))
        for first in range(0, len(items), size):
            piece = items[first : first + size]
            arrays, incidents = self._compute(sources, places[first : first + size])
            for held, array in zip(self._arrays, arrays, strict=True):
                held[piece] = array
            incidents["item"] = piece[incidents["item"]]
            self._incidents = np.concatenate([self._incidents, incidents])
        self._done[items] = True


def item_bytes(stage: Stage, graph: Graph) -> int:
    return sum(target.value.node.reals for target in stage.targets) * graph.precision.itemsize


def held_bytes(stage: Stage, graph: Graph, batch: Shape) -> int:
    """What the arrays of an earlier stage take if they are held whole, or else 0.

    Large ones are worth it only if their items come round again, as those of an inner axis do.
    """
    size = stage.count * item_bytes(stage, graph)
    last = max((axis for axis, extent in enumerate(stage.batch) if extent > 1), default=0)
    comes_round = stage.batch[:last] != batch[:last]
    fits = size <= _SMALL_BYTES or (comes_round and size <= min(_MOST_BYTES, memory_limit() // 4))
    return size * fits


def bytes_per_item(plan: Pass, graph: Graph) -> int:
    """What the earlier stages take for each place of a block."""
    *earlier, last = plan.stages
    passing = (x for x in earlier if not held_bytes(x, graph, last.batch))
    return sum(item_bytes(x, graph) for x in passing) + _INDEX_BYTES * len(earlier)


class PassSolver:
    def __init__(self, plan: Pass, graph: Graph, processor: Processor) -> None:
        self.stages = [processor.open_stage(stage, graph.precision) for stage in plan.stages]
        batch = plan.stages[-1].batch
        self._earlier = [EarlierStage(x, graph, batch, processor) for x in self.stages[:-1]]
        self.bytes_per_item = bytes_per_item(plan, graph)
        self.held_bytes = sum(held_bytes(stage, graph, batch) for stage in plan.stages[:-1])
        self._constants: dict[Node, Block] = {
            node: Block(processor.constant(node.number, graph.dtype(node.kind)))
            for node in plan.sources
            if isinstance(node, Constant)
        }

    def cancel(self) -> None:
        for stage in self.stages:
            stage.cancel()

    def run(
        self,
        start: int,
        stop: int,
        given: Mapping[Node, Block],
        targets: Sequence[Array],
        chosen: Array | None = None,
    ) -> list[Array]:
        """Fills the targets for these places of the batch, from a block of each source.

        With `chosen`, they lie that far after `start`, and not one after the other.
        Returns the incidents of the stages that have any.
        """
        if start == stop or not targets:
            return []
        blocks, found, last = self._constants | dict(given), [], self.stages[-1]
        for earlier in self._earlier:
            sources = [blocks[x] for x in earlier.stage.sources]
            made, incidents = earlier.run(start, stop, sources, chosen)
            blocks.update(zip(earlier.nodes, made, strict=True))
            found.append(incidents)
        found.append(last.run(stop - start, [blocks[x] for x in last.stage.sources], targets))
        return [incidents for incidents in found if len(incidents)]
