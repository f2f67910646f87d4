"""HDF5 as MATLAB, Octave and Julia write it: reversed axes, and marks that say what is what."""

from collections.abc import Iterator
from typing import Any, Protocol

import h5py
import numpy as np

from lacli.arrays import Shape
from lacli.formats.sources.base import Arrangement, Entry, array_entry
from lacli.formats.sources.matlab import NUMERIC_CLASSES, marked, refused
from lacli.formats.storage.base import InMemory
from lacli.formats.storage.elements import DType, complex_of
from lacli.formats.storage.hdf5 import attribute

#: Where Julia keeps the insides of other variables.
JULIA_INTERNALS = {"_types", "_refs", "_creator"}
#: MATLAB's class for the first word of an Octave type. Those of the integers are the same.
_OCTAVE_CLASSES = {
    "matrix": "double",
    "null_matrix": "double",
    "complex": "double",
    "float": "single",
    "bool": "logical",
}


class Hdf5Walk(Protocol):
    """What is asked of the HDF5 file that holds the variables."""

    def members(self, prefix: str, group: Any) -> Iterator[Entry]: ...
    def array(self, name: str, dataset: Any, arrangement: Arrangement) -> Entry: ...


def is_matlab(node: Any) -> bool:
    return bool(h5py.h5a.exists(node.id, b"MATLAB_class"))


def matlab_variable(file: Hdf5Walk, name: str, node: Any) -> Entry | Iterator[Entry]:
    """`save -v7.3` puts MATLAB_class on each variable."""
    kind = str(attribute(node, "MATLAB_class"))
    if "MATLAB_sparse" in node.attrs:
        return refused(name, "sparse")
    if isinstance(node, h5py.Group):
        # The fields of a struct array are tables of references, which have no class.
        if kind == "struct" and all(map(is_matlab, node.values())):
            return file.members(f"{name}.", node)
        return refused(name, kind)
    is_empty = attribute(node, "MATLAB_empty")
    shape = tuple(node[...].ravel()[::-1].tolist()) if is_empty else node.shape
    if kind not in NUMERIC_CLASSES:
        return refused(name, kind, shape)
    if is_empty:
        return marked(_empty(name, shape, NUMERIC_CLASSES[kind]), "MATLAB")
    return marked(file.array(name, node, Arrangement.COLUMN_MAJOR), "MATLAB")


def is_octave(node: Any) -> bool:
    return isinstance(node, h5py.Group) and "OCTAVE_NEW_FORMAT" in node.attrs


def octave_variable(file: Hdf5Walk, name: str, node: Any) -> Entry | Iterator[Entry]:
    """`save -hdf5` makes each variable a group, with a `type` and a `value`."""
    # Such as "matrix", "float complex matrix", "int32 scalar", "sq_string", "sparse bool matrix".
    kind = node["type"][()].decode()
    words, value = kind.split(), node.get("value")
    if kind == "scalar struct":
        return file.members(f"{name}.", value)
    if "sparse" in words:
        return refused(name, "sparse")
    if kind.endswith("range"):
        return refused(name, "range")
    if words[-1] not in ("matrix", "null_matrix", "scalar", "bool"):
        return refused(name, "char" if kind.endswith("string") else kind)
    if "OCTAVE_EMPTY_MATRIX" in node.attrs:  # Then `value` holds the shape.
        dtype = NUMERIC_CLASSES[_OCTAVE_CLASSES.get(words[0], words[0])]
        dtype = complex_of(dtype) if "complex" in words else dtype
        entry = _empty(name, tuple(value[...][::-1].tolist()), dtype)
    else:
        entry = file.array(name, value, Arrangement.COLUMN_MAJOR)
    return marked(entry, "Octave")


def is_julia(user_block: bytes) -> bool:
    """JLD2, or the older JLD."""
    return user_block.startswith((b"HDF5-based Julia Data Format", b"Julia data file (HDF5)"))


def julia_variable(file: Hdf5Walk, name: str, dataset: Any) -> Entry:
    if dataset.shape is None and "dimensions" in dataset.attrs:
        shape = tuple(dataset.attrs["dimensions"].tolist())
        entry = _empty(name, shape, dataset.dtype)
    else:
        entry = file.array(name, dataset, Arrangement.COLUMN_MAJOR)
    if entry.refusal and entry.stored == "object":
        entry.refusal = "holds Julia objects, not numbers; for a vector of matrices, save stack(v)"
    elif entry.refusal and entry.stored.startswith(("[", "{")):  # NumPy's spellings of a compound.
        entry.refusal = (
            "holds Julia structs, not numbers; for a vector of matrices, save stack(v)"
            if entry.shape
            else "is a Julia struct, not an array; save one of its fields, or for a matrix Array(A)"
        )
    return marked(entry, "Julia")


def _empty(name: str, shape: Shape, dtype: DType) -> Entry:
    """An empty array, of which column-major writers save only the shape (here already reversed)."""
    if all(shape):
        raise ValueError(f"{name} is marked as empty but has shape {shape}")
    return array_entry(
        name, shape, dtype, lambda: InMemory(np.empty(shape, dtype)), Arrangement.COLUMN_MAJOR
    )
