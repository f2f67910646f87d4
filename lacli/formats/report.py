"""What a file holds and how lacli would read it, as JSON values."""

from collections.abc import Hashable
from typing import Any

from lacli.errors import InputError
from lacli.formats.candidates import candidates, check_takes, choose, listed_entries, split_name
from lacli.formats.inputs import open_array
from lacli.formats.labels import Labels
from lacli.formats.provenance import check_readable
from lacli.formats.reading import Layout
from lacli.formats.sources import open_source
from lacli.formats.sources.base import Arrangement, Entry, Source
from lacli.formats.specs import parse_spec
from lacli.formats.stack import Stack


def describe(text: str, layout: Layout | None = None) -> dict[str, Any]:
    """Every array of FILE, or the one that is meant. One of each kind is opened, for faults."""
    spec, layout = parse_spec(text), layout or Layout()
    if spec.matches:
        source, entry, index = open_array(spec, layout, False)
    else:
        source = open_source(spec.file, layout)
    with source:
        if spec.matches:
            entries = [entry]
        else:
            check_takes(source, layout)
            name, index = split_name(source, spec)
            if name is None and not (index or layout.axes or layout.packed):
                entries = listed_entries(source)
            else:
                entries = [choose(source, name, layout.transposes, False)]
        picked = {entry.name for entry in candidates(entries)}
        sound: dict[Hashable, dict[str, Any]] = {}
        warnings = list(source.warnings) if spec.matches else []
        try:
            check_readable(source.label, source.attributes)
        except InputError as error:
            warnings.append(str(error))
        with source.resources.pop_all():  # What the file itself needs outlasts each array.
            return {
                "file": source.label,
                "format": source.format,
                "arrays": [
                    _array(entry, layout.transposes, entry.name in picked)
                    | _opened(source, entry, layout, index, sound)
                    for entry in entries
                ],
                "result": None if spec.matches else source.attributes or None,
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


def _named(labels: Labels | None) -> dict[str, Any]:
    """Nothing for an array without names."""
    if not (labels and (any(labels.dimensions) or labels.coordinates)):
        return {}
    coordinates = [each.name for each in labels.coordinates]
    return {"dimensions": list(labels.dimensions), "coordinates": coordinates}


def _opened(
    source: Source, entry: Entry, layout: Layout, index: str, sound: dict[Hashable, dict[str, Any]]
) -> dict[str, Any]:
    """What shows only on opening. `sound` keeps that of the arrays without faults, by likeness."""
    labels = entry.labels and entry.labels.arranged(entry.permutation(layout.transposes))
    if entry.likeness in sound:
        return sound[entry.likeness] | _named(labels)
    is_asked = bool(index or layout.axes or layout.packed)
    # What one array opens is closed at once: a file may hold more than a process has descriptors.
    try:
        with source.resources:
            stack = Stack(source, entry, entry.permutation(layout.transposes), layout, index)
    except InputError as error:
        if is_asked:
            raise
        return {"refused": str(error)}
    found: dict[str, Any] = {"dtype": stack.dtype.name, "storage": stack.storage}
    own = stack.warnings[len(source.warnings) :]
    if is_asked or entry.packed:
        found["shape"] = list(stack.shape)
    elif entry.likeness is not None and not own:
        sound[entry.likeness] = found
    return found | _named(stack.labels) | {"warnings": own}
