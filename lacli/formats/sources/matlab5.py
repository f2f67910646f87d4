"""MAT files of versions 5 to 7, through SciPy, which loads a variable whole."""

import os
import struct
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from io import BytesIO
from math import prod
from pathlib import Path

import numpy as np
from scipy.io import loadmat, whosmat

from lacli.errors import InputError
from lacli.formats.faults import check_fits, reading, truncated
from lacli.formats.sources import matlab
from lacli.formats.sources.base import Entry, Order, Source, array_entry
from lacli.formats.storage.base import InMemory, Storage
from lacli.formats.storage.elements import complex_of
from lacli.operations import Array, Shape

#: A variable's name, shape and class lie within this much of it, compressed or not.
_DESCRIPTION_BYTES = 8192


class Matlab5(Source):
    format = "MATLAB v5 to v7"

    def __init__(self, label: str, path: Path) -> None:
        super().__init__(label, path)
        self._file = self.resources.enter_context(path.open("rb"))

    @cached_property
    def _variables(self) -> list[tuple[str, Shape, str]]:
        return [variable for variable in self._list() if variable[0] != "__function_workspace__"]

    def _list(self) -> Iterator[tuple[str, Shape, str]]:
        """Each variable's name, shape and class. SciPy is shown one at a time, because it fails on
        a whole file that holds a MATLAB object, such as a string or a table."""
        header, size = self._file.read(128), os.fstat(self._file.fileno()).st_size
        tag = struct.Struct("<2I" if header.endswith(b"IM") else ">2I")
        while beginning := self._file.read(_DESCRIPTION_BYTES):
            length = tag.size + tag.unpack_from(beginning)[1]
            if (end := self._file.seek(length - len(beginning), os.SEEK_CUR)) > size:
                raise truncated(self.label, size, end)
            with suppress(TypeError):
                yield from whosmat(BytesIO(header + beginning[:length]))

    def scan(self) -> Iterator[Entry]:
        for variable in self._variables:
            yield from self._variable(*variable)

    def find(self, name: str) -> Entry | None:
        """Loads no other variable, as listing the fields of every struct would."""
        name = name.strip("/").replace("/", ".")
        named = (variable for variable in self._variables if variable[0] == name.partition(".")[0])
        return next((e for v in named for e in self._variable(*v) if e.name == name), None)

    def _variable(self, name: str, shape: Shape, kind: str) -> Iterator[Entry]:
        if kind == "struct" and prod(shape) == 1:
            yield from _field(name, self._load(name))
        elif kind in matlab.NUMERIC_CLASSES:
            opener = partial(self._open, name, shape, kind)
            entry = Entry(name, shape[::-1], kind, opener, order=Order.COLUMN_MAJOR)
            yield matlab.marked(entry, "MATLAB")
        else:
            yield matlab.refused(name, kind, shape[::-1])

    def _open(self, name: str, shape: Shape, kind: str) -> Storage:
        label, dtype = self.label_of(name), matlab.NUMERIC_CLASSES[kind]
        check_fits(label, prod(shape) * dtype.itemsize, "save it with -v7.3, which is streamed")
        values = self._load(name)
        if not isinstance(values, np.ndarray):  # SciPy lists a sparse mask as logical.
            raise InputError(f"{label} {matlab.refused(name, 'sparse').refusal}")
        # MATLAB stores whole numbers in the smallest type that holds them; the class is the truth.
        if values.dtype.kind == "c":
            dtype = complex_of(dtype)
        return InMemory(values.T, dtype)

    def _load(self, name: str) -> Array:
        # Not mat_dtype=True, which drops imaginary parts. A variable that SciPy cannot read is a
        # warning to it.
        with reading(self.label_of(name)), warnings.catch_warnings(action="error"):
            values: Array = loadmat(self._file, variable_names=[name])[name]
        return values


def _field(name: str, values: Array) -> Iterator[Entry]:
    """The arrays in a part of a struct that is loaded already."""
    if not isinstance(values, np.ndarray):
        yield matlab.refused(name, "sparse")
    elif values.dtype.kind in "biufc":
        opener = partial(InMemory, values.T)
        entry = array_entry(name, values.T.shape, values.dtype, opener, Order.COLUMN_MAJOR)
        yield matlab.marked(entry, "MATLAB")
    elif type(values) is not np.ndarray:
        yield matlab.refused(name, "object")
    elif values.dtype.names and values.size == 1:
        for field in values.dtype.names:
            yield from _field(f"{name}.{field}", values[field].flat[0])
    else:
        kind = "struct" if values.dtype.names else "cell" if values.dtype == object else "char"
        yield matlab.refused(name, kind, values.T.shape)
