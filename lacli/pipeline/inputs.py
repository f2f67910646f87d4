"""The inputs of a run, opened, checked against each other and narrowed to a selection."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from lacli.arrays import Array
from lacli.backends import Block
from lacli.errors import InputError, NotSquareError
from lacli.formats import Origin, Reading, Stack, open_stack
from lacli.formats.hints import square_layouts
from lacli.formats.labels import Labels
from lacli.formats.reading import shard_rows
from lacli.operations import Operation
from lacli.pipeline.one_step import bind_program
from lacli.pipeline.program import Program
from lacli.pipeline.readers import Allocate, open_reader

if TYPE_CHECKING:
    from lacli.formulas import Formula


class Inputs:
    """Matrices are counted from 0 within the selection; `program` is that of the whole inputs."""

    def __init__(self, stacks: Sequence[Stack], program: Program, reading: Reading) -> None:
        self.stacks, self.program = stacks, program
        #: With START and STOP of the selection as positions in the first batch axis.
        self.reading = reading
        self.readers = [open_reader(stack, program, i) for i, stack in enumerate(stacks)]
        #: Every file that they read.
        self.paths = [path for stack in stacks for path in stack.paths]
        self.warnings = list(dict.fromkeys(text for stack in stacks for text in stack.warnings))
        #: Whether blocks have to be read in order.
        self.sequential = any(stack.sequential for stack in stacks)
        #: Whether an input can be read only once, and may keep its reader waiting.
        self.piped = any(stack.path is None or stack.path.is_fifo() for stack in stacks)
        self._underflowed: set[str] = set()
        #: The batch axes of the result.
        self.batch = program.batch
        #: The flat position of matrix 0 in the whole batch.
        self.offset = 0
        #: What the batch axes of the result stand for.
        self.labels = self._batch_labels()
        if reading.select or reading.shard:
            self._narrow()
        self.count = prod(self.batch)
        #: How many numbers the inputs of one matrix have.
        self.entries = sum(prod(operand.shape) for operand in program.operands)
        #: What the arrays of one matrix take.
        self.output_bytes = sum(item.nbytes for item in program.outputs.values())
        #: What each matrix of a block takes: its inputs and its arrays.
        self.bytes_per_matrix = self.output_bytes + sum(r.bytes_per_matrix for r in self.readers)
        self.bytes_per_matrix += program.extra_bytes + sum(
            x.nbytes for x in program.scratch.values()
        )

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

    def matrices(self, start: int, stop: int) -> list[Array]:
        """One item of each input for each matrix, so with copies of those that are broadcast."""
        return [items if index is None else items[index] for items, index in self.read(start, stop)]

    def unbatched(self) -> list[Array | None]:
        """The one item of each input that has no batch axes."""
        pairs = zip(self.stacks, self.program.operands, strict=True)
        return [None if operand.batch else stack.items((), 0, 1) for stack, operand in pairs]

    def late_warnings(self) -> list[str]:
        """What only reading the matrices has shown."""
        return [
            f"{label} holds matrices that underflow in {self.program.dtype}, so their results are "
            "those of zeros or of a few digits; scale the data, or leave out --dtype"
            for label in sorted(self._underflowed)
        ]

    def finish(self) -> None:
        """After the last read: a pipe has to end where its header says."""
        for stack in self.stacks:
            stack.finish()

    def origins(self) -> tuple[Origin, ...]:
        return tuple(stack.origin() for stack in self.stacks)

    def _batch_labels(self) -> Labels:
        for stack, operand in zip(self.stacks, self.program.operands, strict=True):
            if operand.batch == self.batch:
                return stack.labels.arranged(range(len(self.batch)))
        return Labels.unnamed(len(self.batch))

    def _narrow(self) -> None:
        select, shard = self.reading.select, self.reading.shard
        if not self.batch:
            option = "--select" if select else "--shard"
            raise InputError(f"{option} needs a batch axis, and this is a single matrix")
        extent, *others = self.batch
        rows = range(extent)
        if select:
            rows = rows[slice(*select)]
            self.reading = replace(self.reading, select=(rows.start, rows.start + len(rows)))
            if not rows:
                self.warnings.append(f"--select leaves nothing of a first batch axis of {extent:,}")
        if shard:
            rows = shard_rows(rows, shard)
        self.batch = (len(rows), *others)
        self.labels = self.labels.picked([rows, *map(range, others)])
        self.offset = rows.start * prod(others)


@contextmanager
def open_inputs(
    operation: "Operation | Formula",
    specs: Sequence[str],
    reading: Reading,
    *,
    only: Iterable[str] | None = None,
) -> Iterator[Inputs]:
    """Opens FILE, FILE:NAME or - for each input of the operation. Reads no matrix yet."""
    if list(specs).count("-") > 1:
        raise InputError("only one input can come from standard input; give the other as a file")
    with ExitStack() as resources:
        stacks: list[Stack] = []
        for spec, (name, item_axes) in zip(specs, operation.inputs.items(), strict=True):
            stack = open_stack(spec, reading.layout_of(len(stacks), name), vector=item_axes < 2)
            stacks.append(resources.enter_context(stack))
        try:
            program = bind_program(operation, stacks, only, reading.dtype)
        except NotSquareError as error:
            for hint in square_layouts(stacks[0].shape, reading.layout):
                error.add_note(hint)
            raise
        inputs = Inputs(stacks, program, reading)
        for reader in inputs.readers:
            resources.enter_context(closing(reader))
        yield inputs
