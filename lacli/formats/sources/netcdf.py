"""NetCDF: what its variables mean. `netcdf3` and `netcdf4` find them in the two kinds of file."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lacli.arrays import Shape
from lacli.formats.sources.base import Arrangement, Entry, Source, array_entry
from lacli.formats.storage import cf
from lacli.formats.storage.base import ComplexAxis, Storage
from lacli.formats.storage.elements import DType

#: The names of a last dimension that is (real, imaginary), as netCDF4 and xarray know them.
_COMPLEX_DIMENSIONS = ("complex", "ri", "_pfnc_complex")
#: Attributes by which the CF conventions name the variables that describe another.
_DESCRIBED_BY = ("coordinates", "bounds", "climatology", "grid_mapping")
#: All that lacli looks at.
ATTRIBUTES = (*cf.ATTRIBUTES, *_DESCRIBED_BY)


@dataclass
class Variable:
    name: str
    shape: Shape
    stored: DType
    dimensions: tuple[str, ...]
    attributes: dict[str, Any]
    #: Gives its numbers unpacked, with NaN for those that are missing.
    open: Callable[[], Storage]


@dataclass
class Group:
    #: What the names of its entries begin with.
    prefix: str
    attributes: dict[str, Any]
    variables: list[Variable] = field(default_factory=list)
    #: Members that cannot be opened.
    refused: list[Entry] = field(default_factory=list)


class NetCdf(Source):
    format = "NetCDF"
    column_major_warning = (
        "is NetCDF, which is read in the order of its dimensions in spite of --column-major; "
        "to transpose its matrices, give --axes=-1,-2"
    )

    @abstractmethod
    def groups(self) -> list[Group]: ...

    def scan(self) -> Iterator[Entry]:
        for group in self.groups():
            describing = {
                name
                for attributes in (group.attributes, *(v.attributes for v in group.variables))
                for key in _DESCRIBED_BY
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
