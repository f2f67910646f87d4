"""MAT files of version 4: matrices one after another, each behind five integers and its name."""

import os
import re
import struct
from collections.abc import Iterator
from math import prod
from typing import NamedTuple

import numpy as np

from lacli.arrays import Shape
from lacli.formats.faults import truncated
from lacli.formats.sources import matlab
from lacli.formats.sources.base import Entry, Source
from lacli.formats.storage.elements import DType
from lacli.formats.storage.raw import FileBytes, Raw, open_descriptor

_STORED = ("f8", "f4", "i4", "i2", "u2", "u1")
#: Every number is a double, however it is stored.
_KINDS = ("double", "char", "sparse")
_FIXED_BYTES, _LONGEST_NAME = 20, 4096


class Header(NamedTuple):
    name: str
    kind: str
    #: Columns, then rows.
    shape: Shape
    stored: DType
    #: Two if it is complex.
    parts: int
    length: int

    @property
    def part_bytes(self) -> int:
        return prod(self.shape) * self.stored.itemsize


def header_at(descriptor: int, offset: int) -> Header | None:
    """None if these bytes are no header. The format has no other mark."""
    data = os.pread(descriptor, _FIXED_BYTES + _LONGEST_NAME, offset)
    for machine, endian in enumerate("<>" if len(data) > _FIXED_BYTES else ""):
        code, rows, columns, imaginary, length = struct.unpack_from(f"{endian}5I", data)
        # The decimal digits of the code: the machine, 0, the stored type, the kind.
        stored, kind = divmod(code - 1000 * machine, 10)
        name = re.fullmatch(rb"([!-~]+)\0+", data[_FIXED_BYTES : _FIXED_BYTES + length])
        if 0 <= stored < len(_STORED) and kind < len(_KINDS) and imaginary < 2 and name:
            dtype, size = np.dtype(endian + _STORED[stored]), _FIXED_BYTES + length
            shape = (columns, rows)
            return Header(name[1].decode(), _KINDS[kind], shape, dtype, 1 + imaginary, size)
    return None


class Matlab4(Source):
    format = "MATLAB v4"

    def scan(self) -> Iterator[Entry]:
        """Of variables with one name, as `save -append` leaves them, the last counts."""
        assert self.path is not None
        descriptor = open_descriptor(self.path, self.resources)
        entries, end, size = {}, 0, os.fstat(descriptor).st_size
        while end < size:
            if (header := header_at(descriptor, end)) is None:
                raise ValueError(f"no variable begins at byte {end:,}")
            start = end + header.length
            if (end := start + header.part_bytes * header.parts) > size:
                raise truncated(self.label, size, end)
            entries[header.name] = self._entry(header, descriptor, start)
        return iter(entries.values())

    def _entry(self, header: Header, descriptor: int, start: int) -> Entry:
        if header.kind != "double":
            return matlab.refused(header.name, header.kind)
        label, size = self.label_of(header.name), header.part_bytes
        data = [FileBytes(label, descriptor, start + i * size, size) for i in range(header.parts)]
        storage = matlab.Parts(
            [Raw(part, header.shape, header.stored) for part in data],
            np.dtype(complex if header.parts == 2 else float),
        )
        return matlab.numeric(header.name, header.kind, header.shape, lambda: storage)
