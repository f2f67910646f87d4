"""What every operation declares. Its command, shapes, allocation and route derive from that."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache
from inspect import Parameter
from typing import Any, ClassVar, Literal, NamedTuple, Self, dataclass_transform

import numpy as np

from lacli.arrays import MASKED, Array, Shape
from lacli.errors import InputError, NotSquareError
from lacli.operations.options import Declared
from lacli.operations.tuning import Tuning
from lacli.wording import matrices

INFO_OUTSIDE_RANGE = -2
INFO_NOT_FINITE = -4
INFO_OVERFLOW = -100
INFO_NOT_A_NUMBER = -101
INFO_BELOW_MIN_RCOND = -102

#: Those that frames give.
NEGATIVE_CODES = {
    INFO_OUTSIDE_RANGE: "the matrix is not triangular outside --low and --high",
    INFO_NOT_FINITE: "the input holds NaN or infinity",
    INFO_OVERFLOW: "the input is finite but the result overflows",
    INFO_BELOW_MIN_RCOND: "the reciprocal condition number is below --min-rcond",
}
#: The usual meanings of a positive info. The first also serves operations that never give one.
NO_CONVERGENCE = "the iteration did not converge"
ZERO_PIVOT = "pivot {info} is zero, so the matrix is singular"
NOT_POSITIVE = "leading minor {info} is not positive definite"

#: Every declaration enters itself here.
OPERATIONS: dict[str, type["Operation"]] = {}


class Input(NamedTuple):
    """One input, which the command takes by position."""

    name: str
    #: `{}` stands for the ways to name a file.
    help: str = "{}"
    #: How many of its trailing axes make one item.
    axes: int = 2


class Output(NamedTuple):
    """One array of a result, for one matrix."""

    shape: Shape
    kind: Literal["scalar", "real", "complex", "index"] = "scalar"
    default: bool = True


@dataclass_transform(frozen_default=True)
class Operation:
    """A subclass with a `name` declares an operation, and becomes a frozen dataclass. Its docstring
    is the command's help, and its fields, each annotated with an `Option`, are its options."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    name: ClassVar[str]
    arguments: ClassVar[tuple[Input, ...]] = (Input("A"),)
    #: Every array that it can write, in the order of its frame's slots.
    array_names: ClassVar[tuple[str, ...]]
    #: What a positive info means; `{info}` stands for the code.
    failure: ClassVar[str]
    #: Whether the arrays of a matrix with a positive info are meaningful.
    valid_when_singular: ClassVar[bool] = False
    #: Whether large matrices go to BLAS, whose threads can share the work on one.
    uses_blas: ClassVar[bool] = True
    required: ClassVar[set[str]] = {"array_names", "failure", "tuning", "outputs"}

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            if missing := cls.required - vars(cls).keys():
                raise TypeError(f"{cls.name} does not declare {', '.join(sorted(missing))}")
            # Compiling the three methods below for each operation would delay every start.
            dataclass(frozen=True, eq=False, repr=False)(cls)
            if OPERATIONS.setdefault(cls.name, cls) is not cls:
                raise TypeError(f"{cls.name} is declared twice")

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({options})"

    def __post_init__(self) -> None:
        for name, declared in self.declared_options().items():
            if (value := getattr(self, name)) is not declared.default:
                declared.check(name, value)
        self.check_options()

    def check_options(self) -> None:
        """Refuses options that are wrong together, for any input."""

    @classmethod
    @cache
    def declared_options(cls) -> dict[str, Declared]:
        return {own.name: Declared.of(own.type, own.default) for own in fields(cls)}

    @classmethod
    def sort_arguments(cls, given: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """The inputs and the own options among the arguments of a command or a function."""
        positional, own, further = cls._argument_names()
        inputs, options = [given[name] for name in positional], {name: given[name] for name in own}
        for name in further:
            options[name] = given[name] is not None
            inputs += [given[name]] * options[name]
        return inputs, options

    @classmethod
    @cache
    def _argument_names(cls) -> tuple[list[str], list[str], list[str]]:
        """Those of the inputs, of the options, and of the options that name a further input."""
        own = cls.declared_options()
        further = [name for name in own if own[name].option.role == "input"]
        return [each.name.lower() for each in cls.arguments], [*own], further

    @classmethod
    def recorded(cls, options: Mapping[str, Any]) -> Self:
        """The operation of a result whose attribute `options` is this."""
        for name, declared in cls.declared_options().items():
            if declared.default is Parameter.empty and options.get(name) is None:
                raise InputError(f"{cls.name} needs its option {name}; give it with --options")
        return cls(**{name: options[name] for name in cls.declared_options() if name in options})

    def options(self) -> dict[str, Any]:
        """The options as JSON values; `type(self)(**options)` is the same operation."""
        # As in every release: these two come first, and `min_rcond` only if it is given.
        given = sorted(vars(self).items(), key=lambda item: item[0] not in ("uplo", "vector"))
        return {name: value for name, value in given if (name, value) != ("min_rcond", None)}

    @property
    def framed(self) -> "Operation":
        """The declaration that its frame is held against. Operations that share a frame, or choose
        among several, give a declaration without a name, which no command is made of."""
        return self

    @property
    def frame(self) -> str:
        """The name of its header in native/operations/."""
        return self.name.replace("-", "_")

    def frame_options(self) -> dict[str, Any]:
        own = self.declared_options()
        return {name: getattr(self, name) for name in own if own[name].option.role == "frame"}

    @property
    def tuning(self) -> Tuning:
        raise NotImplementedError

    @property
    def lapack_option(self) -> str:
        """An option that is set, and that our own kernels leave to LAPACK."""
        return ""

    def lacks_gpu_library(self, arrays: Collection[str]) -> tuple[str, int] | None:
        """What cuSOLVER cannot do for these arrays, and up to which order our kernels do it."""
        return None

    def decisive_shape(self, *shapes: Shape) -> Shape:
        """The shape of the matrix that takes the most work."""
        return shapes[0]

    def gpu_gap(self, shape: Shape, count: int, arrays: Collection[str]) -> str:
        """What a GPU has to leave to the host, for `count` matrices of this shape."""
        if self.lapack_option:
            return f"{self.name} with {self.lapack_option}"
        step, limit = self.lacks_gpu_library(arrays) or ("", min(shape))
        return f"{step} above order {limit}" if min(shape) > limit else ""

    @property
    def inputs(self) -> Mapping[str, int]:
        """The name of each input, and how many of its trailing axes make one item."""
        return {each.name: each.axes for each in self.arguments}

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        """The arrays on offer for items of these shapes. Refuses shapes that do not fit."""
        raise NotImplementedError

    def why_absent(self, name: str) -> str:
        """Ends the sentence that refuses an array which `outputs` does not offer."""
        return "with these options"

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
        return f"only one triangle of {matrices(count)} was read, and the other contradicts it"

    def doubt_warning(self, count: int, place: str) -> str:
        """What to say of the matrices whose result the kernel has marked as doubtful."""
        return f"the result of {matrices(count)}{place} may be meaningless"

    def explain(self, info: int) -> str:
        """An info code in words."""
        return self.failure.format(info=info) if info > 0 else explain_alone(info)

    def order(self, shape: Shape, position: int = 0) -> int:
        """The order of a matrix that has to be square, in the input at that position."""
        rows, columns = shape
        if rows != columns and position:
            name = self.arguments[position].name
            raise InputError(f"{self.name} needs a square {name}, and it is {rows}×{columns}")
        if rows != columns:
            raise NotSquareError(
                f"{self.name} needs square matrices, and these are {rows}×{columns}; "
                "the last two axes are the rows and the columns"
            )
        return rows


def explain_alone(info: int) -> str:
    """An info code in words, whichever operation gave it."""
    if info >= 0:
        return "failed; the meaning depends on the command" if info else "done"
    if info == MASKED:
        return "left out by --mask"
    if info == INFO_NOT_A_NUMBER:
        return "the formula gives NaN or infinity from finite input"
    return NEGATIVE_CODES.get(info, "not a code that lacli writes")


def singular_warning(subject: str, place: str, result: str) -> str:
    return (
        f"{subject} singular to working precision{place}, so {result} may be meaningless; "
        "give --min-rcond to make such matrices fail"
    )
