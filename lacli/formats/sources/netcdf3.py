"""Classic NetCDF, whose stored numbers are read by netCDF4."""

import os
from collections.abc import Iterator
from functools import partial
from math import prod
from pathlib import Path
from typing import IO, Any

import numpy as np

from lacli.arrays import Array
from lacli.formats.faults import truncated
from lacli.formats.sources.netcdf import ATTRIBUTES, Group, NetCdf, Variable, result_attributes
from lacli.formats.storage.base import Storage
from lacli.formats.storage.boxes import Box
from lacli.formats.storage.cf import Unpacked
from lacli.formats.storage.elements import place
from lacli.formats.storage.netcdf_library import LOCK, import_library
from lacli.formats.storage.raw import open_descriptor

#: Bytes per element of the types 1 (byte) to 11 (unsigned 64-bit integer).
_TYPE_BYTES = dict(enumerate((1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8), start=1))


class Classic(NetCdf):
    def __init__(self, label: str, path: Path) -> None:
        super().__init__(label, path)
        library = import_library(f"{label} is NetCDF 3")
        with path.open("rb") as file:
            # Past the end of the file the library reads zeros, with no error.
            if (needed := _needed_length(file)) > (found := os.fstat(file.fileno()).st_size):
                raise truncated(label, found, needed)
        with LOCK:
            # A name that the library does not take for a URL or an archive, or fail to encode.
            self._root = library.Dataset(f"/dev/fd/{open_descriptor(path, self.resources)}")
            self.resources.callback(self._close)
            self._root.set_auto_maskandscale(False)
            self._root.set_auto_chartostring(False)
            self.attributes = result_attributes(_all_attributes(self._root))

    def _close(self) -> None:
        with LOCK:
            self._root.close()

    def groups(self) -> list[Group]:
        with LOCK:
            variables = [self._variable(*item) for item in self._root.variables.items()]
            return [Group("", _attributes(self._root), variables)]

    def _variable(self, name: str, variable: Any) -> Variable:
        attributes = _attributes(variable)
        unpacks = self.unpacks(attributes)

        def opener() -> Storage:
            stored = _Stored(variable)
            return Unpacked(self.label_of(name), stored, attributes) if unpacks else stored

        def load() -> Array:
            with LOCK:
                return np.asarray(variable[...])

        form = variable.shape, variable.dtype, variable.dimensions
        describe = partial(_all_attributes, variable)
        return Variable(name, *form, attributes, opener, load, describe, unpacks)


def _attributes(owner: Any) -> dict[str, Any]:
    return {key: owner.getncattr(key) for key in owner.ncattrs() if key in ATTRIBUTES}


def _all_attributes(owner: Any) -> dict[str, Any]:
    with LOCK:
        return {key: owner.getncattr(key) for key in owner.ncattrs()}


class _Stored(Storage):
    def __init__(self, variable: Any) -> None:
        with LOCK:
            super().__init__(variable.shape, variable.dtype)
        self._variable = variable

    def read(self, box: Box, out: Array, threads: int = 1) -> None:
        for piece, target in self.pieces(box, out):
            with LOCK:
                values = self._variable[piece or ...]
            place(target, np.reshape(values, target.shape))


def _needed_length(file: IO[bytes]) -> int:
    """The end of the last variable according to the header."""
    magic = file.read(4)
    count_bytes, offset_bytes = {1: (4, 4), 2: (4, 8), 5: (8, 8)}[magic[3]]

    def number(width: int = count_bytes) -> int:
        if len(data := file.read(width)) < width:
            raise EOFError("it ends inside its header")
        return int.from_bytes(data, "big")

    def skip_values(width: int = 1) -> None:
        file.seek(_padded(number() * width), os.SEEK_CUR)

    def named_items() -> Iterator[None]:
        number(4)  # The tag of the list.
        for _ in range(number()):
            skip_values()
            yield

    def skip_attributes() -> None:
        for _ in named_items():
            skip_values(_TYPE_BYTES[number(4)])

    records = number()
    dimensions = [number() for _ in named_items()]  # That of the records is 0.
    skip_attributes()
    fixed: list[tuple[int, int]] = []
    recorded: list[tuple[int, int]] = []
    for _ in named_items():
        shape = [dimensions[number()] for _ in range(number())]
        skip_attributes()
        size = prod(filter(None, shape)) * _TYPE_BYTES[number(4)]
        number()  # The size again, but capped at 32 bits.
        (recorded if 0 in shape else fixed).append((number(offset_bytes), size))
    # A record holds one padded slice of each record variable; a lone one is not padded.
    stride = sum(_padded(size) if len(recorded) > 1 else size for _, size in recorded)
    last_record = [(start + (records - 1) * stride, size) for start, size in recorded if records]
    return max((start + size for start, size in fixed + last_record), default=0)


def _padded(size: int) -> int:
    return -(-size // 4) * 4
