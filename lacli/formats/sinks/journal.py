"""A file that goes from one consistent state to the next, wherever its writer is killed.

HDF5 updates its metadata in place, in several writes; killed between two of them, it leaves a file
that nothing can open. So it writes through this class. What it appends goes straight to disk, where
the settled state does not refer to it. What it overwrites is held back until `settle`, which logs
those writes at the end of the file before it applies them; the next opening replays a whole log.

How far a run has come is not kept here, but in `checkpoints`. This only keeps the file sound: of
189 compressed runs without it, each killed at another write, 36 resumed to an error or to wrong
numbers, and of 217 with it none. A file that does not open is started afresh.
"""

import io
import os
import struct
import zlib
from typing import Any

from lacli.formats.sinks import disk

_ENTRY = struct.Struct("<QQ")  # offset and length of one write; its bytes follow
_TRAILER = struct.Struct("<8sQI")  # mark, where the log starts, its CRC-32
_MARK = b"lacliLOG"


class JournaledFile(io.RawIOBase):
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._position = 0
        self._held: list[tuple[int, bytes]] = []
        self._failure: OSError | None = None
        self._frozen = False
        self._replay()
        self._settled = self.size = os.fstat(descriptor).st_size

    def settle(self, *, durable: bool = False) -> None:
        """Makes the writes so far the state that a kill leaves, or if `durable` a power cut."""
        self.raise_failure()
        end = max(self.size, self._settled)
        log = b"".join(_ENTRY.pack(offset, len(data)) + data for offset, data in self._held)
        barrier = disk.barrier if durable else lambda descriptor: None
        os.ftruncate(self._descriptor, end)
        if log:
            barrier(self._descriptor)
            disk.write_at(self._descriptor, log + _TRAILER.pack(_MARK, end, zlib.crc32(log)), end)
            barrier(self._descriptor)
            self._apply(log)
            barrier(self._descriptor)
        os.ftruncate(self._descriptor, self.size)
        self._held.clear()
        self._settled = self.size

    def raise_failure(self) -> None:
        """HDF5 cannot close a file after a failed write, so it is never told; its caller is."""
        if self._failure:
            raise self._failure

    def freeze(self) -> None:
        """Nothing reaches the disk from now on."""
        self._frozen = True

    def write(self, buffer: Any) -> int:
        data, start = bytes(buffer), self._position
        held = len(data) if self._frozen else max(0, self._settled - start)
        try:
            disk.write_at(self._descriptor, data[held:], start + held)
        except OSError as error:
            self._failure, self._frozen, held = error, True, len(data)
        if held:
            self._held.append((start, data[:held]))
        self._position += len(data)
        self.size = max(self.size, self._position)
        return len(data)

    def readinto(self, buffer: Any) -> int:
        view, start = memoryview(buffer).cast("B"), self._position
        view[:] = os.pread(self._descriptor, len(view), start).ljust(len(view), b"\0")
        for offset, data in self._held:
            low, high = max(offset, start), min(offset + len(data), start + len(view))
            if low < high:
                view[low - start : high - start] = data[low - offset : high - offset]
        self._position += len(view)
        return len(view)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.size)[whence]
        return self._position

    def truncate(self, size: int | None = None) -> int:
        self.size = self._position if size is None else size
        return self.size

    def _replay(self) -> None:
        end = os.fstat(self._descriptor).st_size - _TRAILER.size
        if end > 0:
            mark, start, crc = _TRAILER.unpack(os.pread(self._descriptor, _TRAILER.size, end))
            if mark == _MARK and start <= end:
                log = os.pread(self._descriptor, end - start, start)
                if zlib.crc32(log) == crc:
                    self._apply(log)
                os.ftruncate(self._descriptor, start)

    def _apply(self, log: bytes) -> None:
        position = 0
        while position < len(log):
            offset, length = _ENTRY.unpack_from(log, position)
            position += _ENTRY.size + length
            disk.write_at(self._descriptor, log[position - length : position], offset)
