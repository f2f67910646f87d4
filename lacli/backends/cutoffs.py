"""Where one CPU path hands over to the next. `python -m benchmarks cutoffs` measures the rows."""

from typing import Any, NamedTuple

import numpy as np


class Cutoff(NamedTuple):
    #: Matrices up to this order go in lanes of two vectors, which hide each other's latencies.
    wide: int
    #: Matrices up to this order go in lanes; larger ones to LAPACK.
    lanes: int


# (wide, lanes) for float32, float64, complex64 and complex128. AVX-512 was measured on an Intel Xeon
# with 2 MiB of second-level cache per core, and the others on an AMD EPYC with 512 KiB. The search
# stops at order 200: a lone matrix pays for all the lanes, in time and in memory.
CUTOFFS = {
    "avx512": {
        "cholesky": ((8, 200), (12, 200), (6, 200), (6, 200)),
        "eig": ((24, 200), (33, 200), (12, 200), (12, 200)),
        "eigh": ((40, 200), (48, 200), (12, 200), (12, 200)),
        "hessenberg": ((12, 200), (12, 200), (6, 200), (8, 200)),
        "lu": ((8, 200), (8, 200), (2, 200), (3, 160)),
        "qr": ((12, 200), (12, 200), (4, 200), (8, 200)),
        "schur": ((24, 200), (24, 200), (12, 200), (12, 200)),
        "svd": ((24, 132), (48, 200), (20, 132), (12, 200)),
        "trsm": ((3, 200), (3, 200), (0, 200), (6, 160)),
    },
    "avx2": {
        "cholesky": ((8, 200), (12, 200), (8, 200), (8, 200)),
        "eig": ((48, 200), (48, 200), (12, 200), (20, 200)),
        "eigh": ((48, 200), (48, 200), (24, 200), (33, 200)),
        "hessenberg": ((20, 200), (20, 200), (4, 200), (6, 200)),
        "lu": ((16, 200), (16, 200), (12, 160), (6, 132)),
        "qr": ((4, 200), (16, 200), (6, 200), (12, 160)),
        "schur": ((33, 200), (48, 200), (16, 200), (20, 200)),
        "svd": ((48, 200), (48, 160), (33, 200), (24, 200)),
        "trsm": ((6, 132), (6, 96), (3, 160), (4, 96)),
    },
    "baseline": {},
}
#: For a kernel that has not been measured yet.
UNMEASURED = Cutoff(8, 128)


def cutoff(kernel: str, dtype: np.dtype[Any] | str, isa: str) -> Cutoff:
    row = CUTOFFS[isa].get(kernel)
    return Cutoff(*row["fdFD".index(np.dtype(dtype).char)]) if row else UNMEASURED
