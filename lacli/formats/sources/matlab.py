"""What the formats of MATLAB and Octave share: their classes, and why some are refused."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

from lacli.arrays import Shape
from lacli.formats.sources.base import Arrangement, Entry, array_entry
from lacli.formats.storage.base import InMemory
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


class Hdf5Walk(Protocol):
    """What a writer's module asks of the HDF5 file that holds its variables."""

    def members(self, prefix: str, group: Any) -> Iterator[Entry]: ...
    def array(self, name: str, dataset: Any, arrangement: Arrangement) -> Entry: ...


def refused(name: str, kind: str, shape: Shape | None = None) -> Entry:
    refusal = _WAYS_OUT.get(kind, f"is of class {kind}, not numeric; save it as an array of double")
    return Entry(name, shape, kind, refusal=refusal, arrangement=Arrangement.COLUMN_MAJOR)


def empty(name: str, shape: Shape, dtype: DType) -> Entry:
    """An empty array, of which column-major writers save only the shape (here already reversed)."""
    if all(shape):
        raise ValueError(f"{name} is marked as empty but has shape {shape}")
    return array_entry(
        name, shape, dtype, lambda: InMemory(np.empty(shape, dtype)), Arrangement.COLUMN_MAJOR
    )


def marked(entry: Entry, writer: str) -> Entry:
    entry.conventions.insert(0, f"column-major ({writer})")
    return entry
