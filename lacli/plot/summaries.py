"""A batch of any size, reduced block by block to the resolution of a picture."""

from collections import defaultdict
from collections.abc import Iterator
from math import prod

import numpy as np

from lacli.arrays import MASKED, Array, Shape
from lacli.census import Census
from lacli.plot.values import Advance, Values

#: About the width of a panel in pixels: the most places along the batch that can be told apart.
COLUMNS = 800
#: Percentiles are of a sample with about this many values.
SAMPLE = 1 << 21
#: Up to this many curves are drawn one by one.
MOST_CURVES = 64
_MOST_CELLS = 1 << 20
_FAILURE_COLUMNS = 200
_FAILURE_ROWS = 6


def places_along(batch: Shape, axis: int, start: int, count: int) -> Array:
    """The index along one batch axis of each item of a block."""
    return np.arange(start, start + count) // prod(batch[axis + 1 :]) % batch[axis]


class Cells:
    """The least, the mean and the greatest of the numbers that fall into each cell."""

    def __init__(self, shape: Shape, most_per_cell: int) -> None:
        self.low, self.high = np.full((2, *shape), np.nan)
        self._sums, self._counts = np.zeros((2, *shape))
        self._share = 1 / most_per_cell  # A plain sum could overflow.

    def add(self, cells: Array, values: Array) -> None:
        """`cells` are flat indices."""
        known = ~np.isnan(values)
        cells, values = cells[known], values[known]
        np.fmin.at(self.low.reshape(-1), cells, values)
        np.fmax.at(self.high.reshape(-1), cells, values)
        np.add.at(self._sums.reshape(-1), cells, values * self._share)
        np.add.at(self._counts.reshape(-1), cells, self._share)

    @property
    def mean(self) -> Array:
        with np.errstate(over="ignore"):
            mean = self._sums / np.where(self._counts > 0, self._counts, np.nan)
        return np.clip(mean, self.low, self.high)  # type: ignore[no-any-return]


class Spread:
    """The exact range of each value over the batch, and a seeded sample of whole matrices."""

    def __init__(self, values: Values, advance: Advance) -> None:
        self.low, self.high = np.full((2, values.width), np.nan)
        share = max(SAMPLE // max(values.width, 1), 1000) / max(values.count, 1)
        self.sampled = share < 1
        random = np.random.default_rng(0)
        rows = [np.empty((0, values.width))]
        for _, block in values.blocks(advance):
            self.low = np.fmin(self.low, np.fmin.reduce(block))
            self.high = np.fmax(self.high, np.fmax.reduce(block))
            # By chance, not by stride: a batch with several axes is often periodic.
            rows.append(block[(random.random(len(block)) < share) & ~np.isnan(block).any(axis=1)])
        self.sample = np.concatenate(rows)


class Envelope:
    """Curves along one batch axis or, without one, along all items in their order.

    `cells` has a row for each run of places, and a column for each curve. There is a curve for
    each value of an item and, if that makes few enough, for each place along the other axes.
    """

    def __init__(self, values: Values, axis: int | None, advance: Advance) -> None:
        batch, axis = ((values.count,), 0) if axis is None else (values.batch, axis)
        length, inner, width = batch[axis], prod(batch[axis + 1 :]), values.width
        others = values.count // length
        #: How many places along the other axes have curves of their own, and share one.
        self.families = others if others * width <= MOST_CURVES else 1
        self.merged = others // self.families
        curves = self.families * width
        # Up to twice the columns, a curve still looks better whole.
        most = min(2 * COLUMNS if length <= 2 * COLUMNS else COLUMNS, _MOST_CELLS // curves)
        self.run = -(-length // max(most, 2))
        self.cells = Cells((-(-length // self.run), curves), self.run * self.merged)
        for start, block in values.blocks(advance):
            rest, within = np.divmod(np.arange(start, start + len(block)), inner)
            outer, place = np.divmod(rest, length)
            family = (outer * inner + within) % self.families
            firsts = place // self.run * curves + family * width
            self.cells.add(firsts[:, None] + np.arange(width), block)


class Section:
    """One value of the items in a plane of the batch, as the cells of an image."""

    def __init__(
        self, batch: Shape, axes: tuple[int, int], cut: tuple[int, int] | None, pixels: Shape
    ) -> None:
        """`axes` go down and across. `cut` is the third axis, and the place along it."""
        self._batch, self.axes, self.cut = batch, axes, cut
        #: How many places along each of the axes share a cell.
        self.runs = [-(-batch[axis] // most) for axis, most in zip(axes, pixels, strict=True)]
        shape = tuple(-(-batch[axis] // run) for axis, run in zip(axes, self.runs, strict=True))
        self.cells = Cells(shape, prod(self.runs))

    def add(self, places: list[Array], values: Array) -> None:
        """`places` has the indices of the values along each batch axis."""
        chosen = places[self.cut[0]] == self.cut[1] if self.cut else slice(None)
        rows, columns = (places[a][chosen] // r for a, r in zip(self.axes, self.runs, strict=True))
        self.cells.add(rows * self.cells.low.shape[1] + columns, values[chosen])


def placed_blocks(values: Values, advance: Advance) -> Iterator[tuple[list[Array], Array]]:
    """Each block, with the indices of its items along each batch axis."""
    batch = values.batch
    for start, block in values.blocks(advance):
        yield [places_along(batch, axis, start, len(block)) for axis in range(len(batch))], block


class FailureMap:
    """For each info code, how many matrices have it in each run of the batch."""

    def __init__(self, census: Census, places: range | None, advance: Advance) -> None:
        """Counts only the selected `places` along the first axis."""
        self.census, shape = census, census.info.shape
        self.batch = shape if places is None else (len(places), *shape[1:])
        self.first = places.start * prod(shape[1:]) if places else 0
        self.count, self.masked = prod(self.batch), 0
        self.run = max(1, -(-self.count // _FAILURE_COLUMNS))
        columns = -(-self.count // self.run)
        self._counts: dict[int, Array] = defaultdict(lambda: np.zeros(columns, np.int64))

        def observe(start: int, block: Array) -> None:
            block = block[max(0, self.first - start) : max(0, self.first + self.count - start)]
            masked = block == MASKED
            self.masked += int(np.count_nonzero(masked))
            failed = np.flatnonzero((block != 0) & ~masked)
            for info in np.unique(block[failed]).tolist():
                positions = max(0, start - self.first) + failed[block[failed] == info]
                self._counts[info] += np.bincount(positions // self.run, minlength=columns)

        census.count(advance, observe)
        self.failed = sum(int(counts.sum()) for counts in self._counts.values())

    def rows(self) -> list[tuple[str, Array]]:
        """The commonest codes in words, with their counts; the last row takes all the rest."""
        meanings = {info: code.meaning for (info, _), code in reversed(self.census.codes.items())}
        ranked = sorted(self._counts, key=lambda info: -self._counts[info].sum())
        shown = ranked if len(ranked) <= _FAILURE_ROWS else ranked[: _FAILURE_ROWS - 1]
        rows = [(f"info {info}: {meanings[info]}", self._counts[info]) for info in shown]
        if rest := ranked[len(shown) :]:
            rows.append((f"{len(rest)} other codes", np.sum([self._counts[i] for i in rest], 0)))
        return rows
