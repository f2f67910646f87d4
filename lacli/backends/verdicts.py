"""What has become of each item of a formula, from the incidents that its stages report."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from lacli.arrays import Array
from lacli.operations import Caveats

#: Where nothing has happened to an item.
NOWHERE = np.iinfo(np.int32).max
_FAILED = {"f": np.nan, "c": complex(np.nan, np.nan), "i": -1, "b": False}


class Verdicts(NamedTuple):
    """For each item: its first failure, and the first steps that warn of it."""

    code: Array
    failed_at: Array
    doubted_at: Array
    contradicted_at: Array

    @classmethod
    def of(cls, incidents: Iterable[Array], count: int) -> "Verdicts":
        """No item stands twice among the incidents of one stage."""
        found = cls(np.zeros(count, np.int32), *np.full((3, count), NOWHERE, np.int32))
        for rows in incidents:
            for name in cls._fields[1:]:
                places = getattr(found, name)
                first = rows[(rows[name] >= 0) & (rows[name] < places[rows["item"]])]
                places[first["item"]] = first[name]
                if name == "failed_at":
                    found.code[first["item"]] = first["code"]
        found.doubted_at[found.code != 0] = NOWHERE
        return found

    @classmethod
    def of_some(cls, incidents: Sequence[Array]) -> tuple[Array, "Verdicts"]:
        """The items that have any incident, and their verdicts. Few cost little in a long batch."""
        joined = np.concatenate(incidents)
        items, _, joined["item"] = distinct(joined["item"])
        ends = np.cumsum([len(rows) for rows in incidents])
        return items, cls.of(np.split(joined, ends[:-1]), len(items))


def distinct(index: Array) -> tuple[Array, Array, Array]:
    """The values in an index, a place that has each, and which of them each place has."""
    low, high = index.min(), index.max()
    if high - low > 4 * len(index):
        return np.unique(index, return_index=True, return_inverse=True)
    places = np.full(high - low + 1, -1)
    places[index - low] = np.arange(len(index))
    used = places >= 0
    return np.flatnonzero(used) + low, places[used], (np.cumsum(used) - 1)[index - low]


def fill_failed(arrays: Iterable[Array], failed: Array) -> None:
    for array in arrays:
        array[failed] = _FAILED[array.dtype.kind]


def for_partners(incidents: Array, index: Array) -> Array:
    """Those of broadcast items, as the incidents of the places that use them."""
    if not len(incidents):
        return incidents
    incidents = incidents[np.argsort(incidents["item"])]
    rows = np.searchsorted(incidents["item"], index).clip(max=len(incidents) - 1)
    users = np.flatnonzero(incidents["item"][rows] == index)
    found: Array = incidents[rows[users]]
    found["item"] = users
    return found


def count_caveats(doubted: Array, contradicted: Array) -> dict[int, Caveats]:
    """By step, from the step at which each item was warned of, or -1."""
    found: dict[int, Caveats] = {}
    doubts = np.unique(doubted, return_index=True, return_counts=True)
    for order, first, count in np.transpose(doubts).tolist():
        found[order] = Caveats(0, count, first)
    for order, count in np.transpose(np.unique(contradicted, return_counts=True)).tolist():
        found[order] = found.get(order, Caveats())._replace(contradictions=count)
    return {order: caveats for order, caveats in found.items() if order >= 0}
