"""Every order from 2 to 256 on a GPU, so that no cliff between two routes can hide.

The cells are timed as in the section `gpu`. Several processes prepare them, since JAX compiles for
each shape, and take turns on the GPU. The exit code is 1 if a target is missed.
"""

import json
import multiprocessing
import os
import warnings
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from itertools import groupby, product
from math import inf
from pathlib import Path
from typing import Any

from benchmarks.common import add_names, describe_machine, figure, section_parser
from benchmarks.gpu_cells import Cell, Pace
from benchmarks.gpu_peers import GPU_PEERS, GpuPeer
from benchmarks.workloads import WORKLOADS
from lacli.errors import HostStepWarning

ORDERS = (*range(2, 41), 48, 64, 96, 128, 256)
#: The speed-up over the fastest peer has to be 1, and at orders 12 to 32 this.
MIDDLE_TARGETS = {
    **dict.fromkeys(("lu", "cholesky", "trsm", "solve", "inv", "logdet"), 1.2),
    "eigh": 2,
    "svd": 10,
}

Row = dict[str, Any]

#: Those of a worker process.
_peers: list[GpuPeer] = []
_pace = Pace()


def _start_worker(modules: Sequence[str], turn: Any) -> None:
    global _pace
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    warnings.simplefilter("ignore", HostStepWarning)
    _peers.extend(GPU_PEERS[name]() for name in modules)
    _pace = Pace(patience=0.004, busy=0.004, turn=turn)


def _measure(megabytes: float, task: tuple[str, str, int]) -> Row:
    dtype, operation, order = task
    cell = Cell(operation, order, dtype, megabytes, _pace)
    row = {"dtype": dtype, "operation": operation, "n": order, "copy": cell.time_copy()}
    return row | {"lacli": cell.time_lacli(), "peers": cell.time_peers(_peers)}


def fastest_peer(row: Row) -> float:
    return float(min(row["peers"].values(), default=inf))


def target(row: Row) -> float:
    return MIDDLE_TARGETS.get(row["operation"], 1) if 12 <= row["n"] <= 32 else 1


def report(name: str, rows: Sequence[Row]) -> bool:
    """Prints the rows of one operation and dtype, and says whether one misses its target."""
    print(f"{name}: order, speed-up (time over a device copy); ! is below the target")
    missed, cells = False, []
    for row in rows:
        lead = fastest_peer(row) / row["lacli"]
        missed |= lead < target(row)
        shown = "-" if lead == inf else figure(lead) + "!" * (lead < target(row))
        cells.append(f"{row['n']:4} {shown:>7} {'(' + figure(row['lacli'] / row['copy']) + ')':8}")
    for start in range(0, len(cells), 5):
        print("".join(cells[start : start + 5]), flush=True)
    return missed


def draw(rows: Sequence[Row], path: Path) -> None:
    """The time per entry of the input, a panel for each operation that has a peer."""
    from matplotlib.figure import Figure

    names = list(dict.fromkeys(row["operation"] for row in rows if row["peers"]))
    dtypes = list(dict.fromkeys(row["dtype"] for row in rows))
    across = min(4, len(names))
    down = -(-len(names) // across)
    picture = Figure((3.2 * across, 2.3 * down + 0.6), layout="constrained")
    panels = picture.subplots(down, across, squeeze=False).ravel()
    for panel in panels[len(names) :]:
        panel.set_visible(False)
    for name, panel in zip(names, panels, strict=False):
        for dtype, style in zip(dtypes, ("-", "--", ":", "-."), strict=False):
            own = [row for row in rows if (row["operation"], row["dtype"]) == (name, dtype)]
            for who, colour, seconds in (
                ("lacli", "tab:blue", lambda row: row["lacli"]),
                ("fastest peer", "tab:orange", fastest_peer),
                ("device copy", "tab:gray", lambda row: row["copy"]),
            ):
                times = [seconds(row) * 1e6 / row["n"] ** 2 for row in own]
                orders, label = [row["n"] for row in own], f"{who}, {dtype}"
                panel.plot(orders, times, style, color=colour, label=label, linewidth=1.2)
        panel.set(title=name, xscale="log", yscale="log")
        ticks = [2**k for k in range(1, 9)]
        panel.set_xticks(ticks, map(str, ticks))
        panel.set_xticks([], minor=True)
    picture.supxlabel("Order")
    picture.supylabel("Picoseconds per entry")
    picture.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=6)
    picture.savefig(path, dpi=80)


def main(argv: list[str]) -> int:
    parser = section_parser(__name__, __doc__)
    add_names(parser, "--ops", WORKLOADS, WORKLOADS)
    add_names(parser, "--peers", [*GPU_PEERS, "none"], GPU_PEERS)
    dtypes = ["float64", "float32", "complex128", "complex64"]
    add_names(parser, "--dtypes", dtypes, dtypes[:2])
    parser.add_argument("--sizes", default=",".join(map(str, ORDERS)), help="orders")
    parser.add_argument("--megabytes", type=float, default=256, help="of one input")
    parser.add_argument("--processes", type=int, default=6, help="that prepare cells")
    parser.add_argument("--json", type=Path, help="where to save the times")
    parser.add_argument("--plot", type=Path, help="where to save the picture")
    options = parser.parse_args(argv)

    import torch

    modules = [name for name in GPU_PEERS if name in options.peers and find_spec(name)]
    print(f"{torch.cuda.get_device_name()}; {describe_machine()}")
    tasks = product(options.dtypes, options.ops, map(int, options.sizes.split(",")))
    context = multiprocessing.get_context("spawn")
    rows: list[Row] = []
    missed = False
    with context.Pool(options.processes, _start_worker, (modules, context.Lock())) as pool:
        measured = pool.imap(partial(_measure, options.megabytes), tasks)
        for name, group in groupby(measured, lambda row: f"{row['operation']}, {row['dtype']}"):
            rows += (own := list(group))
            missed |= report(name, own)
            if options.json:
                options.json.write_text(json.dumps(rows))
    if options.plot:
        draw(rows, options.plot)
    return int(missed)
