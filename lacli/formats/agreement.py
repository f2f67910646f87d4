"""Whether two arrays that are paired by position mean the same by their axes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lacli.arrays import Array, Shape
from lacli.formats.labels import Coordinate, Grid, Labels

#: The dimension along the files of a pattern.
FILE = "file"
#: Headers round an affine to single precision, and some to a quaternion. In voxels.
_GRID_TOLERANCE = 0.02


class Disagreement(NamedTuple):
    text: str
    #: If not, the same thing may only go by other names or units.
    is_certain: bool


def disagreements(
    first: Labels, second: Labels, shapes: tuple[Shape, Shape]
) -> Iterator[Disagreement]:
    """Both have the same number of axes. Along an axis of length 1, one is broadcast."""
    paired = [axis for axis, (m, n) in enumerate(zip(*shapes, strict=True)) if m == n > 1]
    names = [(first.dimensions[axis], second.dimensions[axis]) for axis in paired]
    if clashes := [(x, y) for x, y in names if x and y and x != y]:
        crossed = [(x, y) for x, y in clashes if x in second.dimensions or y in first.dimensions]
        if shown := crossed or [pair for pair in clashes if FILE not in pair]:
            pairs = ", and ".join(f"{x} with {y}" for x, y in shown)
            yield Disagreement(f"have different dimensions, which pairs {pairs}", bool(crossed))
    if first.grid and second.grid and (fault := grid_fault(first.grid, second.grid, *shapes)):
        yield Disagreement(f"lie on different grids ({fault})", True)
    theirs = {(each.name, each.axes): each for each in second.coordinates}
    for own in first.coordinates:
        other = theirs.get((own.name, own.axes))
        if other and own.axes and set(own.axes) <= set(paired):
            yield from _of_coordinates(own, other)


def _of_coordinates(own: Coordinate, other: Coordinate) -> Iterator[Disagreement]:
    units = [str(each.attributes.get("units", "")) for each in (own, other)]
    x, y = np.ravel(own.read()), np.ravel(other.read())
    if own.name == FILE and x.dtype.kind in "UO" and y.dtype.kind in "UO":
        unlike = _varying_parts(x) != _varying_parts(y)
        if unlike.any():
            k = unlike.argmax()
            yield Disagreement(f"have files that are not named alike, as {x[k]} and {y[k]}", False)
    elif (unlike := _unlike(x, y)).any():
        k = unlike.argmax()
        values = (f"{v[k]} {unit}".strip() for v, unit in zip((x, y), units, strict=True))
        text = f"differ in the coordinate {own.name}, as in {' and '.join(values)}"
        yield Disagreement(text, units[0] == units[1] or not all(units))


def _varying_parts(names: Array) -> Array:
    """Without what all have in common, so sub-1/a.csv is like sub-1/b.csv."""
    texts = list(map(str, names))
    start, end = _shared_length(texts), _shared_length([text[::-1] for text in texts])
    return np.array([text[start : len(text) - end] for text in texts])


def _shared_length(texts: list[str]) -> int:
    low, high = min(texts), max(texts)
    return next((k for k, letter in enumerate(low) if letter != high[k]), len(low))


def _unlike(x: Array, y: Array) -> Array:
    if x.dtype.kind not in "biuf" or y.dtype.kind not in "biuf":
        return np.asarray(x.astype(str) != y.astype(str))
    # One may have been saved in single precision.
    eps = max((np.finfo(v.dtype).eps for v in (x, y) if v.dtype.kind == "f"), default=0)
    if not eps:
        return np.asarray(x != y)
    scale = float(np.abs(x[np.isfinite(x)].astype(float)).max(initial=0))
    return ~np.isclose(x, y, rtol=0, atol=2 * float(eps) * scale, equal_nan=True)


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
