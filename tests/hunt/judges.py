"""Finds results that are wrong although their info says otherwise, in plain NumPy."""

import numpy as np
from oracle import THRESHOLD, Judge, adjoint, hermitian_from, ldexp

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


def _norm(x):
    return np.linalg.norm(x, 1, axis=(1, 2))


def _reflected(vectors, tau, below=0):
    """Π (I − τ v vᴴ), where v has its 1 `below` rows under the diagonal."""
    count, m, _ = vectors.shape
    q = np.tile(np.eye(m, dtype=vectors.dtype), (count, 1, 1))
    for j in range(tau.shape[1]):
        v = np.concatenate([np.ones((count, 1, 1)), vectors[:, j + below + 1 :, j, None]], axis=1)
        q[:, :, j + below :] -= tau[:, j, None, None] * (q[:, :, j + below :] @ v) @ adjoint(v)
    return q


class HuntJudge(Judge):
    """The oracle of the kernel tests, for every operation. It notes faults and goes on."""

    def __init__(self, dtype, places):
        super().__init__("", dtype, places)
        self.faults = {}

    def require(self, holds, fault, values=None):
        wrong = self.places[~_each(holds)]
        if wrong.size:
            self.faults[fault] = np.union1d(self.faults.get(fault, wrong), wrong)

    def rcond(self, a, rcond):
        """An estimate may lie above the truth, and rounding blurs all that is near eps."""
        a = self.normalize(a)
        truth, blur = 1 / np.linalg.cond(a, 1).real, THRESHOLD * self.size * self.eps
        self.require(rcond >= truth - blur, "rcond is too small")
        self.require(rcond <= THRESHOLD * truth + blur, "rcond is too large")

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

    def eigh_metric(self, a, b, eigenvalues=None, eigenvectors=None, uplo=None, **options):
        """The reduction by Cholesky loses as much as the condition of B, in LAPACK too."""
        b = hermitian_from(b, uplo)
        b_e = self.exponent(b)
        b, a = ldexp(b, -b_e), self.normalize(hermitian_from(a, uplo))
        condition = np.linalg.cond(b, 1).real
        # Beyond this the bounds say nothing, and the residuals overflow.
        judged = (condition < 1e100)[:, None, None]
        condition = np.minimum(condition, 1e100)
        if eigenvalues is not None:
            w, step = ldexp(eigenvalues, b_e - self.e), -1 if options.get("descending") else 1
            self.require(np.diff(eigenvalues[:, ::step]) >= 0, "the eigenvalues are out of order")
        if eigenvectors is not None:
            v = ldexp(eigenvectors, b_e // 2)
            self.signs(v, "an eigenvector")
            gram = adjoint(v) @ b @ v - np.eye(v.shape[2])
            self.small(np.where(judged, gram, 0), "Vᴴ B V - I", condition)
            if eigenvalues is not None:
                floor = np.ldexp(self.tiny, b_e - self.e)
                norm = (self.norm + _norm(b) * floor) * _norm(v) * condition
                self.small(np.where(judged, a @ v - b @ v * w[:, None], 0), "A V - B V W", norm)

    def tridiagonal(self, a, d=None, e=None, q=None, reflectors=None, tau=None, uplo=None):
        a = self.normalize(hermitian_from(a, uplo))
        n, bases = a.shape[1], {} if q is None else {"q": q}
        if reflectors is not None and tau is not None:
            # From the upper triangle, sytrd works from the last column to the first.
            flip = slice(None, None, -1 if uplo == "upper" else 1)
            product = _reflected(reflectors[:, flip, flip], tau[:, flip], below=1)
            bases["the reflectors"] = product[:, flip, flip]
        for what, basis in bases.items():
            self.orthonormal(basis, what)
        if d is not None and e is not None:
            t = d[:, None] * np.eye(n)
            t[:, range(1, n), range(n - 1)] = t[:, range(n - 1), range(1, n)] = e
            t = self.shrink(t)
            self.small(np.linalg.eigvalsh(t) - np.linalg.eigvalsh(a), "the spectrum of T")
            for what, basis in bases.items():
                self.small(a - basis @ t @ adjoint(basis), f"A - Q T Qᴴ by {what}")

    def householder_product(self, reflectors, tau, q, full=False):
        self.size = reflectors.shape[1]
        self.small(q - _reflected(reflectors, tau)[:, :, : q.shape[2]], "q", 1)

    def cholesky_update(self, old, v, factor, uplo=None, downdate=False):
        old, new = (matrix_of("cholesky-update", x, {"uplo": uplo}) for x in (old, factor))
        self.require(new == (adjoint(factor) if uplo == "upper" else factor), "not triangular")
        diagonal = np.diagonal(new, 0, 1, 2)
        self.require((diagonal.real > 0) & (diagonal.imag == 0), "a pivot is not positive")
        before, change = old @ adjoint(old), v[:, :, None] * v[:, None].conj()
        self.normalize(np.abs(before) + np.abs(change))
        after = before - change if downdate else before + change
        self.small(self.shrink(after - new @ adjoint(new)), "A ± v vᴴ - L Lᴴ")

    def logdet(self, a, info, sign=None, logabsdet=None):
        a = self.normalize(a)
        true_sign, true_log = np.linalg.slogdet(a)
        true_log += self.size * self.e * np.log(2)
        blur = THRESHOLD * self.size * self.eps * np.linalg.cond(a, 1).real
        unknown = ~(blur < 0.5)
        if sign is not None:
            self.small((np.abs(sign) - (info == 0))[:, None], "the size of the sign", 1)
            self.require(unknown | (np.abs(sign - true_sign) < blur), "the sign is wrong")
        if logabsdet is not None:
            self.require(np.isneginf(logabsdet) == (info > 0), "logabsdet contradicts info")
            blur += THRESHOLD * self.eps * np.abs(true_log)
            self.require(unknown | (np.abs(logabsdet - true_log) < blur), "logabsdet is wrong")

    def scaled_system(self, a, b, x):
        """A, B and X, scaled so that A is near 1, and so is each column of either B or X."""
        a, b, x = self.normalize(a), as_columns(b), as_columns(x)
        of_b, of_x = (np.abs(y).max(axis=1, keepdims=True, initial=self.tiny) for y in (b, x))
        of_a = self.e[:, None, None]
        e = np.maximum(np.frexp(of_x)[1], np.frexp(of_b)[1] - of_a)
        return a, ldexp(b, -e - of_a), ldexp(x, -e)

    def solve(self, a, b, x=None, **options):
        if x is not None:
            a, b, x = self.scaled_system(matrix_of("solve", a, options), b, x)
            self.small(a @ x - b, "A X - B", self.norm * np.maximum(_norm(x), 0.5))

    def trsm(self, a, b, x, side="left", **options):
        """A large column of X must not hide a wrong small one."""
        b, x = as_columns(b, side), as_columns(x, side)
        for j in range(x.shape[2]):
            super().trsm(a, b[:, :, j], x[:, :, j], side, **options)

    def tridiagonal_solve(self, bands, b, x, vector=False):
        self.solve(matrix_of("tridiagonal-solve", bands, {}), b, x)

    def inv(self, a, inverse=None):
        """A stable inverse has a small residual on one side; on which depends on the method."""
        if inverse is not None:
            a, x = self.normalize(a), ldexp(inverse, self.exponent(a))
            eye = np.eye(a.shape[1])
            residual = np.minimum(_norm(a @ x - eye), _norm(x @ a - eye))
            self.small(residual[:, None], "A X - I", self.norm * _norm(x))

    def lstsq(self, a, b, x=None, rank=None, s=None, rtol=None, vector=False):
        scaled = self.normalize(a)
        _, truth, vh = np.linalg.svd(scaled)
        if s is not None:
            self.small(self.shrink(s) - truth[:, : s.shape[1]], "s")
        blur = THRESHOLD * self.size * self.eps
        surely = (truth > ((rtol or 0) + blur) * truth[:, :1]).sum(axis=1)
        at_most = (truth >= ((rtol or 0) - blur) * truth[:, :1]).sum(axis=1)
        if rank is not None:
            self.require((surely <= rank) & (rank <= at_most), "the rank is wrong")
        if x is None:
            return
        a, b, x = self.scaled_system(a, b, x)
        each = np.arange(len(a))
        truth = np.pad(truth, [(0, 0), (0, 1)])
        dropped = truth[each, surely if rank is None else np.clip(rank, 0, min(a.shape[1:]))]
        allowed = self.norm * (self.norm * np.maximum(_norm(x), 0.5) + _norm(b))
        allowed += dropped * _norm(b) / self.eps
        self.small(adjoint(a) @ (a @ x - b), "the normal equations", allowed)
        if rank is not None:
            # The shortest X has no part along the dropped vectors, as far as a gap defines them.
            along_dropped = (vh @ x) * (np.arange(a.shape[2]) >= rank[:, None])[:, :, None]
            gap = np.where(rank > 0, truth[each, np.clip(rank - 1, 0, None)] - dropped, self.norm)
            self.small(along_dropped, "the length of X", self.norm / np.maximum(gap, 1e-100))
