"""Compressed HDF5 datasets: how a stack is cut into chunks, and how those are written."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import h5py
import numpy as np

from lacli.arrays import Array, Item, Shape
from lacli.errors import InputError
from lacli.formats.sinks.base import Compression
from lacli.formats.sinks.grid import Grid
from lacli.formats.storage.hdf5_filters import GZIP_LEVEL, encode

#: HDF5's default chunk cache holds one such chunk, so any reader gets single matrices quickly.
_CHUNK_BYTES = 1 << 20

_Chunk = tuple[tuple[slice, ...], Array]


class Chunking:
    """What the compressed datasets of one file share."""

    def __init__(
        self, compress: Compression, batch: Shape, items: dict[str, Item], threads: int
    ) -> None:
        self._filters = _filters(compress)
        #: One grid for all arrays, so that they all end a chunk at the same matrices.
        self.grid = Grid(batch, _CHUNK_BYTES // max(item.nbytes for item in items.values()))
        self.pool = ThreadPoolExecutor(threads)

    def keywords(self, item: Item) -> dict[str, Any]:
        """How h5py is to create the dataset. One that is empty or has no axes cannot be chunked."""
        chunk = self.grid.box + _pieces(item).box if item.nbytes else ()
        return {"chunks": chunk, "shuffle": True, **self._filters} if chunk else {}

    def close(self) -> None:
        self.pool.shutdown(wait=False, cancel_futures=True)


class ChunkWriter:
    """Takes the items of a dataset in order, and writes each chunk once, when it is full."""

    def __init__(self, dataset: h5py.Dataset, item: Item, chunking: Chunking) -> None:
        self._dataset, self._pool = dataset, chunking.pool
        self._batch, self._pieces = chunking.grid, _pieces(item)
        self._gzip = dataset.compression == "gzip"
        self._waiting: list[Array] = []

    def __call__(self, start: int, items: Array) -> None:
        first, stop = self._batch.floor(start), self._batch.floor(start + len(items))
        if stop > first:
            if self._waiting:
                items = np.concatenate([*self._waiting, items])
                self._waiting.clear()
            self._store(list(self._chunks(first, items[: stop - first])))
            items = items[stop - first :]
        if len(items):
            self._waiting.append(items.copy())

    def _chunks(self, first: int, items: Array) -> Iterator[_Chunk]:
        """The place of each chunk in the dataset, and its values in flat order."""
        flat = np.ascontiguousarray(items).reshape(len(items), -1)
        for start, stop in self._batch.runs(first, first + len(items)):
            for low, high in self._pieces.runs(0, flat.shape[1]):
                region = self._batch.region(start) + self._pieces.region(low)
                yield region, flat[start - first : stop - first, low:high].reshape(-1)

    def _store(self, chunks: list[_Chunk]) -> None:
        if self._gzip:
            cells = self._batch.cells * self._pieces.cells
            encoded = self._pool.map(lambda chunk: encode(chunk[1], cells), chunks)
            for (region, _), data in zip(chunks, encoded, strict=True):
                self._dataset.id.write_direct_chunk([span.start for span in region], data)
        else:
            for region, values in chunks:
                self._dataset[region] = values.reshape([span.stop - span.start for span in region])


def _pieces(item: Item) -> Grid:
    """A single box, unless one matrix alone is larger than a chunk should be."""
    return Grid(item.shape, _CHUNK_BYTES // item.dtype.itemsize)


def _filters(compress: Compression) -> dict[str, Any]:
    if compress == "gzip":
        return {"compression": "gzip", "compression_opts": GZIP_LEVEL}
    try:
        import hdf5plugin
    except ImportError:
        raise InputError(
            "--compress zstd needs hdf5plugin: install lacli with its extra `formats`, "
            "or give --compress gzip"
        ) from None
    return dict(hdf5plugin.Zstd())
