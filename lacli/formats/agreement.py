"""Whether two arrays that are paired by position mean the same by their axes."""

import re
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

import numpy as np

from lacli.arrays import Array, Shape
from lacli.formats.labels import Coordinate, Grid, Labels
from lacli.formats.times import are_times, counted_alike

#: The dimension along the files of a pattern.
FILE = "file"
#: Places that lie so close are the same, and were only rounded. In steps of the grid.
_GRID_TOLERANCE = 0.02


class Mismatch(Enum):
    #: The same thing may only go by other names or units.
    DOUBTFUL = "doubtful"
    #: They lie at other places, as x[1:] and x[:-1] do.
    ELSEWHERE = "elsewhere"
    #: They have the same places in another order.
    REORDERED = "reordered"
    #: A dimension of one is another axis of the other.
    CROSSED = "crossed"


class Disagreement(NamedTuple):
    text: str
    mismatch: Mismatch


def disagreements(
    first: Labels, second: Labels, shapes: tuple[Shape, Shape]
) -> Iterator[Disagreement]:
    """Both have the same number of axes. Along an axis of length 1, one is broadcast."""
    paired = [axis for axis, (m, n) in enumerate(zip(*shapes, strict=True)) if m == n > 1]
    yield from _of_renamed(first, second, paired)
    yield from _of_dimensions(first.dimensions, second.dimensions, shapes, paired)
    if first.grid and second.grid and (fault := grid_fault(first.grid, second.grid, *shapes)):
        yield Disagreement(f"lie on different grids ({fault})", Mismatch.ELSEWHERE)
    theirs = {(each.name, each.axes): each for each in second.coordinates}
    for own in first.coordinates:
        other = theirs.get((own.name, own.axes))
        is_paired = own.axes and set(own.axes) <= set(paired)
        if other and is_paired and (found := of_coordinates(own, other)):
            yield found


def item_disagreements(first: Labels, second: Labels) -> Iterator[Disagreement]:
    """Of the axes of one item each. Only the command knows which of them meet."""
    names = first.dimensions
    if len(names) == 2 and all(names) and names != second.dimensions == names[::-1]:
        text = f"have their rows along {names[0]} and along {names[1]}"
        yield Disagreement(text, Mismatch.DOUBTFUL)
    theirs = {each.name: each for each in second.coordinates if len(each.axes) == 1}
    for own in first.coordinates:
        other = theirs.get(own.name) if len(own.axes) == 1 else None
        if other and (found := of_coordinates(own, other)) and found.mismatch is Mismatch.REORDERED:
            yield found


def _of_renamed(first: Labels, second: Labels, paired: list[int]) -> Iterator[Disagreement]:
    """`lat` may run the other way than `latitude`."""
    for axis in paired:
        own, other = (
            next((x for x in each.coordinates if x.name == each.dimensions[axis]), None)
            for each in (first, second)
        )
        if own and other and own.name != other.name and own.axes == other.axes == (axis,):
            found = of_coordinates(own, other)
            if found and found.mismatch is Mismatch.REORDERED:
                yield found


def _of_dimensions(
    first: tuple[str | None, ...],
    second: tuple[str | None, ...],
    shapes: tuple[Shape, Shape],
    paired: list[int],
) -> Iterator[Disagreement]:
    own, theirs = (
        {name for name, extent in zip(names, shape, strict=True) if extent > 1}
        for names, shape in zip((first, second), shapes, strict=True)
    )
    both = own & theirs
    pairs = enumerate(zip(first, second, strict=True))
    clashes = {axis: (x, y) for axis, (x, y) in pairs if x and y and x != y}
    crossed = [pair for pair in clashes.values() if both.intersection(pair)]
    renamed = [pair for axis, pair in clashes.items() if axis in paired and FILE not in pair]
    if shown := crossed or renamed:
        text = ", and ".join(f"{x} with {y}" for x, y in shown)
        mismatch = Mismatch.CROSSED if crossed else Mismatch.DOUBTFUL
        yield Disagreement(f"have different dimensions, which pairs {text}", mismatch)


def of_coordinates(own: Coordinate, other: Coordinate) -> Disagreement | None:
    """None if they name the same places, or cannot be paired at all."""
    stored = x, y = np.ravel(own.read()), np.ravel(other.read())
    if len(x) != len(y) or not len(x):
        return None
    if own.name == FILE and x.dtype.kind in "UO" and y.dtype.kind in "UO":
        return _of_files(x, y)
    units = [str(each.attributes.get("units", "")) for each in (own, other)]
    is_comparable = units[0] == units[1] or not all(units)
    if not is_comparable and are_times(own.attributes) and are_times(other.attributes):
        if not (counted := counted_alike([(x, own.attributes), (y, other.attributes)])):
            text = f"count the coordinate {own.name} in {' and in '.join(units)}"
            return Disagreement(text, Mismatch.DOUBTFUL)
        dtype = float if "f" in (x.dtype.kind, y.dtype.kind) else int
        (x, y), is_comparable = (each.astype(dtype) for each in counted[0]), True
    if not (unlike := _unlike(x, y)).any():
        return None
    k = unlike.argmax()
    values = " and ".join(f"{v[k]} {unit}".strip() for v, unit in zip(stored, units, strict=True))
    # As in H(k) with H(-k).
    is_meant = own.is_turned != other.is_turned and (own.axes[1:] or same_values(x, y[::-1]))
    if not is_meant and same_values(np.sort(x), np.sort(y)):
        text = f"have the coordinate {own.name} in different orders, as in {values}"
        return Disagreement(text, Mismatch.REORDERED)
    text = f"differ in the coordinate {own.name}, as in {values}"
    return Disagreement(text, Mismatch.ELSEWHERE if is_comparable else Mismatch.DOUBTFUL)


def _of_files(x: Array, y: Array) -> Disagreement | None:
    for k, (own, theirs) in enumerate(zip(_varying_parts(x), _varying_parts(y), strict=True)):
        if own != theirs:
            text = f"have files that are not named alike, as {x[k]} and {y[k]}"
            return Disagreement(text, Mismatch.DOUBTFUL)
    return None


def _varying_parts(names: Array) -> list[list[str]]:
    """Without what all have in common, so sub-1/a.csv is like sub-01/b.csv. Numbers stay whole."""
    texts = [[x.lstrip("0") for x in re.findall("(?s)[0-9]+|.", str(name))] for name in names]
    start, end = _shared_length(texts), _shared_length([text[::-1] for text in texts])
    return [text[start : len(text) - end] for text in texts]


def _shared_length(texts: list[list[str]]) -> int:
    low, high = min(texts), max(texts)
    return next((k for k, piece in enumerate(low) if piece != high[k]), len(low))


def _unlike(x: Array, y: Array) -> Array:
    kinds = {x.dtype.kind, y.dtype.kind}
    if not kinds <= set("biuf"):
        return np.asarray(x.astype(str) != y.astype(str))
    if "f" not in kinds or np.array_equal(x, y):
        return np.asarray(x != y)
    # One may have been computed in another way, or have passed through single precision.
    places = np.unique(x[np.isfinite(x)]).astype(float)
    rounding = float(np.finfo(np.float32).eps * np.abs(places).max(initial=0))
    tolerance = min(rounding, _GRID_TOLERANCE * np.diff(places).min(initial=np.inf))
    is_close = np.isclose(x, y, rtol=0, atol=tolerance * (len(places) > 1), equal_nan=True)
    if kinds == {"f"}:
        narrower = min(x.dtype, y.dtype, key=lambda dtype: dtype.itemsize)
        with np.errstate(over="ignore"):
            is_close |= x.astype(narrower) == y.astype(narrower)
    return ~is_close


def same_values(x: Array, y: Array) -> bool:
    return x.shape == y.shape and not _unlike(x.ravel(), y.ravel()).any()


def grid_fault(first: Grid, second: Grid, shape: Shape, other: Shape | None = None) -> str | None:
    """How far apart the voxels lie that the same index names in each; None if they coincide."""
    extents = np.array([shape, other or shape], float).reshape(2, len(shape))
    steps = np.zeros((2, len(shape), 3))
    for own, grid in zip(steps, (first, second), strict=True):
        for k, axis in enumerate(grid.axes):
            if axis is not None:
                own[axis] = grid.affine[:3, k]
    paired = extents[0] == extents[1]
    # A slice that is broadcast through a volume lies in no one place.
    is_spread = steps[:, ~paired].any()
    apart = np.zeros((1, 3)) if is_spread else (first.affine - second.affine)[None, :3, 3]
    for drift in ((steps[0] - steps[1]) * (extents[0, :, None] - 1))[paired]:
        apart = np.concatenate([apart, apart + drift]) if drift.any() else apart
    voxel = np.linalg.norm(first.affine[:3, :3], axis=0).min()
    distance = np.linalg.norm(apart, axis=1).max()
    if not distance > _GRID_TOLERANCE * voxel:
        return None
    return f"their affines put a voxel of width {voxel:.3g} at places up to {distance:.3g} apart"
