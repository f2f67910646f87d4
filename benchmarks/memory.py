"""The Python functions beside NumPy, SciPy, PyTorch and JAX, on stacks in memory.

Each figure is the fastest call, fresh outputs included. A peer is tried on one thread and on all.
One that is far behind gets a glance, on a part of the stack; the rest take turns with lacli.
"""

import json
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import add_names, describe_machine, figure, section_parser, shapes
from benchmarks.peers import PEERS, Peer, load_peers
from benchmarks.race import GLANCE_SECONDS, Contestant, enter_lacli, race
from benchmarks.workloads import THRESHOLD, WORKLOADS, count_for, make_inputs
from lacli.arrays import Array
from lacli.backends import usable_cores
from lacli.operations import DTYPES

Row = dict[str, Any]


def measure(operation: str, inputs: Sequence[Array], peers: Sequence[Peer], rounds: int) -> Row:
    ours = enter_lacli(operation, inputs)
    copies = []
    if WORKLOADS[operation].cheap:
        # A copy that reads and writes as many bytes, in all, as the operation.
        moved = sum(array.nbytes for array in [*inputs, *vars(ours.call()).values()])
        copies.append(Contestant(np.ones(moved // 2, np.uint8).copy, ours.count))
        copies[0].take_turn(GLANCE_SECONDS, calls=2)
    settings = sorted({1, usable_cores()})
    theirs = race(operation, inputs, peers, settings, rounds, [ours, *copies])
    fastest = min(theirs.values(), key=lambda peer: peer.microseconds, default=None)
    return {
        "operation": operation,
        "dtype": inputs[0].dtype.name,
        "shape": inputs[0].shape[-2:],
        "count": ours.count,
        "microseconds": ours.microseconds,
        "ratio": ours.ratio,
        "copy_microseconds": copies[0].microseconds if copies else None,
        "peers": {
            name: {"microseconds": peer.microseconds, "threads": peer.threads, "ratio": peer.ratio}
            for name, peer in theirs.items()
        },
        "fastest_peer": fastest and fastest.name,
        "speedup": fastest and fastest.microseconds / ours.microseconds,
    }


def print_line(operation: str, dtype: str, shape: str, *cells: str) -> None:
    print(f"{operation:20}{dtype:11}{shape:>8}", *(f"{cell:>9}" for cell in cells), flush=True)


def print_row(row: Row, peers: Sequence[Peer]) -> None:
    def time_of(entry: Row | None) -> str:
        if entry is None:
            return "-"
        return figure(entry["microseconds"]) + ("" if entry["ratio"] < THRESHOLD else "!")

    print_line(
        row["operation"],
        row["dtype"],
        "{}×{}".format(*row["shape"]),
        time_of(row),
        *(time_of(row["peers"].get(peer.name)) for peer in peers),
        figure(row["copy_microseconds"]) if row["copy_microseconds"] else "",
        f"{row['speedup']:.2f}×" if row["speedup"] else "-",
        f"{row['ratio']:.1f}",
    )


def main(argv: list[str]) -> int:
    parser = section_parser(__name__, __doc__)
    add_names(parser, "--ops", WORKLOADS, WORKLOADS)
    add_names(parser, "--dtypes", DTYPES, ["float64"])
    add_names(parser, "--peers", [*PEERS, "none"], PEERS)
    parser.add_argument("--sizes", type=shapes, default="3,8,16,32,64,128", help="such as 8,3x2")
    parser.add_argument("--megabytes", type=float, default=8, help="the size of a stack")
    parser.add_argument("--rounds", type=int, default=2, help="turns after a first glance")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also save the figures")
    options = parser.parse_args(argv)

    peers = load_peers(options.peers)
    machine = describe_machine(peer.module for peer in peers)
    print(machine)
    print(f"µs per matrix on stacks of {options.megabytes:g} MiB; ! marks an inaccurate result\n")
    names = [peer.name for peer in peers]
    print_line("operation", "dtype", "shape", "lacli", *names, "copy", "speed-up", "residual")
    rows = []
    for dtype, operation, shape in product(options.dtypes, options.ops, options.sizes):
        if shape[0] == shape[1] or WORKLOADS[operation].rectangular:
            count = count_for(options.megabytes, shape, dtype)
            inputs = make_inputs(operation, (count, *shape), dtype)
            rows.append(measure(operation, inputs, peers, options.rounds))
            print_row(rows[-1], peers)
    if options.json:
        options.json.write_text(json.dumps({"machine": machine, "rows": rows}, indent=1))
    return int(any(row["ratio"] >= THRESHOLD for row in rows))
