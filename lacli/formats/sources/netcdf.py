"""NetCDF 3 and 4, through netCDF4, which applies packing and fill values."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from threading import RLock
from typing import Any

import numpy as np

from lacli.errors import InputError
from lacli.formats.faults import truncated
from lacli.formats.sources.base import Entry, Order, Source, array_entry
from lacli.formats.sources.netcdf3 import needed_length
from lacli.formats.storage.base import ComplexAxis, Storage
from lacli.formats.storage.boxes import Box, extents, part, relative
from lacli.formats.storage.elements import place
from lacli.operations import Array

#: The C library is not thread-safe, even across files, and netCDF4 releases the GIL around it.
_LIBRARY = RLock()
#: The names of a last dimension that is (real, imaginary), as netCDF4 and xarray know them.
_COMPLEX_DIMENSIONS = ("complex", "ri", "_pfnc_complex")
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


@contextmanager
def _library(notes: list[str], prefix: str = "") -> Iterator[None]:
    """A turn at netCDF4. Its warnings, of what it skips, are added to `notes`."""
    with _LIBRARY, warnings.catch_warnings(record=True, action="ignore") as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    texts = (" ".join(str(w.message).removeprefix("WARNING:").split()) for w in caught or ())
    notes += [f"{prefix}netCDF4 says: {text}" for text in dict.fromkeys(texts)]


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
        with path.open("rb") as file:
            if (needed := needed_length(file)) > (found := path.stat().st_size):
                raise truncated(label, found, needed)
        # Not auto_complex=True: with it, asking for the chunks of a complex axis corrupts the heap.
        with _library(self.warnings, f"{label}: "):
            self._root = netCDF4.Dataset(self.library_name())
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
            opener = partial(_Variable, variable)
            entry = array_entry(prefix + name, variable.shape, stored, opener, Order.ROW_MAJOR)
            entry.conventions += [key for key in _APPLIED if key in variable.ncattrs()]
            paired = variable.shape[-1:] == (2,) and variable.dimensions[-1] in _COMPLEX_DIMENSIONS
            if paired and stored.kind in "iuf":
                entry.shape, entry.open = variable.shape[:-1], partial(_complex, variable)
                entry.conventions.append(f"complex along {variable.dimensions[-1]}")
            if name in describing or name in variable.dimensions:
                entry.auxiliary = True
                entry.conventions.append("coordinate")
            yield entry
        for name, inner in group.groups.items():
            yield from self._group(f"{prefix}{name}/", inner)


def _complex(variable: Any) -> Storage:
    return ComplexAxis(_Variable(variable))


class _Variable(Storage):
    """Masked entries become NaN, so integers are read as floats."""

    def __init__(self, variable: Any) -> None:
        notes: list[str] = []
        with _library(notes, "is read, but "):
            chunks, shape = variable.chunking(), variable.shape
            unpacked = np.asarray(variable[(slice(0, 1),) * len(shape) or ...]).dtype
        dtype = np.dtype(np.float64) if unpacked.kind in "biu" else unpacked
        super().__init__(shape, dtype, tuple(chunks) if isinstance(chunks, list) else None)
        self._variable, self.warnings = variable, notes

    def read(self, box: Box, out: Array, threads: int = 1) -> None:
        for piece in self.pieces(box):
            with _library([]):
                values = self._variable[piece or ...]
            target = part(out, relative(piece, box))
            place(target, np.ma.getdata(values).reshape(extents(piece)))
            if not values.dtype.names and np.ma.is_masked(values):
                target[np.ma.getmaskarray(values).reshape(target.shape)] = np.nan
