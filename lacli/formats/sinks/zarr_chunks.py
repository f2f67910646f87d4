"""How the arrays of a Zarr output are cut into chunks, and how those are written."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from zarr import AsyncArray
from zarr.api.asynchronous import create_array
from zarr.codecs import GzipCodec, ZstdCodec
from zarr.storage import LocalStore, MemoryStore, StorePath

from lacli.arrays import Array, Item, Shape
from lacli.formats.sinks import disk
from lacli.formats.sinks.base import Compression
from lacli.formats.storage.boxes import Box, Slabs, even_cell, flat_views, views, whole
from lacli.formats.storage.zarr_library import Runner

#: Each chunk is a file, and costs the library about as much as copying a megabyte does.
CHUNK_BYTES = 4 << 20


class Chunking(NamedTuple):
    """All arrays have the same chunks along the batch, as xarray and Dask like them to."""

    batch: Shape
    cell: Shape
    compress: Compression | None

    @classmethod
    def of(
        cls, batch: Shape, items: Mapping[str, Item], compress: Compression | None
    ) -> "Chunking":
        return cls(batch, _cell(batch, max(item.nbytes for item in items.values())), compress)

    def chunks(self, item: Item, *, batched: bool = True) -> Shape:
        return self.cell * batched + _cell(item.shape, item.dtype.itemsize)

    async def describe(
        self, store: Any, name: str, item: Item, *, batched: bool = True, **more: Any
    ) -> Any:
        """Makes the metadata of an array in `store`."""
        kind = item.dtype.kind
        codecs = {"gzip": GzipCodec(level=1), "zstd": ZstdCodec(level=1, checksum=True)}
        return await create_array(
            store,
            name=name,
            shape=self.batch * batched + item.shape,
            dtype=str if kind == "O" else item.dtype,
            chunks=self.chunks(item, batched=batched),
            compressors=codecs[self.compress] if self.compress else None,
            # If a chunk gets lost, other programs read a failure there.
            fill_value={"f": np.nan, "c": complex(np.nan, np.nan), "i": -1}.get(kind),
            # The default, a slash, would take a folder for each axis of each chunk.
            chunk_key_encoding={"name": "default", "separator": "."},
            **more,
        )


def _cell(shape: Shape, element_bytes: int) -> Shape:
    return even_cell(tuple(n or 1 for n in shape), max(1, CHUNK_BYTES // max(1, element_bytes)))


def write_file(path: Path, data: Array | bytes, *, sync: bool = False) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
    try:
        disk.write_at(descriptor, data, 0)
        if sync:
            disk.barrier(descriptor)
    finally:
        os.close(descriptor)  # where NFS reports a full quota


class _Files(LocalStore):
    """Unlike its base, it makes no folders: once the store has been moved, a late write fails."""

    #: Where a chunk is written and synced before it gets its name, if others may write it too.
    scratch: Path | None = None

    async def get(self, key: str, prototype: Any = None, byte_range: Any = None) -> None:
        """A chunk is written whole, so nothing of an earlier attempt counts."""

    async def set(self, key: str, value: Any) -> None:
        if self.scratch is None:
            write_file(self.root / key, value.as_numpy_array())
            return
        path = self.scratch / f"{os.urandom(8).hex()}.chunk"
        try:
            write_file(path, value.as_numpy_array(), sync=True)
            path.replace(self.root / key)
        finally:
            with suppress(OSError):
                path.unlink()


class ChunkWriter:
    """Takes the items of each array in order, and writes each chunk once, when it is full."""

    def __init__(
        self, folder: Path, chunking: Chunking, threads: int, scratch: Path | None = None
    ) -> None:
        """`folder` has one for each array. With `scratch`, each chunk appears whole and synced."""
        self.runner, self._chunking = Runner(threads), chunking
        self._files = _Files(folder)
        self._files.scratch = scratch
        self._slabs = Slabs(tuple(n or 1 for n in chunking.batch), chunking.cell)
        self._arrays: dict[str, Any] = {}
        self._waiting: dict[str, list[Array]] = {}

    def boundary(self, position: int) -> int:
        """Where the chunks that hold the item at this flat position begin."""
        return self._slabs.around(position)[0]

    def write(self, name: str, start: int, items: Array) -> None:
        first, stop = self.boundary(start), self.boundary(start + len(items))
        if stop > first and first < start:
            rest = self._slabs.around(first)[1] - start
            self._store(name, first, np.concatenate([*self._waiting.pop(name), items[:rest]]))
            start, items = start + rest, items[rest:]
        if stop > start:
            self._store(name, start, items[: stop - start])
            items = items[stop - start :]
        if len(items):
            self._waiting.setdefault(name, []).append(items.copy())

    def write_whole(self, name: str, values: Array) -> None:
        """An array that has no item for each place in the batch."""
        array = self._array(name, Item(values.shape, values.dtype), batched=False)
        self._set(array, [(whole(values.shape), values)])

    def close(self) -> None:
        self.runner.close()

    def _store(self, name: str, first: int, items: Array) -> None:
        array = self._array(name, Item(items.shape[1:], items.dtype), batched=True)
        boxes = flat_views(self._chunking.batch, first, items)
        self._set(array, [(box + whole(items.shape[1:]), values) for box, values in boxes])

    def _set(self, array: Any, parts: list[tuple[Box, Array]]) -> None:
        """Chunk by chunk, since the library copies all that is not exactly one."""
        chunks = [x for box, part in parts if part.size for x in views(box, array.chunks, part)]
        self.runner.map(lambda chunk: array.setitem(*chunk), chunks)

    def _array(self, name: str, item: Item, *, batched: bool) -> Any:
        if name not in self._arrays:
            described = self.runner.run(
                lambda: self._chunking.describe(MemoryStore(), name, item, batched=batched)
            )
            place = StorePath(self._files, name)
            config: Any = {"write_empty_chunks": True}  # So a chunk that is absent is a loss.
            self._arrays[name] = AsyncArray(described.metadata, place, config)
        return self._arrays[name]
