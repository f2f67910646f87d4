"""The dimension scales and dimension labels of an HDF5 dataset, as its `Labels`."""

import os
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

import h5py
import numpy as np

from lacli.arrays import Array, Shape
from lacli.formats.labels import Coordinate, Labels
from lacli.formats.sources.coordinates import can_label, stored_coordinate
from lacli.formats.storage.boxes import whole
from lacli.formats.storage.elements import number_dtype
from lacli.formats.storage.hdf5 import FAILURES, attribute
from lacli.formats.storage.hdf5_datasets import open_stored

#: How the attribute NAME begins on a dataset that only stands for a dimension.
NO_VARIABLE = "This is a netCDF dimension but not a netCDF variable"


def labels_of(file_label: str, dataset: Any, shape: Shape) -> Labels:
    """An axis is named by its label or, failing that, by its first scale.

    This reads the two attributes itself: HDF5's own functions crash on malformed ones.
    """
    names: list[str | None] = [None] * len(shape)
    coordinates: dict[str, Coordinate] = {}
    with suppress(*FAILURES):
        for axis, text in enumerate(dataset.attrs.get("DIMENSION_LABELS", ())[: len(shape)]):
            names[axis] = (os.fsdecode(text) if isinstance(text, bytes) else str(text)) or None
    for axis, scale in _scales(dataset, shape):
        said = str(attribute(scale, "NAME") or "")
        name = os.fsdecode(scale.name).rpartition("/")[2]
        if not said.startswith(NO_VARIABLE):
            name = said or name
            label = f"{file_label}:{os.fsdecode(scale.name)}"
            coordinates.setdefault(name, replace(_coordinate(label, name, scale), axes=(axis,)))
        names[axis] = names[axis] or name
    return Labels(tuple(names), tuple(coordinates.values()))


def _scales(dataset: Any, shape: Shape) -> list[tuple[int, Any]]:
    """Those with one value for each place along their axis."""
    found = []
    with suppress(*FAILURES):
        for axis, references in enumerate(dataset.attrs.get("DIMENSION_LIST", ())[: len(shape)]):
            for reference in references:
                # Copying a dataset to another file leaves references that lead nowhere.
                with suppress(*FAILURES, AttributeError):
                    scale = dataset.file[reference]
                    is_scale = scale.name and attribute(scale, "CLASS") == "DIMENSION_SCALE"
                    if is_scale and scale.shape == (shape[axis],) and can_label(scale.dtype):
                        found.append((axis, scale))
    return found


def _coordinate(label: str, name: str, scale: Any) -> Coordinate:
    # An open dataset costs tens of kilobytes.
    file, reference = h5py.h5i.get_file_id(scale.id), scale.ref

    def load() -> Array:
        return load_whole(label, h5py.Dataset(h5py.h5r.dereference(reference, file), readonly=True))

    return stored_coordinate(label, name, scale.shape, scale.dtype, all_attributes(scale), load)


def load_whole(label: str, dataset: Any) -> Array:
    if number_dtype(dataset.dtype) is None or not dataset.size:
        return np.asarray(dataset[...])
    with ExitStack() as resources:
        _, storage = open_stored(label, dataset, resources)
        storage.read(whole(storage.shape), values := np.empty(storage.shape, storage.dtype))
    return values


def all_attributes(dataset: Any) -> dict[str, Any]:
    """Those that hold text or numbers."""
    found = {}
    for key in dataset.attrs:
        with suppress(*FAILURES):
            dtype = dataset.attrs.get_id(key).dtype
            if dtype.kind in "biuf" or h5py.check_string_dtype(dtype):
                value = dataset.attrs[key]
                found[os.fsdecode(key)] = "" if isinstance(value, h5py.Empty) else value
    return found
