"""Draws the speed-ups that `memory --json` saved."""

import json
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.common import add_names, section_parser
from benchmarks.workloads import WORKLOADS
from lacli.operations import DTYPES

SHOWN = ["svd", "eigh", "eig", "schur", "qr", "lu", "cholesky", "solve", "matmul"]


def main(argv: list[str]) -> None:
    parser = section_parser(__name__, __doc__)
    parser.add_argument("json", type=Path, help="as written by the memory section")
    parser.add_argument("picture", type=Path, help="a PNG, SVG or PDF file")
    add_names(parser, "--dtypes", DTYPES, DTYPES)
    add_names(parser, "--ops", WORKLOADS, SHOWN)
    options = parser.parse_args(argv)

    saved = json.loads(options.json.read_text())
    curves: dict[str, dict[str, dict[int, float]]] = {}
    for row in (row for name in options.ops for row in saved["rows"] if row["operation"] == name):
        m, n = row["shape"]
        if m == n and row["speedup"] and row["dtype"] in options.dtypes:
            curves.setdefault(row["dtype"], {}).setdefault(row["operation"], {})[n] = row["speedup"]
    if not curves:
        parser.error("the file has no square matrices that were timed beside a peer")

    figure = Figure(figsize=(3.5 + 4 * len(curves), 4.6), layout="constrained")
    panels = figure.subplots(1, len(curves), sharey=True, squeeze=False)[0]
    for panel, (dtype, operations) in zip(panels, curves.items(), strict=True):
        for index, (operation, speedups) in enumerate(operations.items()):
            points = zip(*sorted(speedups.items()), strict=True)
            panel.loglog(*points, marker="osD^v<>Ph"[index % 9], markersize=5, label=operation)
        orders = sorted({n for speedups in operations.values() for n in speedups})
        panel.axhline(1, color="black", linewidth=1)
        panel.set_xticks(orders, map(str, orders))
        panel.set(title=dtype, xlabel="order of the matrices")
        panel.minorticks_off()
        panel.grid(alpha=0.3)
    low, high = panels[0].get_ylim()
    ticks = [tick for tick in (0.2, 0.5, 1, 2, 3, 5, 10, 20, 30, 50, 100) if low <= tick <= high]
    panels[0].set_yticks(ticks, [f"{tick}×" for tick in ticks])
    panels[0].set_ylabel("speed-up over the fastest peer")
    panels[-1].legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    figure.supxlabel(saved["machine"], fontsize=7, parse_math=False)
    figure.savefig(options.picture, dpi=130)
