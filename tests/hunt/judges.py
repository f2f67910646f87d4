"""Finds results that are wrong although their info says otherwise, in plain NumPy."""

import numpy as np
from oracle import Judge, adjoint, hermitian_from

#: These give valid arrays for a singular matrix too.
VALID_WHEN_SINGULAR = ("lu", "logdet")


def wrong_results(trial, arrays):
    """The places of the matrices that have each fault."""
    arrays = dict(arrays)
    info = arrays.pop("info")
    judge = HuntJudge(trial.dtype, np.arange(len(trial)))
    valid = has_result(trial, info)
    finite = np.ones(len(trial), dtype=bool)
    for key, x in arrays.items():
        filled = x == -1 if x.dtype.kind == "i" else np.isnan(x)
        judge.require(_each(filled) | valid, f"{key} of a failed matrix is not filled")
        finite &= _each(np.isfinite(x)) | ((key == "logabsdet") & (info > 0))
    judge.require(finite | ~valid, "a result is not finite")

    judge.places = np.flatnonzero(valid & finite)
    if judge.places.size:
        inputs = [_double(x[judge.places]) for x in trial.inputs]
        arrays = {key: _double(x[judge.places]) for key, x in arrays.items()}
        if trial.name in VALID_WHEN_SINGULAR:
            arrays["info"] = info[judge.places]
        with np.errstate(all="ignore"):
            if "rcond" in arrays:
                judge.rcond(matrix_of(trial.name, inputs[0], trial.options), arrays.pop("rcond"))
            getattr(judge, trial.method)(*inputs, **arrays, **trial.options)
    return judge.faults


def has_result(trial, info):
    return info >= 0 if trial.name in VALID_WHEN_SINGULAR else info == 0


def matrix_of(name, a, options):
    """The whole matrices that a first input stands for; for `trsm`, those of the form A X = B."""
    uplo, n = options.get("uplo"), a.shape[-1]
    if name in ("cholesky", "eigh", "eigh-metric", "tridiagonal"):
        return hermitian_from(a, uplo)
    if options.get("assume") == "positive":
        return hermitian_from(a, "lower")
    if name == "cholesky-update":
        return adjoint(np.triu(a)) if uplo == "upper" else np.tril(a)
    if name == "tridiagonal-solve":
        return sum(np.where(np.eye(n, k=1 - row), a[:, row, None], 0) for row in range(3))
    if name == "trsm":
        a = np.triu(a) if uplo == "upper" else np.tril(a)
        a = np.where(np.eye(n, dtype=bool) & options["unit_diagonal"], 1, a)
        a = {"n": a, "t": a.mT, "c": adjoint(a)}[options["trans"]]
        return a.mT if options["side"] == "right" else a
    return a


def as_columns(b, side="left"):
    """A stack of B or X, as it stands in A X = B."""
    return b[:, :, None] if b.ndim == 2 else b.mT if side == "right" else b


def _double(x):
    return x if x.dtype.kind == "i" else x.astype(np.result_type(x, np.float64))


def _each(mask):
    return mask.all(axis=tuple(range(1, mask.ndim)))


class HuntJudge(Judge):
    """The oracle of the kernel tests, for every operation. It notes faults and goes on."""

    def __init__(self, dtype, places):
        super().__init__("", dtype, places)
        self.faults = {}

    def require(self, holds, fault, values=None):
        wrong = self.places[~_each(holds)]
        if wrong.size:
            self.faults[fault] = np.union1d(self.faults.get(fault, wrong), wrong)

    def schur(self, a, eigenvalues=None, sdim=None, sort=None, **others):
        """However ill-conditioned the eigenvalues are, those given must lie on their side."""
        super().schur(a, eigenvalues=eigenvalues, **others)
        if eigenvalues is None and others.get("t") is not None:
            eigenvalues = self.spectrum_of_schur_form(others["t"])
        if sort and eigenvalues is not None:
            size = np.abs(eigenvalues)
            outwards = eigenvalues.real if sort in ("lhp", "rhp") else size - 1
            depth = outwards if sort in ("rhp", "ouc") else -outwards
            inside, outside = depth > 4 * self.eps * size, depth < -4 * self.eps * size
            behind = np.logical_or.accumulate(outside, axis=1)
            self.require(~(inside & behind), "an eigenvalue is on the wrong side")
            if sdim is not None:
                leads = np.arange(a.shape[1]) < sdim[:, None]
                self.require(~np.where(leads, outside, inside), "sdim does not part the spectrum")

    def trsm(self, a, b, x, side="left", **options):
        """A large column of X must not hide a wrong small one."""
        b, x = as_columns(b, side), as_columns(x, side)
        for j in range(x.shape[2]):
            super().trsm(a, b[:, :, j], x[:, :, j], side, **options)
