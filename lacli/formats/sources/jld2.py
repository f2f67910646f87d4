"""Julia's JLD2, and the older JLD: HDF5 with reversed axes, announced in the user block."""

from typing import Any

from lacli.formats.sources import matlab
from lacli.formats.sources.base import Arrangement, Entry

INTERNAL_GROUPS = {"_types", "_refs", "_creator"}


def wrote(user_block: bytes) -> bool:
    return user_block.startswith((b"HDF5-based Julia Data Format", b"Julia data file (HDF5)"))


def variable(file: matlab.Hdf5Walk, name: str, dataset: Any) -> Entry:
    if dataset.shape is None and "dimensions" in dataset.attrs:
        shape = tuple(dataset.attrs["dimensions"].tolist())
        entry = matlab.empty(name, shape, dataset.dtype)
    else:
        entry = file.array(name, dataset, Arrangement.COLUMN_MAJOR)
    if entry.refusal and entry.stored == "object":
        entry.refusal = "holds Julia objects, not numbers; for a vector of matrices, save stack(v)"
    elif entry.refusal and entry.stored.startswith(("[", "{")):  # NumPy's spellings of a compound.
        entry.refusal = (
            "holds Julia structs, not numbers; for a vector of matrices, save stack(v)"
            if entry.shape
            else "is a Julia struct, not an array; save one of its fields, or for a matrix Array(A)"
        )
    return matlab.marked(entry, "Julia")
