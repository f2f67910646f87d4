"""Which trials a hunt consists of. They depend on its seed alone, never on the machine."""

from dataclasses import dataclass, replace
from itertools import count as numbers

import numpy as np
from kernel_cases import DTYPES
from kernel_routes import ISAS

from .cases import BROADCASTING, CASES, RECTANGULAR
from .families import GRADINGS, PATTERNS, Source
from .trial import LANES, ROUTES, Trial

#: Small orders come most often: they are cheap, and there a rare structure is likeliest.
ORDERS = (1, 2, 2, *[3, 4, 5, 6] * 4, 7, 7, 8, 8, 9, 10, 11, 12, 13, 16, 17, 20, 26, 33, 40)
#: LAPACK blocks its work, and OpenBLAS starts its second thread, only at such orders.
LARGE_ORDERS = (48, 65, 76, 100, 130, 210)
#: The iterations have the most ways to go wrong.
ITERATIONS = ("svd", "eigh", "eig", "schur")


@dataclass(frozen=True)
class Recipe:
    """All that is needed to make a trial, in a form that is cheap to send to a worker."""

    seed: tuple
    name: str
    route: str
    order: int
    count: int

    def trial(self, **family):
        """The keywords are fields of `Source`, and replace what is drawn for them."""
        rng = np.random.default_rng(self.seed)
        source = Source(rng, self.count, np.dtype(rng.choice(DTYPES)))
        source.pattern = source.one_of(*PATTERNS, "sparse", "sparse", "tridiagonal")
        source.grading = source.one_of(*GRADINGS, "scattered", "scattered")
        source.near_range_ends = rng.random() < 0.15
        source = replace(source, **family)
        isa = source.one_of(*(ISAS[1:] if self.route == "wide" else ISAS))
        shape = [self.order, self.order]
        if self.name in RECTANGULAR and rng.random() < 0.6:
            shape[rng.integers(2)] = int(rng.integers(1, min(2 * self.order, self.order + 40) + 2))
        with np.errstate(all="ignore"):
            inputs, options = CASES[self.name](source, *shape)
            inputs = tuple(np.ascontiguousarray(x, source.dtype) for x in inputs)
        trial = Trial(
            self.name,
            inputs,
            options,
            self.route,
            isa,
            broadcast=self.name in BROADCASTING and rng.random() < 0.3,
            family=f"{source.pattern} {source.grading}",
        )
        if trial.operation.lapack_option and self.route in LANES:
            trial = replace(trial, route="lapack")
        if rng.random() < 0.35:
            trial = replace(trial, only=tuple(x for x in trial.offered() if rng.random() < 0.5))
        return trial


def plan(matrices, seed, names=tuple(CASES), device="cpu", large=True):
    """Recipes for at least so many matrices. Operations and routes take turns."""
    names = [*names, *(name for name in names * 2 if name in ITERATIONS)]
    rng = np.random.default_rng(seed)
    for number in numbers():
        if matrices <= 0:
            return
        turn, place = divmod(number, len(names))
        route = ROUTES[device][turn % len(ROUTES[device])]
        share_of_large = large * (0.25 if route == "threaded" else 0.02)
        order = int(rng.choice(LARGE_ORDERS if rng.random() < share_of_large else ORDERS))
        # Never a whole number of vectors, so that some lanes are idle.
        count = min(157, 3 + 10_000 // order**2) | 1
        matrices -= count
        yield Recipe((seed, number), names[place], route, order, count)
