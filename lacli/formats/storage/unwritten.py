"""Data that was never written, and that no fill value stands for. It reads as NaN."""

from collections.abc import Callable
from itertools import product

import numpy as np

from lacli.arrays import Array, Shape
from lacli.formats.storage.base import Derived, Storage
from lacli.formats.storage.boxes import Box, extents, relative
from lacli.formats.storage.elements import floating


class Unwritten(Derived):
    """`has_chunk` tells by its corner whether a chunk is in the file; without it, nothing is."""

    def __init__(self, inner: Storage, has_chunk: Callable[[Shape], bool] | None) -> None:
        super().__init__(inner, floating(inner.dtype))
        self._has_chunk, self.has_gaps = has_chunk, True

    def read(self, box: Box, out: Array, threads: int = 1) -> None:
        if not self._has_chunk or not self.chunks:
            out[...] = np.nan
            return
        for piece, target in self.pieces(box, out):
            sides = list(zip(piece, self.chunks, strict=True))
            edges = [range(side.start - side.start % step, side.stop, step) for side, step in sides]
            written = np.reshape([*map(self._has_chunk, product(*edges))], [*map(len, edges)])
            if not written.any():
                target[...] = np.nan
                continue
            self.inner.read(piece, target, threads)
            if not written.all():
                owners = (np.arange(s.start, s.stop) // step - s.start // step for s, step in sides)
                target[~written[np.ix_(*owners)]] = np.nan


class Padded(Derived):
    """An array of floats that ends short of `shape`."""

    def __init__(self, inner: Storage, shape: Shape) -> None:
        super().__init__(inner, inner.dtype)
        self.shape, self.has_gaps = shape, True

    def read(self, box: Box, out: Array, threads: int = 1) -> None:
        written = tuple(
            slice(side.start, max(side.start, min(side.stop, extent)))
            for side, extent in zip(box, self.inner.shape, strict=True)
        )
        if written != box:
            out[...] = np.nan
        if 0 not in extents(written):
            self.inner.read(written, out[relative(written, box)], threads)
