"""Which eigenvalues stand for growth, and how many there are."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from lacli.arrays import Array
from lacli.formats import Provenance
from lacli.plot.values import Advance, Values

#: An eigenvalue is on the boundary within this many roundings of the largest of its matrix.
_ROUNDINGS = 16


@dataclass(frozen=True)
class Boundary:
    #: As --unstable has it.
    name: str
    condition: str
    #: What `excess` gives, in words.
    measure: str
    #: How far beyond it some eigenvalues lie.
    excess: Callable[[Array], Array]


def _beyond_circle(w: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.minimum(np.abs(w), np.finfo(float).max) - 1


REAL = Boundary("real", "Re > 0", "real part", np.real)
IMAG = Boundary("imag", "Im > 0", "imaginary part", np.imag)
ABS = Boundary("abs", "|z| > 1", "|z| − 1", _beyond_circle)
BOUNDARIES = {each.name: each for each in (REAL, IMAG, ABS)}
#: The boundary that goes with each --sort of `eig` and `schur`.
_SORTS = {"real": REAL, "lhp": REAL, "rhp": REAL, "imag": IMAG, "abs": ABS, "iuc": ABS, "ouc": ABS}


def rounding(block: Array, epsilon: float) -> Array:
    """For each row of eigenvalues, the size below which a part of one is noise."""
    parts = np.abs(np.ascontiguousarray(block).view(float))
    return _ROUNDINGS * epsilon * _greatest(parts)[:, None]


def _greatest(rows: Array) -> Array:
    """Of each row. NumPy is slow along short ones."""
    if rows.shape[1] > 16:
        return np.asarray(np.fmax.reduce(rows, axis=1))
    return np.asarray(reduce(np.fmax, rows.T))


class Tally:
    """The eigenvalues on each side of one boundary."""

    def __init__(self, boundary: Boundary, epsilon: float) -> None:
        self.boundary, self._epsilon = boundary, epsilon
        self.beyond = self.within = self.total = 0
        #: Those that only rounding may have put beyond it.
        self.doubtful = 0
        #: How many items have an eigenvalue beyond it.
        self.items = 0
        #: The eigenvalue that lies farthest beyond it, how far, and the position of its item.
        self.leader, self.lead, self.leader_at = 0j, 0.0, 0
        #: How far beyond it the nearest of those lies.
        self.nearest = np.inf

    def is_beyond(self, block: Array) -> Array:
        return self.boundary.excess(block) > rounding(block, self._epsilon)

    def add(self, start: int, block: Array, noise: Array) -> None:
        excess = self.boundary.excess(block)
        beyond = excess > noise
        count = int(np.count_nonzero(beyond))
        self.beyond += count
        self.doubtful += int(np.count_nonzero(excess > 0)) - count
        self.within += int(np.count_nonzero(excess < -noise))
        self.total += int(np.count_nonzero(~np.isnan(block)))
        if count:
            self.nearest = min(self.nearest, float(excess[beyond].min()))
            self.items += int(np.count_nonzero(_greatest(beyond)))
            row, column = divmod(int(np.argmax(np.where(beyond, excess, 0))), block.shape[1])
            if excess[row, column] > self.lead:
                self.leader, self.lead = complex(block[row, column]), float(excess[row, column])
                self.leader_at = start + row

    def growth(self, values: Values) -> Values:
        """For each item, how far beyond the boundary its leading eigenvalue lies."""

        def leading(block: Array) -> Array:
            excess = _greatest(self.boundary.excess(block))
            return np.where(np.abs(excess) <= rounding(block, self._epsilon)[:, 0], 0, excess)

        name = self.boundary.measure if values.width == 1 else f"largest {self.boundary.measure}"
        return replace(values, name=name, meaning="unknown", reduce=leading)


class Stability:
    """The tallies of a batch for every boundary that may be meant."""

    def __init__(self, values: Values, asked: str | None) -> None:
        self._values, self._asked = values, asked
        names = [asked] if asked else list(BOUNDARIES) if values.is_complex else ["real"]
        if asked is None and (values.meaning in ("entries", "magnitudes") or values.split):
            names = []
        self.tallies = {x: Tally(BOUNDARIES[x], values.epsilon) for x in names if x in BOUNDARIES}

    def survey(self, advance: Advance, observe: Callable[[Array, Array], object]) -> None:
        """Counts, and shows each block with its `rounding` to `observe`."""
        for start, block in self._values.blocks(advance):
            noise = rounding(block, self._values.epsilon)
            for tally in self.tallies.values():
                tally.add(start, block, noise)
            observe(block, noise)

    def chosen(self, made: Provenance | None, size: float) -> Tally | None:
        """The tally to show. `size` is that of the largest part of any eigenvalue."""
        if self._asked or not self.tallies:
            return self.tallies.get(self._asked or "")
        real = self.tallies["real"]
        if not self._values.is_complex:
            # Energies and stresses have both signs too, but not just a few above zero.
            is_spectrum = self._values.meaning == "eigenvalues" or real.lead < size / 100
            are_few = 0 < real.beyond <= real.within / 3
            return real if is_spectrum and are_few else None
        tally = self._likeliest(made, size)
        if self._values.meaning == "eigenvalues":
            return tally
        # Another program's eigenvalues may go by any name. Growth is then rare and slight.
        is_slight = 0 < tally.beyond <= tally.total / 20 and tally.lead < size / 100
        return tally if made is None and is_slight else None

    def _likeliest(self, made: Provenance | None, size: float) -> Tally:
        real = self.tallies["real"]
        hint = _SORTS.get(str(made.options.get("sort"))) if made else None
        # The eigenvalues of a real matrix mirror in the real axis, so that is no boundary.
        has_pairs = made and made.command != "eval" and "complex" not in _input_types(made)
        imag, circle = self.tallies["imag"], self.tallies["abs"]
        others = [*([] if has_pairs else [imag]), *([circle] if size > 0.5 else [])]
        for tally in others:
            if tally.boundary == hint and tally.beyond < real.beyond:
                return tally
        if hint == REAL or real.beyond <= real.total / 4:
            return real
        stable = [tally for tally in others if tally.within > 0.75 * tally.total]
        return stable[0] if stable else real


def _input_types(made: Provenance) -> str:
    return " ".join(origin.dtype for origin in made.inputs) or "complex"
