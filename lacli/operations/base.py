"""What every factorization declares. Shapes, allocation, sinks and help derive from it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, ClassVar, Literal, NamedTuple, Self, get_args

import numpy as np

from lacli.arrays import Array, Shape
from lacli.errors import InputError, NotSquareError

Uplo = Literal["lower", "upper"]

INFO_OUTSIDE_RANGE = -2
INFO_NOT_FINITE = -4
INFO_OVERFLOW = -100
INFO_BELOW_MIN_RCOND = -102


class Output(NamedTuple):
    """One array of a result, for one matrix."""

    shape: Shape
    kind: Literal["scalar", "real", "complex", "index"] = "scalar"
    default: bool = True


@dataclass(frozen=True)
class Operation:
    """A factorization. The fields of a subclass are the command's own options."""

    name: ClassVar[str]
    #: Every array that it can write, in the order of the slots in native/operations/NAME.hpp.
    array_names: ClassVar[tuple[str, ...]]
    #: What a positive info means; `{info}` stands for the code.
    failure: ClassVar[str] = "the iteration did not converge"
    #: Whether the arrays of a matrix with a positive info are meaningful.
    valid_when_singular: ClassVar[bool] = False
    #: Whether large matrices go to BLAS, whose threads can share the work on one.
    uses_blas: ClassVar[bool] = True
    #: What to use in its place on matrices that are not Hermitian.
    unsymmetric_twin: ClassVar[str] = ""

    @classmethod
    def recorded(cls, options: Mapping[str, Any]) -> Self:
        """The operation of a result whose attribute `options` is this."""
        return cls(**{own.name: options[own.name] for own in fields(cls) if own.name in options})

    @property
    def kernel(self) -> str:
        """The name of its header in native/operations/."""
        return self.name.replace("-", "_")

    @property
    def inputs(self) -> Mapping[str, int]:
        """The name of each input, and how many of its trailing axes make one item."""
        return {"A": 2}

    @property
    def needs_lapack(self) -> bool:
        """Whether an option is set that our own kernels leave to LAPACK."""
        return False

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        """The arrays on offer for items of these shapes. Refuses shapes that do not fit."""
        raise NotImplementedError

    def why_absent(self, name: str) -> str:
        """Ends the sentence that refuses an array which `outputs` does not offer."""
        return "with these options"

    def factor_entries(self, shape: Shape) -> int:
        """How many numbers the kernel keeps of an A that several B share; 0 if it keeps none."""
        return 0

    def largest_info(self, shape: Shape) -> int:
        """A bound on the info codes for an A of this shape."""
        return 2 * min(shape)

    def resolved(self, shapes: Sequence[Shape]) -> Self:
        """This operation with the options that the shapes of whole inputs imply."""
        return self

    def compute_dtype(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        """The dtype that the kernel works in, given that of the inputs."""
        return dtype

    def result_when_empty(self, name: str, shape: Shape) -> Array:
        """An array of the result where A has no entries: all bases and orders are the identity."""
        if name == "rcond":
            return np.ones(())
        if len(shape) == 2:
            return np.eye(*shape)
        return np.arange(shape[0]) if shape else np.zeros(())

    def entries_read(self, position: int, shape: Shape) -> Array:
        """A mask of the entries of one item of an input that the kernel looks at."""
        return np.ones(shape, dtype=bool)

    def triangle_warning(self, count: int) -> str:
        """What to say when the ignored triangle of `count` matrices contradicts the assumption."""
        return (
            f"{matrices_are(count)} not Hermitian, and only the lower triangle was read; "
            f"for general matrices use {self.unsymmetric_twin}, or give --uplo lower or "
            "--uplo upper to name the triangle that holds the data"
        )

    def doubt_warning(self, count: int, place: str) -> str:
        """What to say of the matrices whose result the kernel has marked as doubtful."""
        raise NotImplementedError

    def explain(self, info: int) -> str:
        """An info code in words."""
        if info > 0:
            return self.failure.format(info=info)
        return {
            0: "done",
            INFO_OUTSIDE_RANGE: "the matrix is not triangular outside --low and --high",
            INFO_NOT_FINITE: "the input holds NaN or infinity",
            INFO_OVERFLOW: "the input is finite but the result overflows",
            INFO_BELOW_MIN_RCOND: "the reciprocal condition number is below --min-rcond",
        }.get(info, "not a code that lacli writes")

    def options(self) -> dict[str, Any]:
        """The options as JSON values; `type(self)(**options)` is the same operation."""
        # Without --min-rcond, a result has just the options that earlier releases recorded.
        return {k: v for k, v in asdict(self).items() if (k, v) != ("min_rcond", None)}

    def order(self, shape: Shape) -> int:
        """The order of a matrix that has to be square."""
        rows, columns = shape
        if rows != columns:
            raise NotSquareError(
                f"{self.name} needs square matrices, and these are {rows}×{columns}; "
                "the last two axes are the rows and the columns"
            )
        return rows


def matrices(count: int) -> str:
    return "1 matrix" if count == 1 else f"{count:,} matrices"


def matrices_are(count: int) -> str:
    return f"{matrices(count)} {'is' if count == 1 else 'are'}"


def check_choice(option: str, value: object, choices: object) -> None:
    """Refuses a value that the Literal type `choices` does not list. None means not given."""
    if value is not None and value not in get_args(choices):
        raise InputError(f"--{option} is one of {', '.join(get_args(choices))}, not {value!r}")


def check_min_rcond(value: object) -> None:
    if value is not None and not (type(value) in (int, float) and 0 <= value <= 1):  # type: ignore[operator]
        raise InputError(f"--min-rcond is a number from 0 to 1, such as 1e-12, not {value!r}")


def singular_warning(subject: str, place: str, result: str) -> str:
    return (
        f"{subject} singular to working precision{place}, so {result} may be meaningless; "
        "give --min-rcond to make such matrices fail"
    )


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


def triangle(shape: Shape, uplo: Uplo | None, *, diagonal: bool = True) -> Array:
    """The mask of the triangle that `uplo` names."""
    lower = np.tri(shape[0], k=0 if diagonal else -1, dtype=bool)
    return lower.T if uplo == "upper" else lower
