"""File to file, whole process: lacli beside scripts, its start-up time and its peak memory.

Every time is the best of several runs, taken in turns, to a new output with the input in the page
cache. Every output that is timed is checked. The exit code is 1 if a target is missed.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from benchmarks.common import add_names, describe_machine, section_parser
from benchmarks.workloads import THRESHOLD, WORKLOADS, make_inputs, worst_ratio
from lacli.arrays import Array

ORDER = 8
#: Operation → how many times faster than the NumPy script it has to be.
SPEEDUPS = {"svd": 7.0, "eigh": 6.0, "cholesky": 1.1}

PYTHON = [sys.executable, "-P"]
LACLI = [*PYTHON, "-c", "from lacli.cli import main; main()"]  # as the installed command does
IMPORTS = [*PYTHON, "-c", "import numpy, h5py, typer"]

#: Peer → its imports, and how it gets `result` from the array `a`.
SCRIPTS = {
    "numpy": ("import numpy", "result = numpy.linalg.{}(a)"),
    "scipy": ("import scipy.linalg", "result = scipy.linalg.{}(a, check_finite=False{})"),
    "torch": ("import torch", "result = torch.linalg.{}(torch.from_numpy(a))"),
    "jax": (
        "import jax; jax.config.update('jax_enable_x64', True)",
        "result = jax.jit(jax.numpy.linalg.{})(a)",
    ),
}
SCIPY_OPTIONS = {"svd": "", "eigh": ", driver='evd'", "cholesky": ", lower=True"}
SCRIPT = """
import sys, h5py, numpy
{imports}
with h5py.File(sys.argv[1]) as file:
    a = file["a"][()]
{compute}
with h5py.File(sys.argv[2], "w") as file:
    for name, array in zip({names}, result if isinstance(result, tuple | list) else [result]):
        file[name] = numpy.asarray(array)
"""

# A child's peak memory counts that of the process that started it, so a small one does.
STOPWATCH = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    seconds: float
    mebibytes: float


class Command(NamedTuple):
    words: Sequence[object]
    #: What it computes, so that its output can be checked.
    operation: str | None = None
    #: How many matrices its output has.
    count: int = 0
    #: A file that `cat` pipes into it.
    stdin: Path | None = None
    #: Checks its output, if that is no operation's.
    check: Callable[[], None] | None = None


class Bench:
    """Makes inputs, runs commands, and keeps the score."""

    def __init__(self, folder: Path, options: Any) -> None:
        self.folder, self.options, self.count = folder, options, options.count
        self.output = folder / "out.h5"
        self.missed = 0

    def input(self, operation: str, count: int, layout: str = "plain") -> Path:
        """`count` matrices; beyond --count the same stack comes again and again."""
        path = self.folder / f"{operation}-{count}-{layout}"
        if path.exists():
            return path
        stack, shape = self._stack(operation), (count, ORDER, ORDER)
        pieces = [(start, stack[: count - start]) for start in range(0, count, len(stack))]
        if layout == "npy":
            with path.open("wb") as file:
                header = {"descr": stack.dtype.str, "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(file, header)
                file.writelines(piece for _, piece in pieces)
            return path
        with h5py.File(path, "w") as file:
            if layout == "batch-last":
                file["a"] = np.moveaxis(stack[:count], 0, -1)
                return path
            chunks = (min(count, 2048), ORDER, ORDER)
            gzip = {"compression": "gzip", "shuffle": True, "chunks": chunks}
            dataset = file.create_dataset(
                "a", shape, stack.dtype, **gzip if layout == "gzip" else {}
            )
            for start, piece in pieces:
                dataset[start : start + len(piece)] = piece
        return path

    def lacli(self, operation: str, count: int, layout: str = "plain") -> Command:
        source = self.input(operation, count, layout)
        axes = ["--axes", "0,1"] if layout == "batch-last" else []
        piped = layout == "npy"
        words = [*LACLI, operation, "-" if piped else source, self.output, "--quiet", *axes]
        return Command(words, operation, count, source if piped else None)

    def script(self, peer: str, operation: str, layout: str = "plain") -> Command:
        imports, compute = SCRIPTS[peer]
        compute = compute.format(operation, SCIPY_OPTIONS[operation])
        text = SCRIPT.format(imports=imports, compute=compute, names=WORKLOADS[operation].arrays)
        source = self.input(operation, self.count, layout)
        return Command([*PYTHON, "-c", text, source, self.output], operation, self.count)

    def race(self, *commands: Command, repeat: int | None = None) -> list[Cost]:
        """The best time and the highest peak of each. A slow command is run only once."""
        costs = [[self._run(command)] for command in commands]
        for _ in range((repeat or self.options.repeat) - 1):
            for command, runs in zip(commands, costs, strict=True):
                if runs[0].seconds < self.options.patience:
                    runs.append(self._run(command))
        return [Cost(min(runs).seconds, max(run.mebibytes for run in runs)) for runs in costs]

    def judge(self, what: str, value: float, relation: str, target: float, unit: str) -> None:
        met = value >= target if relation == "≥" else value <= target
        self.missed += not met
        verdict = "met" if met else "MISSED"
        print(f"  {what:46}{value:8.2f}{unit:5} target {relation} {target:g}{unit}: {verdict}")

    def show(self, what: str, cost: Cost) -> None:
        print(f"  {what:46}{cost.seconds:8.3f} s {cost.mebibytes:7,.0f} MiB", flush=True)

    def forget_inputs(self, count: int) -> None:
        for path in self.folder.glob(f"*-{count}-*"):
            path.unlink()

    @cache  # noqa: B019 (there is one Bench)
    def _stack(self, operation: str) -> Array:
        return make_inputs(operation, (self.count, ORDER, ORDER), "float64")[0]

    def _run(self, command: Command) -> Cost:
        words = [*PYTHON, "-S", "-c", STOPWATCH, *map(str, command.words)]
        if command.stdin:
            words = ["sh", "-c", 'cat "$0" | "$@"', str(command.stdin), *words]
        measured = subprocess.run(words, stdout=subprocess.PIPE, check=True).stdout
        if command.operation:
            self._check(command.operation, command.count)
        if command.check:
            command.check()
        self.output.unlink(missing_ok=True)
        return Cost(*map(float, measured.split()))

    def _check(self, operation: str, count: int) -> None:
        sample = np.unique(np.linspace(0, count - 1, 64).astype(int))
        with h5py.File(self.output) as file:
            arrays = [file[name][sample] for name in WORKLOADS[operation].arrays]
        ratio = worst_ratio(operation, [self._stack(operation)[sample % self.count]], arrays)
        if not ratio < THRESHOLD:
            raise SystemExit(f"{operation} is wrong: its test ratio is {ratio:.3g}")


def peers(bench: Bench) -> None:
    """HDF5 to a new HDF5 file, beside scripts that use h5py"""
    for operation in bench.options.operations:
        scripts = [bench.script(peer, operation) for peer in bench.options.peers]
        ours, *theirs = bench.race(bench.lacli(operation, bench.count), *scripts)
        bench.show(f"lacli {operation}", ours)
        for peer, cost in zip(bench.options.peers, theirs, strict=True):
            bench.show(f"{peer} script", cost)
            if peer == "numpy":
                speedup = cost.seconds / ours.seconds
                bench.judge("speed-up over it", speedup, "≥", SPEEDUPS[operation], "×")
        bench.judge("lacli's peak memory", ours.mebibytes, "≤", 300, " MiB")


def startup(bench: Bench) -> None:
    """Ten matrices, beside importing NumPy, h5py and Typer"""
    operations = bench.options.operations
    commands = [bench.lacli(operation, 10) for operation in operations]
    imports, *costs = bench.race(Command(IMPORTS), *commands, repeat=3 * bench.options.repeat)
    bench.show("the imports", imports)
    for operation, cost in zip(operations, costs, strict=True):
        bench.show(f"lacli {operation}", cost)
        bench.judge("over the imports", cost.seconds / imports.seconds, "≤", 1.4, "×")


def copy(bench: Bench) -> None:
    """cholesky, beside the imports and a plain copy of its input"""
    source = bench.input("cholesky", bench.count)
    plain_copy = Command(["cp", source, bench.output])
    ours, imports, copied = bench.race(
        bench.lacli("cholesky", bench.count), Command(IMPORTS), plain_copy
    )
    for what, cost in (("lacli cholesky", ours), ("the imports", imports), ("cp", copied)):
        bench.show(what, cost)
    bench.judge("over their sum", ours.seconds / (imports.seconds + copied.seconds), "≤", 1.5, "×")


def gzip(bench: Bench) -> None:
    """cholesky of an input in gzip chunks"""
    ours, theirs = bench.race(
        bench.lacli("cholesky", bench.count, "gzip"), bench.script("numpy", "cholesky", "gzip")
    )
    bench.show("lacli cholesky", ours)
    bench.show("numpy script", theirs)
    bench.judge("speed-up over it", theirs.seconds / ours.seconds, "≥", 1.5, "×")


def batch_last(bench: Bench) -> None:
    """cholesky of an input stored as (8, 8, batch)"""
    first, last = bench.race(
        bench.lacli("cholesky", bench.count), bench.lacli("cholesky", bench.count, "batch-last")
    )
    bench.show("batch first", first)
    bench.show("batch last", last)
    bench.judge("last over first", last.seconds / first.seconds, "≤", 2, "×")


def _growth(bench: Bench, operation: str, layout: str, factor: int) -> tuple[Cost, Cost]:
    (small,) = bench.race(bench.lacli(operation, bench.count, layout))
    (big,) = bench.race(bench.lacli(operation, factor * bench.count, layout), repeat=1)
    source = "a pipe" if layout == "npy" else "a file"
    for count, cost in ((bench.count, small), (factor * bench.count, big)):
        bench.show(f"{operation} of {count * ORDER**2 * 8 / 1e9:.2f} GB from {source}", cost)
    return small, big


def memory(bench: Bench) -> None:
    """Peak memory at ten times the batch"""
    small, big = _growth(bench, "svd", "plain", 10)
    bench.judge("growth of the peak", big.mebibytes / small.mebibytes, "≤", 1.05, "×")
    bench.forget_inputs(10 * bench.count)


def large(bench: Bench) -> None:
    """Twenty times the batch, from a file and from a pipe"""
    for layout in ("plain", "npy"):
        small, big = _growth(bench, "cholesky", layout, 20)
        bench.judge("peak memory", big.mebibytes, "≤", 400, " MiB")
        print(f"  {'time per matrix, large over small':46}{big.seconds / small.seconds / 20:8.2f}×")
        if layout == "plain":
            # Once the page cache is full the disk sets the pace; a plain copy shows that pace.
            source = bench.input("cholesky", 20 * bench.count)
            bench.show("cp of the large file", *bench.race(Command(["cp", source, bench.output])))
        bench.forget_inputs(20 * bench.count)


PARTS: dict[str, Callable[[Bench], None]] = {
    part.__name__.replace("_", "-"): part
    for part in (peers, startup, copy, gzip, batch_last, memory, large)
}


def main(argv: Sequence[str]) -> int:
    parser = section_parser("benchmarks.files", __doc__)
    # The last two write 16 and 21 GB.
    add_names(parser, "--parts", PARTS, list(PARTS)[:-2])
    add_names(parser, "--operations", SPEEDUPS, SPEEDUPS)
    add_names(parser, "--peers", [*SCRIPTS, "none"], SCRIPTS)
    parser.add_argument("--count", type=int, default=1_000_000, help="float64 matrices of 8×8")
    parser.add_argument("--repeat", type=int, default=5, help="runs of each command")
    parser.add_argument("--patience", type=float, default=5, help="no repeats past these seconds")
    parser.add_argument("--folder", type=Path, help="where the files go, if not TMPDIR")
    options = parser.parse_args(argv)
    options.peers = [peer for peer in options.peers if peer in SCRIPTS and find_spec(peer)]
    print(describe_machine(["h5py", *options.peers]))
    print(f"{options.count:,} float64 matrices of {ORDER}×{ORDER}")
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        bench = Bench(Path(folder), options)
        for name in options.parts:
            print(f"\n{PARTS[name].__doc__}", flush=True)
            PARTS[name](bench)
    return 1 if bench.missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
