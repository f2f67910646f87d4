"""The other files that hold the data of an HDF5 dataset, found as the library finds them."""

import glob
import os
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import accumulate
from math import prod
from pathlib import Path
from typing import Any

import h5py

from lacli.errors import InputError
from lacli.formats.faults import truncated
from lacli.formats.storage.base import Storage
from lacli.formats.storage.hdf5 import H5pyStorage, open_file
from lacli.formats.storage.raw import Bytes, FileBytes, Raw, open_descriptor

#: The file and the dataset of a part of a virtual dataset. The file "." is its own.
PartName = tuple[str, str]
#: The attribute in which a dataset of a virtual result lists the `fingerprint` of each part.
FINGERPRINTS = "lacli_parts"


def _prefixes(variable: str, beside: Path) -> list[str]:
    prefixes = os.environ.get(variable, "").replace("${ORIGIN}", str(beside.parent))
    return list(filter(None, prefixes.split(os.pathsep)))


def _places(name: str, beside: Path, variable: str) -> Iterator[tuple[str | Path, str]]:
    """HDF5's search, as (folder, name): an absolute name; the prefix; by `beside`; and here."""
    if os.path.isabs(name):
        yield ".", name
        name = os.path.basename(name)
    for folder in (*_prefixes(variable, beside), str(beside.parent), "."):
        yield folder, name
    yield beside.resolve().parent, name


def _locate(name: str, beside: Path, variable: str) -> Path | None:
    paths = (Path(*place) for place in _places(name, beside, variable))
    return next(filter(Path.is_file, paths), None)


def locate_part(file: str, own: Path) -> Path | None:
    """The file of a part of the virtual dataset in `own`."""
    return own if file == "." else _locate(file, own, "HDF5_VDS_PREFIX")


def numbered(pattern: PartName, number: int) -> PartName:
    file, name = (str(number).join(_around_number(text)) for text in pattern)
    return file, name


def _around_number(pattern: str) -> list[str]:
    """The text around each %b, which stands for the number of a part as %% does for %."""
    marked = re.sub("%[%b]", lambda found: "%" if found[0] == "%%" else "\0", pattern)
    return marked.split("\0")


def later_in_series(pattern: PartName, end: int, own: Any) -> PartName | None:
    """The first part with a number above `end` that is there. `own` is the open virtual file."""
    beside = Path(own.filename)
    numbers: set[int] = set()
    if len(_around_number(pattern[0])) > 1:
        for folder, tail in _places(pattern[0], beside, "HDF5_VDS_PREFIX"):
            pieces = _around_number(tail)
            names = glob.glob("[0-9]*".join(map(glob.escape, pieces)), root_dir=folder)
            numbers |= _numbers_in(names, pieces)
    elif path := locate_part(numbered(pattern, 0)[0], beside):
        before, after, *_ = _around_number(pattern[1])
        group, slash, prefix = before.rpartition("/")
        with ExitStack() as resources:
            file = own if path == beside else resources.enter_context(open_file(str(path), path))
            members = file.get(group + slash or "/")
            if isinstance(members, h5py.Group):
                names = [os.fsdecode(key) for key in members.id]
                numbers = _numbers_in(names, [prefix, after.partition("/")[0]])
    return next((numbered(pattern, n) for n in sorted(numbers) if n > end), None)


def _numbers_in(names: Iterable[str], pieces: list[str]) -> set[int]:
    spelling = re.compile("(0|[1-9][0-9]*)".join(map(re.escape, pieces)))
    return {
        int(found[1]) for name in names if (found := spelling.fullmatch(name)) and found.groups()
    }


def check_external_part(label: str, dataset: Any, found: list[Path]) -> None:
    """In a part of a virtual dataset the library reads the raw files, and looks in one place."""
    prefixes = _prefixes("HDF5_EXTFILE_PREFIX", Path(dataset.file.filename))
    names = [name for name, _, reserved in dataset.external if reserved]
    for name, path in zip(names, found, strict=False):
        tried = Path(*prefixes[:1], name)
        if not tried.is_file() or not tried.samefile(path):
            raise InputError(
                f"{label} keeps its data in {name}, which HDF5 does not find for a part of a "
                f"virtual dataset; set HDF5_EXTFILE_PREFIX to the folder of {path}"
            )


def external(label: str, general: H5pyStorage, resources: ExitStack) -> Storage:
    """Raw files named by the dataset. Relative names count from the HDF5 file, else from here."""
    if not general.is_plain():
        raise InputError(f"{label} has external storage of an unusual type; copy it with h5repack")
    own = Path(general.dataset.file.filename)
    left = prod(general.shape) * general.stored.itemsize
    segments, paths = [], []
    for name, offset, reserved in general.dataset.external:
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
        segments.append(FileBytes(part_label, open_descriptor(path, resources), offset, size))
        paths.append(path)
        left -= size
    storage = Raw(_Segments(segments), general.shape, general.stored, paths)
    storage.description = "external storage"
    return storage


class _Segments(Bytes):
    """Stretches of several files, one after the other."""

    def __init__(self, files: list[FileBytes]) -> None:
        self._files = files
        self._edges = [0, *accumulate(file.size for file in files)]

    def fill(self, offset: int, buffer: memoryview) -> None:
        while buffer:
            index = bisect_right(self._edges, offset) - 1
            count = min(len(buffer), self._edges[index + 1] - offset)
            self._files[index].fill(offset - self._edges[index], buffer[:count])
            offset, buffer = offset + count, buffer[count:]
