"""Real values against their place in the batch, against --x, or against their place in an item."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from lacli.arrays import Array, coordinates
from lacli.errors import InputError
from lacli.plot.abscissa import Abscissa
from lacli.plot.clouds import Cloud, mark_beyond
from lacli.plot.panels import BLUE, add_notes, mark_above_zero, notes_of, say, whole_numbers
from lacli.plot.scales import Extent, Scale, Wish, choose_scale
from lacli.plot.stability import Tally
from lacli.plot.summaries import MOST_CURVES, Envelope, Spread
from lacli.plot.values import Advance, Values

_MOST_IN_LEGEND = 10
_LARGEST_INDEX = 1e15


def decay(axes: Axes, values: Values, extent: Extent, wish: Wish, advance: Advance) -> None:
    """Percentile bands of each value against its place in the item."""
    spread = Spread(values, advance)
    if not spread.sample.size:
        say(axes, "no values to show")
        return
    scale = choose_scale(extent, usual="log", margin=0.06)
    scale.apply(axes, "y", values.name)
    percentiles = np.percentile(spread.sample, [5, 25, 50, 75, 95], axis=0)
    heights = scale.place(np.vstack([spread.low, percentiles, spread.high]))
    places = np.arange(values.width)
    # One value has no neighbour to draw a band to.
    across = places if values.width > 1 else np.array([-0.25, 0.25])
    if values.count > 1:
        for band, label in enumerate(("all matrices", "5 to 95%", "25 to 75%")):
            low, high, alpha = heights[band], heights[-1 - band], 0.12 + 0.08 * band
            axes.fill_between(across, low, high, color=BLUE, alpha=alpha, lw=0, label=label)
    marker = "o" if values.width <= 40 else ""
    axes.plot(places, heights[3], color=BLUE, marker=marker, markersize=3.5, label="median")
    axes.set_xlim(*_index_limits(wish))
    whole_numbers(axes.xaxis)
    sample = f"percentiles of a sample of {len(spread.sample):,}" if spread.sampled else ""
    add_notes(axes, "index", sample, *scale.notes)
    if values.count > 1:
        handles, labels = axes.get_legend_handles_labels()
        axes.legend(handles[::-1], labels[::-1], loc="best")


def curves(
    axes: Axes,
    values: Values,
    extent: Extent,
    x: Abscissa,
    wish: Wish,
    tally: Tally | None,
    advance: Advance,
) -> None:
    """Each value of an item along `x`; where that does not just rise or fall, a point for each."""
    x_extent, is_ordered = x.survey(wish)
    if not extent.count or not x_extent.count:
        say(axes, "no values to show")
        return
    scale = choose_scale(
        extent,
        usual="log" if values.meaning == "magnitudes" else None,
        share=0.25 if values.width > 1 else 0.5,
        must_show=tally.lead if tally else None,
        margin=0.06,
    )
    scale.apply(axes, "y", values.name)
    x_scale = _frame_abscissa(axes, x, x_extent)
    if tally:
        mark_above_zero(axes, scale, "y")
    is_curve = is_ordered and (x.is_index or x.axis is not None)
    draw = _draw_curves if is_curve else _draw_points
    draw(axes, values, x, (x_scale, scale), tally, advance)
    add_notes(axes, *notes_of(x_scale, scale))


def _index_limits(wish: Wish) -> tuple[float | None, float | None]:
    if any(end is not None and abs(end) > _LARGEST_INDEX for end in (wish.low, wish.high)):
        raise InputError(
            "the first of two ranges in --limits is for the index, and lies far beyond it; "
            "give one range for the values alone"
        )
    return wish.low, wish.high


def _frame_abscissa(axes: Axes, x: Abscissa, extent: Extent) -> Scale:
    low, high = _index_limits(extent.wish) if x.is_index else extent.wish[1:]
    if x.is_index or (x.is_path and extent.high > 0):
        room = max(0.5, 0.004 * x.length) if x.is_index else 0
        low = extent.low - room if low is None else low
        high = extent.high + room if high is None else high
        scale = Scale("linear", min(low, high - 1e-9), high)
    else:
        # Points that are evenly spaced in the logarithm, as those of a sweep often are.
        is_geometric = extent.low > 0 and 0 < extent.size_below(0.5) < extent.high / 10
        extent.wish = extent.wish._replace(kind="log" if is_geometric and low != 0 else "linear")
        scale = choose_scale(extent, margin=0.015)
    scale.apply(axes, "x", x.name)
    if x.ticks:
        seen = {at: text for at, text in x.ticks.items() if scale.low <= at <= scale.high}
        crowded = sum(map(len, seen.values())) > 90
        turned: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        axes.set_xticks(list(seen), list(seen.values()), **(turned if crowded else {}))
        axes.grid(axis="x", color="0.6" if x.is_path else "0.92")
    elif x.is_index:
        whole_numbers(axes.xaxis)
    return scale


def _draw_points(
    axes: Axes,
    values: Values,
    x: Abscissa,
    scales: tuple[Scale, Scale],
    tally: Tally | None,
    advance: Advance,
) -> None:
    usual = Cloud(axes, scales, values.count * values.width)
    unstable = Cloud(axes, scales, tally.beyond if tally else 0)
    for start, block in values.blocks(advance):
        across = x.of_items(values.batch, start, len(block))[:, None]
        known = ~np.isnan(block) & ~np.isnan(across)
        usual.add(across, block, known, np.arange(values.width))
        if tally:
            unstable.add(across, block, known & (block >= tally.nearest))
    if (bar := usual.draw("values", "index" if values.width > 1 else None)) and not usual.is_dense:
        whole_numbers(bar.ax.yaxis)
    if tally and tally.beyond:
        unstable.draw_as_beyond()


def _draw_curves(
    axes: Axes,
    values: Values,
    x: Abscissa,
    scales: tuple[Scale, Scale],
    tally: Tally | None,
    advance: Advance,
) -> None:
    """Where items outnumber pixels, or share a place, their mean and their range."""
    envelope = Envelope(values, x.axis, advance)
    cells, across = envelope.cells, scales[0].place(x.centres(envelope.run))
    mean, low, high = map(scales[1].place, (cells.mean, cells.low, cells.high))
    places, count = mean.shape
    colors = _colors(count)
    thickness = 1.5 if count <= 16 and places <= 400 else 0.7
    lines = list(np.stack(np.broadcast_arrays(across, mean.T), axis=2))
    dense = count > MOST_CURVES
    axes.add_collection(
        LineCollection(lines, colors=colors, linewidths=thickness, rasterized=dense, gid="curves"),
        autolim=False,
    )
    # An item between two failures has no neighbour to draw a line to.
    gaps = np.pad(np.isnan(mean), ((1, 1), (0, 0)), constant_values=True)
    place, curve = np.nonzero(~gaps[1:-1] & ((gaps[:-2] & gaps[2:]) | (places <= 40)))
    dots = across[place], mean[place, curve]
    axes.scatter(*dots, s=6 * thickness**2, c=colors[curve], lw=0, rasterized=dense, zorder=3)
    if (shared := envelope.run * envelope.merged) > 1:
        for group in np.array_split(np.arange(count), min(count, MOST_CURVES)):
            ends = np.fmin.reduce(low[:, group], axis=1), np.fmax.reduce(high[:, group], axis=1)
            color = tuple(colors[group[0], :3])
            # The edge keeps a peak of one column from fading.
            face, edge = (*color, 0.2), (*color, 0.45)
            axes.fill_between(across, *ends, facecolor=face, edgecolor=edge, lw=0.4, gid="range")
        add_notes(axes, f"mean and range of every {shared:,}")
    if tally and tally.beyond:
        place, curve = np.nonzero(cells.high >= tally.nearest)
        mark_beyond(axes, across[place], high[place, curve], rasterized=dense)
    if 1 < count <= _MOST_IN_LEGEND and (names := _names(values, x, envelope.families)):
        handles = [Line2D([], [], color=color) for color in colors]
        axes.legend(handles, names, loc="upper left", bbox_to_anchor=(1, 1), handlelength=1.2)


def _colors(count: int) -> Array:
    if count == 1:
        return matplotlib.colors.to_rgba_array(BLUE)
    return matplotlib.colormaps["viridis"](np.linspace(0, 0.85, count))


def _names(values: Values, x: Abscissa, families: int) -> list[str]:
    """Those of the curves. Bands need none: their order tells them apart."""
    components = values.component_names(range(values.width))
    if families == 1:
        return [] if values.meaning in ("eigenvalues", "magnitudes") else components
    others = [axis for k, axis in enumerate(values.axes) if k != x.axis]
    namers = [values.place_names(axis) for axis in others]
    shape = tuple(values.numbers.shape[axis] for axis in others)
    names = [
        ", ".join(name(place) for name, place in zip(namers, coordinates(k, shape), strict=True))
        for k in range(families)
    ]
    return names if values.width == 1 else [f"{a}, {b}" for a in names for b in components]
