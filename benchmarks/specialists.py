"""One thread beside the specialists for small matrices: MKL's compact routines, and Eigen.

All go from a row-major stack to a row-major stack, in turns, and the fastest call counts, in CPU
time. The specialists do not screen their input. Their programs are in benchmarks/programs, and are
built on first use for the instruction set that lacli uses, which LACLI_ISA can lower.
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import lacli
from benchmarks import programs
from benchmarks.common import (
    add_names,
    describe_machine,
    figure,
    instruction_set,
    section_parser,
    shapes,
)
from benchmarks.heap import keep_heap
from benchmarks.workloads import THRESHOLD, count_for
from lacli.arrays import Array


class Call(NamedTuple):
    function: str
    #: lacli's arrays, under the programs' names: matrices x and y, vectors v, indices p.
    arrays: dict[str, str]
    inputs: int = 1
    #: The specialists read one triangle, so lacli is told which.
    lower: bool = False


CALLS = {
    "cholesky": Call("cholesky", {"x": "factor"}, lower=True),
    "trsm": Call("trsm", {"x": "x"}, inputs=2, lower=True),
    "qr": Call("qr", {"x": "reflectors", "v": "tau"}),
    "lu": Call("lu", {"x": "lu", "p": "permutation"}),
    "inv": Call("inv", {"x": "inverse"}),
    "matmul": Call("matmul", {"x": "product"}, inputs=2),
    "eigh": Call("eigh", {"x": "eigenvectors", "v": "eigenvalues"}, lower=True),
    "eigvalsh": Call("eigh", {"v": "eigenvalues"}, lower=True),
    "svd": Call("svd", {"x": "u", "v": "s", "y": "vh"}),
}
#: The largest order of each operation that a suite has.
SUITES = {
    "mkl": dict.fromkeys(["cholesky", "trsm", "qr", "lu", "inv", "matmul"], 256),
    "eigen": dict.fromkeys(CALLS.keys() - {"trsm"}, 4) | {"eigvalsh": 3},
}
#: About this many matrices of a stack are checked.
SAMPLE = 2048


class Figures(NamedTuple):
    microseconds: float
    ratio: float


def stacks(operation: str, n: int, dtype: str, count: int, hard: bool) -> tuple[Array, Array]:
    """Gaussian matrices. `hard` gives eigh and svd two values 1e-9 to 0.1 apart, or a tiny one."""
    rng = np.random.default_rng(n)
    a, b = rng.standard_normal((2, count, n, n))
    if hard and operation in ("eigh", "eigvalsh", "svd"):
        values, gap = rng.uniform(0.5, 2, (count, 1, n)), 10 ** rng.uniform(-9, -1, count)
        values[:, 0, 0] = np.where(np.arange(count) % 2, values[:, 0, 1] * (1 + gap), gap)
        q = np.linalg.qr(a).Q
        a = q * values @ (np.linalg.qr(b).Q if operation == "svd" else q.mT)
    if operation in ("eigh", "eigvalsh"):
        a = (a + a.mT) / 2
    if operation in ("cholesky", "trsm"):
        a = a @ a.mT + n * np.eye(n)
    if operation == "trsm":
        a = np.linalg.cholesky(a)
    return a.astype(dtype), b.astype(dtype)


def _permutation_of(swaps: Array) -> Array:
    """LAPACK's exchanges, counted from 1."""
    count, n = swaps.shape
    rows, each = np.tile(np.arange(n), (count, 1)), np.arange(count)
    for i, j in enumerate(swaps.T - 1):
        rows[each, i], rows[each, j] = rows[each, j], rows[each, i]
    return rows


def _error(operation: str, a: Array, b: Array, outputs: dict[str, Array]) -> Array:
    x, y, v, p = map(outputs.get, "xyvp")
    norm, eye = np.linalg.matrix_norm, np.eye(a.shape[1])
    match operation:
        case "cholesky":
            return norm(np.tril(x) @ np.tril(x).mT - a) / norm(a)
        case "trsm":
            return norm(a @ x - b) / (norm(a) * norm(x))
        case "qr":
            whole, reflectors = np.triu(x), np.tril(x, -1) + eye
            for i in reversed(range(len(eye))):
                w = reflectors[:, :, i, None]
                whole -= v[:, i, None, None] * w * (w.mT @ whole)
            return norm(whole - a) / norm(a)
        case "lu":
            rows = np.take_along_axis(a, p.astype(int)[..., None], axis=1)
            return norm((np.tril(x, -1) + eye) @ np.triu(x) - rows) / norm(a)
        case "inv":
            return np.minimum(norm(a @ x - eye), norm(x @ a - eye)) / (norm(a) * norm(x))
        case "matmul":
            return norm(a @ b - x) / (norm(a) * norm(b))
        case "eigvalsh":
            return abs(np.linalg.eigvalsh(a) - v).max(axis=1) / norm(a)
    y = x.mT if operation == "eigh" else y
    residual = norm(x * v[:, None] @ y - a) / norm(a)
    return np.max([residual, norm(x.mT @ x - eye), norm(y @ y.mT - eye)], axis=0)


def worst_ratio(operation: str, a: Array, b: Array, outputs: dict[str, Array]) -> float:
    """The largest residual in units of n·eps. An odd step meets every lane."""
    sample = slice(None, None, len(a) // SAMPLE | 1)
    wide = {name: array[sample].astype(float) for name, array in outputs.items()}
    error = _error(operation, a[sample].astype(float), b[sample].astype(float), wide)
    return float(np.nan_to_num(error.max() / (a.shape[1] * np.finfo(a.dtype).eps), nan=np.inf))


def fastest(function: Callable[[], Any], calls: int) -> float:
    seconds = np.inf
    for _ in range(calls):
        start = time.process_time()
        result = function()
        seconds = min(seconds, time.process_time() - start)
        del result
    return seconds


def measure(
    program: Path, operation: str, a: Array, b: Array, rounds: int, calls: int
) -> dict[str, Figures]:
    """lacli first, then each variant. Of NAME.row and NAME.column only the faster is kept."""
    call = CALLS[operation]
    options = {"only": tuple(call.arrays.values())} | ({"uplo": "lower"} if call.lower else {})
    function = getattr(lacli, call.function)
    ours = partial(function, *(a, b)[: call.inputs], device="cpu", threads=1, **options)
    times: dict[str, float] = {}
    figures: dict[str, Figures] = {}
    with TemporaryDirectory() as folder:
        trial = programs.Trial(program, operation, a, b, Path(folder))
        for _ in range(rounds):
            turn = {"lacli": fastest(ours, 2 * calls) * 1e6 / len(a)} | trial.times(calls)
            times = {name: min(value, times.get(name, np.inf)) for name, value in turn.items()}
        for variant in sorted(times, key=lambda name: (name != "lacli", times[name])):
            name = variant.partition(".")[0]
            if name in figures:
                continue
            if name == "lacli":
                result = ours()
                outputs = {key: getattr(result, array) for key, array in call.arrays.items()}
            else:
                outputs = trial.outputs(variant)
                if (operation, name) == ("lu", "batch"):
                    outputs["p"] = _permutation_of(outputs["p"])
            figures[name] = Figures(times[variant], worst_ratio(operation, a, b, outputs))
    return figures


def speedup(figures: dict[str, Figures]) -> float | None:
    """Over the fastest variant that is accurate."""
    ours, *theirs = figures.values()
    times = [peer.microseconds for peer in theirs if peer.ratio < THRESHOLD]
    return min(times) / ours.microseconds if times else None


def print_row(suite: str, operation: str, dtype: str, n: int, figures: dict[str, Figures]) -> None:
    gain = speedup(figures)
    times = (
        f"{name} {figure(microseconds)}{'' if ratio < THRESHOLD else '!'}"
        for name, (microseconds, ratio) in figures.items()
    )
    head = f"{suite:6}{operation:9}{dtype:8}{n:3} {f'{gain:.2f}×' if gain else '-':>7}"
    print(head, *times, sep="  ", flush=True)


def main(argv: list[str]) -> int:
    parser = section_parser(__name__, __doc__)
    add_names(parser, "--suites", SUITES, SUITES)
    add_names(parser, "--ops", CALLS, CALLS)
    add_names(parser, "--dtypes", ["float64", "float32"], ["float64", "float32"])
    parser.add_argument("--sizes", type=shapes, default="2,3,4,8,16,32,64", help="Eigen has 2 to 4")
    parser.add_argument("--megabytes", type=float, default=8, help="the size of a stack")
    parser.add_argument("--rounds", type=int, default=3, help="turns of each")
    parser.add_argument("--calls", type=int, default=4, help="in a turn, of each chunk size")
    parser.add_argument("--hard", action="store_true", help="close or tiny values for eigh and svd")
    parser.add_argument(
        "--programs", type=Path, default=programs.cache_folder(), help="where they are, or go"
    )
    parser.add_argument("--mkl", type=Path, help="has include/ and lib/; else MKLROOT, or Python's")
    parser.add_argument("--eigen", type=Path, help="has Eigen/; else /usr/include/eigen3")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also save the figures")
    options = parser.parse_args(argv)

    machine, rows, complete = describe_machine(), [], True
    print(machine)
    # The threads of NumPy's BLAS spin after a call, which would count as CPU time.
    threadpool_limits(1)
    print(f"speed-up, and µs per matrix on {options.megabytes:g} MiB; ! marks an inaccurate result")
    for suite, dtype in product(options.suites, options.dtypes):
        root = getattr(options, suite)
        try:
            program = programs.program(options.programs, suite, dtype, instruction_set(), root)
        except programs.Unavailable as reason:
            print(reason, file=sys.stderr)
            complete = False
            continue
        keep_heap()  # The programs reuse their outputs.
        print(f"\n{programs.describe_mkl(program)}" if suite == "mkl" else "")
        for operation, (n, _) in product(options.ops, options.sizes):
            if 2 <= n <= SUITES[suite].get(operation, 0):
                count = count_for(options.megabytes, (n, n), dtype, multiple=16)
                a, b = stacks(operation, n, dtype, count, options.hard)
                figures = measure(program, operation, a, b, options.rounds, options.calls)
                print_row(suite, operation, dtype, n, figures)
                cell = {"suite": suite, "operation": operation, "dtype": dtype, "order": n}
                times = {name: entry._asdict() for name, entry in figures.items()}
                rows.append(cell | {"speedup": speedup(figures), "figures": times})
    if options.json:
        options.json.write_text(json.dumps({"machine": machine, "rows": rows}, indent=1))
    return int(not complete or any(row["figures"]["lacli"]["ratio"] >= THRESHOLD for row in rows))
