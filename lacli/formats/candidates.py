"""Which array of a file is meant. Nothing is guessed: the name says, or there is only one."""

from collections.abc import Sequence
from dataclasses import replace

from lacli.arrays import CODE_ARRAYS
from lacli.errors import InputError
from lacli.formats.faults import reading
from lacli.formats.provenance import INTERNAL, ITEM_AXES, check_readable, is_column_major
from lacli.formats.reading import Layout
from lacli.formats.sources import open_source
from lacli.formats.sources.base import Arrangement, Entry, Source
from lacli.formats.specs import Spec, index_cuts

#: A message lists no more arrays than this.
_LISTED = 20


def with_result_layout(source: Source, entry: Entry) -> Entry:
    """`entry` with what the attributes of a lacli result say about it."""
    if not source.attributes or entry.shape is None:
        return entry
    name = entry.name.lstrip("/")
    if name in CODE_ARRAYS or name.startswith(INTERNAL):
        return replace(entry, arrangement=Arrangement.ROW_MAJOR, auxiliary=True)
    if is_column_major(source.attributes):
        info = source.find("info")
        if info is None or info.shape is None:
            raise InputError(
                f"{source.label} is a column-major result that has lost its `info`, which tells "
                "matrices from vectors; run the command that made it again"
            )
        recorded = source.attributes.get(ITEM_AXES)
        known = recorded if isinstance(recorded, dict) else {}
        if known.get(name, len(entry.shape) - len(info.shape)) == 2:
            conventions = [*entry.conventions, "column-major result"]
            return replace(entry, arrangement=Arrangement.TRANSPOSED, conventions=conventions)
    if entry.arrangement is Arrangement.UNMARKED:
        return replace(entry, arrangement=Arrangement.ROW_MAJOR)
    return entry


def listed_entries(source: Source) -> list[Entry]:
    return [with_result_layout(source, entry) for entry in source.entries]


def candidates(entries: Sequence[Entry], least_axes: int = 2) -> list[Entry]:
    """The arrays that can be meant when none is named."""
    numeric = [entry for entry in entries if entry.open and not entry.auxiliary]
    found = [entry for entry in numeric if len(entry.shape or ()) >= least_axes]
    return numeric if not found and len(numeric) == 1 else found


def open_entry(spec: Spec, layout: Layout, vector: bool) -> tuple[Source, Entry, str]:
    """The open source of one file or literal, the array that is meant, and its index."""
    # An index and --axes count the two axes that `inspect` shows of a table of one column.
    source = open_source(spec.file, layout, vector and not spec.index and layout.axes is None)
    try:
        check_readable(source.label, source.attributes)
        check_takes(source, layout)
        if spec.is_literal:
            source.recorded_as = spec.file
        name, index = split_name(source, spec)
        return source, choose(source, name, layout.transposes, vector), index
    except BaseException:
        source.close()
        raise


def check_takes(source: Source, layout: Layout) -> None:
    if (given := layout.table_options()) and not source.is_table:
        option = next(iter(given)).replace("_", "-")
        way_out = "" if option == "carry" else ", or give it as NAME=VALUE for another input"
        raise InputError(
            f"--{option} is for text and Parquet tables, and {source.label} is "
            f"{source.format}; leave it out{way_out}"
        )


def split_name(source: Source, spec: Spec) -> tuple[str | None, str]:
    """NAME[INDEX] as its two parts. The longest name that the file has wins."""
    name = spec.name
    if name is None:
        return None, spec.index
    cuts = [len(name), *(cut - 1 for cut in index_cuts(f":{name}"))]
    with reading(source.label):
        cut = next((cut for cut in cuts[:-1] if source.find(name[:cut])), cuts[-1])
    return name[:cut] or None, name[cut:]


def choose(source: Source, name: str | None, column_major: bool, vector: bool) -> Entry:
    def listing(entries: Sequence[Entry]) -> str:
        lines = [
            f"\n  {entry.name} {entry.refusal}"
            if entry.refusal
            else f"\n  {entry.name}  {entry.stack_shape(column_major, vector)}  {entry.stored}"
            for entry in entries[:_LISTED]
        ]
        if len(entries) > _LISTED:
            lines.append(f"\n  and {len(entries) - _LISTED:,} more, which `lacli inspect` lists")
        return "".join(lines)

    if name is not None:
        with reading(source.label):
            named = source.find(name)
        if named:
            return with_result_layout(source, named)
    entries = listed_entries(source)
    if not entries:
        raise InputError(f"{source.label} holds no arrays; check the program that wrote it")
    if name is not None:
        if not entries[0].name:
            raise InputError(f"{source.label} holds one array, without a name; leave out :{name}")
        prefixes = tuple(name.strip("/") + separator for separator in "/.")
        inside = [e for e in entries if e.name.lstrip("/").startswith(prefixes)]
        fault = (
            f"{name} is a group or struct in {source.label}"
            if inside
            else f"{source.label} has no {name}"
        )
        raise InputError(f"{fault}; name one of its arrays:{listing(inside or entries)}")
    found = candidates(entries, 1 if vector else 2)
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(
            f"{source.label} holds {len(found):,} arrays that could be meant; "
            f"name one, as in {source.label_of(found[0].name)}{listing(found)}"
        )
    if len(entries) == 1 and entries[0].refusal:
        return entries[0]
    raise InputError(
        f"{source.label} holds no stack of matrices (a numeric array of two or more axes); "
        f"to read another array, name it as FILE:NAME{listing(entries)}"
    )
