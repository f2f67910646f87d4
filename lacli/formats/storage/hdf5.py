"""The data of an HDF5 dataset, by the fastest way that is sure to be right.

h5py serialises all its calls. So contiguous data is read at its offset and gzip chunks are decoded
here, outside that lock; whatever is unusual is left to the library.
"""

import errno
from contextlib import ExitStack
from math import prod
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from lacli.errors import InputError
from lacli.formats.storage.base import Storage
from lacli.formats.storage.boxes import Box, part, relative
from lacli.formats.storage.elements import place, simplified
from lacli.formats.storage.raw import FileBytes, Raw, open_descriptor
from lacli.operations import Array

#: What NFS and Lustre answer when they have no locks. 524 is the kernel's own ENOTSUPP.
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, 524)


def open_file(label: str, path: Path) -> Any:
    try:
        try:
            return h5py.File(path, "r")
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            return h5py.File(path, "r", locking=False)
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


def attribute(node: Any, name: str) -> Any:
    """An attribute as a Python value, or None."""
    value = node.attrs[name] if name in node.attrs else None  # noqa: SIM401 (a miss is slow)
    if isinstance(value, np.ndarray | np.generic):
        value = value.item() if value.size == 1 else value.tolist()
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def open_dataset(label: str, dataset: Any, resources: ExitStack, depth: int = 0) -> Storage:
    """Refuses data that is absent, which the library would read as zeros without a word."""
    path = Path(dataset.file.filename)
    library = Library(dataset)
    storage: Storage = library
    if dataset.is_virtual:
        from lacli.formats.storage.hdf5_parts import check_virtual

        check_virtual(label, library, depth)
    elif dataset.external:
        from lacli.formats.storage.hdf5_parts import external

        storage = external(label, library, resources)
    elif dataset.chunks:
        from lacli.formats.storage.hdf5_chunks import chunked

        storage = chunked(label, library)
    elif dataset.size and not dataset.id.get_storage_size():
        storage.has_gaps = True
        storage.warnings.append(
            f"was never written, and reads as {library.fill_value()} throughout"
        )
    elif dataset.size and library.is_plain() and (offset := dataset.id.get_offset()):
        size = prod(library.shape) * library.stored.itemsize
        if size != dataset.id.get_storage_size():
            raise ValueError(f"shape {library.shape} needs {size:,} bytes, which it does not have")
        storage = Raw(
            FileBytes(label, open_descriptor(path, resources), offset, size),
            library.shape,
            library.stored,
        )
    storage.paths.insert(0, path)
    return storage


class Library(Storage):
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

    def is_plain(self) -> bool:
        """Whether the bytes in the file are those of the NumPy dtype."""
        in_file = self.dataset.id.get_type()
        if in_file.get_class() == getattr(h5py.h5t, "COMPLEX", None):
            real = np.finfo(self.stored).dtype.newbyteorder(self.stored.byteorder)
            return bool(in_file.get_super() == h5py.h5t.py_create(real))
        return bool(in_file == h5py.h5t.py_create(self.dataset.dtype, logical=True))

    def read(self, box: Box, out: Array, threads: int = 1) -> None:
        for piece in self.pieces(box):
            values = self.dataset[(*piece[: self._rank], ...)][(..., *piece[self._rank :])]
            place(part(out, relative(piece, box)), values.view(simplified(values.dtype)))
