"""What a file holds and how lacli would read it, as JSON values."""

from typing import Any

from lacli.errors import InputError
from lacli.formats.candidates import all_entries, candidates, choose
from lacli.formats.sources import open_source, split_spec
from lacli.formats.sources.base import Entry, Order, Source
from lacli.formats.stack import Stack


def describe(spec: str, *, column_major: bool = False) -> dict[str, Any]:
    """Every array of FILE, or the one of FILE:NAME. Each is opened, to find its faults."""
    file, name = split_spec(spec)
    with open_source(file) as source:
        entries = (
            all_entries(source) if name is None else [choose(source, name, column_major, False)]
        )
        picked = {entry.name for entry in candidates(entries)}
        warnings = []
        try:
            source.check_result()
        except InputError as error:
            warnings.append(str(error))
        return {
            "file": source.label,
            "format": source.format,
            "arrays": [_array(source, e, column_major, e.name in picked) for e in entries],
            "result": source.attributes or None,
            "warnings": warnings,
        }


def _array(source: Source, entry: Entry, column_major: bool, candidate: bool) -> dict[str, Any]:
    conventions = entry.conventions
    if column_major and entry.order is Order.UNMARKED:
        conventions = ["column-major (--column-major)", *conventions]
    report: dict[str, Any] = {
        "name": entry.name,
        "shape": None if entry.shape is None else list(entry.stack_shape(column_major)),
        "dtype": None,
        "stored_shape": None if entry.shape is None else list(entry.shape),
        "stored_dtype": entry.stored,
        "storage": None,
        "conventions": conventions,
        "candidate": candidate,
        "warnings": [],
        "refused": None,
    }
    # What one array opens is closed at once: a file may hold more than a process has descriptors.
    with source.scratch_resources():
        try:
            stack = Stack(source, entry, entry.axis_order(column_major))
        except InputError as error:
            return report | {"refused": str(error)}
    own = [warning for warning in stack.warnings if warning not in source.warnings]
    return report | {"dtype": stack.dtype.name, "storage": stack.storage, "warnings": own}
