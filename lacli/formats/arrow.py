"""PyArrow, and the ways between its arrays and NumPy's.

`pyarrow.array` and `to_numpy` import pandas if it is installed, which takes as long as reading half
a million rows. These do not.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from lacli.arrays import Array
from lacli.errors import InputError


@cache
def has_arrow() -> bool:
    try:
        import pyarrow.csv  # noqa: F401
    except ImportError:
        return False
    return True


def require_arrow(reason: str) -> None:
    if not has_arrow():
        raise InputError(f"{reason}; install lacli's extra `tables`, which brings PyArrow")


def from_numpy(values: Array) -> Any:
    """A column, which may share the memory of `values`."""
    import pyarrow as pa

    if values.dtype.kind in "UO":
        return from_text([str(value) for value in values.tolist()])
    if values.dtype.kind not in "iuf":
        return pa.array(values)
    buffers = [None, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def from_text(cells: Sequence[str]) -> Any:
    import pyarrow as pa

    # The name of a file need not be Unicode.
    encoded = [cell.encode(errors="backslashreplace") for cell in cells]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(cells), buffers)


def to_matrix(columns: Sequence[Any]) -> Array:
    """Columns of floats side by side. What is null becomes NaN."""
    import pyarrow as pa

    batch = pa.RecordBatch.from_arrays(columns, names=[""] * len(columns))
    return np.asarray(batch.to_tensor(null_to_nan=True))
