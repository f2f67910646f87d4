"""Columns into the bytes of a table: text or Parquet."""

import csv
import io
import re
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from lacli.arrays import Array
from lacli.errors import InputError
from lacli.formats.arrow import from_numpy, has_arrow, require_arrow
from lacli.formats.faults import cause_of
from lacli.formats.sinks import disk
from lacli.formats.table_columns import RECORD_KEY, Record, attach_record, attached_record

#: A spreadsheet runs a cell that begins so, unless it is a number or has an apostrophe before it.
_FORMULA, _NUMBER = r"^(?:[\t\r]|\s*[=+@-])", r"^\s*[-+]?[0-9.,]*(?:[0-9][eE][-+]?[0-9]+)?\s*$"
#: A thread formats so many cells at a time, but at least so many rows.
_PIECE_CELLS, _PIECE_ROWS = 1 << 16, 32
#: A row group has this size, or this much for each column, which keeps the footer small.
_GROUP_BYTES, _COLUMN_BYTES = 16 << 20, 8 << 10


class Writer(ABC):
    #: What a row takes on the disk, whatever its values.
    least_row_bytes = 0

    def __init__(self, label: str, names: Sequence[str]) -> None:
        self._label, self._names = label, names
        self._end = 0

    def begin(self, descriptor: int) -> None:
        self._descriptor = descriptor

    @abstractmethod
    def is_result(self, path: Path) -> bool: ...

    @abstractmethod
    def write(self, carried: Any, columns: Sequence[Array]) -> None:
        """`carried` is a pyarrow.Table, or None. The memory of `columns` is used again later."""

    @abstractmethod
    def finish(self, record: Record) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def _append(self, data: Array | bytes) -> None:
        disk.write_at(self._descriptor, data, self._end)
        self._end += len(data)


class TextWriter(Writer):
    def __init__(self, label: str, names: Sequence[str], delimiter: str, threads: int) -> None:
        super().__init__(label, [_guarded(name) for name in names])
        self._delimiter, self._threads = delimiter, threads
        self._pool = ThreadPoolExecutor(threads)
        is_like_comment = names[0].lstrip().startswith(("#", "%", "/", "`"))
        quoting = csv.QUOTE_ALL if is_like_comment else csv.QUOTE_MINIMAL
        self._header = self._by_python([self._names], quoting)
        self.least_row_bytes = len(names)

    def is_result(self, path: Path) -> bool:
        """By its record or, where that was lost, by the very header that it would get now."""
        with path.open("rb") as file:
            line = file.readline(1 << 20)
        if line == self._header and self._names[-1] in ("info", "failed_statement"):
            return True
        with suppress(csv.Error):
            names = next(csv.reader([line.decode(errors="replace")], delimiter=self._delimiter))
            return Record.decoded(attached_record(path), names) is not None
        return False

    def begin(self, descriptor: int) -> None:
        super().begin(descriptor)
        # The header comes last, so that a file left by a killed run is no table.
        self._end = len(self._header)
        self._uses_arrow = has_arrow()

    def write(self, carried: Any, columns: Sequence[Array]) -> None:
        texts = [] if carried is None else list(map(self._as_text, carried.columns, self._names))
        size = max(_PIECE_ROWS, _PIECE_CELLS // len(self._names))
        pending: deque[Future[Array | bytes]] = deque()
        for start in range(0, len(columns[0]), size):
            rows = slice(start, start + size)
            parts = [text[rows] for text in texts], [column[rows] for column in columns]
            pending.append(self._pool.submit(self._formatted, *parts))
            if len(pending) > 2 * self._threads:
                self._append(pending.popleft().result())
        while pending:
            self._append(pending.popleft().result())

    def finish(self, record: Record) -> None:
        disk.write_at(self._descriptor, self._header, 0)
        attach_record(self._descriptor, record.encoded(self._names))

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _formatted(self, texts: Sequence[Any], columns: Sequence[Array]) -> Array | bytes:
        cells = list(map(_exact, columns))
        if not self._uses_arrow:
            rows = zip(*(column.tolist() for column in cells), strict=True)
            return self._by_python(rows, csv.QUOTE_NONNUMERIC)
        import pyarrow as pa
        from pyarrow import csv as arrow_csv

        arrays = [*texts, *map(from_numpy, cells)]
        options = arrow_csv.WriteOptions(
            include_header=False, batch_size=len(cells[0]), delimiter=self._delimiter
        )
        table, text = pa.Table.from_arrays(arrays, [""] * len(arrays)), pa.BufferOutputStream()
        arrow_csv.write_csv(table, text, options)
        return np.frombuffer(text.getvalue(), np.uint8)

    def _by_python(self, rows: Any, quoting: Any) -> bytes:
        text = io.StringIO()
        csv.writer(text, delimiter=self._delimiter, quoting=quoting, lineterminator="\n").writerows(
            rows
        )
        return text.getvalue().encode(errors="backslashreplace")

    def _as_text(self, column: Any, name: str) -> Any:
        """A carried column, with an apostrophe before what a spreadsheet would run."""
        import pyarrow as pa

        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            return column
        try:
            column = column if column.type == pa.string() else column.cast(pa.string())
        except pa.ArrowException as error:
            raise InputError(
                f"{self._label} cannot hold the carried column {name} ({cause_of(error)}); "
                "write to .parquet, or leave it out of --carry"
            ) from None
        return pa.chunked_array(list(map(_guarded_column, column.chunks)), pa.string())


def _exact(column: Array) -> Array:
    """The shortest digits of a float32 would read back as another float64."""
    if column.dtype.kind in "UO":
        return np.array([_guarded(cell) for cell in column.tolist()], object)
    return column.astype({"f": np.float64, "b": np.uint8}.get(column.dtype.kind, column.dtype))


def _guarded(cell: str) -> str:
    return f"'{cell}" if re.match(_FORMULA, cell) and not re.match(_NUMBER, cell) else cell


def _guarded_column(cells: Any) -> Any:
    # First bytes clear most columns, in a tenth of the time.
    _, offsets, data = cells.buffers()
    if not len(cells) or not data:
        return cells
    starts = np.frombuffer(offsets, np.int32, len(cells), 4 * cells.offset)
    if not np.isin(np.frombuffer(data, np.uint8).take(starts, mode="clip"), _FIRST_BYTES).any():
        return cells
    from pyarrow import compute

    is_formula, is_number = (compute.match_substring_regex(cells, x) for x in (_FORMULA, _NUMBER))
    marked = compute.replace_substring_regex(cells, r"(?s)^(.)", r"'\1", max_replacements=1)
    return compute.if_else(compute.and_not(is_formula, is_number), marked, cells)


_FIRST_BYTES = np.frombuffer(b"=+@- \t\r\n\f", np.uint8)


class ParquetWriter(Writer):
    def __init__(self, label: str, names: Sequence[str]) -> None:
        super().__init__(label, names)
        require_arrow(f"{label} is to be Parquet")
        #: PyArrow writes here, so that a failure of the disk is ours to report.
        self._unwritten = _Collected()
        self._writer: Any = None
        #: An interrupt does not wait for a row group, and PyArrow crashes if it is closed in one.
        self._busy = Lock()
        self._tables: list[Any] = []
        self._held = 0

    def is_result(self, path: Path) -> bool:
        import pyarrow as pa
        from pyarrow.parquet import read_metadata

        with suppress(pa.ArrowException, OSError), pa.OSFile(bytes(path)) as file:
            return RECORD_KEY.encode() in (read_metadata(file).metadata or {})
        return False

    def write(self, carried: Any, columns: Sequence[Array]) -> None:
        import pyarrow as pa
        from pyarrow import parquet

        arrays = [] if carried is None else list(carried.columns)
        arrays += [from_numpy(_own(column)) for column in columns]
        table = pa.Table.from_arrays(arrays, self._names)
        if self._writer is None:
            # Computed numbers never repeat, and a search for repeats takes most of the time.
            repeating = [f.name for f in table.schema if not pa.types.is_floating(f.type)]
            self._writer = parquet.ParquetWriter(
                self._unwritten,
                table.schema,
                use_dictionary=repeating,
                write_statistics=repeating,
                write_page_checksum=True,
            )
        self._tables.append(table)
        self._held += sum(column.nbytes for column in columns)
        if self._held >= max(_GROUP_BYTES, _COLUMN_BYTES * len(arrays)):
            self._write_group()

    def finish(self, record: Record) -> None:
        self._write_group()
        self._writer.add_key_value_metadata({RECORD_KEY: record.encoded(self._names)})
        self._writer.close()
        self._flush()

    def close(self) -> None:
        if self._writer is not None and self._busy.acquire(blocking=False):
            try:
                self._writer.close()
            finally:
                self._busy.release()

    def _write_group(self) -> None:
        import pyarrow as pa

        if self._held:
            with self._busy:
                self._writer.write_table(pa.concat_tables(self._tables))
        self._tables, self._held = [], 0
        self._flush()

    def _flush(self) -> None:
        while self._unwritten.pieces:
            self._append(self._unwritten.pieces.popleft())


def _own(column: Array) -> Array:
    return column.astype(np.uint8) if column.dtype.kind == "b" else column.copy()


class _Collected(io.RawIOBase):
    def __init__(self) -> None:
        self.pieces: deque[bytes] = deque()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.pieces.append(bytes(data))
        return len(data)
