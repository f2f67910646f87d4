"""An array that is typed in place of a file: [[2,1],[1,2]], or MATLAB's [2 1; 1 2]."""

import ast
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from lacli.arrays import Array
from lacli.errors import InputError
from lacli.formats.sources.base import Entry, Source
from lacli.formats.sources.text.cells import Notation, Unreadable
from lacli.formats.sources.text.rows import BLANKS, blocks, quoted, split
from lacli.formats.storage.base import InMemory
from lacli.silence import warnings_ignored

_EXAMPLE = "write it like '[[2,1],[1,2]]', in quotes"
#: Python's parser takes about 500 times as much memory.
LONGEST_LITERAL = 1 << 20


class Literal(Source):
    format = "literal"

    def __init__(self, text: str, label: str | None = None, path: Path | None = None) -> None:
        text = text.strip()
        brief = " ".join(text[:100].split())
        super().__init__(label or (brief if len(text) <= 40 else f"{brief[:36]}..."), path)
        if len(text) > LONGEST_LITERAL:
            raise InputError(
                f"{self.label} is a literal of over {LONGEST_LITERAL:,} characters; "
                "save the array as CSV or NPY"
            )
        is_flat = re.fullmatch(r"\[[^][]*+\]", text)
        in_rows = is_flat and re.search(r";|[\w.]\s+[-+]?[\d.]", text)
        self._values = self._array(self._rows(text[1:-1]) if in_rows else self._lists(text))

    def scan(self) -> Iterator[Entry]:
        yield Entry("", self._values.shape, self._values.dtype.name, lambda: InMemory(self._values))

    def _rows(self, text: str) -> list[Any]:
        """MATLAB's. A single row is a vector, as it would be with commas."""
        lines = (line for line in re.split("[;\n]", text) if line.strip())
        rows = [list(map(self._number, self._entries(line))) for line in lines]
        return rows[0] if len(rows) == 1 and ";" not in text else rows

    def _entries(self, row: str) -> list[str]:
        parts = [split(part, BLANKS) for part in row.rstrip().removesuffix(",").split(",")]
        if not all(parts):
            raise InputError(f"{quoted(row)} in {self.label} lacks an entry; write nan for it")
        # Such as 1,5 2,5.
        if max(map(len, parts)) > 1 and re.search(r"\d,\d", row):
            raise InputError(
                f"{quoted(row)} in {self.label} has both commas and spaces between its entries; "
                "use one of them, with decimal points and no separators of thousands"
            )
        return [entry for part in parts for entry in part]

    def _lists(self, text: str) -> Any:
        text = re.sub(r"(?<=[\d.])i\b", "j", text.replace("−", "-"))
        try:
            with warnings_ignored():
                tree = ast.parse(text, mode="eval").body
            return self._nested(tree, text.encode().splitlines())
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError(
                f"{self.label} is neither a file nor an array with commas between its entries and "
                f"matching brackets; {_EXAMPLE}"
            ) from None

    def _nested(self, node: ast.expr, lines: list[bytes]) -> Any:
        """Nothing is evaluated: each entry is read as a cell of a table is."""
        if isinstance(node, ast.List | ast.Tuple):
            return [self._nested(entry, lines) for entry in node.elts]
        if node.lineno != node.end_lineno:
            raise SyntaxError
        cell = lines[node.lineno - 1][node.col_offset : node.end_col_offset].decode()
        if isinstance(node, ast.Constant) and isinstance(node.value, bool):
            return float(node.value)
        if isinstance(node, ast.Subscript):
            raise SyntaxError
        return self._number(cell)

    def _number(self, cell: str) -> complex:
        if re.match(r"0\d\d", cell):
            raise InputError(
                f"{quoted(cell)} in {self.label} looks like the end of a number; write it without "
                "separators of thousands"
            )
        try:
            if '"' not in cell:
                return Notation(".").values([cell]).item()  # type: ignore[no-any-return]
        except Unreadable:
            pass
        raise InputError(
            f"{quoted(cell)} in {self.label} is not a number; write entries such as 2, -1.5e3, "
            "1+2j or nan"
        )

    def _array(self, nested: Any) -> Array:
        try:
            return np.array(nested)
        except ValueError:
            raise InputError(
                f"the rows of {self.label} differ in length, or its brackets in depth; {_EXAMPLE}"
            ) from None


def from_stream(label: str, path: Path | None, stream: IO[bytes]) -> Source:
    """A literal in a file or a pipe, such as JSON."""
    return Literal("".join(islice(blocks(label, stream), 2)), label, path)
