"""One small call on a GPU, beside PyTorch: the median microseconds until its result is complete.

The input is one float64 matrix in a PyTorch tensor. PyTorch's functions are those that do not look
at their info codes. The exit code is 1 if a call takes more than 1.5 times as long as PyTorch's.
"""

import time
from collections.abc import Callable
from functools import partial
from itertools import product
from statistics import median
from typing import Any

from benchmarks.common import add_names, describe_machine, figure, section_parser
from benchmarks.gpu_peers import PyTorchGpu
from benchmarks.workloads import lacli_function, make_inputs

LIMIT = 1.5
USUAL = ("cholesky", "lu", "trsm", "solve", "inv", "logdet", "qr", "eigh", "svd", "expm", "matmul")


def microseconds(call: Callable[[], Any]) -> float:
    times = []
    for _ in range(200):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return median(times) * 1e6


def main(argv: list[str]) -> int:
    import torch

    peer = PyTorchGpu()
    parser = section_parser(__name__, __doc__)
    add_names(parser, "--ops", peer.routines, USUAL)
    parser.add_argument("--sizes", default="3,16", help="orders")
    options = parser.parse_args(argv)

    print(f"{torch.cuda.get_device_name()}; {describe_machine()}")
    print(f"{'':20}{'n':>5}{'lacli':>9}{'PyTorch':>9}{'ratio':>7}")
    missed = False
    for operation, n in product(options.ops, map(int, options.sizes.split(","))):
        inputs = [
            torch.from_numpy(x[0]).cuda() for x in make_inputs(operation, (1, n, n), "float64")
        ]
        ours = microseconds(partial(lacli_function(operation), *inputs))
        theirs = microseconds(peer.prepare(peer.routines[operation]["PyTorch"], inputs))
        missed |= (misses := ours > LIMIT * theirs)
        times = f"{figure(ours):>9}{figure(theirs):>9}{figure(ours / theirs):>7}"
        print(f"{operation:20}{n:5}{times}{' MISSED' * misses}", flush=True)
    return int(missed)
