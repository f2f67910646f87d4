"""Geometry of boxes, the rectangular parts of an array."""

from collections.abc import Iterable, Iterator, Sequence
from math import prod

from lacli.arrays import Array, Shape

#: One slice per axis, each with a start and a stop.
Box = tuple[slice, ...]


def whole(shape: Shape) -> Box:
    return tuple(slice(0, extent) for extent in shape)


def extents(box: Box) -> Shape:
    return tuple(side.stop - side.start for side in box)


def relative(box: Box, outer: Box) -> Box:
    """`box`, counted from the corner of `outer`."""
    return tuple(
        slice(side.start - origin.start, side.stop - origin.start)
        for side, origin in zip(box, outer, strict=True)
    )


def shifted(box: Box, outer: Box) -> Box:
    """Undoes `relative`."""
    return tuple(
        slice(side.start + origin.start, side.stop + origin.start)
        for side, origin in zip(box, outer, strict=True)
    )


def inverse(permutation: Sequence[int]) -> Shape:
    """The permutation that undoes `permutation`."""
    return tuple(sorted(range(len(permutation)), key=permutation.__getitem__))


def cells(box: Box, cell: Shape) -> Iterator[Box]:
    """The pieces into which a grid of this cell, laid from the array's origin, cuts `box`."""
    if not box:
        yield ()
        return
    # Not itertools.product, which would first list all that an absurd header promises.
    side, step = box[0], cell[0]
    for edge in range(side.start - side.start % step, side.stop, step):
        first = slice(max(edge, side.start), min(edge + step, side.stop))
        for rest in cells(box[1:], cell[1:]):
            yield (first, *rest)


def views(box: Box, cell: Shape, array: Array) -> Iterator[tuple[Box, Array]]:
    """Each of those pieces, with its part of `array`, which holds `box`."""
    for piece in cells(box, cell):
        yield piece, array[relative(piece, box)] if box else array


def cell_of(piece: Box, cell: Shape) -> Box:
    """The whole cell of that grid in which `piece` lies."""
    edges = (side.start - side.start % step for side, step in zip(piece, cell, strict=True))
    return tuple(slice(edge, edge + step) for edge, step in zip(edges, cell, strict=True))


def grown(cell: Shape, shape: Shape, size: int, axes: Iterable[int] | None = None) -> Shape:
    """The largest multiple of `cell` with at most `size` elements that `shape` has use for.

    It fills one of `axes` after the other; by default the last first, which keeps it contiguous.
    """
    result = list(cell)
    for axis in reversed(range(len(shape))) if axes is None else axes:
        needed = max(1, -(-shape[axis] // result[axis]))
        result[axis] *= min(needed, max(1, size // prod(result)))
        if result[axis] < shape[axis]:
            break
    return tuple(result)


def run_cell(shape: Shape, size: int) -> Shape:
    """The largest cell of at most `size` elements that is contiguous in a C-ordered array."""
    return grown((1,) * len(shape), shape, size)


def even_cell(shape: Shape, size: int) -> Shape:
    """A contiguous cell of at most `size` elements, which cuts `shape` into nearly equal parts."""
    parts = (-(-extent // step) for extent, step in zip(shape, run_cell(shape, size), strict=True))
    return tuple(-(-extent // count) for extent, count in zip(shape, parts, strict=True))


def flat_boxes(shape: Shape, start: int, stop: int) -> Iterator[Box]:
    """The boxes, at most two per axis, that hold the elements start..stop of a C-ordered array."""
    if not shape:
        yield ()
        return
    inner = prod(shape[1:])
    while start < stop:
        row, offset = divmod(start, inner)
        rows = 0 if offset else (stop - start) // inner
        if rows:
            yield (slice(row, row + rows), *whole(shape[1:]))
            start += rows * inner
        else:
            end = min(inner, stop - row * inner)
            for box in flat_boxes(shape[1:], offset, end):
                yield (slice(row, row + 1), *box)
            start += end - offset


def flat_views(shape: Shape, start: int, flat: Array) -> Iterator[tuple[Box, Array]]:
    """Each of those boxes with its part of `flat`, whose first axis counts from `start` on."""
    for box in flat_boxes(shape, start, start + len(flat)):
        size = prod(extents(box))
        yield box, flat[:size].reshape(extents(box) + flat.shape[1:])
        flat = flat[size:]


class Slabs:
    """The shortest stretches of a C-ordered array that are made of whole cells of a grid."""

    def __init__(self, shape: Shape, cell: Shape) -> None:
        axis = next((axis for axis, extent in enumerate(cell) if extent > 1), len(cell))
        self._row = prod(shape[axis:])
        #: The elements in one. The last along its axis may be cut short.
        self.size = prod(cell[axis : axis + 1] + shape[axis + 1 :])

    def around(self, position: int) -> tuple[int, int]:
        """The start and the stop of the one that holds this flat position."""
        first = position - position % self._row % self.size
        return first, min(first + self.size, (position // self._row + 1) * self._row)
