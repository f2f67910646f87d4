"""What the attributes of NetCDF's CF conventions make of stored numbers.

netCDF4 can apply them too, but it unpacks in the type of the attributes, where integers wrap
around, and it masks nothing in a complex variable.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lacli.arrays import Array
from lacli.errors import InputError
from lacli.formats.storage.base import Derived, Storage
from lacli.formats.storage.boxes import Box
from lacli.formats.storage.elements import DType, floating, number_dtype, place

ATTRIBUTES = (
    "scale_factor",
    "add_offset",
    "_FillValue",
    "missing_value",
    "valid_range",
    "valid_min",
    "valid_max",
    "_Unsigned",
)
#: What NetCDF leaves in unwritten entries if there is no _FillValue. In a byte, any value is data.
_DEFAULT_FILL = {
    "i2": -(2**15) + 1,
    "i4": -(2**31) + 1,
    "i8": -(2**63) + 2,
    "u2": 2**16 - 1,
    "u4": 2**32 - 1,
    "u8": 2**64 - 2,
    "f4": 15 * 2.0**119,
    "f8": 15 * 2.0**119,
}


class Unpacked(Derived):
    """Missing entries become NaN, so integers are read as floats."""

    def __init__(
        self,
        label: str,
        inner: Storage,
        attributes: Mapping[str, Any],
        *,
        default_fill: bool = True,
    ) -> None:
        """Only NetCDF has a `default_fill`, which marks missing entries without an attribute."""
        super().__init__(inner, inner.dtype)
        self._attributes, self._default_fill = attributes, default_fill
        self._meant = _meant_dtype(inner.dtype, attributes)
        self._scale = self._coefficient(label, "scale_factor", 1)
        self._offset = self._coefficient(label, "add_offset", 0)
        self._packed = bool(self._scale != 1 or self._offset != 0)
        coefficients = (self._scale, self._offset) if self._packed or self._has_both() else ()
        self.dtype = floating(np.result_type(self._meant, *coefficients))
        self._marks = self._missing_marks()
        self._lowest, self._highest = self._valid_range()

    def read(self, box: Box, out: Array, threads: int = 1) -> None:
        idle = not (self._packed or self._marks or self._lowest or self._highest)
        if idle and self.dtype == self.inner.dtype:
            self.inner.read(box, out, threads)
            return
        for piece, target in self.pieces(box, out):
            in_place = target.dtype == self.inner.dtype and not self._packed
            stored = target if in_place else np.empty(target.shape, self.inner.dtype)
            self.inner.read(piece, stored, threads)
            values = self.unpack(stored)
            if values is not target:
                place(target, values)

    def unpack(self, stored: Array) -> Array:
        """The numbers that `stored` stands for. It may be overwritten."""
        meant = stored if stored.dtype == self._meant else stored.view(self._meant)
        with np.errstate(all="ignore"):  # The kernels report whatever is not finite.
            tests = [meant == mark for mark in self._marks]
            tests += [meant < limit for limit in self._lowest]
            tests += [meant > limit for limit in self._highest]
            values = meant.astype(self.dtype, copy=False)
            if self._scale != 1:
                values *= self._scale
            if self._offset != 0:
                values += self._offset
        for missing in tests:
            if missing.any():
                values[missing] = np.nan
        return values

    def _has_both(self) -> bool:
        """A pair of coefficients gives the unpacked type, even if they change no value."""
        return "scale_factor" in self._attributes and "add_offset" in self._attributes

    def _coefficient(self, label: str, key: str, idle: int) -> Any:
        if key not in self._attributes:
            return idle
        numbers = _numbers(self._attributes[key])
        if len(numbers) != 1 or numbers.dtype.kind == "c":
            raise InputError(
                f"{label} cannot be unpacked: its {key} is not one real number; "
                "correct that attribute, for example with `ncatted`"
            )
        return numbers[0]

    def _missing_marks(self) -> list[Any]:
        """The stored values that mean "missing". NaN needs no test."""
        marks = self._as_stored("_FillValue")
        parts = self.inner.dtype.type(0).real.dtype
        if not marks and self._default_fill and (default := _DEFAULT_FILL.get(parts.str[1:])):
            fill = complex(default, default) if self._meant.kind == "c" else default
            marks = [np.array(fill, self.inner.dtype).view(self._meant)[()]]
        marks += self._as_stored("missing_value")
        return [mark for mark in dict.fromkeys(marks) if not np.isnan(mark)]

    def _valid_range(self) -> tuple[list[Any], list[Any]]:
        """The lowest and the highest valid value; a list is empty if there is no such limit."""
        if self._meant.kind == "c":
            return [], []
        if limits := self._as_stored("valid_range", 2):
            return limits[:1], limits[1:]
        return self._as_stored("valid_min", 1), self._as_stored("valid_max", 1)

    def _as_stored(self, key: str, count: int | None = None) -> list[Any]:
        """The numbers of an attribute, ready to be compared with stored ones."""
        if key not in self._attributes:
            return []
        numbers = _numbers(self._attributes[key])
        if not len(numbers) or len(numbers) != (count or len(numbers)):
            return self._ignore(key, "does not hold the numbers that it should")
        if numbers.dtype.kind == "c" and self._meant.kind != "c":
            return self._ignore(key, "is complex")
        if self._meant.kind in "fc":
            # The writer rounded a mark such as the double -999.9 when it stored it in a float.
            with np.errstate(over="ignore"):
                return list(numbers.astype(self._meant))
        with np.errstate(invalid="ignore"):
            narrowed = numbers.astype(self.inner.dtype)
        if self._packed and numbers.dtype.kind == "f" and not np.isnan(numbers).all():
            # CF asks for the packed type. With floats, some writers mean unpacked values.
            if (narrowed != numbers).any() and (numbers.astype(self._meant) != numbers).any():
                return self._ignore(key, "is no value of its packed type")
            self.warnings.append(f"has a {key} of floats, which is compared with packed values")
        # Under _Unsigned, the byte 255 may be spelt as -1 or, in a wider type, as 255.
        spellings = zip(narrowed.view(self._meant), narrowed == numbers, numbers, strict=True)
        return [wrapped if fits else number for wrapped, fits, number in spellings]

    def _ignore(self, key: str, fault: str) -> list[Any]:
        self.warnings.append(f"is read without its {key}, which {fault}")
        return []


class Truths(Derived):
    """The bytes that xarray saves in the place of booleans."""

    def __init__(self, inner: Storage) -> None:
        super().__init__(inner, np.dtype(bool))

    def read(self, box: Box, out: Array, threads: int = 1) -> None:
        for piece, target in self.pieces(box, out):
            self.inner.read(piece, stored := np.empty(target.shape, self.inner.dtype), threads)
            place(target, stored.astype(bool))


def _numbers(attribute: Any) -> Array:
    """The values of an attribute in their own type; none if they are not numbers."""
    values = np.ravel(attribute)
    if (dtype := number_dtype(values.dtype)) is not None:
        place(numbers := np.empty(values.shape, dtype), values)
        return numbers
    try:
        return values.astype(np.float64)  # Some writers give a number as text.
    except (TypeError, ValueError):
        return np.empty(0)


def _meant_dtype(stored: DType, attributes: Mapping[str, Any]) -> DType:
    """Classic NetCDF has only signed integers, so attributes tell of unsigned ones."""
    if stored.kind not in "iu":
        return stored
    kind: str = stored.kind
    if "_Unsigned" in attributes:
        said = np.ravel(attributes["_Unsigned"]).astype(str).tolist()
        kind = {"true": "u", "false": "i"}.get("".join(said).lower(), kind)
    elif stored == np.int8:
        limits = _numbers(attributes.get("valid_range", ()))
        if limits.dtype.kind == "i" and len(limits) == 2 and 0 <= limits[0] <= 127 < limits[1]:
            kind = "u"
    return np.dtype(f"{kind}{stored.itemsize}")
