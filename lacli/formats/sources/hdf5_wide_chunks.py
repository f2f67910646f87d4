"""Datasets whose chunk extents are stored in more bytes than they need.

The HDF5 format allows that, and JLD2 and PureHDF write it, but HDF5 2.0 refuses to open such a
dataset (its issue 6409). So the library is shown a view of the file in which that one message of
the dataset's header is encoded as it expects. The file itself is never written.
"""

import io
import struct
from bisect import bisect_right, insort
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import h5py

_LAYOUT_MESSAGE = 8
_WORD = 0xFFFFFFFF


class NarrowedView(io.FileIO):
    """A file that reads as if some of its object headers had been rewritten."""

    def __init__(self, path: Path, resources: ExitStack) -> None:
        super().__init__(path)
        #: Where the rewritten headers begin, in order, and their bytes.
        self._starts: list[int] = []
        self._headers: dict[int, bytearray] = {}
        self._file = resources.enter_context(h5py.File(resources.enter_context(self), "r"))

    def dataset(self, name: bytes, start: int) -> Any:
        """The dataset at the path `name`, whose header begins at the byte `start`."""
        self.seek(start)
        prefix = self.read(34)
        if not prefix.startswith(b"OHDR\x02"):
            raise ValueError("its object header is not of version 2")
        flags = prefix[5]
        size_at = 6 + 16 * bool(flags & 0x20) + 4 * bool(flags & 0x10)
        first = size_at + (1 << (flags & 3))
        end = first + int.from_bytes(prefix[size_at:first], "little")
        self.seek(start)
        header = bytearray(self.read(end))
        _narrow_layout(header, first, 6 if flags & 4 else 4)
        header += checksum(bytes(header)).to_bytes(4, "little")
        insort(self._starts, start)
        self._headers[start] = header
        return self._file[name]

    def readinto(self, buffer: Any) -> int:
        view, position, filled = memoryview(buffer), self.tell(), 0
        while filled < len(view) and (count := super().readinto(view[filled:])):
            filled += count
        # HDF5 reads a long header in two goes. It ignores what it reads past the end of an object.
        if index := bisect_right(self._starts, position):
            start = self._starts[index - 1]
            rewritten = self._headers[start][position - start :][: len(view)]
            view[: len(rewritten)] = rewritten
        return filled


def _narrow_layout(header: bytearray, at: int, message_prefix: int) -> None:
    """Rewrites the chunked layout among the messages from `at` on. It keeps its length."""
    while at + message_prefix <= len(header):
        kind, length = struct.unpack_from("<BH", header, at)
        at += message_prefix
        if kind == _LAYOUT_MESSAGE:
            # Version, class and flags; the number and width of the extents; those; the index.
            body = header[at : at + length]
            width, end = body[4], 5 + body[3] * body[4]
            extents = [int.from_bytes(body[i : i + width], "little") for i in range(5, end, width)]
            body[4] = (max(extents).bit_length() + 7) // 8
            body[5:end] = b"".join(extent.to_bytes(body[4], "little") for extent in extents)
            header[at : at + length] = body.ljust(length, b"\0")
        at += length


def checksum(data: bytes) -> int:
    """Of HDF5's metadata: Jenkins's lookup3 hash, with the initial value 0."""

    def rotated(word: int, bits: int) -> int:
        return (word << bits | word >> 32 - bits) & _WORD

    state = [0xDEADBEEF + len(data) & _WORD] * 3
    for index, words in enumerate(struct.iter_unpack("<3I", data + bytes(-len(data) % 12))):
        for step, bits in enumerate((4, 6, 8, 16, 19, 4) if index else ()):
            x, y, z = step % 3, (step + 1) % 3, (step + 2) % 3
            state[x] = (state[x] - state[z] & _WORD) ^ rotated(state[z], bits)
            state[z] = state[z] + state[y] & _WORD
        state = [part + word & _WORD for part, word in zip(state, words, strict=True)]
    for step, bits in enumerate((14, 11, 25, 16, 4, 14, 24)):
        x, y = (step + 2) % 3, (step + 1) % 3
        state[x] = (state[x] ^ state[y]) - rotated(state[y], bits) & _WORD
    return state[2]
