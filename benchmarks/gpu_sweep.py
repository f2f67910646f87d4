"""Every order from 2 to 256 on a GPU, so that no cliff between two routes can hide.

The cells are timed as in the section `gpu`, but more briefly, and JAX compiles for all orders of an
operation at once. The exit code is 1 if a target is missed.
"""

import json
import os
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from itertools import product
from math import inf
from pathlib import Path
from typing import Any

from benchmarks.common import add_names, describe_machine, figure, section_parser
from benchmarks.gpu_cells import Cell, Pace, Trial
from benchmarks.gpu_peers import GPU_PEERS, GpuPeer
from benchmarks.workloads import WORKLOADS
from lacli.backends import usable_cores
from lacli.errors import HostStepWarning

ORDERS = (*range(2, 41), 48, 64, 96, 128, 256)
#: At these a peer is tried on parts of the stack. The orders between get the part of the next.
ANCHORS = (2, 4, 8, 16, 32, 33, 40)
PACE = Pace(patience=0.003, busy=0.004)
#: The speed-up over the fastest peer has to be 1, and at orders 12 to 32 this.
MIDDLE_TARGETS = {
    **dict.fromkeys(("lu", "cholesky", "trsm", "solve", "inv", "logdet"), 1.2),
    "eigh": 2,
    "svd": 10,
}

Row = dict[str, Any]


def measure(
    operation: str,
    dtype: str,
    orders: Sequence[int],
    megabytes: float,
    peers: Sequence[GpuPeer],
    whole: bool,
) -> list[Row]:
    with ThreadPoolExecutor(usable_cores()) as pool:
        cells = list(pool.map(lambda n: Cell(operation, n, dtype, megabytes, PACE), orders))
        rows = [
            {"dtype": dtype, "operation": operation, "n": cell.order, "peers": cell.peers}
            | {"copy": cell.time_copy(), "lacli": cell.time_lacli()}
            for cell in cells
        ]
        anchor_of = {n: min((x for x in ANCHORS if x >= n), default=n) for n in orders}
        followers = [x for x in cells if anchor_of[x.order] in set(orders) - {x.order}]
        for peer in peers:
            share = 1 if whole and peer.compiles else None
            for name in peer.routines.get(operation, {}):
                leads = {x.order: Trial(x, peer, name, share) for x in cells if x not in followers}
                Trial.run_all([*leads.values()], pool.map)
                shares = {
                    n: x.count / x.cell.count for n, x in leads.items() if name in x.cell.peers
                }
                rest = [Trial(x, peer, name, shares.get(anchor_of[x.order])) for x in followers]
                Trial.run_all(rest, pool.map)
            peer.release_memory()
    return rows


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
    """The time per entry of the input, with a panel for each operation."""
    from matplotlib.figure import Figure

    names = list(dict.fromkeys(row["operation"] for row in rows))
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
    parser.add_argument(
        "--whole",
        action="store_true",
        help="give JAX the whole stack, so that it compiles only once for each order. This can take"
        " hours where JAX works on one matrix after another, as in svd, polar and tridiagonal.",
    )
    parser.add_argument("--json", type=Path, help="where to save the times")
    parser.add_argument("--plot", type=Path, help="where to save the picture")
    options = parser.parse_args(argv)

    import torch

    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    warnings.simplefilter("ignore", HostStepWarning)
    peers = [GPU_PEERS[name]() for name in GPU_PEERS if name in options.peers and find_spec(name)]
    print(f"{torch.cuda.get_device_name()}; {describe_machine()}")
    orders = [*map(int, options.sizes.split(","))]
    rows: list[Row] = []
    missed = False
    for operation, dtype in product(options.ops, options.dtypes):
        if peers and not any(operation in peer.routines for peer in peers):
            continue
        rows += (own := measure(operation, dtype, orders, options.megabytes, peers, options.whole))
        missed |= report(f"{operation}, {dtype}", own)
        if options.json:
            options.json.write_text(json.dumps(rows))
    if options.plot:
        draw(rows, options.plot)
    return int(missed)
