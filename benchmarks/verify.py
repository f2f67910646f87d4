"""The checking tools on an svd result, whole process, beside NumPy computing that svd in memory.

Every time is the best of several runs, with the files in the page cache. The exit code is 1 if
`verify` is slower than NumPy or needs more than 400 MiB.
"""

import json
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import h5py
import numpy as np

from benchmarks.common import describe_machine, section_parser
from benchmarks.files import LACLI, PYTHON, STOPWATCH, Cost

MEBIBYTES = 400


def run_lacli(*words: object) -> tuple[Cost, str]:
    """What a run costs, and what it prints. It has to exit with 0."""
    command = [*PYTHON, "-S", "-c", STOPWATCH, *LACLI, *map(str, words), "--quiet"]
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True, text=True).stdout
    report, _, cost = output.rstrip().rpartition("\n")
    return Cost(*map(float, cost.split())), report


def time_lacli(repeat: int, *words: object) -> tuple[Cost, str]:
    costs, reports = zip(*(run_lacli(*words) for _ in range(repeat)), strict=True)
    cost = Cost(min(costs).seconds, max(cost.mebibytes for cost in costs))
    print(f"  lacli {words[0]:24}{cost.seconds:8.2f} s {cost.mebibytes:7,.0f} MiB", flush=True)
    return cost, reports[0]


def time_numpy(repeat: int, path: Path) -> float:
    with h5py.File(path) as file:
        a = file["a"][()]
    best = np.inf
    for _ in range(repeat):
        start = time.perf_counter()
        np.linalg.svd(a)
        best = min(best, time.perf_counter() - start)
    print(f"  {'numpy.linalg.svd, in memory':30}{best:8.2f} s", flush=True)
    return best


def main(argv: list[str]) -> int:
    parser = section_parser("benchmarks.verify", __doc__)
    parser.add_argument("--count", type=int, default=1_000_000, help="matrices")
    parser.add_argument("--size", type=int, default=8, help="their order")
    parser.add_argument("--repeat", type=int, default=2, help="runs of each")
    options = parser.parse_args(argv)
    count, n, repeat = options.count, options.size, options.repeat

    print(describe_machine())
    print(f"svd of {count:,} float64 matrices of {n}×{n}")
    with tempfile.TemporaryDirectory() as folder:
        a, result, picture = (Path(folder, name) for name in ("a.h5", "svd.h5", "svd.png"))
        time_lacli(1, "generate", "general", a, "--shape", f"{count},{n},{n}")
        run_lacli("svd", a, result)
        time_lacli(repeat, "check", result)
        time_lacli(repeat, "diff", result, result)
        if find_spec("matplotlib"):
            time_lacli(repeat, "plot", result, picture)
        cost, printed = time_lacli(repeat, "verify", a, result, "--json")
        peer = time_numpy(repeat, a)

    report = json.loads(printed)
    if report["matrices"] != count or report["unchecked"] or report["notes"]:
        raise SystemExit(f"verify left something out: {printed}")
    met = cost.seconds < peer and cost.mebibytes < MEBIBYTES
    print(
        f"verify is {peer / cost.seconds:.2f}× as fast as NumPy's svd, in {cost.mebibytes:.0f} MiB "
        f"(worst ratio {report['worst_ratio']:.1f}); "
        f"target > 1× and < {MEBIBYTES} MiB: {'met' if met else 'MISSED'}"
    )
    return int(not met)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
