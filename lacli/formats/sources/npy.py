"""NumPy's NPY, from a file or from a pipe. Nothing is ever unpickled."""

import io
import os
from collections.abc import Callable, Iterator
from math import prod
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from lacli.arrays import Shape
from lacli.errors import InputError
from lacli.formats.faults import trailing, truncated
from lacli.formats.sources.base import Arrangement, Entry, Source, array_entry
from lacli.formats.storage.elements import DType
from lacli.formats.storage.raw import (
    Bytes,
    FileBytes,
    Raw,
    StreamBytes,
    fill_from,
    open_descriptor,
)
from lacli.silence import warnings_ignored

MAGIC = b"\x93NUMPY"
#: NumPy itself parses no longer header.
_LONGEST_HEADER = 10_000


def is_array_file(name: str) -> bool:
    """On other disks and in archives, macOS keeps the attributes of a.npy in ._a.npy."""
    return name.endswith(".npy") and not name.rpartition("/")[2].startswith("._")


class Header(NamedTuple):
    #: In the order of the file.
    shape: Shape
    dtype: DType
    fortran_order: bool
    #: Bytes from the magic string to the data.
    length: int

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * self.dtype.itemsize

    def check_size(self, label: str, found: int) -> None:
        if found < self.nbytes:
            raise truncated(label, found, self.nbytes)
        if found > self.nbytes:
            raise trailing(label)

    def entry(self, name: str, data: Callable[[], Bytes], *paths: Path) -> Entry:
        def opener() -> Raw:
            return Raw(data(), self.shape, self.dtype, paths)

        arrangement = Arrangement.FORTRAN if self.fortran_order else Arrangement.ROW_MAJOR
        entry = array_entry(name, self.shape, self.dtype, opener, arrangement)
        if self.fortran_order:
            entry.conventions.append("Fortran order")
        return entry


def empty(label: str) -> InputError:
    return InputError(f"{label} is empty; see whether the command that writes it failed")


def first_bytes(stream: IO[bytes], count: int) -> bytes:
    """Fewer only if the stream ends."""
    buffer = bytearray(count)
    return bytes(buffer[: fill_from(stream, memoryview(buffer))])


def read_header(label: str, stream: IO[bytes], magic: bytes | None = None) -> Header:
    """Consumes the header and nothing more. Its `magic` may have been read already."""

    def take(count: int) -> bytes:
        return first_bytes(stream, count)

    def exactly(count: int) -> bytes:
        if len(data := take(count)) < count:
            raise InputError(f"{label} is truncated inside its NPY header; write or copy it again")
        return data

    def damaged(cause: str) -> InputError:
        return InputError(f"{label} has a damaged NPY header ({cause}); write or copy it again")

    magic = take(len(MAGIC)) if magic is None else magic
    if not magic:
        raise empty(label)
    if not MAGIC.startswith(magic):
        raise InputError(f"{label} is not NPY; save the array with numpy.save")
    major, minor = exactly(2)
    if major not in (1, 2, 3) or minor:
        raise damaged(f"there is no version {major}.{minor}")
    field = exactly(2 if major == 1 else 4)
    length = int.from_bytes(field, "little")
    if length > _LONGEST_HEADER:
        if take(12) == b"{'descr': [(":
            raise InputError(f"{label} holds records of many fields; save one array of numbers")
        raise damaged(f"it claims to be {length:,} bytes long")
    text = exactly(length)
    if not text.endswith(b"\n"):
        raise damaged("it does not end where it claims to")
    try:
        # Version 3 differs only in the encoding of field names. Files from Python 2 draw a warning.
        with warnings_ignored():
            shape, fortran_order, dtype = np.lib.format.read_array_header_2_0(
                io.BytesIO(length.to_bytes(4, "little") + text)
            )
    except Exception:  # Python's parser has many ways to fail.
        raise damaged(f"{text.strip()[:120]!r} does not describe an array") from None
    if any(type(extent) is not int or extent < 0 for extent in shape) or dtype.shape:
        raise damaged(f"no array has shape {shape} and dtype {dtype}")
    stored_shape = shape[::-1] if fortran_order else shape
    return Header(stored_shape, dtype, fortran_order, len(MAGIC) + 2 + len(field) + length)


class NpyFile(Source):
    format = "NPY"

    def scan(self) -> Iterator[Entry]:
        assert self.path is not None
        yield self.entry_of("", self.path)

    def entry_of(self, name: str, path: Path) -> Entry:
        label = self.label_of(name)
        with path.open("rb") as file:
            header = read_header(label, file)

        def data() -> Bytes:
            descriptor = open_descriptor(path, self.resources)
            header.check_size(label, os.fstat(descriptor).st_size - header.length)
            return FileBytes(label, descriptor, header.length, header.nbytes)

        return header.entry(name, data, path)


class NpyCompressed(Source):
    """A file of gzip or bzip2, which is unpacked as it is read."""

    format = "compressed NPY"

    def __init__(self, label: str, path: Path, unpack: Callable[[], IO[bytes]]) -> None:
        super().__init__(label, path)
        self._unpack = unpack

    def scan(self) -> Iterator[Entry]:
        with self._unpack() as stream:
            header = read_header(self.label, stream)

        def data() -> Bytes:
            stream = self.resources.enter_context(self._unpack())
            stream.seek(header.length)
            return StreamBytes(self.label, stream, header.nbytes)

        yield header.entry("", data)


class NpyStream(Source):
    """Standard input, a named pipe, or the shell's <(command)."""

    format = "NPY"

    def __init__(self, label: str, path: Path | None, stream: IO[bytes], magic: bytes) -> None:
        super().__init__(label, path)
        self._stream, self._magic = stream, magic

    def scan(self) -> Iterator[Entry]:
        header = read_header(self.label, self._stream, self._magic)

        def data() -> Bytes:
            if self._stream.seekable():  # A redirected file shows its faults before any work.
                start = self._stream.tell()
                header.check_size(self.label, self._stream.seek(0, os.SEEK_END) - start)
                self._stream.seek(start)
            return StreamBytes(self.label, self._stream, header.nbytes)

        yield header.entry("", data)
