"""HDF5's gzip, shuffle and Fletcher-32 filters, for many threads at once.

HDF5 runs its own on one core, inside h5py's lock. For 128 MB of doubles, on two cores against h5py:
writing takes 0.7 s against 2.6 s, reading 0.12 s against 0.26 s, and reading with checksums 0.22 s
against 0.27 s. Any other filter, and any chunk that fails here, is left to h5py.
"""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from h5py.h5z import FILTER_DEFLATE, FILTER_FLETCHER32, FILTER_SHUFFLE

from lacli.arrays import Array

GZIP_LEVEL = 1


def encode(values: Array, cells: int) -> bytes:
    """Shuffles and deflates flat `values`, padded to a chunk of this many cells."""
    planes = np.zeros((values.itemsize, cells), np.uint8)
    planes[:, : values.size] = values.view(np.uint8).reshape(values.size, -1).T
    # Shuffled floats are runs and noise: a search for repeats takes longer and gains nothing.
    deflate = zlib.compressobj(GZIP_LEVEL, strategy=zlib.Z_RLE)
    return deflate.compress(planes.data) + deflate.flush()


def can_decode(filters: Sequence[int]) -> bool:
    # Edge chunks may be stored unfiltered, with no mark. Only a failure to inflate reveals that.
    known = set(filters) <= {FILTER_DEFLATE, FILTER_SHUFFLE, FILTER_FLETCHER32}
    return not filters or (known and FILTER_DEFLATE in filters)


def decode(data: Any, filters: Sequence[int], element_bytes: int, chunk_bytes: int) -> Any:
    """Undoes `filters` on a buffer of bytes. Raises ValueError or zlib.error if it is damaged."""
    for code in reversed(filters):
        if code == FILTER_DEFLATE:
            data = zlib.decompress(data, bufsize=chunk_bytes)
        elif code == FILTER_SHUFFLE:
            data = _unshuffled(np.frombuffer(data, np.uint8), element_bytes)
        else:
            data = _without_checksum(np.frombuffer(data, np.uint8))
    return data


def _unshuffled(data: Array, width: int) -> Array:
    """Shuffle stores the first byte of every element, then every second byte, and so on."""
    result = np.empty_like(data)
    whole = len(data) - len(data) % width
    for column, plane in zip(
        result[:whole].reshape(-1, width).T, data[:whole].reshape(width, -1), strict=True
    ):
        column[...] = plane
    result[whole:] = data[whole:]
    return result


def _without_checksum(data: Array) -> Array:
    """Fletcher-32: the sum of the big-endian 16-bit words, and of its partial sums, mod 65535."""
    body = data[:-4]
    words = np.append(body, np.zeros(len(body) % 2, np.uint8)).view(">u2")
    first = second = 0
    for start in range(0, len(words), 1 << 16):
        sums = np.cumsum(words[start : start + (1 << 16)], dtype=np.uint64)
        second += first * len(sums) + int(sums.sum())
        first += int(sums[-1])
    if [half % 65535 for half in data[-4:].view("<u2").tolist()] != [first % 65535, second % 65535]:
        raise ValueError("the checksum does not match")
    return body
