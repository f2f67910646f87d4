"""Flat runs of a multi-dimensional array as the rectangular boxes that HDF5 works in."""

from collections.abc import Iterator
from math import prod

import numpy as np

from lacli.arrays import Shape


class Grid:
    """Cuts a shape, which is not empty, into boxes of at most `limit` cells.

    A box spans some indices of one axis, a single index of the axes before that one, and all of
    those after; so it is a run in flat order. The last box along the axis may be cut short.
    """

    def __init__(self, shape: Shape, limit: int) -> None:
        self._shape = shape
        limit = max(limit, 1)
        axis = next((i for i in range(len(shape)) if prod(shape[i + 1 :]) <= limit), 0)
        self._period = prod(shape[axis:])
        self.box: Shape = ()
        if shape:
            boxes = -(-shape[axis] // (limit // prod(shape[axis + 1 :])))
            self.box = (1,) * axis + (-(-shape[axis] // boxes), *shape[axis + 1 :])
        self.cells = prod(self.box)

    def floor(self, position: int) -> int:
        """Where the box that holds this flat position starts."""
        return position - position % self._period % self.cells

    def runs(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """The flat range of each box from the one at `start` to the one that reaches `stop`."""
        while start < stop:
            end = min(start + self.cells, start - start % self._period + self._period)
            yield start, end
            start = end

    def region(self, position: int) -> tuple[slice, ...]:
        """The box that starts at this flat position."""
        corner = np.unravel_index(position, self._shape)
        return tuple(
            slice(int(first), min(int(first) + length, extent))
            for first, length, extent in zip(corner, self.box, self._shape, strict=True)
        )
