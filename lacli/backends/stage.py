"""Runs one stage of a formula on the CPU, and gives LAPACK the items that the lanes leave over."""

from collections import defaultdict
from collections.abc import Sequence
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


class Compiled:
    """All of a stage that depends only on the machine. Solvers share it."""

    def __init__(
        self, stage: Stage, precision: np.dtype[Any], machine: Machine, second_attempt: bool
    ) -> None:
        self.stage, self.precision = stage, precision
        wanted: dict[Node, list[str]] = defaultdict(list)
        for node in stage.nodes:
            if isinstance(node, Outcome):
                wanted[node.operands[0].node].append(node.name)
        self.places = {node: k for k, node in enumerate(stage.sources)}
        self.problems: dict[Node, Problem] = {
            x: self._problem(x, wanted[x]) for x in stage.nodes if isinstance(x, Call | Product)
        }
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
        #: The calls whose first input is broadcast, and is factored only once.
        self.factored = [x for x in self.routes if not second_attempt and self._reuses_factors(x)]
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

    def _problem(self, node: Call | Product, wanted: list[str]) -> Problem:
        dtype = np.dtype(self.precision.char.upper()) if node.kind == "complex" else self.precision
        if isinstance(node, Product):
            return bind(PRODUCT, [Item(self.stage.batch + x.shape, dtype) for x in node.operands])
        operands = [Item(x.node.batch + x.shape, dtype) for x in node.operands]
        return bind(node.operation, operands, wanted)

    def _frame(self, operation: Operation) -> Any:
        return load_frame(operation, self._module, partial(host.Frame, self._module))

    def _reuses_factors(self, node: Node) -> bool:
        problem, a = self.problems[node], node.operands[0]
        if a.node not in self.places or prod(a.node.batch) >= problem.count:
            return False
        return bool(self._frame(problem.operation).record_bytes(*a.shape, problem.dtype.itemsize))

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


class StageSolver:
    def __init__(
        self, stage: Stage, precision: np.dtype[Any], machine: Machine, second_attempt: bool = False
    ) -> None:
        self.compiled = own = compiled(stage, precision, machine, second_attempt)
        self.stage, self._machine = stage, machine
        self._fallback: StageSolver | None = None
        self._cancelled = False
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
        self._factorizers = [
            CpuSolver(own.problems[x], own.routes[x], machine.threads) for x in own.factored
        ]

        self.granule = 1 if route.name == "threaded" else listing.tile_items * machine.threads
        of_kernels = (
            x.operation.tuning.cost.workspace[0] * x.entries * x.dtype.itemsize
            for x in own.problems.values()
        )
        lanes = listing.width * (1 + any(x.wide for x in own.routes.values()))
        each = listing.tile_bytes + lanes * max(of_kernels, default=0)
        self.workspace_bytes = each * min(runner.threads, -(-stage.count // listing.tile_items))

    def cancel(self) -> None:
        self._cancelled = True
        for worker in (self._runner, self._fallback, *self._factorizers):
            if worker:
                worker.cancel()

    def run(self, count: int, sources: Sequence[Block], targets: Sequence[Array]) -> Array:
        """Fills the targets, and returns the incidents. What a failed item holds is arbitrary."""
        incidents = self._launch(count, sources, targets)
        again = incidents["code"] == host.INFO_RETRY
        if not again.any():
            return incidents
        own, found, left = self.compiled, [incidents[~again]], incidents["item"][again]
        self._fallback = self._fallback or StageSolver(
            self.stage, own.precision, self._machine, True
        )
        each = sum(target[0].nbytes for target in targets)
        at_once = max(self._machine.threads, RETRY_BYTES // each)
        for start in range(0, len(left), at_once):
            if self._cancelled:
                break
            places = left[start : start + at_once]
            blocks = [Block(x, places if index is None else index[places]) for x, index in sources]
            results = [np.empty((len(places), *x.shape[1:]), x.dtype) for x in targets]
            found.append(more := self._fallback.run(len(places), blocks, results))
            more["item"] = places[more["item"]]
            for target, result in zip(targets, results, strict=True):
                target[places] = result
        return np.concatenate(found)

    def _launch(self, count: int, sources: Sequence[Block], targets: Sequence[Array]) -> Array:
        own, blocks = self.compiled, list(sources)
        for node, factorizer in zip(own.factored, self._factorizers, strict=True):
            a = node.operands[0]
            items, index = sources[own.places[a.node]]
            blocks.append(Block(factorizer.factors_of(items.reshape(-1, *a.shape)), index))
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
