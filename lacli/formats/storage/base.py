"""The interface between the formats and the stack: an array that is read box by box."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from math import prod
from pathlib import Path

import numpy as np

from lacli.arrays import Array, Shape
from lacli.formats.storage.boxes import Box, grown, views
from lacli.formats.storage.elements import DType, complex_of, number_dtype, place

_PIECE_BYTES = 8 << 20
#: HDF5 spends kilobytes on each chunk of a selection.
_PIECE_CHUNKS = 1024


class Storage(ABC):
    """An array with its axes in the order of the file."""

    #: Boxes must be contiguous, and come in the order of the file.
    sequential = False

    def __init__(self, shape: Shape, stored: DType, chunks: Shape | None = None) -> None:
        dtype = number_dtype(stored)
        assert dtype is not None, "a source refuses what is not numeric"
        self.shape = shape
        self.dtype = dtype
        #: The cell that costs as much to read in part as in whole; None if contiguous.
        self.chunks = chunks
        #: Files that hold its data, besides the one that was named.
        self.paths: list[Path] = []
        #: The bytes, and the sum of the times of change, of files that are too many to list.
        self.state: tuple[int, int] | None = None
        self.warnings: list[str] = []
        #: Whether some of it was never written, and reads as a fill value.
        self.has_gaps = False
        #: Chunks, filters and the like, in words.
        self.description: str | None = None

    @abstractmethod
    def read(self, box: Box, out: Array, threads: int = 1) -> None:
        """Fills `out`, which has the extents of `box`, any strides, and `dtype` or a wider one."""

    def pieces(self, box: Box, out: Array) -> Iterator[tuple[Box, Array]]:
        """`box` and `out` cut between chunks, so that a library reads each with little memory."""
        size = _PIECE_BYTES // self.dtype.itemsize
        if self.chunks:
            size = min(size, _PIECE_CHUNKS * prod(self.chunks))
        return views(box, grown(self.chunks or (1,) * len(box), self.shape, size), out)

    def finish(self) -> None:  # noqa: B027 (most storage has nothing to check)
        """Checks what can be checked only after the last read."""


class InMemory(Storage):
    """An array that its library loads whole."""

    def __init__(self, values: Array) -> None:
        super().__init__(values.shape, values.dtype, (1,) * values.ndim)
        self._values = values

    def read(self, box: Box, out: Array, threads: int = 1) -> None:
        place(out, self._values[box])


class Derived(Storage):
    """Another view of `inner`, with all that is known of it."""

    def __init__(self, inner: Storage, dtype: DType) -> None:
        super().__init__(inner.shape, dtype, inner.chunks)
        self.inner = inner
        self.paths, self.warnings, self.description = inner.paths, inner.warnings, inner.description
        self.has_gaps, self.state = inner.has_gaps, inner.state

    def finish(self) -> None:
        self.inner.finish()


class ComplexAxis(Derived):
    """Real storage whose last axis is (real, imaginary)."""

    def __init__(self, parts: Storage) -> None:
        super().__init__(parts, complex_of(parts.dtype))
        self.shape, self.chunks = parts.shape[:-1], parts.chunks and parts.chunks[:-1]

    def read(self, box: Box, out: Array, threads: int = 1) -> None:
        self.inner.read((*box, slice(0, 2)), out[..., np.newaxis].view(out.real.dtype), threads)
