"""HDF5 datasets whose data lies elsewhere: virtual datasets and external storage.

For a part that is missing or short, the library gives zeros and no error. So each part is looked
for as the library will look for it, and checked first.
"""

import os
import resource
import zlib
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import accumulate
from math import prod
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from lacli.errors import InputError
from lacli.formats.faults import reading, truncated
from lacli.formats.storage.base import Storage
from lacli.formats.storage.elements import DType
from lacli.formats.storage.hdf5 import Library, open_dataset, open_file
from lacli.formats.storage.raw import FileBytes, Raw, open_descriptor

_SPARE_DESCRIPTORS = 64
#: Virtual datasets of virtual datasets go no deeper, unless they lead back to themselves.
_DEEPEST_NESTING = 16
#: The attribute in which a dataset of a virtual result lists the `fingerprint` of each part.
FINGERPRINTS = "lacli_parts"


def fingerprint(file: Any) -> int:
    """Tells one shard from any other, also from one that a later run put in its place."""
    keys = ("lacli_version", "command", "options", "inputs")
    return zlib.crc32(" ".join(str(file.attrs.get(key)) for key in keys).encode())


def _locate(name: str, beside: Path, variable: str) -> Path | None:
    """HDF5's search: an absolute name; then the prefix, the folder of `beside`, and here."""
    path = Path(name)
    tail = Path(path.name) if path.is_absolute() else path
    prefixes = os.environ.get(variable, "").replace("${ORIGIN}", str(beside.parent))
    folders: list[str | Path] = [
        *filter(None, prefixes.split(os.pathsep)),
        beside.parent,
        ".",
        beside.resolve().parent,
    ]
    places = [path] * path.is_absolute() + [Path(folder, tail) for folder in folders]
    return next(filter(Path.is_file, places), None)


def check_virtual(label: str, library: Library, depth: int) -> None:
    """Refuses a missing part, and hands the parts' paths, warnings and chunks to `library`."""
    dataset = library.dataset
    if depth > _DEEPEST_NESTING:
        raise InputError(f"{label} is a virtual dataset that contains itself; make it again")
    own = Path(dataset.file.filename)
    properties = dataset.id.get_create_plist()
    shapes: dict[tuple[str, str], tuple[int, ...]] = {}
    covered = 0
    marks = dict(enumerate(np.ravel(dataset.attrs.get(FINGERPRINTS, ())).tolist()))
    for index in range(properties.get_virtual_count()):
        region = properties.get_virtual_vspace(index)
        patterns = properties.get_virtual_filename(index), properties.get_virtual_dsetname(index)
        if _is_unlimited(region):
            covered += dataset.size
        elif region.get_select_npoints():
            covered += region.get_select_npoints()
        else:
            continue
        for part in _parts(patterns, region, dataset.shape):
            if part not in shapes:
                shapes[part] = _check_part(label, library, own, *part, depth, marks.get(index))
            selection = properties.get_virtual_srcspace(index)
            if not _is_unlimited(region) and not _holds(shapes[part], selection, region):
                raise InputError(
                    f"{label} is a virtual dataset whose part {':'.join(part)} has shape "
                    f"{shapes[part]}, which is not what it was made from; make it again"
                )
    library.paths = list(dict.fromkeys(library.paths))
    library.description = f"virtual, of {len(shapes):,} parts"
    _allow_open_files(label, len(library.paths))
    if covered < dataset.size:
        library.has_gaps = True
        library.warnings.append(
            f"is a virtual dataset that maps only {covered:,} of its {dataset.size:,} elements; "
            f"the others were never written, and read as {library.fill_value()}"
        )


def _is_unlimited(space: Any) -> bool:
    return (
        space.get_select_type() == h5py.h5s.SEL_HYPERSLABS
        and space.is_regular_hyperslab()
        and any(h5py.h5s.UNLIMITED in values for values in space.get_regular_hyperslab()[2:])
    )


def _parts(
    patterns: tuple[str, str], region: Any, shape: tuple[int, ...]
) -> Iterator[tuple[str, str]]:
    """The (file, dataset) of each part. In an unlimited mapping, %b counts the blocks."""
    pieces = [pattern.split("%%") for pattern in patterns]
    blocks = 1
    if any("%b" in piece for pattern in pieces for piece in pattern):
        start, stride, counts, _ = region.get_regular_hyperslab()
        axis = counts.index(h5py.h5s.UNLIMITED)
        blocks = max(1, len(range(start[axis], shape[axis], stride[axis])))
    for block in range(blocks):
        file, name = ("%".join(p.replace("%b", str(block)) for p in pattern) for pattern in pieces)
        yield file, name


def _holds(shape: tuple[int, ...], selection: Any, region: Any) -> bool:
    if selection.get_select_type() == h5py.h5s.SEL_ALL:
        return bool(prod(shape) == region.get_select_npoints())
    last = selection.get_select_bounds()[1]
    return len(last) == len(shape) and all(i < n for i, n in zip(last, shape, strict=True))


def _check_part(
    label: str, library: Library, own: Path, file: str, name: str, depth: int, mark: int | None
) -> tuple[int, ...]:
    missing = InputError(
        f"{label} is a virtual dataset whose part {file}:{name} is missing; "
        f"put it back, beside {own.name}"
    )
    path = own if file == "." else _locate(file, own, "HDF5_VDS_PREFIX")
    if path is None:
        raise missing
    part_label = f"{path}:{name}"
    with reading(part_label), ExitStack() as resources:
        opened = (
            library.dataset.file
            if file == "."
            else resources.enter_context(open_file(str(path), path))
        )
        part = opened.get(name)
        if not isinstance(part, h5py.Dataset):
            raise missing
        if "lacli_unfinished" in opened.attrs:
            raise InputError(
                f"{part_label}, a part of {label}, is an unfinished result; finish it with --resume"
            )
        if mark is not None and mark != fingerprint(opened):
            raise InputError(
                f"{label} is a virtual result whose part {file} has been replaced by another "
                "shard; put the original back, or merge again"
            )
        if not _converts(part.dtype.base, library.stored):
            raise InputError(
                f"{label} is a virtual dataset of {library.stored}, which cannot hold the "
                f"{part.dtype} of its part {part_label}; make it again with that dtype"
            )
        storage = open_dataset(part_label, part, resources, depth + 1)
        library.paths += storage.paths
        library.has_gaps |= storage.has_gaps
        if len(library.warnings) < 3:
            library.warnings += [f"reads {part_label}, which {w}" for w in storage.warnings]
        # A part may leave out leading axes, as when each file holds one matrix.
        if storage.chunks and len(storage.chunks) <= len(library.shape):
            ones = (1,) * len(library.shape)
            chunks = (ones + storage.chunks)[-len(ones) :]
            library.chunks = tuple(map(max, chunks, library.chunks or ones))
        return tuple(part.shape)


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


def external(label: str, library: Library, resources: ExitStack) -> Storage:
    """Raw files named by the dataset. Relative names count from the HDF5 file, else from here."""
    if not library.is_plain():
        raise InputError(f"{label} has external storage of an unusual type; copy it with h5repack")
    own = Path(library.dataset.file.filename)
    left = prod(library.shape) * library.stored.itemsize
    segments, paths = [], []
    for name, offset, reserved in library.dataset.external:
        if not (size := min(left, reserved)):
            continue
        path = _locate(name, own, "HDF5_EXTFILE_PREFIX")
        if path is None:
            raise InputError(
                f"{label} keeps its data in {name}, which is missing; "
                f"put it back, beside {own.name}"
            )
        part_label = f"{path} (the data of {label})"
        if (found := path.stat().st_size - offset) < size:
            raise truncated(part_label, max(found, 0), size)
        segments.append(
            (FileBytes(part_label, open_descriptor(path, resources), offset, size), size)
        )
        paths.append(path)
        left -= size
    storage = Raw(_Segments(segments), library.shape, library.stored)
    storage.paths, storage.description = paths, "external storage"
    return storage


class _Segments:
    """Stretches of several files, one after the other."""

    sequential = False

    def __init__(self, segments: list[tuple[FileBytes, int]]) -> None:
        self._files = [file for file, _ in segments]
        self._edges = [0, *accumulate(size for _, size in segments)]

    def fill(self, offset: int, buffer: memoryview) -> None:
        while buffer:
            index = bisect_right(self._edges, offset) - 1
            count = min(len(buffer), self._edges[index + 1] - offset)
            self._files[index].fill(offset - self._edges[index], buffer[:count])
            offset, buffer = offset + count, buffer[count:]

    def finish(self) -> None:
        pass
