"""NetCDF 4, read as the HDF5 that it is.

The NetCDF library scrambles a variable that is shorter than an unlimited dimension other than its
first (netcdf-c issue 1413), and returns stray memory for chunks never written in no-fill mode. It
also lacks filters that h5netcdf writes, such as LZF, and fails on a file system without locks.
"""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from lacli.arrays import Array
from lacli.formats.sources.hdf5_scales import NO_VARIABLE, all_attributes, load_whole
from lacli.formats.sources.netcdf import ATTRIBUTES, Group, NetCdf, Variable
from lacli.formats.storage.base import Storage
from lacli.formats.storage.boxes import whole
from lacli.formats.storage.cf import Unpacked
from lacli.formats.storage.elements import place
from lacli.formats.storage.hdf5 import FAILURES, H5pyStorage, attribute, objection, open_file
from lacli.formats.storage.hdf5_datasets import open_dataset, open_stored
from lacli.formats.storage.unwritten import Padded

#: Before the name of a variable that shares it with a dimension, without being its coordinate.
_NO_COORDINATE = "_nc4_non_coord_"
_DIMENSION_NUMBERS = "_Netcdf4Coordinates"
#: A chunk is often one record, and is read once. HDF5 2.0's larger cache only slows that down.
_CHUNK_CACHE_BYTES = 1 << 20


@dataclass
class _Dimension:
    name: str
    unlimited: bool
    #: That of the longest variable. The others hold only as much as was written to them.
    length: int = 0


class Enhanced(NetCdf):
    def __init__(self, label: str, path: Path, attributes: dict[str, Any]) -> None:
        """The `attributes` are what lacli recorded, if this is one of its results."""
        super().__init__(label, path)
        self.attributes = {key: x for key, x in attributes.items() if key != "_NCProperties"}
        file = open_file(label, path, rdcc_nbytes=_CHUNK_CACHE_BYTES)
        self._file = self.resources.enter_context(file)
        # What the walk has found. Objects are known by their `_identity`.
        self._groups: dict[tuple[int, ...], Group] = {}
        self._scales: dict[tuple[int, ...], _Dimension] = {}
        self._numbered: dict[int, list[_Dimension]] = {}
        #: Each variable with the path of its dataset, and the numbers of its dimensions.
        self._variables: list[tuple[Variable, bytes, list[int]]] = []

    def groups(self) -> list[Group]:
        self._add_group("", self._file)
        used = [self._dimensions(*found) for found in self._variables]
        for (variable, *_), dimensions in zip(self._variables, used, strict=True):
            for dimension, extent in zip(dimensions, variable.shape, strict=True):
                dimension.length = max(dimension.length, extent)
        for (variable, *_), dimensions in zip(self._variables, used, strict=True):
            variable.dimensions = tuple(dimension.name for dimension in dimensions)
            stored_shape = variable.shape
            variable.shape = tuple(
                dimension.length if dimension.unlimited else extent
                for dimension, extent in zip(dimensions, stored_shape, strict=True)
            )
            variable.unpacks |= variable.shape != stored_shape
        return list(self._groups.values())

    def _add_group(self, prefix: str, node: Any) -> None:
        if (identity := _identity(node)) in self._groups:
            return
        group = self._groups[identity] = Group(prefix, _attributes(node, _attribute_names(node)))
        inner = []
        for key in list(node.id):
            name = os.fsdecode(key)
            try:
                member = node[key]
                if isinstance(member, h5py.Group):
                    inner.append((f"{prefix}{name}/", member))
                elif isinstance(member, h5py.Dataset):
                    self._add_dataset(group, name, member)
            except FAILURES as error:
                refusal = f"cannot be opened by HDF5 ({objection(error)}); save it again"
                group.refused.append(self.unknown_entry(prefix + name, refusal))
        for arguments in inner:
            self._add_group(*arguments)

    def _add_dataset(self, group: Group, name: str, dataset: Any) -> None:
        names, outer = _attribute_names(dataset), dataset.shape
        if outer and "CLASS" in names and attribute(dataset, "CLASS") == "DIMENSION_SCALE":
            dimension = _Dimension(name, dataset.maxshape[0] is None)
            self._scales[_identity(dataset)] = dimension
            if (number := attribute(dataset, "_Netcdf4Dimid")) is not None:
                self._numbered.setdefault(number, []).append(dimension)
            if str(attribute(dataset, "NAME")).startswith(NO_VARIABLE):
                return
        if outer is None:
            return
        path, name = os.fsencode(group.prefix + name), name.removeprefix(_NO_COORDINATE)
        label = self.label_of(group.prefix + name)
        element = np.empty(0, dataset.dtype)  # An array datatype adds its axes.
        shape = outer + element.shape[1:]
        attributes = _attributes(dataset, names)
        variable = Variable(
            name,
            shape,
            element.dtype,
            (),
            attributes,
            lambda: self._open(label, path, variable),
            lambda: self._load(label, path, variable),
            lambda: all_attributes(self._file[path]),
            self.unpacks(attributes),
        )
        group.variables.append(variable)
        numbers = dataset.attrs[_DIMENSION_NUMBERS] if _DIMENSION_NUMBERS in names else ()
        self._variables.append((variable, path, np.ravel(numbers).tolist()))

    def _dimensions(self, variable: Variable, path: bytes, numbers: list[int]) -> list[_Dimension]:
        """The dimension of each axis: by its number or, in older files, by the scale attached."""
        rank = len(variable.shape)
        numbered = [self._numbered.get(number, []) for number in numbers]
        if len(numbered) == rank and all(len(found) == 1 for found in numbered):
            return [found[0] for found in numbered]
        dataset = self._file[path]
        scales: list[Any] = [None] * rank
        if _identity(dataset) in self._scales:
            scales[0] = _identity(dataset)
        for axis, references in enumerate(dataset.attrs.get("DIMENSION_LIST", ())[:rank]):
            # Copying a dataset to another file leaves references that lead nowhere.
            with suppress(IndexError, KeyError, ValueError):
                scales[axis] = _identity(dataset.file[references[-1]])
        return [self._scales.get(scale) or _Dimension("", False) for scale in scales]

    def _load(self, label: str, path: bytes, variable: Variable) -> Array:
        values = load_whole(label, dataset := self._file[path])
        if values.shape == variable.shape:
            return values
        padded = np.full(variable.shape, dataset.fillvalue, values.dtype)
        padded[whole(values.shape)] = values
        return padded

    def _open(self, label: str, path: bytes, variable: Variable) -> Storage:
        if not variable.unpacks:
            return open_dataset(label, self._file[path], self.resources)
        general, stored = open_stored(label, self._file[path], self.resources)
        unpacked = Unpacked(label, stored, variable.attributes)
        storage: Storage = unpacked
        unwritten, short = general.unwritten(), unpacked.shape != variable.shape
        if (unwritten or short) and _fills_with_nan(general, unpacked):
            # To leave entries unwritten is then NetCDF's usual way to say that they are missing.
            unpacked.has_gaps = True
            return Padded(storage, variable.shape) if short else storage
        if unwritten:
            storage = general.with_nan_in_gaps(storage, unwritten)
        if short:
            storage.warnings.append(
                f"was written only up to {storage.shape} of its {variable.shape}, "
                "and the rest reads as NaN"
            )
            storage = Padded(storage, variable.shape)
        return storage


def _fills_with_nan(general: H5pyStorage, unpacked: Unpacked) -> bool:
    """Not so in no-fill mode, for bytes, for complex numbers, or in h5netcdf's files."""
    if not general.has_fill():
        return False
    place(fill := np.empty(1, unpacked.inner.dtype), np.array([general.fill_value()]))
    return bool(np.isnan(unpacked.unpack(fill)).all())


def _identity(node: Any) -> tuple[int, ...]:
    found = h5py.h5g.get_objinfo(node.id)
    return (*found.fileno, *found.objno)


def _attribute_names(node: Any) -> set[str]:
    """In one call, which takes less time than asking for a few names."""
    names: list[bytes] = []
    h5py.h5a.iterate(node.id, names.append)
    return set(map(os.fsdecode, names))


def _attributes(node: Any, names: set[str]) -> dict[str, Any]:
    values = {key: np.ravel(node.attrs[key]) for key in names.intersection(ATTRIBUTES)}
    return {
        key: np.char.decode(value, errors="replace") if value.dtype.kind == "S" else value
        for key, value in values.items()
    }
