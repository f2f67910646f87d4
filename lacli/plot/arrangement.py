"""Which panels show some values best."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from lacli.arrays import Array
from lacli.errors import InputError
from lacli.formats import Provenance
from lacli.plot import curves, images
from lacli.plot.abscissa import Abscissa, own_abscissa
from lacli.plot.panels import GREY, RED, add_notes, say
from lacli.plot.plane import plane
from lacli.plot.scales import Choices, Extent, Wish, number
from lacli.plot.stability import Stability, Tally
from lacli.plot.values import Advance, Values, no_progress
from lacli.wording import index_text

_MAIN, _MINOR = 3.9, 2.3


class Row(NamedTuple):
    #: In inches.
    height: float
    draw: Callable[[SubFigure], object]


class Arrangement:
    """Surveys the values in one pass. Drawing its `rows` takes another."""

    def __init__(
        self,
        values: Values,
        x: Abscissa | None,
        made: Provenance | None,
        choices: Choices,
        advance: Advance,
    ) -> None:
        is_asked = choices.unstable not in (None, "none")
        if x and values.is_complex and values.meaning != "eigenvalues" and not is_asked:
            values = replace(values, split=True)  # Such as a response along the frequency.
        if choices.unstable in ("imag", "abs"):
            values = replace(values, in_plane=True)
        self._values, self._given, self._choices, self._advance = values, x, choices, advance
        self._noun = "matrix" if values.meaning != "unknown" and values.item else "index"
        self._wishes = wishes = choices.wishes(is_plane=values.is_complex)
        self._extents = Extent(wishes.x if values.is_complex else wishes.y), Extent(wishes.y)
        self._stability = Stability(values, choices.unstable)
        self._stability.survey(advance, self._observe)
        size = max(max(-extent.low, extent.high) for extent in self._extents)
        self._tally = self._stability.chosen(made, size)

    def _observe(self, block: Array, noise: Array) -> None:
        if self._values.is_complex:
            self._extents[0].add(block.real, noise)
            self._extents[1].add(block.imag, noise)
        else:
            self._extents[0].add(block, noise * (self._values.meaning == "eigenvalues"))

    def rows(self) -> list[Row]:
        values, tally = self._values, self._tally
        if not self._extents[0].count:
            return [Row(_MINOR, lambda figure: say(figure.subplots(), "no values to show"))]
        has_map = len(values.batch) in (2, 3) and not self._given
        if values.is_complex:
            growth = [self._growth(tally, has_map)] if tally and values.axes else []
            return [self._main(self._plane), *growth]
        spectrum = values.meaning == "magnitudes" and values.item and not self._given
        whole = self._main(self._decay if spectrum else self._curves)
        if not has_map:
            return [whole]
        if tally and values.width > 1:
            return [whole, self._growth(tally, has_map)]
        shows_all = len(images.components_shown(values)) == values.width and not spectrum
        if shows_all and self._wishes.x != Wish():
            raise InputError(
                "an image takes one range, --limits LOW:HIGH, for its colours; to see a part of "
                "it, give an index such as 'FILE:NAME[20:60,10:50]'"
            )
        maps = Row(images.height_of(values), self._images)
        return [maps] if shows_all else [whole, maps]

    def _main(self, panel: Callable[[Axes], None]) -> Row:
        def draw(figure: SubFigure) -> None:
            panel(axes := figure.subplots())
            if missing := self._extents[0].missing:
                add_notes(axes, f"{missing:,} NaN or infinite, and not shown")
            if self._tally:
                self._head(figure, self._tally)
                self._mention_other_boundaries(figure, self._tally)

        return Row(_MAIN + 0.4 * bool(self._tally), draw)

    def _plane(self, axes: Axes) -> None:
        shade = self._given or (self._abscissa() if len(self._values.batch) == 1 else None)
        plane(axes, self._values, self._extents, self._tally, shade, self._advance)

    def _decay(self, axes: Axes) -> None:
        curves.decay(axes, self._values, self._extents[0], self._wishes.x, self._advance)

    def _curves(self, axes: Axes) -> None:
        values = self._values
        if values.count == 1 and not values.split:
            values = values.one_by_one()
        x = self._given or own_abscissa(values, self._noun if self._values.axes else "index")
        curves.curves(axes, values, self._extents[0], x, self._wishes.x, self._tally, self._advance)

    def _images(self, figure: SubFigure) -> None:
        values, tally = self._values, self._tally
        images.images(figure, values, self._wishes.y, tally, self._advance)
        if tally:
            self._head(figure, tally)

    def _abscissa(self) -> Abscissa:
        return self._given or own_abscissa(self._values, self._noun)

    def _growth(self, tally: Tally, has_map: bool) -> Row:
        """Where along the batch the growth is."""
        growth, wish = tally.growth(self._values), Wish(self._choices.scale)
        if wish.kind == "log":
            wish = Wish("symlog")  # Growth has both signs.
        if has_map:
            return Row(
                min(images.height_of(growth), 3.2),
                lambda figure: images.images(figure, growth, wish, tally, no_progress),
            )

        def draw(figure: SubFigure) -> None:
            extent = Extent(wish)
            for _, block in growth.blocks():
                extent.add(block)
            x = self._abscissa()
            curves.curves(figure.subplots(), growth, extent, x, Wish(), tally, no_progress)

        return Row(_MINOR, draw)

    def _head(self, figure: SubFigure, tally: Tally) -> None:
        figure.suptitle(self._verdict(tally), color=RED if tally.beyond else "black", fontsize=10)

    def _verdict(self, tally: Tally) -> str:
        values = self._values
        noun = "eigenvalues" if values.meaning == "eigenvalues" else "values"
        verb = "has" if tally.beyond <= 1 else "have"
        count = f"{tally.beyond:,}" if tally.beyond else "None"
        text = f"{count} of {tally.total:,} {noun} {verb} {tally.boundary.condition}"
        if tally.beyond and values.count > 1 and values.width > 1:
            items = "matrices" if values.meaning == "eigenvalues" else "items"
            text += f", in {tally.items:,} of {values.count:,} {items}"
        if tally.doubtful:
            text += f"; {tally.doubtful:,} more only within rounding"
        if tally.beyond:
            place = f" at {index_text(values.index(tally.leader_at))}" if values.axes else ""
            text += (
                f"\nFarthest: {_complex(tally.leader)}{place}{values.whereabouts(tally.leader_at)}"
            )
        return text

    def _mention_other_boundaries(self, figure: SubFigure, tally: Tally) -> None:
        others = [each for each in self._stability.tallies.values() if each is not tally]
        counts = (
            f"{x.beyond:,} with {x.boundary.condition} (--unstable {x.boundary.name})"
            for x in others
        )
        if others:
            text = f"Other boundaries: {', '.join(counts)}"
            figure.supxlabel(text, fontsize="small", color=GREY)


def _complex(value: complex) -> str:
    if not value.imag:
        return number(value.real, 5)
    sign = "−" if np.signbit(value.imag) else "+"
    return f"{number(value.real, 5)} {sign} {number(abs(value.imag), 5)}i"
