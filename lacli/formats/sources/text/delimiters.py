"""Which character stands between the cells."""

import re
from collections.abc import Sequence

from lacli.formats.sources.text.cells import is_number
from lacli.formats.sources.text.rows import BLANKS, split

#: The less often one occurs inside a cell, the earlier it is tried.
_DELIMITERS = ("\t", ";", "|", ",", BLANKS)
NAMES = {"\t": "tabs", ";": "semicolons", ",": "commas", BLANKS: "spaces"}
#: So many lines are looked at, and so much of each.
_LINES, _CHARACTERS = 40, 2000


def find_delimiter(lines: Sequence[str], decimal: str | None) -> str:
    """The first that cuts most lines cleanly into numbers; failing that, any line."""
    if hint := re.fullmatch(r"sep=(.)\s*", lines[0] if lines else ""):  # As Excel takes it.
        return hint[1]
    # Titles come first.
    lines = [line[:_CHARACTERS] for line in lines if re.search(r"(?i)\d|nan|inf", line)][-_LINES:]
    possible: list[tuple[int, int, str]] = []
    for delimiter in _DELIMITERS:
        if delimiter == decimal and not any('"' in line for line in lines):
            continue
        rows = [split(line, delimiter) for line in lines]
        numeric = [row for row in rows if len(row) > 1 and any(map(is_number, row))]
        clean = [row for row in numeric if not any(_is_uncut(cell, delimiter) for cell in row)]
        if 2 * len(clean) > len(lines):
            return delimiter
        if numeric:
            possible.append((-len(numeric), len(possible), delimiter))
    return min(possible)[2] if possible else BLANKS


def _is_uncut(cell: str, delimiter: str) -> bool:
    """Whether another delimiter would find numbers in it."""
    words = cell.split()
    # Between commas, "5 234" is more likely the middle of "1,5 234,5" than one number.
    if is_number(cell) and (delimiter != "," or len(words) == 1):
        return False
    pieces = re.split("[,;|\t]", cell.strip())
    in_pieces = len(pieces) > 1 and any(map(is_number, pieces))
    return in_pieces or (len(words) > 1 and all(map(is_number, words)))
