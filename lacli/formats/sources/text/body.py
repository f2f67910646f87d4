"""The rows of data, block by block, as numbers.

The plain way decides what a block means, and words every refusal. PyArrow is only a faster way to
the same numbers: it gives up a block in which anything is unusual.
"""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np

from lacli.arrays import Array
from lacli.errors import InputError
from lacli.formats.arrow import from_text, to_matrix
from lacli.formats.sources.table import column_words
from lacli.formats.sources.text.cells import Kind, Notation, Unreadable, bare, kind_of
from lacli.formats.sources.text.outline import Outline
from lacli.formats.sources.text.rows import BLANKS, Row, fault, quoted, rows
from lacli.formats.sources.text.separators import check_points

#: With more columns, PyArrow spends longer on setting each up than on its few cells in a block.
_WIDEST_FOR_ARROW = 2000
_NULLS = ["", "NA", "N/A", "#N/A"]
_TRUTHS = {"true": "1", "false": "0"}
_NEWLINE, _SPACE = b"\n "


class Block(NamedTuple):
    values: Array
    #: A pyarrow.Array of text for each carried column.
    carried: list[Any]
    lines: int


class Body:
    def __init__(
        self,
        label: str,
        outline: Outline,
        notation: Notation,
        columns: Sequence[int],
        carried: Sequence[int],
        marks_are_labels: bool,
    ) -> None:
        self._label, self._outline, self.notation = label, outline, notation
        self._columns, self._carried = list(columns), list(carried)
        self._marks_are_labels = marks_are_labels
        self.warnings: list[str] = []
        data = set(outline.data)
        #: The places of the columns that are read only because they are named, such as a mask.
        self._of_words = [place for place, column in enumerate(columns) if column not in data]
        read = {*columns, *carried}
        self._used = max(outline.used, max(read, default=0) + 1)
        self._margin = [column for column in outline.margin if column not in read]

    def settle(self, rows: Sequence[Row]) -> None:
        """Learns the notation from the first rows that show it."""
        if self.notation.decimal:
            return
        cells = (row.cells[c] for row in rows for c in self._columns if c < len(row.cells))
        self.notation = self.notation.settled(cells, self._outline.delimiter)
        if self.notation == Notation("."):
            self.warnings += check_points(self._label, rows, self._columns, self._outline.delimiter)

    def read(self, texts: Iterator[str], threads: int, take: Callable[[Block], None]) -> None:
        """`texts` begin at the first row of data. With no `threads`, all go the plain way."""
        outline, line = self._outline, self._outline.start
        by_arrow = threads and outline.width <= _WIDEST_FOR_ARROW and outline.delimiter.isascii()
        with ThreadPoolExecutor(threads or 1) as pool:
            pairs = self._ahead(texts, pool, threads) if by_arrow else zip(texts, repeat(None))
            for text, block in pairs:
                take(block := block or self._plainly(text, line))
                line += block.lines

    def _ahead(
        self, texts: Iterator[str], pool: ThreadPoolExecutor, threads: int
    ) -> Iterator[tuple[str, Block | None]]:
        pending: deque[tuple[str, Future[Block | None]]] = deque()
        failure = None
        try:
            for text in texts:
                pending.append((text, pool.submit(self._by_arrow, text, self.notation)))
                if len(pending) > 2 * threads:
                    earlier, future = pending.popleft()
                    yield earlier, future.result()
        except InputError as error:  # A fault in an earlier block is reported first.
            failure = error
        for text, future in pending:
            yield text, future.result()
        if failure:
            raise failure

    def _plainly(self, text: str, first_line: int) -> Block:
        outline, kept = self._outline, []
        width, is_padded = outline.width, bool(self._margin) or self._used < outline.width
        names = outline.header.cells if outline.header else []
        header = names if any(kind_of(name) is Kind.TEXT for name in names) else None
        failure = None
        try:
            for row in rows(self._label, text, first_line, outline.delimiter):
                if row.is_comment and not self._is_data(row):
                    continue
                if row.cells == header:
                    continue  # Files that were joined end to end.
                if is_padded or len(row.cells) != width:
                    self._check_padding(row)
                kept.append(row)
        except InputError as error:
            failure = error
        values = self._values(kept)
        if failure:
            raise failure
        carried = [from_text([row.cells[column] for row in kept]) for column in self._carried]
        return Block(values, carried, text.count("\n"))

    def _is_data(self, comment: Row) -> bool:
        if 0 in self._columns or not comment.may_be_labelled or len(comment.cells) < self._used:
            return False
        if not self._marks_are_labels:
            raise fault(
                self._label,
                comment.line,
                f"{quoted(comment.cells[0])} could be a label, or begin a comment; give "
                "--row-labels 1 if it is a label, or else put a space after its first character",
            )
        return True

    def _check_padding(self, row: Row) -> None:
        if len(row.cells) < self._used or any(map(bare, row.cells[self._used :])):
            raise self._outline.ragged(row)
        for column in self._margin:
            if bare(row.cells[column]):
                raise fault(
                    self._label,
                    row.line,
                    f"{quoted(row.cells[column])} stands in column {column + 1}, which is empty in "
                    f"the rows above; give --row-labels {column + 1} if it is a label, or "
                    f"--row-labels {column} if that column is data",
                )

    def _values(self, kept: Sequence[Row]) -> Array:
        columns = self._columns
        if columns and columns == list(range(columns[0], columns[-1] + 1)):
            span = slice(columns[0], columns[-1] + 1)
            cells = list(chain.from_iterable(row.cells[span] for row in kept))
        else:
            cells = [row.cells[column] for row in kept for column in columns]
        for place in self._of_words:
            words = cells[place :: len(columns)]
            cells[place :: len(columns)] = [_TRUTHS.get(bare(x).lower(), x) for x in words]
        self.settle(kept)
        try:
            return self.notation.values(cells).reshape(len(kept), len(columns))
        except Unreadable as error:
            place, position = divmod(error.place, len(columns))
            column = columns[position]
            way_out = "correct it, or name the columns that hold the data with --columns"
            if column == 0 < self._outline.used - 1:
                way_out = "correct it, or give --row-labels 1 if that column holds labels"
            raise fault(
                self._label,
                kept[place].line,
                f"{quoted(cells[error.place])} in {column_words(self._outline.names, column)} "
                f"{error.cause or f'is not a number; {way_out}'}",
            ) from None

    def _by_arrow(self, text: str, notation: Notation) -> Block | None:
        """Runs on several threads at once."""
        import pyarrow as pa
        from pyarrow import csv

        outline = self._outline
        if (data := _prepared(text, outline.delimiter)) is None:
            return None
        empty = [*self._margin, *range(self._used, outline.width)]
        # Until a cell has shown which mark is decimal, each that has one goes the plain way.
        decimal = notation.decimal or "\x01"
        if notation.decimal is None and decimal in text:
            return None
        names = [str(column) for column in range(outline.width)]

        def read(types: dict[int, Any]) -> dict[int, Any]:
            by_name = {names[column]: kind for column, kind in types.items()}
            table = csv.read_csv(
                pa.BufferReader(data),
                csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
                csv.ParseOptions(delimiter=outline.delimiter, newlines_in_values=True),
                csv.ConvertOptions(
                    column_types=by_name,
                    include_columns=list(by_name),
                    null_values=_NULLS,
                    decimal_point=decimal,
                    check_utf8=False,
                ),
            )
            return {c: table.column(names[c]).chunk(0) for c in types} if table.num_rows else {}

        as_text = dict.fromkeys([*self._carried, *empty], pa.string())
        try:
            numbers = read(as_text | dict.fromkeys(self._columns, pa.float64()))
            texts = read(as_text) if as_text.keys() & self._columns else numbers
        except pa.ArrowInvalid:
            return None
        if not numbers or not self._columns:
            return None
        columns = [numbers[column] for column in self._columns]
        values = to_matrix(columns)
        ends = np.frombuffer(data, np.uint8) == _NEWLINE
        lines = int(np.count_nonzero(ends))
        if len(values) < lines and len(values) < np.count_nonzero(ends[1:] > ends[:-1]):
            return None  # It has fewer rows than lines that hold something: a cell spans lines.
        if all(column.null_count for column in columns) and np.isnan(values).all(axis=1).any():
            return None  # It may be an empty row.
        if any(_holds_text(texts[column]) for column in empty):
            return None
        return Block(values, [texts[column] for column in self._carried], lines)


def _holds_text(cells: Any) -> bool:
    offsets = np.frombuffer(cells.buffers()[1], np.int32)
    return bool(offsets[cells.offset + len(cells)] > offsets[cells.offset])


def _prepared(text: str, delimiter: str) -> bytes | None:
    """The bytes for PyArrow, unless it would cut them otherwise than `rows` does."""
    marks = [mark for mark in "#%/`" if mark in text]
    if marks and re.search(r"\n[^\S\n]*+(?:[#%`]|//)", "\n" + text):
        return None
    if text.startswith("\ufeff"):
        return None
    if '"' in text:
        # Only in the last line can an open quote go unnoticed in the count of rows.
        last = text.rstrip("\n").rpartition("\n")[2]
        cell = rf'(?:"(?:[^"]|"")*+"|[^"{re.escape(delimiter)}]*+)'
        if not re.fullmatch(rf"{cell}(?:{re.escape(delimiter)}{cell})*+", last):
            return None
    data = text.encode()
    if delimiter != BLANKS:
        return data
    if not text.isascii() or {"#", "%"} & {*marks} or " + " in text or " - " in text:
        return None
    codes = np.frombuffer(data.replace(b"\t", b" "), np.uint8)
    if np.count_nonzero(codes < _SPACE) > np.count_nonzero(codes == _NEWLINE):
        return None
    # One space between cells, and none before the first or after the last.
    kept = codes != _SPACE
    kept[1:] |= codes[:-1] > _SPACE
    squeezed = codes[kept].tobytes().replace(b" \n", b"\n")
    return None if '"' in text and squeezed != data else squeezed
