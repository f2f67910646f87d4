"""A result as the named dimensions and variables that NetCDF and Zarr hold for xarray."""

import json
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np

from lacli.arrays import Array
from lacli.formats.labels import Coordinate
from lacli.formats.provenance import INTERNAL
from lacli.formats.sinks.base import Contents

#: Attributes of a coordinate that name other variables of the input.
_REFERENCES = ("bounds", "climatology", "coordinates", "ancillary_variables", "formula_terms")
#: NetCDF takes names of up to 256 bytes, and a file system up to 255. A suffix may be added.
_LONGEST_NAME = 200
#: netCDF4 would take a last dimension of such a name for the parts of complex numbers.
_RESERVED = ("zarr.json", "complex", "ri", "_pfnc_complex")


@dataclass
class Variable:
    dimensions: tuple[str, ...]
    attributes: dict[str, Any] = field(default_factory=dict)


class Variables:
    """The arrays keep their names, so a dimension or a coordinate of the same name gives way."""

    def __init__(self, contents: Contents) -> None:
        #: The length of each dimension.
        self.dimensions: dict[str, int] = {}
        self.arrays: dict[str, Variable] = {}
        self.coordinates: dict[str, Variable] = {}
        self.warnings: list[str] = []
        self._contents = contents
        self._taken = {*contents.every_array, *_RESERVED}
        self._sources: dict[str, Coordinate] = {}
        self._batch = self._name_batch()
        for coordinate in contents.labels.coordinates:
            self._add_coordinate(coordinate)
        for name in contents.every_array:
            self._add_array(name)

    def values(self, name: str) -> Array:
        """Those of a coordinate. Both formats hold text as UTF-8, which a file name need not be."""
        values = np.asarray(self._sources[name].read())
        if values.dtype.kind not in "OUT":
            return values
        texts = [_encodable(str(text)) for text in values.ravel().tolist()]
        return np.array(texts, object).reshape(values.shape)

    def _name_batch(self) -> tuple[str, ...]:
        given, batch = self._contents.labels.dimensions, self._contents.batch
        names = [name and self._claim_input("dimension", name) for name in given]
        for axis, name in enumerate(names):
            names[axis] = name or self._claim_own(f"batch_{axis}" if batch[1:] else "batch")
        self.dimensions |= {str(name): extent for name, extent in zip(names, batch, strict=True)}
        return tuple(map(str, names))

    def _add_coordinate(self, coordinate: Coordinate) -> None:
        dimensions = tuple(self._batch[axis] for axis in coordinate.axes)
        given = [self._contents.labels.dimensions[axis] for axis in coordinate.axes]
        if given == [coordinate.name] and dimensions[0] not in self.coordinates:
            name = dimensions[0]
        else:
            name = self._claim_input("coordinate", coordinate.name)
        attributes = {
            valid_name(key): _encodable(value) if isinstance(value, str) else value
            for key, value in coordinate.attributes.items()
            if key not in _REFERENCES
        }
        if not all(self.dimensions[each] for each in dimensions):
            attributes.pop("calendar", None)  # xarray fails to decode no times in a model's own.
        self.coordinates[name], self._sources[name] = Variable(dimensions, attributes), coordinate

    def _add_array(self, name: str) -> None:
        contents, shape = self._contents, self._contents.shape(name)
        leading: Sequence[int | None] = range(len(contents.batch))
        if name in contents.whole:
            leading = contents.kept_axes.get(name, ())
        # Reductions over different axes, once combined, may have two that stem from the same.
        dimensions = [
            self._claim_own(f"{name}_batch_{k}")
            if axis is None or axis in leading[:k]
            else self._batch[axis]
            for k, axis in enumerate(leading)
        ]
        rank = len(shape) - len(leading)
        words = {1: ["index"], 2: ["row", "column"]}.get(rank) or map("axis_{}".format, range(rank))
        dimensions += [self._claim_own(f"{name}_{word}") for word in words]
        self.dimensions |= dict(zip(dimensions, shape, strict=True))
        self.arrays[name] = variable = Variable(tuple(dimensions))
        if name.startswith(INTERNAL):
            return
        attached = [
            key
            for key, each in self.coordinates.items()
            if each.dimensions != (key,) and set(each.dimensions) <= set(dimensions)
        ]
        if attached:
            variable.attributes["coordinates"] = " ".join(attached)
        for key in attached:
            if self.coordinates[key].attributes.keys() & {"grid_mapping_name", "crs_wkt"}:
                variable.attributes["grid_mapping"] = key

    def _claim_input(self, what: str, name: str) -> str:
        wanted = valid_name(name)
        if what == "coordinate":
            wanted = re.sub(r"\s", "_", wanted)  # An attribute lists them, with spaces between.
        found = self._claim(f"{wanted}_input" if wanted in self._taken else wanted)
        if found != name:
            reason = "that name is taken" if wanted == name else "its format allows no such name"
            self.warnings.append(f"the {what} {name} is called {found} in the output: {reason}")
        return found

    def _claim_own(self, name: str) -> str:
        """The input's names come first, although its coordinates get theirs later."""
        theirs = {each.name for each in self._contents.labels.coordinates}
        return self._claim(valid_name(name), theirs)

    def _claim(self, name: str, avoided: set[str] | None = None) -> str:
        names = (f"{name}_{number}" if number > 1 else name for number in count(1))
        found = next(x for x in names if x not in self._taken and x not in (avoided or ()))
        self._taken.add(found)
        return found


def valid_name(name: str) -> str:
    """One that NetCDF allows, and that is safe as the name of a folder."""
    name = unicodedata.normalize("NFC", _encodable(name))
    name = name.encode()[:_LONGEST_NAME].decode(errors="ignore")
    name = re.sub(r"[/\\\x00-\x1f\x7f]|\s\Z", "_", name)
    return name if re.match(r"\w|[^\x00-\x7f]", name) else f"_{name}"


def text_attributes(contents: Contents) -> dict[str, str | int]:
    """As in HDF5, so that xarray can save a Zarr result as NetCDF."""
    return {
        key: value if isinstance(value, str | int) else json.dumps(value)
        for key, value in contents.attributes.items()
    }


def _encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode().replace("\0", "")
