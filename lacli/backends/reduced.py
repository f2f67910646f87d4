"""The steps of a formula that follow its reductions over the items."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from math import prod

import numpy as np

from lacli.arrays import Array, Shape
from lacli.backends.base import Block
from lacli.backends.passes import PassSolver
from lacli.backends.processor import Processor
from lacli.backends.routes import Machine
from lacli.backends.totals import Total, state_size
from lacli.backends.verdicts import NOWHERE, Verdicts, count_caveats, fill_failed
from lacli.formulas import INFO_NOT_A_NUMBER
from lacli.formulas.graph import Constant, Node, Reduction, Written, needed_by, reduced_batch
from lacli.formulas.stages import Plan, plan_pass
from lacli.operations import Caveats
from lacli.operations.base import INFO_NOT_FINITE, INFO_OVERFLOW
from lacli.operations.problem import broadcast_index

_BLOCK_BYTES = 8 << 20

# Stages are compiled once for each plan.
_plan_pass = lru_cache(128)(plan_pass)


class ReducedSteps:
    def __init__(
        self,
        plan: Plan,
        machine: Machine,
        totals: Mapping[Reduction, Total],
        kept: Mapping[Node, Array],
        *,
        masked: bool = False,
    ) -> None:
        """`kept` has the one item of each value that was computed once. In a `masked` run, what
        cannot be computed for want of terms is left out, and has not failed."""
        self._masked = masked
        self._plan, self._graph, self._machine = plan, plan.bound.graph, machine
        self._values = dict(kept)
        #: Where a mean, a minimum or a maximum has had no terms; with a mask, a sum too.
        self._empty: dict[Node, Array] = {}
        #: By the order of the step and its code. A step that two passes share is counted once.
        self.failures: Counter[tuple[int, int]] = Counter()
        #: By batch axes, and by the order of the step.
        self.caveats: dict[Shape, dict[int, Caveats]] = {}
        for node in plan.bound.nodes:
            if isinstance(node, Reduction):
                total = totals.get(node) or self._reduce_again(node)
                self._values[node] = total.result(self._graph.dtype(node.kind))
                if masked or node.function != "sum":
                    self._empty[node] = total.counts.ravel() == 0
        self.arrays: dict[str, Array] = {}
        for batch, targets in plan.reduced_passes().items():
            for group in self._apart(targets):
                self._write(group, batch)

    def _apart(self, targets: Mapping[str, Written]) -> list[dict[str, Written]]:
        """A place that is left out of one reduction must not blank the arrays of another."""
        groups: dict[frozenset[Node], dict[str, Written]] = {}
        for name, target in targets.items():
            steps = needed_by([target.value.node], lambda node: isinstance(node, Reduction))
            vacant = (
                x for x in steps if self._masked and x in self._empty and self._empty[x].any()
            )
            groups.setdefault(frozenset(vacant), {})[name] = target
        return list(groups.values())

    def _reduce_again(self, node: Reduction) -> Total:
        batch = reduced_batch(node, self._graph.batch)
        total = Total(node, batch, np.zeros(state_size(node, batch), np.int64))
        for start, [terms], failed in self._blocks([Written(node.operands[0], node.order)], batch):
            total.add(start, terms, failed, self._machine)
        return total

    def _write(self, targets: Mapping[str, Written], batch: Shape) -> None:
        items = (self._graph.item(target.value) for target in targets.values())
        wholes = [np.empty((prod(batch), *item.shape), item.dtype) for item in items]
        for start, arrays, _ in self._blocks(list(targets.values()), batch):
            for whole, array in zip(wholes, arrays, strict=True):
                whole[start : start + len(array)] = array
        for name, whole in zip(targets, wholes, strict=True):
            self.arrays[name] = whole.reshape(batch + whole.shape[1:])

    def _blocks(
        self, targets: Sequence[Written], batch: Shape
    ) -> Iterator[tuple[int, list[Array], Array | None]]:
        """The start of each, its arrays, and the mask of its places that fail, if any may."""
        plan = _plan_pass(tuple(targets), batch, "reduced")
        solver = PassSolver(plan, self._graph, Processor(self._machine))
        items = [self._graph.item(target.value) for target in targets]
        size = max(1, _BLOCK_BYTES // (sum(x.nbytes for x in items) + solver.bytes_per_item + 32))
        failures: Counter[tuple[int, int]] = Counter()
        caveats: dict[int, Caveats] = {}
        for start in range(0, prod(batch), size):
            stop = min(start + size, prod(batch))
            indices = {
                node: np.arange(start, stop) if index is None else index
                for node in plan.sources
                if not isinstance(node, Constant)
                for index in [broadcast_index(node.batch, batch, start, stop)]
            }
            blocks = {node: Block(self._values[node], index) for node, index in indices.items()}
            arrays = [np.empty((stop - start, *item.shape), item.dtype) for item in items]
            if not (incidents := solver.run(start, stop, blocks, arrays)):
                yield start, arrays, None
                continue
            verdicts = Verdicts.of(incidents, stop - start)
            fill_failed(arrays, failed := verdicts.code != 0)
            failures += self._causes(verdicts, indices)
            places = (np.where(x == NOWHERE, -1, x) for x in verdicts[2:])
            for order, own in count_caveats(*places).items():
                caveats[order] = caveats.get(order, Caveats()).followed_by(own, start)
            yield start, arrays, failed
        self.failures |= failures
        self.caveats.setdefault(batch, {}).update(caveats)

    def _causes(
        self, verdicts: Verdicts, indices: Mapping[Node, Array]
    ) -> Counter[tuple[int, int]]:
        """What fails for want of terms is charged to the reduction that had none."""
        failed = verdicts.code != 0
        for node in indices.keys() & self._empty.keys():
            if (empty := self._empty[node][indices[node]] & (verdicts.code != 0)).any():
                if not self._masked:
                    self.failures[node.order, INFO_NOT_A_NUMBER] = int(self._empty[node].sum())
                failed &= ~empty
        causes: Counter[tuple[int, int]] = Counter()
        for order, code in zip(
            verdicts.failed_at[failed].tolist(), verdicts.code[failed].tolist(), strict=True
        ):
            no_call = code == INFO_OVERFLOW and order not in self._plan.calls
            causes[order, INFO_NOT_A_NUMBER if code == INFO_NOT_FINITE or no_call else code] += 1
        return causes
