"""The numbers of a picture: some for each item of a batch, read block by block and many times."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from math import prod
from typing import IO, Literal

import numpy as np

from lacli.arrays import MASKED, Array, Shape, coordinates
from lacli.blocks import BLOCK_BYTES, spans
from lacli.formats import Stack
from lacli.formats.labels import Coordinate, Labels
from lacli.formats.sinks import disk
from lacli.wording import printable

Advance = Callable[[int], None]
#: Magnitudes are singular values and pivots. Entries are those of matrices, and so no spectrum.
Meaning = Literal["magnitudes", "eigenvalues", "entries", "unknown"]

_LONGEST_WORD = 48


def no_progress(count: int) -> None:
    """For a pass that the progress bar does not count."""


def brief(text: object) -> str:
    """A user's text, short enough for a label."""
    whole = printable(str(text))
    half = _LONGEST_WORD // 2
    return whole if len(whole) <= _LONGEST_WORD else f"{whole[: half - 1]}…{whole[-half:]}"


def coordinate_label(coordinate: Coordinate) -> str:
    units = coordinate.attributes.get("units")
    return brief(coordinate.name) + (f" ({brief(units)})" if units else "")


class Numbers:
    """Some places along the first axis of a stack, as one flat array. What can be read only
    once, such as a pipe, is kept in a temporary file."""

    def __init__(
        self, stack: Stack, places: range | None = None, codes: Stack | None = None
    ) -> None:
        """With the info `codes` of its items, the zeros of those that are masked become NaN."""
        self.stack = stack
        self._codes = Numbers(codes) if codes else None
        self.places = range(stack.shape[0] if stack.shape else 1) if places is None else places
        self.shape = (len(self.places), *stack.shape[1:]) if stack.shape else ()
        self._first = self.places.start * prod(stack.shape[1:])
        self._copy: IO[bytes] | None = None

    def read(self, start: int, stop: int) -> Array:
        values = self._stored(start, stop)
        if self._codes is None or not values.size:
            return values
        item_size = prod(self.stack.shape) // prod(self._codes.shape)
        items = np.arange(self._first + start, self._first + stop) // item_size
        codes = self._codes.read(int(items[0]), int(items[-1]) + 1)[items - items[0]]
        return np.where((codes == MASKED) & (values == 0), np.nan, values)

    def _stored(self, start: int, stop: int) -> Array:
        if not self.stack.sequential:
            return self._from_stack(start, stop)
        if self._copy is None:
            self._copy = self._copied()
        self._copy.seek(start * self.stack.dtype.itemsize)
        data = self._copy.read((stop - start) * self.stack.dtype.itemsize)
        return np.frombuffer(data, self.stack.dtype)

    def _from_stack(self, start: int, stop: int) -> Array:
        start, stop, unit = self._first + start, self._first + stop, prod(self._item)
        values = np.empty((-(-stop // unit) - start // unit, *self._item), self.stack.dtype)
        self.stack.read(start // unit, values)
        return values.reshape(-1)[start % unit :][: stop - start]

    @property
    def _item(self) -> Shape:
        return self.stack.shape[-2:] if self.stack.is_packed else ()

    def _copied(self) -> IO[bytes]:
        file = self.stack.enter_context(tempfile.SpooledTemporaryFile(4 * BLOCK_BYTES))  # noqa: SIM115
        size, unit = prod(self.shape), prod(self._item)
        for start, stop in spans(-(-size // unit), unit * self.stack.dtype.itemsize):
            values = self._from_stack(start * unit, min(stop * unit, size))
            with disk.writing(f"a temporary file in {tempfile.gettempdir()}"):
                file.write(disk.as_bytes(values))
        return file


@dataclass(frozen=True)
class Values:
    numbers: Numbers
    #: What one of them is called.
    name: str
    meaning: Meaning
    #: How many leading axes of the array are the batch.
    rank: int
    #: Whether only the diagonal of each matrix counts.
    diagonal: bool = False
    #: Whether a complex number counts as two, its real and its imaginary part.
    split: bool = False
    #: Whether real numbers count as complex ones.
    in_plane: bool = False
    #: Makes one real number of each row of a block.
    reduce: Callable[[Array], Array] | None = None

    @property
    def axes(self) -> list[int]:
        """The axes of the array that are in the batch, and longer than one."""
        return [axis for axis in range(self.rank) if self.numbers.shape[axis] != 1]

    @property
    def batch(self) -> Shape:
        return tuple(self.numbers.shape[axis] for axis in self.axes)

    @property
    def item(self) -> Shape:
        shape = self.numbers.shape[self.rank :]
        if self.reduce or self.split:
            return (2, *shape) if self.split else ()
        return (min(shape),) if self.diagonal else shape

    @property
    def count(self) -> int:
        return prod(self.batch)

    @property
    def width(self) -> int:
        return prod(self.item)

    @property
    def is_complex(self) -> bool:
        is_stored_so = self.numbers.stack.dtype.kind == "c" and not (self.diagonal or self.split)
        return (is_stored_so or self.in_plane) and not self.reduce

    @property
    def epsilon(self) -> float:
        dtype = self.numbers.stack.dtype
        return float(np.finfo(dtype).eps) if dtype.kind in "fc" else 0.0

    @property
    def labels(self) -> Labels:
        return self.numbers.stack.labels

    def one_by_one(self) -> "Values":
        """With every axis in the batch."""
        return self if self.diagonal else replace(self, rank=len(self.numbers.shape))

    def blocks(self, advance: Advance = no_progress) -> Iterator[tuple[int, Array]]:
        """Each block, with a row for each item, and its start. What is not finite becomes NaN."""
        stored = self.numbers.shape[self.rank :]
        size = prod(stored)
        for start, stop in spans(self.count if size else 0, 16 * size):
            items = self.numbers.read(start * size, stop * size).reshape(stop - start, *stored)
            rows = items.diagonal(axis1=1, axis2=2) if self.diagonal else items.reshape(-1, size)
            with np.errstate(over="ignore"):
                rows = rows.astype(complex if rows.dtype.kind == "c" else float)
                rows = np.abs(rows) if self.diagonal else rows
            rows[~np.isfinite(rows)] = complex(np.nan, np.nan) if rows.dtype.kind == "c" else np.nan
            rows = np.hstack([rows.real, rows.imag]) if self.split else rows
            yield start, self.reduce(rows)[:, None] if self.reduce else rows
            advance(stop - start)

    def first(self, axis: int) -> int:
        """The index at which an axis of the array begins, after --select."""
        return self.numbers.places.start if axis == 0 else 0

    def index(self, position: int) -> list[int]:
        """That of an item in the array."""
        places = coordinates(position, self.numbers.shape[: self.rank])
        return [place + self.first(axis) for axis, place in enumerate(places)]

    def axis_name(self, axis: int) -> str:
        if name := self.labels.dimensions[axis]:
            return brief(name)
        return f"axis {axis}" if len(self.axes) > 1 else "index"

    def coordinate(self, axis: int) -> tuple[Coordinate, Array] | None:
        """The coordinate that labels an axis of the array, and its selected values."""
        along = [each for each in self.labels.coordinates if each.axes == (axis,)]
        along.sort(key=lambda each: each.name != self.labels.dimensions[axis])
        if not along:
            return None
        return along[0], along[0].read()[self.first(axis) :][: self.numbers.shape[axis]]

    def place_names(self, axis: int) -> Callable[[int], str]:
        """Words for a place along an axis of the array, counted from the first that is selected."""
        if found := self.coordinate(axis):
            name, places = brief(found[0].name), found[1]
            if places.dtype.kind in "fiu":
                return lambda place: f"{name} = {places[place]:.7g}"
            return lambda place: brief(places[place])
        return lambda place: f"{self.axis_name(axis)} = {place + self.first(axis):,}"

    def whereabouts(self, position: int) -> str:
        """The coordinates of an item, in brackets, if it has any."""
        places = zip(self.axes, coordinates(position, self.batch), strict=True)
        words = [self.place_names(axis)(place) for axis, place in places if self.coordinate(axis)]
        return f" ({', '.join(words)})" if words else ""

    def component_names(self, components: range | list[int]) -> list[str]:
        """For some of the values of an item."""
        if self.split:
            whole = replace(self, split=False)
            names = whole.component_names([k % whole.width for k in components])
            return [
                f"{('Re', 'Im')[k // whole.width]} {x}"
                for k, x in zip(components, names, strict=True)
            ]
        if len(self.item) == 1 and not self.diagonal and self.coordinate(self.rank):
            return list(map(self.place_names(self.rank), components))
        places = (",".join(map(str, coordinates(k, self.item))) for k in components)
        return [f"{self.name} [{place}]" if place else self.name for place in places]
