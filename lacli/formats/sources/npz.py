"""NumPy's NPZ: a zip archive of NPY files. Members are streamed, never loaded whole."""

import json
import os
import struct
import zipfile
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from threading import Lock

from lacli.errors import InputError
from lacli.formats.provenance import ATTRIBUTES_FILE, parsed
from lacli.formats.sources.base import Entry, Source
from lacli.formats.sources.npy import is_array_file, read_header
from lacli.formats.storage.raw import Bytes, FileBytes, StreamBytes, open_descriptor

#: The fixed part of a member's local header, which ends with the lengths of two variable parts.
_LOCAL_HEADER = struct.Struct("<26xHH")
_ENCRYPTED = 1
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)


class Npz(Source):
    format = "NPZ"

    def __init__(self, label: str, path: Path) -> None:
        super().__init__(label, path)
        self._archive = self.resources.enter_context(zipfile.ZipFile(path))
        self._descriptor = open_descriptor(path, self.resources)
        if ATTRIBUTES_FILE in self._archive.namelist():
            self.attributes = parsed(json.loads(self._archive.read(ATTRIBUTES_FILE)))

    @cached_property
    def _members(self) -> dict[str, zipfile.ZipInfo]:
        """Of members with one name the last counts, as in NumPy."""
        members = {
            member.filename.removesuffix(".npy"): member
            for member in self._archive.infolist()
            if is_array_file(member.filename)
        }
        if not members:
            names = {os.path.basename(name) for name in self._archive.namelist()}
            if names & {"zarr.json", ".zgroup", ".zarray"}:
                raise InputError(
                    f"{self.label} is a zipped Zarr store; unpack it, and give the folder"
                )
            raise InputError(
                f"{self.label} is a zip archive with no NPY array in it; "
                "save the data with numpy.savez (a PyTorch tensor: numpy.save of its .numpy())"
            )
        if {"format", "shape", "data"} <= members.keys():
            raise InputError(
                f"{self.label} holds a SciPy sparse matrix; save its .toarray() with numpy.save"
            )
        return members

    def scan(self) -> Iterator[Entry]:
        return (self.member_entry(name, partial(self._entry, name)) for name in self._members)

    def find(self, name: str) -> Entry | None:
        return self._entry(name) if name in self._members else super().find(name)

    def _entry(self, name: str) -> Entry:
        member, label = self._members[name], self.label_of(name)
        if member.flag_bits & _ENCRYPTED or member.compress_type not in _METHODS:
            raise InputError(
                f"{label} is encrypted, or compressed in a way that NumPy does not read; "
                "unpack the archive, and give the folder"
            )
        with self._archive.open(member) as stream:
            header = read_header(label, stream)

        def data() -> Bytes:
            header.check_size(label, member.file_size - header.length)
            stream = self.resources.enter_context(self._archive.open(member))
            stream.read(header.length)
            unpacked = StreamBytes(label, stream, header.nbytes)
            if member.compress_type != zipfile.ZIP_STORED:
                return unpacked
            local = os.pread(self._descriptor, _LOCAL_HEADER.size, member.header_offset)
            start = member.header_offset + len(local) + sum(_LOCAL_HEADER.unpack(local))
            return _StoredMember(label, self._descriptor, start + header.length, unpacked)

        return header.entry(name, data)


class _StoredMember(FileBytes):
    """An uncompressed member is read in place, in any order; zipfile checks its CRC afterwards."""

    def __init__(self, label: str, descriptor: int, start: int, checked: StreamBytes) -> None:
        super().__init__(label, descriptor, start, checked.size)
        self._checked, self._unread = checked, checked.size
        self._counting = Lock()

    def fill(self, offset: int, buffer: memoryview) -> None:
        super().fill(offset, buffer)
        with self._counting:
            self._unread -= len(buffer)

    def finish(self) -> None:
        # A shard or a selection does not pay for a pass over the whole member.
        if self._unread <= 0:
            self._checked.finish()
