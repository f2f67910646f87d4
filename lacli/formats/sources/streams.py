"""Data that come in order: from a pipe, or out of gzip or bzip2."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

from lacli.errors import InputError, MachineError
from lacli.formats.storage.raw import fill_from
from lacli.sizes import format_size

#: Compressed text may unpack to this size, or to so many times its own. Tables shrink about
#: fivefold; bzip2 packs a terabyte of blanks into a megabyte.
ALWAYS_UNPACKED, MOST_EXPANSION = 64 << 20, 200
_PACKED_BYTES = 8 << 10


class _Rejoined(io.RawIOBase):
    """`head`, which was read from `rest` to see what that is, and then the rest."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head, self._rest = head, rest
        self.position = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        if part := self._head[self.position : self.position + len(view)]:
            view[: len(part)] = part
        count = len(part) + fill_from(self._rest, view[len(part) :])
        self.position += count
        return count


class _Bounded(io.RawIOBase):
    """Holds back text that expands too much until it has ended, so that a refusal comes at once."""

    def __init__(self, label: str, text: _Rejoined, packed: _Rejoined) -> None:
        self._label, self._text, self._packed = label, text, packed
        self._held = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._held.readinto(buffer):
            return count
        count, self._held = self._text.readinto(buffer), io.BytesIO()
        while self._text.position > MOST_EXPANSION * self._packed.position:
            if self._text.position > ALWAYS_UNPACKED:
                raise InputError(
                    f"{self._label} unpacks to over {format_size(ALWAYS_UNPACKED)} of text, and to "
                    f"over {MOST_EXPANSION} times its size; if it is meant to, unpack it first"
                )
            if not self._held.write(self._text.read(1 << 20) or b""):
                break
        self._held.seek(0)
        return count


class _Bzip2(io.RawIOBase):
    """`bz2.BZ2File` takes a damaged stream after the first for the end of the file.

    pbzip2 writes many streams, and a text that ends early would pass for a shorter table.
    """

    def __init__(self, packed: io.RawIOBase) -> None:
        from bz2 import BZ2Decompressor

        self._packed, self._begin = packed, BZ2Decompressor
        self._stream = self._begin()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            data = b""
            if self._stream.eof:
                if not (data := self._stream.unused_data or self._packed.read(_PACKED_BYTES)):
                    return 0
                self._stream = self._begin()
            elif self._stream.needs_input and not (data := self._packed.read(_PACKED_BYTES)):
                raise EOFError("it ends before its last bzip2 stream does")
            if text := self._stream.decompress(data, len(buffer)):
                buffer[: len(text)] = text
                return len(text)


def rejoined(head: bytes, rest: IO[bytes]) -> IO[bytes]:
    return io.BufferedReader(_Rejoined(head, rest))


def unpacked(file: Path | io.RawIOBase, head: bytes) -> IO[bytes]:
    """What a file that begins with `head` holds."""
    if head.startswith(b"BZh"):
        import bz2

        return bz2.BZ2File(cast(IO[bytes], file))
    import gzip

    return cast(IO[bytes], gzip.open(cast(IO[bytes], file)))


class Unpacked:
    """What a compressed stream holds, to be read once."""

    def __init__(self, label: str, head: bytes, rest: IO[bytes]) -> None:
        self._label, self._packed = label, _Rejoined(head, rest)
        content = _Bzip2(self._packed) if head.startswith(b"BZh") else unpacked(self._packed, head)
        # In a wrapper, since gzip claims that it can seek even in a pipe.
        self.stream = cast(IO[bytes], _Rejoined(b"", cast(IO[bytes], content)))

    def bounded(self, head: bytes) -> IO[bytes]:
        """`head` and the rest of `stream`, for text, which has no header to give its size."""
        return io.BufferedReader(_Bounded(self._label, _Rejoined(head, self.stream), self._packed))


@contextmanager
def keeping(label: str) -> Iterator[None]:
    """Around the use of a temporary file."""
    try:
        yield
    except OSError as error:
        raise MachineError(
            f"{label} is kept in a temporary file, which failed: {error.strerror}; "
            "point TMPDIR at a folder with room for it"
        ) from None


def copied(label: str, stream: IO[bytes]) -> IO[bytes]:
    import tempfile

    with keeping(label):
        copy = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (the caller closes it)
    try:
        while rest := memoryview(stream.read(1 << 18)):
            with keeping(label):
                while rest:
                    rest = rest[copy.write(rest) :]
    except BaseException:
        copy.close()
        raise
    return copy
