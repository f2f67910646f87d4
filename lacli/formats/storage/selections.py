"""Arithmetic on the selections by which a virtual HDF5 dataset maps its parts."""

from collections.abc import Iterable, Iterator
from math import prod
from typing import Any, NamedTuple

import numpy as np
from h5py import h5s

from lacli.arrays import Array, Shape
from lacli.formats.storage.boxes import Box, cells, extents, run_cell, whole

_WINDOW_CELLS = 1 << 21


class Run(NamedTuple):
    """Along one axis: `blocks` blocks of `block` indices, which begin `stride` apart."""

    start: int
    stride: int
    blocks: int
    block: int

    @property
    def size(self) -> int:
        return self.blocks * self.block

    @property
    def stop(self) -> int:
        return self.start + (self.blocks - 1) * self.stride + self.block

    @property
    def unlimited(self) -> bool:
        return h5s.UNLIMITED in (self.blocks, self.block)

    def below(self, extent: int) -> list["Run"]:
        """An unlimited run as far as `extent`: its whole blocks, and the one that is cut."""
        if self.block == h5s.UNLIMITED:
            runs = [Run(self.start, 1, 1, extent - self.start)]
        else:
            whole = len(range(self.start, extent - self.block + 1, self.stride))
            cut = self.start + whole * self.stride
            runs = [self._replace(blocks=whole), Run(cut, 1, 1, extent - cut)]
        return [run for run in runs if run.size > 0]


#: One run per axis.
Hyperslab = tuple[Run, ...]


def hyperslabs(space: Any, shape: Shape) -> list[Hyperslab]:
    """What `space` selects of an array of `shape`, without overlaps."""
    kind = space.get_select_type()
    if kind == h5s.SEL_NONE:
        return []
    if kind == h5s.SEL_ALL:
        return [tuple(Run(0, 1, 1, extent) for extent in shape)] if prod(shape) else []
    if not space.is_regular_hyperslab():
        return [
            tuple(Run(low, 1, 1, high + 1 - low) for low, high in zip(*corners, strict=True))
            for corners in space.get_select_hyper_blocklist().tolist()
        ]
    runs = _runs(space)
    for axis, run in enumerate(runs):
        if run.unlimited:
            return [(*runs[:axis], cut, *runs[axis + 1 :]) for cut in run.below(shape[axis])]
    return [runs]


def unlimited_run(space: Any) -> tuple[int, Run] | None:
    """The axis along which a selection grows with the data, and its run there."""
    if space.get_select_type() != h5s.SEL_HYPERSLABS or not space.is_regular_hyperslab():
        return None
    return next(((axis, run) for axis, run in enumerate(_runs(space)) if run.unlimited), None)


def _runs(space: Any) -> Hyperslab:
    return tuple(map(Run, *space.get_regular_hyperslab()))


def total_size(slabs: Iterable[Hyperslab]) -> int:
    """Elements, counted once for each of `slabs` that holds them."""
    return sum(prod(run.size for run in slab) for slab in slabs)


def bounds(slabs: list[Hyperslab]) -> Box:
    return tuple(
        slice(min(run.start for run in runs), max(run.stop for run in runs))
        for runs in zip(*slabs, strict=True)
    )


def union_size(slabs: list[Hyperslab]) -> int:
    """Elements that at least one of `slabs` holds. HDF5 would join them in quadratic time."""
    if not slabs or not slabs[0]:
        return min(len(slabs), 1)
    axis = max(range(len(slabs[0])), key=lambda axis: len({slab[axis].start for slab in slabs}))
    return sum(
        total_size(cluster) if len(cluster) == 1 else _painted_size(cluster)
        for cluster in _clusters(slabs, axis)
    )


def _painted_size(slabs: list[Hyperslab]) -> int:
    """Marks the slabs on a grid that is only as fine as they need, a window at a time."""
    widths, taken = zip(*map(_grid_axis, zip(*slabs, strict=True)), strict=True)
    grid, size = tuple(map(len, widths)), 0
    for window in cells(whole(grid), run_cell(grid, _WINDOW_CELLS)):
        painted: Array = np.zeros(extents(window), bool)
        for indices in zip(*taken, strict=True):
            inside = (
                index[slice(*index.searchsorted([side.start, side.stop]))] - side.start
                for index, side in zip(indices, window, strict=True)
            )
            painted[np.ix_(*inside)] = True
        for width, side in zip(widths[::-1], window[::-1], strict=True):
            painted = painted @ width[side]
        size += int(painted)
    return size


def _grid_axis(runs: tuple[Run, ...]) -> tuple[Array, list[Array]]:
    """The widths of the cells into which `runs` cut their axis, and the cells that each takes."""
    if all(run.size == run.stop - run.start for run in runs):
        ends = np.array([(run.start, run.stop) for run in runs])
        edges = np.unique(ends)
        return np.diff(edges), [np.arange(*pair) for pair in edges.searchsorted(ends)]
    first, last = min(run.start for run in runs), max(run.stop for run in runs)
    taken = [
        np.add.outer(run.stride * np.arange(run.blocks), np.arange(run.block)).ravel()
        + (run.start - first)
        for run in runs
    ]
    return np.broadcast_to(1, last - first), taken


def _clusters(slabs: list[Hyperslab], axis: int) -> Iterator[list[Hyperslab]]:
    """Groups that lie apart from each other along `axis`."""
    cluster: list[Hyperslab] = []
    stop = 0
    for slab in sorted(slabs, key=lambda slab: slab[axis].start):
        if cluster and slab[axis].start >= stop:
            yield cluster
            cluster = []
        cluster.append(slab)
        stop = max(stop, slab[axis].stop)
    if cluster:
        yield cluster
