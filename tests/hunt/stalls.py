"""Finds single matrices that take lacli over ten times as long as they take SciPy."""

import time
import warnings
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np

from .families import Source
from .references import plain_inputs, scipy_function

SLOWER = 10
#: Matrices are timed so many at once, and a slow chunk is halved until the cause stands alone.
CHUNK = 32
#: Seconds that are lost in the noise of a call.
NOISE = 3e-4


@np.errstate(all="ignore")
def slow_matrices(trial):
    """Their places. What a call costs anyway, idle lanes included, is measured on ordinary
    matrices. Every route is timed on one thread: one that waits for another burns CPU time."""
    ordinary = _ordinary(trial)

    @cache
    def allowance(count):
        return 2 * _seconds(ordinary.part(slice(count)).call(), repeats=2) + NOISE

    def search(places):
        part = trial.part(places)
        allowed = allowance(len(places))
        if len(places) == 1:
            allowed += SLOWER * _scipy_seconds(part)
        if _seconds(part.call(), repeats=3 if len(places) == 1 else 1, enough=allowed) <= allowed:
            return []
        if len(places) == 1:
            return list(places)
        return [place for half in np.array_split(places, 2) for place in search(half)]

    with trial.on_its_route():
        chunks = np.split(np.arange(len(trial)), range(CHUNK, len(trial), CHUNK))
        return [place for chunk in chunks for place in search(chunk)]


def _ordinary(trial):
    """The same call on matrices without structure, which are positive definite if square."""
    source = Source(np.random.default_rng(0), len(trial), trial.inputs[0].dtype)
    inputs = [source.normal(*x.shape[1:]) for x in trial.inputs]
    if trial.operation.name in ("cholesky", "eigh", "solve"):
        square = 2 if trial.name == "eigh-metric" else 1
        inputs[:square] = [x @ x.conj().mT + np.eye(trial.order) for x in inputs[:square]]
    return replace(trial, inputs=tuple(x.astype(source.dtype) for x in inputs))


def _scipy_seconds(single):
    """SciPy's Schur form stalls where LAPACK does, so the measure for it is `eig`."""
    inputs = [x[0] for x in plain_inputs(single)]
    function = scipy_function(
        replace(single, name="eig", only=None) if single.name == "schur" else single
    )

    def attempt():
        with suppress(np.linalg.LinAlgError, ValueError):
            function(*inputs)

    with warnings.catch_warnings(action="ignore"):
        return _seconds(attempt, repeats=2)


def _seconds(call, repeats, enough=0.0):
    """The least CPU time of this thread, which other processes hardly change."""
    best = np.inf
    for _ in range(repeats):
        start = time.thread_time()
        call()
        best = min(best, time.thread_time() - start)
        if best <= enough:
            break
    return best
