"""On a GPU, with the data there: lacli beside PyTorch, JAX and CuPy, and LAPACK on all cores.

Times are microseconds per matrix, by the wall clock, of the best call of a Python function. A slow
peer gets only as much of the stack as it gains from. A result counts only if it passes
LAPACK's test ratio. PyTorch holds the data, so it has to be installed. The exit code is 1 if a
target is missed.
"""

import json
import os
import time
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from math import inf
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import add_names, describe_machine, figure, section_parser
from benchmarks.gpu_peers import GPU_PEERS, GpuPeer, HostProcesses, Routine
from benchmarks.workloads import (
    THRESHOLD,
    WORKLOADS,
    count_for,
    lacli_function,
    make_inputs,
    worst_ratio,
)
from lacli.backends import usable_cores
from lacli.errors import HostStepWarning

ORDERS = (3, 8, 32, 64, 256, 4096)
#: From this order on, the stack is one matrix.
ALONE_FROM = 2048
#: How many times faster than the fastest peer lacli has to be at those orders, in float64.
TARGETS = {
    "svd": (20, 10, 1.5, 100, 5, 0.9),
    "eigh": (4, 1.5, 0.9, 0.9, 0.9, 0.9),
    "qr": (1, 1, 2, 4, 3, 0.9),
    **dict.fromkeys(("lu", "cholesky", "trsm"), (0.8, 0.8, 0.8, 0.8, 0.8, 0.9)),
    "eig": (10, 10, 10, 10, None, 0.9),
    **dict.fromkeys(("schur", "hessenberg"), (10, 10, 10, 10, None, None)),
    **dict.fromkeys(("expm", "polar", "pinv"), (1, 1, 1, 1)),
}
ON_THE_HOST_WHEN_LARGE = (
    "schur",
    "hessenberg",
    "tridiagonal-solve",
    "logm",
    "sqrtm",
    "powm",
    "sylvester",
    "lyapunov",
)
#: A call that takes this long has no overhead to speak of.
BUSY_SECONDS = 0.03
#: How many matrices of a result are checked.
CHECKED = 8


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
    """One operation at one order."""

    def __init__(self, operation: str, order: int, dtype: str, megabytes: float) -> None:
        import torch

        self.operation, shape = operation, (order, order)
        self.count = 1 if order >= ALONE_FROM else count_for(megabytes, shape, dtype)
        # The host makes a part of the stack, and the GPU repeats it.
        distinct = min(self.count, count_for(4, shape, dtype))
        self._host = make_inputs(operation, (distinct, *shape), dtype)
        self.count = self.count * len(self._host[0]) // distinct
        distinct = len(self._host[0])
        index = torch.arange(self.count, device="cuda") % distinct
        self.inputs = [torch.from_numpy(x).cuda()[index] for x in self._host]
        self._checked = min(distinct, CHECKED)

    def is_right(self, arrays: Sequence[np.ndarray]) -> bool:
        inputs = [x[: len(arrays[0])] for x in self._host]
        return worst_ratio(self.operation, inputs, arrays) < THRESHOLD

    def time_lacli(self) -> float:
        import torch

        seconds, result = best_seconds(partial(lacli_function(self.operation), *self.inputs))
        arrays = [
            torch.from_dlpack(getattr(result, name)) for name in WORKLOADS[self.operation].arrays
        ]
        if np.asarray(result.info).any() or not self.is_right(
            [x[: self._checked].numpy(force=True) for x in arrays]
        ):
            raise SystemExit(f"lacli's {self.operation} is wrong")
        return seconds * 1e6 / self.count

    def time_peer(self, peer: GpuPeer, routine: Routine, to_beat: float) -> float:
        """Infinite if its result is wrong, which is looked at only if it is the fastest so far."""
        count, most, microseconds = min(self.count, 16), self.count, inf
        while True:
            try:
                call = peer.prepare(routine, [x[:count] for x in self.inputs])
                seconds, result = best_seconds(call, 0.02)
            except Exception:  # Each library has its own, for a batch that is too long.
                if count <= 16:
                    raise
                count = most = count // 4
                continue
            # A batched routine can be slow on few matrices, and no slower on many.
            gained = seconds * 1e6 / count < 0.9 * microseconds
            microseconds = min(microseconds, seconds * 1e6 / count)
            if count == most or (seconds >= BUSY_SECONDS and not gained):
                break
            count = min(most, count * (4 if seconds > 2e-3 else 64))
        if microseconds < to_beat and not self.is_right(
            peer.arrays(self.operation, result, self._checked)
        ):
            return inf
        return microseconds


def time_peers(cell: Cell, peers: Sequence[GpuPeer], skipped: Sequence[str]) -> dict[str, float]:
    times: dict[str, float] = {}
    for peer in peers:
        for name, routine in peer.routines.get(cell.operation, {}).items():
            if name in skipped:
                continue
            try:
                times[name] = cell.time_peer(peer, routine, min(times.values(), default=inf))
            except Exception as error:  # Each library has its own, for shapes that it refuses.
                print(f"  {name} failed: {' '.join(str(error).split())[:90]}")
        peer.release_memory()
    return times


def main(argv: list[str]) -> int:
    parser = section_parser(__name__, __doc__)
    add_names(parser, "--ops", WORKLOADS, WORKLOADS)
    add_names(parser, "--peers", [*GPU_PEERS, "host", "none"], [*GPU_PEERS, "host"])
    parser.add_argument("--sizes", default=",".join(map(str, ORDERS)), help="orders")
    parser.add_argument("--dtype", default="float64", help="of the inputs")
    parser.add_argument("--megabytes", type=float, default=512, help="of one input")
    parser.add_argument("--skip", default="", help="peers' names, such as `JAX polar`, with commas")
    parser.add_argument("--json", type=Path, help="where to save the times")
    options = parser.parse_args(argv)

    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    warnings.simplefilter("error", HostStepWarning)
    host = HostProcesses(usable_cores()) if "host" in options.peers else None
    modules = [name for name in GPU_PEERS if name in options.peers and find_spec(name)]
    peers = [GPU_PEERS[name]() for name in modules]
    import torch

    print(f"{torch.cuda.get_device_name()}; {describe_machine()}")
    print(", ".join(f"{name} {__import__(name).__version__}" for name in modules))
    print(f"{'':20}{'n':>5}{'lacli':>11}{'fastest':>11}{'ratio':>8}{'target':>7}")
    rows, missed = [], 0
    for operation in options.ops:
        for order in map(int, options.sizes.split(",")):
            if order >= ALONE_FROM and operation in ON_THE_HOST_WHEN_LARGE:
                continue
            cell = Cell(operation, order, options.dtype, options.megabytes)
            ours, times = cell.time_lacli(), time_peers(cell, peers, options.skip.split(","))
            if host and operation in host.operations and order < ALONE_FROM:
                times[host.name] = host.microseconds(operation, order, options.dtype)
            target = dict(zip(ORDERS, TARGETS.get(operation, ()), strict=False)).get(order)
            missed += report(
                operation, order, ours, times, target if options.dtype == "float64" else None
            )
            rows.append(
                {"operation": operation, "n": order, "count": cell.count, "lacli": ours, **times}
            )
            if options.json:
                options.json.write_text(json.dumps(rows, indent=1))
    return int(missed > 0)


def report(
    operation: str, order: int, ours: float, times: dict[str, float], target: float | None
) -> bool:
    """Prints a row, and says whether it misses its target."""
    line, fastest = f"{operation:20}{order:5}{figure(ours):>11}", min(times.values(), default=inf)
    missed = bool(target and fastest / ours < target)
    if fastest < inf:
        ranked = sorted(times.items(), key=lambda item: item[1])
        peers = ", ".join(f"{name} {figure(t) if t < inf else 'wrong'}" for name, t in ranked)
        line += f"{figure(fastest):>11}{figure(fastest / ours):>8}{target or '':>7}"
        line += f"{' MISSED' if missed else '':7}  {peers}"
    print(line, flush=True)
    return missed
