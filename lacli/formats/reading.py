"""How the inputs of a run are read: the options for that, and how a result records them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from operator import index
from typing import Any, Self

from lacli.errors import InputError


@dataclass(frozen=True)
class Layout:
    """Where the matrices lie in one array. The default is (batch..., rows, columns)."""

    #: The axes that go last: those of the rows and the columns, or that of a vector.
    axes: tuple[int, ...] | None = None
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
    #: The axes and the packing that are given for an input by its name.
    named: tuple[tuple[str, Layout], ...] = ()

    def layout_of(self, position: int, name: str) -> Layout:
        """`layout` is the first input's. An input that an option names shares its axes."""
        layout, own = self.layout, dict(self.named).get(name, Layout())
        if position:
            layout = Layout(layout.axes if name.startswith("--") else None, layout.column_major)
        return replace(layout, axes=own.axes or layout.axes, packed=own.packed or layout.packed)

    def options(self) -> dict[str, Any]:
        """Its share of the `options` of a result."""
        rows = {"select": self.select, "shard": self.shard}
        named = {name: {"axes": own.axes, "packed": own.packed} for name, own in self.named}
        more = {"layouts": named} if named else {}
        return {"dtype": self.dtype} | asdict(self.layout) | rows | more

    @classmethod
    def recorded(cls, options: Mapping[str, Any]) -> Self:
        """The reading of a result with these `options`, which a user may have typed."""
        axes, select, shard = (_pair(options, key) for key in ("axes", "select", "shard"))
        layout = Layout(axes, bool(options.get("column_major")), options.get("packed"))
        return cls(layout, options.get("dtype"), select, shard, _named(options.get("layouts", {})))


def shard_rows(rows: range, shard: tuple[int, int]) -> range:
    """Shard i of n. The shards differ by at most one row, and may be empty."""
    number, count = shard
    return rows[len(rows) * number // count : len(rows) * (number + 1) // count]


def _named(layouts: Any) -> tuple[tuple[str, Layout], ...]:
    try:
        return tuple(
            (
                name,
                Layout(tuple(map(index, own.get("axes") or ())) or None, False, own.get("packed")),
            )
            for name, own in sorted(layouts.items())
        )
    except (AttributeError, TypeError):
        example = '{"B": {"axes": [0, 1]}}'
        raise InputError(f"the option layouts is like {example}, not {layouts!r}") from None


def _pair(options: Mapping[str, Any], key: str) -> tuple[int, int] | None:
    match options.get(key):
        case None:
            return None
        case [int(first), int(second)] if key != "shard" or 0 <= first < second:
            return first, second
    raise InputError(f"the option {key} is two whole numbers such as [0, 1], not {options[key]!r}")
