"""Advice for an input whose matrices are not square, but would be in another layout."""

from collections.abc import Iterator
from itertools import combinations
from math import isqrt

from lacli.arrays import Shape
from lacli.formats.reading import Layout


def square_tables(shape: Shape, layout: Layout) -> Iterator[str]:
    """For text, whose header or labels may be numbers."""
    if len(shape) != 2 or layout.axes or layout.columns:
        return
    rows, columns = shape
    if rows == columns + 1 and layout.header is None:
        yield "if the first row names the columns, give --header with the number of its line"
    if columns == rows + 1 and layout.row_labels is None:
        yield "if the first column labels the rows, give --row-labels 1"
    if columns > 1 and (order := isqrt(columns)) ** 2 == columns:
        yield f"if each row is one matrix, give --reshape {order},{order}"
    elif rows > columns > 1 and not rows % columns:
        yield f"if the matrices stand one under the other, give --reshape {columns},{columns}"


def square_layouts(shape: Shape, layout: Layout) -> Iterator[str]:
    """The options that would make square matrices of an array of this shape."""
    if layout.axes is not None or layout.packed is not None:
        return  # The hints count axes in the shape as it is without these options.
    equal = [(i, j) for i, j in combinations(range(len(shape)), 2) if shape[i] == shape[j] > 1]
    if equal:
        i, j = min(equal, key=lambda pair: pair[1] - pair[0])
        yield f"if the rows are axis {i} of {shape} and the columns axis {j}, give --axes {i},{j}"
    if layout.column_major:
        return  # --packed would undo the transposition, and see another shape
    # A matrix of two axes may hold its triangles in the columns, as MATLAB's users save them.
    places = [(shape[-1], "")] + [(shape[0], "--axes 1,0 ")] * (len(shape) == 2)
    for length, axes in places:
        order = isqrt(2 * length)
        if order > 1 and order * (order + 1) == 2 * length:
            yield (
                f"if each {'column' if axes else 'row'} of {length:,} is one triangle of a "
                f"{order}×{order} matrix, give {axes}--packed ORDER"
            )
            return
