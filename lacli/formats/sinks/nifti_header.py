"""The header of an image that lacli writes: its axes, and its place in space."""

import io
from typing import Any

import numpy as np

from lacli.arrays import Shape
from lacli.errors import InputError
from lacli.formats.labels import Grid
from lacli.formats.nifti import SPATIAL_AXES, Placement, Record

_MOST_AXES = 7
#: NIfTI-1 holds a length in 16 bits, and the offset of the numbers in single precision.
_LONGEST_AXIS, _LARGEST_OFFSET = 2**15 - 1, 2**27
_GEOMETRY = (
    *("qform_code", "quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
    *("sform_code", "srow_x", "srow_y", "srow_z", "xyzt_units"),
)


def place_array(label: str, shape: Shape, grid: Grid | None, batch_axes: int) -> Placement:
    """i, j and k come first. Without a `grid`, they are the first axes of the batch."""
    spatial = grid.axes if grid else (*range(batch_axes), *[None] * SPATIAL_AXES)[:SPATIAL_AXES]
    axes = (*spatial, *(axis for axis in range(len(shape)) if axis not in spatial))
    if len(axes) > _MOST_AXES:
        raise InputError(
            f"{label} would have {len(axes)} axes, and a NIfTI image has at most {_MOST_AXES}; "
            "write it to .h5"
        )
    return Placement(shape, axes)


def header_bytes(record: Record, grid: Grid | None, batch_axes: int) -> bytes:
    """All that comes before the numbers."""
    from nibabel import Nifti1Header, Nifti2Header

    shape, extensions = record.placement.image_shape, record.extensions()
    wide = (
        max(shape) > _LONGEST_AXIS
        or sum(each.get_sizeondisk() for each in extensions) > _LARGEST_OFFSET
        or (grid is not None and isinstance(grid.header, Nifti2Header))
    )
    kind: Any = Nifti2Header if wide else Nifti1Header
    header = kind(extensions=extensions)
    header.set_data_dtype(record.stored)
    header.set_data_shape(shape)
    header["scl_slope"] = 0  # No scaling; `is_untouched` counts on this spelling.
    if grid is None:
        header.set_sform(np.eye(4), "aligned")
    else:
        _copy_geometry(grid, header)
        _copy_time_step(grid, header, record.placement, batch_axes)
    header.write_to(stream := io.BytesIO())
    return stream.getvalue()


def _copy_geometry(grid: Grid, header: Any) -> None:
    source = grid.header
    for name in _GEOMETRY:
        header[name] = source[name]
    header["pixdim"][: SPATIAL_AXES + 1] = source["pixdim"][: SPATIAL_AXES + 1]
    if not np.array_equal(source.get_best_affine(), grid.affine):
        with np.errstate(all="ignore"):
            _follow_slice(grid, header)
    # With neither form, readers centre the image, which would move a part of it.
    coded = source["qform_code"] or source["sform_code"]
    if not coded and not np.array_equal(header.get_best_affine(), grid.affine):
        header.set_sform(grid.affine, "aligned")


def _follow_slice(grid: Grid, header: Any) -> None:
    """The qform may be another map than the sform, so it gets the same slice, not the affine."""
    from nibabel.spatialimages import HeaderDataError

    source = grid.header
    if source["sform_code"]:
        header.set_sform(grid.affine)
    try:
        to_source = np.linalg.solve(source.get_best_affine(), grid.affine).round()
        header["pixdim"][1 : SPATIAL_AXES + 1] *= np.abs(to_source.diagonal()[:SPATIAL_AXES])
        if source["qform_code"]:
            header.set_qform(np.asarray_chkfinite(source.get_qform() @ to_source))
    except (ValueError, HeaderDataError):
        # One of the source's forms is no valid map, and a wrong qform is worse than none.
        header["qform_code"] = 0


def _copy_time_step(grid: Grid, header: Any, placement: Placement, batch_axes: int) -> None:
    """Only where the fourth axis is still the whole time of the source."""
    time = slice(SPATIAL_AXES, SPATIAL_AXES + 1)
    is_batch = [axis is not None and axis < batch_axes for axis in placement.axes[time]]
    if any(is_batch) and placement.image_shape[time] == grid.header.get_data_shape()[time]:
        header["pixdim"][SPATIAL_AXES + 1] = grid.header["pixdim"][SPATIAL_AXES + 1]
        header["toffset"] = grid.header["toffset"]
