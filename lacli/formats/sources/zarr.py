"""A Zarr store in a folder, of version 2 or 3, with the conventions of xarray."""

import base64
import json
import struct
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lacli.arrays import Array
from lacli.errors import InputError
from lacli.formats.faults import cause_of, reading
from lacli.formats.sources.base import Entry
from lacli.formats.sources.netcdf import ATTRIBUTES, Group, NetCdf, Variable, result_attributes
from lacli.formats.storage import cf
from lacli.formats.storage.base import Storage
from lacli.formats.storage.elements import place
from lacli.formats.storage.zarr_library import require_library
from lacli.silence import warnings_ignored

#: The codecs that only decode data. Any other might run code from the store, as `pickle` does.
_CODECS = {
    *("bytes", "endian", "transpose", "sharding_indexed", "vlen-utf8", "vlen-bytes"),
    *("blosc", "zstd", "gzip", "zlib", "bz2", "lzma", "lz4", "zfpy", "pcodec", "shuffle"),
    *("delta", "bitround", "quantize", "fixedscaleoffset", "packbits", "astype"),
    *("crc32", "crc32c", "adler32", "fletcher32", "jenkins_lookup3"),
}
_DOCUMENTS = ("zarr.json", ".zarray", ".zgroup", ".zattrs")
#: Where xarray keeps the names of the dimensions in version 2.
_DIMENSIONS = "_ARRAY_DIMENSIONS"


class Zarr(NetCdf):
    """The metadata of each array are read from its own folder: a consolidated copy may be stale."""

    format = "Zarr"
    column_major_warning = (
        "is Zarr, which is read in the order of its dimensions in spite of --column-major; "
        "to transpose its matrices, give --axes=-1,-2"
    )

    def __init__(self, label: str, path: Path) -> None:
        super().__init__(label, path)
        require_library(f"{label} is a Zarr store")
        self._folder, self._root = path, _document(path) or {}
        #: If the path is that of an array: its name in the group around it, where it has one.
        self._only: str | None = None
        if not _is_group(self._root):
            self._only = path.resolve().name
            outer = _document(path.resolve().parent)
            self._folder = path.resolve().parent
            self._root = outer if outer and _is_group(outer) else {}
        #: Such a one is often 0, as that of a map projection is, and then has no chunk.
        self._scalar_coordinates: set[str] = set()
        self._recorded = result_attributes(self._root.get("attributes", {}))
        if self._only is None:
            self.attributes = self._recorded
            self._look_for_lost_members()

    def unpacks(self, attributes: Any) -> bool:
        return any(key in attributes for key in cf.ATTRIBUTES)

    def scan(self) -> Iterator[Entry]:
        for entry in super().scan():
            if entry.auxiliary and entry.shape == ():
                self._scalar_coordinates.add(self.label_of(entry.name))
            if self._only is None:
                yield entry
            elif entry.name == self._only:
                yield replace(entry, name="", auxiliary=False)

    def label_of(self, name: str) -> str:
        return self.label if name == self._only else super().label_of(name)

    def groups(self) -> list[Group]:
        with warnings_ignored():  # They advise the writer of a store.
            return list(self._walk("", self._folder, self._root, set()))

    def _walk(
        self, prefix: str, folder: Path, document: dict[str, Any], seen: set[Path]
    ) -> Iterator[Group]:
        if folder.resolve() in seen:
            return
        seen.add(folder.resolve())
        group, inner = Group(prefix, _known(document.get("attributes", {}))), []
        for member in sorted(folder.iterdir()) if document else [folder / str(self._only)]:
            name = prefix + member.name
            try:
                with reading(self.label_of(name)):
                    found = _document(member)
                    if found and _is_group(found):
                        inner.append((f"{name}/", member, found, seen))
                    elif found:
                        self._add_array(group, member, found)
            except InputError as error:
                if self._only in (None, name):
                    refusal = str(error).replace(f"cannot read {self.label_of(name)}:", "")
                    refusal = refusal.removeprefix(self.label_of(name)).strip()
                    group.refused.append(self.unknown_entry(name, refusal))
        yield group
        for arguments in inner if self._only is None else ():
            yield from self._walk(*arguments)

    def _add_array(self, group: Group, folder: Path, document: dict[str, Any]) -> None:
        from lacli.formats.storage.zarr import codec_names, open_array

        name = group.prefix + folder.name
        if refusal := _unfit_codec(codec_names(document)):
            raise InputError(refusal)
        try:
            array = open_array(folder, document)
            if 0 in document.get("chunks", array.chunks) and 0 not in array.shape:
                raise ValueError("its chunks are empty")
        except (ValueError, TypeError, LookupError, NotImplementedError) as error:
            raise InputError(
                f"has metadata that zarr-python cannot use ({cause_of(error)}); "
                "save it again as a plain array of numbers"
            ) from None
        label, attributes = self.label_of(name), _decoded_attributes(array)
        known = _known(attributes)
        variable = Variable(
            folder.name,
            array.shape,
            array.dtype,
            _dimensions(array),
            known,
            lambda: self._open(label, folder, document, known),
            lambda: self._load(label, folder, document),
            lambda: attributes,
            self.unpacks(known),
        )
        group.variables.append(variable)

    def _surveyed(self, label: str, folder: Path, document: dict[str, Any]) -> tuple[Any, str]:
        """The array, and how many of its chunks are absent, in words."""
        from lacli.formats.storage.zarr import surveyed

        with warnings_ignored():
            array = surveyed(label, folder, document)
        found = array.store.survey
        if found.stored == found.needed:
            return array, ""
        absent = f"{found.needed - found.stored:,} of its {found.needed:,} chunks"
        # lacli stores every chunk. xarray, which keeps the attributes, gives them other names.
        keys = document.get("chunk_key_encoding", {}).get("configuration", {})
        if self._recorded and keys.get("separator") == ".":
            raise InputError(f"{label} has lost {absent}; copy it again, or run its command again")
        return array, absent

    def _open(
        self, label: str, folder: Path, document: dict[str, Any], attributes: dict[str, Any]
    ) -> Storage:
        from lacli.formats.storage.zarr import ZarrChunks, codec_names

        array, absent = self._surveyed(label, folder, document)
        storage: Storage = ZarrChunks(array, codecs := codec_names(document))
        storage.paths += [path for name in _DOCUMENTS if (path := folder / name).is_file()]
        fill = np.zeros(1, storage.dtype)
        if array.metadata.fill_value is not None:
            place(fill, np.array([array.metadata.fill_value], array.dtype))
        if self.unpacks(attributes):
            storage = cf.Unpacked(label, storage, attributes, default_fill=False)
            is_zero, fill = not fill.any(), storage.unpack(fill)
            if is_zero and np.isnan(fill).all():
                storage.warnings.append(
                    "has the fill value 0, so its zeros are missing entries, as they are in "
                    "xarray; if they are data, save it with another fill value or none"
                )
        if absent and label not in self._scalar_coordinates:
            storage.warnings.append(
                f"lacks {absent}, which read as {fill[0]}; Zarr leaves out a chunk that holds "
                "nothing else, but if these held data, write or copy the store again"
            )
        elif codecs.count("sharding_indexed") > bool(array.shards):
            storage.warnings.append(
                f"has shards inside other codecs, where a chunk that is absent reads as {fill[0]} "
                "and cannot be noticed; save it with plain shards to be sure"
            )
        return storage

    def _load(self, label: str, folder: Path, document: dict[str, Any]) -> Array:
        from lacli.formats.storage.zarr import load_whole

        array, absent = self._surveyed(label, folder, document)
        # An index names each place once, so a chunk of several cannot hold only the fill value.
        if absent and _dimensions(array) == (folder.name,):
            found, (extent,), (step,) = array.store.survey, array.shape, array.chunks
            if found.needed - found.stored > (1 in (step, extent % step)):
                raise InputError(
                    f"the coordinate {label} lacks {absent}; write or copy the store again"
                )
        return load_whole(array)

    def _look_for_lost_members(self) -> None:
        listed = (self._root.get("consolidated_metadata") or {}).get("metadata", {})
        if (copy := self._folder / ".zmetadata").is_file():
            keys = json.loads(copy.read_bytes()).get("metadata", {})
            listed = [key.removesuffix("/.zarray") for key in keys if key.endswith("/.zarray")]
        for name in listed:
            if not any((self._folder / name / each).is_file() for each in _DOCUMENTS):
                self.warnings.append(
                    f"{self.label} has lost {name}; copy it again, unless you removed that"
                )


def _document(folder: Path) -> dict[str, Any] | None:
    """The metadata of a group or an array, with its attributes; None if it is neither."""
    for name in _DOCUMENTS[:-1]:
        if (folder / name).is_file():
            document = dict(json.loads((folder / name).read_bytes()))
            if name != "zarr.json" and (folder / ".zattrs").is_file():
                document["attributes"] = json.loads((folder / ".zattrs").read_bytes())
            return document | {"attributes": dict(document.get("attributes") or {})}
    return None


def _is_group(document: dict[str, Any]) -> bool:
    return "shape" not in document and document.get("node_type") != "array"


def _unfit_codec(names: list[str]) -> str | None:
    if "pickle" in names:
        return "holds Python pickles, which lacli never loads; save it as an array of numbers"
    if unknown := [name for name in names if name not in _CODECS]:
        return f"needs the codec {unknown[0]}, which lacli does not run; save it with zstd or blosc"
    return None


def _known(attributes: dict[str, Any]) -> dict[str, Any]:
    """JSON allows any value, so those that NumPy would not take become text."""
    return {
        key: value if _is_flat(value) else json.dumps(value)
        for key, value in attributes.items()
        if key in ATTRIBUTES and value is not None
    }


def _is_flat(value: Any) -> bool:
    items = value if isinstance(value, list) else [value]
    return not any(isinstance(item, list | dict) for item in items)


def _dimensions(array: Any) -> tuple[str, ...]:
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get(_DIMENSIONS)
    if not isinstance(names, list | tuple) or len(names) != array.ndim:
        names = [None] * array.ndim
    return tuple(name if isinstance(name, str) else "" for name in names)


def _decoded_attributes(array: Any) -> dict[str, Any]:
    """With the `_FillValue` that xarray would find."""
    attributes = dict(array.attrs)
    if array.metadata.zarr_format == 2:
        # Outside xarray's stores the fill value marks nothing, and is 0 by default.
        marks = _DIMENSIONS in attributes and array.dtype.kind in "iufc"
        if marks and array.metadata.fill_value is not None:
            attributes["_FillValue"] = array.metadata.fill_value
    elif array.dtype.kind in "fc" and (mark := attributes.get("_FillValue")) is not None:
        parts = [_double(part) for part in (mark if isinstance(mark, list) else [mark])]
        attributes["_FillValue"] = complex(*parts) if array.dtype.kind == "c" else parts[0]
    return attributes


def _double(value: Any) -> float:
    """JSON has no NaN, so xarray writes the eight bytes in base 64."""
    if isinstance(value, str) and value.endswith("="):
        return float(struct.unpack("<d", base64.standard_b64decode(value))[0])
    return float(value)
