"""Problems on a GPU that are prepared once, as those of calls.py are for the CPU."""

from collections.abc import Sequence
from math import prod
from typing import Any

from lacli.backends.base import Tally
from lacli.backends.cuda import CudaSolver, open_runner, resident_caveats
from lacli.backends.cuda_arrays import DLPACK_TYPES, CudaArray
from lacli.backends.cuda_devices import cuda_errors, native
from lacli.backends.routes import Route
from lacli.operations import Caveats, Problem


class CudaCall:
    """For inputs that all lie on the GPU. Threads may share it."""

    def __init__(self, problem: Problem, route: Route, threads: int, gpu: int) -> None:
        self._arguments, self._names = (problem, route, threads, gpu), tuple(problem.outputs)
        self._layouts = [(problem.batch + x.shape, x.dtype, gpu) for x in problem.outputs.values()]
        self._call = call = native().Call(gpu, open_runner(problem, route, gpu), problem.batch)
        for batch, shape in problem.operands:
            call.add_input(prod(batch), *(*shape, 1)[:2], DLPACK_TYPES[problem.dtype])
        for name, item in problem.arrays.items():
            slot = problem.operation.array_names.index(name)
            call.add_output(slot, problem.batch + item.shape, DLPACK_TYPES[item.dtype], item.nbytes)

    @staticmethod
    def suits(problem: Problem) -> bool:
        """An A that is broadcast is left to a solver, which factors it once."""
        count, items = problem.count, [prod(operand.batch) for operand in problem.operands]
        if not count or any(0 in operand.shape for operand in problem.operands):
            return False
        return items[0] == count and all(each in (1, count) for each in items)

    def compute(
        self, arrays: Sequence[CudaArray]
    ) -> tuple[dict[str, Any], Caveats | None, list[str]]:
        """The outputs, caveats unless all is well with every matrix, and a solver's notices."""
        with cuda_errors():
            *found, counts = self._call.run_whole([array.native for array in arrays])
        outputs = dict(zip(self._names, map(CudaArray, found, self._layouts), strict=True))
        if not any(counts):
            return outputs, None, []
        if not (tally := Tally(*counts)).retries:
            return outputs, resident_caveats(tally, outputs["info"]), []
        solver = CudaSolver(*self._arguments)
        return *solver.settle(arrays, outputs, tally), solver.notices()
