"""The inputs of a run, opened, checked against each other and narrowed to a selection."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from lacli.arrays import Array
from lacli.backends import Block
from lacli.errors import InputError, NotSquareError
from lacli.formats import Origin, Reading, Stack, open_stack
from lacli.formats.hints import square_layouts, square_tables
from lacli.formats.labels import Labels
from lacli.formats.reading import MASK, shard_rows
from lacli.formats.specs import is_standard_input
from lacli.operations import Operation
from lacli.pipeline.labels import Labelled, common_labels
from lacli.pipeline.one_step import bind_program
from lacli.pipeline.program import Program
from lacli.pipeline.readers import Allocate, open_reader

if TYPE_CHECKING:
    from lacli.formulas import Formula
    from lacli.pipeline.mask import Mask


class Inputs:
    """Matrices are counted from 0 within the selection; `program` is that of the whole inputs."""

    def __init__(
        self,
        stacks: Sequence[Stack],
        program: Program,
        reading: Reading,
        mask: "Mask | None" = None,
    ) -> None:
        self.stacks, self.program, self.mask = stacks, program, mask
        #: With START and STOP of the selection as positions in the first batch axis.
        self.reading = reading
        self.readers = [
            open_reader(stack, operand, program.batch, program.dtype_of(position))
            for position, (stack, operand) in enumerate(zip(stacks, program.operands, strict=True))
        ]
        #: The stacks, and last that of the mask.
        self.with_mask = stacks = [*stacks, mask.stack] if mask else stacks
        #: Every file that they read.
        self.paths = [path for stack in stacks for path in stack.paths]
        self.warnings = list(dict.fromkeys(text for stack in stacks for text in stack.warnings))
        #: Whether blocks have to be read in order.
        self.sequential = any(stack.sequential for stack in stacks)
        #: Whether an input can be read only once, and may keep its reader waiting.
        self.piped = any(stack.piped for stack in stacks)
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
        if mask:  # The solver fills arrays of its own, which are then spread.
            solved = (*program.outputs.values(), *program.scratch.values())
            self.bytes_per_matrix += mask.bytes_per_matrix + sum(x.nbytes for x in solved)

    def buffers(self, count: int, allocate: Allocate = np.empty) -> list[Array]:
        return [reader.buffer(count, allocate) for reader in self.readers]

    def stays(self, start: int, stop: int) -> Array | None:
        """Which of the matrices start..stop the mask lets through; None if there is no mask."""
        return self.mask.stays(self.offset + start, self.offset + stop) if self.mask else None

    def read(
        self,
        start: int,
        stop: int,
        buffers: Sequence[Array] | None = None,
        places: Array | None = None,
    ) -> list[Block]:
        """One block of each input for the matrices start..stop, or for those at these places
        among them. Thread-safe unless sequential."""
        blocks = []
        buffers = buffers or self.buffers(stop - start)
        for position, (reader, buffer) in enumerate(zip(self.readers, buffers, strict=True)):
            blocks.append(reader.read(self.offset + start, self.offset + stop, buffer, places))
            if reader.underflows(blocks[-1].items, partial(self.program.entries_read, position)):
                self._underflowed.add(self.stacks[position].label)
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
        found = [
            f"{label} holds matrices that underflow in {self.program.dtype}, so their results are "
            "those of zeros or of a few digits; scale the data, or leave out --dtype"
            for label in sorted(self._underflowed)
        ]
        if self.mask and self.mask.has_nan:
            found.append(
                f"the mask {self.mask.stack.label} holds NaN, which leaves a matrix out, as 0 does"
            )
        return found

    def finish(self) -> None:
        """After the last read: a pipe has to end where its header says."""
        for stack in self.with_mask:
            stack.finish()

    def origins(self) -> tuple[Origin, ...]:
        return tuple(stack.origin() for stack in self.stacks)

    def check_pairing(self, *, plain_output: bool) -> None:
        """Refuses, or warns of, inputs whose labels disagree. Reads their coordinates whole."""
        if len(labelled := [each for each in self._labelled() if each.has_labels]) > 1:
            from lacli.pipeline.pairing import pairing_warnings

            self.warnings += pairing_warnings(labelled, plain_output=plain_output)

    def _labelled(self) -> list[Labelled]:
        batch = self.program.batch
        labelled = [
            Labelled.of(stack, operand.batch, stack.labels, batch)
            for stack, operand in zip(self.stacks, self.program.operands, strict=True)
        ]
        if mask := self.mask:
            labelled.append(Labelled.of(mask.stack, mask.shape, mask.labels, batch, is_mask=True))
        return labelled

    def _batch_labels(self) -> Labels:
        labels = common_labels(self._labelled(), self.batch)
        if self.reading.layout.carry and labels.carried is None:
            raise InputError(
                f"--carry needs the rows of {self.stacks[0].label}, in their order, to be the "
                f"first batch axis, and the batch is {self.batch}; make each row an item with "
                "--reshape or --packed, or leave out --carry"
            )
        return labels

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
    mask: str | None = None,
    compare_labels: bool = True,
    plain_output: bool = True,
) -> Iterator[Inputs]:
    """Opens each input of the operation, and the mask, as they are typed. Reads no matrix yet.

    A `plain_output` holds no labels, and so cannot claim those of one input for all.
    """
    if sum(map(is_standard_input, [*specs, mask or ""])) > 1:
        raise InputError("only one input can come from standard input; give the other as a file")
    with ExitStack() as resources:
        stacks: list[Stack] = []
        for spec, (name, item_axes) in zip(specs, operation.inputs.items(), strict=True):
            layout = reading.layout_of(len(stacks), name)
            stacks.append(
                stack := resources.enter_context(open_stack(spec, layout, vector=item_axes < 2))
            )
            if stack.labels.grid and layout.axes is None:
                from lacli.formats.voxels import check_voxels_are_batch

                check_voxels_are_batch(stack, item_axes)
        try:
            program = bind_program(operation, stacks, only, reading.dtype)
        except NotSquareError as error:
            first, layout = stacks[0], reading.layout_of(0, next(iter(operation.inputs)))
            hints = square_tables(first.shape, layout) if first.source.format == "text" else ()
            for hint in (*hints, *square_layouts(first.shape, layout)):
                error.add_note(hint)
            raise
        opened = None
        if mask is not None:
            from lacli.pipeline.mask import Mask

            # As vectors: its axes are batch axes, which no format transposes.
            stack = resources.enter_context(
                open_stack(mask, reading.layout_of(1, MASK), vector=True)
            )
            opened = Mask(stack, program.batch)
            resources.enter_context(closing(opened.reader))
        inputs = Inputs(stacks, program, reading, opened)
        for reader in inputs.readers:
            resources.enter_context(closing(reader))
        if compare_labels:
            inputs.check_pairing(plain_output=plain_output)
        yield inputs
