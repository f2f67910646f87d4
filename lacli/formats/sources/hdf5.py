"""HDF5: the walk over groups and links. What a writer's marks mean is in `hdf5_dialects`."""

import json
import os
import re
from collections.abc import Hashable, Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from itertools import islice
from math import prod
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from lacli.formats.provenance import FORMAT, UNFINISHED, parsed
from lacli.formats.sources import hdf5_dialects as dialects
from lacli.formats.sources.base import Arrangement, Entry, Source, array_entry
from lacli.formats.sources.hdf5_family import open_family
from lacli.formats.sources.hdf5_wide_chunks import NarrowedView
from lacli.formats.storage.base import ComplexAxis, Storage
from lacli.formats.storage.hdf5 import FAILURES, attribute, objection, open_file
from lacli.formats.storage.hdf5_datasets import open_dataset

#: Where MATLAB keeps the insides of other variables.
_INTERNAL_GROUPS = {"#refs#", "#subsystem#"}
#: Attributes of the CF conventions. Only in a NetCDF file is their meaning certain.
#: With these values they change nothing.
_PACKING = {
    "scale_factor": ("None", "1", "1.0"),
    "add_offset": ("None", "0", "0.0"),
    "_FillValue": ("None", "nan"),
}
#: What HDF5 says of bytes that no writer can have meant.
_DAMAGE = "checksum|signature|bad object header|truncated|overflow|corrupt"
#: The walk counts the written chunks of a dataset only if that is quick.
_FEW_CHUNKS = 64


def open_hdf5(label: str, path: Path) -> Source:
    with ExitStack() as unless_kept:
        source = Hdf5(label, path)
        unless_kept.push(source)
        if not source.is_netcdf():
            unless_kept.pop_all()
            return source
    from lacli.formats.sources.netcdf4 import Enhanced

    return Enhanced(label, path, source.attributes)


class Hdf5(Source):
    format = "HDF5"

    def __init__(self, label: str, path: Path) -> None:
        super().__init__(label, path)
        #: The members, if it is a family of files.
        self._family: list[Path] = []
        try:
            self._file = open_file(label, path)
        except OSError:
            if (family := open_family(label, path)) is None:
                raise
            self._file, self._family = family
        self.resources.enter_context(self._file)
        self._number = self._file.id.fileno
        with path.open("rb") as file:
            user_block = file.read(64)
        self._julia = dialects.is_julia(user_block)
        self._seen: set[tuple[int, ...]] = set()
        if self._julia:
            self.format = "JLD2"
        elif user_block.startswith(b"MATLAB"):
            self.format = "MATLAB v7.3"
        if FORMAT in self._file.attrs or UNFINISHED in self._file.attrs:
            # Users add attributes of their own, of any type.
            stored = {os.fsdecode(key): attribute(self._file, key) for key in self._file.attrs}
            self.attributes = parsed(json.loads(json.dumps(stored, default=str)))

    def is_netcdf(self) -> bool:
        if self._family:
            return False
        if "_NCProperties" in self._file.attrs or "_nc3_strict" in self._file.attrs:
            return True
        # Before version 4.4.1 the library marked only its dimensions. So does h5netcdf in a file
        # that breaks the standard, and there float16 crashes the library.
        root, dimensions = self._file.id, False
        for key in islice(root, 64):
            with suppress(*FAILURES):
                hard = root.links.get_info(key).type == h5py.h5l.TYPE_HARD
                dimensions |= hard and h5py.h5a.exists(root, b"_Netcdf4Dimid", obj_name=key)
        return dimensions and all(entry.stored != "float16" for entry in self.entries)

    def scan(self) -> Iterator[Entry]:
        self._seen = {self._address(self._file.id)}
        return self.members("/", self._file["/"])

    def find(self, name: str) -> Entry | None:
        """Without a walk where `name` is a path: a file may hold a million datasets."""
        path = "/" + name.strip("/")
        try:
            node = self._file[os.fsencode(path)]
            parent = self._file[os.fsencode(path.rpartition("/")[0] or "/")]
        except FAILURES:
            # A field of a struct, an object that does not open, or nothing.
            fields = path.replace(".", "/")
            named = (
                e for e in self.entries if f"/{e.name.lstrip('/')}".replace(".", "/") == fields
            )
            return next(named, None)
        if dialects.is_octave(parent) and path.endswith("/value"):
            path, node = path.removesuffix("/value"), parent
        found = self._variable(path, node)
        return found if isinstance(found, Entry) else None

    def members(self, prefix: str, group: Any) -> Iterator[Entry]:
        """Everything under `group`. What several links lead to comes once."""
        for key in _keys(group):
            short = os.fsdecode(key)
            if short in _INTERNAL_GROUPS or (self._julia and short in dialects.JULIA_INTERNALS):
                continue
            try:
                node, address = self._member(group, key)
                if address not in self._seen:
                    self._seen.add(address)
                    found = self._variable(prefix + short, node)
                    yield from [found] if isinstance(found, Entry) else found
            except FAILURES as error:
                yield self._unopened(prefix + short, group, key, objection(error))

    def _member(self, group: Any, key: bytes) -> tuple[Any, tuple[int, ...]]:
        """An object and its address. `group[key]` would take twice as long."""
        try:
            found = h5py.h5o.open(group.id, key)
        except KeyError as error:
            if "chunk dimension encoding length" not in str(error) or self._family:
                raise
            state = h5py.h5g.get_objinfo(group.id, key)
            if not state.fileno == group.id.fileno == self._number:
                raise
            path = h5py.h5i.get_name(group.id) + b"/" + key
            start = self._file.userblock_size + state.objno[0]
            return self._narrowed.dataset(path, start), state.objno
        if isinstance(found, h5py.h5d.DatasetID):
            return h5py.Dataset(found, readonly=True), self._address(found)
        kind = h5py.Group if isinstance(found, h5py.h5g.GroupID) else h5py.Datatype
        return kind(found), self._address(found)

    @cached_property
    def _narrowed(self) -> NarrowedView:
        assert self.path is not None
        return NarrowedView(self.path, self.resources)

    def _address(self, identifier: Any) -> tuple[int, ...]:
        """The same for every link to an object, through other files too."""
        state = h5py.h5g.get_objinfo(identifier)
        if state.fileno == self._number:
            return tuple(state.objno)
        file = os.stat(h5py.h5f.get_name(identifier))
        return (file.st_dev, file.st_ino, *state.objno)

    def _variable(self, name: str, node: Any) -> Entry | Iterator[Entry]:
        if isinstance(node, h5py.Datatype):
            return iter(())
        if dialects.is_matlab(node):
            return dialects.matlab_variable(self, name.lstrip("/"), node)
        if dialects.is_octave(node):
            return dialects.octave_variable(self, name.lstrip("/"), node)
        if isinstance(node, h5py.Group):
            return self.members(f"{name}/", node)
        if self._julia:
            return dialects.julia_variable(self, name.lstrip("/"), node)
        return self.array(name, node, Arrangement.UNMARKED)

    def array(self, name: str, dataset: Any, arrangement: Arrangement) -> Entry:
        """The entry of a dataset, whoever wrote it."""
        try:
            dtype = dataset.dtype
        except (TypeError, ValueError) as error:
            refusal = f"has a type that h5py cannot read ({error}); save it as floats or integers"
            return Entry(name, dataset.shape, "unknown", refusal=refusal)
        if (outer := dataset.shape) is None:
            return Entry(name, None, str(dtype), refusal="has a null dataspace, so no values")
        # An array datatype adds its axes to those of the dataspace.
        element = np.empty(0, dtype)
        shape = outer + element.shape[1:]
        # Most datasets have no attributes, and one question is quicker than one for each name.
        marked = h5py.h5a.get_num_attrs(dataset.id) > 0

        def has(key: bytes) -> bool:
            return bool(marked and h5py.h5a.exists(dataset.id, key))

        paired = has(b"__complex__") and element.dtype.kind in "iuf"
        if paired and shape[-1:] != (2,):
            refusal = (
                "is marked __complex__ but has no last axis of (real, imaginary); save it again"
            )
            return Entry(name, shape, str(dtype), refusal=refusal)
        # An open dataset costs tens of kilobytes.
        file, reference = h5py.h5i.get_file_id(dataset.id), dataset.ref

        def opener() -> Storage:
            dataset = h5py.Dataset(h5py.h5r.dereference(reference, file), readonly=True)
            storage = open_dataset(self.label_of(name), dataset, self.resources)
            # HDF5's name for a family, or for the narrowed view, is not that of a file.
            storage.paths = [*self._family, *filter(os.path.exists, storage.paths)]
            storage.warnings += _unapplied_packing(dataset)
            return ComplexAxis(storage) if paired else storage

        entry = array_entry(name, shape, element.dtype, opener, arrangement)
        if has(b"CLASS"):
            entry.auxiliary = attribute(dataset, "CLASS") == "DIMENSION_SCALE"
        if not paired and element.ndim == 1:
            entry.likeness = _likeness(dataset.id, shape, dtype)
        if paired:
            entry.shape, entry.arrangement = shape[:-1], Arrangement.ROW_MAJOR
        if has(b"DIMENSION_LIST") or has(b"DIMENSION_LABELS"):
            from lacli.formats.sources.hdf5_scales import labels_of

            entry.labels = labels_of(self.label, dataset, entry.shape or ())
        seen = {
            "complex along a last axis of 2 (TRIQS)": paired,
            "array datatype": element.ndim > 1,
            "dimension scale": entry.auxiliary,
        }
        entry.conventions += [words for words, applies in seen.items() if applies]
        return entry

    def _unopened(self, name: str, group: Any, key: bytes, cause: str) -> Entry:
        if self._julia:
            name = name.lstrip("/")
            if "invalid datatype size" in cause:
                return Entry(name, None, "string", refusal="is an empty string, not numbers")
        if "stored chunk dimension" in cause or "size in chunk layout" in cause:
            refusal = (
                f"has a chunk layout that HDF5 {h5py.version.hdf5_version} rejects and 1.14 reads; "
                "install h5py 3.15, or save it without compression and chunks"
            )
        elif group.id.links.get_info(key).type in (h5py.h5l.TYPE_SOFT, h5py.h5l.TYPE_EXTERNAL):
            return self._broken_link(name, group.id.links.get_val(key))
        elif re.search(_DAMAGE, cause):
            refusal = f"is damaged ({cause}); write or copy the file again"
        else:
            refusal = (
                f"is an object that HDF5 {h5py.version.hdf5_version} cannot open ({cause}); "
                "save it again as a plain array of numbers"
            )
        return self.unknown_entry(name, refusal)

    def _broken_link(self, name: str, target: bytes | tuple[bytes, bytes]) -> Entry:
        shown = os.fsdecode(target if isinstance(target, bytes) else b":".join(target))
        refusal = f"is a link to {shown}, which is missing or locked; restore that"
        self.warnings.append(f"{self.label_of(name)} {refusal}, if it is the array that you mean")
        return Entry(name, None, "link", refusal=refusal)


def _keys(group: Any) -> list[bytes]:
    """In h5py's order, but in one pass: its iterator starts afresh for each name."""
    keys: list[bytes] = []
    tracked = group.id.get_create_plist().get_link_creation_order() & h5py.h5p.CRT_ORDER_TRACKED
    index = h5py.h5.INDEX_CRT_ORDER if tracked else h5py.h5.INDEX_NAME
    group.id.links.iterate(keys.append, idx_type=index)
    return keys


def _likeness(identifier: Any, shape: tuple[int, ...], dtype: Any) -> Hashable:
    """What decides how a dataset opens, if all its data are seen to be there; else None."""
    if h5py.h5a.get_num_attrs(identifier) and any(
        h5py.h5a.exists(identifier, key.encode()) for key in _PACKING
    ):
        return None
    if identifier.get_offset() and (size := identifier.get_storage_size()):  # Contiguous.
        return dtype if size == prod(shape) * dtype.itemsize else None
    properties = identifier.get_create_plist()
    if (layout := properties.get_layout()) != h5py.h5d.CHUNKED:
        return dtype if layout == h5py.h5d.COMPACT else None
    chunks = properties.get_chunk()
    needed = prod(-(-extent // step) for extent, step in zip(shape, chunks, strict=True))
    if not 0 < needed <= _FEW_CHUNKS or identifier.get_num_chunks() != needed:
        return None
    return dtype, chunks, *map(properties.get_filter, range(properties.get_nfilters()))


def _unapplied_packing(dataset: Any) -> list[str]:
    found = [key for key, idle in _PACKING.items() if str(attribute(dataset, key)) not in idle]
    if not found:
        return []
    return [
        f"is read as stored, without its {' and '.join(found)}: "
        "only in a NetCDF file is their meaning fixed"
    ]
