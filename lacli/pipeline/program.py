"""All that the pipeline, the cluster and the summary know of what they compute."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, Protocol

import numpy as np

from lacli.arrays import Array, Item, Shape
from lacli.backends import BlockSolver
from lacli.formats.provenance import ReducedFailure
from lacli.operations import Caveats
from lacli.operations.problem import Operand


class Ledger(Protocol):
    """What a program gathers over all items of a run, and the arrays that it makes of that."""

    #: The arrays that `close` gives.
    arrays: dict[str, Item]
    #: All that it has gathered, as int64. Overwriting it takes up an interrupted run.
    state: Array
    #: Whether any of them is reduced over the items.
    reduces: bool
    #: Known once it is closed.
    warnings: list[str]

    @property
    def failures(self) -> tuple[ReducedFailure, ...]: ...

    def add(self, start: int, arrays: Mapping[str, Array]) -> None:
        """Takes a block that the solver has filled. It may overwrite the scratch arrays."""

    def add_no_items(self, unbatched: Sequence[Array | None]) -> None:
        """In a run that solves no block: takes the one item of each input without batch axes."""

    def absorb(self, row: int, batch: Shape, arrays: Mapping[str, Array]) -> None:
        """Takes the whole arrays of the next shard, which begins at this row of the batch."""

    def close(self, *, masked: bool = False, all_masked: bool = False) -> dict[str, Array]:
        """In a `masked` run, a reduction may be without terms and has not failed."""


class Program(Protocol):
    """Steps that turn an item of each input into one of each output, for every place in a batch."""

    #: With `options`, which are JSON values, what a result records of it.
    name: str
    options: Mapping[str, Any]
    #: The dtype that it computes in.
    dtype: np.dtype[Any]
    #: The batch axes of the inputs, broadcast together.
    batch: Shape
    operands: Sequence[Operand]
    #: The arrays to write for each item, and last the codes.
    outputs: dict[str, Item]
    #: What else the solver fills for each item, for the ledger.
    scratch: Mapping[str, Item] = MappingProxyType({})
    #: What the solver itself takes for each item of a block.
    extra_bytes: int = 0
    #: How many axes make an item of each array, if that does not show in its shape.
    item_axes: Mapping[str, int] = MappingProxyType({})
    #: About how many multiplications one matrix takes.
    work: int
    #: Whether the number of threads can change the route, and so the bits.
    depends_on_threads: bool

    def dtype_of(self, position: int) -> np.dtype[Any]:
        """The dtype in which it takes an input."""
        return self.dtype

    def entries_read(self, position: int) -> Array:
        """A mask of the entries that are looked at in one item of an input."""

    def open_solver(self, device: str | None, threads: int | None) -> BlockSolver:
        """What computes its blocks."""

    def whole_outputs(self, batch: Shape, *, shard: bool) -> dict[str, Item]:
        """The arrays of its ledger, for a result with this batch."""
        return {}

    def kept_axes(self, batch: Shape) -> dict[str, tuple[int | None, ...]]:
        """For each array that is reduced, which batch axis each of its leading axes is."""
        return {}

    def open_ledger(
        self, batch: Shape, solver: BlockSolver | None, *, shard: bool
    ) -> Ledger | None:
        """Without a solver, it is to join shards."""
        return None

    def explain(self, info: int, statement: int = 0) -> str:
        """An info code in words, with the statement of a formula that gave it."""

    def warnings(self, caveats: Caveats, batch: Shape) -> list[str]:
        """What to say of these counts, which are those of a result with this batch."""
