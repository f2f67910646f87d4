"""Where one CPU path hands over to the next. `python -m benchmarks cutoffs` measures the rows."""

from typing import Any, NamedTuple

import numpy as np


class Cutoff(NamedTuple):
    #: Matrices up to this order go in lanes of two vectors, which hide each other's latencies.
    wide: int
    #: Matrices up to this order go in lanes; larger ones to LAPACK.
    lanes: int


# (wide, lanes) for float32, float64, complex64 and complex128. Most AVX2 rows were measured on an
# AMD EPYC with 512 KiB of second-level cache per core, and the rest on an Intel Xeon with 2 MiB.
# The search stops at order 200: a lone matrix pays for all the lanes, in time and in memory. Bands
# count by their area too, so the row of tridiagonal_solve, measured in float64 on AVX2, stands for
# n of about 2,000 and 200,000.
CUTOFFS = {
    "avx512": {
        "cholesky": ((8, 200), (12, 200), (6, 200), (6, 200)),
        "cholesky_update": ((0, 132), (0, 200), (0, 200), (0, 200)),
        "eig": ((24, 200), (33, 200), (12, 200), (12, 200)),
        "eigh": ((40, 200), (48, 200), (12, 200), (12, 200)),
        "eigh_metric": ((20, 160), (20, 200), (24, 160), (12, 200)),
        "hessenberg": ((12, 200), (12, 200), (6, 200), (8, 200)),
        "householder_product": ((0, 200), (0, 200), (0, 200), (0, 200)),
        "inv": ((8, 160), (12, 200), (8, 132), (8, 160)),
        "logdet": ((12, 200), (20, 200), (8, 200), (12, 200)),
        "lstsq": ((0, 132), (0, 200), (0, 200), (0, 200)),
        "lu": ((12, 200), (16, 200), (6, 200), (16, 200)),
        "qr": ((12, 200), (12, 200), (4, 200), (8, 200)),
        "schur": ((24, 200), (24, 200), (12, 200), (12, 200)),
        "solve": ((12, 200), (12, 200), (6, 200), (12, 200)),
        "svd": ((24, 132), (48, 200), (20, 132), (12, 200)),
        "tridiagonal": ((0, 200), (0, 200), (0, 200), (0, 200)),
        "tridiagonal_solve": ((77, 775), (77, 775), (77, 775), (77, 775)),
        "trsm": ((2, 80), (2, 112), (2, 80), (2, 80)),
    },
    "avx2": {
        "cholesky": ((8, 200), (12, 200), (8, 200), (8, 200)),
        "cholesky_update": ((0, 200), (0, 200), (0, 200), (0, 200)),
        "eig": ((48, 200), (48, 200), (12, 200), (20, 200)),
        "eigh": ((48, 200), (48, 200), (24, 200), (33, 200)),
        "eigh_metric": ((48, 132), (48, 200), (20, 132), (24, 200)),
        "hessenberg": ((20, 200), (20, 200), (4, 200), (6, 200)),
        "householder_product": ((0, 200), (0, 200), (0, 200), (0, 200)),
        "inv": ((8, 200), (12, 200), (4, 200), (6, 200)),
        "logdet": ((24, 200), (16, 160), (8, 200), (8, 200)),
        "lstsq": ((0, 96), (0, 200), (0, 200), (0, 200)),
        "lu": ((16, 200), (16, 200), (12, 160), (6, 132)),
        "qr": ((4, 200), (16, 200), (6, 200), (12, 160)),
        "schur": ((33, 200), (48, 200), (16, 200), (20, 200)),
        "solve": ((24, 200), (33, 200), (12, 200), (12, 200)),
        "svd": ((48, 200), (48, 160), (33, 200), (24, 200)),
        "tridiagonal": ((0, 200), (0, 200), (0, 200), (0, 200)),
        "tridiagonal_solve": ((77, 775), (77, 775), (77, 775), (77, 775)),
        "trsm": ((6, 132), (6, 96), (3, 160), (4, 96)),
    },
    "baseline": {
        "cholesky": ((0, 200), (0, 200), (0, 200), (0, 96)),
        "cholesky_update": ((0, 200), (0, 200), (0, 200), (0, 200)),
        "eig": ((0, 200), (0, 200), (0, 200), (0, 200)),
        "eigh": ((0, 112), (0, 96), (0, 112), (0, 96)),
        "eigh_metric": ((0, 96), (0, 96), (0, 80), (0, 112)),
        "hessenberg": ((0, 200), (0, 160), (0, 96), (0, 56)),
        "householder_product": ((0, 200), (0, 132), (0, 112), (0, 48)),
        "inv": ((0, 132), (0, 200), (0, 160), (0, 132)),
        "logdet": ((0, 112), (0, 96), (0, 112), (0, 48)),
        "lstsq": ((0, 80), (0, 200), (0, 132), (0, 80)),
        "lu": ((0, 132), (0, 132), (0, 112), (0, 56)),
        "qr": ((0, 200), (0, 160), (0, 112), (0, 56)),
        "schur": ((0, 200), (0, 200), (0, 200), (0, 200)),
        "solve": ((0, 112), (0, 96), (0, 96), (0, 48)),
        "svd": ((0, 66), (0, 80), (0, 66), (0, 112)),
        "tridiagonal": ((0, 200), (0, 200), (0, 132), (0, 80)),
        "tridiagonal_solve": ((0, 775), (0, 775), (0, 775), (0, 775)),
        "trsm": ((0, 200), (0, 200), (0, 200), (0, 200)),
    },
}
#: For a kernel that has not been measured yet.
UNMEASURED = Cutoff(8, 128)


def cutoff(kernel: str, dtype: np.dtype[Any] | str, isa: str) -> Cutoff:
    row = CUTOFFS[isa].get(kernel)
    return Cutoff(*row["fdFD".index(np.dtype(dtype).char)]) if row else UNMEASURED
