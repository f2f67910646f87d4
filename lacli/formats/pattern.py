"""A quoted pattern: the same array of each file that it matches, along a new first axis."""

import os
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lacli.arrays import Shape
from lacli.errors import InputError
from lacli.formats.agreement import FILE, Mismatch, grid_fault, of_coordinates, same_values
from lacli.formats.candidates import open_entry
from lacli.formats.faults import reading
from lacli.formats.labels import Coordinate, Labels
from lacli.formats.provenance import ITEM_AXES
from lacli.formats.reading import Layout
from lacli.formats.sources.base import Entry, Source
from lacli.formats.specs import Spec, split_pattern
from lacli.formats.storage.base import InMemory, Storage
from lacli.formats.storage.boxes import inverse, whole
from lacli.formats.storage.files import Files
from lacli.formats.times import are_times, counted_alike

#: The files may each have the same fault; the user hears of so many.
_MOST_WARNINGS = 5
#: Opening a file again would cost more than keeping so few bytes does, up to so many in all.
_KEPT_EACH, _KEPT_IN_ALL = 16 << 10, 32 << 20


@dataclass
class _Stacked(Entry):
    #: That of the first file, whose conventions it has.
    first: Entry | None = None

    def permutation(self, column_major: bool = False, vector: bool = False) -> Shape:
        assert self.first
        return (0, *(1 + axis for axis in self.first.permutation(column_major, vector)))


class _File(NamedTuple):
    source: Source
    entry: Entry
    storage: Storage
    #: For each of its stored axes, that of the first file.
    axes: Shape

    @property
    def label(self) -> str:
        return self.source.label_of(self.entry.name)

    @property
    def paths(self) -> list[Path]:
        return list(dict.fromkeys(filter(None, [self.source.path, *self.storage.paths])))


class Pattern(Source):
    """Looks into every file once, so that what does not fit is refused before any work."""

    def __init__(self, spec: Spec, layout: Layout, vector: bool) -> None:
        super().__init__(spec.file, None)
        if layout.carry:
            raise InputError(
                f"--carry takes its columns from one table, and {spec.file} is a pattern; leave "
                "it out, and a table output has the name of the file in each row"
            )
        self._spec, self._layout, self._vector = spec, layout, vector
        self.recorded_as = spec.absolute().file
        self._first: Entry | None = None
        self._states: list[list[tuple[int, int]]] = []
        self._kept: dict[int, tuple[str, Storage, Shape]] = {}
        with ExitStack() as resources:
            first = self._open(0, resources)
            self._first, self._first_label = first.entry, first.label
            kind, count = first.source.format, len(spec.matches)
            self.format = f"{count:,} file{'s' * (count > 1)}, the first {kind}"
            self.column_major_warning = first.source.column_major_warning
            if recorded := first.source.attributes.get(ITEM_AXES):
                self.attributes = {ITEM_AXES: recorded}
            self.entry = self._survey(first)

    def scan(self) -> Iterator[Entry]:
        yield self.entry

    def _survey(self, first: _File) -> Entry:
        labels, count = _CommonLabels(first), len(self._spec.matches)
        dtypes, paths, warnings, has_gaps = set(), [], [], False
        for number in range(count):
            with ExitStack() as resources:
                file = self._open(number, resources) if number else first
                with reading(file.label):
                    labels.take(file)
                    self._states.append(_states(file))
                self._keep_if_small(number, file)
                dtypes.add(file.storage.dtype)
                paths += file.paths
                warnings += file.source.warnings
                warnings += (f"{file.label} {text}" for text in file.storage.warnings)
                has_gaps |= file.storage.has_gaps
        # A run computes whole numbers in double precision, whichever file they come from.
        widened = (x if x.kind in "fc" or len(dtypes) == 1 else np.dtype(float) for x in dtypes)
        dtype = np.result_type(*widened)
        if len({np.finfo(x).bits for x in dtypes if x.kind in "fc"}) > 1:
            held = " and ".join(sorted(x.name for x in dtypes))
            self.warnings.append(f"the files of {self.label} hold {held}; all are read as {dtype}")
        folder = split_pattern(self._spec.file)[0]
        below = (os.fsencode(path[len(folder) :].lstrip("/")) for path in self._spec.matches)
        names = [name.decode(errors="backslashreplace") for name in below]
        stacked = labels.stacked(names)
        self.warnings += [*labels.warnings.values(), *warnings[:_MOST_WARNINGS]]
        if len(warnings) > _MOST_WARNINGS:
            self.warnings.append(f"{self.label} has {len(warnings) - _MOST_WARNINGS:,} more such")

        storage = Files(count, first.storage, dtype, self._reopen)
        storage.paths, storage.has_gaps = paths, has_gaps
        self.resources.callback(storage.close)
        # Sums of sizes and times would not show that files were renamed or exchanged.
        self.digest = f"{zlib.crc32(ascii([names, self._states]).encode()):08x}"
        unlisted = [states[-1] for states in self._states]
        storage.state = sum(size for size, _ in unlisted), sum(time for _, time in unlisted)
        entry = first.entry
        return _Stacked(
            entry.name,
            storage.shape,
            entry.stored if len(dtypes) == 1 else ", ".join(sorted(x.name for x in dtypes)),
            lambda: storage,
            conventions=entry.conventions,
            labels=stacked,
            packed=entry.packed,
            first=entry,
        )

    def _open(self, number: int, resources: ExitStack) -> _File:
        path = self._spec.matches[number]
        if not (os.path.isfile(path) or os.path.isdir(path)):
            raise InputError(
                f"{path}, which {self.label} matches, is a pipe or a broken link; "
                "remove it, or narrow the pattern"
            )
        name = self._spec.name if self._first is None else self._name
        spec = Spec(path, name, self._spec.index)
        source, entry, index = open_entry(spec, self._layout, self._vector)
        resources.enter_context(source)
        label = source.label_of(entry.name)
        if entry.open is None:
            raise InputError(f"{label} {entry.refusal}")
        if self._first is None:
            #: What follows the name, which only the first file can tell from it.
            self.index = index
            self._name: str | None = name and (name.removesuffix(index) or None)
        first, how = self._first or entry, (self._layout.transposes, self._vector)
        if entry.stack_shape(*how) != first.stack_shape(*how):
            raise InputError(
                f"{label} has shape {entry.stack_shape(*how)} and {self._first_label} has "
                f"{first.stack_shape(*how)}; the files of a pattern need one shape, so narrow it"
            )
        if entry.packed != first.packed:
            raise InputError(
                f"only one of {self._first_label} and {label} is marked as holding triangles in "
                f"the order {first.packed or entry.packed}; read them in separate runs"
            )
        axes = tuple(first.permutation(*how)[axis] for axis in inverse(entry.permutation(*how)))
        with reading(label):
            return _File(source, entry, entry.open(), axes)

    def _keep_if_small(self, number: int, file: _File) -> None:
        storage = file.storage
        size = prod(storage.shape) * storage.dtype.itemsize
        if 0 < size <= min(_KEPT_EACH, _KEPT_IN_ALL // len(self._spec.matches)):
            # Its faults count only if it is really read.
            with suppress(InputError), reading(file.label):
                storage.read(whole(storage.shape), values := np.empty(storage.shape, storage.dtype))
                storage.finish()
                self._kept[number] = file.label, InMemory(values), file.axes

    def _reopen(self, number: int, resources: ExitStack) -> tuple[str, Storage, Shape]:
        if number in self._kept:
            return self._kept[number]
        file = self._open(number, resources)
        if _states(file) != self._states[number]:
            raise InputError(
                f"{file.label} changed while it was being read; run again once its writer is done"
            )
        return file.label, file.storage, file.axes


def _states(file: _File) -> list[tuple[int, int]]:
    states = map(os.stat, filter(os.path.isfile, file.paths))
    return [(x.st_size, x.st_mtime_ns) for x in states] + [file.storage.state or (0, 0)]


class _CommonLabels:
    """What all files say of their axes. A scalar coordinate that differs goes along the files."""

    def __init__(self, first: _File) -> None:
        self._label, self._shape = first.label, first.storage.shape
        self._columns = first.source.columns_read
        self._labels = first.entry.labels or Labels.unnamed(len(self._shape))
        #: Of each coordinate that is left: the first file's, or every file's of a scalar.
        self._values: dict[str, list[Coordinate]] = {x.name: [] for x in self._labels.coordinates}
        self.warnings: dict[str, str] = {}

    def take(self, file: _File) -> None:
        own = self._labels
        theirs = (file.entry.labels or Labels.unnamed(len(file.axes))).arranged(inverse(file.axes))
        both = f"{self._label} and {file.label}"
        self._compare_columns(file.source.columns_read, both)
        if own.dimensions != theirs.dimensions and all(own.dimensions + theirs.dimensions):
            shown = " and ".join(f"({', '.join(map(str, x.dimensions))})" for x in (own, theirs))
            if set(own.dimensions) == set(theirs.dimensions):
                raise InputError(
                    f"{both} have their dimensions in different orders, {shown}; "
                    "save them alike, or read them in separate runs"
                )
            self.warnings.setdefault("", f"{both} have different dimensions, {shown}")
        if own.grid and theirs.grid and (fault := grid_fault(own.grid, theirs.grid, self._shape)):
            self._labels = replace(own, grid=None)
            self.warnings[" grid"] = (
                f"{both} lie on different grids ({fault}), so the result has no affine"
            )
        others = {each.name: each for each in theirs.coordinates}
        for each in own.coordinates:
            if each.name in self._values:
                self._take_coordinate(each, others.get(each.name), both)

    def _take_coordinate(self, own: Coordinate, other: Coordinate | None, both: str) -> None:
        seen = self._values[own.name]
        if other is None or other.axes != own.axes:
            del self._values[own.name]
        elif not (seen and own.axes):
            # Its file is closed next.
            seen.append(replace(other, read=partial(np.asarray, np.asarray(other.read()))))
        elif found := of_coordinates(seen[0], other):
            if found.mismatch is Mismatch.REORDERED:
                raise InputError(
                    f"{both} {found.text}; sort them alike, or read them in separate runs"
                )
            del self._values[own.name]
            self.warnings[own.name] = (
                f"{both} {found.text}; they are stacked by position, and the result does without it"
            )

    def _compare_columns(self, theirs: tuple[str, ...], both: str) -> None:
        own = self._columns
        unlike = [(x, y) for x, y in zip(own, theirs, strict=False) if x and y and x != y]
        if unlike and sorted(own) == sorted(theirs):
            raise InputError(
                f"{both} have their columns in different orders, as in {' and '.join(unlike[0])}; "
                "list them with --columns A,B,C, and see that the rows are in one order too"
            )
        if unlike:
            self.warnings.setdefault(
                " columns",
                f"{both} have different columns, as {' and '.join(unlike[0])}; they are stacked "
                "by position",
            )

    def stacked(self, names: list[str]) -> Labels:
        labels, dimension = self._labels, FILE
        while dimension in (*labels.dimensions, *self._values):
            dimension += "_"
        coordinates = [Coordinate(dimension, (0,), partial(np.array, names))]
        shifted = labels.arranged([None, *range(len(self._shape))])
        for each in shifted.coordinates:
            if not (seen := self._values.get(each.name)):
                continue
            if each.axes:
                coordinates.append(replace(each, read=seen[0].read))
            elif joined := _along_files(seen):
                coordinates.append(joined)
            else:
                self.warnings[each.name] = (
                    f"{self._label} and the other files have the coordinate {each.name} in "
                    "different units, so the result does without it"
                )
        return Labels((dimension, *labels.dimensions), tuple(coordinates), shifted.grid)


def _along_files(scalars: list[Coordinate]) -> Coordinate | None:
    """From that of each file. It stays a scalar if all are the same."""
    first, values = scalars[0], [each.read() for each in scalars]
    if len({str(each.attributes.get("units")) for each in scalars}) > 1:
        attributes = [each.attributes for each in scalars]
        counted = are_times(first.attributes) and counted_alike(
            list(zip(values, attributes, strict=True))
        )
        if not counted:
            return None
        values, units = counted
        first = replace(first, attributes={**first.attributes, "units": units})
    if all(same_values(values[0], each) for each in values[1:]):
        return scalars[0]
    return replace(first, axes=(0,), read=partial(np.array, values))
