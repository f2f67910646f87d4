"""From an input as it is typed, and the layout options, to a stack."""

from lacli.formats.candidates import open_entry
from lacli.formats.packed import order_of
from lacli.formats.reading import Layout
from lacli.formats.sources.base import Entry, Source
from lacli.formats.specs import Spec, parse_spec
from lacli.formats.stack import Stack


def open_stack(spec: str, layout: Layout | None = None, *, vector: bool = False) -> Stack:
    """Applies the format's conventions, then the index, then `axes`, then `packed`.

    With `vector` the items are vectors: arrays of one axis are candidates, and none is transposed.
    """
    layout = layout or Layout()
    source, entry, index = open_array(parse_spec(spec), layout, vector)
    try:
        permutation = entry.permutation(layout.transposes, vector)
        stack = Stack(source, entry, permutation, layout, index, owns_source=True)
    except BaseException:
        source.close()
        raise
    if layout.transposes and not vector and source.column_major_warning:
        stack.warnings.append(f"{stack.label} {source.column_major_warning}")
    if layout.packed and entry.packed not in (None, order_of(layout.packed)):
        stack.warnings.append(
            f"{stack.label} declares the order {entry.packed}, and is read as "
            f"--packed {layout.packed}"
        )
    return stack


def open_array(spec: Spec, layout: Layout, vector: bool) -> tuple[Source, Entry, str]:
    """The open source, the array that is meant, and its index."""
    if not spec.matches:
        return open_entry(spec, layout, vector)
    from lacli.formats.pattern import Pattern

    pattern = Pattern(spec, layout, vector)
    return pattern, pattern.entry, pattern.index
