"""A result on disk, from lacli or from another program, for the tools that judge results."""

from typing import Any, Self

from lacli.errors import InputError
from lacli.formats.candidates import all_entries
from lacli.formats.sources import open_source, split_spec
from lacli.formats.sources.base import Source
from lacli.formats.stack import Stack


class StoredResult:
    def __init__(self, source: Source, arrays: dict[str, Stack]) -> None:
        self._source = source
        self.label = source.label
        #: What lacli recorded, `options` and `inputs` parsed; empty for another program's file.
        self.attributes: dict[str, Any] = source.attributes
        #: Every numeric array, `info` among them, with matrices row-major.
        self.arrays = arrays

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(w for stack in self.arrays.values() for w in stack.warnings))

    def close(self) -> None:
        for stack in self.arrays.values():
            stack.close()
        self._source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def open_result(
    path: str, *, column_major: bool = False, batch_axes: int | None = None
) -> StoredResult:
    """Opens every array of a result. A lone NPY array is `info` if it holds integers, else "".

    In another program's column-major file, `batch_axes` tells matrices from vectors. By default it
    is the rank of `info`; without one, the arrays with the most axes are the matrices.
    """
    file, name = split_spec(path)
    if name is not None:
        raise InputError(f"a result is read whole; give {file}, without :{name}")
    source = open_source(file)
    try:
        source.check_result()
        entries = {entry.name.lstrip("/"): entry for entry in all_entries(source) if entry.open}
        ranks = {name: len(entry.shape or ()) for name, entry in entries.items()}
        if batch_axes is None:
            batch_axes = ranks.get("info", max(ranks.values(), default=0) - 2)
        arrays = {}
        for name, entry in entries.items():
            order = entry.axis_order(column_major, vector=ranks[name] != batch_axes + 2)
            stack = Stack(source, entry, order)
            arrays["info" if not name and stack.dtype.kind in "iu" else name] = stack
        return StoredResult(source, arrays)
    except BaseException:
        source.close()
        raise
