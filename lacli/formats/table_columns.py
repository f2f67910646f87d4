"""How a result lies in a table: the names of its columns, and the record of how it was made."""

import json
import os
import re
import sys
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lacli.arrays import Item, Shape
from lacli.formats.provenance import parsed

#: The key in a Parquet file's metadata.
RECORD_KEY = "lacli"
#: Every reader of a CSV file would stumble over a record inside it.
_EXTENDED_ATTRIBUTE = "user.lacli"
_PARTS = ("_re", "_im")
_FLATTENED = re.compile(r"(.+?)((?:_(?:0|[1-9][0-9]{0,8}))*)(_re|_im)?")
#: The column of a batch axis that has no name.
INDEX = re.compile(r"(?:batch_)?index(?:_[0-9]+)?")


class Flattened(NamedTuple):
    """An array whose entries are columns, in C order. A complex entry is two."""

    columns: list[int]
    shape: Shape
    is_complex: bool = False
    #: None if nothing records it.
    dtype: np.dtype[Any] | None = None


def column_count(item: Item) -> int:
    return prod(item.shape) * (1 + (item.dtype.kind == "c"))


def column_names(name: str, shape: Shape, is_complex: bool) -> list[str]:
    entries = ("_".join([name, *map(str, index)]) for index in np.ndindex(shape))
    return [entry + part for entry in entries for part in (_PARTS if is_complex else ("",))]


def flattened_arrays(names: Sequence[str], first: int = 0) -> dict[str, Flattened]:
    """The arrays that the columns from `first` on spell. Any other column is one by itself."""
    families: dict[str, dict[str, int]] = defaultdict(dict)
    for column, name in list(enumerate(names))[first:]:
        if (match := _FLATTENED.fullmatch(name)) and name not in families[match[1]]:
            families[match[1]][name] = column
    arrays = {}
    for stem, members in families.items():
        last = [name.removeprefix(stem).split("_")[1:] for name in members]
        is_complex = last[0][-1:] in (["re"], ["im"])
        indices = [[int(word) for word in words if word.isdecimal()] for words in last]
        shape = tuple(index + 1 for index in max(indices))
        if prod(shape) * (1 + is_complex) == len(members):
            wanted = column_names(stem, shape, is_complex)
            if members.keys() == set(wanted):
                arrays[stem] = Flattened([members[name] for name in wanted], shape, is_complex)
                continue
        arrays |= {name: Flattened([column], ()) for name, column in members.items()}
    return arrays


class Record(NamedTuple):
    """What the columns of a table do not say."""

    attributes: dict[str, Any]
    batch: Shape
    arrays: Mapping[str, Item]

    def encoded(self, names: Sequence[str]) -> bytes:
        arrays = {name: [item.shape, item.dtype.name] for name, item in self.arrays.items()}
        table = {"batch": self.batch, "arrays": arrays, "columns": _checksum(names)}
        return json.dumps(self.attributes | {"table": table}, separators=(",", ":")).encode()

    @classmethod
    def decoded(cls, data: bytes | None, names: Sequence[str]) -> "Record | None":
        """None unless it is of a table with these columns: a record outlasts what it describes."""
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            attributes = json.loads(data or b"")
            table = attributes.pop("table")
            if table["columns"] == _checksum(names):
                items = table["arrays"].items()
                arrays = {name: Item(tuple(shape), np.dtype(kind)) for name, (shape, kind) in items}
                return cls(parsed(attributes), tuple(table["batch"]), arrays)
        return None

    def flattened(self, names: Sequence[str]) -> dict[str, Flattened]:
        places = {name: column for column, name in enumerate(names)}
        arrays = {}
        for name, (shape, dtype) in self.arrays.items():
            columns = [places[each] for each in column_names(name, shape, dtype.kind == "c")]
            arrays[name] = Flattened(columns, shape, dtype.kind == "c", dtype)
        return arrays


def attach_record(descriptor: int, data: bytes) -> None:
    """To a text file, where the system has extended attributes, and room in them."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.setxattr(descriptor, _EXTENDED_ATTRIBUTE, data)


def attached_record(path: Path | None) -> bytes | None:
    if sys.platform == "linux" and path:
        with suppress(OSError):
            return os.getxattr(path, _EXTENDED_ATTRIBUTE)
    return None


def _checksum(names: Sequence[str]) -> int:
    return zlib.crc32(json.dumps([name.strip() for name in names]).encode())
