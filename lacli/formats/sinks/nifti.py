"""NIfTI: one array as an image, or several as a folder of them.

Items arrive with the last axis fastest, and an image has the first axis fastest. So each array
waits until it is whole, in memory or in a temporary file beside the output.
"""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from math import prod
from pathlib import Path
from threading import Event

import numpy as np

from lacli.arrays import CODE_ARRAYS, MASKED, Array
from lacli.errors import InputError
from lacli.formats.faults import reading
from lacli.formats.labels import Grid
from lacli.formats.nifti import SUFFIXES, Codes, Record, is_untouched, require_libraries
from lacli.formats.provenance import ATTRIBUTES_FILE
from lacli.formats.sinks import disk
from lacli.formats.sinks.base import Contents, Sink
from lacli.formats.sinks.nifti_header import header_bytes, place_array
from lacli.formats.sinks.npy import is_result_folder, listed_arrays, single_array
from lacli.formats.sinks.staging import Destination, StagedFile, StagedFolder
from lacli.formats.sources.nifti import Image
from lacli.formats.storage.boxes import flat_views, inverse
from lacli.formats.storage.elements import place
from lacli.formats.storage.raw import FileBytes, Raw
from lacli.formats.storage.slabs import SlabReader

_PIECE_BYTES = 1 << 20
#: Of all the arrays that wait in memory.
_MEMORY_BYTES = 32 << 20
#: Each image that is being turned holds a slab in memory.
_MOST_AT_ONCE = 4


class _Gzip:
    """One gzip stream, made piece by piece, without a time stamp."""

    def __init__(self) -> None:
        from isal import isal_zlib

        self._compressor = isal_zlib.compressobj(1, wbits=16 + isal_zlib.MAX_WBITS)

    def add(self, data: Array | bytes) -> bytes:
        return self._compressor.compress(disk.as_bytes(data))

    def end(self) -> bytes:
        return self._compressor.flush()

    def of(self, pieces: Iterable[Array | bytes]) -> Iterator[bytes]:
        yield from map(self.add, pieces)
        yield self.end()


class _InMemory:
    """A small array, which is turned block by block while the next ones are computed."""

    def __init__(self, record: Record) -> None:
        shape, order = record.placement.shape, record.placement.file_order
        self._stored = np.empty([shape[axis] for axis in order], record.dtype)
        self._array = self._stored.transpose(inverse(order))

    def put(self, start: int, entries: Array) -> None:
        for box, values in flat_views(self._array.shape, start, entries):
            place(self._array[box] if box else self._array, values)

    def turned(self) -> Iterator[Array]:
        entries, step = self._stored.reshape(-1), _PIECE_BYTES // self._stored.itemsize
        return (entries[start : start + step] for start in range(0, len(entries), step))


class _InFile:
    """A large array, which waits in the order of its items."""

    def __init__(self, record: Record, descriptor: int, cancelled: Event) -> None:
        self._descriptor, self._dtype = descriptor, record.dtype
        self._size = prod(record.placement.shape)
        disk.reserve(descriptor, nbytes := self._size * record.dtype.itemsize)
        data = FileBytes("a temporary file", descriptor, 0, nbytes)
        storage = Raw(data, record.placement.shape, record.dtype)
        self._reader = SlabReader(storage, record.placement.file_order, cancelled)

    def put(self, start: int, entries: Array) -> None:
        disk.write_at(self._descriptor, entries, start * self._dtype.itemsize)

    def turned(self) -> Iterator[Array]:
        buffer = np.empty(_PIECE_BYTES // self._dtype.itemsize, self._dtype)
        for start in range(0, self._size, len(buffer)):
            self._reader.read(start, piece := buffer[: self._size - start], 1)
            yield piece


class _Images(Sink):
    def __init__(self, label: str, contents: Contents) -> None:
        super().__init__(label, contents)
        require_libraries(label)
        self._waiting: dict[str, _InMemory | _InFile] = {}
        self._cancelled = Event()

    def _add(self, name: str, folder: Path) -> None:
        record = self._record(name)
        if self.contents.nbytes(*self._waiting, name) <= _MEMORY_BYTES:
            self._waiting[name] = _InMemory(record)
        else:
            file = self.enter_context(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
            self._waiting[name] = _InFile(record, file.fileno(), self._cancelled)

    def _write(self, start: int, arrays: Mapping[str, Array]) -> None:
        for name, waiting in self._waiting.items():
            if (items := arrays.get(name)) is None:
                continue
            if self.contents.masked and name in self.contents.arrays and name not in CODE_ARRAYS:
                kept = (arrays["info"] != MASKED).reshape(-1, *[1] * (items.ndim - 1))
                items = np.where(kept, items, np.zeros((), items.dtype))
            waiting.put(start * prod(items.shape[1:]), items.reshape(-1))

    def _batch_of(self, name: str) -> tuple[Grid | None, int]:
        """Where an array's voxels lie, and how many batch axes a reduction has left it."""
        contents = self.contents
        if name in contents.arrays:
            return contents.labels.grid, len(contents.batch)
        kept = contents.kept_axes.get(name, ())
        return contents.labels.arranged(kept).grid if kept else None, len(kept)

    def _record(self, name: str) -> Record:
        contents = self.contents
        placement = place_array(self.label, contents.shape(name), *self._batch_of(name))
        return Record(name, placement, contents.every_array[name].dtype)

    def _save(self, record: Record, descriptor: int, *, gzipped: bool) -> None:
        pieces: Iterable[Array | bytes] = self._pieces(record)
        offset = 0
        for piece in map(disk.as_bytes, _Gzip().of(pieces) if gzipped else pieces):
            disk.write_at(descriptor, np.asarray(piece), offset)
            offset += len(piece)

    def _pieces(self, record: Record) -> Iterator[Array | bytes]:
        """The image, in the order of its file. A piece is valid until the next is taken."""
        yield header_bytes(record, *self._batch_of(record.name))
        for piece in self._waiting[record.name].turned():
            if self._cancelled.is_set():
                return
            yield piece


class NiftiSink(_Images):
    """The codes go into the header, so that a 0 of the mask can be told from a computed one."""

    def __init__(self, destination: Destination, contents: Contents, threads: int) -> None:
        super().__init__(destination.label, contents)
        self._name = single_array(contents, self.label, ".h5, or a folder with --format nifti")
        self._codes = {
            name: (_Gzip(), bytearray())
            for name in CODE_ARRAYS
            if name in contents.arrays and name != self._name
        }
        with self._opening():
            self._staged = self.enter_context(StagedFile(destination, _is_result))
            disk.check_room(self._staged.path, 2 * contents.nbytes(self._name), self.label)
            self._add(self._name, self._staged.path.parent)

    def _write(self, start: int, arrays: Mapping[str, Array]) -> None:
        super()._write(start, arrays)
        for name, (gzip, packed) in self._codes.items():
            if name in arrays:
                packed += gzip.add(arrays[name])

    def _commit(self) -> None:
        contents = self.contents
        codes = {
            name: Codes(
                contents.shape(name), contents.arrays[name].dtype, bytes(packed) + gzip.end()
            )
            for name, (gzip, packed) in self._codes.items()
        }
        record = replace(self._record(self._name), attributes=contents.attributes, codes=codes)
        self._save(record, self._staged.descriptor, gzipped=self.label.lower().endswith(".gz"))
        self._staged.publish()


class NiftiFolderSink(_Images):
    def __init__(self, destination: Destination, contents: Contents, threads: int) -> None:
        super().__init__(destination.label, contents)
        self._threads = min(threads, _MOST_AT_ONCE)
        with self._opening():
            staged = StagedFolder(destination, is_result_folder, self._members)
            self._staged = self.enter_context(staged)
            disk.check_room(staged.path, 2 * contents.nbytes(), self.label)
            for name in contents.every_array:
                self._add(name, staged.path.parent)

    def _members(self, folder: Path) -> set[str]:
        listed = listed_arrays(folder)
        names = {name + SUFFIXES[0] for name in listed or self.contents.every_array}
        return names | {ATTRIBUTES_FILE} if listed else names

    def _commit(self) -> None:
        with ThreadPoolExecutor(self._threads) as pool:
            try:
                list(pool.map(self._save_member, self._waiting))
            finally:
                self._cancelled.set()
        if self.contents.provenance:
            text = self.contents.json(arrays=list(self.contents.every_array))
            (self._staged.path / ATTRIBUTES_FILE).write_text(text)
        self._staged.publish()

    def _save_member(self, name: str) -> None:
        path = self._staged.path / (name + SUFFIXES[0])
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        try:
            self._save(self._record(name), descriptor, gzipped=True)
        finally:
            os.close(descriptor)  # where NFS reports a full quota


def _is_result(path: Path) -> bool:
    with suppress(InputError), reading(path.name):
        image = Image(path.name, path)
        return bool(image.record and image.record.attributes) and is_untouched(image.header)
    return False
