"""Voxels are the batch: the mistakes with images that would otherwise give wrong numbers."""

from collections.abc import Sequence

import numpy as np

from lacli.errors import InputError
from lacli.formats.stack import Stack

#: Programs store an affine in single precision. This share of a voxel is more than its rounding.
_SAME_PLACE = 1e-2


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


def misaligned(stacks: Sequence[Stack]) -> list[str]:
    """A warning for each image whose voxels lie elsewhere than those of the first."""
    images = [(stack, stack.labels.grid) for stack in stacks if stack.labels.grid]
    warnings = []
    for stack, grid in images[1:]:
        first, own = images[0][0], images[0][1].affine
        voxel = np.linalg.norm(own[:3, :3], axis=0).min()
        if not np.allclose(grid.affine, own, rtol=0, atol=_SAME_PLACE * voxel, equal_nan=True):
            warnings.append(
                f"{stack.label} has another affine than {first.label}, and voxels are paired by "
                "their indices; resample it first if they are to be paired by their place"
            )
    return warnings
