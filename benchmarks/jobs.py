"""Whole jobs: each as a formula, as a user of NumPy, PyTorch or JAX writes it, and its data."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lacli.arrays import Array


class Job(NamedTuple):
    formula: str
    #: Takes the array library and the inputs, and gives the formula's arrays by name.
    function: Callable[..., dict[str, Any]]
    #: Takes the number of items.
    inputs: Callable[[int], dict[str, Array]]
    count: int
    #: How many times faster than the fastest peer it has to be, if that is set.
    floor: float | None = None


def normal(*shape: int, dtype: str = "f8", seed: int = 0) -> Array:
    random = np.random.default_rng([seed, *shape])
    a = random.standard_normal(shape)
    return (a + 1j * random.standard_normal(shape) if dtype[0] == "c" else a).astype(dtype)


def positive(count: int, n: int, dtype: str = "f8") -> Array:
    a = normal(count, n, n, dtype=dtype)
    return (a @ a.conj().mT + np.eye(n)).astype(dtype)


def anisotropy(xp: Any, D: Any) -> dict[str, Any]:
    w = xp.linalg.eigvalsh(D)
    return {"fa": xp.sqrt(1.5 * ((w - w.mean(-1)[..., None]) ** 2).sum(-1) / (w**2).sum(-1))}


def mimo(xp: Any, H: Any) -> dict[str, Any]:
    G = H.conj().mT @ H + 0.1 * xp.eye(4, dtype=H.dtype)
    return {"W": xp.linalg.solve(G, H.conj().mT), "capacity": xp.linalg.slogdet(G)[1]}


def kalman(xp: Any, P: Any, H: Any, R: Any) -> dict[str, Any]:
    HP = H @ P
    K = xp.linalg.solve(HP @ H.mT + R, HP).mT
    return {"K": K, "updated": P - K @ HP}


def tangent(xp: Any, C: Any, W: Any) -> dict[str, Any]:
    w, V = xp.linalg.eigh(W @ C @ W)
    return {"T": (V * xp.log(w)[..., None, :]) @ V.mT}


def green(xp: Any, H: Any, E: Any) -> dict[str, Any]:
    G = xp.linalg.inv(E[..., None, None] * xp.eye(8, dtype=H.dtype) - H)
    return {"density": G.diagonal(0, -2, -1).sum(-1).imag.sum(-1)}


def polar(xp: Any, F: Any) -> dict[str, Any]:
    u, _, vh = xp.linalg.svd(F)
    return {"R": u @ vh}


def likelihood(xp: Any, S: Any, x: Any) -> dict[str, Any]:
    distance = (x * xp.linalg.solve(S, x[..., None])[..., 0]).sum(-1)
    return {"l": -0.5 * (distance + xp.linalg.slogdet(S)[1])}


def covariance(xp: Any, X: Any) -> dict[str, Any]:
    centred = X - X.mean(-1)[..., None]
    return {"C": (centred @ centred.mT).mean(0) / 31}


def stress(xp: Any, S: Any) -> dict[str, Any]:
    d = S - S.diagonal(0, -2, -1).sum(-1)[..., None, None] / 3 * xp.eye(3, dtype=S.dtype)
    return {"mises": xp.sqrt(1.5 * (d * d).sum((-2, -1)))}


def iteration(xp: Any, A: Any) -> dict[str, Any]:
    X = A / xp.sqrt((A * A).sum((-2, -1)))[..., None, None]
    for _ in range(8):
        X = 1.5 * X - 0.5 * X @ (X.mT @ X)
    return {"X": X}


JOBS = {
    "anisotropy": Job(
        "_w = eigvalsh(D); fa = sqrt(1.5) * norm(_w - mean(_w)) / norm(_w)",
        anisotropy,
        lambda count: {"D": positive(count, 3, "f4")},
        1_000_000,
        20,
    ),
    "mimo": Job(
        "_G = H.H @ H + 0.1 * eye(4); W = solve(_G, H.H); capacity = logdet(_G).logabsdet",
        mimo,
        lambda count: {"H": normal(count, 4, 4, dtype="c8")},
        300_000,
        7,
    ),
    "kalman": Job(
        "_HP = H @ P; K = solve(_HP @ H.T + R, _HP).T; updated = P - K @ _HP",
        kalman,
        lambda count: {"P": positive(count, 6), "H": normal(count, 3, 6), "R": positive(count, 3)},
        200_000,
        7,
    ),
    "tangent": Job(
        'T = logm(W @ C @ W, assume="hermitian")',
        tangent,
        lambda count: {"C": positive(count, 26), "W": positive(1, 26)[0]},
        5_000,
        8,
    ),
    "green": Job(
        "E: scalar; density = batch_sum(trace(inv(E * eye(8) - H)).imag, axis=1)",
        green,
        lambda count: {
            "H": positive(1_000, 8, "c16"),
            "E": np.linspace(0, 20, count // 1_000)[:, None] + 0.1j,
        },
        100_000,
        10,
    ),
    "polar": Job(
        "_u, _s, _vh = svd(F); R = _u @ _vh",
        polar,
        lambda count: {"F": normal(count, 3, 3)},
        500_000,
        25,
    ),
    "likelihood": Job(
        "x: vector; l = -0.5 * (x @ solve(S, x) + logdet(S).logabsdet)",
        likelihood,
        lambda count: {"S": positive(count, 12), "x": normal(count, 12)},
        50_000,
    ),
    "covariance": Job(
        "_X = X - mean(X, axis=1, keepdims=True); C = batch_mean(_X @ _X.T) / 31",
        covariance,
        lambda count: {"X": normal(count, 8, 32)},
        50_000,
    ),
    "stress": Job(
        "mises = sqrt(1.5) * norm(S - trace(S) / 3 * eye(3))",
        stress,
        lambda count: {"S": positive(count, 3)},
        1_000_000,
    ),
    "iteration": Job(
        "X = A / norm(A)\nfor _ in range(8):\n    X = 1.5 * X - 0.5 * X @ (X.T @ X)",
        iteration,
        lambda count: {"A": normal(count, 5, 5, dtype="f4")},
        200_000,
    ),
}
