"""The four frames among which the functions of `functions.py` choose. None is a command."""

from dataclasses import dataclass
from typing import Annotated, Literal

from lacli.operations.base import Operation
from lacli.operations.options import Option, Uplo
from lacli.operations.tuning import Cost, Spans, Squad, Tuning


@dataclass(frozen=True)
class Exponential(Operation):
    """Scaling and squaring."""

    frame = "exponential"
    array_names = ("result",)
    tuning = Tuning(
        Cost(nanoseconds=(0.3, 0.0015), workspace=(6, 8), thread_bytes=(600, 600)),
        squad=Squad(5, first=(6, 5), side=48),
        wide={},
        lanes={
            "avx512": Spans(d=132),
            "avx2": Spans(112, 66, 112, 112),
            "baseline": Spans(48, 16, 16, 24),
        },
    )

    scale: Annotated[complex, Option("The t of exp(t A).")]


@dataclass(frozen=True)
class SchurFunction(Operation):
    """The logarithm, or a power that is not whole, from square roots of the Schur form."""

    frame = "schur_function"
    array_names = ("result",)
    tuning = Tuning(
        Cost(nanoseconds=(3.0, 0.04), workspace=(14, 24), thread_bytes=(400, 650)),
        wide={"avx512": Spans(12, 12, 12, 12), "avx2": Spans(20, 20, 8, 16)},
        lanes={},
    )

    power: Annotated[float | None, Option("None stands for the logarithm.")]


_NEGATIVE_POWER = Tuning(
    Cost(nanoseconds=(0.15, 0.002), workspace=(5, 8), thread_bytes=(600, 600)),
    squad=Squad(4, first=(6, 5), side=16),
    wide={},
    lanes={
        "avx512": Spans(132, 132),
        "avx2": Spans(56, 24, 96, 112),
        "baseline": Spans(12, 12, 12, 12),
    },
)
_POSITIVE_POWER = _NEGATIVE_POWER._replace(
    lanes={**_NEGATIVE_POWER.lanes, "avx2": Spans(132, 132, 132, 132)}
)


@dataclass(frozen=True)
class WholePower(Operation):
    """Products, and for a negative power an inverse."""

    frame = "whole_power"
    array_names = ("result",)

    power: Annotated[float, Option("A whole number.")]

    @property
    def tuning(self) -> Tuning:
        # Only positive powers take the kernel on rows, which needs no neighbours to fill its lanes.
        return _POSITIVE_POWER if self.power >= 0 else _NEGATIVE_POWER


@dataclass(frozen=True)
class HermitianFunction(Operation):
    """V diag(f(w)) Vᴴ."""

    frame = "hermitian_function"
    array_names = ("result",)
    tuning = Tuning(
        Cost(nanoseconds=(0.5, 0.006), workspace=(6, 14), thread_bytes=(600, 600), recorded=3),
        squad=Squad(5, first=(6, 5), side=32),
        wide={"avx512": Spans(33, 12, 16, 12), "avx2": Spans(40, 48, 12, 24)},
        lanes={"baseline": Spans(112, 96, 112, 96)},
    )

    function: Annotated[Literal["exp", "log", "power"], Option("f.")]
    argument: Annotated[complex, Option("The t of exp(t w), or the power.")]
    uplo: Annotated[Uplo | None, Option("The triangle to read.")]
    floor: Annotated[float | None, Option("The least eigenvalue.")]
