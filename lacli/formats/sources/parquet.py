"""Parquet, through PyArrow: a table of numbers, or columns whose cells are arrays."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from math import prod
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from lacli.arrays import Array, Shape
from lacli.errors import InputError
from lacli.formats.arrow import require_arrow, to_matrix
from lacli.formats.faults import check_fits, reading
from lacli.formats.reading import Layout
from lacli.formats.sources.table import (
    ALL_DIFFER,
    ROW_NUMBERS,
    CarriedRows,
    Numbers,
    Table,
    column_words,
    folded,
    read_as_data,
)
from lacli.formats.storage.boxes import inverse
from lacli.formats.table_columns import RECORD_KEY

#: A batch has about so many values, and at most so many rows.
_BATCH_VALUES, _BATCH_ROWS = 1 << 18, 1 << 15
#: With a buffer, PyArrow reads a column page by page rather than whole.
_BUFFER_BYTES = 1 << 16
#: So many rows show whether a first column holds labels.
_SAMPLE_ROWS = 300
_FRACTION = re.compile(r"\s*[-+]?\d*[.,]\d+(?:[eE][-+]?\d+)?\s*")


class Parquet(Table):
    format = "Parquet"

    def __init__(self, label: str, path: Path, layout: Layout) -> None:
        super().__init__(label, path, layout)
        require_arrow(f"{label} is Parquet")
        for option in ("delimiter", "decimal", "header"):
            if getattr(layout, option) is not None:
                raise InputError(f"--{option} is for text, and {label} is Parquet; leave it out")
        self._path = path
        with self.reader(None) as file:
            self.metadata, schema = file.metadata, file.schema_arrow
        self.names, self._types = schema.names, schema.types
        if len(set(self.names)) < len(self.names):
            raise InputError(f"{label} has two columns of the same name; rename one")
        self.take_record((self.metadata.metadata or {}).get(RECORD_KEY.encode()))
        #: The type of the numbers in each column that holds any.
        self._leaves = {c: leaf for c, kind in enumerate(self._types) if (leaf := _leaf(kind))}
        for column, leaf in self._leaves.items():
            if leaf != self._types[column] and _storage_type(self._types[column]).num_fields:
                self.cell_shapes[column] = self._cell_shape(column)
        self.data = self._data_columns(_pandas_index(schema))

    def reader(self, metadata: Any) -> Any:
        import pyarrow as pa
        from pyarrow.parquet import ParquetFile

        # As bytes, since a path need not be Unicode; and as a file, so that it is never a URL.
        file = pa.OSFile(bytes(self._path))
        return ParquetFile(
            file,
            metadata=metadata,
            buffer_size=_BUFFER_BYTES,
            pre_buffer=False,
            page_checksum_verification=True,
        )

    def holds_integers(self, column: int) -> bool:
        import pyarrow as pa

        return bool(pa.types.is_integer(self._types[column]))

    def load(
        self, groups: Sequence[Sequence[int]], carried: Sequence[int]
    ) -> tuple[Sequence[Numbers], CarriedRows]:
        for column in (column for group in groups for column in group):
            if column not in self._leaves:
                raise InputError(
                    f"{column_words(self.names, column)} of {self.label} holds "
                    f"{str(self._types[column])[:60]}, not numbers; name the columns that hold "
                    "the data with --columns"
                )
        numbers = [_Columns(self, group, [self._leaves[c] for c in group]) for group in groups]
        return numbers, _Cursor(self, carried).read

    def _data_columns(self, index: set[str]) -> list[int]:
        data: list[int] = []
        given = self.layout.row_labels
        for column, name in list(enumerate(self.names))[given:]:
            if name in index:
                continue
            if column not in self._leaves:
                if data or given is not None or self._may_hold_values(column):
                    self._doubt(column, "holds no numbers, and is left out")
            elif given is None and self.holds_integers(column) and ROW_NUMBERS.fullmatch(name):
                if data:
                    self._doubt(column, "seems to number the rows, and is left out")
            else:
                data.append(column)
        are_whole = list(map(self.holds_integers, data))
        if given is None and len(data) > 1 and are_whole[0] and not any(are_whole[1:]):
            cells = self._first_cells(data[0])
            if len(cells) > 2 and len(set(cells)) == len(cells):
                self._doubt(data[0], f"{ALL_DIFFER}, {read_as_data(data[0])}")
        return data

    def _doubt(self, column: int, words: str) -> None:
        if folded(self.names[column]) not in map(folded, self.layout.carry):
            self.doubts.append(f"{self.label}: {column_words(self.names, column)} {words}")

    def _may_hold_values(self, column: int) -> bool:
        """Rather than labels: records such as complex numbers, or fractions saved as text."""
        if self._types[column].num_fields:
            return True
        cells = self._first_cells(column)
        return any(isinstance(cell, str) and _FRACTION.fullmatch(cell) for cell in cells)

    def _first_cells(self, column: int) -> list[Any]:
        """Of whole numbers or text; none of another column."""
        from pyarrow import types

        tests = (types.is_integer, types.is_string, types.is_large_string)
        if not any(test(self._types[column]) for test in tests):
            return []
        cursor = _Cursor(self, [column])
        return list(cursor.read(0, min(cursor.count, _SAMPLE_ROWS)).column(0).to_pylist())

    def _cell_shape(self, column: int) -> Shape:
        """Lists of no fixed size, as pandas writes them, have that of the first that is there."""
        kind = self._types[column]
        if hasattr(kind, "permutation"):
            order = tuple(kind.permutation or range(len(kind.shape)))
            # PyArrow writes the inverse of the permutation that Arrow's specification asks for.
            if order != inverse(order):
                raise InputError(
                    f"{column_words(self.names, column)} of {self.label} holds tensors with the "
                    f"permutation {list(order)}, which writers mean in different ways; save them "
                    "in C order (numpy.ascontiguousarray)"
                )
            return tuple(kind.shape[axis] for axis in order)
        shape: list[int] = []
        cells = None
        kind = _storage_type(kind)
        while kind.num_fields:
            if not hasattr(kind, "list_size") and cells is None:
                cells = self._first_cell(column)
                for _ in shape:
                    cells = cells and cells[0]
            shape.append(kind.list_size if hasattr(kind, "list_size") else len(cells or ()))
            cells = cells and (cells[0] or [])
            kind = _storage_type(kind.value_type)
        return tuple(shape)

    def _first_cell(self, column: int) -> Any:
        with self.reader(self.metadata) as file:
            for batch in file.iter_batches(16, columns=[self.names[column]], use_threads=False):
                if len(cells := batch.column(0).drop_null()):
                    return cells[0].as_py()
        return []


class _Cursor:
    """Some columns, read onwards. To go back, or far ahead, it starts again at a row group."""

    def __init__(self, source: Parquet, columns: Sequence[int]) -> None:
        self._source, self._names = source, [source.names[c] for c in dict.fromkeys(columns)]
        width = sum(prod(source.cell_shapes.get(column, ())) for column in columns)
        check_fits(f"one row of {source.label}", 32 * width, "save it as HDF5 or NPY")
        self._size = min(_BATCH_ROWS, max(1, _BATCH_VALUES // max(1, width)))
        groups = map(source.metadata.row_group, range(source.metadata.num_row_groups))
        self._starts = list(accumulate((group.num_rows for group in groups), initial=0))
        self.count = self._starts[-1]
        self._lock = Lock()
        self._file: Any = None
        self._batches: Iterator[Any] = iter(())
        #: The batch in hand, and its rows.
        self._batch: Any = None
        self._rows = range(0)

    def read(self, start: int, stop: int) -> Any:
        import pyarrow as pa

        with self._lock, reading(self._source.label):
            self._file = self._file or self._source.reader(self._source.metadata)
            parts = []
            while start < stop:
                self._go_to(start)
                parts.append(self._batch.slice(start - self._rows.start, stop - start))
                start += len(parts[-1])
            if not parts:
                fields = map(self._file.schema_arrow.field, self._names)
                return pa.Table.from_batches([], pa.schema(list(fields)))
            return pa.Table.from_batches(parts).select(self._names)

    def _go_to(self, row: int) -> None:
        group = bisect_right(self._starts, row) - 1
        first = self._starts[group]
        if self._batch is None or row < self._rows.start or first > self._rows.stop:
            self._batches, self._rows = self._from(group), range(first, first)
        while row >= self._rows.stop:
            if (batch := next(self._batches, None)) is None:
                raise EOFError("it has fewer rows than its footer says")
            self._batch, self._rows = batch, range(self._rows.stop, self._rows.stop + len(batch))

    def _from(self, group: int) -> Iterator[Any]:
        # One group at a time: PyArrow keeps the buffers of all that one call has read.
        for each in range(group, len(self._starts) - 1):
            yield from self._file.iter_batches(self._size, [each], self._names, use_threads=False)


class _Columns:
    sequential = True

    def __init__(self, source: Parquet, columns: Sequence[int], leaves: Sequence[Any]) -> None:
        import pyarrow as pa

        self._source, self._columns = source, columns
        self._cursor = _Cursor(source, columns)
        self.count = self._cursor.count
        is_single = all(leaf in (pa.float16(), pa.float32()) for leaf in leaves)
        self.dtype: np.dtype[Any] = np.dtype(np.float32 if is_single else np.float64)
        self.integral = all(map(pa.types.is_integer, leaves))

    def read(self, start: int, stop: int) -> Array:
        table = self._cursor.read(start, stop)
        names, shapes = self._source.names, self._source.cell_shapes
        pieces = []
        for batch in table.to_batches():
            cells = [batch.column(names[column]) for column in self._columns]
            if shapes.keys() & self._columns:
                parts = zip(self._columns, cells, strict=True)
                pieces.append(np.hstack([self._flattened(*part, start) for part in parts]))
            else:
                pieces.append(to_matrix(list(map(self._floats, cells))))
            start += len(batch)
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    def _floats(self, cells: Any) -> Any:
        import pyarrow as pa

        wanted = pa.from_numpy_dtype(self.dtype)
        if pa.types.is_decimal(cells.type):
            cells = cells.cast(pa.string())  # Straight to a float, it is not correctly rounded.
        return cells if cells.type == wanted else cells.cast(wanted, safe=False)

    def _flattened(self, column: int, cells: Any, start: int) -> Array:
        """A row for each cell. What is null, at any depth, is NaN."""
        shape = self._source.cell_shapes.get(column, ())
        order = getattr(cells.type, "permutation", None)
        stored = tuple(cells.type.shape) if order else shape
        extents = (prod(shape),) if hasattr(cells.type, "permutation") else shape
        count, size = len(cells), 1
        # Where each of `cells` belongs among all at its depth.
        places = np.arange(count)
        for extent in extents:
            cells = getattr(cells, "storage", cells)
            lengths = to_matrix([self._floats(cells.value_lengths())])[:, 0]
            present = ~np.isnan(lengths)
            if (uneven := present & (lengths != extent)).any():
                raise InputError(
                    f"{column_words(self._source.names, column)} of {self._source.label} has a "
                    f"list of {lengths[uneven][0]:.0f} in row "
                    f"{start + places[uneven][0] // size + 1:,}, where the first has {extent}; "
                    "the arrays of a stack need one shape"
                )
            places = (places[present, None] * extent + np.arange(extent)).reshape(-1)
            cells, size = cells.flatten(), size * extent
        values = np.full(count * size, np.nan, self.dtype)
        if len(places):
            values[places] = to_matrix([self._floats(cells)])[:, 0]
        if order:
            values = values.reshape(count, *stored).transpose(0, *(axis + 1 for axis in order))
        return values.reshape(count, size)


def _storage_type(kind: Any) -> Any:
    return getattr(kind, "storage_type", kind)


def _leaf(kind: Any) -> Any:
    """The type of the numbers in a column, inside any lists; None if it holds something else."""
    from pyarrow import types

    kind = _storage_type(kind)
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        return _leaf(kind.value_type)
    tests = (types.is_integer, types.is_floating, types.is_decimal, types.is_boolean, types.is_null)
    return kind if any(test(kind) for test in tests) else None


def _pandas_index(schema: Any) -> set[str]:
    with suppress(LookupError, TypeError, ValueError):
        index = json.loads(schema.metadata[b"pandas"])["index_columns"]
        return {name for name in index if isinstance(name, str)}
    return set()
