"""What the first rows show: where the data begin, what names the columns, and which are labels.

Nothing here drops a number unless the file shows that it is a name or a label. What could be either
is refused, and every later row is held to the outline.
"""

import re
from collections import Counter
from collections.abc import Sequence

from lacli.errors import InputError
from lacli.formats.reading import NO_HEADER, Layout
from lacli.formats.sources.table import ALL_DIFFER, ROW_NUMBERS, column_words, folded, read_as_data
from lacli.formats.sources.text import numbered
from lacli.formats.sources.text.cells import Kind, bare, is_number, kind_of
from lacli.formats.sources.text.numbered import FirstRow
from lacli.formats.sources.text.rows import BLANKS, Row, fault, quoted, split

#: A date, a time of day, or the row labels that R prints.
_NO_NUMBER = re.compile(
    r"\d+([-/.])\d+\1\d\d+|\d+[ -][A-Za-z]{3,}[ -]\d|\d{4}-\d\d$|\d\d?:\d\d(?![.\d])|\[\d*,\d*\]"
)
#: Such as "1.5kg" or "5 mm", which is a mistake in a column of numbers rather than a label.
_QUANTITY = re.compile(r"\W*+(?:\d*[.,]\d|\d+\s|\d+[eE]\W*\d)")
#: Labels that may as well be values which lacli does not read.
_MAY_BE_VALUE = re.compile(
    r"(?i)true|false|[-+]?\d+[^\W\d_]+|[a-z]{3} [-+]?\d+[.,]\d+|[\w.]+\([-+]?\d*\.[\de+-]*\)"
)
_OF_LABELS = re.compile(r"(?i)date|time|datetime|timestamp|day|year|name|label|sample|n[or]\.?")
#: A comment that may be a row with a label such as #12, whatever the delimiter.
_MARKED_ROW = re.compile(r"\s*+[#%][^\s#%,;|]++[\s,;|]++[-+.]*\d")
#: pandas and R leave the name of their index empty.
_PANDAS_UNNAMED = re.compile(r"(?:Unnamed: \d+)?")


class Outline:
    def __init__(
        self,
        label: str,
        sample: Sequence[Row],
        lines: Sequence[str],
        delimiter: str,
        layout: Layout,
        is_whole: bool,
    ) -> None:
        """`sample` holds the first rows of `lines`; all rows of the file if it `is_whole`."""
        self._label, self._lines, self._layout, self._is_whole = label, lines, layout, is_whole
        self.delimiter = delimiter
        self.warnings: list[str] = []
        #: The warnings that are moot once the columns are named.
        self.doubts: list[str] = []
        #: The first row of data.
        self.first: Row
        #: The rows of data in the sample.
        self.body: list[Row]
        self.header: Row | None = None
        #: The leading columns that are empty, and have to stay so.
        self.margin: list[int] = []

        rows = [r for r in sample if not r.is_comment or (layout.row_labels and r.may_be_labelled)]
        rows = [row for row in rows if row.line > (layout.header or 0)]
        self._measure(rows)
        self.body = rows[self._find_start(rows) :]
        self.first = self.body[0]
        above = [row.line for row in rows if row.line < self.first.line]
        marked = (row for row in sample if row.is_comment and row.may_be_labelled)
        lines_below = (row.line for row in marked if row.line > max(above, default=0))
        #: The line where the data begin. A comment that may be a labelled row is judged with them.
        self.start = min(next(lines_below, self.first.line), self.first.line)
        titles = [row for row in rows if row.line < self.first.line and not self.header]
        #: Which may as well be the name of a single column.
        self.has_title_of_one_cell = bool(titles) and len(titles[-1].cells) == 1
        self.names = self._names(sample)
        self.data = self._data_columns()

    def ragged(self, row: Row) -> InputError:
        model = next((each for each in self.body if self.fits(each)), self.first)
        way_out = "correct it, or put # before it if it is no data"
        if row.line < model.line and self._layout.header is None and not self.header:
            way_out = f"correct it, or give --header {row.line} if the data begin below it"
        elif self.delimiter == "," and len(row.cells) > self.width:
            way_out = "correct it; a comma inside a number or a label needs quotes around the cell"
        elif self.delimiter == BLANKS and not self._layout.delimiter:
            way_out += "; if a cell is empty or holds a space, give --delimiter"
        cells, expected = _cells(len(row.cells)), len(model.cells)
        if len(row.cells) == expected:
            column = max(c for c, cell in enumerate(row.cells) if bare(cell))
            return self._fault(
                row,
                f"{quoted(row.cells[column])} stands in column {column + 1}, which is empty in the "
                "rows above; remove it, or name the columns that hold the data with --columns",
            )
        return self._fault(
            row, f"it has {cells}, and line {model.line} has {expected:,}; {way_out}"
        )

    def quote(self, row: Row) -> str:
        return quoted(self._lines[row.line - 1])

    def _fault(self, row: Row, words: str) -> InputError:
        return fault(self._label, row.line, words)

    def _measure(self, rows: Sequence[Row]) -> None:
        """The width that holds most of the numbers, and the columns that are mostly numbers."""
        votes: Counter[int] = Counter()
        for row in rows:
            votes[len(row.cells)] += sum(map(is_number, row.cells))
        if not any(votes.values()):
            if rows and re.search(r"(?i)\b(?:true|false)\W*$", self._lines[rows[-1].line - 1]):
                raise InputError(f"{self._label} has no numbers; write 1 and 0 for TRUE and FALSE")
            marked = next(filter(_MARKED_ROW.match, self._lines), None)
            if marked and not self._layout.row_labels:
                raise InputError(
                    f"{self._label} has numbers only in comments, such as {quoted(marked)}; give "
                    "--row-labels 1 if those are rows that begin with a label"
                )
            below = f" below line {self._layout.header}" * bool(self._layout.header)
            such = f", only such as {self.quote(rows[-1])}" if rows else ""
            raise InputError(
                f"{self._label} has no row of numbers{below}{such}; "
                "lacli reads numbers with commas, semicolons, tabs or spaces between them, or "
                "with what --delimiter names"
            )
        #: The cells of a row, and how many are left without empty ones at its end.
        self.width = votes.most_common(1)[0][0]
        full = [
            r.cells for r in rows if len(r.cells) == self.width and any(map(is_number, r.cells))
        ]
        self.used = max(map(_filled_length, full))
        self._is_spaced = any(cell.startswith(" ") for cell in full[-1][1:])
        labels = self._layout.row_labels or 0
        self._numeric = []
        for column in range(labels, self.used):
            kinds = Counter(kind_of(cells[column]) for cells in full[len(full) // 2 :])
            if kinds[Kind.NUMBER] > kinds[Kind.TEXT]:
                self._numeric.append(column)
        if labels >= self.used:
            raise InputError(
                f"--row-labels {labels} leaves none of the {self.used:,} columns of {self._label}"
            )

    def fits(self, row: Row) -> bool:
        return len(row.cells) == self.width or _filled_length(row.cells) <= self.used <= len(
            row.cells
        )

    def _kinds(self, row: Row) -> Counter[Kind]:
        """Of the cells that stand over or in the columns of numbers."""
        cells = [row.cells[column] for column in self._numeric] if self.fits(row) else row.cells
        return Counter(map(kind_of, cells))

    def _is_most(self, count: int) -> bool:
        return 2 * count > len(self._numeric)

    def _is_prose(self, row: Row) -> bool:
        """Whether a space follows its commas, as in a sentence, and none does in the data."""
        return not self._is_spaced and any(cell.startswith(" ") for cell in row.cells[1:])

    def _is_names(self, row: Row) -> bool:
        """Whether it has words over most columns of numbers, and no number."""
        length = _filled_length(row.cells)
        if not (self.fits(row) or (length == self.used - 1 > 1 and not self._is_prose(row))):
            return False
        kinds = self._kinds(row)
        if kinds[Kind.NUMBER] or not self._is_most(kinds[Kind.TEXT]):
            return False
        cells = [bare(row.cells[column]) for column in self._numeric if column < length]
        return any(map(_is_label, cells)) and not (len(cells) == 1 and cells[0][:1].isdigit())

    def _is_units(self, row: Row) -> bool:
        """Such as - and %, which are no names."""
        has_digits = any(character.isdigit() for cell in row.cells for character in cell)
        return self.fits(row) and self._is_most(self._kinds(row)[Kind.TEXT]) and not has_digits

    def _first_of_numbers(self, rows: Sequence[Row]) -> int:
        """The place of the first row that is surely data, or else of the first that may be."""
        fitting = [place for place, row in enumerate(rows) if self.fits(row)]
        for place in fitting:
            kinds = self._kinds(rows[place])
            if not kinds[Kind.TEXT] and self._is_most(kinds[Kind.NUMBER]):
                return place
        return next(place for place in fitting if any(map(is_number, rows[place].cells)))

    def _find_start(self, rows: Sequence[Row]) -> int:
        """The place of the first row of data. Sets `header`."""
        given = self._layout.header
        first = self._first_of_numbers(rows)
        named = [place for place in range(first) if self._is_names(rows[place])]
        if (given or named) and first - 1 not in named and self._is_units(rows[first - 1]):
            named += [first - 1] * (first > 0)
        if given:
            line = self._lines[given - 1]
            self.header = Row(given, split(re.sub(r"^\s*[#%]+ ?", "", line), self.delimiter))
            start = next(place for place in range(first + 1) if place not in named)
            self._warn_of_skipped(rows[:start])
            return start
        if given == NO_HEADER:
            return self._past_titles(rows, first)
        wanted = self._wanted_names()
        asked = (p for p in range(first) if wanted and wanted <= set(map(folded, rows[p].cells)))
        if (place := next(asked, None)) is None and named:
            place = max(named, key=lambda p: (self.fits(rows[p]), self._kinds(rows[p])[Kind.TEXT]))
        if place is None:
            if not self._heads_with_numbers(rows[first], rows[first + 1 :]):
                return self._past_titles(rows, first)
            place = first
        self.header = rows[place]
        start = max([place, *named]) + 1
        self._warn_of_skipped(rows[place + 1 : start])
        for row in rows[:start]:
            kinds = Counter(map(kind_of, row.cells))
            if (
                row is not self.header
                and not kinds[Kind.TEXT]
                and self._is_most(kinds[Kind.NUMBER])
            ):
                raise self._fault(
                    row,
                    f"it holds only numbers, above the names on line {self.header.line}; give "
                    f"--header {self.header.line} if the data begin below those",
                )
        if place != first and self._names_groups(self.header):
            second, below = rows[start], rows[start + 1 :]
            if self.fits(second) and self._judged(second, below) is not FirstRow.DATA:
                raise self._may_be_header(second, str(self.header.line))
        return start

    def _names_groups(self, header: Row) -> bool:
        """Whether its names repeat or have gaps, as those of an upper level of a header do."""
        names = [bare(header.cells[c]) for c in self._numeric if c < len(header.cells)]
        return len(set(names)) < len(names) or not all(names[1:])

    def _warn_of_skipped(self, rows: Sequence[Row]) -> None:
        """Units stand there; but so does a first row of data that has no valid number."""
        for row in rows:
            if self.delimiter != BLANKS or self._layout.header or self.fits(row):
                self.warnings.append(
                    f"{self._label}, line {row.line}: {self.quote(row)} holds no "
                    "number, and is taken as a part of the header"
                )

    def _wanted_names(self) -> set[str]:
        """The names that the options ask for, if they cannot be those of a row of data."""
        typed = ",".join([self._layout.columns or "", *self._layout.carry])
        words = {folded(word) for word in re.split("[,:]", typed)} - {""}
        return set() if all(map(is_number, words)) else words

    def _past_titles(self, rows: Sequence[Row], first: int) -> int:
        """Without a header, the data begin at the first row that is no title."""
        is_labelled = any(kind_of(cell) is Kind.TEXT for cell in rows[first].cells)
        for place, row in enumerate(rows[:first]):
            filled = [cell for cell in row.cells if bare(cell)]
            kinds, fits = self._kinds(row), self.fits(row)
            if not filled or not _is_label(bare(filled[0])) or kind_of(filled[0]) is not Kind.TEXT:
                return place
            if fits and (len(filled) > 1 or not kinds[Kind.TEXT] or self.used == 1):
                is_first = len(filled) > 1 == kinds[Kind.TEXT] and 0 in self._numeric
                if self._layout.header is None and (kinds[Kind.TEXT] or len(filled) == 1):
                    raise self._fault(
                        row,
                        f"{self.quote(row)} could be a header, or data with a "
                        f"fault; give --header {row.line} if the data begin below it"
                        + ", or --row-labels 1 if the first column holds labels"
                        * is_first,
                    )
                return place
            if kinds[Kind.NUMBER] and is_labelled:
                return place
            is_prose = self.delimiter == BLANKS or self._is_prose(row)
            if place == first - 1 and len(filled) > 1 and not is_prose and not kinds[Kind.NUMBER]:
                raise self._fault(
                    row,
                    f"it has {len(filled):,} names, and line {rows[first].line} has "
                    f"{_cells(self.used)}; correct them, or give --header {row.line} if it is a "
                    "title",
                )
        return first

    def _heads_with_numbers(self, row: Row, below: Sequence[Row]) -> bool:
        """Whether a first row of numbers is a header. Refuses one that may be."""
        below = [each for each in below if self.fits(each)]
        if not below:
            return False
        if (wanted := self._wanted_names()) and wanted <= set(map(folded, row.cells)):
            return True
        # R quotes names, and not numbers.
        quotes = [self._lines[each.line - 1].count('"') // 2 for each in (row, below[0])]
        if quotes[0] >= self.used and quotes[1] <= self.used - len(self._numeric) + 1 < self.used:
            return True
        verdict = self._judged(row, below)
        if verdict is FirstRow.EITHER:
            raise self._may_be_header(row, "none")
        if verdict is FirstRow.ODD:
            self.warnings.append(
                f"{self._label}, line {row.line}: {self.quote(row)} is unlike the rows below it, "
                f"and is read as data; give --header {row.line} if it names the columns, or "
                "--header none if not"
            )
        return verdict is FirstRow.HEADER

    def _judged(self, row: Row, below: Sequence[Row]) -> FirstRow:
        if not (below := [each for each in below if self.fits(each)]):
            return FirstRow.DATA
        has_corner = not bare(row.cells[0]) and any(bare(each.cells[0]) for each in below)
        columns = [column for column in self._numeric if column or not has_corner]
        top = [bare(row.cells[column]) for column in columns]
        rest = [[bare(each.cells[column]) for column in columns] for each in below]
        side = [bare(each.cells[0]) for each in below] if has_corner else None
        return numbered.judge_first_row(top, rest, side, self._is_whole)

    def _may_be_header(self, row: Row, otherwise: str) -> InputError:
        return self._fault(
            row,
            f"{self.quote(row)} could be a header of numbers, or data; give --header {row.line} "
            f"if it names the columns, or --header {otherwise} if it is data",
        )

    def _names(self, sample: Sequence[Row]) -> list[str]:
        header = self.header
        if header is None and self._layout.header is None:
            header = self._commented_header(sample)
        if header is None:
            return [""] * self.width
        names = [bare(cell) for cell in header.cells]
        length = _filled_length(names)
        if length == self.used - 1 and len(names) < self.width and self._names_rows(header):
            names = ["", *names]
        elif not self.used <= len(names) or length > self.width:
            if self.delimiter != BLANKS and not self._layout.header:
                raise self._fault(
                    header,
                    f"it has {length:,} names, and line {self.first.line} has "
                    f"{_cells(self.width)}; correct them, or give --header {header.line} to read "
                    "the data without them",
                )
            return [""] * self.width
        self.used = max(self.used, _filled_length(names))
        return [*names, *[""] * self.width][: self.width]

    def _commented_header(self, sample: Sequence[Row]) -> Row | None:
        """`numpy.savetxt` writes the header as a comment."""
        for row in reversed([r for r in sample if r.is_comment and r.line < self.first.line]):
            line = self._lines[row.line - 1]
            cells = split(re.sub(r"^\s*[#%/]+\s*+(?![,;|])", "", line), self.delimiter)
            if _filled_length(cells) == self.used and not any(map(is_number, cells)):
                return Row(row.line, cells)
        return None

    def _names_rows(self, header: Row) -> bool:
        """Of a header that is one name short, as R's `write.table` leaves out the first."""
        firsts = [bare(row.cells[0]) for row in self.body]
        if self._layout.row_labels is not None:
            return self._layout.row_labels > 0
        lines = (self._lines[row.line - 1] for row in (header, self.first))
        if 0 not in self._numeric or all(line.startswith('"') for line in lines):
            return True
        if not numbered.counts(firsts) or len(firsts) < 2:
            return False
        if self.delimiter != BLANKS or self._layout.header or self._wanted_names():
            return True
        raise self._fault(
            header,
            "it could be a title, or name all columns but a first that numbers the rows; give "
            "--row-labels 1 if that column is no data, or --row-labels 0 if it is",
        )

    def _data_columns(self) -> list[int]:
        body = [row for row in self.body if self.fits(row)]
        given, has_names = self._layout.row_labels, any(self.names)
        data: list[int] = []
        for column in range(given or 0, self.used):
            cells, name = [bare(row.cells[column]) for row in body], self.names[column]
            is_leading = not data and given is None
            if (data or given != 0) and (texts := _labels_among(cells, is_leading)):
                if data or (given is None and all(map(_MAY_BE_VALUE.fullmatch, texts))):
                    self._doubt(column, f"holds text, such as {quoted(texts[0])}, and is left out")
            elif is_leading and not name and not any(cells):
                self.margin.append(column)
            elif is_leading and has_names and _PANDAS_UNNAMED.fullmatch(name):
                data += [column] * (column == self.used - 1)
            elif given is None and self.used > 1 and _is_row_numbers(name, cells):
                if data:
                    self._doubt(column, "seems to number the rows, and is left out")
            else:
                data.append(column)
        if len(data) > 1 and given is None and (looks := self._looks_of_labels(data, body)):
            self._doubt(data[0], f"{looks}, {read_as_data(data[0])}")
        return data

    def _doubt(self, column: int, words: str) -> None:
        if folded(self.names[column]) not in map(folded, self._layout.carry):
            place = f"{self._label}, line {self.first.line}"
            self.doubts.append(f"{place}: {column_words(self.names, column)} {words}")

    def _looks_of_labels(self, data: Sequence[int], body: Sequence[Row]) -> str | None:
        """What makes the first column of numbers look like labels."""
        first, second = ([bare(row.cells[column]) for row in body] for column in data[:2])
        if any(map(numbered.is_padded, first)) and not any(map(numbered.is_padded, second)):
            return "has leading zeros"
        if _OF_LABELS.fullmatch(self.names[data[0]]):
            return "is named as labels are"
        is_apart = any(self.names) or not all(map(numbered.is_whole, second))
        if len(first) > 2 and numbered.counts(first) and is_apart:
            return f"counts {', '.join(first[:3])}"
        is_square = len(body) == len(data) and not any(self.names)
        if len(first) > 2 and not is_square and numbered.are_identifiers(first):
            others = [bare(row.cells[column]) for row in body for column in data[1:]]
            if numbered.are_mostly_fractions(others):
                return ALL_DIFFER
        return None


def _labels_among(cells: Sequence[str], is_leading: bool) -> list[str]:
    """The texts of a column of labels; none if it is a column of numbers, sound or not."""
    if any(map(is_number, cells)):
        return []
    texts = [cell for cell in cells if kind_of(cell) is Kind.TEXT]
    return texts if 2 * sum(_is_label(cell, is_leading) for cell in texts) > len(texts) else []


def _is_row_numbers(name: str, cells: Sequence[str]) -> bool:
    return bool(ROW_NUMBERS.fullmatch(name)) and all(c.isdecimal() for c in cells if is_number(c))


def _is_label(cell: str, may_begin_with_digit: bool = True) -> bool:
    """Of text: whether it is a name rather than a number with a fault."""
    if cell[:1].isalpha() or _NO_NUMBER.match(cell):
        return True
    if not may_begin_with_digit and re.match(r"\W*\d|#", cell):
        return False
    return bool(re.search(r"[^\W\d]", cell)) and not _QUANTITY.match(cell)


def _filled_length(cells: Sequence[str]) -> int:
    return next((n for n in range(len(cells), 0, -1) if bare(cells[n - 1])), 0)


def _cells(count: int) -> str:
    return f"{count:,} cell{'s' * (count != 1)}"
