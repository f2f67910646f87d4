"""MAT files of versions 5 to 7. A variable is loaded whole."""

import os
import struct
import zlib
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lacli.formats.faults import check_fits, reading, truncated
from lacli.formats.sources import matlab
from lacli.formats.sources.base import Entry, Source
from lacli.formats.sources.matlab5_elements import COMPRESSED, MATRIX, Variable
from lacli.formats.storage.base import InMemory, Storage
from lacli.formats.storage.raw import FileBytes, open_descriptor

_HEADER_BYTES, _TAG_BYTES = 128, 8
#: A variable's name, shape and class lie within this much of it, compressed or not.
_DESCRIPTION_BYTES = 8192
_PIECE_BYTES = 1 << 20
_WAY_OUT = "save it with -v7.3, which is streamed"


class _Place(NamedTuple):
    """The bytes of a variable in the file, after its tag."""

    start: int
    length: int
    compressed: bool


class Matlab5(Source):
    format = "MATLAB v5 to v7"

    def __init__(self, label: str, path: Path) -> None:
        super().__init__(label, path)
        self._descriptor = open_descriptor(path, self.resources)
        self._endian = "<" if os.pread(self._descriptor, 2, _HEADER_BYTES - 2) == b"IM" else ">"
        self._tag = struct.Struct(f"{self._endian}2I")

    @cached_property
    def _variables(self) -> dict[str, tuple[Variable, _Place]]:
        """Of variables with one name, as `save -append` leaves them, the last counts."""
        variables = {}
        start, size = _HEADER_BYTES, os.fstat(self._descriptor).st_size
        while tag := os.pread(self._descriptor, _TAG_BYTES, start):
            kind, length = self._tag.unpack(tag.ljust(_TAG_BYTES, b"\0"))
            place = _Place(start + _TAG_BYTES, length, kind == COMPRESSED)
            if (start := place.start + length) > size:
                raise truncated(self.label, size, start)
            if kind not in (MATRIX, COMPRESSED):
                raise ValueError(f"an element of type {kind} stands where a variable belongs")
            variable = Variable(memoryview(self._beginning(place)), self._endian)
            if variable.name:  # That without one holds the insides of objects and functions.
                variables[variable.name] = variable, place
        return variables

    def scan(self) -> Iterator[Entry]:
        for name in self._variables:
            yield from self._entries(name)

    def find(self, name: str) -> Entry | None:
        """Loads no other variable, as listing the fields of every struct would."""
        name = name.strip("/").replace("/", ".")
        if (outermost := name.partition(".")[0]) not in self._variables:
            return None
        return next((entry for entry in self._entries(outermost) if entry.name == name), None)

    def _entries(self, name: str) -> Iterator[Entry]:
        variable, place = self._variables[name]
        return self._arrays(name, variable, partial(self._load, name, place))

    def _arrays(
        self, name: str, variable: Variable, load: Callable[[], Variable]
    ) -> Iterator[Entry]:
        if variable.is_one_struct:
            for key, field in load().fields():
                yield from self._arrays(f"{name}.{key}", field, partial(_itself, field))
        elif variable.kind in matlab.NUMERIC_CLASSES:

            def opener() -> Storage:
                size = prod(variable.shape or ()) * variable.dtype.itemsize
                check_fits(self.label_of(name), size, _WAY_OUT)
                return matlab.Parts([*map(InMemory, load().parts())], variable.dtype)

            yield matlab.numeric(name, variable.kind, variable.shape, opener)
        else:
            yield matlab.refused(name, variable.kind, variable.shape)

    def _beginning(self, place: _Place) -> bytes:
        data = os.pread(self._descriptor, min(place.length, _DESCRIPTION_BYTES), place.start)
        if place.compressed:
            return zlib.decompressobj().decompress(data, _DESCRIPTION_BYTES)[_TAG_BYTES:]
        return data

    def _load(self, name: str, place: _Place) -> Variable:
        label = self.label_of(name)
        with reading(label):
            if place.compressed:
                return Variable(self._inflated(label, place), self._endian)
            check_fits(label, place.length, _WAY_OUT)
            data = np.empty(place.length, np.uint8).data
            FileBytes(label, self._descriptor, place.start, place.length).fill(0, data)
            return Variable(data, self._endian)

    def _inflated(self, label: str, place: _Place) -> memoryview:
        """Not `zlib.decompress`: MATLAB has written streams that are whole but have no end mark."""
        stream, data, filled = zlib.decompressobj(), None, 0
        for offset in range(0, place.length, _PIECE_BYTES):
            count = min(_PIECE_BYTES, place.length - offset)
            packed = os.pread(self._descriptor, count, place.start + offset)
            while piece := stream.decompress(packed, _PIECE_BYTES):
                if data is None:
                    size = _TAG_BYTES + self._tag.unpack_from(piece)[1]
                    check_fits(label, size, _WAY_OUT)
                    data = np.empty(size, np.uint8).data
                if filled + len(piece) > len(data):
                    raise ValueError("it holds more than its length says")
                data[filled : filled + len(piece)] = piece
                filled, packed = filled + len(piece), stream.unconsumed_tail
        assert data is not None, "its beginning has been read"
        return data[_TAG_BYTES:filled]


def _itself(variable: Variable) -> Variable:
    return variable
