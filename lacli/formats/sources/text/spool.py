"""The numbers of a text, kept in a temporary file once they outgrow a few megabytes.

Text says neither how many rows it has nor whether the last is sound. So it is read once, before any
work, and a pipe or a compressed file then serves as well as a plain one.
"""

import tempfile
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from lacli.arrays import Array
from lacli.formats.sources.streams import keeping
from lacli.formats.storage.elements import DType

_IN_MEMORY_BYTES = 2 << 20
#: Linux takes longer to find the pages for one large write than for several of this size.
_WRITE_BYTES = 256 << 10


class _Piece(NamedTuple):
    rows: range
    dtype: DType
    #: Where the numbers lie, and the carried columns.
    offset: int
    carried: range


class Spool:
    def __init__(self, label: str, width: int, carried: int, resources: ExitStack) -> None:
        self._label, self._width, self._carried = label, width, carried
        self._file = resources.enter_context(tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES))  # noqa: SIM115
        self._pieces: list[_Piece] = []
        self._lock = Lock()
        self.count = 0
        self.dtype: DType = np.dtype(np.float64)

    def add(self, values: Array, carried: Sequence[Any]) -> None:
        if not len(values):
            return
        numbers = self._append(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)
        texts = range(0)
        if carried:
            import pyarrow as pa

            batch = pa.RecordBatch.from_arrays(carried, schema=self._schema())
            texts = self._append(memoryview(batch.serialize()))
        rows = range(self.count, self.count + len(values))
        self._pieces.append(_Piece(rows, values.dtype, numbers.start, texts))
        self.count, self.dtype = rows.stop, np.result_type(self.dtype, values.dtype)

    def numbers(self, start: int, stop: int, columns: slice) -> Array:
        out = np.empty((stop - start, len(range(self._width)[columns])), self.dtype)
        step = max(1, _IN_MEMORY_BYTES // (8 * self._width or 1))
        for piece, rows in self._overlaps(start, stop):
            for first in range(rows.start, rows.stop, step):
                target = out[first - start : min(first + step, rows.stop) - start]
                is_direct = piece.dtype == out.dtype and out.shape[1] == self._width
                part = target if is_direct else np.empty((len(target), self._width), piece.dtype)
                self._fill(piece.offset + (first - piece.rows.start) * part[0].nbytes, part)
                if not is_direct:
                    target[...] = part[:, columns]
        return out

    def carried(self, start: int, stop: int) -> Any:
        import pyarrow as pa

        batches = []
        for piece, rows in self._overlaps(start, stop):
            self._fill(piece.carried.start, data := np.empty(len(piece.carried), np.uint8))
            batch = pa.ipc.read_record_batch(pa.py_buffer(data), self._schema())
            batches.append(batch.slice(rows.start - piece.rows.start, len(rows)))
        return pa.Table.from_batches(batches, self._schema())

    def _schema(self) -> Any:
        import pyarrow as pa

        return pa.schema([(str(column), pa.string()) for column in range(self._carried)])

    def _overlaps(self, start: int, stop: int) -> Iterator[tuple[_Piece, range]]:
        place = bisect_right(self._pieces, start, key=lambda piece: piece.rows.stop)
        while start < stop:
            piece = self._pieces[place]
            yield piece, (rows := range(start, min(stop, piece.rows.stop)))
            start, place = rows.stop, place + 1

    def _append(self, data: memoryview) -> range:
        with keeping(self._label):
            start = self._file.tell()
            for offset in range(0, len(data), _WRITE_BYTES):
                self._file.write(data[offset : offset + _WRITE_BYTES])
            self._file.flush()
        return range(start, start + len(data))

    def _fill(self, offset: int, array: Array) -> None:
        with self._lock, keeping(self._label):
            self._file.seek(offset)
            self._file.readinto(array.reshape(-1).view(np.uint8).data)
