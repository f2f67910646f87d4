"""Virtual HDF5 datasets.

For a part that is missing or short, the library gives zeros and no error. So each part is looked
for as the library will look for it, and checked: first, and again whenever it has been read.
"""

import os
import resource
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from lacli.arrays import Array, Shape
from lacli.errors import InputError
from lacli.formats.faults import reading
from lacli.formats.provenance import UNFINISHED, fingerprint
from lacli.formats.storage.base import Storage
from lacli.formats.storage.boxes import Box, extents
from lacli.formats.storage.elements import DType, floating
from lacli.formats.storage.hdf5 import H5pyStorage, check_unlocked, open_file
from lacli.formats.storage.hdf5_parts import (
    FINGERPRINTS,
    PartName,
    check_external_part,
    later_in_series,
    locate_part,
    numbered,
)
from lacli.formats.storage.selections import (
    Hyperslab,
    Run,
    bounds,
    hyperslabs,
    total_size,
    union_size,
    unlimited_run,
)
from lacli.formats.storage.unwritten import Unwritten

_SPARE_DESCRIPTORS = 64
#: Virtual datasets of virtual datasets go no deeper, unless they lead back to themselves.
_DEEPEST_NESTING = 16

_OpenDataset = Callable[[str, Any, ExitStack, int], Storage]


@dataclass
class _Part:
    shape: Shape
    #: The files that hold its data, as they were when it was checked.
    files: dict[Path, os.stat_result]


class Virtual(H5pyStorage):
    """Refuses a missing part, and takes over the parts' paths, warnings and chunks."""

    def __init__(
        self, label: str, dataset: Any, resources: ExitStack, depth: int, open_part: _OpenDataset
    ) -> None:
        super().__init__(dataset)
        if depth > _DEEPEST_NESTING:
            raise InputError(f"{label} is a virtual dataset that contains itself; make it again")
        self._label, self._resources, self._depth = label, resources, depth
        self._open_part = open_part
        self._own, self._extents = Path(dataset.file.filename), tuple(dataset.shape)
        self._parts: dict[PartName, _Part] = {}
        #: Each part with the box that it lies in.
        self._places: list[tuple[_Part, Box]] = []
        #: What stands where the library writes nothing into the buffer; None if there is no need.
        self.background: Any = None
        properties = dataset.id.get_create_plist()
        marks = dict(enumerate(np.ravel(dataset.attrs.get(FINGERPRINTS, ())).tolist()))
        slabs = [
            slab
            for index in range(properties.get_virtual_count())
            for slab in self._add_mapping(properties, index, marks.get(index))
        ]
        self.paths = list(dict.fromkeys(self.paths))
        self.description = f"virtual, of {len(self._parts):,} parts"
        _allow_open_files(label, len(self.paths))
        self._note_gaps(slabs)
        corners = [[(side.start, side.stop) for side in box] for _, box in self._places]
        self._corners = np.array(corners, np.int64).reshape(len(corners), self._rank, 2)

    def read(self, box: Box, out: Array, threads: int = 1) -> None:
        try:
            super().read(box, out, threads)
        finally:
            self._check_still_there(box)

    def _values(self, outer: Box) -> Any:
        if self.background is None:
            return super()._values(outer)
        element = np.dtype((self.background.dtype, self.shape[self._rank :]))
        values: Any = np.empty(extents(outer), element)
        values[...] = self.background
        selected = self.dataset.id.get_space()
        if outer:
            selected.select_hyperslab(tuple(side.start for side in outer), extents(outer))
        buffer = h5py.h5s.create_simple(extents(outer))
        self.dataset.id.read(buffer, selected, values, h5py.h5t.py_create(element))
        return values

    def _check_still_there(self, box: Box) -> None:
        """The library opens a part at its first read, which may come hours after the check."""
        starts, stops = np.reshape([(s.start, s.stop) for s in box[: self._rank]], (-1, 2)).T
        touched = ((self._corners[..., 0] < stops) & (self._corners[..., 1] > starts)).all(axis=1)
        files = {
            path: state
            for index in np.flatnonzero(touched)
            for path, state in self._places[index][0].files.items()
        }
        for path, before in files.items():
            try:
                with path.open("rb", buffering=0) as file:
                    if os.path.samestat(before, os.fstat(file.fileno())):
                        check_unlocked(path, file.fileno())
                        continue
            except (FileNotFoundError, NotADirectoryError, PermissionError):
                pass
            raise InputError(
                f"{self._label} is a virtual dataset whose part {path} was moved, replaced or made "
                "unreadable during the run; put it back, and run again"
            )

    def _add_mapping(self, properties: Any, index: int, mark: int | None) -> list[Hyperslab]:
        """Checks the parts of one mapping, and returns where they lie."""
        region = properties.get_virtual_vspace(index)
        slabs = hyperslabs(region, self._extents)
        growth = unlimited_run(region)
        if not slabs and not growth:
            return []
        pattern = properties.get_virtual_filename(index), properties.get_virtual_dsetname(index)
        selection = properties.get_virtual_srcspace(index)
        if growth and region.shape[growth[0]] > self._extents[growth[0]]:
            self._warn(
                f"is a virtual dataset that was made with shape {region.shape}, and its parts "
                f"({':'.join(pattern)}) hold only {self._extents}"
            )
        if growth and not unlimited_run(selection):
            self._add_series(pattern, selection, region, *growth)
            return slabs
        found = self._part(numbered(pattern, 0), mark)
        if slabs:
            self._place(found, numbered(pattern, 0), selection, total_size(slabs), bounds(slabs))
        return slabs

    def _add_series(
        self, pattern: PartName, selection: Any, region: Any, axis: int, run: Run
    ) -> None:
        """A mapping with a part for each block of the region; %b in `pattern` counts them."""
        starts = range(run.start, self._extents[axis], run.stride)
        # The library ends the series at the first number that is missing.
        if later := later_in_series(pattern, len(starts), self.dataset.file):
            raise InputError(
                f"{self._missing(numbered(pattern, len(starts)))}; "
                f"its series goes on with {':'.join(later)}"
            )
        first_block = list(self._extents)
        first_block[axis] = run.start + run.block
        slabs = hyperslabs(region, tuple(first_block))
        box = list(bounds(slabs))
        for number, start in enumerate(starts or [run.start]):
            name = numbered(pattern, number)
            box[axis] = slice(start, start + run.block)
            self._place(self._part(name, None), name, selection, total_size(slabs), tuple(box))

    def _place(self, found: _Part, name: PartName, selection: Any, size: int, box: Box) -> None:
        """Notes that `size` elements within `box` come from `selection` of a part."""
        if not _holds(found.shape, selection, size):
            raise InputError(
                f"{self._label} is a virtual dataset whose part {':'.join(name)} has shape "
                f"{found.shape}, which does not fit its place; complete that part, or make the "
                "virtual dataset again"
            )
        self._places.append((found, box))

    def _missing(self, name: PartName) -> InputError:
        return InputError(
            f"{self._label} is a virtual dataset whose part {':'.join(name)} is missing; "
            f"put it back, beside {self._own.name}"
        )

    def _part(self, name: PartName, mark: int | None) -> _Part:
        if name not in self._parts:
            self._parts[name] = self._check_part(name, mark)
        return self._parts[name]

    def _check_part(self, name: PartName, mark: int | None) -> _Part:
        file, inside = name
        if (path := locate_part(file, self._own)) is None:
            raise self._missing(name)
        label = f"{path}:{inside}"
        with reading(label), ExitStack() as resources:
            opened = (
                self.dataset.file
                if file == "."
                else resources.enter_context(open_file(str(path), path))
            )
            dataset = opened.get(inside)
            if not isinstance(dataset, h5py.Dataset):
                raise self._missing(name)
            if UNFINISHED in opened.attrs:
                raise InputError(
                    f"{label}, a part of {self._label}, is an unfinished result; "
                    "finish it with --resume"
                )
            if mark is not None and mark != fingerprint(opened.attrs):
                raise InputError(
                    f"{self._label} is a virtual result whose part {file} has been replaced by "
                    "another shard; put the original back, or merge again"
                )
            if not _converts(dataset.dtype.base, self.stored):
                raise InputError(
                    f"{self._label} is a virtual dataset of {self.stored}, which cannot hold the "
                    f"{dataset.dtype} of its part {label}; make it again with that dtype"
                )
            if self.stored.kind in "iu" and not np.can_cast(dataset.dtype.base, self.stored):
                self._warn(
                    f"is a virtual dataset of {self.stored}, so HDF5 clips the values of its "
                    f"{dataset.dtype} part {label} to that range"
                )
            storage = self._open_part(label, dataset, resources, self._depth + 1)
            if dataset.external:
                check_external_part(label, dataset, storage.paths[1:])
            self._take_over(label, storage)
            files = {held: os.stat(held) for held in dict.fromkeys((path, *storage.paths))}
            if isinstance(storage, Virtual):
                # The library takes an unlimited part to have the shape that it was made with,
                # unless that part is open and has been asked for its shape.
                self._resources.enter_context(resources.pop_all())
                self._resources.callback(lambda: dataset)
            return _Part(tuple(dataset.shape), files)

    def _take_over(self, label: str, storage: Storage) -> None:
        self.paths += storage.paths
        self.has_gaps |= storage.has_gaps
        for warning in storage.warnings:
            self._warn(f"reads {label}, which {warning}")
        if isinstance(storage, Unwritten):
            self._set_background(None)
        elif isinstance(storage, Virtual) and storage.background is not None:
            self._set_background(storage.background)
        # A part may leave out leading axes, as when each file holds one matrix.
        if storage.chunks and len(storage.chunks) <= len(self.shape):
            ones = (1,) * len(self.shape)
            chunks = (ones + storage.chunks)[-len(ones) :]
            self.chunks = tuple(map(max, chunks, self.chunks or ones))

    def _warn(self, warning: str) -> None:
        """A few are enough where each of a thousand parts has the same fault."""
        if len(self.warnings) < 3:
            self.warnings.append(warning)

    def _note_gaps(self, slabs: list[Hyperslab]) -> None:
        covered, size = union_size(slabs), prod(self._extents)
        if covered >= size:
            return
        filled = self.has_fill()
        # The library adds up the sizes of the mappings, and so misses a gap beside an overlap.
        if not filled or covered < total_size(slabs):
            self._set_background(np.array(self.fill_value(), self.stored) if filled else None)
        self.has_gaps = True
        self.warnings.append(
            f"is a virtual dataset that maps only {covered:,} of its {size:,} elements; the others "
            f"were never written, and read as {self.fill_value() if filled else 'NaN'}"
        )

    def _set_background(self, fill: Array | None) -> None:
        """There is one for all gaps: NaN if `fill` is None, or if the gaps disagree."""
        same = self.background is None or np.array_equal(self.background, fill)  # type: ignore[arg-type]
        if fill is not None and fill.dtype == self.stored and same:
            self.background = fill
            return
        self.dtype = floating(self.dtype)
        pair = [(name, np.finfo(self.dtype).dtype) for name in self.stored.names or ()]
        self.background = np.full((), np.nan, pair or self.dtype)


def _holds(shape: Shape, selection: Any, size: int) -> bool:
    """Whether `selection` lies within a part of `shape`, and has the `size` elements needed."""
    if selection.get_select_type() == h5py.h5s.SEL_ALL:
        return prod(shape) == size
    if len(selection.shape) != len(shape):
        return False
    slabs = hyperslabs(selection, shape)
    return total_size(slabs) >= size and all(
        side.stop <= extent for side, extent in zip(bounds(slabs), shape, strict=True)
    )


def _converts(part: DType, whole: DType) -> bool:
    """HDF5 drops imaginary parts, and skips fields whose names differ, without an error."""
    if part.names or whole.names:
        return sorted(part.names or ()) == sorted(whole.names or ())
    return bool(np.can_cast(part, whole, "same_kind"))


def _allow_open_files(label: str, files: int) -> None:
    """The library keeps every part open, and reads one that it cannot open as zeros."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = files + _SPARE_DESCRIPTORS
    if soft == resource.RLIM_INFINITY or 2 * needed <= soft:
        return
    if hard != resource.RLIM_INFINITY and needed > hard:
        raise InputError(
            f"{label} is a virtual dataset of {files:,} files, and this process may open only "
            f"{hard:,}; raise `ulimit -n`, or copy the parts into one file"
        )
    wanted = soft + needed if hard == resource.RLIM_INFINITY else min(soft + needed, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
