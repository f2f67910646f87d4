"""Graded and badly scaled stacks beside NumPy, on one thread, in CPU time.

Such matrices take the careful ways: scaling, second attempts and subnormal arithmetic. Each line is
an operation and an order. It has the median speed-up over the gradings, and the worst ones by name.
`tests/hunt` judges the accuracy on such matrices; a stack whose result overflows is left out here.
"""

import json
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.common import add_names, describe_machine, section_parser, shapes
from benchmarks.heap import keep_heap
from benchmarks.peers import NumPy
from benchmarks.workloads import count_for, lacli_function, make_inputs
from lacli.arrays import Array
from lacli.operations import DTYPES

#: How far each entry lies below the largest, from 0 to 1, as `row` and `column` run. Where they are
#: shuffled, they are one random vector for each matrix.
GRADINGS: dict[str, Callable[[Array, Array, Array], Array]] = {
    "rows": lambda row, column, noise: row,
    "columns": lambda row, column, noise: 1 - column,
    "shrinking": lambda row, column, noise: (row + column) / 2,
    "growing": lambda row, column, noise: 1 - (row + column) / 2,
    "shuffled": lambda row, column, noise: (noise[..., :1] + noise[..., :1].mT) / 2,
    "similar": lambda row, column, noise: (1 + row - column) / 2,
    "scattered": lambda row, column, noise: noise,
}
#: The whole stack lies close to an end of the range.
ENDS = ("huge", "tiny")
#: Only these keep a matrix Hermitian and positive definite.
SYMMETRIC = ("shrinking", "growing", "shuffled", *ENDS)
NEED_SYMMETRY = ("cholesky", "eigh", "eigh-metric")
ITERATIONS = ("eigh", "eigh-metric", "svd", "eig", "pinv", "polar", "lstsq")
#: The decades between the largest entry and the smallest, by the bits of a real number.
DECADES = {32: (6, 14, 30), 64: (14, 60, 300)}
#: Each call is repeated for this long.
SECONDS = 0.004


def _each_lstsq(a: Array, b: Array) -> list[Array]:
    return [np.linalg.lstsq(*pair)[0] for pair in zip(a, b, strict=True)]


def scalings(names: Sequence[str], shape: Sequence[int], dtype: str) -> Iterator[tuple[str, Array]]:
    """Names, and factors for the entries of a stack."""
    limits, ramp = np.finfo(dtype), np.linspace(0, 1, shape[-1])
    noise = np.random.default_rng(1).random(shape)
    for name in names:
        if name in ENDS:
            yield name, np.array(limits.max / 1e4 if name == "huge" else limits.tiny * 1e4)
            continue
        depth = GRADINGS[name](ramp[:, None], ramp, noise)
        for decades in DECADES[limits.bits]:
            yield f"{name}-{decades}", 10.0 ** (decades * (0.5 - depth))


def microseconds(function: Callable[..., Any], inputs: Sequence[Array]) -> tuple[float, Any]:
    """Per matrix, in the fastest of two calls or more, and the result. Each call gets the pages of
    the one before. Otherwise the first to be timed would take the page faults of both."""
    times: list[float] = []
    while len(times) < 2 or sum(times) < SECONDS:
        result, start = None, time.process_time()
        result = function(*inputs)
        times.append(time.process_time() - start)
    return min(times) * 1e6 / len(inputs[0]), result


def measure(operation: str, theirs: Callable[..., Any], inputs: Sequence[Array]) -> dict[str, Any]:
    ours, result = microseconds(partial(lacli_function(operation), device="cpu", threads=1), inputs)
    # Where NumPy is far behind, a part of the stack tells.
    for count in (len(inputs[0]) // 16, len(inputs[0])):
        try:
            speedup = microseconds(theirs, [stack[:count] for stack in inputs])[0] / ours
        except np.linalg.LinAlgError:
            return {"microseconds": ours, "speedup": None}
        if speedup > 2:
            break
    return {"microseconds": ours, "speedup": None if (result.info < 0).any() else speedup}


def print_row(operation: str, dtype: str, n: int, cells: dict[str, dict[str, Any]]) -> None:
    ranked = sorted((cell["speedup"], name) for name, cell in cells.items() if cell["speedup"])
    worst = (f"{name} {gain:.2f}×" for gain, name in ranked[:3])
    median = f"{ranked[len(ranked) // 2][0]:.1f}×" if ranked else "-"
    print(f"{operation:16}{dtype:11}{n:4}{median:>8}", *worst, sep="   ", flush=True)


def main(argv: list[str]) -> int:
    routines = NumPy().routines | {"lstsq": _each_lstsq}
    parser = section_parser(__name__, __doc__)
    add_names(parser, "--ops", routines, routines)
    add_names(parser, "--dtypes", DTYPES, ["float64", "float32"])
    add_names(parser, "--gradings", [*GRADINGS, *ENDS], [*GRADINGS, *ENDS])
    parser.add_argument("--sizes", type=shapes, default="3,8,16,32,64", help="the orders")
    parser.add_argument(
        "--megabytes", type=float, default=4, help="of a stack; an eighth for the iterations"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also save the figures")
    options = parser.parse_args(argv)

    machine, rows = describe_machine(), []
    print(machine)
    threadpool_limits(1)
    keep_heap()
    print("the median speed-up, and the worst gradings with their decades\n")
    for dtype, operation, (n, _) in product(options.dtypes, options.ops, options.sizes):
        megabytes = options.megabytes / (8 if operation in ITERATIONS else 1)
        shape = (count_for(megabytes, (n, n), dtype, multiple=16), n, n)
        a, *others = make_inputs(operation, shape, dtype)
        names = [x for x in options.gradings if x in SYMMETRIC or operation not in NEED_SYMMETRY]
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            cells = {
                name: measure(operation, routines[operation], [(a * by).astype(dtype), *others])
                for name, by in scalings(names, shape, dtype)
            }
        print_row(operation, dtype, n, cells)
        rows.append({"operation": operation, "dtype": dtype, "order": n, "gradings": cells})
    if options.json:
        options.json.write_text(json.dumps({"machine": machine, "rows": rows}, indent=1))
    return 0
