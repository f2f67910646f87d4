"""A Zarr output before it has its name, and which folders it may replace."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from lacli.errors import InputError
from lacli.formats.provenance import FORMAT
from lacli.formats.sinks import disk
from lacli.formats.sinks.staging import Destination, StagedFolder

#: Of a group or an array in version 3.
METADATA = "zarr.json"
#: The metadata of both versions, and what macOS adds.
_IN_ANY_NODE = re.compile(r"zarr\.json|\.z(group|array|attrs|metadata)|\.DS_Store|\._.*")
#: The key of a chunk, or one part of it.
_CHUNK = re.compile(r"(c|[0-9]+)(\.[0-9]+)*")


class StagedStore(StagedFolder):
    """A store has folders inside it, and with --force that of any program is replaced."""

    def __init__(self, destination: Destination) -> None:
        #: The arrays whose files are on the disk already.
        self.synced: set[str] = set()
        super().__init__(destination, _is_result, lambda _: set())

    @property
    def is_renamed(self) -> bool:
        return not self._is_ours()

    def _holds(self, place: Path, path: Path) -> bool:
        path = path.resolve()
        return any(super(StagedFolder, self)._holds(place, each) for each in (path, *path.parents))

    def _check_kind(self) -> None:
        target = self.target
        if not target.is_dir():
            raise InputError(f"{self.label} is a file, not a folder; choose another path")
        others = _other_files(target) if _is_node(target) else iter(sorted(target.iterdir()))
        if other := next(others, None):
            raise InputError(
                f"the folder {self.label} holds other files, such as {other.relative_to(target)}, "
                "and is never replaced; choose a new or an empty folder"
            )
        if target.is_mount() or Path.cwd().is_relative_to(target):
            raise InputError(
                f"{self.label} is a mount point or holds the current folder, so it cannot be "
                "replaced; choose another path"
            )
        # xarray keeps the attributes of a result, when it adds to one or saves it anew.
        if not self._force and _is_result(target):
            for member in sorted(target.iterdir()):
                if member.is_dir() and not _is_written_by_lacli(member):
                    raise InputError(
                        f"{self.label} holds {member.name}, which lacli did not write; choose "
                        "another path, or give --force to replace the whole store"
                    )

    def _sync(self) -> None:
        for member in self.path.iterdir():
            if member.is_dir() and member.name not in self.synced:
                for path in member.iterdir():
                    disk.sync_path(path)
            (disk.sync_names if member.is_dir() else disk.sync_path)(member)
        disk.sync_names(self.path)


def _other_files(folder: Path, in_array: bool = False) -> Iterator[Path]:
    """What is no part of Zarr, at any depth. Replacing a store leaves what its links lead to."""
    in_array = in_array or (folder / ".zarray").is_file() or "shape" in _metadata(folder)
    with os.scandir(folder) as entries:
        for entry in entries:
            is_chunk = in_array and _CHUNK.fullmatch(entry.name)
            if not entry.is_dir():
                if not (is_chunk or _IN_ANY_NODE.fullmatch(entry.name)):
                    yield Path(entry)
            elif not (is_chunk or (not in_array and _is_node(Path(entry)))):
                yield Path(entry)
            elif not entry.is_symlink():
                yield from _other_files(Path(entry), in_array)


def _metadata(folder: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((folder / METADATA).read_bytes()))
    return {}


def _is_result(folder: Path) -> bool:
    attributes = _metadata(folder).get("attributes")
    return (isinstance(attributes, dict) and FORMAT in attributes) or not any(folder.iterdir())


def _is_written_by_lacli(array: Path) -> bool:
    """Other programs leave the separator at its default, a slash."""
    keys = {"name": "default", "configuration": {"separator": "."}}
    return _metadata(array).get("chunk_key_encoding") == keys


def _is_node(path: Path) -> bool:
    return any((path / name).is_file() for name in (METADATA, ".zgroup", ".zarray"))
