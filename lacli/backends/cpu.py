"""The CPU back end: runs the lane, per-matrix or threaded route."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import cache, partial
from typing import Any

from _lacli import host

from lacli.backends.base import Block, Solver, Tally
from lacli.backends.cores import usable_cores
from lacli.backends.frames import load_frame
from lacli.backends.reuse import SavedFactors
from lacli.backends.routes import Route
from lacli.errors import InputError, MachineError
from lacli.operations import Problem

VECTOR_BYTES = {"avx512": 64, "avx2": 32, "baseline": 16}
#: More threads than any machine has cores would only use up its processes.
MOST_THREADS = 4096
#: A thread takes about this many multiplications at a time: tens of microseconds.
CHUNK_WORK = 100_000


@cache
def supported_isas() -> tuple[str, ...]:
    """The instruction sets of this machine, best first."""
    return tuple(host.supported_isas())


def chosen_isa() -> str:
    """The best instruction set that LACLI_ISA allows."""
    cap = os.environ.get("LACLI_ISA") or "avx512"
    if cap not in VECTOR_BYTES:
        raise InputError(f"LACLI_ISA is one of baseline, avx2, avx512, not {cap!r}")
    return next(isa for isa in supported_isas() if VECTOR_BYTES[isa] <= VECTOR_BYTES[cap])


@cache
def _own_routines(isa: str) -> dict[str, int]:
    names = (f"{letter}trsm_panels" for letter in "sdcz")
    return {name: host.exported(f"lanes_{isa}", name) for name in names}


def equip_with_lapack(runner: Any, route: Route, count: int, work: int) -> list[Any]:
    """For `count` items that call BLAS, of so much work each. The runner only points at the tables
    of routines, so they are returned to be held."""
    from lacli.backends import lapack

    tables = [lapack.routine_table()]
    if count:
        wanted = min(runner.threads, count)
        granted, copies = lapack.provide_for(wanted, work * count * (route.name == "per-matrix"))
        tables += copies
        if granted < wanted:
            runner.threads = granted
    runner.prepare_thread = lapack.thread_preparation()
    runner.libraries = tables
    runner.own_routines = _own_routines(route.isa)
    return tables


def lapack_turn(route: Route, threads: int) -> AbstractContextManager[None]:
    from lacli.backends import lapack

    # OpenBLAS's threads spin while they wait for each other, so each needs a core.
    return lapack.blas_threads(min(threads, usable_cores()) if route.name == "threaded" else 1)


@contextmanager
def workspace_errors(size: int) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise no_workspace(size) from None


def no_workspace(size: int) -> MachineError:
    return MachineError(
        f"out of memory for about {size:,} bytes of workspace; "
        "free some memory, or give fewer --threads"
    )


def lane_count(problem: Problem, route: Route) -> int:
    """How many matrices the route computes at once on one thread."""
    if route.name != "lanes":
        return 1
    return VECTOR_BYTES[route.isa] * (1 + route.wide) // problem.real_dtype.itemsize


def open_fallback(problem: Problem, route: Route, threads: int) -> Solver:
    """A solver for the second attempts at a problem, which come a few at a time."""
    return CpuSolver(replace(problem, batch=(min(threads, problem.count),)), route, threads)


class CpuSolver(Solver):
    device = "cpu"
    _runner_kind = host.Runner

    def __init__(self, problem: Problem, route: Route, threads: int) -> None:
        super().__init__(problem, route, threads)
        operation, in_lanes = problem.operation, route.name == "lanes"
        module = f"lanes_{route.isa}" if in_lanes else "lapack"
        frame = load_frame(operation, module, partial(host.Frame, module))
        width, options = lane_count(problem, route), operation.framed.frame_options()

        self._runner = self._runner_kind(frame, options, problem.dtype.char)
        self._runner.wide, self._runner.in_place = route.wide, route.name == "threaded"
        self._runner.threads = 1 if route.name == "threaded" else min(threads, MOST_THREADS)
        self._runner.chunk = width * max(1, CHUNK_WORK // problem.work)
        if not in_lanes:
            count = problem.count * operation.uses_blas
            self._tables = equip_with_lapack(self._runner, route, count, problem.work)

        self._saved = SavedFactors(problem, frame)
        self.granule = 1 if route.name == "threaded" else width * threads
        at_once = self.granule if in_lanes else min(self.granule, problem.count)
        arrays = operation.tuning.cost.cpu_workspace(in_lanes)
        each = arrays * problem.entries * problem.dtype.itemsize
        self.workspace_bytes = at_once * each + self._saved.record_bytes

    def _open_fallback(self) -> Solver:
        return open_fallback(self.problem, Route("per-matrix", self.route.isa), self.threads)

    def _launch(
        self, inputs: Sequence[Block], outputs: Mapping[str, Any], recalled: Any, saved: Any
    ) -> Tally:
        arguments = list(inputs), self._slots(outputs), outputs["info"], recalled, saved
        turn = (
            nullcontext() if self.route.name == "lanes" else lapack_turn(self.route, self.threads)
        )
        with workspace_errors(self.workspace_bytes), turn:
            return Tally(*self._runner.run(*arguments))
