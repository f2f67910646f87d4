"""What the horizontal axis of a curve stands for: --x, a coordinate, or the index."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import prod
from pathlib import Path

import numpy as np

from lacli.arrays import Array, Shape
from lacli.blocks import spans
from lacli.errors import InputError
from lacli.formats import Stack
from lacli.plot.scales import Extent, Wish, number
from lacli.plot.summaries import places_along
from lacli.plot.values import Numbers, Values, brief, coordinate_label

#: A path is held in memory.
MOST_PATH_POINTS = 1_000_000
#: Beyond this, the length of a path could overflow.
_FARTHEST = 1e300
#: A curve with more corners than this is just a winding one.
_MOST_CORNERS = 16
#: A step this many times longer than those beside it is a jump to another part of the path.
_JUMP = 6


@dataclass(frozen=True)
class Abscissa:
    name: str
    #: The batch axis that it runs along. None is for all items, in their order.
    axis: int | None
    length: int
    #: Gives its values from a start to a stop.
    read: Callable[[int, int], Array]
    is_index: bool = False
    #: Places with a name of their own, such as the corners of a path.
    ticks: dict[float, str] = field(default_factory=dict)
    is_path: bool = False

    def survey(self, wish: Wish) -> tuple[Extent, bool]:
        """Its extent, and whether it only rises or only falls, as that of a curve has to."""
        extent, rises, falls = Extent(wish), True, True
        for start, stop in spans(self.length, 8):
            x = self.read(max(0, start - 1), stop)
            extent.add(x[start > 0 :])
            rises &= bool(np.all(x[1:] >= x[:-1]))
            falls &= bool(np.all(x[1:] <= x[:-1]))
        return extent, (rises or falls) and not extent.missing

    def centres(self, run: int) -> Array:
        """The middle of each run of places."""
        if run == 1:
            return self.read(0, self.length)
        starts = np.arange(0, self.length, run)
        middles = (starts + np.minimum(starts + run, self.length) - 1) // 2
        blocks = (
            self.read(start, stop)[middles[(middles >= start) & (middles < stop)] - start]
            for start, stop in spans(self.length, 8)
        )
        return np.concatenate(list(blocks))

    def of_items(self, batch: Shape, start: int, count: int) -> Array:
        if self.axis is None:
            return self.read(start, start + count)
        places = places_along(batch, self.axis, start, count)
        first = int(places.min())
        return self.read(first, int(places.max()) + 1)[places - first]  # type: ignore[no-any-return]


def own_abscissa(values: Values, noun: str) -> Abscissa:
    """The coordinate of the only batch axis, if it has a rising or a falling one, or the index."""
    if len(values.axes) != 1:
        first = values.first(0) * prod(values.numbers.shape[1 : values.rank]) if values.rank else 0
        order = f" (batch {'×'.join(map(str, values.batch))}, last axis fastest)"
        return _index(noun + order * bool(values.axes), values.count, first)
    (axis,) = values.axes
    first, ticks = values.first(axis), {}
    if found := values.coordinate(axis):
        coordinate, places = found
        if places.dtype.kind in "fiu":
            x = Abscissa(
                coordinate_label(coordinate), 0, len(places), lambda a, b: places[a:b].astype(float)
            )
            if x.survey(Wish())[1]:
                return x
        else:
            shown = range(0, len(places), max(1, -(-len(places) // 24)))
            ticks = {float(first + place): brief(places[place]) for place in shown}
    name = values.axis_name(axis) if values.labels.dimensions[axis] else noun
    return _index(name, values.count, first, ticks)


def _index(name: str, length: int, first: int, ticks: dict[float, str] | None = None) -> Abscissa:
    def read(start: int, stop: int) -> Array:
        return np.arange(first + start, first + stop, dtype=float)

    return Abscissa(name, None, length, read, is_index=True, ticks=ticks or {})


def given_abscissa(x: Stack, values: Values) -> tuple[Abscissa, Values]:
    """That of --x. It fits the array as it is before --select, and may run along an axis of the
    items: then all axes of the values that come back are the batch."""
    if x.dtype.kind == "c":
        raise InputError(f"--x takes real numbers, and {x.label} is complex")
    for each in values, values.one_by_one():
        if abscissa := _fitted(x, each):
            return abscissa, each
    shape = values.numbers.stack.shape
    raise InputError(
        f"--x {x.label} has shape {x.shape}, which does not fit {values.numbers.stack.label} of "
        f"shape {shape}; give a number for each place along one axis or for each matrix, or a "
        "path of points with two or three components"
    )


def _fitted(x: Stack, values: Values) -> Abscissa | None:
    batch, selection = values.numbers.stack.shape[: values.rank], values.numbers.places
    name = brief(x.name.lstrip("/") or (Path(x.label).name.partition(".")[0] if x.path else "x"))
    lengths = _longer_than_one(x.shape)
    if len(lengths) > 1 and lengths == _longer_than_one(batch):
        read = _reader(Numbers(x), selection.start * prod(batch[1:]))
        return Abscissa(name, None, values.count, read)
    is_path = len(lengths) == 2 and x.shape[-1] in (2, 3)
    if len(lengths) != 1 + is_path:
        return None
    axis = _axis_of(x, x.shape[:-1] if is_path else x.shape, values)
    if axis is None:
        return None
    if axis not in values.axes:
        raise InputError("--select leaves one place along the axis of --x; select a slice of it")
    first, length = values.first(axis), values.numbers.shape[axis]
    if not is_path:
        return Abscissa(name, values.axes.index(axis), length, _reader(Numbers(x), first))
    if length > MOST_PATH_POINTS:
        raise InputError(
            f"--x {x.label} is a path of {length:,} points, and the limit is "
            f"{MOST_PATH_POINTS:,}; take a part with --select"
        )
    points = _reader(Numbers(x), first * x.shape[-1])(0, length * x.shape[-1])
    if not np.all(np.abs(points) < _FARTHEST):
        raise InputError(
            f"--x {x.label} holds NaN, infinity or numbers above {_FARTHEST:g}, so the path has "
            "no length; leave those points out with --select"
        )
    distances, ticks = _along_path(points.reshape(length, x.shape[-1]))
    return Abscissa(
        f"distance along {name}",
        values.axes.index(axis),
        length,
        lambda start, stop: distances[start:stop],
        ticks=ticks,
        is_path=True,
    )


def _longer_than_one(shape: Shape) -> Shape:
    return tuple(length for length in shape if length != 1)


def _axis_of(x: Stack, shape: Shape, values: Values) -> int | None:
    """The axis of the values along which `x` runs: by length, by name, or as it broadcasts."""
    own = next(axis for axis, length in enumerate(shape) if length != 1)
    batch = values.numbers.stack.shape[: values.rank]
    fitting = [axis for axis, length in enumerate(batch) if length == shape[own]]
    fitting = [axis for axis in fitting if axis in values.axes] or fitting
    if len(fitting) < 2:
        return fitting[0] if fitting else None
    name = x.labels.dimensions[own]
    if name and (named := [axis for axis in fitting if values.labels.dimensions[axis] == name]):
        return named[0]
    if len(shape) == len(batch) and own in fitting:
        return own
    index = ",".join(":" if axis == fitting[0] else "None" for axis in range(len(batch)))
    raise InputError(
        f"--x {x.label} fits axes {' and '.join(map(str, fitting))} of "
        f"{values.numbers.stack.label}; give it all batch axes, as in '{x.label}[{index}]'"
    )


def _reader(numbers: Numbers, first: int) -> Callable[[int, int], Array]:
    def read(start: int, stop: int) -> Array:
        x = numbers.read(first + start, first + stop).astype(float)
        return np.where(np.isfinite(x), x, np.nan)

    return read


def _along_path(points: Array) -> tuple[Array, dict[float, str]]:
    """The distance of each point from the start, and the points at its ends and corners."""
    if not len(points):
        return np.empty(0), {}
    size = float(np.abs(points).max()) or 1.0
    steps = np.diff(points / size, axis=0)
    lengths = np.linalg.norm(steps, axis=1)
    # Programs repeat the point at which two segments meet.
    moves = np.flatnonzero(lengths > 1e-9)
    beside = np.pad(lengths[moves], 1, constant_values=np.inf)
    jumps = moves[lengths[moves] > _JUMP * np.maximum(beside[:-2], beside[2:])]
    directions = steps[moves] / lengths[moves, None]
    turns = moves[1:][np.sum(directions[1:] * directions[:-1], axis=1) < np.cos(np.radians(5))]
    lengths[jumps] = 0
    distances = np.concatenate([[0], np.cumsum(lengths)]) * size
    corners = np.unique([0, *turns, *jumps, *(jumps + 1), len(points) - 1])
    names: dict[float, list[str]] = {}
    for corner in corners if len(corners) <= _MOST_CORNERS else ():
        point = np.where(np.abs(points[corner]) > 1e-6 * size, points[corner], 0)
        text = f"({', '.join(number(part, 3) for part in point)})"
        if text not in names.setdefault(float(distances[corner]), []):
            names[float(distances[corner])].append(text)
    return distances, {distance: "\n".join(texts) for distance, texts in names.items()}
