"""NetCDF: what its variables mean. `netcdf3` and `netcdf4` find them in the two kinds of file."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lacli.formats.sources.base import Arrangement, Entry, Source, array_entry
from lacli.formats.sources.netcdf_variables import DESCRIBED_BY, Variable
from lacli.formats.storage import cf
from lacli.formats.storage.base import ComplexAxis

#: The names of a last dimension that is (real, imaginary), as netCDF4 and xarray know them.
_COMPLEX_DIMENSIONS = ("complex", "ri", "_pfnc_complex")


class NetCdf(Source):
    format = "NetCDF"
    column_major_warning = (
        "is NetCDF, which is read in the order of its dimensions in spite of --column-major; "
        "to transpose its matrices, give --axes=-1,-2"
    )

    def __init__(self, label: str, path: Path) -> None:
        super().__init__(label, path)
        with path.open("rb") as file:
            if file.peek().startswith(b"CDF"):
                from lacli.formats.sources.netcdf3 import Classic

                self._groups = Classic(self, file).groups
            else:
                from lacli.formats.sources.netcdf4 import Enhanced

                self._groups = Enhanced(self, path).groups

    def scan(self) -> Iterator[Entry]:
        for group in self._groups():
            describing = {
                name
                for attributes in (group.attributes, *(v.attributes for v in group.variables))
                for key in DESCRIBED_BY
                if key in attributes
                for text in np.ravel(attributes[key])
                for name in str(text).split()
            }
            for variable in group.variables:
                entry = _entry(group.prefix + variable.name, variable)
                if variable.name in describing or variable.name in variable.dimensions:
                    entry.auxiliary = True
                    entry.conventions.append("coordinate")
                yield entry
            yield from group.refused


def _entry(name: str, variable: Variable) -> Entry:
    entry = array_entry(name, variable.shape, variable.stored, variable.open, Arrangement.ROW_MAJOR)
    entry.conventions += [key for key in cf.ATTRIBUTES if key in variable.attributes]
    paired = variable.shape[-1:] == (2,) and variable.dimensions[-1] in _COMPLEX_DIMENSIONS
    if paired and variable.stored.kind in "iuf":
        entry.shape, entry.open = variable.shape[:-1], lambda: ComplexAxis(variable.open())
        entry.conventions.append(f"complex along {variable.dimensions[-1]}")
    elif variable.stored.kind in "iu":
        entry.masked_integers = not variable.attributes.keys() & {"scale_factor", "add_offset"}
    return entry
