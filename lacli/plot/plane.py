"""Complex numbers in their plane, with the stability boundary."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from lacli.plot.abscissa import Abscissa
from lacli.plot.clouds import Cloud
from lacli.plot.panels import BEYOND, RED, add_notes, mark_above_zero, notes_of, say, whole_numbers
from lacli.plot.scales import Extent, Scale, choose_scale
from lacli.plot.stability import ABS, IMAG, REAL, Tally
from lacli.plot.values import Advance, Values

_PARTS = ("real part", "imaginary part")


def plane(
    axes: Axes,
    values: Values,
    parts: tuple[Extent, Extent],
    tally: Tally | None,
    x: Abscissa | None,
    advance: Advance,
) -> None:
    """`parts` are the extents of the real and the imaginary part. Points are coloured by `x`."""
    if not parts[0].count:
        say(axes, "no values to show")
        return
    scales = _frame(axes, parts, tally)
    beyond = tally.beyond if tally else 0
    usual, unstable = Cloud(axes, scales, parts[0].count - beyond), Cloud(axes, scales, beyond)
    for start, block in values.blocks(advance):
        is_beyond = tally.is_beyond(block) if tally else np.zeros(block.shape, bool)
        shade = x.of_items(values.batch, start, len(block))[:, None] if x else 0.0
        usual.add(block.real, block.imag, ~np.isnan(block) & ~is_beyond, shade)
        unstable.add(block.real, block.imag, is_beyond)
    noun = "eigenvalues" if values.meaning == "eigenvalues" else "values"
    bar = usual.draw(noun, x.name if x else None)
    if bar and x and x.is_index and not usual.is_dense:
        whole_numbers(bar.ax.yaxis)
    if beyond:
        unstable.draw_as_beyond()
    add_notes(axes, *notes_of(*scales))


def _frame(axes: Axes, parts: tuple[Extent, Extent], tally: Tally | None) -> tuple[Scale, Scale]:
    boundary = tally.boundary if tally else None
    size = max(max(-part.low, part.high) for part in parts)
    scales = []
    for part, across in zip(parts, (REAL, IMAG), strict=True):
        must_show = tally.lead if tally and boundary == across else None
        if boundary == ABS:
            part, must_show = part.including(-1, 1), 1.0
        scales.append(choose_scale(part, must_show=must_show, margin=0.05, least_span=size))
    real, imaginary = scales
    real.apply(axes, "x", _PARTS[0])
    imaginary.apply(axes, "y", _PARTS[1])
    for scale, line in (real, axes.axvline), (imaginary, axes.axhline):
        if scale.low <= 0 <= scale.high:
            line(0, color="0.6", linewidth=0.7, zorder=1.8)
    if boundary == ABS:
        _mark_outside_circle(axes, real, imaginary)
    elif boundary:
        mark_above_zero(axes, *((real, "x") if boundary == REAL else (imaginary, "y")))
    return real, imaginary


def _mark_outside_circle(axes: Axes, real: Scale, imaginary: Scale) -> None:
    angles = np.linspace(0, 2 * np.pi, 1441)
    circle = np.column_stack([real.place(np.cos(angles)), imaginary.place(np.sin(angles))])
    axes.set_facecolor(BEYOND)
    axes.add_patch(PathPatch(Path(circle), facecolor="white", linewidth=0, zorder=0))
    axes.plot(*circle.T, color=RED, linewidth=0.9, zorder=2, gid="boundary")
    spans = [(scale.high - scale.low) * scale.unit for scale in (real, imaginary)]
    is_linear = real.kind == imaginary.kind == "linear" and real.unit == imaginary.unit
    if is_linear and max(spans) < 3 * min(spans):
        axes.set_aspect("equal")
