"""What the pipeline and the Python functions ask of a back end."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from _lacli import host

from lacli.arrays import Array, Shape
from lacli.backends.reuse import SavedFactors
from lacli.backends.routes import Route
from lacli.operations import Caveats, Problem
from lacli.operations.base import INFO_NOT_FINITE, INFO_OVERFLOW

#: Second attempts are made in runs whose results have about so many bytes.
RETRY_BYTES = 8 << 20


class Tally(NamedTuple):
    """How many matrices contradict their ignored triangle, and how many have each internal code."""

    contradictions: int
    retries: int
    doubts: int

    def caveats(self, info: Array, keep_code: bool = False) -> Caveats:
        """Gives the doubtful matrices their info 0, unless they keep the internal code."""
        if not self.doubts:
            return Caveats(self.contradictions)
        places = np.flatnonzero(info == host.INFO_DOUBTFUL)
        if not keep_code:
            info[places] = 0
        return Caveats(self.contradictions, places.size, int(places[0]) if places.size else 0)


class Block(NamedTuple):
    """Items of one input, `(items, *shape)`. Matrix i uses item i, or `index[i]` if broadcast."""

    #: A CudaArray, where the data lie on a GPU.
    items: Any
    index: Array | None = None  # type: ignore[assignment]  # Hides tuple.index.


class BlockSolver(ABC):
    """Computes a command or a formula, block by block."""

    #: Where it computes, as the result's `device` attribute records it.
    device: str
    threads: int
    #: Blocks whose count is a multiple of this keep every core busy.
    granule: int
    #: About how much host memory it needs beside the blocks.
    workspace_bytes: int
    #: How many `solve` calls may run at once, from different threads.
    concurrency: int = 1

    def host_steps(self) -> list[str]:
        """What has run on the host in the place of the device, for the result's attributes."""
        return []

    def notices(self) -> list[str]:
        """What the user should know about the route taken so far."""
        return []

    def allocate(self, shape: Shape, dtype: np.dtype[Any]) -> Array:
        """A host buffer of the kind that this back end reads and writes fastest."""
        return np.empty(shape, dtype)

    @abstractmethod
    def solve(
        self, inputs: Sequence[Block], outputs: Mapping[str, Array], start: int = 0
    ) -> Caveats:
        """Fills `outputs`: a C-contiguous `(count, *shape)` array for each name.

        The inputs may have any numeric dtype, and are left as they are. The block begins at the
        flat position `start` of the whole batch.
        """

    def solve_at(
        self, inputs: Sequence[Block], outputs: Mapping[str, Array], start: int, places: Array
    ) -> Caveats:
        """`solve`, where the blocks hold only the items at these ascending places after `start`."""
        return self.solve(inputs, outputs, start) if len(places) else Caveats()

    @abstractmethod
    def cancel(self) -> None:
        """From any thread: makes `solve` return early, now and later, its outputs unfinished."""


class Solver(BlockSolver):
    """Computes one problem."""

    #: The native runner; none if the fallback does all the work.
    _runner: Any = None
    _saved: SavedFactors | None = None
    #: Whether info shows the doubtful matrices by their internal code, in the place of 0.
    marks_doubts = False

    def __init__(self, problem: Problem, route: Route, threads: int) -> None:
        self.problem, self.route, self.threads = problem, route, threads
        #: How many matrices the fallback has had.
        self.retried = 0
        self._fallback: Solver | None = None
        self._fallback_turn = threading.Lock()
        self._cancelled = False

    def solve(
        self, inputs: Sequence[Block], outputs: Mapping[str, Array], start: int = 0
    ) -> Caveats:
        if 0 in self.problem.operands[0].shape:
            for name, array in outputs.items():
                array[...] = self.problem.operation.result_when_empty(name, array.shape[1:])
            return Caveats()
        dtype = self.problem.dtype
        tally = self._solve([Block(cast(items, dtype), index) for items, index in inputs], outputs)
        if any(x.dtype != dtype and not np.can_cast(x.dtype, dtype) for x, _ in inputs):
            self._mark_overflow(inputs, outputs["info"])
        return tally.caveats(outputs["info"], self.marks_doubts)

    def solve_whole(self, stacks: Sequence[Any]) -> tuple[dict[str, Any], Caveats]:
        """`solve` on whole inputs. Returns new arrays with the batch's axes, and its caveats."""
        problem, blocks = self.problem, self._whole_blocks(stacks)
        outputs = problem.empty_outputs(problem.count)
        caveats = self.solve(blocks, outputs)
        shaped = {key: out.reshape(problem.batch + out.shape[1:]) for key, out in outputs.items()}
        return shaped, caveats

    def cancel(self) -> None:
        self._cancelled = True
        for worker in (self._runner, self._fallback):
            if worker:
                worker.cancel()

    def _whole_blocks(self, stacks: Sequence[Any]) -> list[Block]:
        problem = self.problem
        return [
            Block(
                np.asarray(stack).reshape(prod(operand.batch), *operand.shape),
                problem.broadcast_index(position, 0, problem.count),
            )
            for position, (stack, operand) in enumerate(zip(stacks, problem.operands, strict=True))
        ]

    def _solve(self, inputs: Sequence[Block], outputs: Mapping[str, Any]) -> Tally:
        """`solve` on C-contiguous inputs of the problem's dtype. It leaves the code of doubt."""
        if not (self._saved and self._saved.record_bytes):
            return self._attempt(inputs, outputs)
        items, index = inputs[0]
        return self._attempt(inputs, outputs, Block(self.factors_of(items, outputs), index))

    def factors_of(self, a: Any, outputs: Mapping[str, Any] | None = None) -> Any:
        """A record for each of these items of a broadcast A. The outputs only tell the frame which
        arrays will be asked for."""
        assert self._saved
        record_bytes = self._saved.record_bytes

        def factor() -> Any:
            records, info = self._room_for_records(a, record_bytes)
            wanted = outputs or self.problem.empty_outputs(0)
            self._launch([Block(a)], {**wanted, "info": info}, None, records)
            return records

        return self._saved.of(a, factor)

    def _attempt(
        self, inputs: Sequence[Block], outputs: Mapping[str, Any], recalled: Block | None = None
    ) -> Tally:
        """Takes the route, and gives the fallback the matrices that it leaves over."""
        return self._retry(inputs, outputs, self._launch(inputs, outputs, recalled, None))

    def _retry(self, inputs: Sequence[Block], outputs: Mapping[str, Any], first: Tally) -> Tally:
        contradictions, retries, doubts = first
        if not retries:
            return Tally(contradictions, 0, doubts)
        left = np.flatnonzero(np.asarray(outputs["info"]) == host.INFO_RETRY)
        each = sum(item.nbytes for item in self.problem.outputs.values())
        at_once = max(self.threads, RETRY_BYTES // each)
        for start in range(0, len(left), at_once):
            places = left[start : start + at_once]
            blocks = [self._take(x, places if at is None else at[places]) for x, at in inputs]
            results = self.problem.empty_outputs(len(places))
            with self._fallback_turn:
                self._fallback = self._fallback or self._open_fallback()
                if self._cancelled:
                    break
                self.retried += len(places)
                more = self._fallback._attempt(blocks, results)
            contradictions, doubts = contradictions + more.contradictions, doubts + more.doubts
            for name, array in outputs.items():
                self._put(array, places, results[name])
        return Tally(contradictions, 0, doubts)

    @abstractmethod
    def _launch(
        self, inputs: Sequence[Block], outputs: Mapping[str, Any], recalled: Any, saved: Any
    ) -> Tally:
        """Runs the frame once. The records of factors to recall, or to save, may be None."""

    @abstractmethod
    def _open_fallback(self) -> "Solver":
        """What makes the second attempts, on the host."""

    def _slots(self, outputs: Mapping[str, Any]) -> list[Any]:
        return [outputs.get(name) for name in self.problem.operation.array_names]

    def _room_for_records(self, a: Any, record_bytes: int) -> tuple[Any, Any]:
        """A record and an info code for each item of A."""
        return np.zeros((len(a), record_bytes), np.uint8), np.empty(len(a), np.int32)

    def _take(self, items: Any, places: Array) -> Block:
        """Those items, on the host."""
        return Block(items, places)

    def _put(self, array: Any, places: Array, items: Array) -> None:
        array[places] = items

    def _mark_overflow(self, inputs: Sequence[Block], info: Array) -> None:
        """An infinity that only narrowing produced is an overflow, not a bad input."""
        suspects = np.flatnonzero(info == INFO_NOT_FINITE)
        for position, (items, index) in enumerate(inputs):
            if suspects.size:
                read = self.problem.operation.entries_read(position, items.shape[1:])
                entries = items[suspects if index is None else index[suspects]][:, read]
                suspects = suspects[np.isfinite(entries).all(axis=1)]
        info[suspects] = INFO_OVERFLOW


def cast(items: Array, dtype: np.dtype[Any]) -> Array:
    if items.dtype == dtype and items.flags.c_contiguous and items.flags.aligned:
        return items
    with host.DefaultFloatMode(), np.errstate(over="ignore"):
        return np.require(items, dtype, ("C", "A"))
