"""What a file holds and how lacli would read it, as JSON values."""

from collections.abc import Hashable
from typing import Any

from lacli.errors import InputError
from lacli.formats.candidates import candidates, choose, listed_entries
from lacli.formats.provenance import check_readable
from lacli.formats.sources import open_source, split_spec
from lacli.formats.sources.base import Arrangement, Entry, Source
from lacli.formats.stack import Stack


def describe(spec: str, *, column_major: bool = False) -> dict[str, Any]:
    """Every array of FILE, or the one of FILE:NAME. One of each kind is opened, for faults."""
    file, name = split_spec(spec)
    with open_source(file) as source:
        entries = (
            listed_entries(source) if name is None else [choose(source, name, column_major, False)]
        )
        picked = {entry.name for entry in candidates(entries)}
        sound: dict[Hashable, dict[str, Any]] = {}
        warnings = []
        try:
            check_readable(source.label, source.attributes)
        except InputError as error:
            warnings.append(str(error))
        with source.resources.pop_all():  # What the file itself needs outlasts each array.
            return {
                "file": source.label,
                "format": source.format,
                "arrays": [
                    _array(entry, column_major, entry.name in picked)
                    | _opened(source, entry, column_major, sound)
                    for entry in entries
                ],
                "result": source.attributes or None,
                "warnings": warnings,
            }


def _array(entry: Entry, column_major: bool, candidate: bool) -> dict[str, Any]:
    conventions = entry.conventions
    if column_major and entry.arrangement is Arrangement.UNMARKED:
        conventions = ["column-major (--column-major)", *conventions]
    return {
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


def _opened(
    source: Source, entry: Entry, column_major: bool, sound: dict[Hashable, dict[str, Any]]
) -> dict[str, Any]:
    """What shows only on opening. `sound` keeps that of the arrays without faults, by likeness."""
    if entry.likeness in sound:
        return sound[entry.likeness]
    # What one array opens is closed at once: a file may hold more than a process has descriptors.
    try:
        with source.resources:
            stack = Stack(source, entry, entry.permutation(column_major))
    except InputError as error:
        return {"refused": str(error)}
    found = {"dtype": stack.dtype.name, "storage": stack.storage}
    own = stack.warnings[len(source.warnings) :]
    if entry.likeness is not None and not own:
        sound[entry.likeness] = found
    return found | {"warnings": own}
