"""zipfile reads the records that lacli writes, on both sides of Zip64's limits."""

import zipfile
import zlib

import pytest

from lacli.formats.sinks.zip_records import Member, directory


@pytest.mark.parametrize("size", [0, 1000, (1 << 31) - 100, 1 << 31, 5 << 30])
def test_a_member_after_one_of_any_size(tmp_path, size):
    hole = Member(b"hole", 0, size, 0)
    text = Member(b"text", len(hole.header()) + size, 5, zlib.crc32(b"hello"))
    with open(tmp_path / "a.zip", "wb") as file:
        file.write(hole.header())
        file.seek(text.offset)
        file.write(text.header() + b"hello")
        file.write(directory([hole, text], file.tell()))
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        assert [member.file_size for member in archive.infolist()] == [size, 5]
        assert archive.read("text") == b"hello"
