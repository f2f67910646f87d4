"""What a matrix takes in memory, and whether one fits."""

from lacli.errors import InputError
from lacli.pipeline.inputs import Inputs
from lacli.sizes import format_size


def output_bytes(inputs: Inputs) -> int:
    """What the arrays of one matrix take."""
    return sum(item.nbytes for item in inputs.program.outputs.values())


def bytes_per_matrix(inputs: Inputs) -> int:
    """What each matrix of a block takes: its inputs and its arrays."""
    return output_bytes(inputs) + sum(reader.bytes_per_matrix for reader in inputs.readers)


def check_fit(inputs: Inputs, limit: int, workspace: int = 0) -> None:
    """Refuses a matrix that cannot be held with its arrays and the solver's workspace."""
    needed = output_bytes(inputs) + sum(reader.item.nbytes for reader in inputs.readers) + workspace
    if inputs.count and needed > limit:
        shape = "×".join(f"{extent:,}" for extent in inputs.program.operands[0].shape)
        raise InputError(
            f"{inputs.program.name} of one {shape} matrix needs "
            f"{'' if workspace else 'at least '}{format_size(needed)} of memory, and there is "
            f"{format_size(limit)}; check that the last two axes are the rows and the columns, "
            f"or need less with {'--threads, ' if workspace else ''}--only or --dtype"
        )
