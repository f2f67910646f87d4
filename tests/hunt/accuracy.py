"""Compares lacli's values with SciPy's, and lets mpmath say which is right where they differ."""

from dataclasses import dataclass, field, replace
from math import comb

import numpy as np

from .exact import relative_error, true_values
from .judges import as_columns, has_result
from .references import COMPARED, plain_inputs, scipy_values

#: One side is much worse if its error is so many times the other's, and the other has some digits.
MUCH_WORSE = 100
SOME_DIGITS = 1e-3
#: mpmath gets at most so many matrices of a trial, and so many multiplications, counted as n³.
SAMPLE, SAMPLE_WORK = 24, 5000
#: Whether these fail on a nearly singular matrix is a matter of rounding.
PIVOTING = ("logdet", "solve", "inv", "tridiagonal-solve", "trsm", "lstsq", "eigh-metric")
PIVOTING += ("cholesky", "cholesky-update")


@dataclass
class Score:
    compared: int = 0
    differing: int = 0
    arbitrated: int = 0
    #: A trial of one matrix for each time that lacli was much worse.
    worse: list = field(default_factory=list)
    better: int = 0
    #: The matrices of a trial are alike and share their luck, so trials are counted as well.
    trials_lost: int = 0

    def __add__(self, other):
        return Score(**{key: value + getattr(other, key) for key, value in vars(self).items()})

    @property
    def is_deficit(self):
        """Either side is at times right by luck. This is more than a fair coin would give."""
        tosses = len(self.worse) + self.better
        chance = sum(comb(tosses, k) for k in range(self.better + 1)) / 2**tosses
        return chance < 1e-3 and len(self.worse) >= 4 * self.better and self.trials_lost >= 3


def score_accuracy(trial, arrays, theirs):
    score, key = Score(), COMPARED.get(trial.name)
    # With --keep, rounding may decide which eigenvalues of a general matrix come first.
    if key not in arrays or (trial.name == "eig" and trial.options.get("keep")):
        return score
    ours = as_columns(arrays[key], trial.options.get("side")) if key == "x" else arrays[key]
    limits, inputs = np.finfo(trial.dtype), plain_inputs(trial)
    # Whoever keeps two thirds of the digits is never much worse.
    rounding = max(trial.order * float(limits.eps), float(limits.eps) ** (2 / 3) / MUCH_WORSE)

    def error(values, truth):
        return relative_error(trial.name, values, truth, float(limits.tiny / limits.eps))

    def as_ours(values):
        if key != "s" and not trial.name.startswith("eigh"):
            return values
        return values[:: -1 if trial.options.get("descending") else 1][: trial.options.get("keep")]

    # Copies of one matrix would count its luck several times.
    distinct = np.unique(np.abs(inputs[0]), axis=0, return_index=True)[1]
    for place in np.sort(distinct):
        if theirs[place] is None or arrays["info"][place]:
            continue
        score.compared += 1
        if error(ours[place], as_ours(theirs[place])) < MUCH_WORSE * rounding:
            continue
        score.differing += 1
        if score.differing > min(SAMPLE, SAMPLE_WORK // trial.order**3):
            continue
        truth = true_values(trial.name, *(x[place] for x in inputs))
        if truth is None:
            continue
        score.arbitrated += 1
        our_error = max(error(ours[place], as_ours(truth)), rounding)
        their_error = max(error(as_ours(theirs[place]), as_ours(truth)), rounding)
        if min(our_error, their_error) < SOME_DIGITS:
            score.worse += [trial.part([place])] * bool(our_error > MUCH_WORSE * their_error)
            score.better += bool(their_error > MUCH_WORSE * our_error)
    score.trials_lost = int(len(score.worse) > score.better)
    return score


def needless_failures(trial, info, theirs):
    """The places of the matrices with each failure code, where SciPy succeeds and not by luck."""
    failed = info != 0 if trial.name == "logdet" else ~has_result(trial, info)
    failed &= info != -4  # The judges hold that against the input; SciPy is not asked to look.
    places = [
        place
        for place in np.flatnonzero(failed)
        if theirs[place] is not None and _is_no_luck(trial.part([place]), theirs[place])
    ]
    codes = np.array([f"info {code}" if code < 0 else "a positive info" for code in info[places]])
    return {f"{code} where SciPy succeeds": np.array(places)[codes == code] for code in {*codes}}


def _reference_underflows(single):
    """Whether SciPy works on subnormal numbers, whose few digits decide its success. lacli scales
    them first."""
    if single.name not in ("trsm", "cholesky", "cholesky-update"):
        return False
    sizes = np.abs(single.inputs[single.name == "trsm"]).astype(np.longdouble)
    sizes = sizes[sizes > 0] ** (1 + (single.name == "cholesky-update"))
    return bool((sizes * abs(single.options.get("alpha", 1)) < np.finfo(single.dtype).tiny).any())


def _is_no_luck(single, values):
    """Whether SciPy's success, and a pivot's size, outlast changes in the entries' last bits."""
    rng, limits = np.random.default_rng(0), np.finfo(single.dtype)
    if np.abs(values).max(initial=0) > limits.max / 4:
        return False  # Rounding decides whether that overflows.
    if _reference_underflows(single):
        return False
    inputs = tuple(
        (x * (1 + 4 * limits.eps * rng.standard_normal((8, *x.shape[1:])))).astype(x.dtype)
        for x in single.inputs
    )
    again = scipy_values(replace(single, inputs=inputs))
    if any(other is None for other in again):
        return False
    if single.name == "logdet":
        return np.ptp([values, *again]) < 0.01
    return single.name not in PIVOTING or all(
        relative_error(single.name, other, values, 0) < 0.01 for other in again
    )
