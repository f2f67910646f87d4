"""The data of an HDF5 dataset, by the fastest way that is sure to be right.

h5py serialises all its calls. So contiguous data is read at its offset and gzip chunks are decoded
by lacli, outside that lock; whatever is unusual is left to the library.
"""

from contextlib import ExitStack
from math import prod
from pathlib import Path
from typing import Any

from lacli.formats.storage.base import Storage
from lacli.formats.storage.hdf5 import H5pyStorage
from lacli.formats.storage.raw import FileBytes, Raw, open_descriptor


def open_dataset(label: str, dataset: Any, resources: ExitStack, depth: int = 0) -> Storage:
    """Refuses or points out data that is absent, which the library reads without a word."""
    general, storage = open_stored(label, dataset, resources, depth)
    if not (unwritten := general.unwritten()):
        return storage
    if general.has_fill():
        storage.has_gaps = True
        storage.warnings.append(unwritten.format(general.fill_value()))
        return storage
    return general.with_nan_in_gaps(storage, unwritten)


def open_stored(
    label: str, dataset: Any, resources: ExitStack, depth: int = 0
) -> tuple[H5pyStorage, Storage]:
    """The dataset, and the fastest way to read it. What was never written is left to the caller."""
    file = dataset.file
    path = Path(file.filename)
    storage: Storage
    if dataset.is_virtual:
        from lacli.formats.storage.hdf5_virtual import Virtual

        general: H5pyStorage = Virtual(label, dataset, resources, depth, open_dataset)
    else:
        general = H5pyStorage(dataset)
    storage = general
    if dataset.external:
        from lacli.formats.storage.hdf5_parts import external

        storage = external(label, general, resources)
    elif dataset.chunks:
        from lacli.formats.storage.hdf5_chunks import chunked

        storage = chunked(label, general)
    elif (offset := _offset(dataset, file)) and general.is_plain():
        size = prod(general.shape) * general.stored.itemsize
        if size != dataset.id.get_storage_size():
            raise ValueError(f"shape {general.shape} needs {size:,} bytes, which it does not have")
        storage = Raw(
            FileBytes(label, open_descriptor(path, resources), offset, size),
            general.shape,
            general.stored,
        )
    storage.paths.insert(0, path)
    return general, storage


def _offset(dataset: Any, file: Any) -> int | None:
    """Where contiguous data begins. Other drivers spread their addresses over several files."""
    if file.driver != "sec2" or not dataset.size or not dataset.id.get_storage_size():
        return None
    offset: int | None = dataset.id.get_offset()
    return offset
