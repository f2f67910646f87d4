"""A result on disk, from lacli or from another program, for the tools that judge results."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from lacli.arrays import Array
from lacli.errors import InputError
from lacli.formats.candidates import listed_entries
from lacli.formats.provenance import Provenance, check_readable
from lacli.formats.sources import open_source
from lacli.formats.sources.base import Entry, Source
from lacli.formats.specs import parse_spec
from lacli.formats.stack import Stack
from lacli.formats.storage.base import Derived
from lacli.formats.storage.boxes import Box


class StoredResult(ExitStack):
    def __init__(self, source: Source, arrays: dict[str, Stack], entries: Sequence[Entry]) -> None:
        super().__init__()
        self.label = source.label
        #: None for another program's file.
        self.provenance = Provenance.recorded(source.attributes)
        #: Every numeric array, `info` among them, with matrices row-major.
        self.arrays = arrays
        #: What else it holds, with the reason why that is no array of numbers.
        self.refused = {e.name.lstrip("/"): e.refusal or "" for e in entries if not e.open}
        #: The arrays that only describe others, as coordinates do.
        self.auxiliary = {e.name.lstrip("/") for e in entries if e.auxiliary}
        self.push(source)
        for stack in arrays.values():
            self.push(stack)

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(w for stack in self.arrays.values() for w in stack.warnings))

    @property
    def paths(self) -> list[Path]:
        """Every file that it reads."""
        return [path for stack in self.arrays.values() for path in stack.paths]

    def info(self, name: str = "info") -> Stack | None:
        """The info codes, if it has any. Refuses those that cannot be trusted."""
        if name in self.refused:
            raise InputError(f"{self.label}:{name} {self.refused[name]}")
        info = self.arrays.get(name)
        if info is not None and info.dtype.kind not in "iu":
            raise InputError(f"{info.label} has dtype {info.dtype}; info codes are integers")
        if info is not None and info.has_gaps:
            # The fill value is usually 0, which would pass for success.
            raise InputError(
                f"{info.label} was not written for every matrix, so the result is unfinished; "
                "run the program that made it again, and have it write every code"
            )
        return info


def open_result(
    path: str,
    *,
    column_major: bool = False,
    batch_axes: int | None = None,
    info_names: Sequence[str] = (),
) -> StoredResult:
    """Opens every array of a result. A lone NPY array is `info` if it holds integers, else "".

    In another program's column-major file, `batch_axes` tells matrices from vectors. By default it
    is the rank of `info`, which may go by one of `info_names`; without one, the arrays with the
    most axes are the matrices.
    """
    file, name, index, matches = parse_spec(path)
    if name is not None or index:
        rest = index if name is None else f":{name}"
        raise InputError(f"a result is read whole; give {file}, without {rest}")
    if matches[1:]:
        raise InputError(f"{file} matches {len(matches):,} files, and a result is one; name it")
    source = open_source(matches[0] if matches else file)
    try:
        check_readable(source.label, source.attributes)
        listed = listed_entries(source)
        # A result is read whole: an array that is passed over would go unchecked.
        if unknown := next((entry for entry in listed if entry.unknown), None):
            raise InputError(f"{source.label_of(unknown.name)} {unknown.refusal}")
        entries = {entry.name.lstrip("/"): entry for entry in listed if entry.open}
        ranks = {name: len(entry.shape or ()) for name, entry in entries.items()}
        if batch_axes is None:
            of_info = (ranks[name] for name in (*info_names, "info") if name in ranks)
            batch_axes = next(of_info, max(ranks.values(), default=0) - 2)
        provenance = Provenance.recorded(source.attributes)
        arrays, recorded = {}, provenance.item_axes if provenance else {}
        for name, entry in entries.items():
            item_axes = recorded.get(name, ranks[name] - batch_axes)
            permutation = entry.permutation(column_major, vector=item_axes != 2)
            stack = Stack(source, _with_integers(entry), permutation)
            arrays["info" if not name and stack.dtype.kind in "iu" else name] = stack
        return StoredResult(source, arrays, listed)
    except BaseException:
        source.close()
        raise


def _with_integers(entry: Entry) -> Entry:
    """Info codes and indices have to stay the integers that a NetCDF file stores."""
    if not entry.masked_integers or (opener := entry.open) is None:
        return entry
    return replace(entry, open=lambda: _Integers(opener(), np.dtype(np.int64)))


class _Integers(Derived):
    """A missing entry is -1, as in the indices of a failed matrix. As info, that is a failure."""

    def read(self, box: Box, out: Array, threads: int = 1) -> None:
        self.inner.read(box, values := np.empty(out.shape, self.inner.dtype), threads)
        with np.errstate(invalid="ignore"):  # An unsigned value beyond the range is no index.
            out[...] = np.nan_to_num(values, nan=-1)
