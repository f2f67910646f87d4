"""The ends of a long array, as a table that fits a terminal."""

from math import prod

import numpy as np

from lacli.arrays import Array
from lacli.formats.as_text import GAP, Shown, Table, as_numbers

#: An array of up to this many lines, with the headings of its matrices, is shown whole.
_MOST_LINES = 30
#: How many lines, or rows of a matrix, stay at each end of a longer one.
_END_LINES = 5


class Excerpt:
    """Keeps, of the values that pass by, those that it will show."""

    def __init__(self, shown: Shown, terminal_width: int) -> None:
        self.shown, self._room = shown, terminal_width
        self._numbers = _lines_to_show(shown)
        # A cell takes three characters at the least.
        self._columns = _ends(shown.width, max(2, terminal_width // 3))
        numbers, columns = (np.array(x, np.int64) for x in (self._numbers, self._columns))
        self._wanted = (numbers[:, None] * shown.width + columns).ravel()
        self._values = np.zeros(self._wanted.size, shown.dtype)
        self._seen = 0
        #: Whether `text` has left anything out.
        self.is_cut = False

    def add(self, values: Array) -> None:
        """Takes the next values of the array."""
        start, stop = np.searchsorted(self._wanted, [self._seen, self._seen + values.size])
        self._values[start:stop] = values.reshape(-1)[self._wanted[start:stop] - self._seen]
        self._seen += values.size

    def text(self) -> str:
        table = Table(self.shown)
        if not self._values.size:
            return table.head()
        cells = table.cells(as_numbers(self._values.reshape(len(self._numbers), -1)))
        widest = max(len(x) for row in (table.column_names(self._columns), *cells) for x in row)
        room = self._room - max(len(table.row_label(number)) for number in self._numbers)
        if self.shown.width * (widest + 2) > room:
            room -= len(GAP) + 2
        kept = _ends(len(self._columns), max(2, room // (widest + 2)))
        self.is_cut = len(self._numbers) * len(kept) < prod(self.shown.shape)
        columns, cells = [self._columns[k] for k in kept], [[x[k] for k in kept] for x in cells]
        return table.head() + table.aligned(self._numbers, columns, cells)


def _lines_to_show(shown: Shown) -> list[int]:
    if not shown.lines:
        return []
    count, rows = (prod(shown.shape[:-2]), shown.shape[-2]) if shown.shape[2:] else (1, shown.lines)
    if count * (rows + 2) <= _MOST_LINES + 2:
        return list(range(shown.lines))
    # A gap takes a line too, so it has to save more than one.
    kept = _ends(rows, 2 * _END_LINES) if rows > 2 * _END_LINES + 1 else list(range(rows))
    matrices = _ends(count, max(2, 4 * _END_LINES // (len(kept) + 2)))
    return [matrix * rows + row for matrix in matrices for row in kept]


def _ends(length: int, most: int) -> list[int]:
    """Up to `most` of the places along an axis, from both of its ends."""
    if length <= most:
        return list(range(length))
    return [*range(most - most // 2), *range(length - most // 2, length)]
