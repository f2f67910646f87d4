"""Chunked HDF5 datasets: read on all cores where lacli knows their filters, else by h5py."""

import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from math import prod

import h5py
import numpy as np

from lacli.arrays import Array
from lacli.errors import InputError
from lacli.formats.faults import check_fits
from lacli.formats.storage.base import Storage
from lacli.formats.storage.boxes import Box, cell_of, extents, grown, inverse, relative, views
from lacli.formats.storage.elements import fastest_first, place, simplified
from lacli.formats.storage.hdf5 import H5pyStorage
from lacli.formats.storage.hdf5_filters import can_decode, decode
from lacli.formats.storage.hdf5_raw_chunks import read_chunk

#: Below this, a chunk is decoded sooner than Python can hand it to a thread.
SMALLEST_CHUNK_BYTES = 8 << 10
_GROUP_BYTES = 16 << 20
#: Chunks that would land in shorter runs are gathered first, and transposed together.
_SHORT_RUN_BYTES = 256


def chunked(label: str, general: H5pyStorage) -> Storage:
    dataset = general.dataset
    properties = dataset.id.get_create_plist()
    pipeline = [properties.get_filter(index) for index in range(properties.get_nfilters())]
    filters = [code for code, *_ in pipeline]
    names = [name.decode(errors="replace").partition(";")[0] for *_, name in pipeline]
    for code, name in zip(filters, names, strict=True):
        _require_filter(label, code, name)
    chunk_bytes = prod(dataset.chunks) * dataset.dtype.itemsize
    # The chunk as it is in the file, inflated, and unshuffled.
    check_fits(f"one chunk of {label}", 3 * chunk_bytes, "save it with smaller chunks")

    storage: Storage = general
    if can_decode(filters) and chunk_bytes >= SMALLEST_CHUNK_BYTES and general.is_plain():
        storage = Chunks(general, filters)
    storage.description = ", ".join([f"chunks {dataset.chunks}", *filter(None, names)])
    return storage


def _require_filter(label: str, code: int, name: str) -> None:
    remedy = "point HDF5_PLUGIN_PATH at it, or save the data with gzip"
    # Before asking HDF5, which might load netCDF4's plugins, made for another copy of the library.
    if code >= h5py.h5z.FILTER_RESERVED and code != h5py.h5z.FILTER_LZF:
        try:
            import hdf5plugin  # noqa: F401 (importing it registers the filters)
        except ImportError:
            remedy = "install lacli's extra `formats`, which brings hdf5plugin"
    if not h5py.h5z.filter_avail(code):
        raise InputError(f"{label} needs HDF5 filter {code} ({name or 'unnamed'}); {remedy}")


class Chunks(Storage):
    def __init__(self, general: H5pyStorage, filters: list[int]) -> None:
        assert general.chunks is not None
        super().__init__(general.shape, general.stored, general.chunks)
        self._general, self._filters, self._chunk = general, filters, general.chunks
        self._stored = simplified(general.stored)
        self._dataset, self._rank = general.dataset, general.dataset.ndim
        # One pool for all callers; its threads end with this object.
        self._pool = cache(ThreadPoolExecutor)
        self._element_bytes = general.dataset.dtype.itemsize
        self._chunk_bytes = prod(self._chunk) * self._stored.itemsize

    def read(self, box: Box, out: Array, threads: int = 1) -> None:
        axes = fastest_first(out)
        size = _GROUP_BYTES // self.dtype.itemsize
        for group, target in views(box, grown(self._chunk, self.shape, size, axes), out):
            gathered = self._gathering_array(target, axes)
            pieces = list(views(group, self._chunk, gathered))
            # One task for each thread: handing over a chunk costs a good part of decoding it.
            shares = [pieces[first::threads] for first in range(min(threads, len(pieces)))]
            run = self._pool(threads).map if len(shares) > 1 else map
            list(run(self._read_pieces, shares))
            if gathered is not target:
                place(target, gathered)

    def _gathering_array(self, target: Array, axes: list[int]) -> Array:
        """`target`, or an array like it whose memory order gives each chunk long runs."""
        run = target.itemsize
        for axis in axes:
            run *= min(self._chunk[axis], target.shape[axis])
            if self._chunk[axis] < target.shape[axis]:
                break
        else:
            return target
        if run >= _SHORT_RUN_BYTES:
            return target
        axes = sorted(range(target.ndim), key=self._chunk.__getitem__)
        return np.empty([target.shape[a] for a in axes], self.dtype).transpose(inverse(axes))

    def _read_pieces(self, pieces: list[tuple[Box, Array]]) -> None:
        for piece, target in pieces:
            chunk = cell_of(piece, self._chunk)
            try:
                values = self._decode(chunk)
            except (RuntimeError, OSError, ValueError, zlib.error):
                # Never written, unfiltered, or damaged: the library knows which.
                self._general.read(piece, target)
            else:
                place(target, values[relative(piece, chunk)])

    def _decode(self, chunk: Box) -> Array:
        skipped, data = read_chunk(self._dataset, [side.start for side in chunk[: self._rank]])
        applied = [code for index, code in enumerate(self._filters) if not skipped >> index & 1]
        data = decode(data, applied, self._element_bytes, self._chunk_bytes)
        return np.frombuffer(data, self._stored).reshape(extents(chunk))
