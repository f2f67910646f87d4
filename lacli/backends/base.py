"""What the pipeline and the Python functions ask of a back end."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from _lacli import host

from lacli.arrays import Array, Shape
from lacli.operations import Caveats, Problem
from lacli.operations.base import INFO_NOT_FINITE, INFO_OVERFLOW

#: `info::doubtful` in native/core/job.hpp.
INFO_DOUBTFUL = -1001


def clear_doubts(info: Array, contradictions: int) -> Caveats:
    """Counts the matrices that the kernel has marked as doubtful, and gives them their info 0."""
    if not np.count_nonzero(info):
        return Caveats(contradictions)
    doubts = np.flatnonzero(info == INFO_DOUBTFUL)
    info[doubts] = 0
    return Caveats(contradictions, doubts.size, int(doubts[0]) if doubts.size else 0)


class Block(NamedTuple):
    """Items of one input, `(items, *shape)`. Matrix i uses item i, or `index[i]` if broadcast."""

    items: Array
    index: Array | None = None  # type: ignore[assignment]  # Hides tuple.index.


class Solver(ABC):
    """Computes one problem, block by block."""

    #: Where it computes, as the result's `device` attribute records it.
    device: str
    #: Blocks whose count is a multiple of this keep every core busy.
    granule: int
    #: About how much host memory it needs beside the blocks.
    workspace_bytes: int
    #: How many `solve` calls may run at once, from different threads.
    concurrency: int = 1

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def host_steps(self) -> list[str]:
        """What has run on the host in the place of the device, for the result's attributes."""
        return []

    def notices(self) -> list[str]:
        """What the user should know about the route taken so far."""
        return []

    def allocate(self, shape: Shape, dtype: np.dtype[Any]) -> Array:
        """A host buffer of the kind that this back end reads and writes fastest."""
        return np.empty(shape, dtype)

    def solve(self, inputs: Sequence[Block], outputs: Mapping[str, Array]) -> Caveats:
        """Fills `outputs`: a C-contiguous `(count, *shape)` array for each of `problem.outputs`.

        The inputs may have any numeric dtype, and are left as they are.
        """
        if 0 in self.problem.operands[0].shape:
            for name, array in outputs.items():
                array[...] = self.problem.operation.result_when_empty(name, array.shape[1:])
            return Caveats()
        dtype = self.problem.dtype
        with host.DefaultFloatMode(), np.errstate(over="ignore"):
            cast = [Block(np.require(items, dtype, ("C", "A")), index) for items, index in inputs]
        contradictions = self._solve(cast, outputs)
        if not all(np.can_cast(block.items.dtype, dtype) for block in inputs):
            self._mark_overflow(inputs, outputs["info"])
        return clear_doubts(outputs["info"], contradictions)

    def solve_whole(self, stacks: Sequence[Any]) -> tuple[dict[str, Any], Caveats]:
        """`solve` on whole inputs. Returns new arrays with the batch's axes, and its caveats."""
        problem = self.problem
        blocks = [
            Block(
                np.asarray(stack).reshape(prod(operand.batch), *operand.shape),
                problem.broadcast_index(position, 0, problem.count),
            )
            for position, (stack, operand) in enumerate(zip(stacks, problem.operands, strict=True))
        ]
        outputs = problem.empty_outputs(problem.count)
        caveats = self.solve(blocks, outputs)
        shaped = {key: out.reshape(problem.batch + out.shape[1:]) for key, out in outputs.items()}
        return shaped, caveats

    @abstractmethod
    def cancel(self) -> None:
        """From any thread: makes `solve` return early, now and later, its outputs unfinished."""

    @abstractmethod
    def _solve(self, inputs: Sequence[Block], outputs: Mapping[str, Array]) -> int:
        """`solve` on C-contiguous inputs of the problem's dtype. It may leave INFO_DOUBTFUL.

        Returns how many matrices contradict the assumption about their ignored triangle.
        """

    def _mark_overflow(self, inputs: Sequence[Block], info: Array) -> None:
        """An infinity that only narrowing produced is an overflow, not a bad input."""
        suspects = np.flatnonzero(info == INFO_NOT_FINITE)
        for position, (items, index) in enumerate(inputs):
            if suspects.size:
                read = self.problem.operation.entries_read(position, items.shape[1:])
                entries = items[suspects if index is None else index[suspects]][:, read]
                suspects = suspects[np.isfinite(entries).all(axis=1)]
        info[suspects] = INFO_OVERFLOW
