"""What the formats of MATLAB and Octave share: their classes, and why some are refused."""

from collections.abc import Callable

import numpy as np

from lacli.arrays import Array, Shape
from lacli.formats.sources.base import Arrangement, Entry
from lacli.formats.storage.base import Storage
from lacli.formats.storage.boxes import Box
from lacli.formats.storage.elements import DType

NUMERIC_CLASSES: dict[str, DType] = {
    "double": np.dtype(np.float64),
    "single": np.dtype(np.float32),
    "logical": np.dtype(np.bool),
    **{
        f"{sign}int{bits}": np.dtype(f"{sign}int{bits}")
        for sign in ("", "u")
        for bits in (8, 16, 32, 64)
    },
}
_WAYS_OUT = {
    "sparse": "is a sparse matrix; save full(A)",
    "cell": "is a cell array; save its matrices as one array, cat(3, C{:})",
    "range": "is a range, of which Octave saves only the ends; save it in brackets, as [1:n]",
    "char": "is text (class char), not numbers",
    "struct": "is a struct array; save one field as an array, cat(3, S.field)",
}


class Parts(Storage):
    """Up to version 7, all the real parts lie together, and after them any imaginary ones."""

    def __init__(self, parts: list[Storage], dtype: DType) -> None:
        super().__init__(parts[0].shape, dtype, parts[0].chunks)
        self._parts = parts

    def read(self, box: Box, out: Array, threads: int = 1) -> None:
        targets = [out] if len(self._parts) == 1 else [out.real, out.imag]
        for part, target in zip(self._parts, targets, strict=True):
            part.read(box, target)


def numeric(name: str, kind: str, shape: Shape | None, opener: Callable[[], Storage]) -> Entry:
    return marked(Entry(name, shape, kind, opener, arrangement=Arrangement.COLUMN_MAJOR), "MATLAB")


def refused(name: str, kind: str, shape: Shape | None = None) -> Entry:
    refusal = _WAYS_OUT.get(kind, f"is of class {kind}, not numeric; save it as an array of double")
    return Entry(name, shape, kind, refusal=refusal, arrangement=Arrangement.COLUMN_MAJOR)


def marked(entry: Entry, writer: str) -> Entry:
    entry.conventions.insert(0, f"column-major ({writer})")
    return entry
