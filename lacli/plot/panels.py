"""What the panels share, and the panel of the failures."""

from collections.abc import Iterable
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.ticker import MaxNLocator, StrMethodFormatter
from matplotlib.transforms import ScaledTranslation

from lacli.plot.scales import Scale
from lacli.plot.summaries import FailureMap

BLUE, RED, GREY = "#1f5fa8", "#c8322b", "0.35"
#: The tint of what lies beyond the stability boundary.
BEYOND = "#fbeae8"
_LINE_LENGTH = 125


def sentences(notes: Iterable[str]) -> str:
    return fill("; ".join(filter(None, notes)), _LINE_LENGTH)


def add_notes(axes: Axes, *notes: str) -> None:
    """Puts them after the label of the horizontal axis."""
    axes.set_xlabel(sentences([axes.get_xlabel(), *notes]))


def notes_of(x: Scale, y: Scale) -> list[str]:
    """What two scales have to say."""
    if not x.notes:
        return list(y.notes)
    return [f"horizontally, {note}" for note in x.notes] + [
        f"vertically, {note}" for note in y.notes
    ]


def whole_numbers(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))


def colour_bar(axes: Axes, artist: ScalarMappable, label: str, extend: str = "neither") -> Colorbar:
    """Beside the axes themselves, which a fixed aspect may make narrower than their room."""
    gap = ScaledTranslation(0.12, 0, axes.figure.dpi_scale_trans)
    beside = axes.inset_axes((1, 0, 1, 1), transform=axes.transAxes + gap)
    beside.set_box_aspect(24)
    beside.set_anchor("W")
    return axes.figure.colorbar(artist, cax=beside, label=label, extend=extend)


def say(axes: Axes, text: str) -> None:
    axes.set_axis_off()
    axes.text(0.5, 0.5, text, ha="center", va="center", color="0.4", transform=axes.transAxes)


def mark_above_zero(axes: Axes, scale: Scale, direction: str) -> None:
    """Draws the boundary at zero of one axis, and tints what lies beyond."""
    line, span = (axes.axvline, axes.axvspan) if direction == "x" else (axes.axhline, axes.axhspan)
    if scale.high > 0:
        span(max(scale.low, 0), scale.high, color=BEYOND, linewidth=0, zorder=0, gid="beyond")
    if scale.low <= 0 <= scale.high:
        line(0, color=RED, linewidth=0.9, zorder=2, gid="boundary")


def failures(axes: Axes, failed: FailureMap) -> None:
    """A row of bars for each info code, along the batch. A single failure is always visible."""
    rows = failed.rows()
    if not rows:
        say(axes, "no matrix failed")
        return
    for row, (label, counts) in enumerate(rows):
        runs = np.flatnonzero(counts)
        heights = 0.5 * (0.3 + 0.7 * counts[runs] / counts.max())
        left = failed.first + runs * failed.run - 0.5
        axes.axhline(-row, color="0.75", linewidth=0.7)
        axes.bar(left, heights, failed.run, -row, align="edge", color=RED, edgecolor=RED, lw=0.4)
        words = " ".join(label.split())[:_LINE_LENGTH]
        beside = axes.get_yaxis_transform()
        axes.text(0.005, 0.58 - row, f"{words} ({counts.sum():,})", transform=beside, va="bottom")
    axes.set(ylim=(1 - len(rows), 1), yticks=[], ylabel="failures")
    axes.spines["left"].set_visible(False)
    batch = failed.batch
    order = f" (batch {'×'.join(map(str, batch))}, last axis fastest)" if len(batch) > 1 else ""
    axes.set(xlabel=f"matrix{order}", xlim=failed.first - 0.5 + np.array([0, failed.count]))
    add_notes(axes, f"counted in every {failed.run:,}" if failed.run > 1 else "")
    whole_numbers(axes.xaxis)
