"""Arrays of one shape, each in a file of its own, along a new first axis."""

from collections.abc import Callable
from contextlib import ExitStack
from math import prod
from threading import Event, Lock

from lacli.arrays import Array, Shape
from lacli.formats.faults import reading
from lacli.formats.storage.base import Storage
from lacli.formats.storage.boxes import Box
from lacli.formats.storage.elements import DType
from lacli.formats.storage.picked import seekable
from lacli.formats.storage.slabs import SLAB_BYTES

#: Opens file number k for as long as the resources last. Gives its label, its array, and for each
#: axis of that the axis of the first file's.
Opener = Callable[[int, ExitStack], tuple[str, Storage, Shape]]

#: Below this size, opening a file costs more than reading all of it.
_SMALL_BYTES = 1 << 20
#: Files that are read in part stay open: as many as would fit in this, within the bounds.
_OPEN_BYTES, _FEWEST_OPEN, _MOST_OPEN = 512 << 20, 2, 16


class _Member:
    def __init__(self, unread: int) -> None:
        self.unread, self.readers = unread, 0
        self.resources, self.lock = ExitStack(), Lock()
        self.opened: tuple[str, Storage, Shape] | None = None


class Files(Storage):
    """Only a few are open at a time, however many there are."""

    def __init__(self, count: int, first: Storage, dtype: DType, opener: Opener) -> None:
        self._size = prod(first.shape)
        nbytes = self._size * dtype.itemsize
        in_one_go = nbytes <= (SLAB_BYTES if first.sequential else _SMALL_BYTES)
        cell = tuple(extent or 1 for extent in first.shape) if in_one_go else first.chunks
        super().__init__((count, *first.shape), dtype, None if cell is None else (1, *cell))
        self._opener, self._lock, self._closed = opener, Lock(), Event()
        self._most_open = min(max(_OPEN_BYTES // max(nbytes, 1), _FEWEST_OPEN), _MOST_OPEN)
        self._members: dict[int, _Member] = {}

    def read(self, box: Box, out: Array, threads: int = 1) -> None:
        for row, number in enumerate(range(box[0].start, box[0].stop)):
            with self._lock:
                member = self._members.pop(number, None) or _Member(self._size)
                self._members[number] = member
                member.readers += 1
            try:
                self._read_member(number, member, box[1:], out[row, ...], threads)
            finally:
                self._release(member, out[row, ...].size)

    def close(self) -> None:
        self._closed.set()
        with self._lock:
            while self._members:
                self._members.popitem()[1].resources.close()

    def _read_member(
        self, number: int, member: _Member, box: Box, out: Array, threads: int
    ) -> None:
        with member.lock:
            if member.opened is None:
                label, storage, axes = self._opener(number, member.resources)
                member.opened = label, seekable(storage, self._closed), axes
        label, storage, axes = member.opened
        with reading(label):
            storage.read(tuple(box[axis] for axis in axes), out.transpose(axes), threads)

    def _release(self, member: _Member, taken: int) -> None:
        """Closes those that have been read whole, and the oldest if there are too many."""
        with self._lock:
            member.readers -= 1
            member.unread -= taken
            for number, each in list(self._members.items()):
                if not each.readers and (each.unread <= 0 or len(self._members) > self._most_open):
                    self._members.pop(number).resources.close()
