"""What the variables of NetCDF's data model mean. `netcdf3`, `netcdf4` and `zarr` find them."""

import json
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lacli.arrays import Array, Shape
from lacli.formats.labels import Coordinate, Labels
from lacli.formats.provenance import FORMAT, UNFINISHED, parsed
from lacli.formats.sources.base import Arrangement, Entry, Source, array_entry
from lacli.formats.sources.coordinates import can_label, stored_coordinate
from lacli.formats.storage import cf
from lacli.formats.storage.base import ComplexAxis, Storage
from lacli.formats.storage.elements import DType

#: The names of a last dimension that is (real, imaginary), as netCDF4 and xarray know them.
_COMPLEX_DIMENSIONS = ("complex", "ri", "_pfnc_complex")
#: Attributes by which the CF conventions name the variables that describe another.
_DESCRIBED_BY = ("coordinates", "bounds", "climatology", "grid_mapping")
#: All that lacli looks at, except in a coordinate. With `dtype`, xarray marks booleans.
ATTRIBUTES = (*cf.ATTRIBUTES, *_DESCRIBED_BY, "dtype")


@dataclass
class Variable:
    name: str
    shape: Shape
    stored: DType
    #: "" for an axis without a name.
    dimensions: tuple[str, ...]
    #: Those of `ATTRIBUTES`.
    attributes: dict[str, Any]
    #: Gives its numbers: if `unpacks`, unpacked and with NaN for those that are missing.
    open: Callable[[], Storage]
    #: For a coordinate: all of its elements as they are stored, and all of its attributes.
    load: Callable[[], Array]
    describe: Callable[[], Mapping[str, Any]]
    unpacks: bool = True


@dataclass
class Group:
    #: What the names of its entries begin with.
    prefix: str
    attributes: dict[str, Any]
    variables: list[Variable] = field(default_factory=list)
    #: Members that cannot be opened.
    refused: list[Entry] = field(default_factory=list)


#: A coordinate, with the name and the length of each of its dimensions.
_Placed = tuple[Coordinate, list[tuple[str, int]]]


class NetCdf(Source):
    format = "NetCDF"
    column_major_warning = (
        "is NetCDF, which is read in the order of its dimensions in spite of --column-major; "
        "to transpose its matrices, give --axes=-1,-2"
    )

    @abstractmethod
    def groups(self) -> list[Group]:
        """Each before those inside it."""

    def unpacks(self, attributes: Mapping[str, Any]) -> bool:
        """lacli's own arrays have no missing entries, unless an attribute says so."""
        return not self.attributes or any(key in attributes for key in cf.ATTRIBUTES)

    def scan(self) -> Iterator[Entry]:
        inherited: dict[str, dict[str, _Placed]] = {}
        for group in self.groups():
            outer = inherited.get("".join(group.prefix[:-1].rpartition("/")[:2]), {})
            own = self._coordinates(group)
            # As in xarray's trees, a group sees the index coordinates of those around it.
            indexes = {name: x for name, x in own.items() if [name] == [d for d, _ in x[1]]}
            inherited[group.prefix] = outer | indexes
            coordinates = list((outer | own).values())
            describing = _named_by(group, *_DESCRIBED_BY)
            for variable in group.variables:
                entry = _entry(group.prefix + variable.name, variable)
                entry.labels = _labels(variable, len(entry.shape or ()), coordinates)
                if variable.name in describing or variable.name in variable.dimensions:
                    entry.auxiliary = True
                    entry.conventions.append("coordinate")
                yield entry
            yield from group.refused

    def _coordinates(self, group: Group) -> dict[str, _Placed]:
        named = _named_by(group, "coordinates", "grid_mapping")
        return {
            variable.name: self._coordinate(self.label_of(group.prefix + variable.name), variable)
            for variable in group.variables
            if (variable.name in named or variable.name in variable.dimensions)
            and can_label(variable.stored)
        }

    def _coordinate(self, label: str, variable: Variable) -> _Placed:
        shape, stored, load = variable.shape, variable.stored, variable.load
        if stored == "S1" and shape and variable.dimensions[-1] != variable.name:
            shape, stored = shape[:-1], np.dtype(f"S{max(1, shape[-1])}")

            def load() -> Array:
                """The characters along the last axis make a text."""
                if not (characters := np.ascontiguousarray(variable.load())).size:
                    return np.zeros(shape, stored)
                return characters.view(stored).reshape(shape)

        found = stored_coordinate(label, variable.name, shape, stored, variable.describe(), load)
        return found, list(zip(variable.dimensions, shape, strict=False))


def _words(attributes: Mapping[str, Any], key: str) -> list[str]:
    return [word for text in np.ravel(attributes.get(key, ())) for word in str(text).split()]


def _named_by(group: Group, *keys: str) -> set[str]:
    return {
        name
        for attributes in (group.attributes, *(each.attributes for each in group.variables))
        for key in keys
        if key in attributes
        for name in _words(attributes, key)
    }


def _labels(variable: Variable, rank: int, coordinates: list[_Placed]) -> Labels:
    """As in xarray, a variable has every coordinate whose dimensions are among its own."""
    own = list(zip(variable.dimensions, variable.shape, strict=True))[:rank]
    found = []
    for coordinate, dimensions in coordinates:
        if all(each[0] and each in own for each in dimensions):
            # A dimension may stand for both the rows and the columns.
            places = {each: [a for a, d in enumerate(own) if d == each] for each in dimensions}
            if all(dimensions.count(each) <= len(places[each]) for each in dimensions):
                axes = tuple(places[each].pop(0) for each in dimensions)
                found.append(replace(coordinate, axes=axes))
    return Labels(tuple(name or None for name, _ in own), tuple(found))


def _entry(name: str, variable: Variable) -> Entry:
    entry = array_entry(name, variable.shape, variable.stored, variable.open, Arrangement.ROW_MAJOR)
    entry.conventions += [key for key in cf.ATTRIBUTES if key in variable.attributes]
    paired = variable.shape[-1:] == (2,) and variable.dimensions[-1] in _COMPLEX_DIMENSIONS
    if paired and variable.stored.kind in "iuf":
        entry.shape, entry.open = variable.shape[:-1], lambda: ComplexAxis(variable.open())
        entry.conventions.append(f"complex along {variable.dimensions[-1]}")
    elif variable.stored.kind in "iu" and variable.unpacks:
        entry.masked_integers = not variable.attributes.keys() & {"scale_factor", "add_offset"}
    elif variable.stored.kind in "iu" and _words(variable.attributes, "dtype") == ["bool"]:
        entry.open = lambda: cf.Truths(variable.open())
        entry.conventions.append("booleans as bytes")
    return entry


def result_attributes(stored: Mapping[str, Any]) -> dict[str, Any]:
    """What lacli recorded, if these are the attributes of one of its results."""
    if FORMAT not in stored and UNFINISHED not in stored:
        return {}
    # Users add attributes of their own, of any type.
    text = json.dumps(stored, default=lambda x: x.tolist() if hasattr(x, "tolist") else str(x))
    return parsed(json.loads(text))
