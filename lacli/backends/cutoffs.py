"""Where one CPU path hands over to the next. `python -m benchmarks cutoffs` measures the rows."""

from typing import Any, NamedTuple

import numpy as np


class Cutoff(NamedTuple):
    #: Matrices up to this order go in lanes of two vectors, which hide each other's latencies.
    wide: int
    #: Matrices up to this order go in lanes; larger ones to LAPACK.
    lanes: int


def cutoff(operation: str, dtype: np.dtype[Any] | str, isa: str) -> Cutoff:
    return Cutoff(0 if isa == "baseline" else 8, 128)
