"""Hard matrices, and their functions from SciPy and mpmath."""

import warnings

import mpmath
import numpy as np
import scipy.linalg
from scipy_results import adjoint, gaussian

from lacli.checks.ratios import THRESHOLD, measure_ratios
from lacli.operations import OPERATIONS

RIGHT, UNDECIDED, WRONG = "right", "undecided", "wrong"


def judge(name, inputs, outputs, conventions=False, **options):
    """The verdict on one matrix, given without a batch axis. A lone array is the first."""
    kind = OPERATIONS[name]
    outputs = outputs if isinstance(outputs, dict) else {kind.array_names[0]: outputs}
    findings = measure_ratios(
        kind(**options),
        [np.asarray(x)[None] for x in inputs],
        {key: np.asarray(x)[None] for key, x in outputs.items()},
        conventions=conventions,
    )
    return (
        WRONG if findings.worst[0] >= THRESHOLD else UNDECIDED if findings.undecided[0] else RIGHT
    )


def believed(name, inputs, info, **options):
    return judge(name, inputs, {"info": info}, **options) != WRONG


def normal(shape, dtype="float64", seed=0):
    return gaussian(np.random.default_rng(seed), shape, dtype)


def turned(t, seed=1):
    """The same matrix in another orthonormal basis."""
    t = np.asarray(t) * 1.0
    q = np.linalg.qr(normal(t.shape, t.dtype, seed)).Q
    return q @ t @ adjoint(q)


def with_eigenvalues(w, seed=1):
    a = turned(np.diag(w), seed)
    return (a + adjoint(a)) / 2


def jordan(n, value):
    return value * np.eye(n) + np.eye(n, k=1)


def rotation(angle):
    c, s = np.cos(angle), np.sin(angle)
    return turned([[c, -s, 0], [s, c, 0], [0, 0, 1]])


def decay_chain(*rates):
    return np.diag(rates[:-1], -1) - np.diag(rates)


def spoilt(x, error=None):
    """With an error in its largest entry."""
    x = np.array(x)
    error = error or (1e-9 if np.finfo(x.dtype).bits == 64 else 1e-2)
    x[np.unravel_index(np.abs(x).argmax(), x.shape)] *= 1 + error
    return x


#: Matrices with a principal logarithm, which is well enough conditioned to be tested.
HARD = {
    "full": normal((5, 5)) + 4 * np.eye(5),
    "complex": normal((5, 5), "complex128"),
    "large": normal((40, 40)) / 8 + 2 * np.eye(40),
    "scalar": np.array([[3.0]]),
    "jordan": jordan(5, 2.0),
    "lower jordan": jordan(4, 0.5).T,
    "full jordan": turned(jordan(6, 1.5)),
    "nearly defective": turned([[1, 1], [0, 1 + 1e-9]]),
    "not normal": turned(np.diag([1, 2, 3]) + 5 * np.eye(3, k=1)),
    "graded": (normal((4, 4)) + 4 * np.eye(4)) * np.outer(2.0 ** np.arange(4), 0.5 ** np.arange(4)),
    "nearly a half turn": rotation(np.pi - 1e-2),
}


def by_scipy(name, a, power=None, scale=1):
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        if name == "powm":
            x = scipy.linalg.fractional_matrix_power(a, power)
        else:
            x = getattr(scipy.linalg, name)(a * scale)
    return (x if np.iscomplexobj(a) else x.real).astype(a.dtype)


def by_mpmath(function, a):
    """f(A) from its eigenvectors, rounded once. A needs distinct eigenvalues."""
    with mpmath.workdps(450):
        w, v = mpmath.eig(mpmath.matrix(a.tolist()))
        x = np.array((v * mpmath.diag([function(z) for z in w]) * v**-1).tolist(), complex)
    return (x if np.iscomplexobj(a) else x.real).astype(a.dtype)


def of_eigenvalues(function, a):
    w, v = np.linalg.eigh(a)
    return (v * function(w) @ adjoint(v)).astype(a.dtype)
