"""The values of an array as text, streamed in bounded memory.

A line of text holds a row of the array, or one value where there are fewer than two axes.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from lacli.arrays import Array, Shape, coordinates
from lacli.errors import InputError
from lacli.formats.labels import Labels
from lacli.formats.stack import Stack
from lacli.wording import printable

_BLOCK_VALUES = 1 << 14
_NOT_FINITE = {"nan": '"NaN"', "inf": '"Infinity"', "-inf": '"-Infinity"'}
GAP = "..."
#: As --select gives them: one index, or the start and the stop of a slice.
Bounds = int | tuple[int | None, int | None] | None


@dataclass(frozen=True)
class Shown:
    """An array, or a part of its first axis, of which the values are still to come."""

    name: str
    shape: Shape
    dtype: np.dtype[Any]
    #: Of the whole array.
    labels: Labels
    #: Where the part begins along the first axis.
    offset: int = 0

    @property
    def outer(self) -> Shape:
        """The axes along which lines follow each other."""
        return self.shape[:-1] if len(self.shape) > 1 else self.shape

    @property
    def width(self) -> int:
        return self.shape[-1] if len(self.shape) > 1 else 1

    @property
    def lines(self) -> int:
        return prod(self.outer) if self.width else 0


class Style(ABC):
    """The text of one array is `head`, then `body` of all its values in order, then `tail`."""

    def __init__(self, shown: Shown) -> None:
        self.shown = shown
        self._next_line = 0

    def head(self) -> str:
        return ""

    def body(self, values: Array) -> Iterator[str]:
        """Takes any number of whole lines, in any shape."""
        if not values.size:
            return
        rows = values.reshape(-1, self.shown.width)
        step = max(1, _BLOCK_VALUES // self.shown.width)
        for start in range(0, len(rows), step):
            piece = as_numbers(rows[start : start + step])
            yield self._lines(self._next_line, piece)
            self._next_line += len(piece)

    def tail(self) -> str:
        return ""

    @abstractmethod
    def _lines(self, first: int, rows: Array) -> str: ...


def as_numbers(values: Array) -> Array:
    """Booleans as 0 and 1."""
    return values.astype(np.uint8) if values.dtype.kind == "b" else values


class Table(Style):
    """For people: rounded and aligned, with the index and the coordinates of each place."""

    def __init__(self, shown: Shown) -> None:
        super().__init__(shown)
        self._cell_width = self._label_width = 0
        self._columns_named = False
        #: For each axis, the name and the values of the coordinates that vary along it alone.
        self._along: list[list[tuple[str, Array]]] = [[] for _ in shown.shape]
        for each in shown.labels.coordinates:
            if len(each.axes) == 1:
                self._along[each.axes[0]].append((printable(each.name), each.read()))

    def head(self) -> str:
        shown = self.shown
        facts = [f"shape {shown.shape}", str(shown.dtype)]
        if any(names := shown.labels.dimensions):
            facts.append(f"axes ({', '.join(printable(name or '-') for name in names)})")
        for each in shown.labels.coordinates:
            name, units = printable(each.name), printable(str(each.attributes.get("units", "")))
            if not each.axes:
                facts.append(f"{name}={_word(np.asarray(each.read())[()])} {units}".rstrip())
            elif units and len(each.axes) == 1:
                facts.append(f"{name} in {units}")
        return ", ".join(facts) + "\n"

    def _lines(self, first: int, rows: Array) -> str:
        numbers = range(first, first + len(rows))
        return self.aligned(numbers, range(self.shown.width), self.cells(rows))

    def cells(self, rows: Array) -> list[list[str]]:
        spec = ".6g" if rows.dtype.kind in "fc" else "d"
        return [[format(value, spec) for value in row] for row in rows.tolist()]

    def column_names(self, columns: Sequence[int]) -> list[str]:
        """Empty unless a coordinate varies along the rows."""
        along = self._along[-1] if len(self.shown.shape) > 1 else []
        if not along:
            return []
        name, values = along[0]
        # A bare number would pass for data.
        prefix = f"{name}=" if values.dtype.kind in "fiu" else ""
        return [prefix + _word(values[column]) for column in columns]

    def aligned(
        self, numbers: Sequence[int], columns: Sequence[int], cells: list[list[str]]
    ) -> str:
        """The lines with these numbers. Lines and columns that are passed over leave a gap."""
        names = self.column_names(columns)
        labels = [self.row_label(number) for number in numbers]
        self._label_width = max(self._label_width, *map(len, labels))
        self._cell_width = max(self._cell_width, *(len(x) for row in (names, *cells) for x in row))
        gaps = [k for k in range(1, len(columns)) if columns[k] - columns[k - 1] > 1]

        def line(label: str, row: list[str]) -> str:
            texts = [text.rjust(self._cell_width) for text in row]
            for k in reversed(gaps):
                texts.insert(k, GAP)
            return "  ".join([label.ljust(self._label_width), *texts]) + "\n"

        shape, pieces, previous = self.shown.shape, [], numbers[0] - 1
        for number, label, row in zip(numbers, labels, cells, strict=True):
            begins_matrix = len(shape) > 2 and number % shape[-2] == 0
            if number > previous + 1:
                pieces.append(f"\n{GAP}\n" if begins_matrix else f"  {GAP}\n")
            if begins_matrix:
                pieces.append(f"\n{self._heading(number // shape[-2])}\n")
            if names and (begins_matrix or not self._columns_named):
                pieces.append(line("", names))
                self._columns_named = True
            pieces.append(line(label, row))
            previous = number
        return "".join(pieces)

    def row_label(self, number: int) -> str:
        shown = self.shown
        if len(shown.shape) > 2:
            row = number % shown.shape[-2]
            return "".join(f"  {name}={_word(values[row])}" for name, values in self._along[-2])
        if not shown.shape:
            return ""
        index, digits = shown.offset + number, len(str(shown.offset + shown.shape[0]))
        return "  ".join([f"[{index}]".rjust(digits + 2), *self._places([index])])

    def _heading(self, matrix: int) -> str:
        index = coordinates(matrix, self.shown.shape[:-2])
        index[0] += self.shown.offset
        return "  ".join([str(index), *self._places(index)])

    def _places(self, index: list[int]) -> list[str]:
        return [
            f"{name}={_word(values[place])}"
            for place, along in zip(index, self._along, strict=False)
            for name, values in along
        ]


def _word(value: Any) -> str:
    """A coordinate in full, since rounding could make two places look the same."""
    text = printable(str(value))
    return text.removesuffix(".0") if isinstance(value, float | np.floating) else text


class Tsv(Style):
    def _lines(self, first: int, rows: Array) -> str:
        texts = rows.astype(str).tolist()  # The shortest digits that give the same bits back.
        return "".join("\t".join(text.strip("()") for text in row) + "\n" for row in texts)


class Json(Style):
    @property
    def _depth(self) -> int:
        return len(self.shown.outer) if self.shown.lines else 1

    def head(self) -> str:
        shown = self.shown
        facts = {"name": shown.name, "shape": shown.shape, "dtype": shown.dtype.name}
        more = {"dimensions": names} if any(names := shown.labels.dimensions) else {}
        return json.dumps(facts | more).removesuffix("}") + ', "values": ' + "[" * self._depth

    def _lines(self, first: int, rows: Array) -> str:
        outer, has_rows = self.shown.outer, len(self.shown.shape) > 1
        # A list of lines closes, and the next opens, after each multiple of these.
        periods = [prod(outer[axis:]) for axis in range(1, len(outer))]
        pieces = []
        for number, row in enumerate(_json_values(rows), first):
            closed = sum(number % period == 0 for period in periods)
            separator = "]" * closed + ",\n" + "[" * closed if number else ""
            pieces.append(separator + (f"[{', '.join(row)}]" if has_rows else row[0]))
        return "".join(pieces)

    def tail(self) -> str:
        return "]" * self._depth + "}\n"


def _json_values(values: Array) -> list[list[str]]:
    """JSON has no complex numbers, NaN or infinity: they become pairs and strings."""
    if values.dtype.kind == "c":
        rows = zip(_json_values(values.real), _json_values(values.imag), strict=True)
        return [[f"[{re}, {im}]" for re, im in zip(*parts, strict=True)] for parts in rows]
    return [[_NOT_FINITE.get(text, text) for text in row] for row in values.astype(str).tolist()]


STYLES: dict[str, type[Style]] = {"table": Table, "tsv": Tsv, "json": Json}


def selected(bounds: Bounds, shape: Shape, label: str) -> range:
    """The places along the first axis that --select means. Without axes there is one place."""
    if bounds is not None and not shape:
        raise InputError(f"--select needs an axis, and {label} is a single number")
    length = shape[0] if shape else 1
    if isinstance(bounds, int):
        if not -length <= bounds < length:
            raise InputError(
                f"--select {bounds} is outside {label}, whose first axis has length "
                f"{length:,}; indices count from 0"
            )
        bounds = bounds, bounds + 1 or None
    return range(length)[slice(*bounds or (None,))]


def text_of(stack: Stack, places: range, style: str) -> Iterator[str]:
    """The text of some places along the first axis of a stack."""
    shape = (len(places), *stack.shape[1:]) if stack.shape else ()
    shown = Shown(stack.name, shape, stack.dtype, stack.labels, places.start)
    text = STYLES[style](shown)
    yield text.head()
    first = places.start * prod(shown.outer[1:])
    # A packed matrix can only be read whole.
    unit = stack.shape[-2] if stack.is_packed else 1
    item = stack.shape[-2:] if stack.is_packed else (shown.width,)
    step = max(1, _BLOCK_VALUES // max(1, prod(item)))
    stop = first + shown.lines
    end = -(-stop // unit) if shown.lines else 0
    for start in range(first // unit if shown.lines else 0, end, step):
        stack.read(start, values := np.empty((min(step, end - start), *item), stack.dtype))
        rows = values.reshape(-1, shown.width)
        yield from text.body(rows[max(0, first - start * unit) : stop - start * unit])
    stack.finish()
    yield text.tail()
