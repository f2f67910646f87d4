"""CSV, TSV and Parquet: a row for each matrix."""

from collections import Counter
from collections.abc import Mapping
from math import prod

import numpy as np

from lacli.arrays import CODE_ARRAYS, Array, Item, Shape
from lacli.errors import InputError
from lacli.formats.labels import Labels
from lacli.formats.provenance import INTERNAL
from lacli.formats.sinks import disk
from lacli.formats.sinks.base import Contents, Sink
from lacli.formats.sinks.staging import Destination, StagedFile
from lacli.formats.sinks.table_keys import key_columns
from lacli.formats.sinks.table_writers import ParquetWriter, TextWriter, Writer
from lacli.formats.table_columns import Record, column_count, column_names

#: As many as a spreadsheet has.
MOST_COLUMNS = 16_384


class TableSink(Sink):
    def __init__(
        self, destination: Destination, contents: Contents, kind: str, threads: int
    ) -> None:
        super().__init__(destination.label, contents)
        self._batch, self._items, labels = _rows_of(contents, self.label)
        self._is_reduced = self._items.keys() <= contents.whole.keys()
        self._carried = labels.carried
        carried = list(labels.carried.names) if labels.carried else []
        self._keys = key_columns(self._batch, labels, {*carried, *self._items})
        names = self._column_names([*carried, *self._keys])
        self._writer: Writer
        if kind == "parquet":
            self._writer = ParquetWriter(self.label, names)
        else:
            self._writer = TextWriter(self.label, names, "," if kind == "csv" else "\t", threads)
        with self._opening():
            self._staged = self.enter_context(StagedFile(destination, self._writer.is_result))
            least = prod(self._batch) * self._writer.least_row_bytes
            disk.check_room(self._staged.path, least, self.label)
            self.callback(self._writer.close)
            self._writer.begin(self._staged.descriptor)
            # What cannot be written shows before any work.
            nothing = {name: np.empty((0, *x.shape), x.dtype) for name, x in self._items.items()}
            self._write_rows(range(0), nothing)

    def write_whole(self, arrays: Mapping[str, Array]) -> None:
        if self._is_reduced:
            count = prod(self._batch)
            rows = {name: arrays[name].reshape(count, *x.shape) for name, x in self._items.items()}
            with disk.writing(self.label):
                self._write_rows(range(count), rows)

    def _write(self, start: int, arrays: Mapping[str, Array]) -> None:
        if not self._is_reduced:
            count = len(arrays[next(iter(self._items))])
            self._write_rows(range(start, start + count), arrays)

    def _write_rows(self, rows: range, arrays: Mapping[str, Array]) -> None:
        places = np.arange(rows.start, rows.stop)
        indices = np.unravel_index(places, self._batch) if self._batch and rows else None
        columns = [key(indices or (places,) * len(self._batch)) for key in self._keys.values()]
        for name, item in self._items.items():
            values = np.ascontiguousarray(arrays[name]).reshape(len(rows), prod(item.shape))
            columns += list(values.view(values.real.dtype).T)
        self._writer.write(self._carried_rows(rows, indices), columns)

    def _carried_rows(self, rows: range, indices: tuple[Array, ...] | None) -> object:
        if self._carried is None:
            return None
        if indices is None or len(self._batch) == 1:
            return self._carried.take(rows)
        from lacli.formats.arrow import from_numpy

        first, last = int(indices[0][0]), int(indices[0][-1])
        return self._carried.take(range(first, last + 1)).take(from_numpy(indices[0] - first))

    def _commit(self) -> None:
        record = Record(self.contents.attributes, self._batch, self._items)
        self._writer.finish(record)
        self._staged.publish()

    def _column_names(self, leading: list[str]) -> list[str]:
        count = len(leading) + sum(map(column_count, self._items.values()))
        if count > MOST_COLUMNS:
            raise InputError(
                f"{self.label} would have {count:,} columns, one for each number of a matrix's "
                f"arrays, and a table has at most {MOST_COLUMNS:,}; write fewer with --only, write "
                "to .h5 or .npy, or print the rows of a matrix with - --format tsv"
            )
        names = leading + [
            column
            for name, item in self._items.items()
            for column in column_names(name, item.shape, item.dtype.kind == "c")
        ]
        if not names:
            raise InputError(f"{self.label} would have no column; write to .h5 or .npy")
        name, times = Counter(names).most_common(1)[0]
        if times > 1:
            raise InputError(
                f"{self.label} would have two columns named {name}; rename one in the input or the "
                "formula, or leave it out of --carry"
            )
        return names


def _rows_of(contents: Contents, label: str) -> tuple[Shape, dict[str, Item], Labels]:
    """The axes that the rows run along, what each row holds, and what those axes stand for."""
    codes = {name: contents.arrays[name] for name in CODE_ARRAYS if name in contents.arrays}
    each = {name: item for name, item in contents.arrays.items() if name not in codes}
    provenance = contents.provenance
    if any(name.startswith(INTERNAL) for name in contents.every_array):
        raise InputError(f"{label} cannot hold a shard of a formula; write .h5, .npz or a folder")
    if provenance and provenance.options.get("carry") and contents.labels.carried is None:
        raise InputError(
            f"{label} would lack the columns of --carry; run the command on the whole table"
        )
    if not contents.whole:
        return contents.batch, each | codes, contents.labels
    item_axes = provenance.item_axes if provenance else {}
    cuts = {name: len(x.shape) - item_axes.get(name, 0) for name, x in contents.whole.items()}
    batches = {name: x.shape[: cuts[name]] for name, x in contents.whole.items()}
    batch = next(iter(batches.values()))
    if each or len(set(batches.values())) > 1:
        batches |= dict.fromkeys(each, contents.batch)
        listed = ", ".join(f"{name} {shape}" for name, shape in batches.items())
        raise InputError(
            f"{label} has one set of rows, and the arrays have different batch axes: {listed}; "
            "pick those of one kind with --only, or write to .h5, .npz or a folder"
        )
    if contents.labels.carried:
        raise InputError(f"{label} holds only reduced values, which have no rows for --carry")
    items = {name: Item(x.shape[cuts[name] :], x.dtype) for name, x in contents.whole.items()}
    return batch, items, Labels.unnamed(len(batch))
