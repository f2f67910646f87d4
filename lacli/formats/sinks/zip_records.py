"""The records of an uncompressed zip archive, as PKWARE's APPNOTE lays them down.

zipfile writes one member at a time, and a run makes all arrays at once. Keeping the others in a
temporary file until the first is whole takes their room twice, and half as long again (0.16 s
against 0.11 s for two arrays of 128 MB). With these records, each is written at its final place.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass

#: From this on, a size or an offset stands in a Zip64 record, and `_IN_ZIP64` in its own place.
_ZIP64_FROM, _IN_ZIP64 = 1 << 31, 0xFFFFFFFF
_VERSION, _UNIX, _MODE, _JANUARY_1980 = 45, 3 << 8, 0o644 << 16, 33
_UTF_8 = 0x800


@dataclass
class Member:
    name: bytes
    #: Of its header in the archive.
    offset: int
    size: int
    crc: int

    def header(self) -> bytes:
        """Always with a Zip64 record, as NumPy writes it."""
        zip64 = struct.pack("<2H2Q", 1, 16, self.size, self.size)
        return b"PK\3\4" + self._fields(zip64) + self.name + zip64

    def directory_entry(self) -> bytes:
        zip64, offset = b"", self.offset
        if offset + self.size >= _ZIP64_FROM:
            zip64, offset = struct.pack("<2H3Q", 1, 24, self.size, self.size, offset), _IN_ZIP64
        maker, place = struct.pack("<H", _UNIX | _VERSION), struct.pack("<6x2L", _MODE, offset)
        return b"PK\1\2" + maker + self._fields(zip64) + place + self.name + zip64

    def _fields(self, zip64: bytes) -> bytes:
        size, lengths = _IN_ZIP64 if zip64 else self.size, (len(self.name), len(zip64))
        flags = 0 if self.name.isascii() else _UTF_8
        return struct.pack(
            "<2H4xH3L2H", _VERSION, flags, _JANUARY_1980, self.crc, size, size, *lengths
        )


def directory(members: Sequence[Member], offset: int) -> bytes:
    """The end of an archive whose members end at `offset`."""
    entries = b"".join(member.directory_entry() for member in members)
    counts, zip64 = (len(members), len(members), len(entries)), b""
    if offset >= _ZIP64_FROM:
        zip64 = struct.pack("<4sQ2H8x4Q", b"PK\6\6", 44, _VERSION, _VERSION, *counts, offset)
        zip64 += struct.pack("<4s4xQL", b"PK\6\7", offset + len(entries), 1)
    return entries + zip64 + struct.pack("<4s4x2H2L2x", b"PK\5\6", *counts, min(offset, _IN_ZIP64))
