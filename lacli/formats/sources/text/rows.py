"""Text as blocks of whole rows, and a block as rows of cells."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain
from typing import IO, NamedTuple

from lacli.errors import InputError
from lacli.formats.sources.text.cells import bare, is_number

#: As a delimiter: any run of spaces and tabs.
BLANKS = " "
BLOCK_CHARACTERS = 1 << 20
LONGEST_LINE = 32 << 20
#: How far a block grows to reach the end of a quoted cell of several lines.
_LONGEST_QUOTE = 1 << 20
#: The errors of a spreadsheet begin with # too, and are cells.
COMMENT = re.compile(r"\s*(?:#(?!N/A|[A-Z/0]+[!?])|%|//|```)")
#: MATLAB and Julia print 1 + 2i.
_SPACED_COMPLEX = re.compile(r"(?<=[\d.]) ([-+]) (?=[\d.][\d.eE+-]*+(?:i|j|im)\b)")

csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST_LINE))


class Row(NamedTuple):
    #: The number, from 1, of the line where it begins.
    line: int
    cells: list[str]
    is_comment: bool = False

    @property
    def may_be_labelled(self) -> bool:
        """Of a comment: whether it could be data with a label such as #12."""
        return bool(re.match(r"\s*[#%][^\s#%]", self.cells[0])) and any(
            map(is_number, self.cells[1:])
        )


def fault(label: str, line: int, words: str) -> InputError:
    return InputError(f"{label}, line {line}: {words}")


def quoted(text: str) -> str:
    text = text.strip()
    return repr(text if len(text) <= 40 else f"{text[:40]}...")


def blocks(label: str, stream: IO[bytes]) -> Iterator[str]:
    """Each ends with a newline, and outside quotes."""
    file = io.TextIOWrapper(stream, encoding="utf-8-sig")

    def line() -> str:
        text = file.readline(LONGEST_LINE)
        if len(text) == LONGEST_LINE and not text.endswith("\n"):
            raise InputError(
                f"{label} has a line of over {LONGEST_LINE:,} characters; "
                "save such large matrices as NPY or HDF5"
            )
        return text

    try:
        while text := file.read(BLOCK_CHARACTERS) + line():
            more, size, is_open = [], 0, '"' in text and text.count('"') % 2
            while is_open and size < _LONGEST_QUOTE and (following := line()):
                more.append(following)
                size, is_open = size + len(following), not following.count('"') % 2
            text += "".join(more)
            yield text if text.endswith("\n") else text.removesuffix("\x1a") + "\n"
    except UnicodeDecodeError:
        raise InputError(
            f"{label} is not text in UTF-8; save it in that encoding (in a spreadsheet, as "
            '"CSV UTF-8")'
        ) from None


def split(line: str, delimiter: str) -> list[str]:
    """The cells of one line."""
    if '"' in line:
        return next(_reader(iter([line]), delimiter))
    if delimiter != BLANKS:
        return line.split(delimiter)
    if " + " in line or " - " in line:
        line = _SPACED_COMPLEX.sub(r"\1", line)
    if "#" in line or "%" in line:
        line = re.sub(r"(?<=\d)\s+[#%](?:\s.*|$)", "", line)
    # A space that does not break stands between thousands.
    return line.split() if line.isascii() else list(filter(str.strip, re.split("[ \t]", line)))


def rows(label: str, text: str, first_line: int, delimiter: str) -> Iterator[Row]:
    """Of a block, without the empty ones."""
    lines = text.split("\n")[:-1]
    numbered = enumerate(lines, first_line)
    for number, line in numbered:
        if line[:1].isdigit() and '"' not in line:  # By far the commonest.
            yield Row(number, split(line, delimiter))
            continue
        if not line:
            continue
        if COMMENT.match(line):
            yield Row(number, split(line, delimiter), True)
            continue
        cells = split(line, delimiter)
        if '"' in line and split(f"{line}\n", delimiter)[-1].endswith("\n"):
            rest = chain([line], (following for _, following in numbered))
            try:
                cells = next(_reader((f"{each}\n" for each in rest), delimiter, strict=True))
            except csv.Error:
                words = "a cell begins with a quotation mark that is not closed; add the other"
                raise fault(label, number, words) from None
        # pandas writes "" for NaN in a single column.
        if any(map(bare, cells)) or line == '""':
            yield Row(number, cells)


def _reader(lines: Iterator[str], delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    if delimiter == BLANKS:
        lines = (line.replace("\t", " ").strip(" ") for line in lines)
        lines = (re.sub(r"(?<! ) +\n", "\n", line) for line in lines)
    return csv.reader(
        lines, delimiter=delimiter, skipinitialspace=delimiter == BLANKS, strict=strict
    )
