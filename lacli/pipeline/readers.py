"""Blocks of one input, whichever way it is broadcast over the batch."""

import io
import os
import threading
from collections.abc import Callable
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np

from lacli.arrays import Array, Item, Shape
from lacli.backends import Block
from lacli.formats import Stack
from lacli.operations.problem import Operand, broadcast_index

Allocate = Callable[[Shape, np.dtype[Any]], Array]

#: A broadcast input up to this size is read once and kept.
_RESIDENT_BYTES = 16 << 20
#: Per matrix, for a broadcast index and the temporaries that make it.
_INDEX_BYTES = 48


class Reader:
    """An input with one item for each matrix."""

    def __init__(self, stack: Stack, operand: Operand, batch: Shape, dtype: np.dtype[Any]) -> None:
        self._stack, self._own, self._batch = stack, operand.batch, batch
        self.count = prod(operand.batch)
        # Narrowing is left to the solver, which tells an overflow from an infinity in the input.
        self._dtype = dtype
        widens = np.can_cast(stack.dtype, self._dtype)
        self.item = Item(operand.shape, self._dtype if widens else stack.dtype)
        narrowed = 0 if widens else self.item._replace(dtype=self._dtype).nbytes
        #: What each matrix of a block takes in memory, with the solver's narrowed copy.
        self.bytes_per_matrix = self.item.nbytes + narrowed
        self.alignment = stack.alignment(len(operand.shape))

    def buffer(self, count: int, allocate: Allocate = np.empty) -> Array:
        """Room for the items of `count` matrices."""
        return allocate((count, *self.item.shape), self.item.dtype)

    def read(self, start: int, stop: int, buffer: Array, places: Array | None = None) -> Block:
        """For the matrices start..stop, or only for those at these places among them."""
        items = buffer[: stop - start]
        if places is None or self.count == 1:  # A formula takes a lone item whatever the mask says.
            self._stack.read(start, items)
            return Block(items, None if places is None or len(places) else places)
        self._stack.read(start, items, places)
        return Block(items[: len(places)])

    def underflows(self, items: Array, entries_read: Callable[[], Array]) -> bool:
        """Whether narrowing leaves an item that is not zero without a normal number."""
        if self.item.dtype == self._dtype or items.dtype.kind not in "fc" or not items.size:
            return False
        tiny = np.finfo(self._dtype).tiny
        read = np.flatnonzero(entries_read())
        if not read.size:
            return False
        # One entry clears nearly every item, at a fraction of the cost of a pass.
        entries = items.reshape(len(items), -1)
        peaks = np.abs(entries[np.abs(entries[:, read[0]]) < tiny][:, read]).max(axis=1)
        return bool(((peaks > 0) & (peaks < tiny)).any())

    def close(self) -> None:
        return


class _Broadcast(Reader):
    def __init__(self, stack: Stack, operand: Operand, batch: Shape, dtype: np.dtype[Any]) -> None:
        super().__init__(stack, operand, batch, dtype)
        self.bytes_per_matrix += _INDEX_BYTES
        self.alignment = 1

    def _index(self, start: int, stop: int, places: Array | None) -> Array:
        index = broadcast_index(self._own, self._batch, start, stop)
        assert index is not None
        return index if places is None else index[places]


class _Resident(_Broadcast):
    """A small broadcast input. Every block holds the same array, so a solver may keep its work."""

    def __init__(self, stack: Stack, operand: Operand, batch: Shape, dtype: np.dtype[Any]) -> None:
        super().__init__(stack, operand, batch, dtype)
        self.bytes_per_matrix = _INDEX_BYTES
        self._lock = threading.Lock()
        self._items: Array | None = None

    def buffer(self, count: int, allocate: Allocate = np.empty) -> Array:
        return super().buffer(0)

    def read(self, start: int, stop: int, buffer: Array, places: Array | None = None) -> Block:
        with self._lock:
            if self._items is None:
                items = super().buffer(self.count)
                self._stack.read(0, items)
                self._items = items
        return Block(self._items, self._index(start, stop, places))


class _Gathered(_Broadcast):
    """A large broadcast input. Each block reads the items that it uses, which lie in a few runs."""

    _spool: io.BufferedRandom | None = None

    def read(self, start: int, stop: int, buffer: Array, places: Array | None = None) -> Block:
        # With the items that are left out: a scattered few would take a read each.
        used, index = np.unique(self._index(start, stop, None), return_inverse=True)
        cuts = [0, *(np.flatnonzero(np.diff(used) > 1) + 1).tolist(), len(used)]
        for low, high in pairwise(cuts):
            self._read_items(int(used[low]), buffer[low:high])
        return Block(buffer[: len(used)], index if places is None else index[places])

    def close(self) -> None:
        if self._spool:
            self._spool.close()

    def _read_items(self, start: int, items: Array) -> None:
        if not self._stack.sequential:
            self._stack.read(start, items)
            return
        # Items are needed more than once, and a pipe gives them once: keep them in a file.
        import tempfile

        self._spool = self._spool or tempfile.TemporaryFile()  # noqa: SIM115
        copied = self._spool.seek(0, os.SEEK_END) // self.item.nbytes
        step = max(1, _RESIDENT_BYTES // self.item.nbytes)
        for first in range(copied, start + len(items), step):
            piece = self.buffer(min(step, start + len(items) - first))
            self._stack.read(first, piece)
            self._spool.write(piece.view(np.uint8).data)
        self._spool.seek(start * self.item.nbytes)
        self._spool.readinto(items.view(np.uint8).data)


def open_reader(stack: Stack, operand: Operand, batch: Shape, dtype: np.dtype[Any]) -> Reader:
    """For an input that is broadcast to `batch`, and computed in `dtype`."""
    reader = Reader(stack, operand, batch, dtype)
    if reader.count == prod(batch):
        return reader
    small = reader.count == 1 or reader.count * reader.item.nbytes <= _RESIDENT_BYTES
    return (_Resident if small else _Gathered)(stack, operand, batch, dtype)
