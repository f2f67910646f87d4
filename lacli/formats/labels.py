"""What the axes of an array stand for: their names, their coordinates and their place in space.

Every run imports this, and each method that `dataclass` writes would delay its start.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from lacli.arrays import Array, Shape

#: What becomes of one axis: a single place, which removes it, or the places that stay.
Pick = int | range


@dataclass(frozen=True, eq=False, repr=False)
class Coordinate:
    """A coordinate as xarray has them; also the file names of a pattern."""

    name: str
    #: The axes along which it varies, in the order of its own; () for a scalar.
    axes: Shape
    #: The values as they are stored, so times stay numbers. Text is `str`.
    read: Callable[[], Array]
    #: Units, calendar and the like.
    attributes: Mapping[str, Any] = field(default_factory=dict)
    #: Whether an index has reversed it.
    is_turned: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Grid:
    """Where voxels lie in space."""

    #: 4×4, from the voxel indices that the stack has now, so a slice changes it.
    affine: Array
    #: The axes that are i, j and k. None for one that an index has removed: its voxel index is 0.
    axes: tuple[int | None, ...]
    #: The source's own, for the units and the qform and sform codes.
    header: Any


class Carried(Protocol):
    """Columns of a table that go, unchanged, to a table output."""

    @property
    def names(self) -> tuple[str, ...]: ...

    def take(self, rows: range) -> Any:
        """A pyarrow.Table for these places of the first axis. Ranges come in ascending order."""


@dataclass(frozen=True, eq=False, repr=False)
class Labels:
    """Those of one array."""

    #: One for each axis.
    dimensions: tuple[str | None, ...]
    coordinates: tuple[Coordinate, ...] = ()
    grid: Grid | None = None
    #: Along the first axis.
    carried: Carried | None = None

    @classmethod
    def unnamed(cls, rank: int) -> "Labels":
        return cls((None,) * rank)

    def arranged(self, axes: Sequence[int | None]) -> "Labels":
        """Of an array whose axis k is `axes[k]`, or a new one. What needs another axis is lost."""
        place = {old: new for new, old in enumerate(axes) if old is not None}
        coordinates = tuple(
            replace(each, axes=tuple(place[axis] for axis in each.axes))
            for each in self.coordinates
            if all(axis in place for axis in each.axes)
        )
        grid = self.grid
        if grid and all(axis is None or axis in place for axis in grid.axes):
            grid = replace(grid, axes=tuple(None if a is None else place[a] for a in grid.axes))
        else:
            grid = None
        return Labels(
            tuple(None if axis is None else self.dimensions[axis] for axis in axes),
            coordinates,
            grid,
            self.carried if place.get(0) == 0 else None,
        )

    def picked(self, picks: Sequence[Pick]) -> "Labels":
        """Of the array that one pick for each axis leaves."""
        turned = {k for k, pick in enumerate(picks) if isinstance(pick, range) and pick.step < 0}
        coordinates = tuple(
            replace(
                each,
                is_turned=each.is_turned or not turned.isdisjoint(each.axes),
                axes=tuple(axis for axis in each.axes if isinstance(picks[axis], range)),
                read=partial(_picked_values, each.read, [picks[axis] for axis in each.axes]),
            )
            for each in self.coordinates
        )
        rows = picks[0] if picks else 0
        carried = None
        if self.carried and isinstance(rows, range) and rows.step > 0:
            carried = _PickedRows(self.carried, rows)
        grid = self.grid and _picked_grid(self.grid, picks)
        kept = [axis for axis, pick in enumerate(picks) if isinstance(pick, range)]
        return Labels(self.dimensions, coordinates, grid, carried).arranged(kept)


def as_slice(places: range) -> slice:
    if not places:
        return slice(0, 0)
    return slice(places.start, places.stop if places.stop >= 0 else None, places.step)


def _picked_values(read: Callable[[], Array], picks: Sequence[Pick]) -> Array:
    index = [as_slice(pick) if isinstance(pick, range) else pick for pick in picks]
    return np.asarray(read())[(*index, ...)]


def _picked_grid(grid: Grid, picks: Sequence[Pick]) -> Grid:
    to_old, axes = np.eye(4), list(grid.axes)
    for k, axis in enumerate(grid.axes):
        if axis is None:
            continue
        if isinstance(pick := picks[axis], range):
            to_old[k, k], to_old[k, 3] = pick.step, pick.start
        else:
            to_old[k, 3], axes[k] = pick, None
    return Grid(grid.affine @ to_old, tuple(axes), grid.header)


class _PickedRows(NamedTuple):
    carried: Carried
    rows: range

    @property
    def names(self) -> tuple[str, ...]:
        return self.carried.names

    def take(self, rows: range) -> Any:
        wanted = self.rows[as_slice(rows)]
        table = self.carried.take(range(wanted.start, wanted[-1] + 1) if wanted else range(0))
        return table if wanted.step == 1 else table.take(np.arange(len(wanted)) * wanted.step)
