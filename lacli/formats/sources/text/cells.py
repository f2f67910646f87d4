"""What one cell of text means. Python's `float` reads the digits; this knows the spellings."""

import re
from collections.abc import Iterable, Sequence
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lacli.arrays import Array

#: How spreadsheets, R, pandas, Julia and databases write a missing value, in lower case.
_MISSING = {"", "na", "n/a", "#n/a", "<na>", "null", "none", "missing"}
#: Spaces and apostrophes between thousands; the other of point and comma is one too.
_BETWEEN_THOUSANDS = " \u00a0\u2009\u202f'’"
_USUAL = re.compile(r"-?\d++(?:[.,]\d++)?(?:[eE][-+]?\d++)?")
_PART = r"\d++(?:\.\d++)?(?:[eE][-+]?\d++)?"
_USUAL_COMPLEX = re.compile(rf" *(\()?(-?{_PART}[-+]{_PART})[ij](?(1)\))")
_NOTE = re.compile(r"\s#.*")
_WORDS = {".": "point", ",": "comma"}


class Kind(Enum):
    MISSING = "missing"
    NUMBER = "number"
    TEXT = "text"


class Unreadable(ValueError):
    """A cell is no number in the notation at hand. `cause` is None if it is none in any."""

    def __init__(self, place: int, cause: str | None) -> None:
        self.place, self.cause = place, cause


class _Spelling:
    """Numbers with one decimal mark."""

    def __init__(self, mark: str, other: str) -> None:
        point, between = re.escape(mark), other + _BETWEEN_THOUSANDS
        unsigned = rf"(?:(?:\d++(?:{point}\d*+)?|{point}\d++)(?:[ed][-+]?\d++)?|inf(?:inity)?|nan)"
        self._real = re.compile(rf"[-+]?{unsigned}", re.IGNORECASE)
        # In India, the groups before the last have two digits.
        groups = rf"\d?([{between}])\d{{3}}(?:\1\d{{3}})*" + r"|(?:,\d\d)+,\d{3}" * (other == ",")
        self._grouped = re.compile(rf"[-+]?[1-9]\d?(?:{groups})(?:{point}\d*)?")
        # Older versions of NumPy write 1+-2j.
        both = rf"(?:([-+]?{unsigned}) *+(?=[-+]))?(?:\+(?=-))?([-+]?) *+({unsigned})\*?(?:i|j|im)"
        self._complex = re.compile(both, re.IGNORECASE)
        self._as_python = str.maketrans({**dict.fromkeys(between), mark: ".", "d": "e", "D": "e"})

    def value(self, cell: str) -> complex | None:
        if self._real.fullmatch(cell) or self._grouped.fullmatch(cell):
            return float(cell.translate(self._as_python))
        bare = cell[1:-1].strip() if cell.startswith("(") and cell.endswith(")") else cell
        if parts := self._complex.fullmatch(bare):
            real, imaginary = parts[1] or "0", parts[2] + parts[3]
            return complex(*(float(part.translate(self._as_python)) for part in (real, imaginary)))
        return None


_SPELLINGS = {".": _Spelling(".", ","), ",": _Spelling(",", ".")}


def bare(cell: str) -> str:
    """Without blanks around it, or the quotes that a blank has kept from being quotes."""
    cell = cell.strip().strip("\ufeff\u200b")
    return cell[1:-1].strip() if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def _cleaned(cell: str) -> str:
    cell = bare(_NOTE.sub("", cell.strip())).replace("−", "-")
    # The C libraries of Windows and of some Unixes write nan(ind).
    return "nan" if re.fullmatch(r"(?ai)[-+]?nan\(\w*\)", cell) else cell


@lru_cache(1 << 14)
def _readings(cell: str) -> dict[str, complex]:
    """Its value for each decimal mark with which it has one."""
    cell = _cleaned(cell)
    values = {mark: spelling.value(cell) for mark, spelling in _SPELLINGS.items()}
    return {mark: value for mark, value in values.items() if value is not None}


def kind_of(cell: str) -> Kind:
    if is_number(cell):
        return Kind.NUMBER
    word = _cleaned(cell)
    return Kind.MISSING if word.lower() in _MISSING and word != "Na" else Kind.TEXT  # Sodium.


def is_number(cell: str) -> bool:
    return bool(_USUAL.fullmatch(cell) or _readings(cell))


def has_two_values(cell: str) -> bool:
    """As 1.234 and 1,234 have."""
    return len(set(_readings(cell).values())) > 1


def rough_value(cell: str) -> float:
    """For telling a header from data, before the notation is known. NaN if it has none."""
    readings = _readings(cell)
    return readings.get("," if "," in cell else ".", next(iter(readings.values()), np.nan)).real


class Notation(NamedTuple):
    """How a file writes numbers."""

    #: None until a cell has shown it.
    decimal: str | None = None
    #: Whether the other of point and comma is known to stand between thousands.
    grouped: bool = False

    def settled(self, cells: Iterable[str], delimiter: str) -> "Notation":
        """With what these cells show. 1,5 and 1,234.5 can be read in one way only; 1,234 cannot."""
        if self.decimal:
            return self
        marked = [cell for cell in cells if "." in cell or "," in cell]
        shown = (next(iter(values)) for values in map(_readings, marked) if len(values) == 1)
        if mark := next(shown, None):
            other = "," if mark == "." else "."
            telling = (c for c in marked if other in c and list(_readings(c)) == [mark])
            return Notation(mark, any(telling))
        # Semicolons stand between cells where commas are decimal, and points between thousands.
        if delimiter != ";" and any("." in cell and is_number(cell) for cell in marked):
            return Notation(".")
        return self

    def values(self, cells: Sequence[str]) -> Array:
        """Raises `Unreadable` for the first cell that is not a number."""
        joined = "\0".join(cells)
        foreign = {".": "_", ",": "_.", None: "_."}[self.decimal]  # `float` would take these.
        if any(character in joined for character in foreign) or joined.count("\0") >= len(cells):
            return np.array([self._value(place, cell) for place, cell in enumerate(cells)])
        plain = joined.replace(",", ".").split("\0") if self.decimal == "," else cells
        try:
            return np.array(plain, np.float64)
        except ValueError:
            values: list[complex] = []
        for place, cell in enumerate(plain):
            try:
                values.append(float(cell or "nan"))
            except ValueError:
                usual = self.decimal and _USUAL_COMPLEX.fullmatch(cell)
                values.append(
                    complex(f"{usual[2]}j") if usual else self._value(place, cells[place])
                )
        return np.array(values)

    def _value(self, place: int, cell: str) -> complex:
        readings, mark = _readings(cell), self.decimal
        if not readings:
            if kind_of(cell) is Kind.MISSING:
                return np.nan
            raise Unreadable(place, None)
        if len(readings) == 1 and mark not in readings:
            own, usual = _WORDS[next(iter(readings))], _WORDS[mark or "."]
            raise Unreadable(
                place,
                f"is a number only with a decimal {own}, and the file is read with a decimal "
                f"{usual}; write all numbers alike, or give --decimal {own}",
            )
        number = _cleaned(cell)
        between = [each for each in ".," if each in number and each != mark]
        if len(readings) > 1 and between and not self.grouped:
            raise Unreadable(
                place,
                f"could be {readings['.'].real:.15g} or {readings[','].real:.15g}; give "
                "--decimal point for the first, or --decimal comma for the second",
            )
        return readings[mark or "."]
