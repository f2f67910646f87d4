"""Stored shards, and whether they make up one result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

from lacli.arrays import Item, Shape
from lacli.errors import InputError
from lacli.formats import StoredResult
from lacli.operations import OPERATIONS, Caveats
from lacli.pipeline.job import shard_rows

_NAMED = 5


@dataclass(frozen=True)
class Shard:
    """What a stored shard says of itself. It keeps no file open: there may be thousands."""

    label: str
    attributes: dict[str, Any]
    batch: Shape
    arrays: dict[str, Item]
    paths: frozenset[Path]
    #: Part i of n.
    position: tuple[int, int]

    @classmethod
    def of(cls, stored: StoredResult) -> Self:
        """A whole result is part 0 of 1."""
        attributes, info = stored.attributes, stored.arrays.get("info")
        kind = OPERATIONS.get(str(attributes.get("command")))
        if kind is None or info is None or not attributes.keys() >= {"options", "inputs"}:
            raise InputError(
                f"{stored.label} is not a shard: it does not record how lacli made it; "
                "write shards with --shard I/N to .h5, .npz or DIR/"
            )
        stacks = {n: stored.arrays[n] for n in (*kind.array_names, "info") if n in stored.arrays}
        axes = len(info.shape)
        for stack in stacks.values():
            if stack.shape[:axes] != info.shape:
                raise InputError(
                    f"{stack.label} has shape {stack.shape} and its info {info.shape}; "
                    "compute that shard again"
                )
        arrays = {name: Item(stack.shape[axes:], stack.dtype) for name, stack in stacks.items()}
        paths = frozenset(path for stack in stacks.values() for path in stack.paths)
        part, parts = attributes["options"].get("shard") or (0, 1)
        return cls(stored.label, attributes, info.shape, arrays, paths, (part, parts))

    @property
    def caveats(self) -> Caveats:
        return Caveats(*(int(self.attributes.get(name, 0)) for name in Caveats._fields))

    @property
    def span(self) -> tuple[Fraction, Fraction]:
        """Its share of the first batch axis. Shares that meet give rows that meet, whatever n."""
        part, parts = self.position
        return Fraction(part, parts), Fraction(part + 1, parts)

    def __str__(self) -> str:
        return "{} (shard {}/{})".format(self.label, *self.position)


def in_order(shards: Sequence[Shard]) -> list[Shard]:
    """Refuses shards that are not those of one run, each exactly once."""
    first = shards[0]
    for shard in shards[1:]:
        if cause := difference(first.attributes, shard.attributes):
            raise InputError(
                f"{first.label} and {shard.label} are not parts of one run: {cause}; "
                "compute all shards with the same command line, apart from --shard"
            )
    ordered = sorted(shards, key=lambda shard: shard.span)
    for earlier, later in pairwise(ordered):
        if earlier.span[1] > later.span[0]:
            raise InputError(f"{earlier} and {later} overlap; give each part once")
    _check_complete(ordered)
    rows = range(sum(shard.batch[0] for shard in ordered if shard.batch))
    for shard in ordered:
        batch = (len(shard_rows(rows, shard.position)), *first.batch[1:]) if first.batch else ()
        if (shard.batch, shard.arrays) != (batch, first.arrays):
            raise InputError(
                f"the arrays of {shard} do not fit those of the other shards, so one was changed "
                "after lacli wrote it; compute that one again"
            )
    return ordered


def difference(first: Mapping[str, Any], second: Mapping[str, Any]) -> str | None:
    """In words, what keeps results with these attributes from being parts of one run."""
    for key, subject in (("lacli_version", "versions of lacli"), ("command", "commands")):
        if first.get(key) != second.get(key):
            return f"the {subject} differ ({first.get(key)} and {second.get(key)})"
    for key in sorted((first["options"].keys() | second["options"].keys()) - {"shard"}):
        values = first["options"].get(key), second["options"].get(key)
        if values[0] != values[1]:
            shown = " and ".join("not given" if value is None else str(value) for value in values)
            return f"the options differ in --{key.replace('_', '-')} ({shown})"
    for one, other in zip(first["inputs"], second["inputs"], strict=False):
        names = [":".join(filter(None, (each["path"], each["name"]))) for each in (one, other)]
        if names[0] != names[1]:
            return f"the inputs differ ({' and '.join(names)})"
        if one != other:
            return f"the input {names[0]} was changed in between"
    return None


def _check_complete(ordered: Sequence[Shard]) -> None:
    ends = [Fraction(0), *(shard.span[1] for shard in ordered)]
    starts = [*(shard.span[0] for shard in ordered), Fraction(1)]
    gaps = [(end, start) for end, start in zip(ends, starts, strict=True) if end < start]
    if not gaps:
        return
    parts, *others = {shard.position[1] for shard in ordered}
    if others:
        missing = "the rows from {} to {} of the batch are".format(*gaps[0])
    else:
        runs = [range(int(low * parts), int(high * parts)) for low, high in gaps]
        count = parts - len(ordered)
        missing = ", ".join([f"{i}/{parts}" for run in runs for i in run[:_NAMED]][:_NAMED])
        missing += f" and {count - _NAMED:,} more" if count > _NAMED else ""
        missing = f"shard {missing} is" if count == 1 else f"shards {missing} are"
    raise InputError(f"the shards leave a gap: {missing} missing; give every shard, then OUTPUT")
