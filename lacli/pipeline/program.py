"""All that the pipeline, the cluster and the summary know of what they compute."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from lacli.arrays import Array, Item, Shape
from lacli.backends import Solver
from lacli.operations import Caveats
from lacli.operations.problem import Operand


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
    #: The arrays to write, and last `info`.
    outputs: dict[str, Item]
    #: About how many multiplications one matrix takes.
    work: int
    #: Whether the number of threads can change the route, and so the bits.
    depends_on_threads: bool

    def broadcast_index(self, position: int, start: int, stop: int) -> Array | None:
        """Which items of an input the matrices start..stop use; None if it is items start..stop."""

    def entries_read(self, position: int) -> Array:
        """A mask of the entries that are looked at in one item of an input."""

    def open_solver(self, device: str | None, threads: int | None) -> Solver:
        """What computes its blocks."""

    def explain(self, info: int) -> str:
        """An info code in words."""

    def warnings(self, caveats: Caveats, batch: Shape) -> list[str]:
        """What to say of these counts, which are those of a result with this batch."""
