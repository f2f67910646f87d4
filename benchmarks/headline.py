"""svd, eigh and eig on one thread beside an earlier lacli, and their share of the processor's peak.

Both versions take turns on the same stacks, each in a process of its own, and the fastest call
counts, in CPU time. To get the earlier one: pip install --no-deps --target FOLDER CHECKOUT.
"""

import json
import os
import subprocess
import sys
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import lacli
from benchmarks import heap, programs
from benchmarks.common import (
    add_names,
    describe_machine,
    figure,
    instruction_set,
    section_parser,
    shapes,
)
from benchmarks.workloads import THRESHOLD, WORKLOADS, count_for, make_inputs, worst_ratio
from lacli.operations import DTYPES

OPERATIONS = ("svd", "eigh", "eig")

#: For each line "FUNCTION FILE" it prints the seconds of the fastest call in a short turn.
TIMER = f"""
import runpy, sys, time
import lacli, numpy
runpy.run_path({heap.__file__!r})["keep_heap"]()
for line in sys.stdin:
    name, path = line.rstrip().split(" ", 1)
    function, a, times = getattr(lacli, name), numpy.load(path), []
    while sum(times) < 0.05 or len(times) < 2:
        start = time.thread_time()
        function(a, device="cpu", threads=1)
        times.append(time.thread_time() - start)
    print(min(times), flush=True)
"""


def start_timer(folder: Path | None) -> subprocess.Popen[str]:
    """With the lacli in `folder`, or else with this one."""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    if folder:
        environment["PYTHONPATH"] = os.pathsep.join([str(folder), os.getenv("PYTHONPATH", "")])
    command = [sys.executable, *(["-P"] if folder else []), "-c", TIMER]
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
    )


def take_turn(timer: subprocess.Popen[str], operation: str, path: Path) -> float:
    print(operation, path, file=timer.stdin, flush=True)
    return float(timer.stdout.readline())


def operation_counts(orders: list[int]) -> tuple[float, dict[tuple[str, int], dict[str, int]]]:
    """The peak in flops per second, and what one float64 matrix takes."""
    peak, *rows = map(json.loads, programs.count_operations(instruction_set(), orders))
    return peak["peak"], {(row["operation"], row["order"]): row for row in rows}


def main(argv: list[str]) -> int:
    parser = section_parser(__name__, __doc__)
    parser.add_argument("--earlier", type=Path, metavar="FOLDER", help="holds the earlier lacli")
    add_names(parser, "--ops", OPERATIONS, OPERATIONS)
    add_names(parser, "--dtypes", DTYPES, ["float64"])
    parser.add_argument("--sizes", type=shapes, default="2,3,4,6,8,12,16,24,32")
    parser.add_argument("--megabytes", type=float, default=2, help="the size of a stack")
    parser.add_argument("--rounds", type=int, default=6, help="turns of each version")
    parser.add_argument("--count", action="store_true", help="count operations; needs a compiler")
    options = parser.parse_args(argv)

    orders = [n for n, _ in options.sizes]
    peak, counts = operation_counts(orders) if options.count else (0, {})
    print(describe_machine() + (f"; peak {peak / 1e9:.1f} Gflop/s" if peak else ""))
    heads = ["µs", "residual"] + ["earlier", "speed-up"] * bool(options.earlier)
    heads += ["needed", "flops", "of peak", "slow", "all ops"] * options.count
    print(f"{'':20}", *(f"{head:>9}" for head in heads))
    timers = [start_timer(None), *([start_timer(options.earlier)] if options.earlier else [])]
    accurate = True
    with TemporaryDirectory() as folder:
        path = Path(folder, "a.npy")
        for dtype, operation, n in product(options.dtypes, options.ops, orders):
            count = count_for(options.megabytes, (n, n), dtype, multiple=32)
            (a,) = make_inputs(operation, (count, n, n), dtype)
            np.save(path, a)
            turns = [[take_turn(x, operation, path) for x in timers] for _ in range(options.rounds)]
            now, *earlier = np.min(turns, axis=0) / count
            result = getattr(lacli, operation)(a, device="cpu", threads=1)
            arrays = [getattr(result, name) for name in WORKLOADS[operation].arrays]
            ratio = worst_ratio(operation, [a], arrays)
            accurate &= ratio < THRESHOLD
            cells = [figure(now * 1e6), f"{ratio:.1f}"]
            for before in earlier:
                cells += [figure(before * 1e6), f"{before / now:.2f}×"]
            if dtype == "float64" and (row := counts.get((operation, n))):
                cells += [f"{row['needed_flops']:,}", f"{row['flops']:,}"]
                cells += [f"{row['flops'] / now / peak:.0%}", f"{row['divisions']:,}"]
                cells += [f"{row['instructions'] + row['others']:,}"]
            print(f"{operation:5}{dtype:11}{n:4}", *(f"{cell:>9}" for cell in cells), flush=True)
    for timer in timers:
        timer.communicate()
    return int(not accurate)
