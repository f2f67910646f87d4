"""Numbers that are names: a header such as 0,1,2 or 400,410,420, and a column that counts rows."""

import re
from collections.abc import Sequence

import numpy as np

from lacli.arrays import Array
from lacli.formats.sources.text.cells import is_number, rough_value

_YEARS = range(1900, 2101)
#: Shares of the cells below that have more decimals than any above.
_MOSTLY, _PARTLY = 0.9, 0.3


def is_whole(cell: str) -> bool:
    return bool(re.fullmatch(r"-?[0-9]+", cell))


def is_padded(cell: str) -> bool:
    return bool(re.fullmatch(r"0[0-9]+", cell))


def counts(cells: Sequence[str], starts: Sequence[int] = (0, 1)) -> bool:
    return any(all(c == str(n) for n, c in enumerate(cells, start)) for start in starts)


@np.errstate(all="ignore")
def is_header(
    top: Sequence[str],
    below: Sequence[Sequence[str]],
    side: Sequence[str] | None,
    is_whole_file: bool,
) -> bool | None:
    """Whether a row of numbers names the columns `below`. None if it may.

    `side` is the first column, if the cell above that is empty.
    """
    if not top or not all(map(is_number, top)):
        return False
    n, values = len(top), np.array([rough_value(cell) for cell in top])
    is_monotonic = bool((np.diff(values) > 0).all() or (np.diff(values) < 0).all())
    if side is not None:
        is_pandas = counts(top, [0]) and (n > 1 or counts(side, [0]))
        if is_pandas or (n > 1 and (list(side) == list(top) or (counts(top) and counts(side)))):
            return True
        if is_monotonic and not any(map(is_number, side)):
            return True
        if is_monotonic and (n > 2 or (n == 2 and all(map(str.isdecimal, top)))):
            return None
    rows = len(below) if is_whole_file else None
    return None if is_monotonic and _stands_apart(top, values, below, rows) else False


def _stands_apart(
    top: Sequence[str], values: Array, below: Sequence[Sequence[str]], rows: int | None
) -> bool:
    """Whether a rising or falling row is unlike those below it, of which there are `rows`.

    The small matrices that people type, such as 0,1 over 1,0 or 1,2,3 over 4,5,6, are not.
    """
    n, steps = len(top), np.diff(values)
    following = np.array([rough_value(cell) for cell in below[0]])
    is_square, most = rows == n - 1, max(map(_decimals, top))
    finer = np.mean([_decimals(cell) > most for row in below for cell in row])
    if np.array_equal(following, values + n):
        return False  # It counts on.
    if counts(top, [0]):  # As pandas names the columns that have no names.
        if n <= 2:
            return not (is_square and n == 2) and bool(finer >= _MOSTLY or n == 2 <= len(below))
        return bool(finer >= _MOSTLY) or not is_square
    if n == 1:
        return False
    are_whole = all(map(is_whole, top))
    if are_whole and np.isin(values, _YEARS).all() and not np.isin(following, _YEARS).all():
        return True
    if finer >= _MOSTLY and not (is_square and n <= 3):
        return n > 2 or (are_whole and abs(steps[0]) == 1)
    if n == 2 or is_square or not np.allclose(steps, steps[0]):
        return False
    if np.allclose(np.diff(following), steps):
        return False
    is_typed = rows is not None and rows < 10 and np.abs(values).max() < 10
    return bool(finer >= _PARTLY) or rows == n or not is_typed


def _decimals(cell: str) -> int:
    fraction = re.search(r"[.,](\d*)", cell)
    return len(fraction[1]) if fraction else 0
