"""Times as the CF conventions store them: numbers of some unit since some date.

xarray counts from the first time in each file, so the numbers of two files say little alone.
"""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

import numpy as np

from lacli.arrays import Array
from lacli.silence import warnings_ignored

_MICROSECOND = timedelta(microseconds=1)
#: The largest first, with their microseconds.
_UNITS = {"days": 86_400 * 10**6, "seconds": 10**6, "microseconds": 1}


def are_times(attributes: Mapping[str, Any]) -> bool:
    return " since " in str(attributes.get("units"))


def counted_alike(
    times: Sequence[tuple[Array, Mapping[str, Any]]],
) -> tuple[list[Array], str] | None:
    """The values of each as whole numbers since the date of the first, and their units.

    None if cftime is not installed, or cannot relate their units and calendars.
    """
    try:
        import cftime

        with warnings_ignored():  # Of years before 1.
            scales = [
                cftime.num2date([0, 1], own["units"], own.get("calendar", "standard"))
                for _, own in times
            ]
            start = scales[0][0]
            counts = [
                _microseconds(values, one - zero, _in_calendar_of(start, zero) - start)
                for (values, _), (zero, one) in zip(times, scales, strict=True)
            ]
    except (ImportError, ValueError, TypeError, LookupError, AttributeError, OverflowError):
        return None
    unit = next(name for name, size in _UNITS.items() if not any((x % size).any() for x in counts))
    return [x // _UNITS[unit] for x in counts], f"{unit} since {start.isoformat(' ')}"


def _in_calendar_of(model: Any, date: Any) -> Any:
    return date if date.calendar == model.calendar else date.change_calendar(model.calendar)


def _microseconds(values: Array, step: timedelta, offset: timedelta) -> Array:
    size, start = step // _MICROSECOND, offset // _MICROSECOND
    if not (np.abs(values.astype(float)) * size + abs(start) < 2**62).all():
        raise OverflowError  # A time that is missing, too.
    if values.dtype.kind == "f":
        return np.asarray(np.rint(values.astype(float) * size).astype(np.int64) + start)
    return np.asarray(values.astype(np.int64) * size + start)
