"""An array of a file as the rest of lacli sees it: (batch..., rows, columns), read in blocks."""

import os
from contextlib import ExitStack, suppress
from math import prod
from pathlib import Path
from threading import Event

import numpy as np

from lacli.arrays import Array, Shape
from lacli.errors import InputError
from lacli.formats.faults import reading
from lacli.formats.labels import Labels
from lacli.formats.packed import Packing
from lacli.formats.provenance import ITEM_AXES, Origin
from lacli.formats.sources.base import Entry, Source
from lacli.formats.storage.slabs import SlabReader

#: NumPy broadcasts no more axes than this.
MOST_AXES = 32


class Stack(ExitStack):
    """The shape and the dtype are those after all conventions and layout options."""

    def __init__(
        self,
        source: Source,
        entry: Entry,
        permutation: Shape,
        packed: str | None = None,
        *,
        owns_source: bool = False,
    ) -> None:
        super().__init__()
        self.name = entry.name
        self.label = source.label_of(entry.name)
        self.path = source.path
        if entry.open is None:
            raise InputError(f"{self.label} {entry.refusal}")
        _check_plausible(self.label, entry.shape or ())
        with reading(self.label):
            storage = entry.open()
            #: Every file that it reads.
            self.paths = list(dict.fromkeys(filter(None, [source.path, *storage.paths])))
            self._states = {path: os.stat(path) for path in self.paths if path.is_file()}
        self.dtype = storage.dtype
        #: Chunks, filters and the like, in words.
        self.storage = storage.description
        self.warnings = [*source.warnings, *(f"{self.label} {w}" for w in storage.warnings)]
        recorded = source.attributes.get(ITEM_AXES)
        #: How many axes make an item, if a formula wrote it.
        self.item_axes = (
            recorded.get(entry.name.lstrip("/")) if isinstance(recorded, dict) else None
        )
        self.has_gaps = storage.has_gaps
        #: A pipe or a compressed stream: reads have to come in order.
        self.sequential = storage.sequential
        #: Cores for decompression.
        self.threads = 1
        self._reader = SlabReader(storage, permutation, Event())
        self.shape = self._reader.shape
        self._packing = None if packed is None else Packing(packed, self.label, self.shape)
        #: What its axes stand for.
        self.labels = (entry.labels or Labels.unnamed(len(self.shape))).arranged(permutation)
        if self._packing:
            self.labels = self.labels.arranged([*range(len(self.shape) - 1), None, None])
            self.shape = (*self.shape[:-1], self._packing.order, self._packing.order)
        if owns_source:
            self.push(source)
        self.callback(self._reader.drop)
        self.callback(self._reader.cancelled.set)

    def origin(self) -> Origin:
        """Changes whenever the data may have."""
        states = self._states.values()
        size = sum(state.st_size for state in states) if states else None
        # A sum, because any one of several files may be replaced by an older one.
        modified = sum(state.st_mtime_ns for state in states) if states else None
        path = str(self.path.resolve()) if self.path else "-"
        return Origin(path, self.name, tuple(map(int, self.shape)), self.dtype.name, size, modified)

    def alignment(self, item_axes: int = 2) -> int:
        """Blocks that begin and end at multiples of this many items are the cheapest to read."""
        if self._packing:
            item_size = self._packing.length
        else:
            item_size = prod(self.shape[len(self.shape) - item_axes :])
        return max(1, self._reader.alignment // max(1, item_size))

    def read(self, start: int, out: Array) -> None:
        """Fills the C-contiguous `out`, shape (count, *item shape), with the items from `start` on.

        Its dtype is that of the stack or a wider one. Thread-safe unless `sequential`.
        """
        item_size = prod(out.shape[1:])
        if not out.flags.c_contiguous or not np.can_cast(self.dtype, out.dtype, "same_kind"):
            raise ValueError(f"cannot read {self.dtype} into this array of {out.dtype}")
        if out.size == 0:
            return
        if not 0 <= start * item_size <= prod(self.shape) - out.size:
            raise IndexError(f"items {start}..{start + len(out)} are not in {self.shape}")
        with reading(self.label):
            if self._packing is None:
                self._reader.read(start * item_size, out.reshape(-1), self.threads)
                return
            if out.ndim < 3:
                raise InputError("--packed makes matrices, and this input is read as vectors")
            matrices = out.reshape(-1, *self.shape[-2:])
            triangles = np.empty((len(matrices), self._packing.length), out.dtype)
            self._reader.read(start * triangles.size // len(out), triangles.ravel(), self.threads)
            self._packing.expand(triangles, matrices)

    def items(self, batch: Shape, start: int, stop: int) -> Array:
        """`read` into a new array, where the leading axes are `batch`."""
        items = np.empty((stop - start, *self.shape[len(batch) :]), self.dtype)
        self.read(start, items)
        return items

    def finish(self) -> None:
        """Call after the last read: refuses trailing bytes, and a file that changed meanwhile."""
        self._reader.drop()
        with reading(self.label):
            self._reader.storage.finish()
        for path, before in self._states.items():
            if _rewritten(path, before):
                raise InputError(
                    f"{path} changed while it was being read; run again once its writer is done"
                )

    def cancel(self) -> None:
        """Makes a long read in another thread give up soon."""
        self._reader.cancelled.set()


def _rewritten(path: Path, before: os.stat_result) -> bool:
    """Whether the file was written in place. One that was removed or replaced is still open."""
    with suppress(OSError):
        now = os.stat(path)
        return os.path.samestat(before, now) and now.st_mtime_ns != before.st_mtime_ns
    return False


def _check_plausible(label: str, shape: Shape) -> None:
    if len(shape) > MOST_AXES:
        raise InputError(f"{label} has {len(shape)} axes; reshape it to at most {MOST_AXES}")
    # Offsets are 64-bit, and the widest element has 32 bytes. NumPy counts past an empty axis too.
    if (elements := prod(extent or 1 for extent in shape)) >= 1 << 58:
        raise InputError(
            f"{label} claims shape {shape}, which would need {8 * elements:,} bytes as float64; "
            "its header is damaged, so write or copy it again"
        )
