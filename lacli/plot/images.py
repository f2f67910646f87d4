"""A batch of two axes as an image, and one of three as a slice across each."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import FuncNorm, ListedColormap, Normalize
from matplotlib.figure import SubFigure
from matplotlib.ticker import FuncFormatter

from lacli.arrays import Array, Shape, coordinates
from lacli.formats.labels import Grid
from lacli.plot.panels import GREY, colour_bar, say, sentences, whole_numbers
from lacli.plot.scales import Extent, Scale, Wish, choose_scale, number
from lacli.plot.stability import Tally
from lacli.plot.summaries import Section, placed_blocks
from lacli.plot.values import Advance, Values, brief, coordinate_label, no_progress
from lacli.wording import index_text

_MISSING = "0.85"
#: NIfTI's world axes, each from its negative end to its positive one.
_DIRECTIONS = ("L → R", "P → A", "I → S")
_UNITS = {"meter": " m", "mm": " mm", "micron": " µm"}
_MOST_IMAGES, _MOST_VOLUMES = 9, 3


def components_shown(values: Values) -> list[int]:
    """All values of an item if they are few, and else the first and the last."""
    most = _MOST_IMAGES if len(values.batch) == 2 else _MOST_VOLUMES
    return list(range(values.width)) if values.width <= most else [0, values.width - 1]


def height_of(values: Values) -> float:
    """In inches."""
    rows, columns = _arrangement(values)
    return 0.6 + rows * (4.0, 2.8, 2.4)[columns - 1]


def _arrangement(values: Values) -> tuple[int, int]:
    count = len(components_shown(values))
    if len(values.batch) == 3:
        return count, 3
    columns = 2 if count == 4 else min(count, 3)
    return -(-count // columns), columns


@dataclass(frozen=True)
class _Side:
    """A batch axis as one side of an image."""

    label: str
    #: Where the first and the last cell end.
    ends: tuple[float, float]
    #: The size of a voxel along it.
    spacing: float | None = None
    #: The world axis that it is nearest to, and whether it runs against that.
    world: int | None = None
    is_reversed: bool = False
    is_index: bool = True
    #: Of each place, where they are not evenly spaced numbers.
    words: Array | None = None

    @property
    def is_plain(self) -> bool:
        return self.is_index and self.world is None and self.words is None


def images(
    figure: SubFigure, values: Values, wish: Wish, tally: Tally | None, advance: Advance
) -> None:
    """With a `tally`, what is above zero is red, and slices go through the leading eigenvalue."""
    components, batch = components_shown(values), values.batch
    extents, middle = _survey(values, components, wish)
    if not any(extent.count for extent in extents):
        say(figure.subplots(), "no values to show")
        return
    if tally and tally.beyond:
        middle = coordinates(tally.leader_at, batch)
    sides = [_side(values, axis) for axis in values.axes]
    rows, columns = _arrangement(values)
    room = min(0.72 * figure.bbox.height / rows, 0.6 * figure.bbox.width / columns)
    cuts = [(axis, middle[axis]) for axis in range(3)] if len(batch) == 3 else [None]
    sections = [[_section(batch, sides, cut, room) for cut in cuts] for _ in components]
    for places, block in placed_blocks(values, advance):
        for component, planes in zip(components, sections, strict=True):
            for section in planes:
                section.add(places, block[:, component])

    # The slices of a volume get the same magnification.
    widths = [batch[x.axes[1]] * (sides[x.axes[1]].spacing or 0) for x in sections[0]]
    ratios = widths if len(batch) == 3 and 0 < max(widths) < 1.4 * min(widths) else None
    panels = list(figure.subplots(rows, columns, squeeze=False, width_ratios=ratios).flat)
    names = values.component_names(components)
    notes = []
    for name, extent, planes in zip(names, extents, sections, strict=True):
        own = [panels.pop(0) for _ in planes]
        notes += _draw_component(own, values, name, extent, planes, sides, tally)
    for unused in panels:
        unused.remove()
    if any(run > 1 for section in sections[0] for run in section.runs):
        notes.append("a cell shows the most extreme of the values that it covers")
    if len(components) == 1 and (extent := extents[0]):
        ends = ("least", extent.low, extent.low_at), ("greatest", extent.high, extent.high_at)
        notes[:0] = [f"{a} {number(b, 4)} at {index_text(values.index(c))}" for a, b, c in ends]
    if any(extent.missing for extent in extents):
        notes.append("grey has no value")
    if notes:
        figure.supxlabel(sentences(dict.fromkeys(notes)), fontsize="medium", color=GREY)


def _section(batch: Shape, sides: list[_Side], cut: tuple[int, int] | None, room: float) -> Section:
    """With fewer cells than it will have pixels, of `room` each way, or drawing would drop some."""
    down, across = (axis for axis in range(len(sides)) if not cut or axis != cut[0])
    worlds = sides[down].world, sides[across].world
    if worlds[0] is not None and worlds[1] is not None and worlds[0] < worlds[1]:
        down, across = across, down
    aspect = _aspect(sides[down], sides[across])
    tallness = aspect * batch[down] / batch[across] if aspect else 1
    pixels = (max(1, int(room * min(1, share))) for share in (tallness, 1 / tallness))
    return Section(batch, (down, across), cut, tuple(pixels))


def _aspect(down: _Side, across: _Side) -> float | None:
    """The height of a place over its width. None fills the room."""
    if down.spacing and across.spacing:
        return down.spacing / across.spacing
    lengths = [side.ends[1] - side.ends[0] for side in (down, across)]
    return 1 if down.is_plain and across.is_plain and max(lengths) <= 2 * min(lengths) else None


def _survey(values: Values, components: list[int], wish: Wish) -> tuple[list[Extent], list[int]]:
    """The extent of each component, and the median place of the items that are not blank."""
    extents = [Extent(wish) for _ in components]
    filled = [np.zeros(length, np.int64) for length in values.batch] if values.batch[2:] else []
    for places, block in placed_blocks(values, no_progress):
        for component, extent in zip(components, extents, strict=True):
            extent.add(block[:, component])
        is_filled = np.any(np.abs(block) > 0, axis=1)
        for counts, along in zip(filled, places, strict=False):
            np.add.at(counts, along[is_filled], 1)
    return extents, [int(np.searchsorted(np.cumsum(x), x.sum() // 2 + x.any())) for x in filled]


def _draw_component(
    panels: list[Axes],
    values: Values,
    name: str,
    extent: Extent,
    sections: list[Section],
    sides: list[_Side],
    tally: Tally | None,
) -> list[str]:
    """Gives what is left to say about it."""
    usual: Any = "log" if values.meaning == "magnitudes" and _spans_decades(extent) else None
    scale = choose_scale(extent, usual=usual, must_show=tally.lead if tally else None, margin=0)
    norm, colors = _colours(scale, extent, is_growth=tally is not None)
    for axes, section in zip(panels, sections, strict=True):
        down, across = (sides[axis] for axis in section.axes)
        shown = scale.place(_most_extreme(section, is_growth=tally is not None))
        (top, bottom), (left, right) = (
            # The last cell may cover fewer places than the others.
            (side.ends[0], side.ends[0] + np.diff(side.ends)[0] * cells * run / values.batch[axis])
            for side, axis, cells, run in zip(
                (down, across), section.axes, shown.shape, section.runs, strict=True
            )
        )
        image = axes.imshow(
            shown, colors, norm, extent=(left, right, bottom, top), interpolation="nearest"
        )
        _frame(axes, down, across)
        if section.cut:
            axis, place = section.cut
            axes.set_title(_slice_name(values, sides, axis, place), fontsize="medium")
    is_cut = extent.is_outside(np.array([extent.low, extent.high]))
    extend = ("neither", "min", "max", "both")[int(is_cut[0] + 2 * is_cut[1])]
    bar = colour_bar(panels[-1], image, scale.label(name, upright=True), extend)
    if isinstance(norm, FuncNorm) and scale.kind == "linear":
        bar.set_ticks(_two_sided_ticks(scale))
    scale.tick(bar.ax.yaxis, 8)
    return list(scale.notes)


def _spans_decades(extent: Extent) -> bool:
    return bool(extent.high / 100 > extent.least_positive)


def _most_extreme(section: Section, is_growth: bool) -> Array:
    cells = section.cells
    if is_growth or np.isnan(cells.high).all():
        return cells.high  # type: ignore[no-any-return]
    usual = np.nanquantile(cells.mean, 0.5, method="lower")
    is_high = cells.high / 2 - usual / 2 >= usual / 2 - cells.low / 2
    return np.asarray(np.where(is_high, cells.high, cells.low))


def _colours(scale: Scale, extent: Extent, is_growth: bool) -> tuple[Normalize, Any]:
    """Where both signs matter, blue is below zero and red above, each over its own range."""
    maps, plain = matplotlib.colormaps, scale.norm()
    has_both = scale.low < 0 < scale.high
    is_signed = has_both and min(-scale.low, scale.high) > 0.3 * max(-scale.low, scale.high)
    if not is_growth and not is_signed:
        return plain, maps["viridis"].with_extremes(bad=_MISSING)
    # Growth begins with a step in colour, so that the least of it shows.
    blues = maps["Blues_r"](np.linspace(0, 0.85 if is_growth else 1, 128))
    reds = maps["Reds"](np.linspace(0.45 if is_growth else 0, 0.9, 128))
    if not has_both:
        return plain, ListedColormap(reds if scale.low >= 0 else blues).with_extremes(bad=_MISSING)
    zero = float(plain(0))

    def forward(numbers: Array) -> Array:
        places = np.interp(plain(numbers), [0, zero, 1], [0, 0.5, 1])
        red, blue = np.maximum(places, 0.5 + 1e-6), np.minimum(places, 0.5 - 1e-6)
        return np.asarray(np.where(numbers > 0, red, blue))

    def backward(places: Array) -> Array:
        return np.asarray(plain.inverse(np.interp(places, [0, 0.5, 1], [0, zero, 1])))

    both = ListedColormap(np.concatenate([blues, reds])).with_extremes(bad=_MISSING)
    return FuncNorm((forward, backward), scale.low, scale.high), both


def _two_sided_ticks(scale: Scale) -> list[float]:
    locator = matplotlib.ticker.MaxNLocator(3)
    ticks = {*locator.tick_values(scale.low, 0), *locator.tick_values(0, scale.high)}
    return sorted(float(tick) for tick in ticks if scale.low <= tick <= scale.high)


def _frame(axes: Axes, down: _Side, across: _Side) -> None:
    axes.grid(False)
    axes.set_facecolor(_MISSING)
    axes.set_xlim(*sorted(across.ends, reverse=across.is_reversed))
    # Plain indices go down, as the rows of a matrix do.
    axes.set_ylim(*sorted(down.ends, reverse=down.is_reversed or down.is_plain))
    axes.set_aspect(_aspect(down, across) or "auto")
    for side, axis in (across, axes.xaxis), (down, axes.yaxis):
        axis.set_label_text(side.label)
        if side.is_index:
            whole_numbers(axis)
        if side.words is not None:
            axis.set_major_formatter(FuncFormatter(lambda at, _, side=side: _word(side, at)))


def _word(side: _Side, at: float) -> str:
    assert side.words is not None
    place = round(at - side.ends[0] - 0.5)
    if not 0 <= place < len(side.words):
        return ""
    word = side.words[place]
    return f"{word:.6g}" if side.words.dtype.kind in "fiu" else brief(word)


def _slice_name(values: Values, sides: list[_Side], axis: int, place: int) -> str:
    if sides[axis].world is None:
        return values.place_names(values.axes[axis])(place)
    return f"{sides[axis].label[0]} = {place + values.first(values.axes[axis]):,}"


def _side(values: Values, axis: int) -> _Side:
    first, length = values.first(axis), values.numbers.shape[axis]
    indices = (first - 0.5, first + length - 0.5)
    if (grid := values.labels.grid) and axis in grid.axes:
        return _voxel_side(grid, grid.axes.index(axis), indices)
    if not (found := values.coordinate(axis)):
        return _Side(values.axis_name(axis), indices)
    label, places = coordinate_label(found[0]), found[1]
    if places.dtype.kind in "fiu" and length > 12 and np.all(np.abs(places) < 1e100):
        step = (float(places[-1]) - float(places[0])) / (length - 1)
        if step and np.allclose(np.diff(places.astype(float)), step, rtol=1e-3, atol=0):
            ends = float(places[0]) - step / 2, float(places[-1]) + step / 2
            return _Side(label, ends, is_index=False)
    return _Side(label, indices, words=places)


def _voxel_side(grid: Grid, k: int, indices: tuple[float, float]) -> _Side:
    step = np.nan_to_num(grid.affine[:3, k], posinf=0, neginf=0)
    if not (spacing := float(np.linalg.norm(step))):
        return _Side("ijk"[k], indices, world=k)
    world = int(np.argmax(np.abs(step)))
    unit, direction = "", ""
    with suppress(AttributeError, LookupError, TypeError):
        unit = _UNITS.get(grid.header.get_xyzt_units()[0], "")
        # Without either code, the affine says nothing about the subject.
        if grid.header["sform_code"] or grid.header["qform_code"]:
            direction = f", {_DIRECTIONS[world]}"
    size = f"{spacing:.3g}{unit}" if unit else f"spacing {spacing:.3g}"
    label = f"{'ijk'[k]} ({size}){direction}"
    return _Side(label, indices, spacing, world, is_reversed=bool(step[world] < 0))
