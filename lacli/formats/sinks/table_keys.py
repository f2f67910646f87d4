"""The columns that say which matrix a row belongs to: batch indices, or labels."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from operator import itemgetter

import numpy as np

from lacli.arrays import Array, Shape
from lacli.formats.labels import Coordinate, Labels

#: From the index of each row along each batch axis, to its cells.
Key = Callable[[Sequence[Array]], Array]

_TIME_UNITS = {"days": "D", "hours": "h", "minutes": "m", "seconds": "s"} | {
    f"{prefix}seconds": f"{prefix[0] if prefix != 'micro' else 'u'}s"
    for prefix in ("milli", "micro", "nano")
}
_SINCE = re.compile(
    r"(\w+) since (\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?)(?:Z|\+00:00)?"
)


def key_columns(batch: Shape, labels: Labels, taken: Collection[str]) -> dict[str, Key]:
    """For each axis its own coordinate, or else its index; then the other coordinates."""
    coordinates = {each.name: each for each in labels.coordinates if each.axes}
    keys: dict[str, Key] = {}

    def add(name: str, key: Key) -> None:
        while name in taken or name in keys:
            name = f"batch_{name}"
        keys[name] = key

    for axis, dimension in enumerate(labels.dimensions):
        own = coordinates.get(dimension or "")
        if own and own.axes == (axis,):
            add(own.name, _looked_up(coordinates.pop(own.name)))
        else:
            add(dimension or ("index" if len(batch) == 1 else f"index_{axis}"), itemgetter(axis))
    for name, coordinate in coordinates.items():
        add(name, _looked_up(coordinate))
    return keys


def _looked_up(coordinate: Coordinate) -> Key:
    return partial(_at, _readable(coordinate), coordinate.axes)


def _at(values: Array, axes: Shape, indices: Sequence[Array]) -> Array:
    return values[tuple(indices[axis] for axis in axes)]


def _readable(coordinate: Coordinate) -> Array:
    """A table has no room for attributes, so what they say of the numbers is applied."""
    values, attributes = np.asarray(coordinate.read()), coordinate.attributes
    if values.dtype.kind not in "iuf":
        return values.astype(str)
    values = values.astype(values.dtype.newbyteorder("="))
    missing = np.isin(values, np.ravel(attributes.get("_FillValue", []))) | np.isnan(values)
    if missing.any():
        values = np.where(missing, np.nan, values)
    since = _SINCE.fullmatch(str(attributes.get("units")))
    calendar = str(attributes.get("calendar", "standard")).lower()
    if since and since[1] in _TIME_UNITS and not missing.any():
        # NumPy's calendar is Gregorian even before 1582, when the standard one is Julian.
        is_standard = calendar in ("standard", "gregorian") and since[2] > "1583"
        if is_standard or calendar == "proleptic_gregorian":
            with suppress(ValueError, OverflowError):
                return _dates(values, np.datetime64(since[2]), _TIME_UNITS[since[1]])
    return values


def _dates(values: Array, origin: np.datetime64, unit: str) -> Array:
    if values.dtype.kind == "f":
        per_unit = np.timedelta64(1, unit) / np.timedelta64(1, "us")  # type: ignore[call-overload]
        values, unit = np.rint(values.astype(np.float64) * per_unit), "us"
    dates = origin + values.astype(np.int64).astype(f"timedelta64[{unit}]")
    coarsest = next(
        u for u in ("D", "s", "ms", "us", "ns") if (dates.astype(f"M8[{u}]") == dates).all()
    )
    return np.asarray(dates.astype(f"M8[{coarsest}]"), str)
