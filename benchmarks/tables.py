"""A table of stresses to principal stresses, CSV to CSV: lacli beside pandas with NumPy.

Times are of whole processes, the best of several runs that are taken in turns, with the input in
the page cache. Every output is checked. The exit code is 1 if a target is missed.
"""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks.common import describe_machine, section_parser
from benchmarks.files import LACLI, PYTHON, Bench, Command, Cost
from lacli.arrays import Array

SPEEDUP = 5.0
#: Ten times the table may take this much more time for each row, and this much more memory.
SLOWDOWN, GROWTH = 1.3, 1.25

COMPONENTS = ["sxx", "syy", "szz", "sxy", "sxz", "syz"]
PLACES = [[0, 3, 4], [3, 1, 5], [4, 5, 2]]
_PIECE_ROWS = 100_000

SCRIPT = f"""
import sys, numpy, pandas
table = pandas.read_csv(sys.argv[1])
w = numpy.linalg.eigvalsh(table[{COMPONENTS}].to_numpy()[:, {PLACES}])
result = pandas.DataFrame(w, columns=[f"eigenvalues_{{k}}" for k in range(3)])
result.insert(0, "id", table["id"])
result.to_csv(sys.argv[2], index=False)
"""


def stresses(start: int, count: int, decimals: int | None) -> Array:
    values = 100 * np.random.default_rng(start).standard_normal((count, 6))
    return values if decimals is None else values.round(decimals)


def write_table(path: Path, count: int, decimals: int | None) -> None:
    with path.open("wb") as file:
        file.write(f"id,{','.join(COMPONENTS)}\n".encode())
        for start in range(0, count, _PIECE_ROWS):
            values = stresses(start, min(_PIECE_ROWS, count - start), decimals)
            columns = [np.arange(start, start + len(values)) + 1, *values.T]
            table = pa.table(columns, names=["id", *COMPONENTS])
            csv.write_csv(table, file, csv.WriteOptions(include_header=False))


def check(path: Path, count: int, decimals: int | None) -> None:
    """Every id, and the eigenvalues of the first rows of each piece."""
    table = csv.read_csv(path)
    if not np.array_equal(table["id"], np.arange(count) + 1):
        raise SystemExit(f"{path} has the wrong ids")
    for start in range(0, count, _PIECE_ROWS):
        expected = np.linalg.eigvalsh(stresses(start, min(100, count - start), decimals)[:, PLACES])
        rows = table.slice(start, len(expected))
        found = np.column_stack([rows[f"eigenvalues_{k}"] for k in range(3)])
        if not np.allclose(found, expected, 0, 1e-11):
            raise SystemExit(f"{path} has wrong eigenvalues from row {start} on")


def race(bench: Bench, count: int, decimals: int | None) -> list[Cost]:
    """lacli's cost, and that of the script."""
    write_table(source := bench.folder / "stresses.csv", count, decimals)
    print(f"\n{count:,} rows, {source.stat().st_size / 1e6:,.0f} MB", flush=True)
    options = ["--columns", "sxx:syz", "--packed", "diagonal-first", "--carry", "id"]
    ours = [*LACLI, "eigh", source, bench.output, *options, "--only", "eigenvalues", "--quiet"]
    commands = [
        Command(words, check=lambda: check(bench.output, count, decimals))
        for words in (ours, [*PYTHON, "-c", SCRIPT, source, bench.output])
    ]
    costs = bench.race(*commands)
    for name, cost in zip(("lacli", "pandas and NumPy"), costs, strict=True):
        bench.show(name, cost)
    bench.judge("speed-up", costs[1].seconds / costs[0].seconds, "≥", SPEEDUP, "×")
    return costs


def main(argv: Sequence[str]) -> int:
    parser = section_parser("benchmarks.tables", __doc__)
    parser.add_argument("--count", type=int, default=1_000_000, help="rows of the first table")
    parser.add_argument("--times", type=int, default=10, help="how much longer the second is")
    parser.add_argument("--decimals", type=int, help="round the stresses; else all 17 digits")
    parser.add_argument("--repeat", type=int, default=3, help="runs of each command")
    parser.add_argument("--patience", type=float, default=30, help="no repeats past these seconds")
    parser.add_argument("--folder", type=Path, help="where the files go, if not TMPDIR")
    options = parser.parse_args(argv)
    print(describe_machine(["pyarrow", "pandas"]))
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        bench = Bench(Path(folder), options)
        bench.output = bench.folder / "principal.csv"
        short = race(bench, options.count, options.decimals)[0]
        if options.times > 1:
            long = race(bench, options.count * options.times, options.decimals)[0]
            slowdown = long.seconds / short.seconds / options.times
            bench.judge("lacli's time for each row, long by short", slowdown, "≤", SLOWDOWN, "×")
            bench.judge(
                "lacli's memory, long by short", long.mebibytes / short.mebibytes, "≤", GROWTH, "×"
            )
    return 1 if bench.missed else 0
