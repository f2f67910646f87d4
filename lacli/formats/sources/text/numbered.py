"""Numbers that are names: a header such as 0,1,2 or 400,410,420, and a column that counts rows."""

import re
from collections.abc import Sequence

import numpy as np

from lacli.formats.sources.text.cells import is_number, rough_value

_YEARS = range(1900, 2101)


def is_whole(cell: str) -> bool:
    return bool(re.fullmatch(r"-?[0-9]+", cell))


def is_padded(cell: str) -> bool:
    return bool(re.fullmatch(r"0[0-9]+", cell))


def counts(cells: Sequence[str], starts: Sequence[int] = (0, 1)) -> bool:
    return any(all(c == str(n) for n, c in enumerate(cells, start)) for start in starts)


def is_header(
    top: Sequence[str],
    below: Sequence[Sequence[str]],
    side: Sequence[str] | None,
    is_whole_file: bool,
) -> bool | None:
    """Whether a row of numbers names the columns `below`. None if it may.

    `side` is the first column, if the cell above that is empty. Small square matrices that people
    type, such as 0,1 over 1,0 or 1,2,3 over 4,5,6, have to be data.
    """
    if not top or not all(map(is_number, top)):
        return False
    n, steps = len(top), np.diff([rough_value(cell) for cell in top])
    is_monotonic = bool((steps > 0).all() or (steps < 0).all())
    if side is not None:
        is_pandas = counts(top, [0]) and (n > 1 or counts(side, [0]))
        if is_pandas or (n > 1 and (list(side) == list(top) or (counts(top) and counts(side)))):
            return True
        if not any(map(is_number, side)) and is_monotonic:
            return True
        if is_monotonic and (n > 2 or (n == 2 and all(map(str.isdecimal, top)))):
            return None
    is_square = is_whole_file and len(below) + 1 == n
    most = max(map(_decimals, top))
    finer = np.mean([_decimals(cell) > most for row in below for cell in row]) >= 0.9
    if counts(top, [0]):
        # As pandas names columns that have no names.
        is_doubtful = (finer, finer or len(below) > 1, finer or not is_square)[min(n, 3) - 1]
        return None if is_doubtful and not (is_square and n == 2) else False
    if n == 1 or not is_monotonic:
        return False
    is_years = all(is_whole(cell) and rough_value(cell) in _YEARS for cell in top)
    if is_years and not all(rough_value(cell) in _YEARS for cell in below[0]):
        return None
    if is_square and n <= 3:
        return False
    is_even = np.allclose(steps, steps[0])
    if finer and (n > 2 or (all(map(is_whole, top)) and abs(steps[0]) == 1)):
        return None
    is_scale = is_even and (n > 3 or (n == 3 and rough_value(top[0]) >= 100))
    next_steps = np.diff([rough_value(cell) for cell in below[0]])
    return (
        None if is_scale and not is_square and not np.allclose(next_steps, next_steps[0]) else False
    )


def _decimals(cell: str) -> int:
    fraction = re.search(r"[.,](\d*)", cell)
    return len(fraction[1]) if fraction else 0
