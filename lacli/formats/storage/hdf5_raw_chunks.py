"""The chunks of an HDF5 dataset as they lie in the file, for any thread.

HDF5 is not thread-safe, even across files, so h5py holds one lock around all its calls. Before
h5py 3.16, these two take no lock and yet release the GIL.
"""

from collections.abc import Sequence

import h5py
from h5py._objects import phil


def read_chunk(
    dataset: h5py.Dataset, corner: Sequence[int], out: bytearray | None = None
) -> tuple[int, bytes]:
    """A bit for each filter that the writer skipped, and the chunk."""
    with phil:
        skipped, data = dataset.id.read_direct_chunk(tuple(corner), out=out)
    return skipped, data


def write_chunk(dataset: h5py.Dataset, corner: Sequence[int], data: bytes) -> None:
    with phil:
        dataset.id.write_direct_chunk(tuple(corner), data)
