"""What a formula gathers over all of its items, and the steps that follow on reduced values."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import prod

import numpy as np

from lacli.arrays import Array, Item, Shape
from lacli.backends.base import Block
from lacli.backends.formula import WARNED_AT, FormulaSolver, plan_of
from lacli.backends.passes import NOWHERE, PassSolver, Verdicts, fill_failed
from lacli.backends.routes import Machine
from lacli.backends.totals import MOST_TERMS, Total, state_size
from lacli.errors import InputError
from lacli.formats.provenance import INTERNAL, ReducedFailure
from lacli.formulas import INFO_NOT_A_NUMBER, Bound
from lacli.formulas.graph import Constant, Node, Reduction, Written, reduced_batch
from lacli.formulas.stages import plan_pass
from lacli.operations import Caveats, Operation
from lacli.operations.base import INFO_NOT_FINITE, INFO_OVERFLOW
from lacli.operations.problem import broadcast_index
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
            _check_room(8 * _COPIES * sum(sizes), batch)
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
        self._values: dict[Node, Array] = {}
        self._failures: Counter[tuple[int, int]] = Counter()
        self.warnings: list[str] = []

    @property
    def failures(self) -> tuple[ReducedFailure, ...]:
        return tuple(
            ReducedFailure(*cause, count) for cause, count in sorted(self._failures.items())
        )

    def add(self, start: int, arrays: Mapping[str, Array]) -> None:
        """Codes and warnings that are all zero may be left out."""
        if self._totals:
            failed = arrays["info"] != 0 if "info" in arrays and arrays["info"].any() else None
            for node, total in self._totals.items():
                total.add(start, arrays[self._plan.reductions[node]], failed, self._machine)
        if WARNED_AT in arrays and arrays[WARNED_AT].any():
            doubted, contradicted = arrays[WARNED_AT].T.astype(np.int32) - 1
            for order, caveats in _count_caveats(doubted, contradicted).items():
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

    def close(self) -> dict[str, Array]:
        arrays = dict(self._stored) | {_STATE: self.state}
        if solver := self.solver:
            arrays |= solver.once_arrays
            for node in solver.plan.kept:
                arrays[_kept_name(node)] = kept = solver.once_values[node].items[0, ...].copy()
                fill_failed([kept], np.array(solver.once_failed))
        if counted := {k: Caveats(*x.tolist()) for k, x in self._counts.items() if x.any()}:
            self._warn(counted, self._batch)
        if not self._shard:
            self._values = {x: arrays[_kept_name(x)][None] for x in self._plan.kept}
            for node in self._bound.nodes:
                if isinstance(node, Reduction):
                    self._values[node] = self._reduce(node)
            for batch, targets in self._plan.reduced_passes().items():
                found, _ = self._compute(list(targets.values()), batch)
                for name, array in zip(targets, found, strict=True):
                    arrays[name] = array.reshape(batch + array.shape[1:])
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

    def _compute(self, targets: Sequence[Written], batch: Shape) -> tuple[list[Array], Array]:
        """Reduced arrays with these batch axes, and the mask of the places that fail."""
        graph, count = self._bound.graph, prod(batch)
        plan = plan_pass(targets, batch, "reduced")
        blocks = {
            node: Block(self._values[node], broadcast_index(node.batch, batch, 0, count))
            for node in plan.sources
            if not isinstance(node, Constant)
        }
        items = [graph.item(target.value) for target in targets]
        arrays = [np.empty((count, *item.shape), item.dtype) for item in items]
        incidents = PassSolver(plan, graph, self._machine).run(count, blocks, arrays)
        verdicts = Verdicts.of(incidents, count)
        fill_failed(arrays, failed := verdicts.code != 0)
        if incidents:
            causes = np.stack([verdicts.failed_at[failed], verdicts.code[failed]], axis=1)
            for (order, code), times in zip(
                *np.unique(causes, axis=0, return_counts=True), strict=True
            ):
                no_call = code == INFO_OVERFLOW and order not in self._plan.calls
                code = INFO_NOT_A_NUMBER if code == INFO_NOT_FINITE or no_call else int(code)
                self._failures[graph.statements[order], code] += int(times)
            places = (np.where(x == NOWHERE, -1, x) for x in verdicts[2:])
            self._warn(_count_caveats(*places), batch)
        return arrays, failed

    def _reduce(self, node: Reduction) -> Array:
        """That of the items is complete by now. One of reduced values is made here."""
        if not (total := self._totals.get(node)):
            batch = reduced_batch(node, self._batch)
            [terms], failed = self._compute([Written(node.operands[0], node.order)], batch)
            total = Total(node, batch, np.zeros(state_size(node, batch), np.int64))
            total.add(0, terms, failed, self._machine)
        return total.result(self._bound.graph.dtype(node.kind))


def _count_caveats(doubted: Array, contradicted: Array) -> dict[int, Caveats]:
    """By step, from the step at which each item was warned of, or -1."""
    found: dict[int, Caveats] = {}
    doubts = np.unique(doubted, return_index=True, return_counts=True)
    for order, first, count in np.transpose(doubts).tolist():
        found[order] = Caveats(0, count, first)
    for order, count in np.transpose(np.unique(contradicted, return_counts=True)).tolist():
        found[order] = found.get(order, Caveats())._replace(contradictions=count)
    return {order: caveats for order, caveats in found.items() if order >= 0}


def _check_room(needed: int, batch: Shape) -> None:
    if prod(batch) > MOST_TERMS:
        raise InputError(f"a reduction takes at most {MOST_TERMS:,} items; give --select")
    if needed > (1 << 24) and needed > (limit := memory_limit()):
        raise InputError(
            f"the reductions need {format_size(needed)} of memory for the batch axes that they "
            f"keep, and there is {format_size(limit)}; give --select, or make the short axis that "
            "is reduced a part of each item"
        )
