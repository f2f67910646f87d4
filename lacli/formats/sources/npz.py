"""NumPy's NPZ: a zip archive of NPY files. Members are streamed, never loaded whole."""

import json
import os
import struct
import zipfile
from collections.abc import Iterator
from pathlib import Path

from lacli.errors import InputError
from lacli.formats.sources.base import Entry, Source
from lacli.formats.sources.npy import read_header
from lacli.formats.storage.raw import Bytes, FileBytes, StreamBytes, open_descriptor

#: The fixed part of a member's local header, which ends with the lengths of two variable parts.
_LOCAL_HEADER = struct.Struct("<26xHH")


class Npz(Source):
    format = "NPZ"

    def __init__(self, label: str, path: Path) -> None:
        super().__init__(label, path)
        self._archive = self.resources.enter_context(zipfile.ZipFile(path))
        self._descriptor = open_descriptor(path, self.resources)
        if "lacli.json" in self._archive.namelist():
            self.set_attributes(json.loads(self._archive.read("lacli.json")))

    def scan(self) -> Iterator[Entry]:
        members = {m.filename: m for m in self._archive.infolist() if m.filename.endswith(".npy")}
        if not members:
            raise InputError(
                f"{self.label} is a zip archive with no NPY array in it; "
                "save the data with numpy.savez (a PyTorch tensor: numpy.save of its .numpy())"
            )
        if {"format.npy", "shape.npy", "data.npy"} <= members.keys():
            raise InputError(
                f"{self.label} holds a SciPy sparse matrix; save its .toarray() with numpy.save"
            )
        return map(self._entry, members.values())

    def _entry(self, member: zipfile.ZipInfo) -> Entry:
        name = member.filename.removesuffix(".npy")
        label = self.label_of(name)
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
            in_place = FileBytes(label, self._descriptor, start + header.length, header.nbytes)
            return _StoredMember(in_place, unpacked, header.nbytes)

        return header.entry(name, data)


class _StoredMember:
    """An uncompressed member is read in place, in any order; zipfile checks its CRC afterwards."""

    sequential = False

    def __init__(self, in_place: Bytes, checked: Bytes, size: int) -> None:
        self._in_place, self._checked, self._unread = in_place, checked, size

    def fill(self, offset: int, buffer: memoryview) -> None:
        self._in_place.fill(offset, buffer)
        self._unread -= len(buffer)

    def finish(self) -> None:
        # A shard or a selection does not pay for a pass over the whole member.
        if self._unread <= 0:
            self._checked.finish()
