"""The CUDA back end: runs a problem's route on a GPU, and gives the host what that leaves over."""

import threading
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from lacli.arrays import Array, Shape
from lacli.backends.base import Block, Solver, clear_doubts
from lacli.backends.cuda_arrays import CudaArray
from lacli.backends.cuda_devices import cuda_errors, native, start_gpu
from lacli.backends.cuda_routes import choose_route, largest_entries
from lacli.backends.reuse import KEPT_FACTORS_SLOT, KeptFactors
from lacli.operations import Caveats, Problem

#: The info of a matrix that the GPU could not finish; `info::retry` in native/core/job.hpp.
INFO_RETRY = -1000
RETRY_STEP = "second attempts at matrices that overflowed, stalled or failed a check on the GPU"
#: Device memory in units of the largest array of one matrix. Too low a guess only costs a retry.
WORKSPACE_FACTOR = {"svd": 20, "eig": 20, "eigh": 12, "eigh_metric": 14, "lstsq": 24}
MOST_AT_ONCE = 1 << 24

#: The shared memory per thread that earlier calls have shown a problem to need.
_arena_bytes: dict[Hashable, int] = {}


class CudaSolver(Solver):
    """Each `solve` has a stream of its own, so one block is copied while another is computed."""

    concurrency = 3

    def __init__(self, problem: Problem, gpu: int, threads: int) -> None:
        super().__init__(problem)
        self.gpu, self.device = gpu, f"cuda:{gpu}"
        self._threads = threads
        self._host: Solver | None = None
        self._turn = threading.Lock()
        self._cancelled = False
        self._retried = 0
        self._runner: Any = None

        memory = start_gpu(gpu)
        self.route, self._missing = choose_route(problem)
        if self.route == "host":
            host = self._host_solver()
            self.granule, self.workspace_bytes = host.granule, host.workspace_bytes
            self.concurrency = host.concurrency
            return
        operation, size = problem.operation, largest_entries(problem) * problem.dtype.itemsize
        self.workspace_bytes = 0
        # A block of threads per matrix needs hundreds of them to fill the GPU.
        self.granule = max(1, min(256, (64 << 20) // size)) if self.route == "batch" else 1
        with cuda_errors():
            self._runner = native().Runner(
                gpu, operation.kernel, operation, problem.dtype.name, self.route
            )
        each = WORKSPACE_FACTOR.get(operation.kernel, 6) * size
        self._runner.chunk = max(1, min(memory // 5 // each, MOST_AT_ONCE))
        shapes = tuple(operand.shape for operand in problem.operands)
        self._kind = (operation, problem.dtype, shapes, tuple(problem.arrays))
        # A thread is quicker to factor a small A again than to fetch its factors.
        self._record_bytes = 0 if self.route == "threads" else KeptFactors(problem).record_bytes
        self._records: CudaArray | None = None
        self._runner.arena_bytes = _arena_bytes.get(self._kind, 0)

    def host_steps(self) -> list[str]:
        return [self._missing] * (self.route == "host") + [RETRY_STEP] * (self._retried > 0)

    def notices(self) -> list[str]:
        if self.route == "host":
            return [f"{self._missing} has no GPU route, and runs on the host"]
        if self._retried:
            count = "1 matrix" if self._retried == 1 else f"{self._retried:,} matrices"
            return [f"{count} needed a second attempt, which ran on the host"]
        return []

    def allocate(self, shape: Shape, dtype: np.dtype[Any]) -> Array:
        with cuda_errors():
            pinned: Array = native().pinned(self.gpu, prod(shape) * dtype.itemsize)
        return pinned.view(dtype).reshape(shape)

    def cancel(self) -> None:
        self._cancelled = True
        for worker in (self._runner, self._host):
            if worker:
                worker.cancel()

    def solve_whole(self, stacks: Sequence[Any]) -> tuple[dict[str, Any], Caveats]:
        """If an input lies on the GPU, so do the results."""
        problem = self.problem
        if all(isinstance(stack, np.ndarray) for stack in stacks):
            return super().solve_whole(stacks)
        if self.route == "host" or 0 in problem.operands[0].shape:
            results, caveats = super().solve_whole(stacks)
            return {key: self._upload(array) for key, array in results.items()}, caveats

        inputs = [
            (
                self._upload(stack).reshape((prod(operand.batch), *operand.shape), problem.dtype),
                problem.broadcast_index(position, 0, problem.count),
            )
            for position, (stack, operand) in enumerate(zip(stacks, problem.operands, strict=True))
        ]
        outputs = {
            key: CudaArray.empty(self.gpu, (problem.count, *item.shape), item.dtype)
            for key, item in problem.outputs.items()
        }
        contradictions, marked = self._run(inputs, outputs)
        caveats = Caveats(contradictions)
        if marked:
            info = np.array(outputs["info"])
            caveats = clear_doubts(info, contradictions)
            outputs["info"].write(0, info)
        if len(problem.batch) != 1:
            outputs = {key: x.reshape(problem.batch + x.shape[1:]) for key, x in outputs.items()}
        return outputs, caveats

    def _upload(self, stack: Array | CudaArray) -> CudaArray:
        if isinstance(stack, CudaArray):
            return stack
        array = CudaArray.empty(self.gpu, stack.shape, stack.dtype.newbyteorder("="))
        array.write(0, stack)
        return array

    def _solve(self, inputs: Sequence[Block], outputs: Mapping[str, Array]) -> int:
        if self.route == "host":
            return self._host_solver()._solve(inputs, outputs)
        return self._run(inputs, outputs)[0]

    def _run(self, inputs: Sequence[Any], outputs: Mapping[str, Any]) -> tuple[int, int]:
        """`_solve` on arrays that are all on the host, or all on the GPU. Returns as `_launch`."""
        slots = [outputs.get(name) for name in self.problem.operation.array_names]
        a, index = inputs[0]
        recalled = [(self._factors(a, slots), index)] if self._record_bytes else []
        contradictions, marked = self._launch([*inputs, *recalled], slots, outputs["info"])
        if marked and not self._cancelled:
            left = np.flatnonzero(np.asarray(outputs["info"]) == INFO_RETRY)
            contradictions += self._retry(inputs, outputs, left) if left.size else 0
        return contradictions, marked

    def _launch(self, inputs: Sequence[Any], slots: Sequence[Any], info: Any) -> tuple[int, int]:
        """Returns how many contradict their triangle, and how many are left over or doubtful."""
        with cuda_errors():
            tally: tuple[int, int] = self._runner.run(
                [(_native(items), index) for items, index in inputs],
                [_native(array) for array in slots],
                _native(info),
                [items.shape[0] for items, _ in inputs],
                isinstance(info, CudaArray),
            )
        _arena_bytes[self._kind] = self._runner.arena_bytes
        return tally

    def _factors(self, a: Array | CudaArray, slots: list[Any]) -> CudaArray:
        """The factors of a broadcast A. Those of the whole of it serve every block."""
        count = a.shape[0]
        whole = count == prod(self.problem.operands[0].batch)
        with self._turn:
            if whole and self._records:
                return self._records
            records = CudaArray.empty(self.gpu, (count, self._record_bytes), np.dtype(np.uint8))
            info = np.empty(count, np.int32)
            unused = [None] * (KEPT_FACTORS_SLOT - len(slots))
            placed = self._upload(info) if isinstance(a, CudaArray) else info
            self._launch([(a, None)], [*slots, *unused, records], placed)
            self._records = records if whole else None
            return records

    def _retry(self, inputs: Sequence[Any], outputs: Mapping[str, Any], left: Array) -> int:
        """Solves the matrices at the positions `left` on the host."""
        stacks = [_take(items, left if index is None else index[left]) for items, index in inputs]
        results = self.problem.empty_outputs(len(left))
        with self._turn:
            self._retried += len(left)
            contradictions = self._host_solver()._solve(list(map(Block, stacks)), results)
        for key, array in outputs.items():
            _put(array, left, results[key])
        return contradictions

    def _host_solver(self) -> Solver:
        from lacli.backends.cpu import CpuSolver

        if self._host is None:
            # Second attempts come a few at a time.
            problem = self.problem if self.route == "host" else replace(self.problem, batch=())
            self._host = CpuSolver(problem, self._threads)
        return self._host


def _native(array: Array | CudaArray | None) -> Any:
    return array.for_kernels() if isinstance(array, CudaArray) else array


def _take(stack: Array | CudaArray, positions: Array) -> Array:
    if not isinstance(stack, CudaArray):
        return np.take(stack, positions, axis=0)
    items = np.empty((len(positions), *stack.shape[1:]), stack.dtype)
    for item, position in zip(items, positions.tolist(), strict=True):
        stack.read(position, item)
    return items


def _put(stack: Array | CudaArray, positions: Array, items: Array) -> None:
    if not isinstance(stack, CudaArray):
        stack[positions] = items
        return
    for item, position in zip(items, positions.tolist(), strict=True):
        stack.write(position, item)
