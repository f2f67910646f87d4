"""Octave's `save -hdf5`: each variable is a group with a `type` and a `value` of reversed axes."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np

from lacli.formats.sources import matlab
from lacli.formats.sources.base import Entry, Order

if TYPE_CHECKING:
    from lacli.formats.sources.hdf5 import Hdf5


def is_variable(node: Any) -> bool:
    return isinstance(node, h5py.Group) and "OCTAVE_NEW_FORMAT" in node.attrs


def variable(file: "Hdf5", name: str, node: Any) -> Entry | Iterator[Entry]:
    # Such as "matrix", "float complex matrix", "int32 scalar", "sq_string", "sparse bool matrix".
    kind = node["type"][()].decode()
    words, value = kind.split(), node.get("value")
    if kind == "scalar struct":
        return file.members(f"{name}.", value)
    if "sparse" in words:
        return matlab.refused(name, "sparse")
    if words[-1] not in ("matrix", "null_matrix", "scalar", "bool"):
        return matlab.refused(name, "char" if kind.endswith("string") else kind)
    if "OCTAVE_EMPTY_MATRIX" in value.attrs:
        real = np.float32 if "float" in words else np.float64
        dtype = np.result_type(real, np.complex64 if "complex" in words else real)
        entry = matlab.empty(name, tuple(value[...][::-1].tolist()), dtype)
    else:
        entry = file.array(name, value, Order.COLUMN_MAJOR)
    return matlab.marked(entry, "Octave")
