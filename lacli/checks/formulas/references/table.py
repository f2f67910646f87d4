"""The table of references, and what they share.

A reference takes the operation, a `Setting` and the arguments, which are finite and have zeros
where they are not read. Axis 0 counts the items, and has length 1 where all share one. It gives at
least the arrays that are wanted, and `info` if the command can fail.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from lacli.arrays import Array, Shape
from lacli.checks.arithmetic import Arrays
from lacli.operations import Operation

Answer = dict[str, Array]
#: Takes the operation and the arguments.
Probe = Callable[..., Array | None]
F = TypeVar("F", bound=Callable[..., Answer])


@dataclass
class Setting:
    wanted: Collection[str]
    #: That of the result, on which default tolerances depend.
    precision: np.dtype[Any]
    rtol: float
    #: The arrays of this call that the result holds. They show how lacli took a free choice.
    stored: Arrays
    #: In a trial, it takes the choices that nothing shows.
    random: np.random.Generator | None = None
    has_chosen: bool = False

    @property
    def eps(self) -> float:
        return float(np.finfo(self.precision).eps)

    def chooser(self) -> np.random.Generator | None:
        self.has_chosen = True
        return self.random


class Reference(NamedTuple):
    compute: Callable[..., Answer]
    #: Gives numbers that rounding changes entirely if the item is that close to having no answer,
    #: or another one.
    probe: Probe | None
    #: Whether it gives bases, of which any is right for a zero matrix.
    has_bases: bool
    #: Takes the operation, a position and a shape, and gives the entries that rounding may change.
    rounded: Callable[..., Array]


REFERENCES: dict[str, Reference] = {}


def _entries_read(operation: Operation, position: int, shape: Shape) -> Array:
    return operation.entries_read(position, shape)


def reference(
    name: str,
    probe: Probe | None = None,
    *,
    has_bases: bool = False,
    rounded: Callable[..., Array] = _entries_read,
) -> Callable[[F], F]:
    def enter(compute: F) -> F:
        REFERENCES[name] = Reference(compute, probe, has_bases, rounded)
        return compute

    return enter


def alike(*arguments: Array) -> list[Array]:
    """With one item of each for every place."""
    count = max(map(len, arguments))
    return [np.broadcast_to(x, (count, *x.shape[1:])) for x in arguments]


def one_by_one(function: Callable[..., Sequence[Any]], *arguments: Array) -> list[Array]:
    """What a function of single items returns, each part stacked."""
    parts = zip(*map(function, *alike(*arguments)), strict=True)
    return [np.array(part) for part in parts]


def lapack(name: str, like: Array) -> Any:
    from scipy.linalg import get_lapack_funcs

    return get_lapack_funcs(name, dtype=like.dtype)


def transformed(a: Array, trans: str) -> Array:
    return {"n": a, "t": a.mT, "c": a.conj().mT}[trans]


def least_singular_value(a: Array) -> Array:
    return np.asarray(np.linalg.svd(a, compute_uv=False)[:, -1])


def gaussian(random: np.random.Generator, like: Array) -> Array:
    """Standard normal in each real number."""
    parts = random.standard_normal(like.size * (like.itemsize // 8))
    return parts.view(like.dtype).reshape(like.shape)


def arbitrary(like: Array) -> Array:
    """One right-hand side that lies in no particular subspace, the same at every call."""
    return gaussian(np.random.default_rng(0), like[:1])
