"""From an input as it is typed, and the layout options, to a stack."""

from lacli.arrays import Shape
from lacli.errors import InputError
from lacli.formats.candidates import choose
from lacli.formats.provenance import check_readable
from lacli.formats.reading import Layout
from lacli.formats.sources import open_source, split_spec
from lacli.formats.stack import Stack


def open_stack(spec: str, layout: Layout | None = None, *, vector: bool = False) -> Stack:
    """Opens FILE, FILE:NAME or "-". Applies the format's conventions, then `axes`, then `packed`.

    With `vector` the items are vectors: arrays of one axis are candidates, and none is transposed.
    """
    layout = layout or Layout()
    file, name = split_spec(spec)
    source = open_source(file, layout)
    try:
        check_readable(source.label, source.attributes)
        if (given := layout.table_options()) and not source.is_table:
            option = next(iter(given)).replace("_", "-")
            raise InputError(
                f"--{option} is for text and Parquet tables, and {source.label} is "
                f"{source.format}; leave it out, or give it as NAME=VALUE for another input"
            )
        # A packed triangle is no matrix yet, so there is nothing that --column-major could swap.
        transposed = layout.column_major and layout.packed is None
        entry = choose(source, name, transposed, vector)
        permutation = entry.permutation(transposed, vector)
        if layout.axes is not None and entry.open:
            shape = entry.stack_shape(transposed, vector)
            moved = _moved_last(layout.axes, shape, source.label_of(entry.name))
            permutation = tuple(permutation[axis] for axis in moved)
        stack = Stack(source, entry, permutation, layout.packed or entry.packed, owns_source=True)
    except BaseException:
        source.close()
        raise
    if transposed and not vector and source.column_major_warning:
        stack.warnings.append(f"{stack.label} {source.column_major_warning}")
    return stack


def _moved_last(axes: Shape, shape: Shape, label: str) -> Shape:
    rank = len(shape)
    if not all(-rank <= axis < rank for axis in axes) or len({x % rank for x in axes}) < len(axes):
        raise InputError(
            f"--axes {','.join(map(str, axes))} does not fit {label}, which has shape {shape}; "
            f"give {'two different axes' if axes[1:] else 'an axis'} of it, counted from 0"
        )
    last = tuple(axis % rank for axis in axes)
    return (*(axis for axis in range(rank) if axis not in last), *last)
