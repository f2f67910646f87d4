"""Matrix Market, through SciPy. Its one matrix is made dense, with its symmetry filled in."""

import re
from collections.abc import Iterator
from functools import partial
from io import BytesIO
from typing import Any

import numpy as np
from scipy.io import mminfo, mmread

from lacli.formats.faults import check_fits
from lacli.formats.sources.base import Entry, Source
from lacli.formats.storage.base import InMemory, Storage
from lacli.formats.storage.boxes import Box, part, relative
from lacli.formats.storage.elements import place
from lacli.operations import Array

_INTEGER = rb"[-+]?\d++"
_REAL = rb"[-+]?(?:(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?|(?i:nan|inf(?:inity)?))"
_VALUES = {"pattern": [], "integer": [_INTEGER], "complex": [_REAL, _REAL]}
#: The banner, comments, and the line with the sizes.
_HEADER = rb"(?:\s*+%.*+\n)*+\s*+.*+\n"
_FORTRAN_EXPONENTS = bytes.maketrans(b"dD", b"ee")


class MatrixMarket(Source):
    format = "Matrix Market"

    def scan(self) -> Iterator[Entry]:
        rows, columns, count, layout, field, symmetry = mminfo(self.library_name())
        width = 16 if field == "complex" else 8
        size = width * rows * columns
        numbers = _VALUES.get(field, [_REAL])
        if layout == "coordinate":
            size += (width + 16) * count
            numbers = [_INTEGER, _INTEGER, *numbers]
        elif symmetry != "general":
            count = rows * (rows + (-1 if symmetry == "skew-symmetric" else 1)) // 2
        opener = partial(self._open, size, count, rb"[ \t]++".join(numbers))
        yield Entry("", (rows, columns), field, opener, conventions=[f"{layout}, {symmetry}"])

    def _open(self, size: int, count: int, line: bytes) -> Storage:
        check_fits(f"{self.label}, made dense,", size, "a sparse solver suits this matrix better")
        assert self.path is not None
        # SciPy crashes on some files that do not end with a newline.
        matrix = mmread(BytesIO(_checked(self.path.read_bytes() + b"\n", count, line)))
        return InMemory(matrix) if isinstance(matrix, np.ndarray) else _Sparse(matrix.tocsr())


def _checked(text: bytes, count: int, line: bytes) -> bytes:
    """SciPy reads 2,5 as 2 and Fortran's 1D+02 as 1, and fills a short triangle with zeros."""
    header = re.match(_HEADER, text)
    assert header is not None
    body = text[header.end() :].translate(_FORTRAN_EXPONENTS)
    if not re.fullmatch(rb"(?:\s*+%b[ \t\r]*+\n){%d}+\s*+" % (line, count), body):
        raise ValueError(f"its header calls for {count:,} lines of numbers, and nothing else")
    return header[0] + body


class _Sparse(Storage):
    """Made dense in the caller's buffer, so that a matrix too large to factor costs nothing."""

    def __init__(self, matrix: Any) -> None:
        super().__init__(matrix.shape, matrix.dtype)
        self._matrix = matrix

    def read(self, box: Box, out: Array, threads: int = 1) -> None:
        for piece in self.pieces(box):
            place(part(out, relative(piece, box)), self._matrix[piece].toarray())
