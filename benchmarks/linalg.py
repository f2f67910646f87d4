"""lacli.linalg beside NumPy and SciPy, from one small matrix up.

Each cell is our time over theirs, so below 1 we lead. The two take turns, and the fastest call of
each counts. Where SciPy loops over a stack in Python, it is timed on a part of it.
"""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from math import inf, prod
from time import perf_counter
from typing import Any

import numpy as np
import scipy.linalg

import lacli
from benchmarks.common import add_names, describe_machine, figure, section_parser, shapes
from lacli import linalg
from lacli.arrays import Array, Shape
from lacli.backends import machine_for
from lacli.backends.calls import Call
from lacli.backends.cpu import lane_count
from lacli.backends.routes import Route
from lacli.linalg.break_even import SPANS
from lacli.operations import DTYPES, OPERATIONS, bind

#: For each function, the kinds of its inputs.
INPUTS = {
    **dict.fromkeys(("cholesky", "eigh", "eigvalsh"), ("positive",)),
    **dict.fromkeys(("qr", "svd", "svdvals", "pinv", "cond", "matrix_rank", "norm"), ("any",)),
    **dict.fromkeys(("eig", "eigvals", "det", "slogdet", "expm"), ("square",)),
    **dict.fromkeys(("inv", "matrix_power", "logm", "sqrtm"), ("shifted",)),
    "solve": ("shifted", "column"),
    "lstsq": ("any", "column"),
    "polar": ("any",),
    "fractional_matrix_power": ("shifted",),
    "solve_sylvester": ("shifted", "shifted", "square"),
    "solve_continuous_lyapunov": ("shifted", "square"),
    "solve_discrete_lyapunov": ("shifted", "square"),
}
OPTIONS: dict[str, dict[str, Any]] = {
    "norm": {"ord": 2, "axis": (-2, -1)},
    "matrix_power": {"n": -2},
    "fractional_matrix_power": {"t": 0.3},
}
#: For each frame: its operation and options, and the function whose inputs it takes.
FRAMES: dict[str, tuple[str, dict[str, Any], str]] = {
    **{x: (x, {}, x) for x in ("cholesky", "qr", "svd", "eigh", "eig", "inv", "solve", "pinv")},
    "logdet": ("logdet", {}, "det"),
    "lstsq": ("lstsq", {}, "lstsq"),
    "polar": ("polar", {}, "polar"),
    "exponential": ("expm", {}, "expm"),
    "schur_function": ("sqrtm", {}, "sqrtm"),
    "whole_power": ("powm", {"power": 5}, "expm"),
    "sylvester": ("sylvester", {}, "solve_sylvester"),
    "lyapunov": ("lyapunov", {}, "solve_continuous_lyapunov"),
}
MOST_IN_A_LOOP = 16


def make_inputs(function: str, batch: Shape, shape: Shape, dtype: str) -> list[Array]:
    random, (m, n) = np.random.default_rng(0), shape

    def make(kind: str) -> Array:
        size = (*batch, m, 1 if kind == "column" else n)
        x = random.standard_normal(size)
        if "complex" in dtype:
            x = x + 1j * random.standard_normal(size)
        x /= np.sqrt(2 * n)
        if kind == "positive":
            x = (x + x.conj().mT) / 2
        return (x + 4 * np.eye(n) if kind in ("positive", "shifted") else x).astype(dtype)

    return [make(kind) for kind in INPUTS[function]]


def fastest(calls: Sequence[Callable[[], object]], seconds: float) -> list[float]:
    """The shortest time of each. Short calls are timed several at once, to hide the clock."""
    best = [inf] * len(calls)
    for _ in range(2):
        for k, call in enumerate(calls):
            end, repeats = perf_counter() + seconds / 2, 1
            while (start := perf_counter()) < end or best[k] == inf:
                for _ in range(repeats):
                    call()
                best[k] = min(best[k], (perf_counter() - start) / repeats)
                repeats = 1 + int(3e-5 / best[k])
    return best


def measure(function: str, count: int, shape: Shape, dtype: str, seconds: float) -> list[float]:
    """Our seconds and theirs."""
    inputs = make_inputs(function, (count,) * (count > 1), shape, dtype)
    ours, options = getattr(linalg, function), OPTIONS.get(function, {})
    theirs, share = getattr(np.linalg, function, None), count
    if theirs is None:
        theirs, share = getattr(scipy.linalg, function), min(count, MOST_IN_A_LOOP)
    part = inputs if share == count else [x[:share] for x in inputs]
    calls = [partial(ours, *inputs, **options), partial(theirs, *part, **options)]
    our_time, their_time = fastest(calls, seconds)
    return [our_time, their_time * count / share]


def print_grid(options: Any) -> None:
    cells = []
    for function, dtype in product(options.functions, options.dtypes):
        sizes = [(m, n) for m, n in options.sizes if m == n or INPUTS[function][0] == "any"]
        labels = [f"{m}" if m == n else f"{m}x{n}" for m, n in sizes]
        print(f"\n{function}, {dtype}\n  count" + "".join(f"{label:>7}" for label in labels))
        for count in [1] if function == "lstsq" else options.counts:
            print(f"{count:7}", end="")
            for label, shape in zip(labels, sizes, strict=True):
                if count > 1 and count * prod(shape) * (min(shape) + 16) > options.most_work:
                    print(" " * 7, end="")
                    continue
                times = measure(function, count, shape, dtype, options.seconds)
                for _ in range(options.second_looks):
                    if times[0] > options.limit * times[1]:
                        again = measure(function, count, shape, dtype, 4 * options.seconds)
                        times = [*map(min, times, again)]
                cells.append(
                    (times[0] / times[1], times, f"{function} {dtype}, {count} of {label}")
                )
                print(f"{times[0] / times[1]:7.2f}", end="", flush=True)
            print()
    slow = sum(ratio > options.limit for ratio, *_ in cells)
    print(f"\n{slow} of {len(cells)} cells are above {options.limit}. The worst:")
    for ratio, (ours, theirs), name in sorted(cells, reverse=True)[: max(10, slow)]:
        print(f"  {ratio:5.2f}  {name}: {figure(ours * 1e6)} µs, against {figure(theirs * 1e6)}")

    [a] = make_inputs("cholesky", (), (3, 3), "float64")
    times = fastest([lambda: lacli.cholesky(a), lambda: np.linalg.cholesky(a)], 0.2)
    print(
        "\nlacli.cholesky of one 3×3: {} µs, against {}".format(*(figure(t * 1e6) for t in times))
    )


def print_break_even(seconds: float) -> None:
    """The table of lacli/linalg/break_even.py. Each figure is the larger of both precisions."""
    isa = machine_for(1).isa

    def ratio(frame: str, n: int, dtype: str) -> float:
        name, own, function = FRAMES[frame]
        # Enough small matrices to hide the cost of the call.
        calls, rounds = [], 1 + 512 // n**2
        for route in Route("lanes", isa), Route("per-matrix", isa):
            operation = OPERATIONS[name](**own)
            width = lane_count(bind(operation, make_inputs(function, (), (n, n), dtype)), route)
            inputs = tuple(make_inputs(function, (rounds * width,), (n, n), dtype))
            call = Call(bind(operation, inputs), route, [x.dtype for x in inputs])
            calls.append(partial(call.compute, inputs, 1))
        in_lanes, in_lapack = fastest(calls, seconds)
        # The routes divide by it, so it must not be rounded to zero.
        return max(in_lanes / in_lapack, 0.1)

    for frame in FRAMES:
        rows = tuple(
            tuple(round(max(ratio(frame, n, dtype) for dtype in dtypes), 1) for n in SPANS)
            for dtypes in (DTYPES[:2], DTYPES[2:])
        )
        print(f'    "{frame}": {rows},', flush=True)


def main(argv: list[str]) -> None:
    def numbers(text: str) -> list[int]:
        return [int(number) for number in text.split(",")]

    parser = section_parser(__name__, __doc__)
    add_names(parser, "--functions", INPUTS, INPUTS)
    add_names(parser, "--dtypes", DTYPES, DTYPES)
    parser.add_argument("--counts", type=numbers, default="1,2,3,5,8,16,100,10000", help="1 is 2-D")
    sizes = "1,2,3,4,6,8,12,16,24,32,48,64,96,128,200,300,512,10x3,3x10,100x8,1000x3,40x300"
    parser.add_argument("--sizes", type=shapes, default=sizes, help="orders, or ROWSxCOLUMNS")
    parser.add_argument("--seconds", type=float, default=0.01, help="for each side of a cell")
    parser.add_argument("--most-work", type=float, default=3e8, help="multiplications in a stack")
    parser.add_argument("--limit", type=float, default=1.5, help="cells above it are listed")
    parser.add_argument("--second-looks", type=int, default=2, help="at such a cell, on both sides")
    parser.add_argument("--thin", action="store_true", help="svd without full_matrices")
    parser.add_argument("--break-even", action="store_true", help="measure that table instead")
    options = parser.parse_args(argv)

    OPTIONS["svd"] = {"full_matrices": not options.thin}
    print(describe_machine())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if options.break_even:
            print_break_even(options.seconds)
        else:
            print_grid(options)
