"""How one operation is timed at one order on a GPU, for lacli and for each peer."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from math import inf
from typing import Any, NamedTuple

import numpy as np

from benchmarks.gpu_peers import GpuPeer, Routine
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
    #: Held while the GPU is in use, if several processes share it.
    turn: AbstractContextManager[Any] = nullcontext()


def best_seconds(call: Callable[[], Any], patience: float = 0.1) -> tuple[float, Any]:
    """After a call that may load libraries, at least one more."""
    result, best = call(), inf
    end = time.perf_counter() + patience
    while best == inf or time.perf_counter() < end:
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

        self.operation, self._pace, shape = operation, pace, (order, order)
        self.count = 1 if order >= ALONE_FROM else count_for(megabytes, shape, dtype)
        # The host makes a part of the stack, and the GPU repeats it.
        distinct = min(self.count, count_for(4, shape, dtype))
        self._host = make_inputs(operation, (distinct, *shape), dtype)
        self.count = self.count * len(self._host[0]) // distinct
        distinct = len(self._host[0])
        with pace.turn:
            index = torch.arange(self.count, device="cuda") % distinct
            self.inputs = [torch.from_numpy(x).cuda()[index] for x in self._host]
            torch.cuda.synchronize()
        self._checked = min(distinct, CHECKED)

    def is_right(self, arrays: Sequence[np.ndarray]) -> bool:
        inputs = [x[: len(arrays[0])] for x in self._host]
        return worst_ratio(self.operation, inputs, arrays) < THRESHOLD

    def time_copy(self) -> float:
        """Of the first input, on the device."""
        import torch

        with self._pace.turn:
            seconds, _ = best_seconds(
                lambda: (self.inputs[0].clone(), torch.cuda.synchronize()), 0.001
            )
        return seconds * 1e6 / self.count

    def time_lacli(self) -> float:
        import torch

        call = partial(lacli_function(self.operation), *self.inputs)
        with self._pace.turn:
            seconds, result = best_seconds(call, self._pace.patience)
            failed = bool(torch.from_dlpack(result.info).any())
            arrays = [
                torch.from_dlpack(getattr(result, name))[: self._checked].numpy(force=True)
                for name in WORKLOADS[self.operation].arrays
            ]
        if failed or not self.is_right(arrays):
            raise ArithmeticError(f"lacli's {self.operation} is wrong")
        return seconds * 1e6 / self.count

    def time_peers(self, peers: Sequence[GpuPeer], skipped: Sequence[str] = ()) -> dict[str, float]:
        times: dict[str, float] = {}
        for peer in peers:
            for name, routine in peer.routines.get(self.operation, {}).items():
                if name in skipped:
                    continue
                try:
                    times[name] = self._time_peer(peer, routine, min(times.values(), default=inf))
                except Exception as error:  # Each library has its own, for shapes that it refuses.
                    print(f"  {name} failed: {' '.join(str(error).split())[:90]}")
            with self._pace.turn:
                peer.release_memory()
        return times

    def _time_peer(self, peer: GpuPeer, routine: Routine, to_beat: float) -> float:
        """Infinite if its result is wrong, which is looked at only if it is the fastest so far."""
        count, most, microseconds = min(self.count, CHECKED), self.count, inf
        while True:
            try:
                call = peer.prepare(routine, [x[:count] for x in self.inputs])
                with self._pace.turn:
                    seconds, result = best_seconds(call, self._pace.patience * (count == most))
            except Exception:  # Each library has its own, for a batch that is too long.
                if count <= CHECKED:
                    raise
                count = most = count // 4
                continue
            # A batched routine can be slow on few matrices, and no slower on many.
            gained = seconds * 1e6 / count < 0.9 * microseconds
            microseconds = min(microseconds, seconds * 1e6 / count)
            if count == most or (seconds >= self._pace.busy and not gained):
                break
            count = min(most, count * max(4, round(self._pace.busy * 4 / seconds)))
        if microseconds >= to_beat:
            return microseconds
        with self._pace.turn:
            arrays = peer.arrays(self.operation, result, self._checked)
        return microseconds if self.is_right(arrays) else inf
