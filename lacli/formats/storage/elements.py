"""What stored elements mean as numbers, and the copy that converts and transposes them."""

from typing import Any

import numpy as np

from lacli.arrays import Array
from lacli.formats.storage.boxes import cells, grown, whole

DType = np.dtype[Any]

#: The field names of complex numbers in h5py, MATLAB, R, JLD2 and JLD, in lower case.
_SPELLINGS = (("r", "i"), ("real", "imag"), ("real", "imaginary"), ("re", "im"), ("re_", "im_"))
#: A transposition works on tiles that stay in the second-level cache.
_TILE_BYTES = 256 << 10


def complex_fields(stored: DType) -> tuple[str, str] | None:
    """The names of the real and the imaginary part, if `stored` is such a pair."""
    names = stored.names or ()
    if len(names) == 2 and all(stored[name].kind in "iuf" for name in names):
        for real, imaginary in (names, names[::-1]):
            if (real.lower(), imaginary.lower()) in _SPELLINGS:
                return real, imaginary
    return None


def complex_of(*parts: DType) -> DType:
    return np.result_type(np.complex64, *(p if p.kind == "f" else np.float64 for p in parts))


def floating(dtype: DType) -> DType:
    """The dtype that holds NaN beside the numbers of `dtype`."""
    return dtype if dtype.kind in "fc" else np.dtype(np.float64)


def number_dtype(stored: DType) -> DType | None:
    """The native dtype that holds elements of `stored`; None if they are not numbers."""
    if fields := complex_fields(stored):
        return complex_of(*(stored[name] for name in fields))
    return np.dtype(stored.str).newbyteorder("=") if stored.kind in "biufc" else None


def simplified(stored: DType) -> DType:
    """A pair of floats with the bytes of a NumPy complex type is that type, and needs no copy."""
    if fields := complex_fields(stored):
        part = stored[0]
        packed_pair = np.dtype([(name, part) for name in fields])
        if stored == packed_pair and part.kind == "f" and part.itemsize >= 4:
            return np.dtype(f"{part.str[0]}c{stored.itemsize}")
    return stored


def fastest_first(array: Array) -> list[int]:
    """The axes of `array`, from the smallest step in memory to the largest."""
    return sorted(range(array.ndim), key=lambda axis: (abs(array.strides[axis]), -axis))


def place(out: Array, values: Array) -> None:
    """`out[...] = values`, for complex pairs too, and without thrashing the cache."""
    if values.dtype.names and (fields := complex_fields(values.dtype)):
        place(out.real, values[fields[0]])
        place(out.imag, values[fields[1]])
        return
    written, read = (
        [axis for axis in fastest_first(array) if array.shape[axis] > 1] for array in (out, values)
    )
    # Widening a signalling NaN raises the invalid flag; the kernels report that NaN as any other.
    with np.errstate(invalid="ignore"):
        if out.nbytes <= _TILE_BYTES or written[0] == read[0]:
            out[...] = values
            return
        # A tile uses several whole cache lines of every row that it reads.
        lines = grown((1,) * out.ndim, out.shape, 512 // values.itemsize, read)
        tile = grown(lines, out.shape, _TILE_BYTES // out.itemsize, written)
        for box in cells(whole(out.shape), tile):
            out[box] = values[box]
