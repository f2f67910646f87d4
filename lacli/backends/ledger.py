"""What a formula gathers over all of its items: reductions, and the counts behind warnings."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import prod

import numpy as np

from lacli.arrays import Array, Item, Shape
from lacli.backends.formula import WARNED_AT, FormulaSolver, plan_of
from lacli.backends.reduced import ReducedSteps
from lacli.backends.routes import Machine
from lacli.backends.totals import MOST_TERMS, Total, state_size
from lacli.backends.verdicts import count_caveats, fill_failed
from lacli.errors import InputError
from lacli.formats.provenance import INTERNAL, ReducedFailure
from lacli.formulas import Bound
from lacli.formulas.graph import Node, Reduction
from lacli.operations import Caveats, Operation
from lacli.sizes import format_size, memory_limit
from lacli.wording import with_keywords

_STATE = f"{INTERNAL}state"
#: Finishing a reduction takes a few times the memory of its state.
_COPIES = 4


def whole_outputs(bound: Bound, batch: Shape, *, shard: bool) -> dict[str, Item]:
    """The arrays of a result with this batch that have no item for each place in it.

    In the place of the reduced ones, a shard holds all that `merge` needs to make them.
    """
    bound = bound if shard else bound.selecting(batch)
    plan, graph, arrays = plan_of(bound), bound.graph, {}
    for name, (value, _) in bound.written.items():
        if value.node.level == "once" or (value.node.level == "reduced" and not shard):
            arrays[name] = graph.item(value)._replace(shape=value.node.batch + value.shape)
    if shard:
        arrays |= {_kept_name(x): Item(x.shape, graph.dtype(x.kind)) for x in plan.kept}
        arrays[_STATE] = Item((sum(_state_sizes(bound, batch)),), np.dtype(np.int64))
    return arrays


def kept_axes(bound: Bound, batch: Shape) -> dict[str, tuple[int | None, ...]]:
    """For each reduced array, which batch axis each leading axis is; None if it mixes two."""
    bound = bound.selecting(batch)
    kept: dict[Node, tuple[int | None, ...]] = {}
    for node in bound.nodes:
        sources = [x.node for x in node.operands if x.node.level == "reduced"]
        if isinstance(node, Reduction):
            over = kept[sources[0]] if sources else range(len(batch))
            kept[node] = tuple(axis for k, axis in enumerate(over) if k not in node.axes)
        elif sources:
            # They are lined up from the right, and an axis that is stretched does not count.
            seen = (
                {kept[x][k] for x in sources if -k <= len(x.batch) and x.batch[k] == node.batch[k]}
                for k in range(-len(node.batch), 0)
            )
            kept[node] = tuple(each.pop() if len(each) == 1 else None for each in seen)
    return {name: kept[x.node] for name, (x, _) in bound.written.items() if x.node in kept}


def _kept_name(node: Node) -> str:
    return f"{INTERNAL}kept.{node.order}"


def _state_sizes(bound: Bound, batch: Shape) -> list[int]:
    """Three counts for the warnings of each call, then each reduction of items."""
    plan = plan_of(bound)
    return [3 * len(plan.calls), *(state_size(node, batch) for node in plan.reductions)]


class FormulaLedger:
    def __init__(
        self,
        bound: Bound,
        batch: Shape,
        machine: Machine,
        *,
        shard: bool,
        state: Array | None = None,
    ) -> None:
        self._bound = bound if shard else bound.selecting(batch)
        self._plan, self._batch, self._machine = plan_of(self._bound), batch, machine
        self._shard = shard
        self.arrays = whole_outputs(bound, batch, shard=shard)
        sizes = _state_sizes(bound, batch)
        self.reduces = bool(self._plan.reductions)
        if self.reduces:
            later = sum(item.nbytes for item in self.arrays.values())
            _check_room(8 * _COPIES * sum(sizes) + later, batch)
        #: All that it has gathered, as whole numbers.
        self.state = np.zeros(sum(sizes), np.int64) if state is None else state
        counts, *parts = np.split(self.state, np.cumsum(sizes[:-1])) if sizes[1:] else [self.state]
        self._counts = dict(zip(self._plan.calls, counts.reshape(-1, 3), strict=True))
        self._totals = {
            node: Total(node, batch, part)
            for node, part in zip(self._plan.reductions, parts, strict=True)
        }
        #: Where it takes what is computed once: from the solver of a run, or else from a shard.
        self.solver: FormulaSolver | None = None
        self._stored: Mapping[str, Array] = {}
        self._failures: Counter[tuple[int, int]] = Counter()
        self.warnings: list[str] = []

    @property
    def failures(self) -> tuple[ReducedFailure, ...]:
        return tuple(
            ReducedFailure(*cause, count) for cause, count in sorted(self._failures.items())
        )

    def add(self, start: int, arrays: Mapping[str, Array]) -> None:
        """Codes and warnings that are all zero may be left out."""
        info = arrays.get("info")
        for node, total in self._totals.items():
            terms = arrays[self._plan.reductions[node]]
            if isinstance(terms, np.ndarray):
                failed = info != 0 if info is not None and info.any() else None
                total.add(start, terms, failed, self._machine)
            else:
                from lacli.backends.cuda_totals import add_on_gpu

                add_on_gpu(total, start, terms, info, self._machine)
        if WARNED_AT in arrays and arrays[WARNED_AT].any():
            doubted, contradicted = arrays[WARNED_AT].T.astype(np.int32) - 1
            for order, caveats in count_caveats(doubted, contradicted).items():
                self._count(order, caveats, start)

    def add_no_items(self, unbatched: Sequence[Array | None]) -> None:
        assert self.solver
        self.solver.run_once(unbatched)

    def absorb(self, row: int, batch: Shape, arrays: Mapping[str, Array]) -> None:
        other = FormulaLedger(self._bound, batch, self._machine, shard=True, state=arrays[_STATE])
        for node, total in self._totals.items():
            total.absorb(other._totals[node], row)
        for order, counts in other._counts.items():
            self._count(order, Caveats(*counts.tolist()), row * prod(batch[1:]))
        self._stored = arrays

    def close(self, *, masked: bool = False, all_masked: bool = False) -> dict[str, Array]:
        arrays = dict(self._stored) | {_STATE: self.state}
        if solver := self.solver:
            arrays |= solver.once_arrays
            for node in solver.plan.kept:
                arrays[_kept_name(node)] = kept = np.array(solver.once_values[node].items)[0, ...]
                fill_failed([kept], np.array(bool(solver.once_failure)))
            is_empty = not prod(self._bound.batch if self._shard else self._batch)
            if solver.once_failure and (is_empty or all_masked):
                self._failures[solver.once_failure] += 1  # There is no item to take its code.
        if counted := {k: Caveats(*x.tolist()) for k, x in self._counts.items() if x.any()}:
            self._warn(counted, self._batch)
        if not self._shard:
            values = {node: arrays[_kept_name(node)][None] for node in self._plan.kept}
            steps = ReducedSteps(self._plan, self._machine, self._totals, values, masked=masked)
            arrays |= steps.arrays
            for (order, code), count in steps.failures.items():
                self._failures[self._bound.graph.statements[order], code] += count
            for batch, caveats in steps.caveats.items():
                self._warn(caveats, batch)
        return {name: arrays[name] for name in self.arrays}

    def _count(self, order: int, later: Caveats, start: int) -> None:
        counts = self._counts[order]
        counts[...] = Caveats(*counts.tolist()).followed_by(later, start)

    def _warn(self, counted: Mapping[int, Caveats], batch: Shape) -> None:
        """The turns of a loop are counted together."""
        joined: dict[tuple[int, Operation], Caveats] = {}
        for order, own in sorted(counted.items(), key=lambda pair: pair[1].first_doubt):
            key = self._bound.graph.statements[order], self._plan.calls[order].operation
            joined[key] = joined.get(key, Caveats()).followed_by(own, 0)
        for (statement, operation), caveats in sorted(joined.items(), key=lambda pair: pair[0][0]):
            for text in caveats.warnings(operation, batch):
                self.warnings.append(f"{self._bound.statement(statement)}: {with_keywords(text)}")


def _check_room(needed: int, batch: Shape) -> None:
    if prod(batch) > MOST_TERMS:
        raise InputError(f"a reduction takes at most {MOST_TERMS:,} items; give --select")
    if needed > (1 << 24) and needed > (limit := memory_limit()):
        raise InputError(
            f"the reductions need {format_size(needed)} of memory for the batch axes that they "
            f"keep, and there is {format_size(limit)}; give --select, or make the short axis that "
            "is reduced a part of each item"
        )
