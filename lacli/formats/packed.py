"""One triangle of a Hermitian matrix along an axis, and its expansion to the whole matrix."""

from functools import cached_property
from math import isqrt

import numpy as np

from lacli.arrays import Array, Shape
from lacli.errors import InputError

#: The orders in which diffusion MRI programs save a tensor. DIPY's is that of `lower_triangular`.
_OF_PROGRAMS = {"fsl": "upper", "dipy": "lower", "ants": "lower", "mrtrix": "diagonal-first"}
SCHEMES = ("upper", "lower", "diagonal-first", "voigt", *_OF_PROGRAMS)


def order_of(scheme: str) -> str:
    """The name under which all schemes with the same order of entries go."""
    return _OF_PROGRAMS.get(scheme, scheme)


class Packing:
    def __init__(self, scheme: str, label: str, shape: Shape) -> None:
        if scheme not in SCHEMES:
            raise InputError(f"--packed is one of {', '.join(SCHEMES)}, not {scheme!r}")
        self._scheme = order_of(scheme)
        self.length = shape[-1] if shape else -1
        self.order = (isqrt(8 * max(self.length, 0) + 1) - 1) // 2
        of_space = scheme == "voigt" or scheme in _OF_PROGRAMS
        needed = "6" if of_space else "n(n+1)/2 (1, 3, 6, 10, ...)"
        if self.length != (6 if of_space else self.order * (self.order + 1) // 2):
            raise InputError(
                f"--packed {scheme} needs a last axis of length {needed}, and {label} has shape "
                f"{shape}; if the triangle lies along another axis J, add --axes I,J"
            )

    @cached_property
    def _layout(self) -> tuple[Array, Array]:
        """For each entry of the matrix: its place in the triangle, and whether it is mirrored."""
        n = self.order
        row, column = np.ogrid[:n, :n]
        low, high = np.minimum(row, column), np.maximum(row, column)
        upper = low * (2 * n - low - 1) // 2 + high
        if self._scheme == "lower":
            return high * (high + 1) // 2 + low, row < column
        if self._scheme == "upper":
            return upper, row > column
        # After the diagonal: xy, xz, yz, which is the strict upper triangle, or Voigt's reverse.
        rest = 6 - row - column if self._scheme == "voigt" else n + upper - low - 1
        return np.where(row == column, row, rest), row > column

    def expand(self, triangles: Array, out: Array) -> None:
        """Fills `out`, shape (count, n, n), from `triangles`, shape (count, length)."""
        places, mirrored = self._layout
        np.take(triangles, places, axis=1, out=out, mode="clip")
        if out.dtype.kind == "c":
            np.negative(out.imag, out=out.imag, where=mirrored)
