"""What is timed for each operation: its inputs, and the identities that its result has to meet."""

from collections.abc import Callable, Sequence
from functools import partial
from math import ceil
from typing import Any, NamedTuple

import numpy as np

import lacli
from lacli.arrays import Array, Shape
from lacli.checks.rules.householder import householder_product

#: A test ratio under this passes, as in LAPACK's own tests.
THRESHOLD = 30

Draw = Callable[[], Array]


class Workload(NamedTuple):
    #: From a source of Gaussian stacks, the inputs.
    inputs: Callable[[Draw], list[Array]]
    #: The arrays that every contestant has to compute, as lacli names them.
    arrays: tuple[str, ...]
    #: From the inputs and those arrays, pairs that are equal in exact arithmetic.
    identities: Callable[..., list[tuple[Array, Array]]]
    rectangular: bool = False
    #: So little arithmetic that a plain copy is the yardstick.
    cheap: bool = False
    #: The function and its options, if the workload is not simply named after one.
    call: Callable[..., Any] | None = None


def adjoint(a: Array) -> Array:
    return a.conj().mT


def _general(draw: Draw) -> list[Array]:
    return [draw()]


def _hermitian(draw: Draw) -> list[Array]:
    a = draw()
    return [a + adjoint(a)]


def _positive(draw: Draw) -> list[Array]:
    a = draw()
    n = a.shape[-1]
    return [a @ adjoint(a) / n + np.eye(n, dtype=a.dtype)]


def _unit_radius(draw: Draw) -> list[Array]:
    a = draw()
    return [a / a.shape[-1] ** 0.5]


def _shifted(draw: Draw) -> list[Array]:
    """Eigenvalues in the right half-plane, many of them complex."""
    (a,) = _unit_radius(draw)
    return [a / 2 + 3 * np.eye(a.shape[-1], dtype=a.dtype)]


def _triangular_system(draw: Draw) -> list[Array]:
    return [np.linalg.cholesky(*_positive(draw)), draw()]


def _system(draw: Draw) -> list[Array]:
    return [draw(), draw()[..., :1].copy()]


def _tridiagonal_system(draw: Draw) -> list[Array]:
    """As many systems as the numbers of a stack make."""
    a = draw()
    rows = a.reshape(-1, a.shape[-1])
    rows = np.resize(rows, (ceil(len(rows) / 4), 4, a.shape[-1]))
    return [rows[:, :3].copy(), rows[:, 3, :, None].copy()]


def _reflectors(draw: Draw) -> list[Array]:
    reflectors, tau = np.linalg.qr(draw(), mode="raw")
    return [reflectors.mT.copy(), tau]


def _factor_and_vector(draw: Draw) -> list[Array]:
    return [np.linalg.cholesky(*_positive(draw)), draw()[..., 0].copy()]


def _orthonormal(q: Array) -> tuple[Array, Array]:
    return np.eye(q.shape[-1]), adjoint(q) @ q


def _lu(a: Array, lu: Array, pivots: Array) -> list[tuple[Array, Array]]:
    each, k = np.arange(len(a)), pivots.shape[-1]
    swapped = a.copy()
    for row, other in enumerate(pivots.T.astype(int)):
        swapped[each, row], swapped[each, other] = swapped[each, other], swapped[each, row]
    return [(swapped, (np.tril(lu[:, :, :k], -1) + np.eye(a.shape[1], k)) @ np.triu(lu[:, :k]))]


def _similar(a: Array, form: Array, q: Array) -> list[tuple[Array, Array]]:
    return [(a, q @ np.triu(form, -1) @ adjoint(q)), _orthonormal(q)]


def _solves(a: Array, b: Array, x: Array) -> list[tuple[Array, Array]]:
    """The residual counts beside |A| |X|."""
    size = abs(a) @ abs(x)
    return [(size, size + a @ x - b)]


def _least_squares(a: Array, b: Array, x: Array) -> list[tuple[Array, Array]]:
    size = abs(a.mT) @ (abs(a) @ abs(x) + abs(b))
    return [(size, size + adjoint(a) @ (a @ x - b))]


def _banded(above: Array, diagonal: Array, below: Array) -> Array:
    n = diagonal.shape[-1]
    bands = ((above, 1), (diagonal, 0), (below, -1))
    return np.asarray(sum(np.eye(n, k=k) * band[:, None] for band, k in bands))


def _tridiagonal(a: Array, d: Array, e: Array, q: Array) -> list[tuple[Array, Array]]:
    below = np.pad(e, ((0, 0), (0, 1)))
    return _similar(a, _banded(np.roll(below, 1, axis=1), d, below), q)


def _product(reflectors: Array, tau: Array, q: Array) -> list[tuple[Array, Array]]:
    return [(householder_product(reflectors, tau, q.shape[2]), q)]


def _updated(l: Array, v: Array, factor: Array) -> list[tuple[Array, Array]]:
    return [(l @ adjoint(l) + v[:, :, None] * v[:, None].conj(), factor @ adjoint(factor))]


def _determinant(a: Array, sign: Array, size: Array) -> list[tuple[Array, Array]]:
    """Its relative error counts beside the condition number."""
    true_sign, true_size = np.linalg.slogdet(a)
    error = sign / true_sign * np.exp(size - true_size) - 1
    allowed = (np.linalg.cond(a) + abs(true_size))[:, None, None]
    return [(allowed, allowed + error[:, None, None])]


def _generalized(a: Array, b: Array, w: Array, v: Array) -> list[tuple[Array, Array]]:
    return [(a @ v, b @ v * w[:, None]), (np.eye(v.shape[-1]), adjoint(v) @ b @ v)]


def _exponential(a: Array, x: Array) -> list[tuple[Array, Array]]:
    """Its relative error counts beside ‖A‖."""
    norms = np.maximum(np.linalg.matrix_norm(a, ord=1), 1)
    steps, truth = ceil(norms.max()), np.eye(a.shape[-1])
    for k in range(20, 0, -1):
        truth = np.eye(a.shape[-1]) + a @ truth / (k * steps)
    truth = np.linalg.matrix_power(truth, steps)
    size = truth * norms[:, None, None]
    return [(size, size + x - truth)]


def _logarithm(a: Array, x: Array) -> list[tuple[Array, Array]]:
    return _exponential(x, a)


def _root(a: Array, x: Array) -> list[tuple[Array, Array]]:
    return [(a, x @ x)]


def _cube_root(a: Array, x: Array) -> list[tuple[Array, Array]]:
    return [(3 * a, 2 * a + x @ x @ x)]


def _polar(a: Array, u: Array, p: Array) -> list[tuple[Array, Array]]:
    return [
        (a, u @ p),
        (p, adjoint(p)),
        _orthonormal(u if u.shape[1] >= u.shape[2] else adjoint(u)),
    ]


def _pseudo_inverse(a: Array, x: Array) -> list[tuple[Array, Array]]:
    size = abs(a) @ abs(x) @ abs(a)
    return [(size, size + a @ x @ a - a)]


def _sylvester(a: Array, b: Array, c: Array, x: Array) -> list[tuple[Array, Array]]:
    size = abs(a) @ abs(x) + abs(x) @ abs(b)
    return [(size, size + a @ x + x @ b - c)]


def _on_eigenvalues(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    return partial(function, assume="hermitian", **options)


WORKLOADS = {
    "lu": Workload(_general, ("lu", "pivots"), _lu, rectangular=True, cheap=True),
    "cholesky": Workload(_positive, ("factor",), lambda a, l: [(a, l @ adjoint(l))], cheap=True),
    "trsm": Workload(_triangular_system, ("x",), lambda a, b, x: [(b, a @ x)], cheap=True),
    "qr": Workload(
        _general,
        ("q", "r"),
        lambda a, q, r: [(a, q @ np.triu(r)), _orthonormal(q)],
        rectangular=True,
    ),
    "hessenberg": Workload(_general, ("h", "q"), _similar),
    "eigh": Workload(
        _hermitian,
        ("eigenvalues", "eigenvectors"),
        lambda a, w, v: [(a, v * w[:, None] @ adjoint(v)), _orthonormal(v)],
    ),
    "svd": Workload(
        _general,
        ("u", "s", "vh"),
        lambda a, u, s, vh: [(a, u * s[:, None] @ vh), _orthonormal(u), _orthonormal(adjoint(vh))],
        rectangular=True,
    ),
    "eig": Workload(
        _general,
        ("eigenvalues", "eigenvectors"),
        lambda a, w, v: [(a, a + a @ v - v * w[:, None]), _orthonormal(v[:, :, :1])],
    ),
    "schur": Workload(_general, ("t", "z"), _similar),
    "tridiagonal": Workload(_hermitian, ("d", "e", "q"), _tridiagonal),
    "householder-product": Workload(_reflectors, ("q",), _product, rectangular=True),
    "cholesky-update": Workload(_factor_and_vector, ("factor",), _updated, cheap=True),
    "logdet": Workload(_general, ("sign", "logabsdet"), _determinant, cheap=True),
    "solve": Workload(_system, ("x",), _solves, cheap=True),
    "tridiagonal-solve": Workload(
        _tridiagonal_system,
        ("x",),
        lambda bands, b, x: _solves(_banded(*bands.swapaxes(0, 1)), b, x),
        cheap=True,
    ),
    "inv": Workload(
        _general, ("inverse",), lambda a, x: _solves(a, np.eye(a.shape[-1]), x), cheap=True
    ),
    "lstsq": Workload(_system, ("x",), _least_squares, rectangular=True),
    "eigh-metric": Workload(
        lambda draw: _hermitian(draw) + _positive(draw),
        ("eigenvalues", "eigenvectors"),
        _generalized,
        call=lambda a, b, **options: lacli.eigh(a, metric=b, **options),
    ),
    "pinv": Workload(_general, ("inverse",), _pseudo_inverse, rectangular=True),
    "polar": Workload(_general, ("u", "p"), _polar, rectangular=True),
    "matmul": Workload(
        lambda draw: [draw(), draw()], ("product",), lambda a, b, c: [(a @ b, c)], cheap=True
    ),
    "expm": Workload(_general, ("exponential",), _exponential),
    "logm": Workload(_shifted, ("logarithm",), _logarithm),
    "sqrtm": Workload(_shifted, ("root",), _root),
    "powm": Workload(_shifted, ("power",), _cube_root, call=partial(lacli.powm, power=1 / 3)),
    "expm-hermitian": Workload(
        _positive, ("exponential",), _exponential, call=_on_eigenvalues(lacli.expm)
    ),
    "logm-hermitian": Workload(
        _positive, ("logarithm",), _logarithm, call=_on_eigenvalues(lacli.logm)
    ),
    "powm-hermitian": Workload(
        _positive, ("power",), _cube_root, call=_on_eigenvalues(lacli.powm, power=1 / 3)
    ),
    "powm-whole": Workload(
        _general, ("power",), lambda a, x: [(a @ a @ a, x)], call=partial(lacli.powm, power=3)
    ),
    "sylvester": Workload(
        lambda draw: [*_shifted(draw), *_shifted(draw), draw()], ("x",), _sylvester
    ),
    "lyapunov": Workload(
        lambda draw: _shifted(draw) + _hermitian(draw),
        ("x",),
        lambda a, q, x: _sylvester(a, adjoint(a), q, x),
    ),
}


def lacli_function(operation: str) -> Callable[..., Any]:
    """The Python function for a workload. It takes all inputs by position."""
    return WORKLOADS[operation].call or getattr(lacli, operation.replace("-", "_"))


def count_for(megabytes: float, shape: Shape, dtype: str, multiple: int = 1) -> int:
    """How many matrices make a stack of that size, rounded up to a multiple."""
    matrices = megabytes * 2**20 / (shape[0] * shape[1] * np.dtype(dtype).itemsize)
    return ceil(matrices / multiple) * multiple


def make_inputs(operation: str, shape: Shape, dtype: str) -> list[Array]:
    rng = np.random.default_rng(0)

    def draw() -> Array:
        parts = (*shape[:-1], shape[-1] * (2 if np.dtype(dtype).kind == "c" else 1))
        return rng.standard_normal(parts, np.finfo(dtype).dtype).view(dtype)

    return WORKLOADS[operation].inputs(draw)


def worst_ratio(operation: str, inputs: Sequence[Array], arrays: Sequence[Array]) -> float:
    """The largest test ratio, ‖x − y‖₁ / (max(m, n)·eps·‖x‖₁), of 64 matrices across the stack."""
    stacks = [np.asarray(stack) for stack in (*inputs, *arrays)]
    if inputs[0].ndim == 2:
        stacks = [stack[None] for stack in stacks]
    count = min(len(stack) for stack in stacks)
    sample = np.linspace(0, count - 1, min(count, 64)).astype(int)
    wide = [stack[sample].astype(np.result_type(stack, np.float64)) for stack in stacks]
    unit = max(inputs[0].shape[-2:]) * np.finfo(inputs[0].dtype).eps
    ratios = [
        np.linalg.matrix_norm(x - y, ord=1) / np.linalg.matrix_norm(x, ord=1) / unit
        for x, y in WORKLOADS[operation].identities(*wide)
    ]
    return float(np.nan_to_num(np.max(ratios), nan=np.inf))
