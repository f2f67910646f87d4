"""Functions of a square matrix: the exponential, the logarithm, the square root and powers."""

from collections.abc import Collection
from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from lacli.arrays import Array, Shape
from lacli.errors import InputError
from lacli.operations.base import NO_CONVERGENCE, Operation, Output
from lacli.operations.function_frames import (
    Exponential,
    HermitianFunction,
    SchurFunction,
    WholePower,
)
from lacli.operations.kinds import OnTriangle
from lacli.operations.options import Option, Uplo, as_json, check_fits, check_real, finite_complex
from lacli.operations.tuning import Tuning
from lacli.wording import matrices, matrices_are

Structure = Literal["general", "hermitian"]

#: The positive info codes, beside 1 for an iteration that did not converge.
INFO_NEGATIVE_EIGENVALUE = 2
INFO_ZERO_EIGENVALUE = 3
#: From about here on, the kernels doubt a power in single precision.
_LARGE_POWER = 1e5


Assume = Annotated[
    Structure,
    Option("hermitian: go through the eigenvalues, and read one triangle."),
]
HermitianTriangle = Annotated[
    Uplo | None,
    Option(
        "With --assume hermitian, the triangle to read. Default: lower, with a check of the other.",
    ),
]
Floor = Annotated[
    float | None,
    Option(
        "With --assume hermitian, first raise the eigenvalues below X to X.",
        "X",
        check=lambda value: check_real("--floor", value),
    ),
]


class MatrixFunction(OnTriangle):
    """f(A), from a general matrix or from one triangle of a Hermitian one."""

    #: What it is called in a sentence.
    noun: ClassVar[str]
    required = Operation.required - {"failure", "outputs", "tuning"} | {"noun", "framed"}
    failure = NO_CONVERGENCE
    unsymmetric_twin = "--assume general"

    assume: Structure

    @property
    def hermitian(self) -> bool:
        return self.assume == "hermitian"

    @property
    def needs_inverse(self) -> bool:
        """Whether a singular matrix has no such function."""
        return False

    @property
    def tuning(self) -> Tuning:
        return self.framed.tuning

    def check_options(self) -> None:
        for name in ("uplo", "floor"):
            if not self.hermitian and getattr(self, name, None) is not None:
                raise InputError(
                    f"--{name} applies to Hermitian matrices; give --assume hermitian, "
                    "or leave it out"
                )

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        n = self.order(shapes[0])
        return {self.array_names[0]: Output((n, n))}

    def compute_dtype(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        check_fits("--floor", getattr(self, "floor", None) or 0, dtype)
        return dtype

    def entries_read(self, position: int, shape: Shape) -> Array:
        return super().entries_read(position, shape) if self.hermitian else np.ones(shape, bool)

    def lacks_gpu_library(self, arrays: Collection[str]) -> tuple[str, int] | None:
        return (self.name, 512) if isinstance(self.framed, SchurFunction) else None

    def explain(self, info: int) -> str:
        floor = "--floor" if self.hermitian else "--assume hermitian with --floor"
        if info == INFO_NEGATIVE_EIGENVALUE:
            return (
                f"an eigenvalue is negative, so the principal {self.noun} is not real; "
                f"give --dtype complex128, or {floor} to raise it"
            )
        if info == INFO_ZERO_EIGENVALUE:
            if not self.needs_inverse:
                return f"the eigenvalue 0 is defective, so there is no principal {self.noun}"
            return (
                f"the matrix is singular, and has no principal {self.noun}; "
                f"{'' if self.hermitian else 'if it is Hermitian, '}give {floor} above 0"
            )
        return super().explain(info)

    def doubt_warning(self, count: int, place: str) -> str:
        return (
            f"{matrices_are(count)} within rounding of having no {self.noun}{place}, or a very "
            "different one, so the result may be meaningless; for Hermitian matrices, "
            "--floor raises small eigenvalues"
        )


class Expm(MatrixFunction):
    """Matrix exponential: exp(t A).

    Writes exponential.

    Examples:
      lacli expm rates.npy steps.npy --scale 0.01
      lacli expm hamiltonians.h5 propagators.h5 --assume hermitian --scale=-0.5j --dtype complex128
    """

    name = "expm"
    noun = "exponential"
    array_names = ("exponential",)

    scale: Annotated[complex, Option("t, such as 0.01 or, on complex data, -1j.", "T")] = 1.0
    assume: Assume = "general"
    uplo: HermitianTriangle = None

    def check_options(self) -> None:
        super().check_options()
        object.__setattr__(self, "scale", finite_complex("--scale", self.scale))

    @property
    def framed(self) -> Operation:
        if self.hermitian:
            return HermitianFunction("exp", self.scale, self.uplo, None)
        return Exponential(self.scale)

    def compute_dtype(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        check_fits("--scale", self.scale, dtype)
        return dtype

    def options(self) -> dict[str, Any]:
        return super().options() | {"scale": as_json(self.scale)}

    def explain(self, info: int) -> str:
        return Operation.explain(self, info)

    def doubt_warning(self, count: int, place: str) -> str:
        return (
            f"{matrices_are(count)} so large{place} that rounding the entries may change the "
            "exponential entirely, so it may be meaningless; give a smaller --scale"
        )


class Logm(MatrixFunction):
    """Principal matrix logarithm: exp(X) = A.

    Writes logarithm.

    Examples:
      lacli logm rotations.npy generators.npy
      lacli logm cov.h5 tangent.h5 --assume hermitian --floor 1e-12
    """

    name = "logm"
    noun = "logarithm"
    needs_inverse = True
    array_names = ("logarithm",)

    assume: Assume = "general"
    uplo: HermitianTriangle = None
    floor: Floor = None

    @property
    def framed(self) -> Operation:
        if self.hermitian:
            return HermitianFunction("log", 0, self.uplo, self.floor)
        return SchurFunction(None)


class Sqrtm(MatrixFunction):
    """Principal matrix square root: X X = A.

    Writes root.

    Examples:
      lacli sqrtm in.h5 out.h5
      lacli sqrtm cov.npy root.npy --assume hermitian
    """

    name = "sqrtm"
    noun = "square root"
    array_names = ("root",)

    assume: Assume = "general"
    uplo: HermitianTriangle = None
    floor: Floor = None

    @property
    def framed(self) -> Operation:
        if self.hermitian:
            return HermitianFunction("power", 0.5, self.uplo, self.floor)
        return SchurFunction(0.5)


class Powm(MatrixFunction):
    """Principal matrix power: A to the real power P.

    Writes power.

    Examples:
      lacli powm yearly.npy monthly.npy --power 0.08333333333333333
      lacli powm cov.h5 whitener.h5 --power -0.5 --assume hermitian
      lacli powm noisy.npy nearest.npy --power 1 --assume hermitian --floor 0
    """

    name = "powm"
    noun = "power"
    array_names = ("power",)

    power: Annotated[float, Option("Any real number.", "P")]  # type: ignore[misc]  # It is first.
    assume: Assume = "general"
    uplo: HermitianTriangle = None
    floor: Floor = None

    def check_options(self) -> None:
        super().check_options()
        check_real("--power", self.power)

    @property
    def needs_inverse(self) -> bool:
        return self.power < 0

    def doubt_warning(self, count: int, place: str) -> str:
        if abs(self.power) < _LARGE_POWER:
            return super().doubt_warning(count, place)
        return (
            f"the power is so large that rounding may decide the result of {matrices(count)}"
            f"{place}; give a smaller --power or a wider --dtype"
        )

    @property
    def is_whole(self) -> bool:
        return self.power == int(self.power)

    @property
    def framed(self) -> Operation:
        if self.hermitian:
            return HermitianFunction("power", self.power, self.uplo, self.floor)
        return WholePower(self.power) if self.is_whole else SchurFunction(self.power)

    def compute_dtype(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        check_fits("--power", self.power, dtype)
        return super().compute_dtype(dtype)
