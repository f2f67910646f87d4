"""Octave's `save -hdf5`: each variable is a group with a `type` and a `value` of reversed axes."""

from collections.abc import Iterator
from typing import Any

import h5py

from lacli.formats.sources import matlab
from lacli.formats.sources.base import Arrangement, Entry
from lacli.formats.storage.elements import complex_of

#: MATLAB's class for the first word of a type. Those of the integers are the same.
_CLASSES = {
    "matrix": "double",
    "null_matrix": "double",
    "complex": "double",
    "float": "single",
    "bool": "logical",
}


def is_variable(node: Any) -> bool:
    return isinstance(node, h5py.Group) and "OCTAVE_NEW_FORMAT" in node.attrs


def variable(file: matlab.Hdf5Walk, name: str, node: Any) -> Entry | Iterator[Entry]:
    # Such as "matrix", "float complex matrix", "int32 scalar", "sq_string", "sparse bool matrix".
    kind = node["type"][()].decode()
    words, value = kind.split(), node.get("value")
    if kind == "scalar struct":
        return file.members(f"{name}.", value)
    if "sparse" in words:
        return matlab.refused(name, "sparse")
    if kind.endswith("range"):
        return matlab.refused(name, "range")
    if words[-1] not in ("matrix", "null_matrix", "scalar", "bool"):
        return matlab.refused(name, "char" if kind.endswith("string") else kind)
    if "OCTAVE_EMPTY_MATRIX" in node.attrs:  # Then `value` holds the shape.
        dtype = matlab.NUMERIC_CLASSES[_CLASSES.get(words[0], words[0])]
        dtype = complex_of(dtype) if "complex" in words else dtype
        entry = matlab.empty(name, tuple(value[...][::-1].tolist()), dtype)
    else:
        entry = file.array(name, value, Arrangement.COLUMN_MAJOR)
    return matlab.marked(entry, "Octave")
