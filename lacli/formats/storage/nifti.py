"""The numbers of a NIfTI image: unpacked from gzip, and scaled."""

from pathlib import Path
from threading import Lock

import numpy as np

from lacli.arrays import Array, Shape
from lacli.errors import InputError
from lacli.formats.faults import truncated
from lacli.formats.storage.base import Derived, Storage
from lacli.formats.storage.boxes import Box
from lacli.formats.storage.elements import DType, place
from lacli.formats.storage.raw import fill_from

#: Some writers pad a file to a whole block. More than this means that the header is wrong.
MOST_PADDING = 64 << 10


def check_length(label: str, found: int, needed: int) -> None:
    if found < needed:
        raise truncated(label, max(found, 0), needed)
    if found > needed + MOST_PADDING:
        raise InputError(
            f"{label} holds more data than the {needed:,} bytes that its header calls for, so the "
            "header is wrong or several images were joined; write it again"
        )


class Unpacked(Storage):
    """A gzipped image. The entries of a voxel lie all over the stream, so it is unpacked whole."""

    def __init__(self, label: str, path: Path, offset: int, shape: Shape, stored: DType) -> None:
        super().__init__(shape, stored, (1,) * len(shape))
        self.description = "gzip, unpacked whole"
        self._label, self._path, self._offset, self._stored = label, path, offset, stored
        self._values: Array | None = None
        self._lock = Lock()

    def read(self, box: Box, out: Array, threads: int = 1) -> None:
        with self._lock:
            if self._values is None:
                self._values = self._unpack()
        place(out, self._values[(*box, ...)])

    def _unpack(self) -> Array:
        from isal import igzip

        values = np.empty(self.shape, self._stored)
        with igzip.open(self._path, "rb") as file:
            file.seek(self._offset)
            found = fill_from(file, values.reshape(-1).view(np.uint8).data)
            # The checksum is tested only on reaching the end.
            found += len(file.read(MOST_PADDING + 1))
        check_length(self._label, found, values.nbytes)
        return values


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
