"""Voxels are the batch: an image of tensors must not pass for matrices of slices by entries."""

from lacli.errors import InputError
from lacli.formats.stack import Stack


def check_voxels_are_batch(stack: Stack, item_axes: int) -> None:
    """Refuses to make items of an axis in space. Only --axes may ask for that."""
    grid, shape = stack.labels.grid, stack.shape
    last = max((axis for axis in grid.axes if axis is not None), default=-1) if grid else -1
    own = shape[last + 1 :]
    if last < 0 or len(own) >= item_axes:
        return
    if not own:
        held, way_out = "one number", "declare it in a formula as `NAME: scalar`"
    elif own == (6,):
        held = "6 numbers"
        way_out = (
            "if they are a tensor, give their order with --packed fsl, mrtrix, dipy or ants"
            "; for a column, add [...,None] to its name"
        )
    else:
        held = f"{own[0]:,} number{'s' * (own[0] != 1)}"
        way_out = (
            "give --packed for a triangle, add [...,None] to its name for a column, or declare "
            "it in a formula as `NAME: vector`"
        )
    raise InputError(
        f"{stack.label} is an image of shape {shape}, with {held} in each voxel and no "
        f"{'matrix' if item_axes > 1 else 'vector'}; {way_out}. "
        "To make items of its axes in space, name them with --axes"
    )
