"""Matrix Market, through SciPy. Its one matrix is made dense, with its symmetry filled in."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.io import mminfo, mmread

from lacli.formats.faults import check_fits
from lacli.formats.sources.base import Entry, Source
from lacli.formats.storage.base import InMemory, Storage


class MatrixMarket(Source):
    format = "Matrix Market"

    def scan(self) -> Iterator[Entry]:
        rows, columns, count, layout, field, symmetry = mminfo(self.library_name())
        width = 16 if field == "complex" else 8
        size = width * rows * columns + (width + 16) * count * (layout == "coordinate")
        conventions = [f"{layout}, {symmetry}"]
        yield Entry("", (rows, columns), field, partial(self._open, size), conventions=conventions)

    def _open(self, size: int) -> Storage:
        check_fits(f"{self.label}, made dense,", size, "a sparse solver suits this matrix better")
        matrix = mmread(self.library_name())
        return InMemory(matrix if isinstance(matrix, np.ndarray) else matrix.toarray())
