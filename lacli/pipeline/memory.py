"""What a matrix takes in memory, and whether one fits."""

from lacli.errors import InputError
from lacli.pipeline.inputs import Inputs
from lacli.sizes import format_size


def bytes_per_matrix(inputs: Inputs) -> int:
    """What each matrix of a block takes: its inputs and its arrays."""
    outputs = sum(item.nbytes for item in inputs.problem.outputs.values())
    return outputs + sum(reader.bytes_per_matrix for reader in inputs.readers)


def check_fit(inputs: Inputs, limit: int, workspace: int = 0) -> None:
    """Refuses a matrix that cannot be held with its arrays and the solver's workspace."""
    outputs = sum(item.nbytes for item in inputs.problem.outputs.values())
    needed = outputs + sum(reader.item.nbytes for reader in inputs.readers) + workspace
    if inputs.count and needed > limit:
        shape = "×".join(f"{extent:,}" for extent in inputs.problem.operands[0].shape)
        raise InputError(
            f"{inputs.problem.operation.name} of one {shape} matrix needs "
            f"{'' if workspace else 'at least '}{format_size(needed)} of memory, and there is "
            f"{format_size(limit)}; check that the last two axes are the rows and the columns, "
            f"or need less with {'--threads, ' if workspace else ''}--only or --dtype"
        )
