"""What text and Parquet share: from columns to stacks, by --columns, --reshape and --carry."""

import re
import unicodedata
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from lacli.arrays import CODE_ARRAYS, Array, Shape
from lacli.errors import InputError
from lacli.formats.arrow import from_numpy, require_arrow
from lacli.formats.labels import Labels
from lacli.formats.reading import Layout
from lacli.formats.sources.base import Entry, Source
from lacli.formats.storage.elements import DType, complex_of
from lacli.formats.storage.raw import Bytes, Raw
from lacli.formats.table_columns import INDEX, Flattened, Record, flattened_arrays

#: The names of a leading column of whole numbers that only numbers the rows.
ROW_NUMBERS = re.compile(r"(?i)(?:.*[_ .-])?id|index|idx|#|(?-i:.*[a-z]I[dD])")
#: What makes a first column look like labels, whatever its name.
ALL_DIFFER = "holds whole numbers that all differ, beside fractions"
_PIECE_BYTES = 2 << 20
#: A message lists no more columns than this.
_LISTED = 20


class Numbers(Protocol):
    """The values in some columns of a table."""

    count: int
    dtype: DType
    #: Whether rows are best read in order.
    sequential: bool
    #: Whether they are known to be whole numbers.
    integral: bool

    def read(self, start: int, stop: int) -> Array:
        """These rows, as a matrix."""


#: Gives a pyarrow.Table with these rows of the carried columns.
CarriedRows = Callable[[int, int], Any]


class Table(Source):
    is_table = True
    #: Whether a single column is to have one axis, which a text has no way to say.
    wants_vector = False
    #: One for each column; "" if it has none.
    names: list[str]
    #: The columns that hold the data unless --columns says otherwise.
    data: list[int]

    def __init__(self, label: str, path: Path | None, layout: Layout) -> None:
        super().__init__(label, path)
        self.layout = layout
        #: What lacli saw and applied, in words.
        self.conventions: list[str] = []
        #: Warnings about the choice of `data`.
        self.doubts: list[str] = []
        #: The shape of one cell, for the columns that hold arrays.
        self.cell_shapes: dict[int, Shape] = {}
        self._record: Record | None = None
        self._found: dict[str, Entry | None] = {}

    @abstractmethod
    def load(
        self, groups: Sequence[Sequence[int]], carried: Sequence[int]
    ) -> tuple[Sequence[Numbers], CarriedRows]:
        """The numbers of each group of columns. It is called once."""

    @abstractmethod
    def holds_integers(self, column: int) -> bool:
        """As far as that shows before `load`."""

    def take_record(self, data: bytes | None) -> None:
        if record := Record.decoded(data, self.names):
            self._record, self.attributes = record, record.attributes

    def scan(self) -> Iterator[Entry]:
        layout = self.layout
        if layout.columns is not None:
            chosen = self._columns(layout.columns, "--columns")
        elif arrays := self._result_arrays():
            if layout.reshape:
                raise InputError(
                    f"{self.label} is a result, whose arrays have their shapes; leave out "
                    f"--reshape and name one of them, as in {self.label_of(next(iter(arrays)))}"
                )
            yield from self._entries(arrays, is_result=True)
            return
        elif nested := [column for column in self.data if column in self.cell_shapes]:
            yield from self._entries({self.names[c]: self._side_by_side([c]) for c in nested})
            return
        else:
            carried = self._carried()
            chosen = [column for column in self.data if column not in carried]
            self.warnings += self.doubts
        if not chosen:
            raise InputError(f"{self.label} has no column of numbers{self._listing()}")
        array = self._side_by_side(chosen)
        is_plain_column = array.shape == (1,) and chosen[0] not in self.cell_shapes
        if self.wants_vector and is_plain_column and not layout.packed:
            array = array._replace(shape=())
        yield from self._entries({"": array})

    def find(self, name: str) -> Entry | None:
        """Any column is an array, and so are columns such as u_0_0, u_0_1 and so on."""
        name = name if name in self.names else name.lstrip("/")
        if name not in self._found:
            self._found[name] = self._named(name)
        return self._found[name]

    def _named(self, name: str) -> Entry | None:
        is_column = folded(name) in map(folded, self.names)
        if name.endswith("]") and not is_column:
            return None  # It may be a name and an index.
        if self.layout.columns is not None:
            raise InputError(f"give either {self.label_of(name)} or --columns, not both")
        if arrays := self._result_arrays():
            if name in arrays:
                return super().find(name)
        elif not any(self.names):
            return None
        flattened = flattened_arrays(self.names)
        alike = [each for key, each in flattened.items() if folded(key) == folded(name)]
        array = flattened.get(name) or (alike[0] if len(alike) == 1 and not is_column else None)
        if array is None or name in self.names:
            if arrays and not is_column:
                return None
            column = self._column(name, "")
            array = Flattened([column], self.cell_shapes.get(column, ()))
        return self._entries({name: array})[0]

    def _result_arrays(self) -> dict[str, Flattened]:
        """The arrays of a result, which ends in its codes; none if this is another table."""
        names = self.names
        if self._record:
            return self._record.flattened(names)
        codes = [column for column, name in enumerate(names) if name in CODE_ARRAYS]
        are_last = codes == list(range(len(names) - len(codes), len(names)))
        has_codes = "info" in names and are_last and all(map(self.holds_integers, codes))
        first = max((c + 1 for c, name in enumerate(names) if INDEX.fullmatch(name)), default=0)
        if not has_codes and (not first or self.layout.reshape):
            return {}
        numeric, found = {*self.data, *codes}, flattened_arrays(names, first)
        arrays = {name: x for name, x in found.items() if numeric.issuperset(x.columns)}
        # Reduced values and generated matrices have no codes.
        is_one_array = len(found) == 1 and any(array.shape for array in arrays.values())
        return arrays if has_codes or (is_one_array and INDEX.fullmatch(names[0])) else {}

    def _side_by_side(self, columns: list[int]) -> Flattened:
        shapes = [self.cell_shapes.get(column, ()) for column in columns]
        alone = len(shapes) == 1 and shapes[0]
        return Flattened(columns, alone or (sum(map(prod, shapes)),))

    def _entries(self, arrays: Mapping[str, Flattened], is_result: bool = False) -> list[Entry]:
        carried = self._carried()
        groups = [array.columns for array in arrays.values()]
        self.columns_read = tuple(folded(self.names[c]) for group in groups for c in group)
        indices = [c for c, name in enumerate(self.names) if INDEX.fullmatch(name)]
        indices = indices if is_result and not self._record and len(indices) > 1 else []
        for name, array in arrays.items():
            self._check_reshape(name, array)
        loaded, rows_of = self.load(groups + [indices] * bool(indices), carried)
        batch = _grid(loaded[-1]) if indices else (loaded[0].count,)
        if is_result and self._record:
            batch = self._recorded_batch(self._record, loaded[0].count)
        entries = []
        for (name, array), numbers in zip(arrays.items(), loaded, strict=False):
            dtype = array.dtype or numbers.dtype
            if array.is_complex:
                dtype = complex_of(np.finfo(dtype).dtype)
            elif is_result and not array.dtype and (numbers.integral or name in CODE_ARRAYS):
                dtype = np.dtype(np.int64)
            entry = self._entry(name, array, numbers, dtype, batch)
            if carried:
                entry.labels = self._labels(entry.shape or (), numbers.count, carried, rows_of)
            entry.auxiliary = is_result and name in CODE_ARRAYS
            entries.append(entry)
        return entries

    def _entry(
        self, name: str, array: Flattened, numbers: Numbers, dtype: DType, batch: Shape
    ) -> Entry:
        label, shape = self.label_of(name), batch + array.shape
        if item := self.layout.reshape:
            count, rest = divmod(prod(shape), prod(item))
            if rest:
                way_out = "see whether a row is missing"
                if rest == prod(array.shape) and not any(self.names) and self.format == "text":
                    way_out += ", or give --header with the first row's line if that is a header"
                raise InputError(
                    f"the {numbers.count:,} rows of {label} hold {prod(shape):,} values, which is "
                    f"no multiple of the {prod(item):,} that --reshape {_typed(item)} takes; "
                    + way_out
                )
            shape = (count, *item)
        values = _Values(label, numbers, dtype, prod(array.shape), array.is_complex)
        return Entry(
            name, shape, dtype.name, lambda: Raw(values, shape, dtype), conventions=self.conventions
        )

    def _check_reshape(self, name: str, array: Flattened) -> None:
        """An item that began in the middle of a row would hide a column too many."""
        item, width = self.layout.reshape, prod(array.shape)
        if item and width and prod(item) % width and width % prod(item):
            raise InputError(
                f"--reshape {_typed(item)} takes {prod(item):,} values from a row, or from several "
                f"whole rows, and {self.label_of(name)} has {width:,} in each; name the columns "
                f"that hold the data with --columns{self._listing()}"
            )

    def _recorded_batch(self, record: Record, count: int) -> Shape:
        if prod(record.batch) == count:
            return record.batch
        raise InputError(
            f"{self.label} was written with {prod(record.batch):,} rows, and has {count:,}; write "
            "it again or, if you changed it on purpose, save it under another name"
        )

    def _labels(self, shape: Shape, count: int, carried: list[int], rows: CarriedRows) -> Labels:
        names = tuple(self.names[column] or f"column_{column + 1}" for column in carried)
        if (
            not shape
            or (count and count % shape[0])
            or (not self.layout.reshape and count > shape[0])
        ):
            raise InputError(
                f"--carry needs one matrix to a row, or one under the other, and the {count:,} "
                f"rows of {self.label} make an array of shape {shape}; leave it out"
            )
        each = count // shape[0] if count else 1
        return Labels((None,) * len(shape), carried=_Carried(self.label, names, rows, each))

    def _carried(self) -> list[int]:
        if not self.layout.carry:
            return []
        require_arrow("--carry copies columns of a table")
        return list(dict.fromkeys(self._columns(",".join(self.layout.carry), "--carry")))

    def _columns(self, typed: str, option: str) -> list[int]:
        """A name that holds commas or a colon wins over a list or a range."""
        known = set(map(folded, self.names)) - {""}
        words = [typed] if folded(typed) in known else typed.split(",")
        spans = [[word] if folded(word) in known else word.split(":", 1) for word in words]
        ends = [end.strip() for span in spans for end in span]
        by_number = all(re.fullmatch("[0-9]{1,9}", end) for end in ends if end)
        by_number = by_number and not any(name.isdecimal() for name in known)
        columns: list[int] = []
        for span in spans:
            places = [0, len(self.names) - 1]
            for side, end in enumerate(span):
                if end.strip() or len(span) == 1:
                    find = self._numbered if by_number and end.strip() else self._column
                    places[side] = find(end.strip(), option)
            first, last = places[0], places[len(span) - 1]
            if first > last:
                raise InputError(
                    f"{option} {':'.join(span)} runs backwards; give {':'.join(span[::-1])}, "
                    "or list the columns one by one"
                )
            columns += range(first, last + 1)
        return columns

    def _numbered(self, number: str, option: str) -> int:
        if not 1 <= int(number) <= len(self.names):
            raise InputError(
                f"{self.label} has no column {number} for {option}; count them from 1 to "
                f"{len(self.names):,}"
            )
        return int(number) - 1

    def _column(self, name: str, option: str) -> int:
        same = [c for c, each in enumerate(self.names) if name and folded(each) == folded(name)]
        found = [column for column in same if self.names[column] == name] or same
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(
                f"{self.label} has the name {name!r} in columns {found[0] + 1} and {found[1] + 1}; "
                f"rename one, or give {option or '--columns'} their numbers"
            )
        if not any(self.names):
            raise InputError(
                f"no line of {self.label} names each of its {len(self.names):,} columns; give "
                f"{option} their numbers, counted from 1, or give the line with --header"
            )
        raise InputError(
            f"{self.label} has no column {name!r}{f' for {option}' * bool(option)}{self._listing()}"
        )

    def _listing(self) -> str:
        names = [name for name in self.names if name]
        more = f" and {len(names) - _LISTED:,} more" * (len(names) > _LISTED)
        return f"; its columns are {', '.join(names[:_LISTED])}{more}" * bool(names)


def folded(name: str) -> str:
    """The same for all spellings that differ only in letter case and in blanks."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def column_words(names: Sequence[str], column: int) -> str:
    return f"column {column + 1}" + f" ({names[column][:40]})" * bool(names[column])


def read_as_data(column: int) -> str:
    """The end of a warning about a first column that may hold labels."""
    return (
        f"and is read as data; give --row-labels {column + 1} if it labels the rows, or "
        f"--row-labels {column} if not"
    )


def _typed(shape: Shape) -> str:
    return ",".join(map(str, shape))


def _grid(indices: Numbers) -> Shape:
    """The batch whose every place these columns list in order; one axis if there is none."""
    count = indices.count
    if not count or not indices.integral:
        return (count,)
    shape = tuple(int(index) + 1 for index in indices.read(count - 1, count)[0])
    if min(shape) < 1 or prod(shape) != count:
        return (count,)
    for start in range(0, count, step := 1 << 16):
        places = np.unravel_index(np.arange(start, stop := min(count, start + step)), shape)
        if not np.array_equal(indices.read(start, stop).T, places):
            return (count,)
    return shape


class _Values(Bytes):
    """The values in reading order, whatever shape they are given."""

    def __init__(
        self, label: str, numbers: Numbers, dtype: DType, width: int, in_pairs: bool
    ) -> None:
        self._label, self._numbers, self._dtype, self._in_pairs = label, numbers, dtype, in_pairs
        self._row_bytes = width * dtype.itemsize
        self.sequential = numbers.sequential

    def fill(self, offset: int, buffer: memoryview) -> None:
        while buffer:
            start, skipped = divmod(offset, self._row_bytes)
            stop = -(-(offset + min(len(buffer), _PIECE_BYTES)) // self._row_bytes)
            data = self._rows(start, stop).reshape(-1).view(np.uint8)[skipped:][: len(buffer)]
            buffer[: len(data)] = data.data
            offset, buffer = offset + len(data), buffer[len(data) :]

    def _rows(self, start: int, stop: int) -> Array:
        values, dtype = self._numbers.read(start, stop), self._dtype
        wanted = np.finfo(dtype).dtype if self._in_pairs else dtype
        if values.dtype.kind == "c" and wanted.kind != "c":
            raise InputError(f"{self._label} holds a complex number; it has to hold real ones")
        with np.errstate(all="ignore"):
            rows: Array = np.ascontiguousarray(values, wanted)
        if wanted.kind in "biu" and (changed := rows != values).any():
            raise InputError(
                f"{self._label} holds {values[changed][0]} in row "
                f"{start + changed.any(axis=1).argmax() + 1:,}, where a whole number belongs; "
                "write it again"
            )
        return rows


@dataclass(frozen=True)
class _Carried:
    label: str
    names: tuple[str, ...]
    rows_of: CarriedRows
    #: The rows of one matrix, of which the first speaks for all.
    each: int

    def take(self, rows: range) -> Any:
        table = self.rows_of(rows.start * self.each, (rows.start + len(rows)) * self.each)
        table = table.rename_columns(list(self.names))
        if self.each == 1:
            return table
        firsts = np.arange(len(rows)) * self.each
        repeated = table.take(from_numpy(firsts.repeat(self.each)))
        for name, own, first in zip(self.names, table.columns, repeated.columns, strict=True):
            if not own.equals(first):
                self._check_blank(name, own.to_pylist(), first.to_pylist(), rows.start)
        return table.take(from_numpy(firsts))

    def _check_blank(self, name: str, cells: list[Any], firsts: list[Any], start: int) -> None:
        for row, (cell, first) in enumerate(zip(cells, firsts, strict=True)):
            if cell not in (first, None, "") and cell == cell:  # NaN is blank too.
                raise InputError(
                    f"{name} is both {first!r} and {cell!r} in the {self.each} rows of matrix "
                    f"{start + row // self.each:,} of {self.label}; see whether a row is missing, "
                    "or leave that column out of --carry"
                )
