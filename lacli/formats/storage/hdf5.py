"""HDF5 files, attributes and datasets, as h5py reads them."""

import errno
import fcntl
from math import prod
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from lacli.arrays import Array, Shape
from lacli.errors import InputError
from lacli.formats.faults import cause_of
from lacli.formats.storage.base import Storage
from lacli.formats.storage.boxes import Box
from lacli.formats.storage.elements import place, simplified
from lacli.formats.storage.hdf5_raw_chunks import read_chunk
from lacli.formats.storage.unwritten import Unwritten

#: What NFS and Lustre answer when they have no locks. 524 is the kernel's own ENOTSUPP.
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, 524)
#: What h5py raises of an object that it cannot open or make out.
FAILURES = (KeyError, ValueError, TypeError, RuntimeError, OSError)


def objection(error: Exception) -> str:
    """What h5py says of an object. A failure of the system is not the object's, and is raised."""
    if isinstance(error, OSError) and error.errno:
        raise error
    return cause_of(error)


def open_file(label: str, path: Path, **options: Any) -> Any:
    try:
        try:
            return h5py.File(path, "r", **options)
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            return h5py.File(path, "r", locking=False, **options)
    except OSError as error:
        if error.errno == errno.EAGAIN:
            raise InputError(
                f"{label} is locked by a program that has it open for writing; "
                "close it there, or wait until it is done"
            ) from None
        if "already open for write" in str(error):
            raise InputError(
                f"{label} is locked: it is marked as open for writing; wait for its writer or, "
                "if that has crashed, clear the mark with `h5clear -s`"
            ) from None
        raise


def check_unlocked(path: Path, descriptor: int) -> None:
    """Refuses a file that `open_file` would refuse as locked, without the cost of opening it."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno == errno.EAGAIN:
            open_file(str(path), path).close()  # HDF5 may have been told to ignore locks.


def attribute(node: Any, name: str) -> Any:
    """An attribute as a Python value, or None."""
    value = node.attrs[name] if name in node.attrs else None  # noqa: SIM401 (a miss is slow)
    if isinstance(value, np.ndarray | np.generic):
        value = value.item() if value.size == 1 else value.tolist()
    return value.decode(errors="replace") if isinstance(value, bytes) else value


class H5pyStorage(Storage):
    """Any dataset, through h5py. It is read in its own dtype: HDF5's conversions can lose data."""

    def __init__(self, dataset: Any) -> None:
        element = np.empty(0, dataset.dtype)
        inner = element.shape[1:]  # The axes of an array datatype.
        chunks = dataset.chunks + inner if dataset.chunks else None
        super().__init__(dataset.shape + inner, element.dtype, chunks)
        self.dataset, self.stored = dataset, element.dtype
        self._rank = len(dataset.shape)

    def fill_value(self) -> object:
        """What stands where nothing was written."""
        return np.ravel(self.dataset.fillvalue)[0]

    def has_fill(self) -> bool:
        """If not, the library leaves the buffer as it is where nothing was written."""
        properties = self.dataset.id.get_create_plist()
        return bool(
            properties.fill_value_defined() != h5py.h5d.FILL_VALUE_UNDEFINED
            and (self.dataset.is_virtual or properties.get_fill_time() != h5py.h5d.FILL_TIME_NEVER)
        )

    def unwritten(self) -> str | None:
        """The warning of data that has no room in the file, with {} for what it reads as."""
        dataset = self.dataset
        if not prod(self.shape) or dataset.is_virtual or dataset.external:
            return None
        if not dataset.chunks:
            written = dataset.id.get_storage_size()
            return None if written else "was never written, and reads as {} throughout"
        needed = prod(-(-n // step) for n, step in zip(dataset.shape, dataset.chunks, strict=True))
        if (missing := needed - dataset.id.get_num_chunks()) <= 0:
            return None
        return (
            f"has chunks that were never written ({missing:,} of {needed:,}), and they read as {{}}"
        )

    def with_nan_in_gaps(self, storage: Storage, unwritten: str) -> Storage:
        """`storage`, which reads this dataset, with NaN for the data that `unwritten` tells of."""
        storage.warnings.append(unwritten.format("NaN"))
        return Unwritten(storage, self._has_chunk if self.dataset.id.get_storage_size() else None)

    def _has_chunk(self, corner: Shape) -> bool:
        # HDF5's lists of chunks (chunk_iter, get_chunk_info) give wrong corners if the one
        # unlimited axis is not the first. A read into no room finds the chunk and costs nothing.
        try:
            read_chunk(self.dataset, corner[: self._rank], out=bytearray())
        except ValueError:
            return True
        except (RuntimeError, OSError):
            pass
        return False

    def is_plain(self) -> bool:
        """Whether the bytes in the file are those of the NumPy dtype."""
        in_file = self.dataset.id.get_type()
        if in_file.get_class() == getattr(h5py.h5t, "COMPLEX", None):
            real = np.finfo(self.stored).dtype.newbyteorder(self.stored.byteorder)
            return bool(in_file.get_super() == h5py.h5t.py_create(real))
        return bool(in_file == h5py.h5t.py_create(self.dataset.dtype, logical=True))

    def read(self, box: Box, out: Array, threads: int = 1) -> None:
        for piece, target in self.pieces(box, out):
            values = self._values(piece[: self._rank])[..., *piece[self._rank :]]
            place(target, values.view(simplified(values.dtype)))

    def _values(self, outer: Box) -> Any:
        """A box of the dataspace, with any axes of the datatype whole."""
        return self.dataset[*outer, ...]
