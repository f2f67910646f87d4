"""Formulas: whole jobs beside NumPy, PyTorch and jax.jit, and one command beside itself.

Times are the best of several turns. The exit code is 1 if a target is missed.
"""

import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import h5py
import numpy as np

import lacli
from benchmarks.common import add_names, describe_machine, figure, section_parser
from benchmarks.files import IMPORTS, LACLI, Bench, Command
from benchmarks.jobs import JOBS, Job, normal, positive
from benchmarks.peers import Peer, load_peers
from benchmarks.race import Contestant, take_turns
from lacli.arrays import Array
from lacli.backends import usable_cores

#: A command, its arguments in a formula, and the array that it gives.
COMMANDS = {
    "cholesky": ("A", "factor"),
    "inv": ("A", "inverse"),
    "solve": ("A, B", "x"),
    "matmul": ("A, B", "product"),
    "eigh": ("A", "eigenvectors"),
    "expm": ("A", "exponential"),
}
ORDERS = (2, 3, 8, 32, 128, 512)


def peer_call(peer: Peer, job: Job, inputs: dict[str, Array]) -> Callable[[], dict[str, Any]]:
    """Conversion of the inputs and compilation are done here, and are not timed."""
    library = import_module(peer.module)
    if peer.module == "torch":
        inputs = {name: library.from_numpy(x) for name, x in inputs.items()}
    if peer.module != "jax":
        return partial(job.function, library, **inputs)
    placed = library.block_until_ready(library.device_put(inputs))
    compiled = library.jit(lambda x: job.function(library.numpy, **x)).lower(placed).compile()
    return lambda: library.block_until_ready(compiled(placed))


def check(name: str, found: dict[str, Any], expected: dict[str, Any]) -> None:
    for key, value in expected.items():
        array = np.asarray(value)
        error = np.abs(np.asarray(found[key]) - array).max() / np.abs(array).max()
        if not error < np.finfo(array.dtype).eps ** 0.5:
            raise SystemExit(f"{name} is wrong: {key} is off by {error:.3g}")


def jobs(bench: Bench) -> None:
    """In memory: microseconds an item, and how many times faster than the fastest peer"""
    options, leads, timed = bench.options, [], {}
    peers = load_peers(options.peers)
    for name in options.jobs:
        job = JOBS[name]
        inputs = job.inputs(job.count)
        ours = Contestant(lambda: vars(lacli.evaluate(job.formula, inputs)), job.count)  # noqa: B023
        found, theirs = ours.take_turn(), []
        for peer in peers:
            call = peer_call(peer, job, inputs)
            for threads in {usable_cores()} if peer.compiles else {1, usable_cores()}:
                theirs.append(
                    Contestant(call, job.count, partial(peer.threads, threads), peer.name)
                )
                check(name, found, theirs[-1].take_turn())
        del found
        fastest = min((x.microseconds for x in theirs), default=0)
        take_turns([ours, *(x for x in theirs if x.microseconds < 2 * fastest)], options.repeat)
        best = {x.name: x.microseconds for x in sorted(theirs, key=lambda x: -x.microseconds)}
        timed[name] = {"lacli": ours.microseconds, **best}
        times = ", ".join(f"{peer} {figure(time)}" for peer, time in best.items())
        print(f"  {name}: lacli {figure(ours.microseconds)}; {times}", flush=True)
        if best and job.floor:
            leads.append(min(best.values()) / ours.microseconds)
            bench.judge("", leads[-1], "≥", job.floor, "×")
        elif best:
            print(f"{min(best.values()) / ours.microseconds:56.2f}×")
    if leads:
        print(f"  geometric mean of those with a target: {figure(geometric_mean(leads))}×")
    if options.plot:
        draw(timed, options.plot)


def draw(timed: dict[str, dict[str, float]], path: Path) -> None:
    """A row for each job, with each peer's time as a multiple of lacli's."""
    from matplotlib.figure import Figure

    picture = Figure((7.5, 1.3 + 0.3 * len(timed)), layout="constrained")
    panel = picture.subplots()
    panel.axvline(1, color="black", label="lacli")
    peers = sorted({peer for times in timed.values() for peer in times} - {"lacli"})
    for peer, marker in zip(peers, "os^", strict=False):
        multiples = [times[peer] / times["lacli"] for times in timed.values()]
        panel.semilogx(multiples, list(timed), marker, label=peer)
    panel.xaxis.set_major_formatter("{x:g}×")
    panel.set_xlabel("time on the CPU, as a multiple of lacli's")
    panel.invert_yaxis()
    panel.grid(alpha=0.3)
    picture.legend(loc="outside upper center", ncols=4, frameon=False)
    picture.savefig(path, dpi=110)


def commands(bench: Bench) -> None:
    """A formula of one command, over the time of that command's function"""
    for name, (arguments, array) in COMMANDS.items():
        for n in ORDERS:
            count = max(8, 4_000_000 // (n * n * (1 + n // 64)))
            stacks = {"A": positive(count, n) / n, "B": normal(count, n, n)}
            inputs = {key: x for key, x in stacks.items() if key in arguments}
            formula = f"x = {name}({arguments}).{array}"
            ours = Contestant(partial(lacli.evaluate, formula, inputs), count)
            alone = Contestant(partial(getattr(lacli, name), *inputs.values(), only=array), count)
            if ours.take_turn().x.tobytes() != getattr(alone.take_turn(), array).tobytes():
                raise SystemExit(f"{formula} has other bits than {name} at order {n}")
            take_turns([ours, alone], bench.options.repeat)
            bench.judge(f"{name}, order {n}", ours.microseconds / alone.microseconds, "≤", 1.1, "×")


def files(bench: Bench) -> None:
    """kalman from HDF5 to HDF5, beside the imports and a plain copy of its input"""
    job, source = JOBS["kalman"], bench.folder / "kalman.h5"
    piece = job.inputs(job.count)
    pieces = round(bench.options.gigabytes * 1e9 / sum(x.nbytes for x in piece.values()))
    count = max(1, pieces) * job.count
    with h5py.File(source, "w") as file:
        for name, x in piece.items():
            dataset = file.create_dataset(name, (count, *x.shape[1:]), x.dtype)
            for start in range(0, count, job.count):
                dataset[start : start + job.count] = x
    words = [*LACLI, "eval", job.formula, *(f"{x}={source}:{x}" for x in piece), bench.output, "-q"]

    def check_output() -> None:
        with h5py.File(bench.output) as file:
            last = {name: file[name][-job.count :] for name in file}
        check("kalman", last, job.function(np, **piece))

    commands = (
        Command(words, check=check_output),
        Command(IMPORTS),
        Command(["cp", source, bench.output]),
    )
    ours, imports, copied = bench.race(*commands)
    for what, cost in ((f"{count:,} items", ours), ("the imports", imports), ("cp", copied)):
        bench.show(what, cost)
    bench.judge("over their sum", ours.seconds / (imports.seconds + copied.seconds), "≤", 1.5, "×")
    bench.judge("peak memory", ours.mebibytes, "≤", 300, " MiB")


PARTS = {part.__name__: part for part in (jobs, commands, files)}


def main(argv: Sequence[str]) -> int:
    parser = section_parser("benchmarks.formulas", __doc__)
    add_names(parser, "--parts", PARTS, PARTS)
    add_names(parser, "--jobs", JOBS, JOBS)
    add_names(parser, "--peers", ["numpy", "torch", "jax", "none"], ["numpy", "torch", "jax"])
    parser.add_argument("--gigabytes", type=float, default=2, help="of the input file")
    parser.add_argument("--repeat", type=int, default=4, help="turns of each contestant")
    parser.add_argument("--folder", type=Path, help="where the files go, if not TMPDIR")
    parser.add_argument("--plot", type=Path, help="where to save a picture of the jobs")
    parser.set_defaults(count=0, patience=10)
    options = parser.parse_args(argv)
    print(describe_machine())
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        bench = Bench(Path(folder), options)
        for name in options.parts:
            print(f"\n{PARTS[name].__doc__}", flush=True)
            PARTS[name](bench)
    return 1 if bench.missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
