"""Numbers that are names: a header such as 0,1,2 or 400,410,420, and a column that counts rows."""

import re
from collections.abc import Sequence
from decimal import Decimal
from enum import Enum

import numpy as np

from lacli.arrays import Array
from lacli.formats.sources.text.cells import is_number, rough_value

_YEARS = range(1900, 2101)
#: Shares of the cells below that have more decimals than any above.
_MOSTLY, _HALF, _PARTLY = 0.9, 0.5, 0.3
#: So many numbers seldom rise or fall by chance.
_LONG = 6


class FirstRow(Enum):
    """What a first row of numbers is."""

    HEADER = "header"
    #: It is refused.
    EITHER = "either"
    #: It is read as data, with a warning.
    ODD = "odd"
    DATA = "data"


def is_whole(cell: str) -> bool:
    return cell.isascii() and cell.removeprefix("-").isdecimal()


def is_padded(cell: str) -> bool:
    return bool(re.fullmatch(r"0[0-9]+", cell))


def counts(cells: Sequence[str], starts: Sequence[int] = (0, 1)) -> bool:
    return any(all(c == str(n) for n, c in enumerate(cells, start)) for start in starts)


def are_identifiers(cells: Sequence[str]) -> bool:
    """Whether they are whole numbers that all differ, as those of sensors or nodes do."""
    return all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)


def are_mostly_fractions(cells: Sequence[str]) -> bool:
    return _share_of_fractions(cells) >= _MOSTLY


@np.errstate(all="ignore")
def judge_first_row(
    top: Sequence[str],
    below: Sequence[Sequence[str]],
    side: Sequence[str] | None,
    is_whole_file: bool,
) -> FirstRow:
    """`side` is the first column, if the cell above that is empty."""
    if not top or not all(map(is_number, top)):
        return FirstRow.DATA
    if side is not None and (verdict := _beside_empty_corner(top, below, side)):
        return verdict
    if not (_is_monotonic(_values(top)) or all(map(str.isdecimal, top)) or is_whole_file):
        return FirstRow.DATA
    return _Comparison(top, below, len(below) if is_whole_file else None).verdict()


def _beside_empty_corner(
    top: Sequence[str], below: Sequence[Sequence[str]], side: Sequence[str]
) -> FirstRow | None:
    """pandas, R and spreadsheets leave the cell empty where header and labels meet."""
    n, is_monotonic, are_names = len(top), _is_monotonic(_values(top)), are_identifiers(top)
    if not any(map(is_number, side)):
        return FirstRow.HEADER if is_monotonic or are_names else FirstRow.EITHER
    if counts(top, [0]) and (n > 1 or counts(side, [0])):
        return FirstRow.HEADER
    if n == 1:
        return FirstRow.EITHER if len(side) > 2 and counts(side) else None
    if counts(side) and (counts(top) or (are_names and len(side) > 2)):
        return FirstRow.HEADER
    if list(side) == list(top):  # Or it is a symmetric matrix that lacks its first entry.
        is_apart = are_names and are_mostly_fractions([cell for row in below for cell in row])
        return FirstRow.HEADER if is_apart else FirstRow.EITHER
    is_indexed = len(side) > 1 and counts(side)
    return FirstRow.EITHER if are_names or is_indexed or (is_monotonic and n > 2) else None


class _Comparison:
    """Of a first row with those below it, of which there are `rows` if that is known.

    The small matrices that people type, such as 0,1 over 1,0 or 1,2,3 over 4,5,6, pass as data.
    """

    def __init__(self, top: Sequence[str], below: Sequence[Sequence[str]], rows: int | None):
        self._top, self._rows, self._n = top, rows, len(top)
        self._values, self._below = _values(top), np.array([_values(row) for row in below])
        self._is_square, self._is_monotonic = rows == self._n - 1, _is_monotonic(self._values)
        if all(map(is_whole, top)):
            self._finer = _share_of_fractions([cell for row in below for cell in row])
        elif self._is_monotonic:
            most = max(map(_decimals, self._values.tolist()))
            self._finer = float(
                np.mean([_decimals(x) > most for x in self._below.ravel().tolist()])
            )
        else:
            self._finer = 0
        low, high = np.fmin.reduce(self._below), np.fmax.reduce(self._below)
        gap = np.fmax(low - self._values, self._values - high)
        #: How far each number lies outside its column, in widths of that column's range.
        self._distance = np.where(high > low, gap / (high - low), 0)
        #: The columns that begin with an extreme, as a trend would.
        self._trends = (self._below[0] == low) | (self._below[0] == high)

    def verdict(self) -> FirstRow:
        if np.array_equal(self._below[0], self._values + self._n):
            return FirstRow.DATA  # It counts on.
        if self._is_scale() or self._is_identifiers():
            return FirstRow.EITHER
        return FirstRow.ODD if self._is_odd() else FirstRow.DATA

    def _is_scale(self) -> bool:
        """Whether it rises or falls as indices, years or wavelengths do, and the data do not."""
        n, values, finer, is_square = self._n, self._values, self._finer, self._is_square
        following, steps = self._below[0], np.diff(values)
        if counts(self._top, [0]):  # As pandas names the columns that have no names.
            if n <= 2:
                is_tall = n == 2 <= len(self._below)
                return not (is_square and n == 2) and (finer >= _MOSTLY or is_tall)
            return finer >= _MOSTLY or not is_square
        if n == 1 or not self._is_monotonic:
            return False
        are_whole = all(map(is_whole, self._top))
        if are_whole and np.isin(values, _YEARS).all() and not np.isin(following, _YEARS).all():
            return True
        if not are_whole and steps[0] < 0 and np.abs(values).max() <= 1:
            return False  # As a matrix of correlations begins.
        if finer >= _MOSTLY and not (is_square and n <= 3):
            return n > 2 or (are_whole and abs(steps[0]) == 1 and values.max() > 1)
        if n == 2 or is_square:
            return False
        if not np.allclose(steps, steps[0]):
            return self._alone_is_monotonic() and self._share_outside() >= _HALF
        if np.allclose(np.diff(following), steps):
            return False
        is_typed = self._rows is not None and self._rows < 10 and np.abs(values).max() < 10
        return finer >= _PARTLY or self._rows == n or not is_typed

    def _is_identifiers(self) -> bool:
        """Whether it is like 17,4,23 over fractions, and unlike their sizes or a row too many."""
        if self._n < 3 or self._is_square or not are_identifiers(self._top):
            return False
        return self._finer >= _MOSTLY and (self._rows == self._n or self._share_outside() > 0)

    def _is_odd(self) -> bool:
        n, values, below = self._n, self._values, self._below
        are_names = are_identifiers(self._top)
        if n < 3:
            is_size = self._rows is not None and values.tolist() == [self._rows, n][:n]
            are_far = (self._distance > 5) & (values >= 10)
            if self._finer >= _MOSTLY and len(below) > 3 - n:
                return bool(is_size or (are_names and are_far.any()) or (n == 2 and are_far.all()))
            return n == 2 < len(below) and bool(are_far.all())
        if self._is_square:
            return are_names and self._finer >= _MOSTLY
        if self._rows == n and len(set(self._top)) == n and _is_symmetric(below):
            return True
        if are_names and (self._finer >= _HALF or self._alone_is_monotonic()):
            return True
        if are_names or self._is_monotonic:
            return self._lies_apart()
        # Such as the classes of the columns. A first row of zeros and ones is too common.
        are_classes = all(map(str.isdecimal, self._top)) and values.min() < values.max() > 1
        return bool(are_classes) and len(below) > 2 and self._finer >= _MOSTLY

    def _alone_is_monotonic(self) -> bool:
        return self._n >= _LONG and self._is_monotonic and not any(map(_is_monotonic, self._below))

    def _lies_apart(self) -> bool:
        """Whether each number is outside its column, and neither chance nor a trend explains it."""
        is_unlikely = (self._distance > 0).all() and (2 / (len(self._below) + 1)) ** self._n < 0.002
        return self._share_outside() == 1 or bool(is_unlikely and self._trends.mean() < _HALF)

    def _share_outside(self) -> float:
        """Of the numbers, those far outside their columns, if these are long enough to tell."""
        return float(np.mean(self._distance > 2)) if len(self._below) > 2 else 0


def _values(cells: Sequence[str]) -> Array:
    return np.array([rough_value(cell) for cell in cells])


def _is_monotonic(values: Array) -> bool:
    return bool((np.diff(values) > 0).all() or (np.diff(values) < 0).all())


def _is_symmetric(matrix: Array) -> bool:
    """A diagonal one does not count: it is the damping under a least-squares problem."""
    return bool(np.triu(matrix, 1).any()) and np.allclose(matrix, matrix.T, rtol=1e-9, atol=0)


def _share_of_fractions(cells: Sequence[str]) -> float:
    """Of the numbers, those that are not written as whole ones."""
    numbers = [cell for cell in cells if is_number(cell)]
    return sum(not is_whole(cell) for cell in numbers) / max(1, len(numbers))


def _decimals(value: float) -> int:
    exponent = Decimal(repr(value)).normalize().as_tuple().exponent
    return max(0, -exponent) if isinstance(exponent, int) else 0
