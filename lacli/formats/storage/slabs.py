"""Serves an array in the order of its matrices, in linear time and bounded memory.

A slab is the shortest stretch of the array, in that order, that is made of whole chunks (or, in
contiguous storage, of long runs). A read takes the slabs that it covers straight from storage. A
slab that it covers in part is kept for the next reads: in memory if it is small, and otherwise
rearranged in a temporary file. So no chunk is decoded twice.
"""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from threading import Event, Lock

import numpy as np

from lacli.arrays import Array, Shape
from lacli.errors import MachineError
from lacli.formats.storage.base import Storage
from lacli.formats.storage.boxes import (
    Box,
    Slabs,
    cell_of,
    cells,
    extents,
    flat_boxes,
    flat_views,
    grown,
    inverse,
    relative,
    run_cell,
    shifted,
    views,
    whole,
)
from lacli.formats.storage.elements import place
from lacli.formats.storage.raw import LONG_RUN_BYTES, FileBytes, Raw

#: The largest slab that is kept in memory.
SLAB_BYTES = 48 << 20
#: A temporary file is written, and read back, in pieces of this size.
TILE_BYTES = 16 << 20
#: Below this length, runs cost more system calls than a temporary file does.
SHORT_RUN_BYTES = 1 << 10
#: Threads that read neighbouring blocks need several slabs at once: as many as fit, within these.
_FEWEST_KEPT, _MOST_KEPT = 2, 32


class SlabReader:
    """Reads `storage.transpose(permutation)` as a flat array. As thread-safe as the storage."""

    def __init__(self, storage: Storage, permutation: Shape, cancelled: Event) -> None:
        self.storage, self.permutation, self.cancelled = storage, permutation, cancelled
        self.shape = tuple(storage.shape[axis] for axis in permutation)
        self._stored_permutation = inverse(permutation)
        self.grain = self._choose_grain()
        self._slabs = Slabs(self.shape, self.grain)
        self._slab_bytes = self._slabs.size * storage.dtype.itemsize
        self._kept: dict[int, _Slab] = {}
        self._lock = Lock()

    @property
    def alignment(self) -> int:
        """The elements of a slab; 1 if blocks of that size would cost more than keeping it does."""
        return self._slabs.size if self._slab_bytes <= TILE_BYTES else 1

    def read(self, start: int, out: Array, threads: int) -> None:
        """Fills the one-axis `out` with the elements from `start` on."""
        position, stop = start, start + out.size
        while position < stop:
            first, last = self._slabs.around(position)
            if position == first and last <= stop:
                end = stop if stop == prod(self.shape) else self._slabs.around(stop)[0]
                self.read_through(position, out[position - start : end - start], threads)
            else:
                end = min(stop, last)
                part = out[position - start : end - start]
                self._slab(first, last, part.size).read(self, position - first, part, threads)
            position = end

    def read_through(self, start: int, out: Array, threads: int) -> None:
        """As `read`, but keeps nothing."""
        for box, target in flat_views(self.shape, start, out):
            self.read_box(box, target, threads)

    def read_box(self, box: Box, out: Array, threads: int) -> None:
        if self.cancelled.is_set():
            raise MachineError("the read was cancelled")
        stored = tuple(box[axis] for axis in self._stored_permutation)
        self.storage.read(stored, out.transpose(self._stored_permutation), threads)

    def drop(self) -> None:
        """Frees the slabs that are kept."""
        self._kept = {}

    def _choose_grain(self) -> Shape:
        """The cell, in the axes of the stack, that has to be read whole."""
        storage, rank = self.storage, len(self.shape)
        if storage.chunks is not None:
            return tuple(min(storage.chunks[a], storage.shape[a]) or 1 for a in self.permutation)
        # Leading axes that are in the file's order can be cut anywhere.
        ordered = next((axis for axis in range(rank) if self.permutation[axis] != axis), rank)
        if storage.sequential or ordered == rank:
            return (1,) * ordered + tuple(extent or 1 for extent in self.shape[ordered:])
        itemsize = storage.dtype.itemsize

        def runs_of(length: int) -> Shape:
            cell = run_cell(storage.shape, length // itemsize)
            return (1,) * ordered + tuple(cell[axis] for axis in self.permutation[ordered:])

        length = LONG_RUN_BYTES
        while length >= SHORT_RUN_BYTES:
            limit = TILE_BYTES if length > SHORT_RUN_BYTES else SLAB_BYTES
            if Slabs(self.shape, runs_of(length)).size * itemsize <= limit:
                return runs_of(length)
            length //= 2
        return runs_of(LONG_RUN_BYTES)

    def _slab(self, first: int, last: int, taken: int) -> "_Slab":
        """The slab from `first` to `last`, which is kept until all its elements are taken."""
        with self._lock:
            slab = self._kept.pop(first, None) or _Slab(first, last)
            slab.untaken -= taken
            if slab.untaken > 0:
                self._kept[first] = slab
            if len(self._kept) > min(max(SLAB_BYTES // self._slab_bytes, _FEWEST_KEPT), _MOST_KEPT):
                del self._kept[next(iter(self._kept))]
        return slab


class _Slab:
    """Loaded by the first thread that needs it, while the others wait."""

    def __init__(self, first: int, last: int) -> None:
        self._first, self._last = first, last
        self.untaken = last - first
        self._content: Array | SlabReader | None = None
        self._lock = Lock()

    def read(self, reader: SlabReader, start: int, out: Array, threads: int) -> None:
        with self._lock:
            if self._content is None:
                self._content = self._load(reader, threads)
        if isinstance(self._content, SlabReader):
            self._content.read(start, out, threads)
        else:
            place(out, self._content[start : start + out.size])

    def _load(self, reader: SlabReader, threads: int) -> "Array | SlabReader":
        size, dtype = self._last - self._first, reader.storage.dtype
        if size * dtype.itemsize <= SLAB_BYTES:
            values = np.empty(size, dtype)
            reader.read_through(self._first, values, threads)
            return values
        (box,) = flat_boxes(reader.shape, self._first, self._last)
        return SlabReader(_Spool(reader, box, threads), tuple(range(len(box))), reader.cancelled)


class _Spool(Storage):
    """A slab in a temporary file: the two passes of a transposition out of core.

    It is written in tiles that suit the storage. Each tile has the axis order of the stack, so a
    stretch of the stack is one run in every tile.
    """

    def __init__(self, reader: SlabReader, slab: Box, threads: int) -> None:
        import tempfile

        shape, dtype = extents(slab), reader.storage.dtype
        size = max(1, TILE_BYTES // dtype.itemsize)
        super().__init__(shape, dtype, run_cell(shape, size))
        stored_permutation = inverse(reader.permutation)
        if reader.storage.sequential:
            self._tile = grown((1,) * len(shape), shape, size, stored_permutation[::-1])
        else:
            self._tile = grown(reader.grain, shape, size)
        self._tiles: dict[Shape, Raw] = {}
        with spooling():
            self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the slab)
        weakref.finalize(self, self._file.close)
        for tile in self._tiles_as_stored(stored_permutation):
            values = np.empty(extents(tile), dtype)
            reader.read_box(shifted(tile, slab), values, threads)
            data = FileBytes("a temporary file", self._file.fileno(), self._file.tell(), 0)
            self._tiles[tuple(side.start for side in tile)] = Raw(data, values.shape, dtype)
            with spooling():
                self._file.write(values.reshape(-1).view(np.uint8).data)
                self._file.flush()

    def _tiles_as_stored(self, stored_permutation: Shape) -> Iterator[Box]:
        shape = tuple(self.shape[axis] for axis in stored_permutation)
        permutation = inverse(stored_permutation)
        for tile in cells(whole(shape), tuple(self._tile[axis] for axis in stored_permutation)):
            yield tuple(tile[axis] for axis in permutation)

    def read(self, box: Box, out: Array, threads: int = 1) -> None:
        for piece, target in views(box, self._tile, out):
            tile = cell_of(piece, self._tile)
            raw = self._tiles[tuple(side.start for side in tile)]
            raw.read(relative(piece, tile), target)


@contextmanager
def spooling() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MachineError(
            f"this input's layout is rearranged in a temporary file, which failed: "
            f"{error.strerror}; point TMPDIR at a folder with room for the array"
        ) from None
