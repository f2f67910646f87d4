"""Parts of a stored array, read without the rest."""

import weakref
from collections.abc import Callable, Iterator, Sequence
from math import prod
from threading import Event, Lock

import numpy as np

from lacli.arrays import Array
from lacli.errors import MachineError
from lacli.formats.storage.base import Derived, InMemory, Storage
from lacli.formats.storage.boxes import Box, cells, extents, grown, run_cell, whole
from lacli.formats.storage.elements import place
from lacli.formats.storage.raw import LONG_RUN_BYTES, FileBytes, Raw
from lacli.formats.storage.slabs import SLAB_BYTES, spooling

_PIECE_BYTES = 4 << 20
#: Along one axis: what is read, which of that is wanted, and where it goes.
_Stretch = tuple[slice, slice, slice]


def picked(storage: Storage, picks: Sequence[range], cancelled: Event) -> Storage:
    """The places `picks` along each axis."""
    if list(picks) == [range(extent) for extent in storage.shape]:
        return storage
    backwards = [len(pick) > 1 and pick.step < 0 for pick in picks]
    if not (storage.sequential and any(backwards)):
        return _Picked(storage, picks, cancelled)
    forwards = [pick[::-1] if back else pick for pick, back in zip(picks, backwards, strict=True)]
    kept = seekable(_Picked(storage, forwards, cancelled), cancelled)
    turns = [range(n)[:: -1 if back else 1] for n, back in zip(kept.shape, backwards, strict=True)]
    return _Picked(kept, turns, cancelled)


def seekable(storage: Storage, cancelled: Event) -> Storage:
    """One that gives any box, in any order."""
    return _Copied(storage, cancelled) if storage.sequential else storage


def _give_up_if(cancelled: Event) -> None:
    if cancelled.is_set():
        raise MachineError("the read was cancelled")


class _Picked(Derived):
    """Reads across small gaps, and skips large ones."""

    def __init__(self, inner: Storage, picks: Sequence[range], cancelled: Event) -> None:
        super().__init__(inner, inner.dtype)
        self._picks, self._cancelled = picks, cancelled
        self.shape, self.sequential = tuple(map(len, picks)), inner.sequential
        if inner.chunks:
            pairs = zip(inner.chunks, picks, strict=True)
            self.chunks = tuple(-(-extent // abs(pick.step)) for extent, pick in pairs)
        itemsize, ones = inner.dtype.itemsize, (1,) * len(picks)
        grain = ones if inner.sequential else inner.chunks or ones
        #: A gap within one of these costs less to read than to skip.
        self._run = grown(grain, inner.shape, LONG_RUN_BYTES // itemsize)
        self._piece = grown(self._run, inner.shape, _PIECE_BYTES // itemsize)
        #: Of a stream, which cannot go back to a piece that the next read shares.
        self._latest: tuple[Box, Array] | None = None

    def read(self, box: Box, out: Array, threads: int = 1) -> None:
        if not out.size:
            return
        wanted = [pick[side] for pick, side in zip(self._picks, box, strict=True)]
        hulls = tuple(self._hull(axis, places) for axis, places in enumerate(wanted))
        if not self.sequential and extents(hulls) == out.shape and all(x.step == 1 for x in wanted):
            self.inner.read(hulls, out, threads)
            return
        for stretches in self._combined(wanted, 0):
            _give_up_if(self._cancelled)
            piece, within, target = zip(*stretches, strict=True)
            place(out[target], self._values(piece, threads)[within])

    def _values(self, piece: Box, threads: int) -> Array:
        if self._latest and self._latest[0] == piece:
            return self._latest[1]
        self.inner.read(piece, values := np.empty(extents(piece), self.dtype), threads)
        if self.sequential:
            self._latest = piece, values
        return values

    def _hull(self, axis: int, places: range) -> slice:
        """What is read along an axis for these places. Short contiguous axes are read whole."""
        extent = self.inner.shape[axis]
        if self.inner.chunks is None and self._run[axis] >= extent:
            return slice(0, extent)
        return slice(min(places[0], places[-1]), max(places[0], places[-1]) + 1)

    def _combined(self, wanted: Sequence[range], axis: int) -> Iterator[tuple[_Stretch, ...]]:
        if axis == len(wanted):
            yield ()
            return
        for stretch in self._stretches(axis, wanted[axis]):
            for rest in self._combined(wanted, axis + 1):
                yield (stretch, *rest)

    def _stretches(self, axis: int, places: range) -> Iterator[_Stretch]:
        """In the order of the file, each within one piece."""
        rising, size, done = places if places.step > 0 else places[::-1], self._piece[axis], 0
        while done < len(rising):
            first = rising[done]
            edge = first - first % size
            part = range(first, min(edge + size, rising[-1] + 1), rising.step)
            if self.sequential:
                side = slice(edge, min(edge + size, self.inner.shape[axis]))
            else:
                part = part[:1] if part.step > self._run[axis] else part
                side = self._hull(axis, part)
            within = slice(first - side.start, part[-1] + 1 - side.start, part.step)
            target = slice(done, done + len(part))
            if places.step < 0:
                last = len(places) - 1 - done
                target = slice(last, last - len(part) if last >= len(part) else None, -1)
            yield side, within, target
            done += len(part)


class _Copied(Derived):
    """A stream, copied at the first read: to memory if it is small, else to a temporary file."""

    def __init__(self, inner: Storage, cancelled: Event) -> None:
        super().__init__(inner, inner.dtype)
        self.chunks, self._cancelled = None, cancelled
        self._copy: Storage | None = None
        self._lock = Lock()

    def read(self, box: Box, out: Array, threads: int = 1) -> None:
        with self._lock:
            if self._copy is None:
                self._copy = self._load(threads)
                self.inner.finish()
        self._copy.read(box, out, threads)

    def finish(self) -> None:
        if self._copy is None:
            self.inner.finish()

    def _load(self, threads: int) -> Storage:
        import tempfile

        shape, dtype = self.shape, self.dtype
        if (size := prod(shape) * dtype.itemsize) <= SLAB_BYTES:
            self.inner.read(whole(shape), values := np.empty(shape, dtype), threads)
            return InMemory(values)
        with spooling():
            file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the storage)
        weakref.finalize(self, file.close)
        for piece in cells(whole(shape), run_cell(shape, _PIECE_BYTES // dtype.itemsize)):
            _give_up_if(self._cancelled)
            self.inner.read(piece, values := np.empty(extents(piece), dtype), threads)
            with spooling():
                file.write(values.reshape(-1).view(np.uint8).data)
                file.flush()
        return Raw(FileBytes("a temporary file", file.fileno(), 0, size), shape, dtype)


class Unpacked(Derived):
    """Without the axis of the triangles, and with the rows and the columns as two last axes."""

    def __init__(
        self,
        inner: Storage,
        axis: int,
        order: int,
        expand: Callable[[Array, Array], None],
        cancelled: Event,
    ) -> None:
        super().__init__(inner := seekable(inner, cancelled), inner.dtype)
        self._axis, self._expand = axis, expand
        self.shape = (*inner.shape[:axis], *inner.shape[axis + 1 :], order, order)
        if inner.chunks:
            self.chunks = (*inner.chunks[:axis], *inner.chunks[axis + 1 :], order, order)

    def read(self, box: Box, out: Array, threads: int = 1) -> None:
        axis, length, square = self._axis, self.inner.shape[self._axis], self.shape[-2:]
        batch = extents(box[:-2])
        triangles = np.empty((*batch, length), self.dtype)
        stored = (*box[:axis], slice(0, length), *box[axis:-2])
        self.inner.read(stored, np.moveaxis(triangles, -1, axis), threads)
        matrices = np.empty((prod(batch), *square), self.dtype)
        self._expand(triangles.reshape(prod(batch), length), matrices)
        place(out, matrices.reshape(batch + square)[..., box[-2], box[-1]])
