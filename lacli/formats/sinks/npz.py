"""NPZ: an uncompressed zip archive of NPY files."""

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

from lacli.arrays import Array
from lacli.formats.provenance import ATTRIBUTES_FILE
from lacli.formats.sinks import disk, npy
from lacli.formats.sinks.base import Contents, Sink
from lacli.formats.sinks.staging import Destination, StagedFile
from lacli.formats.sinks.zip_records import Member, directory


class NpzSink(Sink):
    def __init__(self, destination: Destination, contents: Contents) -> None:
        super().__init__(destination.label, contents)
        with self._opening():
            self._staged = self.enter_context(StagedFile(destination, _is_result))
            disk.check_room(self._staged.path, contents.nbytes(), self.label)
            #: Each member with the bytes that it begins with, and the offset of the rest.
            self._members: dict[str, tuple[Member, bytes, int]] = {}
            self._end = 0
            for name in contents.every_array:
                self._add(f"{name}.npy", npy.header(contents, name), contents.nbytes(name))
            disk.reserve(self._staged.descriptor, self._end)

    def _add(self, file: str, beginning: bytes, rest: int) -> None:
        member = Member(file.encode(), self._end, len(beginning) + rest, zlib.crc32(beginning))
        self._end += len(member.header()) + member.size
        self._members[file] = member, beginning, self._end - rest

    def _write(self, start: int, arrays: Mapping[str, Array]) -> None:
        for name, item in self.contents.every_array.items():
            if name not in arrays:
                continue
            member, _, offset = self._members[f"{name}.npy"]
            member.crc = zlib.crc32(disk.as_bytes(arrays[name]), member.crc)
            disk.write_at(self._staged.descriptor, arrays[name], offset + start * item.nbytes)

    def _commit(self) -> None:
        if self.contents.provenance:
            self._add(ATTRIBUTES_FILE, self.contents.json().encode(), 0)
        for member, beginning, _ in self._members.values():
            disk.write_at(self._staged.descriptor, member.header() + beginning, member.offset)
        members = [member for member, *_ in self._members.values()]
        disk.write_at(self._staged.descriptor, directory(members, self._end), self._end)
        self._staged.publish()


def _is_result(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return ATTRIBUTES_FILE in archive.namelist()
    except zipfile.BadZipFile:
        return False
