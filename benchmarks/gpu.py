"""On a GPU, with the data there: lacli beside PyTorch, JAX and CuPy, and LAPACK on all cores.

Times are microseconds per matrix, by the wall clock, of the best call of a Python function. A slow
peer gets only as much of the stack as it gains from. A result counts only if it passes
LAPACK's test ratio. PyTorch holds the data, so it has to be installed. The exit code is 1 if a
target is missed.
"""

import json
import os
import warnings
from importlib.util import find_spec
from math import inf
from pathlib import Path

from benchmarks.common import add_names, describe_machine, figure, section_parser
from benchmarks.gpu_cells import ALONE_FROM, Cell, Pace
from benchmarks.gpu_peers import GPU_PEERS, HostProcesses
from benchmarks.workloads import WORKLOADS
from lacli.backends import usable_cores
from lacli.errors import HostStepWarning

ORDERS = (3, 8, 32, 64, 256, 4096)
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
            cell = Cell(operation, order, options.dtype, options.megabytes, Pace())
            ours, times = cell.time_lacli(), cell.peers
            cell.time_peers(peers, options.skip.split(","))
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
