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


def part(array: Array, box: Box) -> Array:
    """A view of `box`, even of an array without axes."""
    return array[box] if box else array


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


def flat_boxes(shape: Shape, start: int, stop: int) -> Iterator[Box]:
    """The boxes, at most two per axis, that hold the elements start..stop of a C-ordered array."""
    if start >= stop:
        return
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
