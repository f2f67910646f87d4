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


class _Member:
    """zipfile writes one member at a time. All sizes are known, so each gets its place at once."""

    def __init__(self, contents: Contents, name: str, offset: int) -> None:
        self.npy_header = npy.header(contents, name)
        self.entry = zipfile.ZipInfo(f"{name}.npy")
        self.entry.header_offset = offset
        self.entry.external_attr = 0o644 << 16
        self.entry.CRC = zlib.crc32(self.npy_header)
        size = contents.nbytes(name)
        self.entry.file_size = self.entry.compress_size = len(self.npy_header) + size
        self.data_offset = offset + len(self.headers())
        self.end = self.data_offset + size

    def headers(self) -> bytes:
        return self.entry.FileHeader(zip64=True) + self.npy_header


class NpzSink(Sink):
    def __init__(self, destination: Destination, contents: Contents) -> None:
        super().__init__(destination.label, contents)
        with self._opening():
            self._staged = self._resources.enter_context(StagedFile(destination, _is_result))
            disk.check_room(self._staged.path, contents.nbytes(), self.label)
            self._members: dict[str, _Member] = {}
            self._end = 0
            for name in contents.arrays:
                self._members[name] = _Member(contents, name, self._end)
                self._end = self._members[name].end
            disk.reserve(self._staged.descriptor, self._end)

    def _write(self, start: int, arrays: Mapping[str, Array]) -> None:
        for name, member in self._members.items():
            member.entry.CRC = zlib.crc32(disk.as_bytes(arrays[name]), member.entry.CRC)
            offset = member.data_offset + start * self.contents.arrays[name].nbytes
            disk.write_at(self._staged.descriptor, arrays[name], offset)

    def _commit(self) -> None:
        descriptor = self._staged.descriptor
        for member in self._members.values():
            disk.write_at(descriptor, member.headers(), member.entry.header_offset)
        with open(descriptor, "r+b", closefd=False) as file:
            file.seek(self._end)
            with zipfile.ZipFile(file, "w") as archive:
                archive.filelist += [member.entry for member in self._members.values()]
                if self.contents.provenance:
                    archive.writestr(ATTRIBUTES_FILE, self.contents.json())
        self._staged.publish()


def _is_result(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return ATTRIBUTES_FILE in archive.namelist()
    except zipfile.BadZipFile:
        return False
