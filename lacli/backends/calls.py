"""Problems that are prepared once, and then computed on whole arrays in one native step.

Binding a problem and opening its solver take as long as NumPy needs for twenty small matrices.
"""

from collections.abc import Hashable, Sequence
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from _lacli import host

from lacli.arrays import Array
from lacli.backends.base import Block, Tally, cast
from lacli.backends.cores import usable_cores
from lacli.backends.cpu import MOST_THREADS, CpuSolver, lapack_turn, no_workspace
from lacli.backends.routes import Route
from lacli.operations import Caveats, Problem
from lacli.operations.tuning import Tuning

#: How many prepared problems a cache holds, at a few kilobytes each.
MOST_PREPARED = 1024
#: Above so much work, inputs that broadcast are left to a solver, which factors each A once.
BROADCAST_WORK = 1_000_000
#: The same above this count, if the call would have to keep an index of the items.
MOST_INDEXED = 1024
#: If one of so few matrices needs LAPACK, picking it out takes longer than giving it all of them.
FEW = 4

_NO_CAVEATS = Caveats()
_environment_version = host.EnvironmentWatch(["LACLI_ISA", "LACLI_DEVICE"]).version


def circumstances() -> Hashable:
    """What decides a route beside the problem, for the key of a cache. Whoever measures or tests
    one route replaces the cutoffs."""
    return _environment_version(), Tuning.cutoff, Tuning.gpu_cutoff


class Call(CpuSolver):
    """It keeps nothing from one `compute` to the next, so threads may share it.

    In lanes it gives a solver's bits. With one thread it takes no turn at LAPACK, so another caller
    may lend it threads, which change the last bits.
    """

    _runner_kind = host.Call

    def __init__(
        self,
        problem: Problem,
        route: Route,
        dtypes: Sequence[np.dtype[Any]],
        chunk: int | None = None,
        lapack_threads: int = 1,
    ) -> None:
        """`dtypes` are those of the inputs. A thread takes `chunk` matrices at a time."""
        super().__init__(problem, route, lapack_threads)
        call, count, self._dtypes = self._runner, problem.count, dtypes
        call.chunk = chunk or call.chunk
        #: Whether it is one step on the calling thread.
        self.is_brief: bool = count <= call.chunk and lapack_threads == 1
        self._shares_lanes = route.name == "lanes" and not self.is_brief
        self._run_whole = call.run_whole if lapack_threads == 1 else self._run_in_turn
        if route.name != "lanes" and lapack_threads == 1:
            from lacli.backends import lapack

            call.blas_threads = lapack.thread_count()
        for position, (batch, shape) in enumerate(problem.operands):
            index = problem.broadcast_index(position, 0, count) if prod(batch) > 1 else None
            rows, columns = (*shape, 1)[:2]
            call.add_input(prod(batch), rows, columns, index, dtypes[position] != problem.dtype)
        for name, item in problem.arrays.items():
            slot = problem.operation.array_names.index(name)
            call.add_output(slot, problem.batch + item.shape, item.dtype, item.nbytes)
        call.set_batch(problem.batch, problem.outputs["info"].dtype)

    @staticmethod
    def suits(problem: Problem) -> bool:
        count, items = problem.count, [prod(operand.batch) for operand in problem.operands]
        if not count or any(0 in operand.shape for operand in problem.operands):
            return False
        if items[0] < count and count * problem.work > BROADCAST_WORK:
            return False
        return count <= MOST_INDEXED or all(each in (1, count) for each in items)

    def report_only_trouble(self) -> None:
        """From now on, info marks the doubtful matrices, and may be None if it is all 0; caveats
        count nothing. A second attempt may change the last bits of a matrix's neighbours."""
        self.marks_doubts, self._runner.needs_info = True, False

    def compute(
        self, arrays: tuple[Array, ...], threads: int | None
    ) -> tuple[list[Array], Caveats | None]:
        """The problem's outputs in their order, and caveats unless all is well with every matrix.

        `threads` is for lanes and second attempts. Without it, they take all cores.
        """
        try:
            among = min(threads or usable_cores(), MOST_THREADS) if self._shares_lanes else 1
            outputs = self._run_whole(arrays, among)
        except MemoryError as error:
            if type(error) is not MemoryError:
                raise  # NumPy's, which names the array that it had no room for.
            raise no_workspace(self.workspace_bytes * among) from None
        tally = outputs.pop()
        if tally is None:
            return outputs, None
        contradictions, retries, doubts = tally
        if retries or (not self.marks_doubts and (contradictions or doubts)):
            return outputs, self._settle(arrays, outputs, Tally(*tally), threads)
        return outputs, _NO_CAVEATS

    def _run_in_turn(self, arrays: tuple[Array, ...], _: int) -> Any:
        with lapack_turn(self.route, self.threads):
            return self._runner.run_whole(arrays, self._runner.threads)

    @cached_property
    def _in_lapack(self) -> "Call":
        call = Call(self.problem, Route("per-matrix", self.route.isa), self._dtypes, FEW)
        call.report_only_trouble()
        return call

    def _settle(
        self, arrays: tuple[Array, ...], outputs: list[Array], tally: Tally, threads: int | None
    ) -> Caveats | None:
        problem = self.problem
        if tally.retries and self.marks_doubts and problem.count <= FEW:
            outputs[:], caveats = self._in_lapack.compute(arrays, 1)
            return caveats
        if tally.retries:
            flat = {
                name: array.reshape(problem.count, *item.shape)
                for (name, item), array in zip(problem.outputs.items(), outputs, strict=True)
            }
            blocks = [Block(cast(x, problem.dtype), at) for x, at in self._whole_blocks(arrays)]
            solver = CpuSolver(problem, self.route, threads or usable_cores())
            tally = solver._retry(blocks, flat, tally)
        return tally.caveats(outputs[-1].reshape(-1), self.marks_doubts)
