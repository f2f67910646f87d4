"""Contiguous C-ordered data, read without any library: from a file at offsets, or from a stream."""

import fcntl
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Lock
from typing import IO, Any

import numpy as np

from lacli.arrays import Array, Shape
from lacli.errors import InputError
from lacli.formats.faults import trailing, truncated
from lacli.formats.storage.base import Storage
from lacli.formats.storage.boxes import Box, grown, run_cell, shifted, views, whole
from lacli.formats.storage.elements import DType, fastest_first, place, simplified

#: Runs of this length make the cost of a system call vanish beside that of the copy.
LONG_RUN_BYTES = 32 << 10
_PIECE_BYTES = 2 << 20
_CACHE_LINE = 64


class Bytes(ABC):
    """The data of one array, wherever they lie."""

    #: Offsets have to ascend.
    sequential = False

    @abstractmethod
    def fill(self, offset: int, buffer: memoryview) -> None: ...

    def finish(self) -> None:  # noqa: B027 (a file has nothing to check)
        """Checks what can be checked only after the last read."""


def open_descriptor(path: Path, resources: ExitStack) -> int:
    """A file descriptor that is closed with `resources`."""
    descriptor = os.open(path, os.O_RDONLY)
    resources.callback(os.close, descriptor)
    return descriptor


#: macOS refuses to read 2 GiB or more in one call.
_MOST_AT_ONCE = 1 << 30


class FileBytes(Bytes):
    """A file from some offset on. Threads read it side by side, with no lock."""

    def __init__(self, label: str, descriptor: int, start: int, size: int) -> None:
        self._label, self._descriptor, self._start, self.size = label, descriptor, start, size

    def fill(self, offset: int, buffer: memoryview) -> None:
        while buffer:
            count = os.preadv(self._descriptor, [buffer[:_MOST_AT_ONCE]], self._start + offset)
            if not count:
                raise truncated(self._label, offset, self.size)
            offset += count
            buffer = buffer[count:]


def widen_pipe(stream: IO[Any]) -> None:
    """The default pipe of 64 KiB makes the writer and the reader take turns."""
    with suppress(OSError, AttributeError):  # Only a Linux pipe has this size.
        fcntl.fcntl(stream.fileno(), fcntl.F_SETPIPE_SZ, 1 << 20)


def fill_from(stream: IO[bytes], buffer: memoryview) -> int:
    """Reads until `buffer` is full or the stream ends, and returns the number of bytes."""
    filled = 0
    while filled < len(buffer):
        piece = buffer[filled : filled + _PIECE_BYTES]
        count = stream.readinto(piece)  # type: ignore[attr-defined]
        if count is None:  # The pipe was inherited in non-blocking mode.
            from select import select

            select([stream], [], [])
        elif count == 0:
            break
        else:
            filled += count
    return filled


class StreamBytes(Bytes):
    """The next `size` bytes of a pipe or of a compressed member, after which it has to end."""

    sequential = True

    def __init__(self, label: str, stream: IO[bytes], size: int) -> None:
        self._label, self._stream, self.size = label, stream, size
        self._position = 0
        self._lock = Lock()

    def fill(self, offset: int, buffer: memoryview) -> None:
        with self._lock:
            self._go_to(offset)
            self._take(buffer)

    def finish(self) -> None:
        with self._lock:
            self._go_to(self.size)
            if fill_from(self._stream, memoryview(bytearray(1))):
                raise trailing(self._label)

    def _take(self, buffer: memoryview) -> None:
        count = fill_from(self._stream, buffer)
        self._position += count
        if count < len(buffer):
            raise truncated(self._label, self._position, self.size)

    def _go_to(self, offset: int) -> None:
        if offset < self._position:
            if not self._stream.seekable():
                raise InputError(f"{self._label} can be read only once; save it to a file first")
            self._stream.seek(-self._position, os.SEEK_CUR)
            self._position = 0
        while self._position < offset:
            self._take(memoryview(bytearray(min(offset - self._position, _PIECE_BYTES))))


class Raw(Storage):
    """Reads straight into the caller's buffer if it can, else through a piece that stays cached."""

    def __init__(
        self, data: Bytes, shape: Shape, stored: DType, paths: Iterable[Path] = ()
    ) -> None:
        super().__init__(shape, stored)
        self.sequential, self.paths = data.sequential, list(paths)
        self._data = data
        self._stored = simplified(stored)

    def finish(self) -> None:
        self._data.finish()

    def read(self, box: Box, out: Array, threads: int = 1) -> None:
        if out.flags.c_contiguous and out.dtype == self._stored:
            offsets = self._run_offsets(box)
            self._fill(offsets, out.reshape(len(offsets), -1))
            return
        itemsize = self._stored.itemsize
        run = run_cell(out.shape, LONG_RUN_BYTES // itemsize)
        axes = None if self.sequential else fastest_first(out)
        cell = grown(run, out.shape, _PIECE_BYTES // itemsize, axes)
        for piece, target in views(whole(out.shape), cell, out):
            offsets = self._run_offsets(shifted(piece, box))
            length = target.size // len(offsets)
            # Rows a power of two apart would all fall into the same sets of the cache.
            padding = _CACHE_LINE // itemsize if length * itemsize % (2 * _CACHE_LINE) == 0 else 0
            rows = np.empty((len(offsets), length + padding), self._stored)[:, :length]
            self._fill(offsets, rows)
            place(target, rows.reshape(target.shape))

    def _run_offsets(self, box: Box) -> list[int]:
        """Where the contiguous runs of `box` begin, in bytes."""
        offsets = np.zeros((), np.int64)
        stride, in_run = self._stored.itemsize, True
        for side, extent in zip(box[::-1], self.shape[::-1], strict=True):
            indices = side.start if in_run else np.arange(side.start, side.stop)
            offsets = np.add.outer(indices * stride, offsets)
            in_run = in_run and side.stop - side.start == extent
            stride *= extent
        return list(offsets.reshape(-1).tolist())

    def _fill(self, offsets: list[int], rows: Array) -> None:
        for offset, row in zip(offsets, rows.view(np.uint8), strict=True):
            self._data.fill(offset, row.data)
