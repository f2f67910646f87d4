"""NetCDF 3 and 4, through netCDF4, which applies packing, fill values and complex conventions."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from threading import RLock
from typing import Any

import numpy as np

from lacli.errors import InputError
from lacli.formats.sources.base import Entry, Order, Source, array_entry
from lacli.formats.storage.base import Storage
from lacli.formats.storage.boxes import Box, extents, relative
from lacli.formats.storage.elements import place
from lacli.operations import Array

#: The C library is not thread-safe, even across files, and netCDF4 releases the GIL around it.
_LIBRARY = RLock()
#: Attributes by which the CF conventions name the variables that describe another.
_DESCRIBED_BY = ("coordinates", "bounds", "climatology", "grid_mapping")
_APPLIED = (
    "scale_factor",
    "add_offset",
    "_FillValue",
    "missing_value",
    "valid_range",
    "valid_min",
    "valid_max",
    "_Unsigned",
)


class NetCdf(Source):
    format = "NetCDF"
    column_major_warning = (
        "is NetCDF, which is read in the order of its dimensions in spite of --column-major; "
        "to transpose its matrices, give --axes=-1,-2"
    )

    def __init__(self, label: str, path: Path) -> None:
        super().__init__(label, path)
        try:
            import netCDF4
        except ImportError:
            raise InputError(
                f"{label} is NetCDF; install lacli's extra `formats`, which brings netCDF4"
            ) from None
        self._open_dataset = partial(netCDF4.Dataset, auto_complex=True)
        with _LIBRARY, warnings.catch_warnings(action="ignore"):
            self._root = self._open_dataset(self.library_name())
        self.resources.callback(self._close_root)

    def _close_root(self) -> None:
        with _LIBRARY:
            self._root.close()

    def scan(self) -> Iterator[Entry]:
        with _LIBRARY:
            return iter(list(self._group("", self._root)))

    def _group(self, prefix: str, group: Any) -> Iterator[Entry]:
        describing = {
            name
            for owner in (group, *group.variables.values())
            for key in _DESCRIBED_BY
            if key in owner.ncattrs()
            for name in str(owner.getncattr(key)).split()
        }
        for name, variable in group.variables.items():
            stored = np.dtype(
                object if type(variable.datatype).__name__ == "VLType" else variable.dtype
            )
            opener = partial(self._open, prefix + name, variable)
            entry = array_entry(prefix + name, variable.shape, stored, opener, Order.ROW_MAJOR)
            entry.conventions += [key for key in _APPLIED if key in variable.ncattrs()]
            if name in describing or name in variable.dimensions:
                entry.auxiliary = True
                entry.conventions.append("coordinate")
            yield entry
        for name, inner in group.groups.items():
            yield from self._group(f"{prefix}{name}/", inner)

    def _open(self, name: str, variable: Any) -> Storage:
        with _LIBRARY:
            if self._root.disk_format == "NETCDF3" and variable.size:
                self._check_whole(name)
            return _Variable(variable)

    def _check_whole(self, name: str) -> None:
        """Past the end of a classic file the library reads zeros; past that of memory it fails."""


class _Variable(Storage):
    """Masked entries become NaN, so integers are read as floats."""

    def __init__(self, variable: Any) -> None:
        chunks = variable.chunking()
        shape = variable.shape
        unpacked = np.asarray(variable[(slice(0, 1),) * len(shape)]).dtype
        dtype = np.dtype(np.float64) if unpacked.kind in "biu" else unpacked
        super().__init__(
            shape, dtype, tuple(chunks[: len(shape)]) if isinstance(chunks, list) else None
        )
        self._variable = variable

    def read(self, box: Box, out: Array, threads: int = 1) -> None:
        for piece in self.pieces(box):
            with _LIBRARY:
                values = self._variable[piece or ...]
            target = out[(*relative(piece, box), ...)]
            place(target, np.ma.getdata(values).reshape(extents(piece)))
            if np.ma.is_masked(values):
                target[np.ma.getmaskarray(values).reshape(target.shape)] = np.nan
