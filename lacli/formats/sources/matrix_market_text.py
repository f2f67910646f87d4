"""The lines of a Matrix Market file as a table of numbers. Every refusal names its line.

SciPy's `mmread` is given only plain numbers: it reads 2,5 as 2 and 1D+02 as 1, refuses +1, and
fills a short triangle with zeros.
"""

import re
from collections.abc import Callable, Iterator
from io import BytesIO, TextIOWrapper
from itertools import islice
from typing import IO

import numpy as np

from lacli.arrays import Array
from lacli.errors import InputError
from lacli.silence import warnings_ignored

#: What a line holds after the row and the column, if it has those.
_VALUES = {
    **dict.fromkeys(["real", "double", "integer", "unsigned-integer"], ("value",)),
    "complex": ("real part", "imaginary part"),
    "pattern": (),
}
_BANNER_WORDS = (
    ("matrix",),
    ("coordinate", "array"),
    tuple(_VALUES),
    ("general", "symmetric", "hermitian", "skew-symmetric"),
)
_BLOCK_CHARACTERS = 1 << 22
_PLAIN_NUMBER = rb"-?[0-9]++\.?+[0-9]*+(?:[eE][-+]?[0-9]++)?+"


class Text:
    def __init__(self, label: str, opener: Callable[[], IO[bytes]]) -> None:
        self.label, self._opener = label, opener
        with self._open() as file:
            lines = enumerate(file, 1)
            number, line = next((number, line) for number, line in lines if line.strip())
            self.layout, self.field, self.symmetry = self._banner(number, line)
            #: The number of the line with the sizes.
            self.size_line, line = next(_with_content(lines), (0, ""))
        if not self.size_line:
            raise InputError(f"{label} is truncated before its sizes; write or copy it again")
        self.rows, self.columns, self.count = self._sizes(line)
        self._names = ("row", "column") * (self.layout == "coordinate") + _VALUES[self.field]

    def fault(self, line: int, words: str) -> InputError:
        return InputError(f"{self.label}, line {line}: {words}")

    def line_of(self, entry: int) -> int:
        """The number of the line that holds a row of the table."""
        with self._open() as file:
            lines = islice(enumerate(file, 1), self.size_line, None)
            return next(islice(_with_content(lines), entry, None))[0]

    def table(self, counts: tuple[int, ...]) -> Array:
        """A row for each entry. Their number is one of `counts`, of which the first is usual."""
        table, filled = np.empty((max(counts), len(self._names))), 0
        with self._open() as file:
            last = len(list(islice(file, self.size_line)))
            while text := file.read(_BLOCK_CHARACTERS) + file.readline():
                if (block := self._parsed(text)) is None:
                    raise self._first_fault(text, last + 1)
                table[filled : filled + len(block)] = block[: max(0, len(table) - filled)]
                filled += len(block)
                last += text.count("\n") + (not text.endswith("\n"))
        if filled < counts[0]:
            raise InputError(
                f"{self.label} is truncated: it ends at line {last} after {filled:,} entries, and "
                f"line {self.size_line} calls for {counts[0]:,}; write or copy it again"
            )
        if filled not in counts:
            raise self.fault(
                self.line_of(counts[0]),
                f"the entries go on, to {filled:,}, and line {self.size_line} calls for "
                f"{counts[0]:,}; correct the sizes there",
            )
        return table[:filled]

    def _open(self) -> IO[str]:
        return TextIOWrapper(self._opener(), encoding="utf-8-sig", errors="replace")

    def _banner(self, number: int, line: str) -> list[str]:
        words = line.lower().split()[1:5]
        for word, known in zip([*words, "", "", "", ""], _BANNER_WORDS, strict=False):
            if word not in known:
                found = repr(word[:40]) if word else "nothing"
                raise self.fault(number, f"the banner has {found} in place of {' or '.join(known)}")
        if words[1:3] == ["array", "pattern"]:
            raise self.fault(number, "an array cannot be a pattern; write coordinate or real")
        return words[1:]

    def _sizes(self, line: str) -> tuple[int, int, int]:
        names = ["rows", "columns", "entries"][: 2 + (self.layout == "coordinate")]
        words = line.partition("%")[0].split()
        numbers = [word.removeprefix("+") for word in words]
        if len(words) != len(names) or not all(n.isdecimal() and len(n) < 20 for n in numbers):
            raise self.fault(
                self.size_line,
                f"{_quoted(line)} should be the numbers of {', '.join(names)}, between spaces; "
                "a comment begins with %",
            )
        rows, columns, *count = map(int, numbers)
        if self.symmetry != "general" and rows != columns:
            raise self.fault(
                self.size_line,
                f"a {rows}×{columns} matrix cannot be {self.symmetry}; write general in the banner",
            )
        return rows, columns, count[0] if count else rows * columns

    def _parsed(self, text: str) -> Array | None:
        """None unless each line that is no comment holds the numbers of one entry."""
        width = len(self._names)
        if len(text) >= _BLOCK_CHARACTERS and (plain := _plain_numbers(text, width)) is not None:
            return plain
        lines = text.replace("D", "e").replace("d", "e").split("\n")  # Fortran's exponents.
        try:
            with warnings_ignored():  # Of lines that are all comments.
                block = np.loadtxt(lines, comments="%", ndmin=2)
        except ValueError:
            return None
        return block.reshape(-1, width) if not block.size or block.shape[1] == width else None

    def _first_fault(self, text: str, first: int) -> InputError:
        lines = text.split("\n")
        while len(lines) > 1:
            half = len(lines) // 2
            if self._parsed("\n".join(lines[:half])) is None:
                lines = lines[:half]
            else:
                lines, first = lines[half:], first + half
        form = f"its {', '.join(self._names)}, with spaces between numbers"
        if self.layout == "array":
            each = "one number" if len(self._names) == 1 else "a real and an imaginary part"
            form = f"the matrix column by column, on each line {each}"
        return self.fault(
            first,
            f"{_quoted(lines[0])} is not one entry of a {self.field} {self.layout} file; "
            f"write {form} such as 2 or -1.5e3",
        )


def _plain_numbers(text: str, width: int) -> Array | None:
    """Lines in the usual spelling, through SciPy's parser, which is the fastest; else None."""
    data = text.encode()
    if not re.fullmatch(rb"(?:%b\n)++" % b" ".join([_PLAIN_NUMBER] * width), data):
        return None
    from scipy.io import mmread

    header = b"%%%%MatrixMarket matrix array real general\n%d 1\n" % (data.count(b"\n") * width)
    column: Array = mmread(BytesIO(header + data.replace(b" ", b"\n")))
    return column.reshape(-1, width)


def _with_content(lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in lines if line.partition("%")[0].strip())


def _quoted(line: str) -> str:
    line = line.strip()
    return repr(line if len(line) <= 60 else f"{line[:60]}...")
