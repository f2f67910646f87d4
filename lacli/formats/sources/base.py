"""The interface of a format: a file is a list of entries, and an entry opens as storage."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from pathlib import Path
from textwrap import shorten
from typing import Any

from lacli.arrays import Shape
from lacli.errors import InputError
from lacli.formats.faults import reading
from lacli.formats.labels import Labels
from lacli.formats.storage.base import Storage
from lacli.formats.storage.elements import DType, complex_fields, number_dtype


class Arrangement(Enum):
    """How the axes in the file relate to those that the writer's user sees."""

    ROW_MAJOR = "row-major"
    #: Plain HDF5, which has no way to say: --column-major decides.
    UNMARKED = "unmarked"
    #: A(m,n,k1,k2) lies as (k2,k1,n,m). The batch stays as it lies; matrices are transposed.
    COLUMN_MAJOR = "column-major"
    #: The last two axes are swapped, whatever the array is used as.
    TRANSPOSED = "transposed"
    #: All axes are reversed, as in an NPY file with `fortran_order`.
    FORTRAN = "Fortran"


@dataclass(eq=False, repr=False)
class Entry:
    """A variable of a file: an array of numbers, or something that is refused with a reason."""

    name: str
    #: In the order of the file; None for what has no shape.
    shape: Shape | None
    #: The type as the file spells it.
    stored: str
    open: Callable[[], Storage] | None = None
    #: Why it cannot be opened, as the rest of a sentence that begins with its name.
    refusal: str | None = None
    arrangement: Arrangement = Arrangement.ROW_MAJOR
    #: What lacli saw and applied, in words.
    conventions: list[str] = field(default_factory=list)
    #: Read only when it is named, as a coordinate is.
    auxiliary: bool = False
    #: Refused because not even its description can be read, so it may be an array that matters.
    unknown: bool = False
    #: Integers that are read as floats, only so that missing entries can be NaN.
    masked_integers: bool = False
    #: Arrays with the same likeness open alike: if one has no fault, the others have none.
    likeness: Hashable = None
    #: What its axes stand for, in the order of the file.
    labels: Labels | None = None
    #: The order of a triangle along the stack's last axis, if the file itself declares one.
    packed: str | None = None

    def permutation(self, column_major: bool = False, vector: bool = False) -> Shape:
        """For each axis of the stack, the axis of the file."""
        axes = tuple(range(len(self.shape or ())))
        if self.arrangement is Arrangement.FORTRAN:
            return axes[::-1]
        by_columns = self.arrangement is Arrangement.COLUMN_MAJOR or (
            self.arrangement is Arrangement.UNMARKED and column_major
        )
        if self.arrangement is Arrangement.TRANSPOSED or (by_columns and not vector):
            return axes[:-2] + axes[-2:][::-1]
        return axes

    def stack_shape(self, column_major: bool = False, vector: bool = False) -> Shape:
        return tuple((self.shape or ())[axis] for axis in self.permutation(column_major, vector))


def array_entry(
    name: str, shape: Shape, stored: DType, opener: Callable[[], Storage], arrangement: Arrangement
) -> Entry:
    """The entry of an array of any dtype; it is refused unless that dtype holds numbers."""
    if number_dtype(stored) is None:
        brief = shorten(str(stored), 70, placeholder=" ...")
        refusal = f"has dtype {brief}, which is not numeric; save it as one array of numbers"
        return Entry(name, shape, str(stored), refusal=refusal, arrangement=arrangement)
    entry = Entry(name, shape, str(stored), opener, arrangement=arrangement)
    if fields := complex_fields(stored):
        entry.conventions.append(f"complex as {{{', '.join(fields)}}}")
    if stored.byteorder == ">":
        entry.conventions.append("big-endian")
    return entry


class Source(AbstractContextManager["Source", None]):
    """An open file of some format."""

    format: str
    #: For a format that --column-major does not apply to, although its users may think so.
    column_major_warning: str | None = None
    #: Whether it has applied the table options of the layout. No other format takes them.
    is_table = False
    #: Of a table: the names of the columns that its entries are made of, in lower case.
    columns_read: tuple[str, ...] = ()
    #: Of a literal or a pattern: the text that a result records in the place of a path.
    recorded_as: str | None = None
    #: Of a pattern: changes with the names, the order, the sizes and the times of its files.
    digest = ""

    def __init__(self, label: str, path: Path | None) -> None:
        self.label, self.path = label, path
        #: What lacli recorded, if this is one of its results.
        self.attributes: dict[str, Any] = {}
        self.warnings: list[str] = []
        self.resources = ExitStack()

    @abstractmethod
    def scan(self) -> Iterator[Entry]:
        """Every variable once, without its data where the format allows."""

    @cached_property
    def entries(self) -> list[Entry]:
        with reading(self.label):
            return list(self.scan())

    def find(self, name: str) -> Entry | None:
        return next((e for e in self.entries if e.name.lstrip("/") == name.lstrip("/")), None)

    def label_of(self, name: str) -> str:
        return f"{self.label}:{name}" if name else self.label

    def unknown_entry(self, name: str, refusal: str) -> Entry:
        """The entry of what cannot be made out. The rest of the file is still read."""
        self.warnings.append(f"{self.label_of(name)} {refusal}, if it is the array that you mean")
        return Entry(name, None, "unknown", refusal=refusal, unknown=True)

    def member_entry(self, name: str, describe: Callable[[], Entry]) -> Entry:
        """For a folder or an archive: a member that cannot be read leaves the others readable."""
        label = self.label_of(name)
        try:
            with reading(label):
                return describe()
        except InputError as error:
            refusal = str(error).replace(f"cannot read {label}:", "cannot be read:")
            return self.unknown_entry(name, refusal.removeprefix(f"{label} "))

    def close(self) -> None:
        self.resources.close()

    def __exit__(self, *exception: object) -> None:
        self.close()
