"""A batch of any size, reduced block by block to the resolution of a picture."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from math import prod
from typing import Literal

import numpy as np

from lacli.arrays import Array
from lacli.blocks import spans
from lacli.census import Census
from lacli.formats import Stack, StoredResult
from lacli.operations import OPERATIONS

Advance = Callable[[int], None]

#: About the width of a panel in pixels: the most places along the batch that can be told apart.
COLUMNS = 800
#: Percentiles and scatter plots are of a sample with about this many values.
SAMPLE = 1 << 21
_FAILURE_COLUMNS = 200
_FAILURE_ROWS = 6


class Values:
    """The numbers that characterize each matrix of a result."""

    def __init__(
        self, kind: Literal["decay", "bands", "plane"], name: str, stack: Stack, axes: int = 1
    ) -> None:
        """`axes` is 1 if the stack holds the values, and 2 if they are its diagonals."""
        self.kind, self.name, self._stack = kind, name, stack
        self.batch, self._shape = stack.shape[:-axes], stack.shape[-axes:]
        self.count, self.width = prod(self.batch), min(self._shape)

    def blocks(self, advance: Advance) -> Iterator[tuple[int, Array]]:
        """Each block and its start. What is not finite becomes NaN."""
        for start, stop in spans(self.count, 16 * prod(self._shape)):
            items = self._stack.items(self.batch, start, stop)
            values = items.diagonal(axis1=1, axis2=2) if items.ndim == 3 else items
            values = values.astype(complex if values.dtype.kind == "c" else float, copy=False)
            if self.kind == "decay":
                values = np.abs(values)
            yield start, np.where(np.isfinite(values), values, np.nan)
            advance(stop - start)


def values_of(stored: StoredResult) -> Values | None:
    """The spectrum or, failing that, the diagonal of a triangular factor."""
    arrays = stored.arrays
    if "" in arrays:
        arrays = {_lone_name(arrays[""]): arrays[""]}
    if "s" in arrays and arrays["s"].shape:
        return Values("decay", "singular value", arrays["s"])
    if "eigenvalues" in arrays and arrays["eigenvalues"].shape:
        stack = arrays["eigenvalues"]
        return Values("plane" if stack.dtype.kind == "c" else "bands", "eigenvalue", stack)
    pivots = {"r": "|diagonal of R|", "factor": "diagonal of the factor", "lu": "|pivot|"}
    for name, label in pivots.items():
        if name in arrays and len(arrays[name].shape) >= 2:
            return Values("decay", label, arrays[name], axes=2)
    return None


def _lone_name(stack: Stack) -> str:
    """An NPY array has no name but that of its file, which in a result's folder is the array's."""
    stem = stack.path.stem if stack.path else ""
    known = {name for kind in OPERATIONS.values() for name in kind.array_names}
    return stem if stem in known and (stem == "s" or len(stack.shape) > 2) else "eigenvalues"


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
    """The least, the mean and the greatest of each value in each run of matrices."""

    def __init__(self, values: Values, advance: Advance) -> None:
        self.run = max(1, -(-values.count // COLUMNS))
        starts = np.arange(0, values.count, self.run)
        self.centres = (starts + np.minimum(starts + self.run, values.count) - 1) / 2
        self.low, self.high = np.full((2, len(starts), values.width), np.nan)
        sums, counts = np.zeros((2, len(starts), values.width))
        for start, block in values.blocks(advance):
            runs, firsts = np.unique((start + np.arange(len(block))) // self.run, return_index=True)
            self.low[runs] = np.fmin(self.low[runs], np.fmin.reduceat(block, firsts))
            self.high[runs] = np.fmax(self.high[runs], np.fmax.reduceat(block, firsts))
            sums[runs] += np.add.reduceat(np.nan_to_num(block) / self.run, firsts)
            counts[runs] += np.add.reduceat(~np.isnan(block) / self.run, firsts)
        self.mean = sums / np.where(counts > 0, counts, np.nan)


def plane_extent(values: Values, advance: Advance) -> Array:
    """For the real and the imaginary part: the least, the greatest, and a magnitude that about
    three in four stay below. NaN if there are no values."""
    extents = []
    for _, block in values.blocks(advance):
        finite = block[~np.isnan(block)]
        if finite.size:
            parts = np.stack([finite.real, finite.imag])
            typical = np.quantile(np.abs(parts), 0.75, axis=1, method="lower")
            extents.append([parts.min(axis=1), parts.max(axis=1), typical])
    if not extents:
        return np.full((2, 3), np.nan)
    low, high, typical = np.swapaxes(extents, 0, 1)
    middle = np.quantile(typical, 0.5, axis=0, method="lower")
    return np.stack([low.min(axis=0), high.max(axis=0), middle], axis=1)


def plane_density(
    values: Values, place: Callable[[Array], Array], cells: tuple[int, int], advance: Advance
) -> Array:
    """How many values fall into each cell, once `place` has mapped them to the unit square."""
    counts = np.zeros(prod(cells), np.int64)
    for _, block in values.blocks(advance):
        x, y = (place(block[~np.isnan(block)]) * cells).astype(np.int64).T
        counts += np.bincount(np.ravel_multi_index((y, x), cells[::-1], "clip"), None, counts.size)
    return counts.reshape(cells[::-1])


class FailureMap:
    """For each info code, how many matrices have it in each run of the batch."""

    def __init__(self, census: Census, advance: Advance) -> None:
        self.census = census
        self.run = max(1, -(-census.matrices // _FAILURE_COLUMNS))
        columns = -(-census.matrices // self.run)
        self._counts: dict[int, Array] = defaultdict(lambda: np.zeros(columns, np.int64))

        def observe(start: int, block: Array) -> None:
            failed = np.flatnonzero(block)
            for info in np.unique(block[failed]).tolist():
                runs = (start + failed[block[failed] == info]) // self.run
                self._counts[info] += np.bincount(runs, minlength=columns)

        census.count(advance, observe)

    def rows(self) -> list[tuple[str, Array]]:
        """The commonest codes in words, with their counts; the last row takes all the rest."""
        meanings = {info: code.meaning for (info, _), code in reversed(self.census.codes.items())}
        ranked = sorted(self._counts, key=lambda info: -self._counts[info].sum())
        shown = ranked if len(ranked) <= _FAILURE_ROWS else ranked[: _FAILURE_ROWS - 1]
        rows = [(f"info {info}: {meanings[info]}", self._counts[info]) for info in shown]
        if rest := ranked[len(shown) :]:
            rows.append((f"{len(rest)} other codes", np.sum([self._counts[i] for i in rest], 0)))
        return rows
