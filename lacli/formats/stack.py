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
from lacli.formats.reading import Layout
from lacli.formats.sources.base import Entry, Source
from lacli.formats.storage.slabs import SlabReader
from lacli.formats.view import View

#: NumPy broadcasts no more axes than this.
MOST_AXES = 32
#: Items are moved together, and triangles unpacked, in pieces that stay in the cache.
_PIECE_BYTES = 256 << 10


class Stack(ExitStack):
    """The shape and the dtype are those after all conventions and layout options."""

    def __init__(
        self,
        source: Source,
        entry: Entry,
        permutation: Shape,
        layout: Layout | None = None,
        index: str = "",
        *,
        owns_source: bool = False,
    ) -> None:
        """`permutation` undoes the format's conventions. The index has its brackets."""
        super().__init__()
        self.source, self.name, self.index = source, entry.name, "".join(index.split())
        self.label = source.label_of(entry.name)
        self.path = source.path
        #: Whether it can be read only once, and may keep its reader waiting.
        self.piped = source.recorded_as is None and (self.path is None or self.path.is_fifo())
        if entry.open is None:
            raise InputError(f"{self.label} {entry.refusal}")
        _check_plausible(self.label, entry.shape or ())
        with reading(self.label):
            storage = entry.open()
            #: Every file that it reads.
            self.paths = list(dict.fromkeys(filter(None, [source.path, *storage.paths])))
            self._states = {path: os.stat(path) for path in self.paths if path.is_file()}
        self._unlisted, self.dtype = storage.state, storage.dtype
        #: Chunks, filters and the like, in words.
        self.storage = storage.description
        self.warnings = [*source.warnings, *(f"{self.label} {w}" for w in storage.warnings)]
        recorded = source.attributes.get(ITEM_AXES)
        #: How many axes make an item, if a formula wrote it.
        self.item_axes = (
            recorded.get(entry.name.lstrip("/")) if isinstance(recorded, dict) else None
        )
        self.has_gaps = storage.has_gaps
        #: Cores for decompression.
        self.threads = 1
        layout, cancelled = layout or Layout(), Event()
        labels = entry.labels or Labels.unnamed(len(permutation))
        view = self._apply(
            View(storage, tuple(range(len(permutation))), labels),
            entry,
            permutation,
            layout,
            cancelled,
        )
        #: A pipe or a compressed stream: reads have to come in order.
        self.sequential = view.storage.sequential
        self._reader = SlabReader(view.storage, view.permutation, cancelled)
        self.shape = view.shape
        #: What its axes stand for.
        self.labels = view.labels
        if self._packing:
            grid = self.labels.grid
            if grid and layout.axes is None and len(self.shape) - 1 in grid.axes:
                raise InputError(
                    f"{self.label} is an image of shape {self.shape} with one number in each "
                    "voxel, so --packed finds no triangle; give the image of the tensors"
                )
            self.labels = self.labels.arranged([*range(len(self.shape) - 1), None, None])
            self.shape = (*self.shape[:-1], self._packing.order, self._packing.order)
        #: Whether `read` takes only whole matrices.
        self.is_packed = self._packing is not None
        _check_plausible(self.label, self.shape)
        if owns_source:
            self.push(source)
        self.callback(self._reader.drop)
        self.callback(self._reader.cancelled.set)

    def _apply(
        self, view: View, entry: Entry, permutation: Shape, layout: Layout, cancelled: Event
    ) -> View:
        """The index and the options. What they leave packed, `read` unpacks."""
        # An index counts axes as `inspect` does, which takes every array for matrices.
        shown = entry.permutation(layout.transposes) if self.index else permutation
        view, scheme = view.arranged(shown), layout.packed or entry.packed
        self._packing = None
        declared = Packing(scheme, self.label, view.shape) if scheme and entry.packed else None
        #: As `inspect` shows it; and for each axis that the index leaves, which of those it was.
        self.unindexed_shape = (*view.shape[:-1], *[declared.order] * 2) if declared else view.shape
        self.kept_axes: tuple[int | None, ...] = tuple(range(len(self.unindexed_shape)))
        if self.index or (declared and layout.axes):
            from lacli.formats import indexing

            selection = indexing.select(self.index or "[...]", self.unindexed_shape, self.label)
            self.label += self.index
            self.kept_axes = selection.axes
            if declared:
                of_triangles = indexing.of_triangles(selection, declared)
                if of_triangles and (layout.packed or not layout.axes):
                    selection = of_triangles
                else:
                    view, scheme = indexing.unpacked(view, declared, cancelled), None
            view = indexing.selected(view, selection, cancelled)
            if shown != permutation:
                view = view.in_order_of(permutation)
            rank = len(self.unindexed_shape)
            of_item = range(rank - (self.item_axes or 0), rank)
            if None in self.kept_axes or not set(of_item) <= set(self.kept_axes):
                self.item_axes = None
        if layout.axes is not None:
            view = view.with_last(layout.axes, self.label)
        if scheme:
            self._packing = Packing(scheme, self.label, view.shape)
        return view

    def origin(self) -> Origin:
        """Changes whenever the data may have."""
        states = [(state.st_size, state.st_mtime_ns) for state in self._states.values()]
        states += [self._unlisted] if self._unlisted else []
        path = self.source.recorded_as or (str(self.path.resolve()) if self.path else "-")
        if self.source.recorded_as and not states:
            states = [(len(path), 0)]
        # A sum, because any one of several files may be replaced by an older one.
        size, modified = map(sum, zip(*states, strict=True)) if states else (None, None)
        shape, digest = tuple(map(int, self.shape)), self.source.digest
        return Origin(path, self.name, shape, self.dtype.name, size, modified, self.index, digest)

    def alignment(self, item_axes: int = 2) -> int:
        """Blocks that begin and end at multiples of this many items are the cheapest to read."""
        if self._packing:
            item_size = self._packing.length
        else:
            item_size = prod(self.shape[len(self.shape) - item_axes :])
        return max(1, self._reader.alignment // max(1, item_size))

    def read(self, start: int, out: Array, places: Array | None = None) -> None:
        """Fills the C-contiguous `out`, shape (count, *item shape), with the items from `start` on.

        Its dtype is that of the stack or a wider one. With ascending `places`, only the items at
        those are wanted, and they come first in `out`. Thread-safe unless `sequential`.
        """
        item_size = prod(out.shape[1:])
        if not out.flags.c_contiguous or not np.can_cast(self.dtype, out.dtype, "same_kind"):
            raise ValueError(f"cannot read {self.dtype} into this array of {out.dtype}")
        if out.size == 0 or (places is not None and not len(places)):
            return
        if not 0 <= start * item_size <= prod(self.shape) - out.size:
            raise IndexError(f"items {start}..{start + len(out)} are not in {self.shape}")
        packing, stored_size = self._packing, item_size
        if packing:
            if out.ndim < 3:
                raise InputError("--packed makes matrices, and this input is read as vectors")
            stored_size = item_size // packing.order**2 * packing.length
        # Triangles go to the end of `out`, where unpacking from the front never overtakes them.
        stored = out.reshape(-1)[out.size - len(out) * stored_size :]
        with reading(self.label):
            self._reader.read(start * stored_size, stored, self.threads)
        if packing is None and places is None:
            return
        rows, count = stored.reshape(len(out), -1), len(out if places is None else places)
        step = max(1, _PIECE_BYTES // out[0].nbytes)
        for first in range(0, count, step):
            piece = slice(first, min(first + step, count))
            values = rows[piece].copy() if places is None else rows.take(places[piece], axis=0)
            if packing:
                matrices = out[piece].reshape(-1, packing.order, packing.order)
                packing.expand(values.reshape(len(matrices), -1), matrices)
            else:
                out[piece] = values.reshape(out[piece].shape)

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
