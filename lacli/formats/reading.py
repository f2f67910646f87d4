"""How the inputs of a run are read: the options for that, and how a result records them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

from lacli.errors import InputError


@dataclass(frozen=True)
class Layout:
    """Where the matrices lie in one array. The default is (batch..., rows, columns)."""

    axes: tuple[int, int] | None = None
    column_major: bool = False
    packed: str | None = None


@dataclass(frozen=True)
class Reading:
    """Two runs read the same matrices from the same files if their readings are equal."""

    layout: Layout = Layout()
    dtype: str | None = None
    #: START and STOP of a slice of the first batch axis, as Python takes them.
    select: tuple[int | None, int | None] | None = None
    #: Shard i of n of the selection.
    shard: tuple[int, int] | None = None

    def layout_of(self, position: int, name: str) -> Layout:
        """`layout` is the first input's. An input that an option names shares its axes."""
        if position == 0:
            return self.layout
        return Layout(self.layout.axes if name.startswith("--") else None, self.layout.column_major)

    def options(self) -> dict[str, Any]:
        """Its share of the `options` of a result."""
        rows = {"select": self.select, "shard": self.shard}
        return {"dtype": self.dtype} | asdict(self.layout) | rows

    @classmethod
    def recorded(cls, options: Mapping[str, Any]) -> Self:
        """The reading of a result with these `options`, which a user may have typed."""
        axes, select, shard = (_pair(options, key) for key in ("axes", "select", "shard"))
        layout = Layout(axes, bool(options.get("column_major")), options.get("packed"))
        return cls(layout, options.get("dtype"), select, shard)


def shard_rows(rows: range, shard: tuple[int, int]) -> range:
    """Shard i of n. The shards differ by at most one row, and may be empty."""
    number, count = shard
    return rows[len(rows) * number // count : len(rows) * (number + 1) // count]


def _pair(options: Mapping[str, Any], key: str) -> tuple[int, int] | None:
    match options.get(key):
        case None:
            return None
        case [int(first), int(second)] if key != "shard" or 0 <= first < second:
            return first, second
    raise InputError(f"the option {key} is two whole numbers such as [0, 1], not {options[key]!r}")
