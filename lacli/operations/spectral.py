"""Singular values and eigenvalues."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal

import numpy as np

from lacli.arrays import Shape
from lacli.errors import InputError
from lacli.operations.base import NO_CONVERGENCE, Operation, Output, singular_warning
from lacli.operations.kinds import OnTriangle
from lacli.operations.options import (
    Descending,
    Full,
    Keep,
    MinRcond,
    Option,
    Triangle,
    kept,
)
from lacli.operations.tuning import Cost, Spans, Squad, Tuning
from lacli.wording import matrices

EigSort = Literal["real", "imag", "abs"]
SchurSort = Literal["lhp", "rhp", "iuc", "ouc"]


class Svd(Operation):
    """Singular value decomposition: A = U diag(s) Vh, with s descending.

    Writes u, s and vh.

    Examples:
      lacli svd in.h5 out.h5
      lacli svd in.h5:/group/a s.npy --only s
    """

    name = "svd"
    array_names = ("u", "s", "vh")
    failure = NO_CONVERGENCE
    tuning = Tuning(
        Cost(nanoseconds=(1.0, 0.01), workspace=(7, 20), thread_bytes=(800, 800), recorded=4),
        squad=Squad(3, first=(5, 4), side=32),
        wide={"avx512": Spans(24, 48, 20, 12), "avx2": Spans(48, 48, 33, 24)},
        lanes={
            "avx512": Spans(s=132, c=132),
            "avx2": Spans(d=160),
            "baseline": Spans(66, 80, 66, 112),
        },
    )

    full: Full = False
    keep: Keep = None

    def check_options(self) -> None:
        if self.full and self.keep is not None:
            raise InputError("--full asks for all vectors and --keep for some; give one of them")

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        m, n = shapes[0]
        k = kept(self.keep, min(m, n))
        return {
            "u": Output((m, m if self.full else k)),
            "s": Output((k,), "real"),
            "vh": Output((n if self.full else k, n)),
        }


class Eigh(OnTriangle):
    """Eigenvalues and eigenvectors of a Hermitian matrix: A V = V diag(w), with w ascending.

    Writes eigenvalues and eigenvectors (in columns).

    Examples:
      lacli eigh bands.h5:/path/Hk out.h5 --keep 4
      lacli eigh tensors.npy w.npy --packed upper --only eigenvalues
      lacli eigh model.h5:stiffness modes.h5 --metric model.h5:mass
    """

    name = "eigh"
    array_names = ("eigenvalues", "eigenvectors")
    unsymmetric_twin = "`eig`"
    failure = NO_CONVERGENCE
    _plain_tuning = Tuning(
        Cost(nanoseconds=(0.45, 0.005), workspace=(4, 12), thread_bytes=(800, 800), recorded=2),
        squad=Squad(2, first=(6, 5), side=32),
        wide={"avx512": Spans(40, 48, 12, 12), "avx2": Spans(48, 48, 24, 33)},
        lanes={"baseline": Spans(112, 96, 112, 96)},
    )
    _metric_tuning = Tuning(
        Cost(nanoseconds=(0.55, 0.006), workspace=(5, 14), thread_bytes=(800, 800), recorded=3),
        squad=Squad(4, first=(6, 5), side=32),
        wide={"avx512": Spans(20, 20, 24, 12), "avx2": Spans(48, 48, 20, 24)},
        lanes={
            "avx512": Spans(s=160, c=160),
            "avx2": Spans(s=132, c=132),
            "baseline": Spans(96, 96, 80, 112),
        },
    )

    uplo: Triangle = None
    descending: Descending = False
    keep: Keep = None
    metric: Annotated[
        bool,
        Option(
            "A positive definite B: solve A V = B V diag(w), with Vᴴ B V = I.", "INPUT", "input"
        ),
    ] = False
    min_rcond: MinRcond = None

    def check_options(self) -> None:
        if self.min_rcond is not None and not self.metric:
            raise InputError("--min-rcond applies to the metric; give --metric, or leave it out")

    @property
    def frame(self) -> str:
        return "eigh_metric" if self.metric else "eigh"

    @property
    def tuning(self) -> Tuning:
        return self._metric_tuning if self.metric else self._plain_tuning

    @property
    def inputs(self) -> Mapping[str, int]:
        return {"A": 2, "--metric": 2} if self.metric else {"A": 2}

    def frame_options(self) -> dict[str, Any]:
        return {k: v for k, v in super().frame_options().items() if self.metric or k != "min_rcond"}

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        n = self.order(shapes[0])
        if shapes[-1] != (n, n):
            rows, columns = shapes[-1]
            raise InputError(f"--metric has to be {n}×{n}, as A is, and it is {rows}×{columns}")
        k = kept(self.keep, n)
        return {"eigenvalues": Output((k,), "real"), "eigenvectors": Output((n, k))}

    def doubt_warning(self, count: int, place: str) -> str:
        return singular_warning(f"the metric of {matrices(count)} is", place, "the eigenvalues")

    def explain(self, info: int) -> str:
        if self.metric and info > 0:
            return (
                f"leading minor {info} − n of the n×n metric is not positive definite "
                f"(if n ≥ {info}: {self.failure})"
            )
        return super().explain(info)


class Eig(Operation):
    """Eigenvalues and eigenvectors of a general matrix: A V = V diag(w).

    Writes eigenvalues and eigenvectors, always complex; with --only also left_eigenvectors.

    Examples:
      lacli eig in.h5 out.h5
      lacli eig jacobians.h5 unstable.h5 --sort real --descending --keep 1
    """

    name = "eig"
    array_names = ("eigenvalues", "eigenvectors", "left_eigenvectors")
    failure = NO_CONVERGENCE
    tuning = Tuning(
        Cost(nanoseconds=(2.0, 0.04), workspace=(5, 20), thread_bytes=(512, 1024)),
        wide={"avx512": Spans(24, 33, 12, 12), "avx2": Spans(48, 48, 12, 20)},
        lanes={},
    )

    sort: Annotated[EigSort | None, Option("Ascend by this part. Default: any order.")] = None
    descending: Descending = False
    keep: Keep = None

    def check_options(self) -> None:
        if self.sort is None and (self.descending or self.keep is not None):
            option = "--descending" if self.descending else "--keep"
            raise InputError(f"{option} needs an order; give --sort real, imag or abs")

    def lacks_gpu_library(self, arrays: Collection[str]) -> tuple[str, int] | None:
        return ("eig with left eigenvectors", 512) if "left_eigenvectors" in arrays else None

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        n = self.order(shapes[0])
        k = kept(self.keep, n)
        return {
            "eigenvalues": Output((k,), "complex"),
            "eigenvectors": Output((n, k), "complex"),
            "left_eigenvectors": Output((n, k), "complex", default=False),
        }


class Schur(Operation):
    """Schur form: A = Z T Zᴴ.

    Writes t, z and eigenvalues. For real input T has 2×2 blocks.

    Examples:
      lacli schur in.h5 out.h5 --complex
      lacli schur hamiltonians.h5 stable.h5 --sort lhp
    """

    name = "schur"
    array_names = ("t", "z", "eigenvalues", "sdim")
    failure = "the iteration did not converge, or the eigenvalues are too close to reorder"
    tuning = Tuning(
        Cost(nanoseconds=(1.6, 0.035), workspace=(2, 6), thread_bytes=(1152, 1600)),
        wide={"avx512": Spans(24, 24, 12, 12), "avx2": Spans(33, 48, 16, 20)},
        lanes={},
    )

    complex: Annotated[bool, Option("A triangular T for real input too.", role="shape")] = False
    sort: Annotated[
        SchurSort | None,
        Option(
            "Put first the eigenvalues in the left or right half plane, or inside or outside "
            "the unit circle, and count them in sdim."
        ),
    ] = None

    @property
    def lapack_option(self) -> str:
        return "--sort" if self.sort else ""

    def lacks_gpu_library(self, arrays: Collection[str]) -> tuple[str, int] | None:
        return self.name, 512

    def compute_dtype(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        return np.promote_types(dtype, np.complex64) if self.complex else dtype

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        n = self.order(shapes[0])
        return {
            "t": Output((n, n)),
            "z": Output((n, n)),
            "eigenvalues": Output((n,), "complex"),
            **({"sdim": Output((), "index")} if self.sort else {}),
        }
