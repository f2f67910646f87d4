"""One function for each kind of panel."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm
from matplotlib.ticker import FuncFormatter, MaxNLocator, StrMethodFormatter

from lacli.arrays import Array, Shape
from lacli.plot.summaries import (
    Advance,
    Envelope,
    FailureMap,
    Spread,
    Values,
    plane_density,
    plane_extent,
)

_BLUE, _RED = "#1f5fa8", "#c8322b"
#: Beyond this many points, a scatter plot is a blot, and their density is drawn.
_MOST_POINTS = 20_000
#: Beyond this many bands, only some get an envelope of their own.
_MOST_BANDS = 64


def decay(axes: Axes, values: Values, advance: Advance) -> None:
    """Percentile bands of each value against its place, on a logarithmic scale."""
    spread = Spread(values, advance)
    if not spread.sample.size:
        _say(axes, "no values to show")
        return
    percentiles = np.percentile(spread.sample, [5, 25, 50, 75, 95], axis=0)
    levels = np.vstack([spread.low, percentiles, spread.high])
    positive = levels[levels > 0]
    if not positive.size:
        _say(axes, "all values are zero")
        return
    # The axis is linear in log₁₀: matplotlib's logarithmic one overflows near the range's ends.
    bottom, top = np.log10([positive.min(), positive.max()])
    margin = max(top - bottom, 0.5) * 0.06
    floor = bottom - (3 if positive.size < levels.size else 1) * margin
    heights = np.log10(levels, out=np.full(levels.shape, floor), where=levels > 0)
    places = np.arange(values.width)
    # One value has no neighbour to draw a band to.
    across = places if values.width > 1 else np.array([-0.25, 0.25])
    if values.count > 1:
        for band, label in enumerate(("all matrices", "5 to 95%", "25 to 75%")):
            low, high, alpha = heights[band], heights[-1 - band], 0.12 + 0.08 * band
            axes.fill_between(across, low, high, color=_BLUE, alpha=alpha, lw=0, label=label)
    marker = "o" if values.width <= 40 else ""
    axes.plot(places, heights[3], color=_BLUE, marker=marker, markersize=3.5, label="median")
    axes.set_ylim(floor, top + margin)
    _label_decades(axes, floor, top + margin)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    notes = [f"percentiles of a sample of {len(spread.sample):,}"] if spread.sampled else []
    notes += ["zeros lie on the lower edge"] if positive.size < levels.size else []
    axes.set(xlabel="; ".join(["index", *notes]), ylabel=values.name)
    if values.count > 1:
        handles, labels = axes.get_legend_handles_labels()
        axes.legend(handles[::-1], labels[::-1], loc="best")


def bands(axes: Axes, values: Values, advance: Advance) -> None:
    """Each eigenvalue along the batch. Where matrices outnumber pixels, its mean and its range."""
    envelope = Envelope(values, advance)
    if np.isnan(envelope.mean).all():
        _say(axes, "no values to show")
        return
    unit, suffix = _unit(np.stack([envelope.low, envelope.high]))
    x, mean = envelope.centres, envelope.mean / unit
    if values.count == 1:
        axes.plot(mean[0], "o", color=_BLUE, markersize=3.5)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.set(xlabel="index", ylabel=values.name + suffix)
        return
    colors = matplotlib.colormaps["viridis"](np.linspace(0, 0.85, values.width))
    thickness = 1.5 if values.width <= 16 and values.count <= 400 else 0.7
    lines = list(np.stack(np.broadcast_arrays(x, mean.T), axis=2))
    dense = values.width > _MOST_BANDS
    axes.add_collection(
        LineCollection(lines, colors=colors, linewidths=thickness, rasterized=dense)
    )
    # A matrix between two failures has no neighbour to draw a line to.
    gaps = np.pad(np.isnan(mean), ((1, 1), (0, 0)), constant_values=True)
    place, band = np.nonzero(~gaps[1:-1] & ((gaps[:-2] & gaps[2:]) | (values.count <= 40)))
    axes.scatter(x[place], mean[place, band], s=4 * thickness**2, c=colors[band], rasterized=dense)
    if envelope.run > 1:
        for group in np.array_split(np.arange(values.width), min(values.width, _MOST_BANDS)):
            low = np.fmin.reduce(envelope.low[:, group], axis=1) / unit
            high = np.fmax.reduce(envelope.high[:, group], axis=1) / unit
            axes.fill_between(x, low, high, color=colors[group[0]], alpha=0.22, linewidth=0)
    axes.autoscale_view()
    axes.set_ylabel(values.name + suffix)
    note = f"; mean and range of every {envelope.run:,}" if envelope.run > 1 else ""
    _along_batch(axes, values.batch, note)


def plane(axes: Axes, values: Values, advance: Advance) -> None:
    """Eigenvalues in the complex plane, coloured by their matrix or, if many, by their density."""
    extent = plane_extent(values, advance)
    if np.isnan(extent).any():
        _say(axes, "no values to show")
        return
    unit, suffix = _unit(extent)
    _frame_plane(axes, extent / unit, suffix)
    if values.count * values.width <= _MOST_POINTS:
        w = np.concatenate([block for _, block in values.blocks(advance)]).ravel()
        matrix = np.repeat(np.arange(values.count), values.width)
        area = np.clip(12_000 / w.size, 3, 22)
        colors: Any = matrix if values.count > 1 else _BLUE
        dots = axes.scatter(w.real / unit, w.imag / unit, s=area, c=colors, linewidths=0, zorder=3)
        if values.count > 1:
            ticks = MaxNLocator(integer=True)
            axes.figure.colorbar(dots, ax=axes, label="matrix", ticks=ticks, pad=0.02, aspect=30)
    else:
        to_panel = axes.transScale + axes.transLimits

        def place(w: Array) -> Array:
            return to_panel.transform(np.column_stack([w.real / unit, w.imag / unit]))

        # Odd counts of cells give the real axis of a symmetric spectrum a row of its own.
        counts = plane_density(values, place, (361, 201), advance)
        image = axes.pcolormesh(
            *(np.linspace(0, 1, cells + 1) for cells in counts.shape[::-1]),
            np.where(counts > 0, counts, np.nan),
            transform=axes.transAxes,
            norm=LogNorm(1, max(counts.max(), 10)),
            rasterized=True,
            zorder=3,
        )
        axes.figure.colorbar(image, ax=axes, label="eigenvalues per cell", pad=0.02, aspect=30)


def _frame_plane(axes: Axes, extent: Array, suffix: str) -> None:
    """An axis along which a few far values would squeeze the rest is logarithmic beyond those."""
    size = np.abs(extent).max() or 1
    for (low, high, typical), axis, set_scale, set_limits, name in (
        (extent[0], axes.xaxis, axes.set_xscale, axes.set_xlim, "real"),
        (extent[1], axes.yaxis, axes.set_yscale, axes.set_ylim, "imaginary"),
    ):
        note = ""
        if 1e-6 * size < typical < 0.02 * max(-low, high):
            linear = 10 ** np.round(np.log10(typical))
            set_scale("symlog", linthresh=linear, linscale=3)
            note = f" (logarithmic beyond ±{linear:g})"
        ends = axis.get_transform().transform(np.array([low, high]))
        # A spectrum on one line, or in one point, still needs some room across.
        ends += 0.04 * (ends[1] - ends[0] if high - low > 1e-9 * size else size) * np.array([-1, 1])
        set_limits(*axis.get_transform().inverted().transform(ends))
        axis.set_label_text(f"{name} part{suffix}{note}")
    axes.axhline(0, color="0.6", linewidth=0.7)
    axes.axvline(0, color="0.6", linewidth=0.7)


def failures(axes: Axes, failed: FailureMap) -> None:
    """A row of bars for each info code, along the batch. A single failure is always visible."""
    rows = failed.rows()
    if not rows:
        _say(axes, "no matrix failed")
        return
    for row, (label, counts) in enumerate(rows):
        runs = np.flatnonzero(counts)
        heights = 0.5 * (0.3 + 0.7 * counts[runs] / counts.max())
        left = runs * failed.run - 0.5
        axes.axhline(-row, color="0.75", linewidth=0.7)
        axes.bar(left, heights, failed.run, -row, align="edge", color=_RED, edgecolor=_RED, lw=0.4)
        beside = axes.get_yaxis_transform()
        axes.text(0.005, 0.58 - row, f"{label} ({counts.sum():,})", transform=beside, va="bottom")
    axes.set(ylim=(1 - len(rows), 1), yticks=[], ylabel="failures")
    axes.spines["left"].set_visible(False)
    note = f"; counted in every {failed.run:,}" if failed.run > 1 else ""
    _along_batch(axes, failed.census.info.shape, note)


VALUES = {"decay": decay, "bands": bands, "plane": plane}


def _along_batch(axes: Axes, batch: Shape, note: str) -> None:
    order = f" (batch {'×'.join(map(str, batch))}, last axis fastest)" if len(batch) > 1 else ""
    axes.set(xlabel=f"matrix{order}{note}", xlim=(-0.5, np.prod(batch) - 0.5))
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))


def _label_decades(axes: Axes, bottom: float, top: float) -> None:
    """Ticks for an axis that holds log₁₀ of the values."""
    if top - bottom > 2.5:
        axes.yaxis.set_major_locator(MaxNLocator(8, integer=True))
    else:
        digits = np.log10([1, 2, 5] if top - bottom > 1 else [1, 1.5, 2, 3, 5, 7])
        ticks = (np.arange(np.floor(bottom), top)[:, None] + digits).ravel()
        if (close := ticks[(ticks >= bottom) & (ticks <= top)]).size > 1:
            axes.set_yticks(close)

    def label(height: float, _: object) -> str:
        decade = int(np.floor(height + 1e-9))
        if -3 <= decade <= 3 and top - bottom < 6:
            return f"{10**height:.4g}"
        return f"{10 ** (height - decade):.3g}e{decade}"

    axes.yaxis.set_major_formatter(FuncFormatter(label))


def _unit(values: Array) -> tuple[float, str]:
    """A power of ten to divide extreme values by, and what to add to the axis label."""
    size = np.nanmax(np.abs(values))
    if size == 0 or 1e-4 < size < 1e6:
        return 1.0, ""
    decade = max(int(np.floor(np.log10(size))), -307)
    return 10.0**decade, f" / 1e{decade}"


def _say(axes: Axes, text: str) -> None:
    axes.set_axis_off()
    axes.text(0.5, 0.5, text, ha="center", va="center", color="0.4", transform=axes.transAxes)
