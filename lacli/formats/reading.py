"""How the inputs of a run are read: the options for that, and how a result records them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from operator import index
from typing import Any, Self

from lacli.errors import InputError

#: The fields of `Layout` that only a table has use for. A result records those that were given.
TABLE_OPTIONS = ("reshape", "columns", "carry", "delimiter", "decimal", "header", "row_labels")
#: As `Layout.header`: no line names the columns.
NO_HEADER = 0
#: What the mask goes by among the inputs that options name. No formula can have such a name.
MASK = "--mask"


@dataclass(frozen=True)
class Layout:
    """Where the matrices lie in one array. The default is (batch..., rows, columns)."""

    #: The axes that go last, by number or by name: of the rows and the columns, or of a vector.
    axes: tuple[int | str, ...] | None = None
    column_major: bool = False
    packed: str | None = None

    #: The shape of the items that the values of a table fill, in reading order.
    reshape: tuple[int, ...] | None = None
    #: The columns that hold the data, as typed: A,B,C or FIRST:LAST.
    columns: str | None = None
    #: The columns that are copied to a table output.
    carry: tuple[str, ...] = ()
    #: The character between cells; " " stands for any run of blanks.
    delimiter: str | None = None
    #: "." or ",".
    decimal: str | None = None
    #: The number, from 1, of the line that names the columns, or `NO_HEADER`.
    header: int | None = None
    #: How many leading columns are labels.
    row_labels: int | None = None

    @property
    def transposes(self) -> bool:
        """A packed triangle is no matrix yet, so --column-major has nothing to swap."""
        return self.column_major and self.packed is None

    def table_options(self) -> dict[str, Any]:
        """Those that are given."""
        values = {name: getattr(self, name) for name in TABLE_OPTIONS}
        return {name: value for name, value in values.items() if value not in (None, ())}

    def given(self) -> dict[str, Any]:
        """The fields that are given, and that an option can set for one input."""
        usual = {"axes": self.axes, "packed": self.packed}
        return {name: value for name, value in usual.items() if value} | self.table_options()


@dataclass(frozen=True)
class Reading:
    """Two runs read the same matrices from the same files if their readings are equal."""

    layout: Layout = Layout()
    dtype: str | None = None
    #: START and STOP of a slice of the first batch axis, as Python takes them.
    select: tuple[int | None, int | None] | None = None
    #: Shard i of n of the selection.
    shard: tuple[int, int] | None = None
    #: The options that are given for an input by its name.
    named: tuple[tuple[str, Layout], ...] = ()

    def layout_of(self, position: int, name: str) -> Layout:
        """`layout` is the first input's. An input that an option names shares its axes."""
        layout, own = self.layout, dict(self.named).get(name, Layout())
        if position:
            shares = name.startswith("--") and name != MASK
            layout = Layout(layout.axes if shares else None, layout.column_major)
        return replace(layout, **own.given())

    def overlaid(self, other: "Reading") -> Self:
        """With the layout options that `other` gives in the place of its own."""
        named = dict(self.named)
        for name, own in other.named:
            named[name] = replace(named.get(name, Layout()), **own.given())
        by_columns = self.layout.column_major or other.layout.column_major
        layout = replace(self.layout, column_major=by_columns, **other.layout.given())
        return replace(self, layout=layout, named=tuple(sorted(named.items())))

    def options(self) -> dict[str, Any]:
        """Its share of the `options` of a result."""
        layout = self.layout
        usual = {"axes": layout.axes, "column_major": layout.column_major, "packed": layout.packed}
        rows = {"select": self.select, "shard": self.shard}
        named = {name: {"axes": None, "packed": None} | own.given() for name, own in self.named}
        more = {"layouts": named} if named else {}
        return {"dtype": self.dtype} | usual | layout.table_options() | rows | more

    @classmethod
    def recorded(cls, options: Mapping[str, Any]) -> Self:
        """The reading of a result with these `options`, which a user may have typed."""
        select, shard = (_pair(options, key) for key in ("select", "shard"))
        layout = replace(_layout(options), column_major=bool(options.get("column_major")))
        if layout.axes and len(layout.axes) != 2:
            raise _not_a_pair(options, "axes")
        return cls(layout, options.get("dtype"), select, shard, _named(options.get("layouts", {})))


def shard_rows(rows: range, shard: tuple[int, int]) -> range:
    """Shard i of n. The shards differ by at most one row, and may be empty."""
    number, count = shard
    return rows[len(rows) * number // count : len(rows) * (number + 1) // count]


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value


def _list_of(*kinds: type) -> Any:
    def parse(values: Any) -> tuple[Any, ...]:
        if not isinstance(values, list | tuple) or not all(isinstance(x, kinds) for x in values):
            raise TypeError
        return tuple(values)

    return parse


#: How each recorded field is read back, and an example of it.
_RECORDED = {
    "axes": (_list_of(int, str), "two whole numbers such as [0, 1]"),
    "packed": (_text, 'a name such as "upper"'),
    "reshape": (_list_of(int), "whole numbers such as [3, 3]"),
    "columns": (_text, 'text such as "xx:zz"'),
    "carry": (_list_of(str), 'names such as ["id"]'),
    "delimiter": (_text, 'a character such as ";"'),
    "decimal": (_text, '"." or ","'),
    "header": (index, "the number of a line, or 0 for none"),
    "row_labels": (index, "a whole number"),
}


def _layout(options: Mapping[str, Any]) -> Layout:
    fields = {}
    for key, (parse, example) in _RECORDED.items():
        if (value := options.get(key)) is not None:
            try:
                fields[key] = parse(value)
            except TypeError:
                raise InputError(f"the option {key} is {example}, not {value!r}") from None
    return Layout(**fields)


def _named(layouts: Any) -> tuple[tuple[str, Layout], ...]:
    try:
        return tuple((name, _layout(own)) for name, own in sorted(layouts.items()))
    except (AttributeError, InputError):
        example = '{"B": {"axes": [0, 1]}}'
        raise InputError(f"the option layouts is like {example}, not {layouts!r}") from None


def _pair(options: Mapping[str, Any], key: str) -> tuple[int, int] | None:
    match options.get(key):
        case None:
            return None
        case [int(first), int(second)] if key != "shard" or 0 <= first < second:
            return first, second
    raise _not_a_pair(options, key)


def _not_a_pair(options: Mapping[str, Any], key: str) -> InputError:
    return InputError(f"the option {key} is two whole numbers such as [0, 1], not {options[key]!r}")
