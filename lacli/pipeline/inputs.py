"""The inputs of an operation, opened, checked against each other and narrowed to a selection."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import combinations
from math import isqrt, prod
from typing import Any

import numpy as np

from lacli.arrays import Array, Shape
from lacli.backends import Block
from lacli.errors import InputError, NotSquareError
from lacli.formats import Stack, open_stack
from lacli.operations import Operation, Problem, bind
from lacli.pipeline.job import Selection, shard_rows
from lacli.pipeline.readers import Allocate, Reader, open_reader


class Inputs:
    """Matrices are counted from 0 within the selection; `problem` is that of the whole inputs."""

    def __init__(
        self,
        stacks: Sequence[Stack],
        problem: Problem,
        select: Selection | None,
        shard: tuple[int, int] | None,
    ) -> None:
        self.stacks, self.problem = stacks, problem
        self.readers: list[Reader] = [
            open_reader(stack, problem, position) for position, stack in enumerate(stacks)
        ]
        self.warnings = list(dict.fromkeys(text for stack in stacks for text in stack.warnings))
        self._underflowed: set[str] = set()
        #: START and STOP as positions in the first batch axis, if a selection was asked for.
        self.select: tuple[int, int] | None = None
        #: The batch axes of the result.
        self.batch = problem.batch
        #: The flat position of matrix 0 in the whole batch.
        self.offset = 0
        if select or shard:
            self._narrow(select, shard)
        self.count = prod(self.batch)

    @property
    def sequential(self) -> bool:
        """Whether blocks have to be read in order."""
        return any(stack.sequential for stack in self.stacks)

    @property
    def piped(self) -> bool:
        """Whether an input can be read only once, and may keep its reader waiting."""
        return any(stack.path is None or stack.path.is_fifo() for stack in self.stacks)

    def buffers(self, count: int, allocate: Allocate = np.empty) -> list[Array]:
        return [reader.buffer(count, allocate) for reader in self.readers]

    def read(self, start: int, stop: int, buffers: Sequence[Array] | None = None) -> list[Block]:
        """One block of each input for the matrices start..stop. Thread-safe unless sequential."""
        blocks = []
        buffers = buffers or self.buffers(stop - start)
        for stack, reader, buffer in zip(self.stacks, self.readers, buffers, strict=True):
            blocks.append(reader.read(self.offset + start, self.offset + stop, buffer))
            if reader.underflows(blocks[-1].items):
                self._underflowed.add(stack.label)
        return blocks

    def late_warnings(self) -> list[str]:
        """What only reading the matrices has shown."""
        return [
            f"{label} holds matrices that underflow in {self.problem.dtype}, so their results are "
            "those of zeros or of a few digits; scale the data, or leave out --dtype"
            for label in sorted(self._underflowed)
        ]

    def finish(self) -> None:
        """After the last read: a pipe has to end where its header says."""
        for stack in self.stacks:
            stack.finish()

    def describe(self) -> list[dict[str, Any]]:
        """The `inputs` attribute of a result."""
        return [
            {
                "path": str(stack.path.resolve()) if stack.path else "-",
                "name": stack.name,
                "shape": [int(extent) for extent in stack.shape],
                "dtype": stack.dtype.name,
            }
            | stack.identity()
            for stack in self.stacks
        ]

    def _narrow(self, select: Selection | None, shard: tuple[int, int] | None) -> None:
        if not self.batch:
            option = "--select" if select else "--shard"
            raise InputError(f"{option} needs a batch axis, and this is a single matrix")
        extent, *others = self.batch
        rows = range(extent)
        if select:
            rows = rows[slice(*select)]
            self.select = (rows.start, rows.start + len(rows))
            if not rows:
                self.warnings.append(f"--select leaves nothing of a first batch axis of {extent:,}")
        if shard:
            rows = shard_rows(rows, shard)
        self.batch = (len(rows), *others)
        self.offset = rows.start * prod(others)


@contextmanager
def open_inputs(
    operation: Operation,
    specs: Sequence[str],
    axes: tuple[int, int] | None = None,
    column_major: bool = False,
    packed: str | None = None,
    only: Iterable[str] | None = None,
    dtype: str | None = None,
    select: Selection | None = None,
    shard: tuple[int, int] | None = None,
) -> Iterator[Inputs]:
    """Opens FILE, FILE:NAME or - for each input of the operation. Reads no matrix yet."""
    if list(specs).count("-") > 1:
        raise InputError("only one input can come from standard input; give the other as a file")
    with ExitStack() as resources:
        stacks: list[Stack] = []
        for spec, (name, item_axes) in zip(specs, operation.inputs.items(), strict=True):
            first = not stacks
            stack = open_stack(
                spec,
                axes=axes if first or name == "--metric" else None,
                column_major=column_major,
                packed=packed if first else None,
                vector=item_axes == 1,
            )
            stacks.append(resources.enter_context(stack))
        try:
            problem = bind(operation, stacks, only, dtype)
        except NotSquareError as error:
            # The hints count axes in the shape as it is without these options.
            if axes is None and packed is None:
                for hint in _square_layouts(stacks[0].shape, column_major):
                    error.add_note(hint)
            raise
        inputs = Inputs(stacks, problem, select, shard)
        for reader in inputs.readers:
            resources.enter_context(closing(reader))
        yield inputs


def _square_layouts(shape: Shape, column_major: bool) -> Iterator[str]:
    """The options that would make square matrices of an array of this shape."""
    equal = [(i, j) for i, j in combinations(range(len(shape)), 2) if shape[i] == shape[j] > 1]
    if equal:
        i, j = min(equal, key=lambda pair: pair[1] - pair[0])
        yield f"if the rows are axis {i} of {shape} and the columns axis {j}, give --axes {i},{j}"
    if column_major:
        return  # --packed would undo the transposition, and see another shape
    # A matrix of two axes may hold its triangles in the columns, as MATLAB's users save them.
    places = [(shape[-1], "")] + [(shape[0], "--axes 1,0 ")] * (len(shape) == 2)
    for length, axes in places:
        order = isqrt(2 * length)
        if order > 1 and order * (order + 1) == 2 * length:
            yield (
                f"if each {'column' if axes else 'row'} of {length:,} is one triangle of a "
                f"{order}×{order} matrix, give {axes}--packed ORDER"
            )
            return
