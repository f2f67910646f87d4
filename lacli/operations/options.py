"""How an option is declared, and the options that several operations share."""

import cmath
from collections.abc import Callable
from dataclasses import MISSING
from inspect import Parameter
from sys import float_info
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

import numpy as np

from lacli.errors import InputError

Uplo = Literal["lower", "upper"]
Side = Literal["left", "right"]
Trans = Literal["n", "t", "c"]


class Option(NamedTuple):
    """Annotates a field of an operation. The field's type and default are those of the option."""

    help: str
    metavar: str | None = None
    #: "frame": the frame has a field of this name. "shape": it only decides shapes or the dtype.
    #: "input": it names a further input, and the field says whether there is one.
    role: Literal["frame", "shape", "input"] = "frame"
    #: Refuses a value that is wrong for any input.
    check: Callable[[Any], None] | None = None


class Declared(NamedTuple):
    """All that is known of one option."""

    kind: Any
    #: `Parameter.empty` if the option has to be given.
    default: Any
    option: Option
    #: The words that it takes, or the name of its type; and "NoneType" if it may be left out.
    takes: tuple[str, ...]

    @classmethod
    def of(cls, annotation: Any, default: Any) -> "Declared":
        kind, option = get_args(annotation)
        return cls(kind, Parameter.empty if default is MISSING else default, option, _takes(kind))

    def check(self, name: str, value: object) -> None:
        if self.option.check and value is not None:
            self.option.check(value)
        optional = NoneType.__name__ in self.takes
        words = self.takes[: -1 if optional else None]
        known = value in words if isinstance(value, str) else optional and value is None
        if len(words) > 1 and not known:
            given = value if optional else str(value)
            raise InputError(
                f"--{name.replace('_', '-')} is one of {', '.join(words)}, not {given!r}"
            )


def _takes(kind: Any) -> tuple[str, ...]:
    if get_origin(kind) in (Union, UnionType):
        return tuple(word for part in get_args(kind) for word in _takes(part))
    return get_args(kind) or (kind.__name__,)


def _check_min_rcond(value: Any) -> None:
    if not (type(value) in (int, float) and 0 <= value <= 1):
        raise InputError(f"--min-rcond is a number from 0 to 1, such as 1e-12, not {value!r}")


def check_rtol(value: Any) -> None:
    if not (type(value) in (int, float) and 0 <= value <= float_info.max):
        raise InputError(f"--rtol is a finite number of at least 0, not {value!r}")


def check_real(flag: str, value: Any) -> None:
    if not (type(value) in (int, float) and abs(value) <= float_info.max):
        raise InputError(f"{flag} is a finite real number, not {value!r}")


def finite_complex(flag: str, value: Any) -> complex:
    """A number, or the text of one."""
    try:
        number = complex(value)
    except (TypeError, ValueError, OverflowError):
        number = cmath.nan
    if not cmath.isfinite(number):
        raise InputError(f"{flag} is a finite number such as -1 or 1+2j, not {value!r}")
    return number


def check_fits(flag: str, value: complex, dtype: np.dtype[Any]) -> None:
    """Refuses a number that the kernels of this dtype cannot hold."""
    if value.imag and dtype.kind != "c":
        raise InputError(f"a complex {flag} needs complex data; give a complex --dtype")
    size, limits = max(abs(value.real), abs(value.imag)), np.finfo(dtype)
    if size and not float(limits.tiny) <= size <= float(limits.max):
        raise InputError(f"{flag} is out of the range of {dtype}; scale the data instead")


def as_json(number: complex) -> float | str:
    """JSON has no complex numbers."""
    return str(number).strip("()") if number.imag else number.real


Triangle = Annotated[
    Uplo | None, Option("The triangle to read. Default: lower, with a check of the other.")
]
Keep = Annotated[int | None, Option("Write the first K values and their vectors.", "K")]
Descending = Annotated[bool, Option("Largest first.")]
Full = Annotated[bool, Option("Square unitary factors, not thin ones.")]
Vector = Annotated[bool, Option("B is (batch..., n), and so is x.", role="shape")]
MinRcond = Annotated[
    float | None,
    Option(
        "Fail a matrix to be inverted whose reciprocal condition is below X (info -102). "
        "Default: only warn of singular ones; 0 does not.",
        "X",
        check=_check_min_rcond,
    ),
]


def kept(keep: int | None, available: int) -> int:
    """How many of the `available` values `--keep` leaves."""
    if keep is None:
        return available
    if type(keep) is not int or not 1 <= keep <= available:
        raise InputError(
            f"--keep {keep} does not fit: these matrices have {available} values, "
            "so give a whole number from 1 to that"
        )
    return keep
