"""The numbers of a NIfTI image: unpacked from gzip, and scaled."""

from collections.abc import Callable
from math import prod
from pathlib import Path
from threading import Lock

import numpy as np

from lacli.arrays import Array, Shape
from lacli.errors import InputError
from lacli.formats.faults import truncated
from lacli.formats.nifti import open_gzip
from lacli.formats.storage import head_start
from lacli.formats.storage.base import Derived, Storage
from lacli.formats.storage.boxes import Box
from lacli.formats.storage.elements import DType, place
from lacli.formats.storage.raw import fill_from

#: Some writers pad a file to a whole block. More than this means that the header is wrong.
_MOST_PADDING = 64 << 10
_PLANE_BYTES, _TILE_BYTES, _FEW_ENTRIES = 4 << 20, 512 << 10, 16


def check_length(label: str, found: int, needed: int) -> None:
    if found < needed:
        raise truncated(label, max(found, 0), needed)
    if found > needed + _MOST_PADDING:
        raise InputError(
            f"{label} holds more data than the {needed:,} bytes that its header calls for, so the "
            "header is wrong or several images were joined; write it again"
        )


class Unpacked(Storage):
    """A gzipped image. The entries of a voxel lie all over the stream, so it is unpacked whole."""

    def __init__(self, unpack: Callable[[], Array], shape: Shape, stored: DType) -> None:
        """`unpack` gives the bytes. It is called at the first read."""
        # Blocks of whole planes of i use most of each cache line that they fetch.
        plane = (*shape[:-1], 1)
        small = len(shape) > 1 and 0 < prod(plane) * stored.itemsize <= _PLANE_BYTES
        super().__init__(shape, stored, plane if small else (1,) * len(shape))
        self.description = "gzip, unpacked whole"
        self._unpack, self._stored = unpack, stored
        self._values: Array | None = None
        self._lock = Lock()

    def read(self, box: Box, out: Array, threads: int = 1) -> None:
        with self._lock:
            if self._values is None:
                self._values = self._unpack().view(self._stored).reshape(self.shape)
        values = np.asarray(self._values[box])
        entries = out.shape[:-3]
        if not 1 < prod(entries) <= _FEW_ENTRIES or out.nbytes < _TILE_BYTES:
            place(out, values)
            return
        # NumPy's inner loop would run over the few entries of a voxel. Along k it is twice as fast.
        step = max(1, _TILE_BYTES * out.shape[-2] // out.nbytes)
        with np.errstate(invalid="ignore"):  # as in `place`
            for j in range(0, out.shape[-2], step):
                for entry in np.ndindex(entries):
                    tile = (*entry, slice(None), slice(j, j + step))
                    out[tile] = values[tile]


def unpack(label: str, path: Path, offset: int, size: int) -> Array:
    """`size` bytes of a gzip file from `offset` on, after which it has to end."""
    if (content := head_start.take(path)) is not None:
        check_length(label, len(content) - offset, size)
        return content[offset : offset + size]
    content = np.empty(size, np.uint8)
    with open_gzip(path) as file:
        file.seek(offset)
        # The checksum is tested only on reaching the end.
        check_length(label, fill_from(file, content.data) + len(file.read(_MOST_PADDING + 1)), size)
    return content


class Scaled(Derived):
    """scl_slope and scl_inter, applied in double precision as nibabel does."""

    def __init__(self, inner: Storage, slope: float, intercept: float) -> None:
        super().__init__(inner, np.result_type(inner.dtype, np.float64))
        self._slope, self._intercept = slope, intercept

    def read(self, box: Box, out: Array, threads: int = 1) -> None:
        self.inner.read(box, out, threads)
        with np.errstate(all="ignore"):  # The kernels report what is not finite.
            out *= self._slope
            out += self._intercept
