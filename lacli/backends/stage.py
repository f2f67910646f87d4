"""Runs one stage of a formula on the CPU, and gives LAPACK the items that a route leaves over."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from contextlib import nullcontext
from functools import lru_cache, partial
from math import prod
from typing import Any

import numpy as np
from _lacli import host

from lacli.arrays import Array, Item
from lacli.backends.base import RETRY_BYTES, Block
from lacli.backends.cpu import (
    MOST_THREADS,
    VECTOR_BYTES,
    CpuSolver,
    equip_with_lapack,
    lapack_turn,
    workspace_errors,
)
from lacli.backends.frames import load_frame
from lacli.backends.routes import Machine, Route, choose_route, choose_stage_route
from lacli.formulas.graph import Call, Node, Outcome, Product
from lacli.formulas.listing import PRODUCT, Invocation, Listing, Loops, lone_product
from lacli.formulas.stages import Stage
from lacli.operations import Operation, Problem, bind

#: A thread takes about this many multiplications at a time, in one tile or several.
_CHUNK_WORK = 1_000_000
#: `Incident` of native/core/worker.hpp.
INCIDENT = np.dtype(
    [("item", "i8"), *((x, "i4") for x in ("code", "failed_at", "doubted_at", "contradicted_at"))]
)


def problems_of(stage: Stage, precision: np.dtype[Any]) -> dict[Node, Problem]:
    """Each command and each product of a stage, as if it ran alone."""
    wanted: dict[Node, list[str]] = defaultdict(list)
    for node in stage.nodes:
        if isinstance(node, Outcome):
            wanted[node.operands[0].node].append(node.name)
    problems: dict[Node, Problem] = {}
    for node in stage.nodes:
        dtype = np.dtype(precision.char.upper()) if node.kind == "complex" else precision
        if isinstance(node, Product):
            items = [Item(stage.batch + x.shape, dtype) for x in node.operands]
            problems[node] = bind(PRODUCT, items)
        elif isinstance(node, Call):
            items = [Item(x.node.batch + x.shape, dtype) for x in node.operands]
            problems[node] = bind(node.operation, items, wanted[node])
    return problems


def reuses_factors(node: Node, stage: Stage, problem: Problem, frame: Any) -> bool:
    """Whether the first input of a call is broadcast, and can be factored only once."""
    a = node.operands[0]
    if prod(a.node.batch) >= problem.count or a.node not in stage.sources:
        return False
    return bool(frame.record_bytes(*a.shape, problem.dtype.itemsize))


def factored_by(calls: Sequence[Node], problems: Mapping[Node, Problem]) -> dict[Node, Node]:
    """For each call, the first that has the same factors, as the turns of a loop do."""
    first: dict[Hashable, Node] = {}
    return {x: first.setdefault((x.operands[0], kind_of(problems[x])), x) for x in calls}


def kind_of(problem: Problem) -> Hashable:
    return problem.operation, problem.dtype, tuple(problem.operands), tuple(problem.arrays)


class Compiled:
    """All of a stage that depends only on the machine. Solvers share it."""

    def __init__(
        self, stage: Stage, precision: np.dtype[Any], machine: Machine, second_attempt: bool
    ) -> None:
        self.stage, self.precision = stage, precision
        self.places = {node: k for k, node in enumerate(stage.sources)}
        self.problems = problems_of(stage, precision)
        self.entries = max((prod(x.shape) for x in (*stage.sources, *stage.nodes)), default=1)
        calls = [own for node, own in self.problems.items() if isinstance(node, Call)]
        products = [own for node, own in self.problems.items() if isinstance(node, Product)]
        self.route = choose_stage_route(calls, products, self.entries, machine)
        if second_attempt:
            self.route = Route("per-matrix", machine.isa)
        in_lanes = self.route.name == "lanes"
        self._module = f"lanes_{machine.isa}" if in_lanes else "lapack"
        #: That of each call. They differ in whether their lanes are wide.
        self.routes: dict[Node, Route] = {
            node: choose_route(own, machine) if in_lanes else self.route
            for node, own in self.problems.items()
            if isinstance(node, Call) or node is lone_product(stage)
        }
        self.factored = [
            x
            for x in self.routes
            if not second_attempt
            and reuses_factors(x, stage, self.problems[x], self._frame(self.problems[x].operation))
        ]
        self.factored_by = factored_by(self.factored, self.problems)
        #: About how many multiplications one item takes.
        self.work = sum(own.work for own in self.problems.values())
        self.work += 2 * sum(node.reals for node in (*stage.sources, *stage.nodes)) + 1
        self.listing = Listing(
            stage,
            VECTOR_BYTES[machine.isa] // precision.itemsize if in_lanes else 1,
            precision.itemsize,
            most_items=min(stage.count, _CHUNK_WORK // self.work),
            pairs=any(route.wide for route in self.routes.values()),
            factored=self.factored,
        )
        self.steps = self._native_steps()

    def _frame(self, operation: Operation) -> Any:
        return load_frame(operation, self._module, partial(host.Frame, self._module))

    def _native_steps(self) -> Any:
        steps = host.Steps(host.exported(f"lanes_{self.route.isa}", "formulas"), self.listing)
        for step in self.listing.steps:
            if isinstance(step, Invocation):
                route, dtype = self.routes[step.node], self.problems[step.node].dtype
                frame, options = self._frame(step.operation), step.operation.framed.frame_options()
                steps.add_call(
                    step, frame, options, dtype.char, route.wide, route.name == "threaded"
                )
            elif isinstance(step, Loops):
                by_blas = step.kind == "product" and self._module == "lapack"
                name = f"{step.kernel.replace(' ', '_')}{self.precision.itemsize}"
                steps.add_loops(step, host.exported("lapack", name) if by_blas else 0)
            else:
                steps.add_transfer(step)
        return steps


compiled = lru_cache(256)(Compiled)


class StageSolver(ABC):
    #: As those of a `BlockSolver`.
    granule: int
    workspace_bytes: int
    #: Its route, for --explain.
    description: str

    def __init__(self, stage: Stage, precision: np.dtype[Any], machine: Machine) -> None:
        self.stage, self._precision, self._machine = stage, precision, machine
        #: How many items have needed a second attempt.
        self.retried = 0
        self._fallback: StageSolver | None = None
        #: What else has to hear of `cancel`.
        self._workers: list[Any] = []
        self._cancelled = False

    def cancel(self) -> None:
        self._cancelled = True
        for worker in (self._fallback, *self._workers):
            if worker:
                worker.cancel()

    def run(self, count: int, sources: Sequence[Block], targets: Sequence[Array]) -> Array:
        """Fills the targets, and returns the incidents. What a failed item holds is arbitrary."""
        incidents = self._launch(count, sources, targets)
        if not len(incidents) or not (again := incidents["code"] == host.INFO_RETRY).any():
            return incidents
        found, left = [incidents[~again]], incidents["item"][again]
        self.retried += len(left)
        self._fallback = self._fallback or CpuStageSolver(
            self.stage, self._precision, self._machine, True
        )
        each = sum(target[:1].nbytes for target in targets)
        at_once = max(self._machine.threads, RETRY_BYTES // each)
        for start in range(0, len(left), at_once):
            if self._cancelled:
                break
            places = left[start : start + at_once]
            blocks = [self._take(x, places if at is None else at[places]) for x, at in sources]
            results = [np.empty((len(places), *x.shape[1:]), x.dtype) for x in targets]
            found.append(more := self._fallback.run(len(places), blocks, results))
            more["item"] = places[more["item"]]
            for target, result in zip(targets, results, strict=True):
                target[places] = result
        return np.concatenate(found)

    @abstractmethod
    def _launch(self, count: int, sources: Sequence[Block], targets: Sequence[Array]) -> Array:
        """One attempt at each item."""

    def _take(self, items: Any, places: Array) -> Block:
        """Those items, on the host."""
        return Block(items, places)


class CpuStageSolver(StageSolver):
    def __init__(
        self, stage: Stage, precision: np.dtype[Any], machine: Machine, second_attempt: bool = False
    ) -> None:
        super().__init__(stage, precision, machine)
        self.compiled = own = compiled(stage, precision, machine, second_attempt)
        route, listing = own.route, own.listing
        self._runner = runner = host.FormulaRunner()
        runner.threads = 1 if route.name == "threaded" else min(machine.threads, MOST_THREADS)
        # No more than a thread's share, so that a small batch still uses all of them.
        tiles = min(_CHUNK_WORK // own.work, stage.count // (8 * runner.threads))
        runner.chunk = listing.tile_items * max(1, tiles // listing.tile_items)
        self._uses_lapack = route.name != "lanes" and bool(own.problems)
        if self._uses_lapack:
            count = min(stage.count, machine.threads) if second_attempt else stage.count
            uses_blas = any(x.operation.uses_blas for x in own.problems.values())
            self._tables = equip_with_lapack(runner, route, count * uses_blas, own.work)
        self._factorizers = {
            x: CpuSolver(own.problems[x], own.routes[x], machine.threads)
            for x in dict.fromkeys(own.factored_by.values())
        }
        self._workers = [runner, *self._factorizers.values()]

        self.description = f"on the {route.name} route"
        if route.name == "lanes":
            self.description = f"on the lanes of {route.isa}, {listing.tile_items} items to a tile"
        self.granule = 1 if route.name == "threaded" else listing.tile_items * machine.threads
        of_kernels = (
            x.operation.tuning.cost.cpu_workspace(route.name == "lanes")
            * x.entries
            * x.dtype.itemsize
            for x in own.problems.values()
        )
        lanes = listing.width * (1 + any(x.wide for x in own.routes.values()))
        each = listing.tile_bytes + lanes * max(of_kernels, default=0)
        self.workspace_bytes = each * min(runner.threads, -(-stage.count // listing.tile_items))

    def _launch(self, count: int, sources: Sequence[Block], targets: Sequence[Array]) -> Array:
        own, factors = self.compiled, {}
        for node, factorizer in self._factorizers.items():
            a = node.operands[0]
            items, index = sources[own.places[a.node]]
            factors[node] = Block(factorizer.factors_of(items.reshape(-1, *a.shape)), index)
        blocks = [*sources, *(factors[x] for x in own.factored_by.values())]
        # The loop stores real numbers. Only a frame can store indices itself.
        arrays = [
            x
            if x.dtype.kind in "fc" or (x.dtype.kind == "i" and value.node in own.listing.direct)
            else np.zeros(x.shape, own.precision)
            for x, (value, _) in zip(targets, self.stage.targets, strict=True)
        ]
        turn = lapack_turn(own.route, self._machine.threads) if self._uses_lapack else nullcontext()
        with workspace_errors(self.workspace_bytes), turn:
            incidents = self._runner.run(own.steps, count, blocks, arrays)
        for target, array in zip(targets, arrays, strict=True):
            if array is not target:
                with np.errstate(invalid="ignore"):
                    target[...] = array
        return np.frombuffer(bytearray(incidents), INCIDENT)
