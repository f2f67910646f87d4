"""HDF5: the walk over groups and links. What a writer's marks mean is in that writer's module."""

import json
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from lacli.formats.sources import jld2, matlab73, octave
from lacli.formats.sources.base import Entry, Order, Source, array_entry
from lacli.formats.storage.base import ComplexAxis, Storage
from lacli.formats.storage.hdf5 import attribute, open_dataset, open_file

#: Where MATLAB keeps the insides of other variables.
_INTERNAL_GROUPS = {"#refs#", "#subsystem#"}
#: Attributes of the CF conventions. Only in a NetCDF file is their meaning certain.
#: With these values they change nothing.
_PACKING = {
    "scale_factor": ("None", "1", "1.0"),
    "add_offset": ("None", "0", "0.0"),
    "_FillValue": ("None", "nan"),
}


def open_hdf5(label: str, path: Path) -> Source:
    source = Hdf5(label, path)
    try:
        if not source.is_netcdf():
            return source
    except BaseException:
        source.close()
        raise
    source.close()
    from lacli.formats.sources.netcdf import NetCdf

    return NetCdf(label, path)


class Hdf5(Source):
    format = "HDF5"

    def __init__(self, label: str, path: Path) -> None:
        super().__init__(label, path)
        self._file = self.resources.enter_context(open_file(label, path))
        with path.open("rb") as file:
            user_block = file.read(64)
        self._julia = jld2.wrote(user_block)
        self._seen: set[tuple[int, ...]] = set()
        if self._julia:
            self.format = "JLD2"
        elif user_block.startswith(b"MATLAB"):
            self.format = "MATLAB v7.3"
        if "lacli_format" in self._file.attrs or "lacli_unfinished" in self._file.attrs:
            # Users add attributes of their own, of any type.
            stored = {os.fsdecode(key): attribute(self._file, key) for key in self._file.attrs}
            self.set_attributes(json.loads(json.dumps(stored, default=str)))

    def is_netcdf(self) -> bool:
        if "_NCProperties" in self._file.attrs or "_nc3_strict" in self._file.attrs:
            return True
        # Before version 4.4.1 the library marked only its dimensions. So does h5netcdf in a file
        # that breaks the standard, and there float16 crashes the library.
        root = self._file.id
        dimensions = any(
            root.links.get_info(key).type == h5py.h5l.TYPE_HARD
            and h5py.h5a.exists(root, b"_Netcdf4Dimid", obj_name=key)
            for key in islice(root, 64)
        )
        return dimensions and all(entry.stored != "float16" for entry in self.entries)

    def scan(self) -> Iterator[Entry]:
        self._seen = {_address(self._file)}
        return self.members("/", self._file)

    def find(self, name: str) -> Entry | None:
        """Without a walk where `name` is a path: a file may hold a million datasets."""
        path = "/" + name.strip("/")
        try:
            node = self._file[os.fsencode(path)]
            parent = self._file[os.fsencode(path.rpartition("/")[0] or "/")]
        except (KeyError, ValueError, RuntimeError):
            # A field of a struct, a broken link, or nothing.
            fields = path.replace(".", "/")
            named = (
                e for e in self.entries if f"/{e.name.lstrip('/')}".replace(".", "/") == fields
            )
            return next(named, None)
        if octave.is_variable(parent) and path.endswith("/value"):
            path, node = path.removesuffix("/value"), parent
        found = self._variable(path, node)
        return found if isinstance(found, Entry) else None

    def members(self, prefix: str, group: Any) -> Iterator[Entry]:
        """Everything under `group`. What several links lead to comes once."""
        for key in list(group.id):
            short = os.fsdecode(key)
            if short in _INTERNAL_GROUPS or (self._julia and short in jld2.INTERNAL_GROUPS):
                continue
            try:
                node = group[key]
            except (KeyError, ValueError, RuntimeError):
                if group.id.links.get_info(key).type == h5py.h5l.TYPE_HARD:
                    raise
                yield self._broken_link(prefix + short, group.id.links.get_val(key))
                continue
            if (address := _address(node)) not in self._seen:
                self._seen.add(address)
                found = self._variable(prefix + short, node)
                yield from [found] if isinstance(found, Entry) else found

    def _variable(self, name: str, node: Any) -> Entry | Iterator[Entry]:
        if isinstance(node, h5py.Datatype):
            return iter(())
        if matlab73.is_variable(node):
            return matlab73.variable(self, name.lstrip("/"), node)
        if octave.is_variable(node):
            return octave.variable(self, name.lstrip("/"), node)
        if isinstance(node, h5py.Group):
            return self.members(f"{name}/", node)
        if self._julia:
            return jld2.variable(self, name.lstrip("/"), node)
        return self.array(name, node, Order.UNMARKED)

    def array(self, name: str, dataset: Any, order: Order) -> Entry:
        """The entry of a dataset, whoever wrote it."""
        try:
            dtype = dataset.dtype
        except (TypeError, ValueError) as error:
            refusal = f"has a type that h5py cannot read ({error}); save it as floats or integers"
            return Entry(name, dataset.shape, "unknown", refusal=refusal)
        if dataset.shape is None:
            return Entry(name, None, str(dtype), refusal="has a null dataspace, so no values")
        # An array datatype adds its axes to those of the dataspace.
        element = np.empty(0, dtype)
        shape = dataset.shape + element.shape[1:]
        paired = "__complex__" in dataset.attrs and element.dtype.kind in "iuf"
        if paired and shape[-1:] != (2,):
            refusal = (
                "is marked __complex__ but has no last axis of (real, imaginary); save it again"
            )
            return Entry(name, shape, str(dtype), refusal=refusal)
        file, reference = dataset.file, dataset.ref  # An open dataset costs tens of kilobytes.

        def opener() -> Storage:
            dataset = file[reference]
            storage = open_dataset(self.label_of(name), dataset, self.resources)
            storage.warnings += _unapplied_packing(dataset)
            return ComplexAxis(storage) if paired else storage

        entry = array_entry(name, shape, element.dtype, opener, order)
        entry.auxiliary = attribute(dataset, "CLASS") == "DIMENSION_SCALE"
        if paired:
            entry.shape, entry.order = shape[:-1], Order.ROW_MAJOR
        seen = {
            "complex along a last axis of 2 (TRIQS)": paired,
            "array datatype": element.ndim > 1,
            "dimension scale": entry.auxiliary,
        }
        entry.conventions += [words for words, applies in seen.items() if applies]
        return entry

    def _broken_link(self, name: str, target: bytes | tuple[bytes, bytes]) -> Entry:
        shown = os.fsdecode(target if isinstance(target, bytes) else b":".join(target))
        refusal = f"is a link to {shown}, which is missing or locked; restore that"
        self.warnings.append(f"{self.label_of(name)} {refusal}, if it is the array that you mean")
        return Entry(name, None, "link", refusal=refusal)


def _address(node: Any) -> tuple[int, ...]:
    """The same for every link to an object, through other files too."""
    file = os.stat(h5py.h5f.get_name(node.id))
    return (file.st_dev, file.st_ino, *h5py.h5g.get_objinfo(node.id).objno)


def _unapplied_packing(dataset: Any) -> list[str]:
    found = [key for key, idle in _PACKING.items() if str(attribute(dataset, key)) not in idle]
    if not found:
        return []
    return [
        f"is read as stored, without its {' and '.join(found)}: "
        "only in a NetCDF file is their meaning fixed"
    ]
