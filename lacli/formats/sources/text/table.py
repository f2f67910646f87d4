"""A text table as a source."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain, pairwise
from pathlib import Path
from typing import IO

import numpy as np

from lacli.arrays import Array
from lacli.errors import InputError
from lacli.formats.arrow import has_arrow
from lacli.formats.reading import Layout
from lacli.formats.sources.npy import empty
from lacli.formats.sources.table import CarriedRows, Numbers, Table
from lacli.formats.sources.text.body import Block, Body
from lacli.formats.sources.text.cells import Notation, bare
from lacli.formats.sources.text.delimiters import NAMES, find_delimiter
from lacli.formats.sources.text.numbered import is_whole
from lacli.formats.sources.text.outline import Outline
from lacli.formats.sources.text.rows import COMMENT, Row, blocks, fault, rows, split
from lacli.formats.sources.text.separators import check_cuts
from lacli.formats.sources.text.spool import Spool
from lacli.formats.storage.elements import DType
from lacli.formats.table_columns import Record, attached_record

#: The outline comes from so many rows or cells, but at least from the fewest rows.
_SAMPLE_ROWS, _SAMPLE_CELLS, _FEWEST_ROWS = 300, 20_000, 4
#: How many blocks of comments and empty rows may come before those.
_PREAMBLE_BLOCKS = 4
#: So much text is read the plain way before PyArrow would be imported.
_SHORT_CHARACTERS = 1 << 20
#: One thread decodes for all, and keeps no more than these busy.
_MOST_THREADS = 4
#: So far on, a misplaced banner would pass for a comment, and the entries for a matrix.
_BANNER_CHARACTERS = 1 << 16
_EMPTY_RESULT = re.compile(r".*[,\t](?:info|failed_statement)\n")
_SUMMARY = re.compile(r"(?i)\W*(?:grand )?(?:totals?|sum|mean|average)\W*(?:[-+\d]|$)")


class TextTable(Table):
    format = "text"

    def __init__(self, label: str, path: Path | None, stream: IO[bytes], layout: Layout) -> None:
        super().__init__(label, path, layout)
        self._changed_at = self._time_of_change()
        self._blocks = blocks(label, stream)
        self._head, self._is_whole = self._read_head()
        if banner := re.search(r"(?i)%matrixmarket", self._head[:_BANNER_CHARACTERS]):
            line = self._head.count("\n", 0, banner.start()) + 1
            raise fault(label, line, "remove what stands before this banner of Matrix Market")
        #: A result of no matrices is a header alone. A row of zeros gives it an outline.
        self._is_empty = bool(_EMPTY_RESULT.fullmatch(self._head))
        if self._is_empty:
            self._head += re.sub(r'(?:"[^"]*"|[^,\t\n])+', "0", self._head)
        lines = self._head.split("\n")
        record = attached_record(path)
        for own in ",\t":
            if record and Record.decoded(record, split(lines[0], own)):
                layout = self.layout = replace(layout, delimiter=own, header=1)
        delimiter = layout.delimiter or find_delimiter(self._first_lines(lines), layout.decimal)
        sample, covers = self._first_rows(delimiter)
        covers = covers and self._is_whole
        self._outline = outline = Outline(label, sample, lines, delimiter, layout, covers)
        self.names, self.data, self.doubts = outline.names, outline.data, outline.doubts
        self.warnings += outline.warnings
        self.take_record(record)

    def holds_integers(self, column: int) -> bool:
        cells = self._outline.first.cells
        return column < len(cells) and is_whole(bare(cells[column]))

    def load(
        self, groups: Sequence[Sequence[int]], carried: Sequence[int]
    ) -> tuple[Sequence[Numbers], CarriedRows]:
        assert self._head, "the text has been read already"
        outline, layout = self._outline, self.layout
        columns = [column for group in groups for column in group]
        if not layout.delimiter:
            self.warnings += check_cuts(self.label, outline, columns)
        cells = (row.cells[c] for row in outline.body for c in columns if c < len(row.cells))
        # A result's own numbers have points; a carried column may have kept its commas.
        is_own = self.attributes and not any("," in cell for cell in cells)
        decimal = "." if is_own else layout.decimal
        notation = Notation(decimal, bool(decimal))
        body = Body(self.label, outline, notation, columns, carried, bool(layout.row_labels))
        body.settle(outline.body)
        spool = Spool(self.label, len(columns), len(carried), self.resources)
        # Only a result, with its several arrays, has any that are whole numbers by nature.
        integral = np.full(len(columns), len(groups) > 1 and not self.attributes)

        def take(block: Block) -> None:
            spool.add(block.values, block.carried)
            if integral.any():
                values = block.values.real
                fits = (np.rint(values) == block.values) & (np.abs(values) < 2**53)
                integral[:] &= fits.all(axis=0)

        is_long = not self._is_whole or len(self._head) > _SHORT_CHARACTERS
        threads = min(os.cpu_count() or 1, _MOST_THREADS) if is_long and has_arrow() else 0
        if not self._is_empty:
            body.read(self._texts(), threads, take)
        if self._time_of_change() != self._changed_at:
            raise InputError(
                f"{self.label} changed while it was being read; run again once its writer is done"
            )
        self.warnings += body.warnings
        self._describe(body.notation, columns)
        spans = [slice(*ends) for ends in pairwise(accumulate(map(len, groups), initial=0))]
        return [
            _Columns(spool, span, spool.count, spool.dtype, bool(integral[span].all()))
            for span in spans
        ], spool.carried

    def _time_of_change(self) -> int | None:
        """Text that is still being written would pass for a shorter table."""
        return self.path.stat().st_mtime_ns if self.path and self.path.is_file() else None

    def _read_head(self) -> tuple[str, bool]:
        """Blocks with enough rows for the outline, and whether they are all."""
        head = [next(self._blocks, "")]
        for text in self._blocks:
            head.append(text)
            enough = len(self._first_lines("".join(head).split("\n"))) >= _FEWEST_ROWS
            if enough or len(head) == _PREAMBLE_BLOCKS:
                return "".join(head), False
        if not head[0].strip():
            raise empty(self.label)
        return "".join(head), True

    def _first_lines(self, lines: Sequence[str]) -> list[str]:
        comment = re.compile(r"\s*[#%] ") if self.layout.row_labels else COMMENT
        below = lines[self.layout.header or 0 :]
        filled = (line for line in below if line.strip() and not comment.match(line))
        return [line for line, _ in zip(filled, range(_SAMPLE_ROWS), strict=False)]

    def _first_rows(self, delimiter: str) -> tuple[list[Row], bool]:
        """The sample, and whether it holds all rows of the head."""
        skipped = self.layout.header or 0
        text = self._head.split("\n", skipped)[-1]
        sample: list[Row] = []
        count = cells = 0
        for row in rows(self.label, text, skipped + 1, delimiter):
            if count >= _SAMPLE_ROWS or (count >= _FEWEST_ROWS and cells >= _SAMPLE_CELLS):
                return sample, False
            if not row.is_comment or (self.layout.row_labels and row.may_be_labelled):
                count, cells = count + 1, cells + len(row.cells)
            elif len(sample) > 2 * _SAMPLE_ROWS and sample[-1].is_comment:
                sample.pop()  # Of a long run of comments, only the last can be a header.
            sample.append(row)
        return sample, True

    def _texts(self) -> Iterator[str]:
        """From the first row of data on."""
        text, self._head = self._head.split("\n", self._outline.start - 1)[-1], ""
        for text in chain([text], self._blocks):  # noqa: B020
            yield text
        last = text.rstrip(f"\n {self._outline.delimiter}").rpartition("\n")[2]
        if _SUMMARY.match(last):
            self.warnings.append(
                f"the last row of {self.label} looks like a summary of the others, and is read as "
                "data; put # and a space before it to leave it out"
            )

    def _describe(self, notation: Notation, columns: Sequence[int]) -> None:
        outline = self._outline
        if outline.width > 1:
            self.conventions.append(f"between {NAMES.get(outline.delimiter, outline.delimiter)}")
        if notation.decimal == ",":
            self.conventions.append("decimal commas")
        if outline.header:
            self.conventions.append(f"header on line {outline.header.line}")
        if outline.first.line > 1 + bool(outline.header):
            self.conventions.append(f"data from line {outline.first.line}")
        if columns == self.data and (labels := columns[0] - len(outline.margin)):
            self.conventions.append(f"{labels} column{'s' * (labels > 1)} of labels")


@dataclass
class _Columns:
    spool: Spool
    span: slice
    count: int
    dtype: DType
    integral: bool
    sequential: bool = False

    def read(self, start: int, stop: int) -> Array:
        return self.spool.numbers(start, stop, self.span)
