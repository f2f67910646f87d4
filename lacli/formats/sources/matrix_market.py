"""Matrix Market. Its one matrix is made dense, with its symmetry filled in."""

import weakref
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from lacli.arrays import Array, Shape
from lacli.formats.faults import check_fits
from lacli.formats.sources.base import Entry, Source
from lacli.formats.sources.matrix_market_text import Text
from lacli.formats.sources.streams import copied
from lacli.formats.storage.base import InMemory, Storage
from lacli.formats.storage.boxes import Box

#: An entry, from the one across the diagonal.
_MIRRORED: dict[str, Callable[[Array], Array]] = {
    "symmetric": np.positive,
    "hermitian": np.conjugate,
    "skew-symmetric": np.negative,
}
#: Two triangles that were computed apart may differ by this much, relatively.
_ROUNDING = 1e-13


class MatrixMarket(Source):
    format = "Matrix Market"

    def __init__(self, label: str, path: Path | None, opener: Callable[[], IO[bytes]]) -> None:
        """`opener` gives the text from its start, each time."""
        super().__init__(label, path)
        self._opener = opener

    def scan(self) -> Iterator[Entry]:
        text = Text(self.label, self._opener)
        shape, conventions = (text.rows, text.columns), [f"{text.layout}, {text.symmetry}"]
        yield Entry("", shape, text.field, partial(_open, text), conventions=conventions)


def from_stream(label: str, path: Path | None, stream: IO[bytes]) -> Source:
    """A fault is traced to its line by reading again, so the text is kept in a temporary file."""
    copy = copied(label, stream)

    def opener() -> IO[bytes]:
        copy.seek(0)
        return open(copy.fileno(), "rb", closefd=False)

    weakref.finalize(opener, copy.close)
    return MatrixMarket(label, path, opener)


def _open(text: Text) -> Storage:
    width = 16 if text.field == "complex" else 8
    size = width * text.rows * text.columns
    if text.layout == "coordinate":
        size += (width + 16) * text.count
    check_fits(f"{text.label}, made dense,", size, "a sparse solver suits this matrix better")
    return _coordinates(text) if text.layout == "coordinate" else InMemory(_array(text))


def _array(text: Text) -> Array:
    """The values stand column by column: all of them, or those of the lower triangle."""
    if text.symmetry == "general":
        return _values(text, text.table((text.count,))).reshape(text.columns, text.rows).T
    n, skipped = text.rows, int(text.symmetry == "skew-symmetric")
    values = _values(text, text.table((n * (n + 1) // 2 - skipped * n, n * n)))
    if len(values) == n * n:
        columns, rows = np.divmod(np.arange(n * n), max(n, 1))
        across = rows * n + columns
        _check_mirrored(text, values, values[across], np.arange(n * n), across)
        values = values[rows >= columns + skipped]
    matrix, start = np.zeros((n, n), values.dtype), 0
    diagonal = np.arange(n * (1 - skipped))
    diagonal = diagonal * n - diagonal * (diagonal - 1) // 2
    _check_mirrored(text, values[diagonal], values[diagonal], diagonal, diagonal)
    for column in range(n):
        below = values[start : (start := start + n - column - skipped)]
        matrix[column, column + skipped :] = _MIRRORED[text.symmetry](below)
        matrix[column + skipped :, column] = below
    return matrix


def _coordinates(text: Text) -> Storage:
    table, n = text.table((text.count,)), text.columns
    rows = _indices(text, table[:, 0], "row", text.rows)
    places = rows * n + _indices(text, table[:, 1], "column", n)
    # Each place once and in order, with the sum of its values and the first entry that lists it.
    sorter = np.argsort(places, kind="stable")
    places, values, notes = places[sorter], _values(text, table[:, 2:])[sorter], []
    del table, rows
    if (repeats := places[1:] == places[:-1]).any():
        notes.append(
            f"lists some entries more than once, first on line "
            f"{text.line_of(sorter[1:][repeats].min())}; their values are added up"
        )
        starts = np.flatnonzero(np.append(True, ~repeats))
        with np.errstate(all="ignore"):
            places, values, sorter = places[starts], np.add.reduceat(values, starts), sorter[starts]
    if text.symmetry != "general":
        rows, columns = np.divmod(places, max(n, 1))
        upper = np.flatnonzero(rows <= columns)
        wanted = columns[upper] * n + rows[upper]
        across = np.searchsorted(places, wanted).clip(max=len(places) - 1)
        upper, across = (part[places[across] == wanted] for part in (upper, across))
        _check_mirrored(text, values[upper], values[across], sorter[upper], sorter[across])
        # Of a pair that is listed in both triangles, the lower entry counts.
        kept = np.ones(len(places), bool)
        kept[upper[upper != across]] = False
        mirrored = kept & (rows != columns)
        places = np.append(places[kept], (columns * n + rows)[mirrored])
        sorter = np.argsort(places, kind="stable")
        values = np.append(values[kept], _MIRRORED[text.symmetry](values[mirrored]))
        places, values = places[sorter], values[sorter]
    storage = _Sparse((text.rows, n), places, values)
    storage.warnings = notes
    return storage


def _indices(text: Text, column: Array, name: str, extent: int) -> Array:
    if (bad := ~((column >= 1) & (column <= extent) & (column == np.floor(column)))).any():
        entry = int(bad.argmax())
        raise text.fault(
            text.line_of(entry),
            f"there is no {name} {column[entry]:.15g}; count them from 1 to {extent}, "
            f"or correct the sizes on line {text.size_line}",
        )
    return column.astype(np.int64) - 1


def _values(text: Text, table: Array) -> Array:
    if text.field == "pattern":
        return np.ones(len(table))
    if text.field == "complex":
        return table.view(np.complex128)[:, 0]
    values = table[:, 0]
    if not text.field.endswith("integer"):
        return values
    if (bad := ~np.isfinite(values) | (values != np.floor(values))).any():
        entry = int(bad.argmax())
        raise text.fault(
            text.line_of(entry), f"{values[entry]} is no integer; write real in the banner"
        )
    # Larger ones have been rounded, as they would be for any computation.
    return values.astype(np.int64) if np.abs(values).max(initial=0) < 2**53 else values


def _check_mirrored(
    text: Text, values: Array, across: Array, entries: Array, others: Array
) -> None:
    """Refuses `values` that contradict those across the diagonal, which may be themselves."""
    agree = np.isclose(values, _MIRRORED[text.symmetry](across), _ROUNDING, 0, equal_nan=True)
    if not agree.all():
        bad = int(agree.argmin())
        where = "on the diagonal"
        if entries[bad] != others[bad]:
            where = f"with {across[bad]} across the diagonal, on line {text.line_of(others[bad])},"
        raise text.fault(
            text.line_of(entries[bad]),
            f"{values[bad]} {where} is not {text.symmetry}; correct it, "
            "or list every entry and write general in the banner",
        )


class _Sparse(Storage):
    """Made dense in the caller's buffer, so that a matrix too large to factor costs nothing."""

    def __init__(self, shape: Shape, places: Array, values: Array) -> None:
        """`places` count row by row, and ascend."""
        super().__init__(shape, values.dtype)
        self._places, self._values = places, values

    def read(self, box: Box, out: Array, threads: int = 1) -> None:
        out[...] = 0
        band, width = box[0], self.shape[1]
        first, last = np.searchsorted(self._places, [band.start * width, band.stop * width])
        rows, columns = np.divmod(self._places[first:last], width)
        inside = (columns >= box[1].start) & (columns < box[1].stop)
        where = rows[inside] - band.start, columns[inside] - box[1].start
        out[where] = self._values[first:last][inside]
