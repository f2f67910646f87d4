"""For each function: lacli's call, SciPy's, the true value, and the matrices to try."""

import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy import linalg

import lacli

from . import families
from .exact import Exact


class Trial(NamedTuple):
    families: tuple
    #: Each is a function of the matrix; the truth also takes its `Exact`.
    ours: Callable
    theirs: Callable
    truth: Callable
    array: str
    #: The power, if the matrix may be singular.
    holder: float | None = None


def _power(p, **options):
    return Trial(
        families.OF_ROOTS if p > 0 else families.OF_REGULAR,
        partial(lacli.powm, power=p, **options),
        partial(linalg.fractional_matrix_power, t=p),
        lambda exact, a: exact.power(p),
        "power",
        p if 0 < p < 1 else None,
    )


def _side(a):
    """A right-hand side of the size of A."""
    return (np.cos(np.arange(a.size) ** 2).reshape(a.shape) * np.abs(a).max()).astype(a.dtype)


def _damped(a):
    return a / np.abs(a).max() / (1.25 * np.abs(np.linalg.eigvals(a / np.abs(a).max())).max())


def _adjoint(a):
    return a.conj().T


TRIALS = {
    "expm": Trial(
        families.OF_EXPONENTIAL,
        lacli.expm,
        linalg.expm,
        lambda e, a: e.exponential(),
        "exponential",
    ),
    "logm": Trial(
        families.OF_REGULAR, lacli.logm, linalg.logm, lambda e, a: e.logarithm(), "logarithm"
    ),
    "sqrtm": Trial(
        families.OF_ROOTS, lacli.sqrtm, linalg.sqrtm, lambda e, a: e.power(0.5), "root", 0.5
    ),
    "powm 1/3": _power(1 / 3),
    "powm -0.5": _power(-0.5),
    "powm 2.7": _power(2.7),
    "powm -3": _power(-3),
    "polar": Trial(
        families.OF_REGULAR,
        lacli.polar,
        lambda a: linalg.polar(a)[0],
        lambda e, a: e.unitary_factor(),
        "u",
    ),
    "pinv": Trial(
        families.OF_REGULAR,
        partial(lacli.pinv, rtol=0),
        partial(linalg.pinv, rtol=0),
        lambda e, a: e.inverse(),
        "inverse",
    ),
    "sylvester": Trial(
        families.OF_EQUATIONS,
        lambda a: lacli.sylvester(a, a[:2, :2], _side(a)[:, :2]),
        lambda a: linalg.solve_sylvester(a, a[:2, :2], _side(a)[:, :2]),
        lambda e, a: e.solution(a[:2, :2], _side(a)[:, :2]),
        "x",
    ),
    "lyapunov": Trial(
        families.OF_EQUATIONS,
        lambda a: lacli.lyapunov(a, _side(a)),
        lambda a: linalg.solve_continuous_lyapunov(a, _side(a)),
        lambda e, a: e.solution(_adjoint(a), _side(a)),
        "x",
    ),
    "lyapunov --discrete": Trial(
        families.OF_EQUATIONS,
        lambda a: lacli.lyapunov(_damped(a), _side(_damped(a)), discrete=True),
        lambda a: linalg.solve_discrete_lyapunov(_damped(a), _side(_damped(a))),
        lambda e, a: Exact(d := _damped(a)).solution(_adjoint(d), _side(d), discrete=True),
        "x",
    ),
}


@cache
def _members(family, dtype, seed):
    return [(a, Exact(a)) for a in families.members(family, dtype, seed)]


@cache
def cases(name, family, dtype, seed=0):
    """Each matrix with its truth, which is computed once for all routes."""
    return [(a, TRIALS[name].truth(exact, a)) for a, exact in _members(family, dtype, seed)]


def our_ratio(trial, a, truth):
    """Infinite for a failure, unless the true value overflows."""
    with warnings.catch_warnings(action="ignore"):
        result = trial.ours(a)
    if result.info == -100 and truth.overflows(a.dtype):
        return 0.0
    return truth.ratio(getattr(result, trial.array), trial.holder)


def their_ratio(trial, a, truth):
    if truth.overflows(a.dtype):
        return 0.0
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        try:
            x = trial.theirs(a)
        except Exception:  # SciPy raises that very class for some.
            return np.inf
        return truth.ratio(
            x.astype(np.result_type(a, 1j) if np.iscomplexobj(x) else a.dtype), trial.holder
        )
