"""Matrix Market, through SciPy. Its one matrix is made dense, with its symmetry filled in."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.io import mminfo, mmread

from lacli.formats.faults import check_fits
from lacli.formats.sources.base import Entry, Source
from lacli.formats.storage.base import InMemory, Storage
from lacli.formats.storage.boxes import Box, part, relative
from lacli.formats.storage.elements import place
from lacli.operations import Array


class MatrixMarket(Source):
    format = "Matrix Market"

    def scan(self) -> Iterator[Entry]:
        rows, columns, count, layout, field, symmetry = mminfo(self.library_name())
        width = 16 if field == "complex" else 8
        size = width * rows * columns + ((width + 16) * count if layout == "coordinate" else 0)
        conventions = [f"{layout}, {symmetry}"]
        triangle = None
        if layout == "array" and symmetry != "general":
            triangle = rows * (rows + (-1 if symmetry == "skew-symmetric" else 1)) // 2
        opener = partial(self._open, size, triangle)
        yield Entry("", (rows, columns), field, opener, conventions=conventions)

    def _open(self, size: int, triangle: int | None) -> Storage:
        check_fits(f"{self.label}, made dense,", size, "a sparse solver suits this matrix better")
        if triangle is not None:  # Where one of these ends early, SciPy fills in zeros.
            with open(self.library_name(), "rb") as file:
                found = sum(line.lstrip()[:1] not in b"%" for line in file) - 1
            if found < triangle:
                raise EOFError(f"it has {found:,} of its {triangle:,} values")
        matrix = mmread(self.library_name())
        return InMemory(matrix) if isinstance(matrix, np.ndarray) else _Sparse(matrix.tocsr())


class _Sparse(Storage):
    """Made dense in the caller's buffer, so that a matrix too large to factor costs nothing."""

    def __init__(self, matrix: Any) -> None:
        super().__init__(matrix.shape, matrix.dtype)
        self._matrix = matrix

    def read(self, box: Box, out: Array, threads: int = 1) -> None:
        for piece in self.pieces(box):
            place(part(out, relative(piece, box)), self._matrix[piece].toarray())
