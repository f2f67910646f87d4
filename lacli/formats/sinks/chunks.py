"""Compressed HDF5 datasets: how a stack is cut into chunks, and how those are written."""

from concurrent.futures import ThreadPoolExecutor
from math import prod
from typing import Any

import h5py
import numpy as np

from lacli.arrays import Array, Item, Shape
from lacli.errors import InputError
from lacli.formats.sinks.base import Compression
from lacli.formats.storage.boxes import Slabs, even_cell, flat_views, views, whole
from lacli.formats.storage.hdf5_filters import GZIP_LEVEL, encode
from lacli.formats.storage.hdf5_raw_chunks import write_chunk

#: HDF5's default chunk cache holds one such chunk, so any reader gets single matrices quickly.
_CHUNK_BYTES = 1 << 20


class ChunkWriter:
    """Takes the items of each dataset in order, and writes each chunk once, when it is full."""

    def __init__(
        self, compress: Compression, batch: Shape, items: dict[str, Item], threads: int
    ) -> None:
        self._filters, self._gzip = _filters(compress), compress == "gzip"
        # One cell of the batch for all arrays, so that they all end a chunk at the same matrices.
        self._cell = even_cell(batch, _CHUNK_BYTES // max(item.nbytes for item in items.values()))
        self._batch, self._slabs = batch, Slabs(batch, self._cell)
        self._pool = ThreadPoolExecutor(threads)
        self._waiting: dict[h5py.Dataset, list[Array]] = {}

    def keywords(self, item: Item) -> dict[str, Any]:
        """How h5py is to create the dataset. One that is empty or has no axes cannot be chunked."""
        size = _CHUNK_BYTES // item.dtype.itemsize
        chunk = self._cell + even_cell(item.shape, size) if item.nbytes else ()
        return {"chunks": chunk, "shuffle": True, **self._filters} if chunk else {}

    def boundary(self, position: int) -> int:
        """Where the chunks that hold the item at this flat position begin."""
        return self._slabs.around(position)[0]

    def write(self, dataset: h5py.Dataset, start: int, items: Array) -> None:
        first, stop = self.boundary(start), self.boundary(start + len(items))
        if stop > first:
            if waiting := self._waiting.pop(dataset, None):
                items = np.concatenate([*waiting, items])
                waiting.clear()
            self._store(dataset, first, np.ascontiguousarray(items[: stop - first]))
            items = items[stop - first :]
        if len(items):
            self._waiting.setdefault(dataset, []).append(items.copy())

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _store(self, dataset: h5py.Dataset, first: int, items: Array) -> None:
        cell = dataset.chunks
        chunks = [
            chunk
            for box, values in flat_views(self._batch, first, items)
            for chunk in views(box + whole(items.shape[1:]), cell, values)
        ]
        if self._gzip:
            encoded = self._pool.map(lambda chunk: encode(chunk[1].ravel(), prod(cell)), chunks)
            for (box, _), data in zip(chunks, encoded, strict=True):
                write_chunk(dataset, [side.start for side in box], data)
        else:
            for box, values in chunks:
                dataset[box] = values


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
