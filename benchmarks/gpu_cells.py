"""How one operation is timed at one order on a GPU, for lacli and for each peer."""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from math import ceil, inf
from typing import Any, NamedTuple

import numpy as np

from benchmarks.gpu_peers import GpuPeer
from benchmarks.workloads import (
    THRESHOLD,
    WORKLOADS,
    count_for,
    lacli_function,
    make_inputs,
    worst_ratio,
)

#: From this order on, the stack is one matrix.
ALONE_FROM = 2048
#: How many matrices of a result are checked.
CHECKED = 8


class Pace(NamedTuple):
    #: Calls are repeated for so many seconds.
    patience: float = 0.05
    #: A call that takes this long has no overhead to speak of.
    busy: float = 0.03


def best_seconds(call: Callable[[], Any], patience: float = 0.1) -> tuple[float, Any]:
    """After a call that may load libraries, at least one more, and three if they are brief."""
    result, best, calls = call(), inf, 0
    end = time.perf_counter() + patience
    while not calls or time.perf_counter() < end or (calls < 3 and patience and best < 0.02):
        calls += 1
        del result
        start = time.perf_counter()
        result = call()
        best = min(best, time.perf_counter() - start)
    return best, result


class Cell:
    """One operation at one order. Its times are microseconds per matrix."""

    def __init__(
        self, operation: str, order: int, dtype: str, megabytes: float, pace: Pace
    ) -> None:
        import torch

        self.operation, self.order, self.pace, shape = operation, order, pace, (order, order)
        #: The time of each of the peers' routines; infinite if its result is wrong.
        self.peers: dict[str, float] = {}
        self.count = 1 if order >= ALONE_FROM else count_for(megabytes, shape, dtype)
        # The host makes a part of the stack, and the GPU repeats it.
        distinct = min(self.count, count_for(4, shape, dtype))
        self._host = make_inputs(operation, (distinct, *shape), dtype)
        self.count = self.count * len(self._host[0]) // distinct
        distinct = len(self._host[0])
        index = torch.arange(self.count, device="cuda") % distinct
        self.inputs = [torch.from_numpy(x).cuda()[index] for x in self._host]
        self.checked = min(distinct, CHECKED)

    def is_right(self, arrays: Sequence[np.ndarray]) -> bool:
        inputs = [x[: len(arrays[0])] for x in self._host]
        return worst_ratio(self.operation, inputs, arrays) < THRESHOLD

    def time_copy(self) -> float:
        """Of the first input, on the device."""
        import torch

        seconds, _ = best_seconds(lambda: (self.inputs[0].clone(), torch.cuda.synchronize()), 0.001)
        return seconds * 1e6 / self.count

    def time_lacli(self) -> float:
        import torch

        call = partial(lacli_function(self.operation), *self.inputs)
        seconds, result = best_seconds(call, self.pace.patience)
        arrays = [
            torch.from_dlpack(getattr(result, name))[: self.checked].numpy(force=True)
            for name in WORKLOADS[self.operation].arrays
        ]
        if torch.from_dlpack(result.info).any() or not self.is_right(arrays):
            raise SystemExit(f"lacli's {self.operation} is wrong at order {self.order}")
        return seconds * 1e6 / self.count

    def time_peers(self, peers: Sequence[GpuPeer], skipped: Sequence[str] = ()) -> None:
        for peer in peers:
            for name in peer.routines.get(self.operation, {}):
                if name not in skipped:
                    Trial.run_all([Trial(self, peer, name)], map)
            peer.release_memory()


class Trial:
    """One routine of a peer on a cell. It gets ever more of the stack while it gains from that."""

    def __init__(self, cell: Cell, peer: GpuPeer, name: str, share: float | None = None) -> None:
        """`share` is the part of the stack to give it, if that is known already."""
        self.cell, self._peer, self._name, self._best = cell, peer, name, inf
        self._most = cell.count if share is None else ceil(share * cell.count)
        self.count = min(self._most, CHECKED) if share is None else self._most

    @staticmethod
    def run_all(trials: Sequence["Trial"], mapper: Callable[..., Iterable[Any]]) -> None:
        """Enters their times in their cells. `mapper` may prepare the calls in several threads; all
        are ready before the first is timed."""
        while trials:
            calls = list(mapper(Trial._prepare, trials))
            trials = [x for x, call in zip(trials, calls, strict=True) if not x._finishes(call)]

    def _prepare(self) -> Callable[[], Any] | Exception:
        routine = self._peer.routines[self.cell.operation][self._name]
        try:
            return self._peer.prepare(routine, [x[: self.count] for x in self.cell.inputs])
        except Exception as error:
            return error

    def _finishes(self, call: Callable[[], Any] | Exception) -> bool:
        cell, count = self.cell, self.count
        try:
            if isinstance(call, Exception):
                raise call
            seconds, result = best_seconds(call, cell.pace.patience * (count == self._most))
        except Exception as error:  # Each library has its own, for batches and shapes it refuses.
            self.count = self._most = count // 4
            if count <= CHECKED:
                print(f"  {self._name} failed at {cell.order}: {' '.join(str(error).split())[:90]}")
            return count <= CHECKED
        # A batched routine can be slow on few matrices, and no slower on many.
        gained = seconds * 1e6 / count < 0.9 * self._best
        self._best = min(self._best, seconds * 1e6 / count)
        if count < self._most and (gained or seconds < cell.pace.busy):
            self.count = min(self._most, count * max(4, round(cell.pace.busy * 2 / seconds)))
            return False
        # A result is looked at only if it is the fastest so far.
        counts = self._best >= min(cell.peers.values(), default=inf) or cell.is_right(
            self._peer.arrays(cell.operation, result, cell.checked)
        )
        cell.peers[self._name] = self._best if counts else inf
        return True
