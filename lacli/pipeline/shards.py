"""Stored shards, and whether they make up one result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np

from lacli.arrays import Array, Item, Shape
from lacli.errors import InputError
from lacli.formats import Provenance, StoredResult, open_result
from lacli.formats.labels import Labels
from lacli.formats.reading import shard_rows
from lacli.pipeline.one_step import array_names_of, recorded_formula

_NAMED = 5


@dataclass(frozen=True)
class Shard:
    """What a stored shard says of itself. It keeps no file open: there may be thousands."""

    label: str
    provenance: Provenance
    batch: Shape
    arrays: dict[str, Item]
    paths: frozenset[Path]
    #: Shard i of n. A whole result is shard 0 of 1.
    position: tuple[int, int]

    @classmethod
    def at(cls, label: str) -> Self:
        with open_result(label) as stored:
            return cls.of(stored)

    @classmethod
    def of(cls, stored: StoredResult) -> Self:
        provenance, info = stored.provenance, stored.arrays.get("info")
        names = array_names_of(provenance.command) if provenance else ()
        if provenance and (formula := recorded_formula(provenance)):
            names = list(formula.outputs)
        if not (provenance and provenance.options and provenance.inputs and names and info):
            raise InputError(
                f"{stored.label} is not a shard: it does not record how lacli made it; "
                "write shards with --shard I/N to .h5, .npz or DIR/"
            )
        stacks = {name: stored.arrays[name] for name in (*names, "info") if name in stored.arrays}
        axes = len(info.shape)
        for stack in stacks.values():
            if stack.shape[:axes] != info.shape:
                raise InputError(
                    f"{stack.label} has shape {stack.shape} and its info {info.shape}; "
                    "compute that shard again"
                )
        arrays = {name: Item(stack.shape[axes:], stack.dtype) for name, stack in stacks.items()}
        position = provenance.reading.shard or (0, 1)
        return cls(stored.label, provenance, info.shape, arrays, frozenset(stored.paths), position)

    @property
    def span(self) -> tuple[Fraction, Fraction]:
        """Its share of the first batch axis. Shares that meet give rows that meet, whatever n."""
        number, count = self.position
        return Fraction(number, count), Fraction(number + 1, count)

    def __str__(self) -> str:
        return "{} (shard {}/{})".format(self.label, *self.position)


def in_order(shards: Sequence[Shard]) -> list[Shard]:
    """Refuses shards that are not those of one run, each exactly once."""
    first = shards[0]
    run = first.provenance.unsharded()
    for shard in shards[1:]:
        if difference := run.difference(shard.provenance.unsharded(), any_device=True):
            raise InputError(
                f"{first.label} and {shard.label} are not parts of one run: {difference.detailed}; "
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


def joined_labels(shards: Sequence[Shard]) -> Labels:
    """Those of the first shard that holds a matrix, with the coordinates of all along the rows."""
    first = None
    pieces: dict[str, list[Array]] = {}
    filled = [shard for shard in shards if 0 not in shard.batch] or shards[:1]
    for shard in filled:
        with open_result(shard.label) as stored:
            labels = stored.arrays["info"].labels
            for each in labels.coordinates:
                if first is None or 0 in each.axes:
                    pieces.setdefault(each.name, []).append(np.asarray(each.read()))
            first = first or labels
    assert first
    coordinates = []
    for each in first.coordinates:
        own = pieces[each.name]
        if 0 not in each.axes:
            coordinates.append(replace(each, read=partial(np.asarray, own[0])))
        elif len(own) == len(filled):
            coordinates.append(replace(each, read=partial(np.concatenate, own, each.axes.index(0))))
    return Labels(first.dimensions, tuple(coordinates), first.grid)


def _check_complete(ordered: Sequence[Shard]) -> None:
    ends = [Fraction(0), *(shard.span[1] for shard in ordered)]
    starts = [*(shard.span[0] for shard in ordered), Fraction(1)]
    gaps = [(end, start) for end, start in zip(ends, starts, strict=True) if end < start]
    if not gaps:
        return
    total, *others = {shard.position[1] for shard in ordered}
    if others:
        missing = "the rows from {} to {} of the batch are".format(*gaps[0])
    else:
        runs = [range(int(low * total), int(high * total)) for low, high in gaps]
        count = total - len(ordered)
        missing = ", ".join([f"{i}/{total}" for run in runs for i in run[:_NAMED]][:_NAMED])
        missing += f" and {count - _NAMED:,} more" if count > _NAMED else ""
        missing = f"shard {missing} is" if count == 1 else f"shards {missing} are"
    raise InputError(f"the shards leave a gap: {missing} missing; give every shard, then OUTPUT")
