"""MATLAB's `save -v7.3`: HDF5 with reversed axes, and MATLAB_class on each variable."""

from collections.abc import Iterator
from typing import Any

import h5py

from lacli.formats.sources import matlab
from lacli.formats.sources.base import Arrangement, Entry
from lacli.formats.storage.hdf5 import attribute


def is_variable(node: Any) -> bool:
    return bool(h5py.h5a.exists(node.id, b"MATLAB_class"))


def variable(file: matlab.Hdf5Walk, name: str, node: Any) -> Entry | Iterator[Entry]:
    kind = str(attribute(node, "MATLAB_class"))
    if "MATLAB_sparse" in node.attrs:
        return matlab.refused(name, "sparse")
    if isinstance(node, h5py.Group):
        # The fields of a struct array are tables of references, which have no class.
        if kind == "struct" and all(map(is_variable, node.values())):
            return file.members(f"{name}.", node)
        return matlab.refused(name, kind)
    is_empty = attribute(node, "MATLAB_empty")
    shape = tuple(node[...].ravel()[::-1].tolist()) if is_empty else node.shape
    if kind not in matlab.NUMERIC_CLASSES:
        return matlab.refused(name, kind, shape)
    if is_empty:
        return matlab.marked(matlab.empty(name, shape, matlab.NUMERIC_CLASSES[kind]), "MATLAB")
    return matlab.marked(file.array(name, node, Arrangement.COLUMN_MAJOR), "MATLAB")
