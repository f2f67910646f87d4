"""NIfTI-1 and NIfTI-2, plain or gzipped, alone or as a folder. nibabel reads the header."""

import io
import json
import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from lacli.arrays import Shape
from lacli.errors import InputError
from lacli.formats.faults import check_fits, truncated
from lacli.formats.labels import Grid, Labels
from lacli.formats.nifti import (
    SPATIAL_AXES,
    SUFFIXES,
    Codes,
    Placement,
    Record,
    is_untouched,
    open_gzip,
    require_libraries,
)
from lacli.formats.provenance import ATTRIBUTES_FILE, parsed
from lacli.formats.sources.base import Arrangement, Entry, Source, array_entry
from lacli.formats.storage.base import Storage
from lacli.formats.storage.boxes import inverse
from lacli.formats.storage.nifti import Scaled, Unpacked, check_length, unpack
from lacli.formats.storage.raw import FileBytes, Raw, StreamBytes, open_descriptor
from lacli.silence import warnings_ignored
from lacli.sizes import format_size, memory_limit

#: No data shrink by more than this in gzip.
_BEST_COMPRESSION = 1032
#: The size of a NIfTI-2 header, which is the longer one.
_HEADER_BYTES = 540
#: The fourth axis is time, and a matrix or a vector lies along the fifth.
_TIME, _ENTRIES = 3, 4


@dataclass
class _ImageEntry(Entry):
    """The first axis of an image is the fastest, so none is where the stack has it."""

    #: For each axis of the stack, the axis of the file.
    order: Shape = ()

    def permutation(self, column_major: bool = False, vector: bool = False) -> Shape:
        return self.order


class Nifti(Source):
    format = "NIfTI"
    column_major_warning = (
        "is NIfTI, which is read with nibabel's axes in spite of --column-major; "
        "to transpose its matrices, give --axes=-1,-2"
    )

    def __init__(self, label: str, path: Path) -> None:
        super().__init__(label, path)
        self._image = Image(label, path)
        if record := self._image.record:
            self.attributes = dict(record.attributes)

    def scan(self) -> Iterator[Entry]:
        record = self._image.record
        yield (entry := self._image.entry(record.name if record else "", self))
        for name, codes in record.codes.items() if record else ():
            opener = partial(_open_codes, self.label_of(name), codes)
            held = array_entry(name, codes.shape, codes.dtype, opener, Arrangement.ROW_MAJOR)
            held.conventions.append("in the header")
            if entry.labels and entry.stack_shape()[: len(codes.shape)] == codes.shape:
                batch = entry.permutation()[: len(codes.shape)]
                held.labels = entry.labels.arranged(batch)
            yield held


class NiftiFolder(Source):
    format = "folder of NIfTI images"
    column_major_warning = Nifti.column_major_warning

    def __init__(self, label: str, path: Path) -> None:
        super().__init__(label, path)
        require_libraries(label)
        self._members: dict[str, Path] = {}
        for file in sorted(path.iterdir()):
            suffix = next((x for x in SUFFIXES if file.name.endswith(x)), None)
            # On other disks, macOS keeps the attributes of a.nii in ._a.nii.
            if suffix and not file.name.startswith("._") and not file.is_dir():
                name = file.name.removesuffix(suffix)
                self._members[file.name if name in self._members else name] = file
        if (record := path / ATTRIBUTES_FILE).is_file():
            self.attributes = parsed(json.loads(record.read_bytes()))
        if lost := [x for x in self.attributes.get("arrays", ()) if x not in self._members]:
            self.warnings.append(
                f"{label} has lost {', '.join(name + SUFFIXES[0] for name in lost)}; "
                "copy it again, unless you removed that"
            )

    def scan(self) -> Iterator[Entry]:
        for name in self._members:
            yield self.member_entry(name, partial(self._entry, name))

    def find(self, name: str) -> Entry | None:
        found = (x for x, file in self._members.items() if name.lstrip("/") in (x, file.name))
        return next(map(self._entry, found), None)

    def _entry(self, name: str) -> Entry:
        return Image(self.label_of(name), self._members[name]).entry(name, self)


class Image:
    """One file, of which only the header has been read."""

    def __init__(self, label: str, path: Path) -> None:
        require_libraries(label)
        self._label, self._path = label, path
        with path.open("rb") as file:
            self._gzipped = file.read(2) == b"\x1f\x8b"
        with open_gzip(path) if self._gzipped else path.open("rb") as stream:
            self.header, self._offset = self._read_header(stream)
        self.record = Record.of(self.header)

    def entry(self, name: str, source: Source) -> Entry:
        header, record = self.header, self.record
        placement = record.placement if record else self._placement()
        order = placement.file_order
        shape = tuple(placement.shape[axis] for axis in order)
        slope, intercept = header.get_slope_inter()
        scaled = slope is not None and (slope, intercept) != (1, 0)
        stored = header.get_data_dtype()
        if record and record.dtype.kind == "b" and is_untouched(header):
            stored = record.dtype

        def opener() -> Storage:
            numbers = self._numbers(shape, stored, source)
            numbers.paths.append(self._path)
            return Scaled(numbers, slope, intercept) if scaled else numbers

        plain = array_entry(name, shape, stored, opener, Arrangement.FORTRAN)
        entry = _ImageEntry(**vars(plain), order=inverse(order))
        if scaled:
            entry.conventions.append("scl_slope and scl_inter")
        if not record and (intent := self._intent()):
            entry.conventions.append(f"intent {intent}")
            if intent == "symmetric matrix" and stored.kind == "c":
                entry.open = None
                entry.refusal = (
                    "holds complex symmetric matrices, and lacli unpacks a triangle as Hermitian; "
                    "save all entries, with the intent 'general matrix'"
                )
            elif intent == "symmetric matrix":
                entry.packed = "lower"
        spatial = (*placement.axes, None, None)[:SPATIAL_AXES]
        if any(axis is not None for axis in spatial):
            names = dict(zip(spatial, "ijk", strict=True))
            grid = Grid(header.get_best_affine(), spatial, header)
            labels = Labels(tuple(map(names.get, range(len(shape)))), grid=grid)
            entry.labels = labels.arranged(order)
        return entry

    def _read_header(self, stream: Any) -> tuple[Any, int]:
        """The header with its extensions, and where the numbers begin."""
        import nibabel

        start = stream.read(_HEADER_BYTES)
        kind: Any = nibabel.Nifti2Header
        if not kind.may_contain_header(start):
            kind = nibabel.Nifti1Header
        fixed = kind(start[: kind.sizeof_hdr], check=False)
        if fixed["magic"] == kind.pair_magic:
            raise InputError(
                f"{self._label} is the header of a pair of .hdr and .img files; join them into "
                "one .nii file, with nibabel.save or fslchfiletype"
            )
        offset = max(fixed.get_data_offset(), kind.single_vox_offset)
        self._check_holds(offset)
        check_fits(f"the header of {self._label}", 4 * offset, "write the image again")
        # nibabel repairs small faults as other readers do, and would print a line for each.
        silent = logging.Logger(__name__, logging.CRITICAL + 1)
        whole = io.BytesIO((start + stream.read(max(offset - len(start), 0)))[:offset])
        with warnings_ignored():
            header = kind.from_fileobj(whole, check=False)
        header.check_fix(silent)
        if not 0 < header["dim"][0] < len(header["dim"]) or min(header.get_data_shape()) < 0:
            raise ValueError(f"no image has the dimensions {header['dim'].tolist()}")
        with np.errstate(all="ignore"):
            if not np.isfinite(header.get_best_affine()).all():
                raise ValueError("its affine holds NaN or infinity")
        return header, offset

    def _intent(self) -> str | None:
        """Only five axes count: a program that reorders a tensor into four may keep the intent."""
        intent: str = self.header.get_intent()[0]
        known = intent in ("symmetric matrix", "general matrix", "vector", "displacement vector")
        return intent if known and len(self.header.get_data_shape()) == _ENTRIES + 1 else None

    def _placement(self) -> Placement:
        """nibabel's axes, without a time of length 1 before the entries of a vector or a matrix."""
        shape = self.header.get_data_shape()
        if len(shape) <= _ENTRIES:
            return Placement(shape, tuple(range(len(shape))))
        batch = shape[:_TIME] if shape[_TIME] == 1 else shape[:_ENTRIES]
        item = shape[_ENTRIES:]
        axes = list(range(len(batch) + len(item)))
        if self._intent() == "general matrix":
            rows, columns = self.header.get_intent()[1]
            if rows < 1 or rows % 1 or columns % 1 or rows * columns != item[0]:
                raise InputError(
                    f"{self._label} claims matrices of {rows:g}×{columns:g} and has {item[0]} "
                    "entries in a voxel; set intent_p1 and intent_p2 to the rows and the columns"
                )
            # The entries go row by row, so the columns are the faster axis.
            item = int(rows), int(columns)
            axes.insert(-1, len(axes))
        return Placement(batch + item, tuple(axes))

    def _numbers(self, shape: Shape, stored: Any, source: Source) -> Storage:
        size = prod(shape) * stored.itemsize
        if not self._gzipped:
            descriptor = open_descriptor(self._path, source.resources)
            check_length(self._label, os.fstat(descriptor).st_size - self._offset, size)
            return Raw(FileBytes(self._label, descriptor, self._offset, size), shape, stored)
        self._check_holds(self._offset + size)
        if size > (limit := memory_limit() // 2):
            raise InputError(
                f"{self._label} unpacks to {format_size(size)}, and a gzipped image may take half "
                f"of the memory, which is {format_size(limit)}; gunzip it, since a plain .nii "
                "file is streamed"
            )
        content = partial(unpack, self._label, self._path, self._offset, size)
        return Unpacked(content, shape, stored)

    def _check_holds(self, needed: int) -> None:
        found = self._path.stat().st_size
        if not self._gzipped and needed > found:
            raise truncated(self._label, found, needed)
        if needed > found * _BEST_COMPRESSION:
            raise InputError(
                f"{self._label} is truncated or damaged: its header calls for "
                f"{format_size(needed)}, which {format_size(found)} of gzip cannot hold; "
                "write or copy it again"
            )


def _open_codes(label: str, codes: Codes) -> Storage:
    import gzip

    stream: Any = gzip.GzipFile(fileobj=io.BytesIO(codes.packed))
    size = prod(codes.shape) * codes.dtype.itemsize
    return Raw(StreamBytes(label, stream, size), codes.shape, codes.dtype)
