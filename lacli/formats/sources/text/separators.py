"""Commas, spaces and points that may stand inside numbers, in every row alike.

One that cuts only some numbers makes a ragged row, which is refused as such.
"""

import re
from collections.abc import Sequence

from lacli.errors import InputError
from lacli.formats.sources.text.cells import bare, has_two_values
from lacli.formats.sources.text.numbered import is_whole
from lacli.formats.sources.text.outline import Outline
from lacli.formats.sources.text.rows import BLANKS, Row, fault, quoted

#: For a delimiter, what can only be the part of a number after it, and what may be.
_SURE_TAIL = {",": re.compile(r"0\d+(?:\.\d+)?"), BLANKS: re.compile(r"0\d\d(?:[.,]\d+)?")}
_LONG_TAIL = {
    ",": re.compile(r"\d{3}\.\d+|\d{3,}(?:[eE][-+]?\d+)?"),
    BLANKS: re.compile(r"\d{3}(?:[.,]\d+)?"),
}


def check_cuts(label: str, outline: Outline, columns: Sequence[int]) -> list[str]:
    """Refuses a delimiter that seems to cut numbers in two; warns of one that may."""
    delimiter = outline.delimiter
    if delimiter not in _SURE_TAIL or (outline.header and all(outline.names[: outline.used])):
        return []
    body = [row for row in outline.body if outline.fits(row)]

    def doubt(row: Row) -> InputError:
        word = "comma" if delimiter == "," else "space"
        otherwise = "else save the file with semicolons between the cells"
        if outline.width == 2:
            otherwise = "--delimiter semicolon if the file has one column"
        if outline.width == 2 and delimiter == ",":
            otherwise = "--decimal comma if it is decimal, or " + otherwise
        return fault(
            label,
            row.line,
            f"a {word} in {outline.quote(row)} may stand inside a number; give --delimiter {word} "
            f"if each stands between two cells, or {otherwise}",
        )

    for row in body:
        pairs = (row.cells[c - 1 : c + 1] for c in columns if 0 < c < len(row.cells))
        if any(is_whole(head) and _SURE_TAIL[delimiter].fullmatch(tail) for head, tail in pairs):
            raise doubt(row)
    cells = [row.cells[c].lstrip() for row in body for c in columns if c < len(row.cells)]
    heads, tails = cells[::2], cells[1::2]
    if len(columns) % 2 or len(tails) < 2 or not all(map(is_whole, heads)):
        return []
    if delimiter == "," and all(map(str.isdecimal, tails)):
        has_one_name = outline.width == 2 < len(body) and outline.has_title_of_one_cell
        if has_one_name or "-0" in heads:
            raise doubt(body[0])
        if outline.width == 2 < len(body) and all(tail.endswith("5") for tail in tails):
            return [str(doubt(body[0]))]
    # A column of ones is the intercept of a regression.
    are_short = set(heads) != {"1"} and 2 * sum(abs(int(x[:9])) < 100 for x in heads) > len(heads)
    if are_short and all(map(_LONG_TAIL[delimiter].fullmatch, tails)):
        return [str(doubt(body[0]))]
    return []


def check_points(
    label: str, rows: Sequence[Row], columns: Sequence[int], delimiter: str
) -> list[str]:
    """Of rows that are to be read with a decimal point, although no cell shows that.

    Thousands give 987 beside 1.234. Three fixed decimals would give 987.000, and the shortest
    digits never give 1.230.
    """
    doubts = []
    for column in columns:
        cells = [(row.line, bare(row.cells[column])) for row in rows if column < len(row.cells)]
        pointed = [(line, cell) for line, cell in cells if "." in cell]
        if not all(has_two_values(cell) for _, cell in pointed):
            return []
        digits = [len(cell.lstrip("-0")) for _, cell in cells if is_whole(cell)]
        if pointed and 0 < max(digits, default=0) <= 3:
            rounds = [(line, cell) for line, cell in pointed if cell.endswith("0")]
            if rounds or max(digits) > 1:
                doubts.append((not rounds, *(rounds or pointed)[0]))
    if not doubts:
        return []
    is_slight, line, cell = min(doubts)
    error = fault(
        label,
        line,
        f"{quoted(cell)} stands among whole numbers, and could be {cell.replace('.', '')}; give "
        "--decimal point if it is a fraction, or --decimal comma if it counts thousands"
        + ", with --delimiter comma if commas stand between the cells"
        * (delimiter == ","),
    )
    if not is_slight:
        raise error
    return [str(error)]
