"""The CUDA back end: runs a problem's route on a GPU, and gives the host what that leaves over."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from lacli.arrays import Array, Shape
from lacli.backends.base import Block, Solver, Tally
from lacli.backends.cpu import CpuSolver, chosen_isa, open_fallback
from lacli.backends.cuda_arrays import CudaArray
from lacli.backends.cuda_devices import cuda_errors, native, start_gpu
from lacli.backends.frames import load_frame
from lacli.backends.reuse import SavedFactors
from lacli.backends.routes import Machine, Route, choose_route
from lacli.operations import Caveats, Operation, Problem
from lacli.wording import matrices

RETRY_STEP = "second attempts at matrices that overflowed, stalled or failed a check on the GPU"
MOST_AT_ONCE = 1 << 24

#: The shared memory per matrix that earlier calls have shown a problem to need.
_arena_bytes: dict[Hashable, int] = {}


def gpu_frame(operation: Operation) -> Any:
    with cuda_errors():
        return load_frame(operation, "cuda", native().Frame)


def open_runner(problem: Problem, route: Route, gpu: int) -> Any:
    operation = problem.operation
    frame, options = gpu_frame(operation), operation.framed.frame_options()
    with cuda_errors():
        runner = native().Runner(gpu, frame, options, problem.dtype.char, route.name)
    # Too low a guess only costs a second start with fewer matrices.
    each = operation.tuning.cost.workspace[1] * problem.entries * problem.dtype.itemsize
    runner.chunk = max(1, min(start_gpu(gpu) // 5 // each, MOST_AT_ONCE))
    return runner


def granule_of(item_bytes: int) -> int:
    """A block of threads per matrix needs hundreds of them to fill the GPU."""
    return max(1, min(256, (64 << 20) // item_bytes))


def pinned(gpu: int, shape: Shape, dtype: np.dtype[Any]) -> Array:
    with cuda_errors():
        memory: Array = native().pinned(gpu, prod(shape) * dtype.itemsize)
    return memory.view(dtype).reshape(shape)


def resident_caveats(tally: Tally, info: CudaArray, keep_code: bool = False) -> Caveats:
    """`Tally.caveats`, for an info on the GPU."""
    if not tally.doubts:
        return Caveats(tally.contradictions)
    with cuda_errors():
        return Caveats(tally.contradictions, tally.doubts, info.native.settle_doubts(keep_code))


class CudaSolver(Solver):
    """Each `solve` has a stream of its own, so one block is copied while another is computed."""

    concurrency = 3

    def __init__(self, problem: Problem, route: Route, threads: int, gpu: int) -> None:
        super().__init__(problem, route, threads)
        self.gpu, self.device = gpu, f"cuda:{gpu}"
        start_gpu(gpu)
        if route.host_step:
            self._fallback = host = CpuSolver(problem, route, threads)
            self.granule, self.workspace_bytes = host.granule, host.workspace_bytes
            self.concurrency = host.concurrency
            return
        operation, size = problem.operation, problem.entries * problem.dtype.itemsize
        self.workspace_bytes = 0
        self.granule = granule_of(size) if route.name in ("squads", "batch") else 1
        self._runner = open_runner(problem, route, gpu)
        shapes = tuple(operand.shape for operand in problem.operands)
        self._kind = (operation, route, problem.dtype, shapes, tuple(problem.arrays))
        self._runner.arena_bytes = _arena_bytes.get(self._kind, 0)
        if route.name != "threads":
            self._saved = SavedFactors(problem, gpu_frame(operation))

    def host_steps(self) -> list[str]:
        return [self.route.host_step] if self.route.host_step else [RETRY_STEP] * (self.retried > 0)

    def notices(self) -> list[str]:
        if self.route.host_step:
            return [f"{self.route.host_step} has no GPU route, and runs on the host"]
        if self.retried:
            return [f"{matrices(self.retried)} needed a second attempt, which ran on the host"]
        return []

    def allocate(self, shape: Shape, dtype: np.dtype[Any]) -> Array:
        return pinned(self.gpu, shape, dtype)

    def solve_whole(self, stacks: Sequence[Any]) -> tuple[dict[str, Any], Caveats]:
        """If an input lies on the GPU, so do the results."""
        problem = self.problem
        if all(isinstance(stack, np.ndarray) for stack in stacks):
            return super().solve_whole(stacks)
        if self.route.host_step or 0 in problem.operands[0].shape:
            results, caveats = super().solve_whole(stacks)
            return {key: self._upload(array) for key, array in results.items()}, caveats

        outputs = {
            key: CudaArray.empty(self.gpu, (problem.count, *item.shape), item.dtype)
            for key, item in problem.outputs.items()
        }
        return self._shaped(outputs, self._solve(self._resident_blocks(stacks), outputs))

    def settle(
        self, stacks: Sequence[CudaArray], found: Mapping[str, CudaArray], tally: Tally
    ) -> tuple[dict[str, Any], Caveats]:
        """Finishes `solve_whole`, whose first attempt another runner has made."""
        problem = self.problem
        outputs = {
            key: found[key].reshape((problem.count, *item.shape))
            for key, item in problem.outputs.items()
        }
        return self._shaped(outputs, self._retry(self._resident_blocks(stacks), outputs, tally))

    def _resident_blocks(self, stacks: Sequence[Any]) -> list[Block]:
        problem = self.problem
        return [
            Block(
                self._upload(stack).reshape((prod(operand.batch), *operand.shape), problem.dtype),
                problem.broadcast_index(position, 0, problem.count),
            )
            for position, (stack, operand) in enumerate(zip(stacks, problem.operands, strict=True))
        ]

    def _shaped(self, outputs: dict[str, Any], tally: Tally) -> tuple[dict[str, Any], Caveats]:
        """With the batch's axes, and without the code of doubt."""
        problem = self.problem
        caveats = resident_caveats(tally, outputs["info"], self.marks_doubts)
        if len(problem.batch) != 1:
            outputs = {key: x.reshape(problem.batch + x.shape[1:]) for key, x in outputs.items()}
        return outputs, caveats

    def _upload(self, stack: Array | CudaArray) -> CudaArray:
        if isinstance(stack, CudaArray):
            return stack
        array = CudaArray.empty(self.gpu, stack.shape, stack.dtype.newbyteorder("="))
        array.write(0, stack)
        return array

    def _solve(self, inputs: Sequence[Block], outputs: Mapping[str, Any]) -> Tally:
        """The arrays are all on the host, or all on the GPU."""
        if self._fallback and self.route.host_step:
            return self._fallback._solve(inputs, outputs)
        return super()._solve(inputs, outputs)

    def _launch(
        self, inputs: Sequence[Block], outputs: Mapping[str, Any], recalled: Any, saved: Any
    ) -> Tally:
        with cuda_errors():
            counts = self._runner.run(
                [(_native(items), index) for items, index in inputs],
                [_native(array) for array in self._slots(outputs)],
                _native(outputs["info"]),
                recalled and (_native(recalled.items), recalled.index),
                _native(saved),
                isinstance(outputs["info"], CudaArray),
            )
        _arena_bytes[self._kind] = self._runner.arena_bytes
        return Tally(*counts)

    def _open_fallback(self) -> Solver:
        alone = choose_route(replace(self.problem, batch=()), Machine(chosen_isa(), self.threads))
        return open_fallback(self.problem, alone, self.threads)

    def _room_for_records(self, a: Any, record_bytes: int) -> tuple[Any, Any]:
        records = CudaArray.empty(self.gpu, (a.shape[0], record_bytes), np.dtype(np.uint8))
        info = np.empty(a.shape[0], np.int32)
        return records, self._upload(info) if isinstance(a, CudaArray) else info

    def _take(self, items: Any, places: Array) -> Block:
        if not isinstance(items, CudaArray):
            return super()._take(items, places)
        taken = np.empty((len(places), *items.shape[1:]), items.dtype)
        for item, place in zip(taken, places.tolist(), strict=True):
            items.read(place, item)
        return Block(taken)

    def _put(self, array: Any, places: Array, items: Array) -> None:
        if not isinstance(array, CudaArray):
            return super()._put(array, places, items)
        for item, place in zip(items, places.tolist(), strict=True):
            array.write(place, item)


def _native(array: Array | CudaArray | None) -> Any:
    return array.for_kernels() if isinstance(array, CudaArray) else array
