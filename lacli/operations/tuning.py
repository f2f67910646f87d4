"""What has been measured of a frame. `backends/routes.py` chooses by it, and no result's value
depends on it beyond rounding."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np


class Cutoff(NamedTuple):
    """Spans, as `Problem.span` defines them."""

    #: Up to this, matrices go in lanes of two vectors, which hide each other's latencies.
    wide: int
    #: Up to this, matrices go in lanes; larger ones to LAPACK.
    lanes: int


class Spans(NamedTuple):
    """A cutoff for float32, float64, complex64 and complex128, by LAPACK's letters. The search for
    one stops at 200: a lone matrix pays for all the lanes, in time and in memory."""

    s: int = 200
    d: int = 200
    c: int = 200
    z: int = 200


class GpuCutoff(NamedTuple):
    """For the largest array of one matrix."""

    #: Up to so many entries, a GPU thread takes a matrix of its own.
    thread_entries: int
    #: A squad of threads can take so many entries, and so many rows or columns.
    squad_entries: int = 0
    squad_side: int = 0
    #: From this shorter side on, it is faster than a thread.
    squad_from: int = 0


class Squad(NamedTuple):
    """Of a frame that is compiled for squads."""

    #: How many arrays of the largest size it may hold at once.
    arrays: int
    #: The order from which it is faster than a thread, for entries of four bytes and of more.
    first: tuple[int, int]
    #: The most rows or columns. Eigenvalues and singular values are fast only within one warp.
    side: int = 256
    #: A banded matrix gets a small squad, however long it is. Its frame says `is_banded` too.
    banded: bool = False
    #: Whether only A may take it beyond a warp. An SVD has other bits there, and the factors of a
    #: broadcast A are computed without B.
    sized_by_a: bool = False


#: The bytes of all arrays of a squad. This leaves room for workspace within the 99 KB of shared
#: memory that every GPU has.
SQUAD_BYTES = 84 << 10


class Cost(NamedTuple):
    #: For each unit of `Problem.work` in float64: on one core, and on a GPU for data centres.
    #: In lanes a core takes only `IN_LANES` of the first; see `backends/routes.py`.
    nanoseconds: tuple[float, float]
    #: In units of the largest array of one matrix: on the CPU, and on a GPU.
    workspace: tuple[int, int]
    #: The largest array that a GPU thread takes, of real and of complex entries. Beyond it, so few
    #: matrices fit in shared memory that another route is faster. The first is lower for a frame
    #: that turns a real matrix into complex ones.
    thread_bytes: tuple[int, int] = (1200, 1200)
    #: The further workspace of the lanes, for the rotations that they record and for their vectors.
    recorded: int = 0

    def cpu_workspace(self, in_lanes: bool) -> int:
        return self.workspace[0] + self.recorded * in_lanes


#: That of an elimination, or of anything as cheap.
DIRECT = Cost(nanoseconds=(0.05, 0.001), workspace=(2, 6))


class Tuning(NamedTuple):
    """`python -m benchmarks cutoffs` measures `wide` and `lanes`. Most of those for AVX2 come from
    an AMD EPYC with 512 KiB of second-level cache per core, the rest from a Xeon with 2 MiB."""

    cost: Cost
    #: By instruction set. Empty if the frame has no wide lanes; the baseline never has them.
    wide: Mapping[str, Spans]
    #: For the instruction sets on which LAPACK wins before the search stops.
    lanes: Mapping[str, Spans]
    #: `python -m benchmarks gpu_sweep` measures where it begins.
    squad: Squad | None = None

    def cutoff(self, dtype: np.dtype[Any], isa: str) -> Cutoff:
        place = "fdFD".index(dtype.char)
        wide = self.wide[isa][place] if self.wide and isa != "baseline" else 0
        return Cutoff(wide, self.lanes.get(isa, Spans())[place])

    def gpu_cutoff(self, dtype: np.dtype[Any]) -> GpuCutoff:
        in_thread = self.cost.thread_bytes[dtype.kind == "c"] // dtype.itemsize
        if not (squad := self.squad):
            return GpuCutoff(in_thread)
        in_squad = SQUAD_BYTES // (squad.arrays * dtype.itemsize)
        return GpuCutoff(in_thread, in_squad, squad.side, squad.first[dtype.itemsize > 4])
