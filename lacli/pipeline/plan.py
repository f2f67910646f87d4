"""How a run fits into memory: the size of its blocks, and how many of them are in flight."""

from collections.abc import Callable, Iterator
from math import lcm
from typing import NamedTuple

from lacli.backends import BlockSolver
from lacli.errors import InputError
from lacli.pipeline.inputs import Inputs
from lacli.sizes import format_size

#: For each thread. Cores idle at the end of each block; beyond this size that no longer shows.
_BLOCK_BYTES = 12 << 20
_DEFAULT_BUDGET = 192 << 20


class Plan(NamedTuple):
    #: The most matrices in a block.
    size: int
    #: How many blocks are in flight.
    slots: int
    #: Blocks end at multiples of this in the whole batch, where the input's chunks do.
    alignment: int

    def blocks(
        self, start: int, inputs: Inputs, boundary: Callable[[int], int]
    ) -> Iterator[tuple[int, int]]:
        """Flat ranges from `start` on. A `boundary` of the output counts more than the input's."""
        while start < inputs.count:
            stop = min(start + self.size, inputs.count)
            if stop < inputs.count:
                aligned = stop - (inputs.offset + stop) % self.alignment
                stop = aligned if aligned > start else stop
            stop = boundary(stop) if boundary(stop) > start else stop
            yield start, stop
            start = stop


def check_fit(inputs: Inputs, limit: int, workspace: int = 0) -> None:
    """Refuses a matrix that cannot be held with its arrays and the solver's workspace."""
    needed = inputs.output_bytes + sum(reader.item.nbytes for reader in inputs.readers) + workspace
    if inputs.count and needed > limit:
        shape = next((x.shape for x in inputs.program.operands if len(x.shape) == 2), ())
        what = f"{shape[0]:,}×{shape[1]:,} matrix" if shape else "item"
        raise InputError(
            f"{inputs.program.name} of one {what} needs "
            f"{'' if workspace else 'at least '}{format_size(needed)} of memory, and there is "
            f"{format_size(limit)}; check that the last two axes are the rows and the columns, "
            f"or need less with {'--threads, ' if workspace else ''}--only or --dtype"
        )


def plan_blocks(
    inputs: Inputs, solver: BlockSolver, threads: int, budget: int | None, spare: int
) -> Plan:
    """`budget` is --memory, and `spare` the memory that the solver's workspace leaves."""
    each = inputs.bytes_per_matrix
    # One block is being read and one written while the others are solved.
    slots = solver.concurrency + 2
    if budget is None:
        # Large matrices get more, so that every core has one.
        budget = max(_DEFAULT_BUDGET, slots * solver.granule * each)
    elif budget < each and inputs.count:
        raise InputError(
            f"--memory is {format_size(budget)}, and one matrix with its arrays needs "
            f"{format_size(each)}; give more"
        )
    room = max(1, min(budget, spare // 2) // each)
    # Busy cores are worth more than overlap.
    slots = max(1, min(slots, room // solver.granule))
    most = room // slots

    alignment = max([1, *(reader.alignment for reader in inputs.readers)])
    size = max(_BLOCK_BYTES * threads // each, solver.granule, alignment)
    if alignment > most:
        alignment = 1
    for unit in (lcm(alignment, solver.granule), alignment if alignment > 1 else solver.granule, 1):
        if unit <= min(size, most):
            break
    size = min(-(-size // unit), most // unit) * unit
    return Plan(min(size, max(inputs.count, 1)), slots, alignment)
