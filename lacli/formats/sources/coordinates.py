"""A stored variable as a `Coordinate`, in whatever format it lies."""

from collections.abc import Callable, Mapping
from math import prod
from typing import Any

import numpy as np

from lacli.arrays import Array, Shape
from lacli.formats.faults import check_fits, reading
from lacli.formats.labels import Coordinate
from lacli.formats.storage.base import InMemory
from lacli.formats.storage.boxes import whole
from lacli.formats.storage.cf import Unpacked
from lacli.formats.storage.elements import DType, number_dtype, place

_PACKING = ("scale_factor", "add_offset")
#: What xarray applies on reading. It leaves a valid range alone.
_ENCODING = (*_PACKING, "_FillValue", "missing_value", "_Unsigned")
#: Attributes that belong to the file's machinery.
_OF_THE_FILE = (
    *("CLASS", "NAME", "DIMENSION_LIST", "DIMENSION_LABELS", "REFERENCE_LIST"),
    *("_Netcdf4Dimid", "_Netcdf4Coordinates", "_ARRAY_DIMENSIONS", "_Encoding"),
)


def is_text(stored: DType) -> bool:
    """Objects count: the sources give no others than strings."""
    return stored.kind in "OSUT"


def can_label(stored: DType) -> bool:
    return is_text(stored) or stored.kind in "mM" or number_dtype(stored) is not None


def stored_coordinate(
    label: str,
    name: str,
    shape: Shape,
    stored: DType,
    attributes: Mapping[str, Any],
    load: Callable[[], Array],
) -> Coordinate:
    """Along all of its own axes. `load` gives the elements of the file, and is called on demand.

    Packed numbers are unpacked, and missing floats become NaN. Other integers stay as they are,
    beside the attributes that explain them: as floats, times would lose their last digits.
    """
    kept = {key: _plain(value) for key, value in attributes.items() if key not in _OF_THE_FILE}
    convert: Callable[[Array], Array] = _native
    if is_text(stored):
        convert = _as_text
    elif stored.kind in "mM":
        convert, described = _times_as_numbers(stored)
        kept |= described
    elif stored.kind in "iub" and kept.get("dtype") == "bool":
        del kept["dtype"]
        convert = _as_truth
    encoding = {key: attributes[key] for key in _ENCODING if key in attributes}
    if packed := encoding.keys() & set(_PACKING):
        kept = {key: value for key, value in kept.items() if not key.startswith("valid_")}
    if packed or stored.kind not in "iu":
        kept = {key: value for key, value in kept.items() if key not in encoding}
        if encoding and convert is _native and stored.kind != "b":
            convert = _unpacking(label, encoding)

    def read() -> Array:
        size = 2 * prod(shape) * stored.itemsize
        check_fits(f"the coordinate {label}", size, "save the array without it")
        with reading(label):
            return convert(np.asarray(load()))

    return Coordinate(name, tuple(range(len(shape))), read, kept)


def _plain(value: Any) -> Any:
    """Text as `str`, and a list of one number as that number."""
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "OS":
            value = _as_text(value)
        if value.dtype.kind == "U":
            return value.item() if value.size == 1 else value.tolist()
        return value.ravel()[0] if value.size == 1 else value
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _native(values: Array) -> Array:
    place(numbers := np.empty(values.shape, number_dtype(values.dtype)), values)
    return numbers


def _as_truth(values: Array) -> Array:
    return values.astype(bool)


def _as_text(values: Array) -> Array:
    if values.dtype.kind == "U":
        return values
    texts = [
        text.decode(errors="replace") if isinstance(text, bytes) else str(text)
        for text in values.ravel().tolist()
    ]
    return np.array(texts, str).reshape(values.shape)


def _unpacking(label: str, encoding: Mapping[str, Any]) -> Callable[[Array], Array]:
    def unpacked(values: Array) -> Array:
        storage = Unpacked(label, InMemory(values), encoding, default_fill=False)
        numbers = np.empty(values.shape, storage.dtype)
        if numbers.size:
            storage.read(whole(values.shape), numbers)
        return numbers

    return unpacked


def _times_as_numbers(stored: DType) -> tuple[Callable[[Array], Array], dict[str, str]]:
    """NumPy's own times, which Zarr can store, in the form that the CF conventions give them."""
    words = {"D": "days", "h": "hours", "m": "minutes", "s": "seconds"}
    words |= {"ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
    unit = np.datetime_data(stored)[0]
    if unit not in words:
        unit = "D" if unit in ("Y", "M", "W") else "ns"
    described = {"units": words[unit]}
    if stored.kind == "M":
        described = {"units": f"{words[unit]} since 1970-01-01", "calendar": "proleptic_gregorian"}
    return lambda values: values.astype(f"{stored.kind}8[{unit}]").view(np.int64), described
