"""Judges a result in plain NumPy, by the definition of each factorization.

The test ratios are LAPACK's: the 1-norm of a residual over max(m, n)·eps·‖A‖, and that of I − QᴴQ
over max(m, n)·eps. They are evaluated in double precision on matrices rescaled by a power of two,
so the check itself neither overflows nor underflows.
"""

from fractions import Fraction
from math import prod

import numpy as np

THRESHOLD = 30
ON_REQUEST = {"l", "u", "reflectors", "tau", "left_eigenvectors", "rcond", "s"}
#: These give valid arrays for a singular matrix too.
VALID_WHEN_SINGULAR = ("lu", "logdet")
#: The last input of these is a stack of vectors.
ON_VECTORS = ("householder-product", "cholesky-update")


def verify(name, inputs, result, info=0, only=None, **options):
    """Raises AssertionError unless `result` is right. With `info=None` any code is accepted."""
    inputs = [np.asarray(stack) for stack in inputs]
    batch, stacks = flatten(name, inputs, options)
    dtype = np.result_type(*inputs, np.complex64 if options.get("complex") else np.float32)
    expected = layout(name, [x.shape[1:] for x in stacks], dtype, options)
    count = len(stacks[0])
    if only is None:
        only = [key for key in expected if not _on_request(name, key)]
    expected = {key: expected[key] for key in only if key != "info"} | {"info": ((), np.int32)}
    arrays = dict(vars(result))
    found = {key: (array.shape, array.dtype) for key, array in arrays.items()}
    wanted = {key: (batch + shape, np.dtype(kind)) for key, (shape, kind) in expected.items()}
    assert found == wanted, f"{name} gave {found}, not {wanted}"

    arrays = {key: array.reshape(count, *expected[key][0]) for key, array in arrays.items()}
    codes = arrays.pop("info")
    judge = Judge(f"{name}{options or ''} {dtype} {inputs[0].shape}", dtype, np.arange(count))
    if info is not None:
        info = np.broadcast_to(info, batch).ravel()
        judge.require(codes == info, "info is not as expected", codes)
    valid = codes >= 0 if name in VALID_WHEN_SINGULAR else codes == 0
    for key, array in arrays.items():
        filled = array == -1 if array.dtype.kind == "i" else np.isnan(array)
        judge.require(_each(filled) | valid, f"{key} of a failed matrix is not filled")
        may_be_infinite = ~valid | ((key == "logabsdet") & (codes > 0))
        judge.require(_each(np.isfinite(array)) | may_be_infinite, f"{key} is not finite")

    if valid.any():
        judge.places = np.flatnonzero(valid)
        arrays = {key: _double(array[valid]) for key, array in arrays.items()}
        if name in VALID_WHEN_SINGULAR:
            arrays["info"] = codes[valid]
        a, *others = (_double(x[valid]) for x in stacks)
        method = "eigh_metric" if options.pop("metric", False) else name.replace("-", "_")
        with np.errstate(all="ignore"):
            if "rcond" in arrays:
                half_read = name == "cholesky" or options.get("assume") == "positive"
                whole = hermitian_from(a, options.get("uplo")) if half_read else a
                judge.rcond(whole, arrays.pop("rcond"))
            if name == "powm":
                options["p"] = options.pop("power")
            getattr(judge, method)(a, *others, **arrays, **options)


def _on_request(name, key):
    return key == "rank" if name == "pinv" else key in ON_REQUEST and name not in ("svd", "polar")


def layout(name, shapes, dtype, options):
    """The shape and dtype, for one matrix, of every array that an operation offers."""
    (m, n), b = shapes[0], shapes[-1]
    k = min(m, n)
    kept = options.get("keep") or k
    rows, columns = (m, n) if options.get("full") else (kept, kept)
    real, complex_ = np.finfo(dtype).dtype, np.result_type(dtype, np.complex64)
    beside = (max(n - 1, 0),)
    beside_a = b[1:] if options.get("trans_b", "n") == "n" else b[:1]
    arrays = {
        "lu": {"lu": (m, n), "pivots": (k,), "permutation": (m,), "l": (m, k), "u": (k, n)}
        | ({"rcond": ()} if m == n else {}),
        "qr": {"q": (m, rows), "r": (rows, n), "reflectors": (m, n), "tau": (k,)}
        | ({"permutation": (n,)} if options.get("pivoting") else {}),
        "cholesky": {"factor": (n, n), "rcond": ()},
        "svd": {"u": (m, rows), "s": (kept,), "vh": (columns, n)},
        "eigh": {"eigenvalues": (kept,), "eigenvectors": (n, kept)},
        "eig": {"eigenvalues": (kept,), "eigenvectors": (n, kept), "left_eigenvectors": (n, kept)},
        "schur": {"t": (n, n), "z": (n, n), "eigenvalues": (n,)}
        | ({"sdim": ()} if options.get("sort") else {}),
        "hessenberg": {"h": (n, n), "q": (n, n), "reflectors": (n, n), "tau": beside},
        "trsm": {"x": b},
        "tridiagonal": {"d": (n,), "e": beside, "q": (n, n), "reflectors": (n, n), "tau": beside},
        "householder-product": {"q": (m, rows)},
        "cholesky-update": {"factor": (n, n)},
        "logdet": {"sign": (), "logabsdet": ()},
        "solve": {"x": b, "rcond": ()},
        "tridiagonal-solve": {"x": b},
        "inv": {"inverse": (n, n), "rcond": ()},
        "lstsq": {"x": (n, *b[1:]), "rank": (), "s": (k,)},
        "pinv": {"inverse": (n, m), "rank": ()},
        "polar": {"u": (m, n), "p": (m, m) if options.get("side") == "left" else (n, n)},
        "matmul": {"product": (n if options.get("trans_a", "n") != "n" else m, *beside_a)},
        "expm": {"exponential": (n, n)},
        "logm": {"logarithm": (n, n)},
        "sqrtm": {"root": (n, n)},
        "powm": {"power": (n, n)},
        "sylvester": {"x": b},
        "lyapunov": {"x": b},
    }[name]
    dtypes = dict.fromkeys(["pivots", "permutation", "sdim", "rank"], np.int32)
    dtypes |= dict.fromkeys(["s", "d", "e", "logabsdet", "rcond"], real)
    dtypes |= {"eigenvalues": real if name == "eigh" else complex_}
    default = complex_ if name == "eig" else dtype
    return {key: (shape, dtypes.get(key, default)) for key, shape in arrays.items()}


def ldexp(x, exponents):
    """x·2^e, with one exponent for each item of the stack."""
    exponents = np.reshape(exponents, np.shape(exponents) + (1,) * (x.ndim - np.ndim(exponents)))
    if x.dtype.kind != "c":
        return np.ldexp(x, exponents)
    scaled = np.ldexp(x.real, exponents).astype(x.dtype)
    scaled.imag = np.ldexp(x.imag, exponents)
    return scaled


def adjoint(x):
    return x.conj().mT


def hermitian_from(a, uplo):
    """The Hermitian matrix that one triangle of `a` stands for."""
    strict = adjoint(np.triu(a, 1)) if uplo == "upper" else np.tril(a, -1)
    return strict + adjoint(strict) + np.where(np.eye(a.shape[-1], dtype=bool), a.real, 0)


def flatten(name, inputs, options):
    """The common batch axes, and the inputs with one axis in their place."""
    vectors = options.get("vector") or name in ON_VECTORS or inputs[-1].ndim == 1
    ranks = [2] * (len(inputs) - 1) + [1 if vectors else 2]
    parts = [(x, x.shape[:-rank], x.shape[-rank:]) for x, rank in zip(inputs, ranks, strict=True)]
    batch = np.broadcast_shapes(*(own for _, own, _ in parts))
    count = prod(batch)
    return batch, [np.broadcast_to(x, batch + item).reshape(count, *item) for x, _, item in parts]


def _double(x):
    return x if x.dtype.kind == "i" else x.astype(np.result_type(x, np.float64))


def _each(mask):
    return mask.all(axis=tuple(range(1, mask.ndim)))


def _norm(x):
    """The 1-norm of each matrix; of each vector, the largest magnitude."""
    sums = np.abs(x).sum(axis=1) if x.ndim == 3 else np.abs(x)
    return sums.max(axis=1, initial=0)


def _diagonal(x, offset=0):
    return np.diagonal(x, offset, 1, 2)


def _columns(b):
    return b[:, :, None] if b.ndim == 2 else b


def _product_of_reflectors(reflectors, tau, below):
    """Π (I − τ v vᴴ), where v has its 1 `below` rows under the diagonal."""
    count, m, _ = reflectors.shape
    q = np.tile(np.eye(m, dtype=reflectors.dtype), (count, 1, 1))
    for j in range(tau.shape[1]):
        v = reflectors[:, j + below :, j, None].copy()
        v[:, 0] = 1
        q[:, :, j + below :] -= tau[:, j, None, None] * (q[:, :, j + below :] @ v) @ adjoint(v)
    return q


def _exponential(a):
    """By the plain series. SciPy's is off by thousands of units in the last place now and then."""
    halvings = np.maximum(np.frexp(_norm(a))[1] - 1, 0)
    a, x = ldexp(a, -halvings), np.eye(a.shape[1])
    for k in range(24, 0, -1):
        x = np.eye(a.shape[1]) + a @ x / k
    for done in range(halvings.max()):
        x = np.where((halvings > done)[:, None, None], x @ x, x)
    return x


class Judge:
    """One method for each operation. It checks all that can be said of the arrays it is given."""

    def __init__(self, title, dtype, places):
        self.title = title
        self.places = places
        self.eps = float(np.finfo(dtype).eps)
        self.tiny = float(np.finfo(dtype).tiny)

    def require(self, holds, fault, values=None):
        wrong = np.flatnonzero(~_each(holds))
        if wrong.size:
            seen = "" if values is None else f": {values[wrong[:8]]}"
            places = self.places[wrong[:8]].tolist()
            raise AssertionError(f"{self.title}: {fault} in {wrong.size} at {places}{seen}")

    def exponent(self, x):
        """An even e for each item, such that the largest entry of x/2^e is near one."""
        parts = np.maximum(np.abs(x.real), np.abs(x.imag))
        return np.frexp(parts.max(axis=(1, 2), initial=self.tiny))[1] // 2 * 2

    def normalize(self, a):
        """A/2^e. `shrink` then scales other arrays alike, and `small` measures against A."""
        self.e = self.exponent(a)
        self.size = max(*a.shape[1:], 1)
        a = self.shrink(a)
        self.norm = np.maximum(_norm(a), np.ldexp(self.tiny, -self.e))
        return a

    def shrink(self, x):
        return ldexp(x, -self.e)

    def small(self, residual, what, norm=None):
        ratio = _norm(residual) / (self.norm if norm is None else norm) / (self.size * self.eps)
        self.require(ratio < THRESHOLD, f"the ratio of {what} is too large", ratio)

    def orthonormal(self, q, what):
        self.small(adjoint(q) @ q - np.eye(q.shape[2]), f"orthogonality of {what}", 1)

    def signs(self, vectors, what):
        """The first entry within 0.1% of the largest is real and positive; near the edge of that
        rule, rounding may decide."""
        if vectors.shape[1]:
            share = np.abs(vectors) / np.abs(vectors).max(axis=1, keepdims=True)
            surely = share > 0.999 + 1e-5
            may_be_first = (share > 0.999 - 1e-5) & (np.cumsum(surely, axis=1) == surely)
            positive = (vectors.imag == 0) & (vectors.real > 0)
            self.require((may_be_first & positive).any(axis=1), f"{what} breaks the sign rule")

    def lu(self, a, info, lu=None, pivots=None, permutation=None, l=None, u=None):
        a = self.normalize(a)
        count, m, n = a.shape
        k, each = min(m, n), np.arange(count)
        if pivots is not None:
            self.require((pivots >= np.arange(k)) & (pivots < m), "a pivot is out of range")
            rows = np.tile(np.arange(m), (count, 1))
            for j, other in enumerate(pivots.T):
                rows[each, j], rows[each, other] = rows[each, other], rows[each, j]
            permutation = rows if permutation is None else permutation
            self.require(permutation == rows, "permutation differs from the pivots")
        if lu is not None:
            lower, upper = np.tril(lu, -1)[:, :, :k] + np.eye(m, k), np.triu(lu)[:, :k]
            l, u = lower if l is None else l, upper if u is None else u
            self.require(_each(l == lower) & _each(u == upper), "l or u differs from lu")
        if l is not None:
            self.require(np.triu(l) == np.eye(m, k), "l is not unit lower triangular")
            # LAPACK picks a complex pivot by |re| + |im|.
            bound = (np.sqrt(2) if np.iscomplexobj(l) else 1) * (1 + 8 * self.eps)
            self.require(np.abs(l) <= bound, "a pivot is not the largest of its column")
        if u is not None:
            self.require(np.tril(u, -1) == 0, "u is not upper triangular")
            leading = np.cumprod(_diagonal(u) != 0, axis=1).sum(axis=1)
            first_zero = np.where(leading == k, 0, leading + 1)
            self.require(info == first_zero, "info is not the first zero pivot", info)
        if all(array is not None for array in (l, u, permutation)):
            self.small(a[each[:, None], permutation] - l @ self.shrink(u), "A[p] - L U")

    def qr(self, a, q=None, r=None, permutation=None, reflectors=None, tau=None, **options):
        a = self.normalize(a)
        k = min(a.shape[1:])
        if permutation is not None:
            self.require(np.sort(permutation) == np.arange(a.shape[2]), "not a permutation")
            a = np.take_along_axis(a, permutation[:, None], axis=2)
        if q is not None:
            self.orthonormal(q, "q")
        if r is not None:
            self.require(np.tril(r, -1) == 0, "r is not upper triangular")
            if options.get("pivoting"):
                # Column norms are downdated, which leaves half of their digits.
                sizes = np.abs(_diagonal(self.shrink(r)))
                slack = 10 * np.sqrt(self.eps) * sizes[:, 1:] + self.eps * self.norm[:, None]
                self.require(np.diff(sizes) <= slack, "the diagonal of r grows")
        if options.get("pivoting") and permutation is None:
            return
        if q is not None and r is not None:
            self.small(a - q @ self.shrink(r), "A - Q R")
        if reflectors is not None and tau is not None:
            product = _product_of_reflectors(reflectors, tau, below=0)
            self.orthonormal(product, "the reflectors")
            self.small(a - product @ self.shrink(np.triu(reflectors)), "the reflectors")
            if q is not None:
                self.small(q[:, :, :k] - product[:, :, :k], "q against the reflectors", 1)

    def cholesky(self, a, factor=None, uplo=None):
        a = self.normalize(hermitian_from(a, uplo))
        if factor is not None:
            l = adjoint(factor) if uplo == "upper" else factor
            self.require(np.triu(l, 1) == 0, "the other triangle is not zero")
            diagonal = _diagonal(l)
            self.require((diagonal.real > 0) & (diagonal.imag == 0), "a pivot is not positive")
            l = ldexp(l, -self.e // 2)
            self.small(a - l @ adjoint(l), "A - L Lᴴ")

    def svd(self, a, u=None, s=None, vh=None, full=False, keep=None):
        a = self.normalize(a)
        k = keep or min(a.shape[1:])
        if u is not None:
            self.orthonormal(u, "u")
            self.signs(u, "u")
        if vh is not None:
            self.orthonormal(adjoint(vh), "vh")
        if s is None:
            return
        self.require(~np.signbit(s), "s is negative")
        self.require(np.diff(s) <= 0, "s does not descend")
        s = self.shrink(s)
        if u is None or vh is None or keep:
            self.small(s - np.linalg.svdvals(a)[:, :k], "s")
        if u is not None and vh is not None:
            us, vh = u[:, :, :k] * s[:, None], vh[:, :k]
            self.small(a @ adjoint(vh) - us if keep else a - us @ vh, "A - U S Vh")

    def eigh(self, a, eigenvalues=None, eigenvectors=None, uplo=None, descending=False, keep=None):
        a = self.normalize(hermitian_from(a, uplo))
        if eigenvectors is not None:
            self.orthonormal(eigenvectors, "the eigenvectors")
            self.signs(eigenvectors, "an eigenvector")
        if eigenvalues is None:
            return
        w, step = self.shrink(eigenvalues), -1 if descending else 1
        self.require(np.diff(w[:, ::step]) >= 0, "the eigenvalues are out of order")
        if eigenvectors is None or keep:
            self.small(w - np.linalg.eigvalsh(a)[:, ::step][:, :keep], "the eigenvalues")
        if eigenvectors is not None:
            self.small(a @ eigenvectors - eigenvectors * w[:, None], "A V - V W")

    def eig(self, a, eigenvalues=None, eigenvectors=None, left_eigenvectors=None, **options):
        a = self.normalize(a)
        w = None if eigenvalues is None else self.shrink(eigenvalues)
        for side, v in ("right", eigenvectors), ("left", left_eigenvectors):
            if v is not None:
                self.small(np.linalg.norm(v, axis=1) - 1, f"the {side} vectors' lengths", 1)
                self.signs(v, f"a {side} eigenvector")
                if w is not None:
                    matrix, values = (a, w) if side == "right" else (adjoint(a), w.conj())
                    self.small(matrix @ v - v * values[:, None], f"the {side} eigenvectors")
        if w is not None and not options.get("keep"):
            self.whole_spectrum(a, w)
        if w is not None and options.get("sort"):
            self.sorted_spectrum(w, options["sort"], options.get("descending"))

    def whole_spectrum(self, a, w):
        """Small residuals would not show one eigenvalue written in place of another."""
        self.small((w.sum(axis=1) - _diagonal(a).sum(axis=1))[:, None], "the trace")
        if not np.iscomplexobj(a):
            self.require(np.sort(w) == np.sort(w.conj()), "an eigenvalue lacks its conjugate")

    def sorted_spectrum(self, w, sort, descending):
        w = w[:, ::-1] if descending else w
        key = {"real": w.real, "imag": w.imag, "abs": np.abs(w)}[sort]
        # The modulus of a subnormal number is known to its spacing, eps · tiny.
        floor = np.ldexp(self.tiny, -self.e)[:, None]
        slack = 4 * self.eps * np.maximum(key[:, 1:], floor) if sort == "abs" else 0
        self.require(np.diff(key) >= -slack, "the eigenvalues are out of order")
        before, after = w[:, :-1], w[:, 1:]
        tied = before == after.conj() if sort == "abs" else np.diff(key) == 0
        if not descending:
            self.require(~tied | (before <= after), "a tie is out of order")

    def schur(self, a, t=None, z=None, eigenvalues=None, sdim=None, complex=False, sort=None):
        a = self.normalize(a + 0j if complex else a)
        if z is not None:
            self.orthonormal(z, "z")
        if t is not None:
            w = self.shrink(self.spectrum_of_schur_form(t))
            if z is not None:
                self.small(a - z @ self.shrink(t) @ adjoint(z), "A - Z T Zᴴ")
            if eigenvalues is not None:
                # A block's frequency has only the digits of its subdiagonal and superdiagonal.
                least = np.minimum(np.abs(_diagonal(t, -1)), np.abs(_diagonal(t, 1)))
                blur = np.where(least > 0, self.eps * self.tiny / np.maximum(least, 5e-324), 0)
                blur = np.pad(blur, [(0, 0), (0, 1)]) + np.pad(blur, [(0, 0), (1, 0)])
                excess = np.abs(self.shrink(eigenvalues) - w) - blur * np.abs(w.imag)
                self.small(np.maximum(excess, 0), "the eigenvalues against t")
        if eigenvalues is not None:
            self.whole_spectrum(a, self.shrink(eigenvalues))
        if eigenvalues is not None and sdim is not None:
            outwards = eigenvalues.real if sort in ("lhp", "rhp") else np.abs(eigenvalues) - 1
            depth = outwards if sort in ("rhp", "ouc") else -outwards
            leads = np.arange(a.shape[1]) < sdim[:, None]
            on_edge = np.abs(self.shrink(depth)) < self.size * self.eps * self.norm[:, None]
            self.require((leads == (depth > 0)) | on_edge, "sdim does not part the eigenvalues")

    def spectrum_of_schur_form(self, t):
        w = _diagonal(t).astype(np.complex128)
        self.require(np.tril(t, -1 if np.iscomplexobj(t) else -2) == 0, "t is not triangular")
        below, above = _diagonal(t, -1).real, _diagonal(t, 1).real
        block = below != 0
        self.require(~(block[:, 1:] & block[:, :-1]), "two blocks of t overlap")
        standard = (w[:, 1:] == w[:, :-1]) & (np.sign(below) == -np.sign(above))
        self.require(~block | standard, "a 2×2 block of t is not standardized")
        imaginary = np.sqrt(np.abs(below)) * np.sqrt(np.abs(above))
        w.imag[:, :-1] += imaginary
        w.imag[:, 1:] -= imaginary
        return w

    def hessenberg(self, a, h=None, q=None, reflectors=None, tau=None, low=0, high=None):
        a = self.normalize(a)
        n = a.shape[1]
        forms = []
        if h is not None:
            self.require(np.tril(h, -2) == 0, "h is not zero below its subdiagonal")
        if q is not None:
            mixed = np.zeros((n, n), dtype=bool)
            mixed[low + 1 : high, low + 1 : high] = True
            self.require(mixed | (q == np.eye(n)), "q is not the identity outside the range")
            forms.append((q, h, "q"))
        if reflectors is not None and tau is not None:
            product = _product_of_reflectors(reflectors, tau, below=1)
            forms.append((product, np.triu(reflectors, -1), "the reflectors"))
        for basis, form, what in forms:
            self.orthonormal(basis, what)
            if form is not None:
                self.small(a - basis @ self.shrink(form) @ adjoint(basis), f"A - Q H Qᴴ by {what}")

    def trsm(self, a, b, x=None, side="left", uplo=None, trans="n", alpha=1, **options):
        if x is None:
            return
        a = np.triu(a) if uplo == "upper" else np.tril(a)
        if options.get("unit_diagonal"):
            a = np.where(np.eye(a.shape[1], dtype=bool), 1, a)
        a = {"n": a, "t": a.mT, "c": adjoint(a)}[trans]
        if b.ndim == 2:
            b, x = b[:, :, None], x[:, :, None]
        elif side == "right":
            b, x = b.mT, x.mT
        a = self.normalize(a.mT if side == "right" else a)
        e, alpha_e = self.exponent(x), np.frexp(abs(alpha))[1]
        x = ldexp(x, -e)
        b = ldexp(b, alpha_e - e - self.e) * (alpha / 2.0**alpha_e) if alpha else 0
        norm = self.norm * np.maximum(_norm(x), np.ldexp(self.tiny, -e))
        self.small(a @ x - b, "op(A) X - αB", norm)

    def rcond(self, a, rcond):
        """An estimate may lie above the truth, and rounding blurs all that is near eps."""
        a = self.normalize(a)
        truth = 1 / np.linalg.cond(a, 1).real if a.size else 1
        blur = THRESHOLD * self.size * self.eps
        # Subnormal entries have fewer digits.
        coarseness = self.norm / np.where(_norm(a) > 0, _norm(a), self.norm)
        self.require(rcond >= truth - blur * coarseness, "rcond is too small")
        self.require(rcond <= THRESHOLD * truth + blur, "rcond is too large")

    def eigh_metric(self, a, b, eigenvalues=None, eigenvectors=None, uplo=None, **options):
        """The reduction by Cholesky loses as much as the condition of B, in LAPACK too."""
        if not a.size:
            return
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
            product = _product_of_reflectors(reflectors[:, flip, flip], tau[:, flip], below=1)
            bases["the reflectors"] = product[:, flip, flip]
        for what, basis in bases.items():
            self.orthonormal(basis, what)
        if d is None or e is None:
            return
        t = d[:, None] * np.eye(n)
        t[:, range(1, n), range(n - 1)] = t[:, range(n - 1), range(1, n)] = e
        t = self.shrink(t)
        if not bases:
            self.small(np.linalg.eigvalsh(t) - np.linalg.eigvalsh(a), "the spectrum of T")
        for what, basis in bases.items():
            self.small(a - basis @ t @ adjoint(basis), f"A - Q T Qᴴ by {what}")
        if reflectors is not None:
            packed = np.triu(reflectors).mT if uplo == "upper" else np.tril(reflectors)
            self.small(self.shrink(np.triu(packed, -1)) - np.tril(t), "T in the reflectors")

    def householder_product(self, reflectors, tau, q=None, full=False):
        if q is not None:
            self.size = max(reflectors.shape[1], 1)
            product = _product_of_reflectors(reflectors, tau, below=0)[:, :, : q.shape[2]]
            self.small(q - product, "q", np.maximum(_norm(product), 1))

    def cholesky_update(self, old, v, factor=None, uplo=None, downdate=False):
        if factor is None:
            return
        old, new = (adjoint(x) if uplo == "upper" else x for x in (old, factor))
        self.require(np.triu(new, 1) == 0, "the other triangle is not zero")
        diagonal = _diagonal(new)
        self.require((diagonal.real > 0) & (diagonal.imag == 0), "a pivot is not positive")
        both = self.normalize(np.concatenate([np.tril(old), v[:, :, None]], axis=2))
        signs = np.append(np.ones(v.shape[1]), -1 if downdate else 1)
        new, norm = self.shrink(new), self.norm * np.maximum(_norm(both.mT), self.norm)
        self.small(both * signs @ adjoint(both) - new @ adjoint(new), "A ± v vᴴ - L Lᴴ", norm)

    def logdet(self, a, info, sign=None, logabsdet=None):
        a = self.normalize(a)
        true_sign, true_log = np.linalg.slogdet(a)
        true_log += a.shape[1] * self.e * np.log(2)
        blur = THRESHOLD * self.size * self.eps * (np.linalg.cond(a, 1).real if a.size else 1)
        unknown = ~np.less(blur, 0.5)
        if sign is not None:
            self.small((np.abs(sign) - (info == 0))[:, None], "the size of the sign", 1)
            self.require(unknown | (np.abs(sign - true_sign) < blur), "the sign is wrong")
        if logabsdet is not None:
            self.require(np.isneginf(logabsdet) == (info > 0), "logabsdet contradicts info")
            blur += THRESHOLD * self.eps * np.abs(true_log)
            self.require(unknown | (np.abs(logabsdet - true_log) < blur), "logabsdet is wrong")

    def scaled_system(self, a, b, x):
        """A, B and X, scaled so that A is near 1, and so is each column of either B or X."""
        a, b, x = self.normalize(a), _columns(b), _columns(x)
        of_b, of_x = (np.abs(y).max(axis=1, keepdims=True, initial=self.tiny) for y in (b, x))
        of_a = self.e[:, None, None]
        e = np.maximum(np.frexp(of_x)[1], np.frexp(of_b)[1] - of_a)
        return a, ldexp(b, -e - of_a), ldexp(x, -e)

    def solve(self, a, b, x=None, assume="general", **options):
        if x is not None:
            a = hermitian_from(a, "lower") if assume == "positive" else a
            a, b, x = self.scaled_system(a, b, x)
            self.small(a @ x - b, "A X - B", self.norm * np.maximum(_norm(x), 0.5))

    def tridiagonal_solve(self, bands, b, x=None, vector=False):
        """The columns of BANDS are those of A. A row has three terms, however large n is."""
        if x is None:
            return
        bands = bands.copy()
        bands[:, 0, :1] = bands[:, 2, -1:] = 0
        bands, b, x = self.scaled_system(bands, b, x)
        above, on, below = (bands[:, row, :, None] * x for row in range(3))
        product, self.size = np.roll(above, -1, axis=1) + on + np.roll(below, 1, axis=1), 3
        self.small(product - b, "A X - B", self.norm * np.maximum(_norm(x), 0.5))

    def inv(self, a, inverse=None, min_rcond=None):
        """A stable inverse has a small residual on one side; on which depends on the method."""
        if inverse is not None:
            a, e = self.normalize(a), self.exponent(inverse)
            x, eye = ldexp(inverse, -e), ldexp(np.eye(a.shape[1])[None], -e - self.e)
            residual = np.minimum(_norm(a @ x - eye), _norm(x @ a - eye))
            norm = self.norm * np.maximum(_norm(x), np.ldexp(self.tiny, -e))
            self.small(residual[:, None], "A X - I", norm)

    def lstsq(self, a, b, x=None, rank=None, s=None, rtol=None, vector=False):
        if not a.size:
            for array in x, rank:
                self.require(np.equal([0] if array is None else array, 0), "X or its rank is not 0")
            return
        _, truth, vh = np.linalg.svd(self.normalize(a), full_matrices=a.shape[1] < a.shape[2])
        if s is not None:
            self.small(self.shrink(s) - truth, "s")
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
        self.small(adjoint(a) @ (a @ x - b), "the normal equations", np.maximum(allowed, 1e-300))
        if rank is not None:
            # The shortest X has no part along the dropped vectors, as far as a gap defines them.
            along_dropped = (vh @ x) * (np.arange(a.shape[2]) >= rank[:, None])[:, :, None]
            gap = np.where(rank > 0, truth[each, np.clip(rank - 1, 0, None)] - dropped, self.norm)
            self.small(along_dropped, "the length of X", self.norm / np.maximum(gap, 1e-100))

    def pinv(self, a, inverse=None, rank=None, rtol=None):
        """Its columns solve A X = I."""
        identity = np.broadcast_to(np.eye(a.shape[1]), (len(a), a.shape[1], a.shape[1]))
        self.lstsq(a, identity, x=inverse, rank=rank, rtol=rtol)

    def polar(self, a, u=None, p=None, side="right", rotation=False):
        a = self.normalize(a)
        if side == "left":
            a, u, p = (x if x is None else adjoint(x) for x in (a, u, p))
        if u is not None and a.size:
            self.orthonormal(u if a.shape[1] >= a.shape[2] else adjoint(u), "U")
            if rotation:
                self.require(np.linalg.det(u) > 0, "U is no rotation")
        if p is not None:
            self.require(p == adjoint(p), "P is not Hermitian")
        elif u is None:
            return
        p = adjoint(u) @ a if p is None else self.shrink(p)
        self.small(p - adjoint(p), "the symmetry of Uᴴ A")
        self.small(p @ p - adjoint(a) @ a, "P P - Aᴴ A", 2 * self.norm * _norm(adjoint(a)) + 1e-300)
        w = np.linalg.eigvalsh(p)
        # A rotation may take one negative eigenvalue, which is the smallest in size.
        self.small(np.minimum(w[:, :1] + (w[:, 1:2] if rotation else 0), 0), "the sign of P")
        if u is not None:
            self.small(u @ p - a, "U P - A")

    def matmul(self, a, b, product=None, trans_a="n", trans_b="n", vector=False):
        if product is not None:
            op = {"n": np.asarray, "t": np.matrix_transpose, "c": adjoint}
            a, b = op[trans_a](a), op[trans_b](_columns(b))
            self.size, terms = max(a.shape[2], 1), _norm(np.abs(a) @ np.abs(b)) + self.tiny
            self.small(a @ b - _columns(product), "A B", terms)

    def argument(self, a, x, assume="general", uplo=None):
        """The matrix whose function X is."""
        if assume == "general":
            return a
        a = hermitian_from(a, uplo)
        if a.size:
            real = np.linalg.eigvalsh(ldexp(a, -self.exponent(a)))[:, 0] > 0.01
            self.require(_each(x == adjoint(x)) | ~real, "the result is not Hermitian")
        return a

    def expm(self, a, exponential=None, **options):
        if exponential is not None and a.size:
            a = self.argument(a, exponential, **options)
            truth, self.size = _exponential(a), a.shape[1]
            self.small(exponential - truth, "exp A", _norm(truth) * np.maximum(_norm(a), 1))

    def logm(self, a, logarithm=None, **options):
        if logarithm is None or not a.size:
            return
        a = self.normalize(self.argument(a, logarithm, **options))
        x = logarithm - self.e[:, None, None] * np.log(2) * np.eye(a.shape[1])
        # Beside the cut the logarithm is so large that its exponential says nothing.
        told = (_norm(x) < 12)[:, None, None]
        allowed = self.norm * (1 + _norm(logarithm)) * np.maximum(_norm(x) / 2, 1)
        self.small((_exponential(x * told) - a) * told, "exp X - A", allowed)
        self.require(np.abs(np.linalg.eigvals(x * told).imag) < 3.2, "another branch")

    def sqrtm(self, a, root=None, **options):
        self.powm(a, root, 0.5, **options)

    def powm(self, a, power=None, p=None, **options):
        """For p = r / q, X to the q is A to the r."""
        if power is None or not a.size:
            return
        a = self.normalize(self.argument(a, power, **options))
        r, q = Fraction(p).limit_denominator(4).as_integer_ratio()
        half = 2.0 ** (-self.e[:, None, None] * p / 2)  # The whole factor overflows for A = 0.
        x = power * half * half
        of_x, of_a = np.linalg.matrix_power(x, q), np.linalg.matrix_power(a, abs(r))
        if r >= 0:
            self.small(of_x - of_a, "Xᵠ - Aʳ", q * _norm(x) ** q + r * self.norm**r + 1e-300)
        else:
            allowed = (q - r) * _norm(x) ** q * self.norm**-r
            self.small(of_x @ of_a - np.eye(a.shape[1]), "Xᵠ Aʳ - I", allowed)
        if p == 0.5:
            self.require(np.linalg.eigvals(x).real >= -_norm(x)[:, None] / 8, "another branch")

    def sylvester(self, a, b, c, x=None):
        if x is None or not x.size:
            return
        of_a, of_x = np.maximum(self.exponent(a), self.exponent(b)), self.exponent(x)
        a, b, c, x = ldexp(a, -of_a), ldexp(b, -of_a), ldexp(c, -of_a - of_x), ldexp(x, -of_x)
        self.size = max(x.shape[1:])
        allowed = (_norm(a) + _norm(b)) * np.maximum(_norm(x), np.ldexp(self.tiny, -of_x))
        self.small(a @ x + x @ b - c, "A X + X B - C", allowed)

    def lyapunov(self, a, q, x=None, discrete=False):
        if x is None:
            return
        self.require(_each(x == adjoint(x)) | ~_each(q == adjoint(q)), "X is not Hermitian")
        if not discrete:
            return self.sylvester(a, adjoint(a), q, x)
        self.size = max(a.shape[1], 1)
        allowed = (_norm(a) * _norm(adjoint(a)) + 1) * _norm(x) + self.tiny
        self.small(a @ x @ adjoint(a) - x + q, "A X Aᴴ - X + Q", allowed)
