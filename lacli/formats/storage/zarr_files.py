"""The files that hold the chunks of a Zarr array.

zarr-python reads whatever is absent as the fill value, an empty or a truncated shard too, and lets
Blosc read past the end of a truncated chunk. None of that raises an error, so it is sought here.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from zarr.storage import LocalStore

from lacli.arrays import Shape
from lacli.errors import InputError
from lacli.formats.faults import check_fits

#: In the index of a shard, the offset and the length of a chunk that is absent.
_ABSENT = 2**64 - 1
#: Where the header of a Blosc chunk gives its length.
_BLOSC_LENGTH = slice(12, 16)


@dataclass
class Survey:
    """What was there when an array was opened."""

    #: How many chunks the array has, and how many of them are stored.
    needed: int = 0
    stored: int = 0
    #: Whether no file is absent.
    all_files: bool = False
    size: int = 0
    #: The sum of the files' times, and the latest.
    modified_ns: int = 0
    latest_ns: int = 0


def survey(label: str, folder: Path, array: Any) -> Survey:
    """Takes as long as listing the files, whatever the header promises."""
    outer = array.shards or array.chunks
    grid = _grid(array.shape, outer)
    found, files, largest = Survey(prod(_grid(array.shape, array.chunks))), 0, 0
    for key, entry in _files(str(folder), "", len(grid)):
        place = tuple(map(int, re.findall("[0-9]+", key)))[: len(grid)]
        inside = len(place) == len(grid) and all(map(int.__lt__, place, grid))
        if not inside or array.metadata.encode_chunk_key(place) != key:
            continue  # Such as what a writer that was killed, or a shrunk array, has left.
        if entry.is_symlink() and not os.path.exists(entry):
            raise InputError(f"{label} has its chunk {key} behind a broken link; fetch the data")
        if not (state := entry.stat()).st_size:
            raise ValueError(f"its chunk {key} is an empty file")
        files, largest = files + 1, max(largest, state.st_size)
        found.stored += _in_shard(label, array, entry.path, place) if array.shards else 1
        found.size += state.st_size
        found.modified_ns += state.st_mtime_ns
        found.latest_ns = max(found.latest_ns, state.st_mtime_ns)
    if not array.shards:
        check_fits(f"the largest file of {label}", largest, "it is damaged, so write it again")
    found.all_files = files == prod(grid)
    return found


def _grid(shape: Shape, cell: Shape) -> Shape:
    return tuple(extent and -(-extent // step) for extent, step in zip(shape, cell, strict=True))


def _files(folder: str, prefix: str, depth: int) -> Iterator[tuple[str, os.DirEntry[str]]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if not entry.is_dir():
                yield prefix + entry.name, entry
            elif depth and re.fullmatch("c|[0-9]+", entry.name):
                yield from _files(entry.path, f"{prefix}{entry.name}/", depth - 1)


def _in_shard(label: str, array: Any, path: str, place: Shape) -> int:
    """How many of the array's chunks a shard holds, by its index of offsets and lengths."""
    grid = _grid(array.shards, array.chunks)
    options = array.metadata.codecs[0].to_dict()["configuration"]
    as_bytes, *checksums = options["index_codecs"]
    order = ">" if as_bytes.get("configuration", {}).get("endian") == "big" else "<"
    length = 16 * prod(grid)
    check_fits(f"the index of a shard of {label}", 3 * length, "save it with smaller shards")
    size = os.path.getsize(path)
    fault = ValueError(f"its shard {array.metadata.encode_chunk_key(place)} is cut short")
    if (room := size - length - 4 * len(checksums)) < 0:
        raise fault
    start = 0 if options["index_location"] == "start" else room
    index = np.fromfile(path, f"{order}u8", length // 8, offset=start).reshape(*grid, 2)
    offsets, lengths = index[..., 0], index[..., 1]
    present = (offsets != _ABSENT) | (lengths != _ABSENT)
    if (present & ((offsets >= size) | (lengths == 0) | (lengths > size - offsets))).any():
        raise fault
    sides = zip(_grid(array.shape, array.chunks), place, grid, strict=True)
    return int(present[tuple(slice(all_ - at * each) for all_, at, each in sides)].sum())


class SurveyedStore(LocalStore):
    """The folder of one array, which has to stay as its `survey` found it."""

    label: str
    survey: Survey
    is_blosc: bool

    async def get(self, key: str, prototype: Any = None, byte_range: Any = None) -> Any:
        # The base's `get` fails if two threads make their first call at once.
        data = self.get_sync(key, prototype=prototype, byte_range=byte_range)
        if data is None:
            changed = self.survey.all_files
        else:
            changed = os.stat(self.root / key).st_mtime_ns > self.survey.latest_ns
        if changed:
            raise InputError(
                f"{self.label} changed while it was being read; run again once its writer is done"
            )
        if data is not None and self.is_blosc:
            declared = int.from_bytes(data[_BLOSC_LENGTH].to_bytes(), "little")
            if len(data) < max(declared, _BLOSC_LENGTH.stop):
                raise ValueError(f"its chunk {key} is cut short")
        return data
