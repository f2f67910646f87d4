"""The CPU back end: chooses among the lane, per-matrix and threaded paths, and runs one."""

import os
from collections.abc import Mapping, Sequence
from functools import cache
from math import isqrt, prod
from typing import Any

import numpy as np
from _lacli import host

from lacli.arrays import Array
from lacli.backends.base import Block, Solver
from lacli.backends.cores import usable_cores
from lacli.backends.cutoffs import cutoff
from lacli.backends.reuse import KEPT_FACTORS_SLOT, KeptFactors
from lacli.errors import InputError, MachineError
from lacli.operations import Problem

VECTOR_BYTES = {"avx512": 64, "avx2": 32, "baseline": 16}
#: From this order on, one LAPACK call can use several cores; from the next, it is best at it.
THREADED_FROM = 256
ALWAYS_THREADED_FROM = 2048
#: More threads than any machine has cores would only use up its processes.
MOST_THREADS = 4096
#: A thread takes about this many multiplications at a time: tens of microseconds.
CHUNK_WORK = 100_000
#: Workspace in units of the largest array of one matrix; divide and conquer needs the most.
WORKSPACE_FACTOR = {"svd": 7, "eig": 5, "eigh": 4, "eigh_metric": 5, "lstsq": 9, "inv": 3}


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


def lapack_pointers() -> dict[str, int]:
    from lacli.backends import lapack

    return lapack.lapack_pointers()


@cache
def _own_routines(isa: str) -> dict[str, int]:
    names = (f"{letter}trsm_panels" for letter in "sdcz")
    return {name: host.exported(f"lanes_{isa}", name) for name in names}


class CpuSolver(Solver):
    """The lane and per-matrix paths depend on operation, dtype and shape alone, so that a matrix
    gives the same bits in any batch."""

    device = "cpu"

    def __init__(self, problem: Problem, threads: int) -> None:
        super().__init__(problem)
        self.threads = threads
        self._cancelled = False
        self._lanes: Any = None
        self._lapack: Any = None

        name, isa = problem.operation.kernel, chosen_isa()
        items = [prod(operand.shape) for operand in problem.operands]
        entries = max(*items, *(prod(item.shape) for item in problem.arrays.values()), 1)
        # What decides is whether the lanes' matrices fit in the cache, so area counts as order².
        order = isqrt(entries - 1) + 1
        self._work = entries * (min(problem.operands[0].shape) + 16)
        limits = cutoff(name, problem.dtype, isa)
        if order <= limits.lanes and not problem.operation.needs_lapack:
            self.path = "lanes"
            wide = order <= limits.wide and isa != "baseline"
            width = VECTOR_BYTES[isa] * (1 + wide) // problem.real_dtype.itemsize
            self._lanes = self._runner(f"lanes_{isa}", width)
            self._lanes.wide = wide
            self.granule = width * threads
        else:
            few = 2 * problem.count <= threads or order >= ALWAYS_THREADED_FROM
            self.path = (
                "threaded"
                if few and order >= THREADED_FROM and problem.operation.uses_blas
                else "per-matrix"
            )
            self.granule = 1 if self.path == "threaded" else threads
            self._load_lapack()
        at_once = self.granule if self._lanes else min(self.granule, problem.count)
        factor = WORKSPACE_FACTOR.get(name, 2)
        self._kept = KeptFactors(problem)
        self.workspace_bytes = at_once * factor * entries * problem.dtype.itemsize
        self.workspace_bytes += self._kept.record_bytes

    def cancel(self) -> None:
        self._cancelled = True
        for runner in (self._lanes, self._lapack):
            if runner:
                runner.cancel()

    def _solve(self, inputs: Sequence[Block], outputs: Mapping[str, Array]) -> int:
        slots = [outputs.get(name) for name in self.problem.operation.array_names]
        try:
            recalled = [self._factors(inputs[0], slots)] if self._kept.pays else []
            contradictions, retries = self._run([*inputs, *recalled], slots, outputs["info"])
            if retries:
                contradictions += self._run_lapack(list(inputs), slots, outputs["info"])
        except MemoryError:
            raise MachineError(
                f"out of memory for about {self.workspace_bytes:,} bytes of workspace; "
                "free some memory, or give fewer --threads"
            ) from None
        return int(contradictions)

    def _run(self, *arguments: Any) -> tuple[int, int]:
        """Returns how many matrices contradict their triangle, and how many the lanes gave up."""
        return self._lanes.run(*arguments) if self._lanes else (self._run_lapack(*arguments), 0)

    def _factors(self, a: Block, slots: list[Array | None]) -> Block:
        """The slots only tell the kernel which arrays will be asked for."""

        def factor(records: Array) -> None:
            unused = [None] * (KEPT_FACTORS_SLOT - len(slots))
            self._run([Block(a.items)], [*slots, *unused, records], np.empty(len(records), "i4"))

        return Block(self._kept.of(a.items, factor), a.index)

    def _runner(self, module: str, width: int) -> Any:
        operation = self.problem.operation
        runner = host.Runner(module, operation.kernel, operation, self.problem.dtype.name)
        runner.threads = min(self.threads, MOST_THREADS)
        runner.chunk = width * max(1, CHUNK_WORK // self._work)
        return runner

    def _load_lapack(self) -> None:
        from lacli.backends import lapack

        # The runner only points at the libraries, so they are kept here.
        self._libraries = [lapack.library(lapack_pointers())]
        runner = self._runner("lapack", 1)
        runner.retries_only = self.path == "lanes"
        if self.path == "threaded":
            runner.threads, runner.in_place = 1, True
        if self.problem.operation.uses_blas and self.problem.count:
            wanted = min(runner.threads, self.problem.count)
            work = self._work * self.problem.count if self.path == "per-matrix" else 0
            granted, copies = lapack.provide_for(wanted, work)
            self._libraries += copies
            if granted < wanted:
                runner.threads = granted
        runner.prepare_thread = lapack.thread_preparation()
        runner.libraries = self._libraries
        runner.own_routines = _own_routines(chosen_isa())
        self._lapack = runner

    def _run_lapack(self, *arguments: Any) -> int:
        from lacli.backends import lapack

        if self._lapack is None:
            self._load_lapack()
        if self._cancelled:
            return 0
        # OpenBLAS's threads spin while they wait for each other, so each needs a core.
        threads = min(self.threads, usable_cores()) if self.path == "threaded" else 1
        with lapack.blas_threads(threads):
            return int(self._lapack.run(*arguments)[0])
