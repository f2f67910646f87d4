"""Small matrices on which methods for matrix functions are known to go wrong."""

import numpy as np
import scipy.linalg


def _random(rng, n, dtype):
    real, imaginary = rng.standard_normal((2, n, n))
    return real + 1j * imaginary if np.dtype(dtype).kind == "c" else real


def _turned(rng, t, dtype):
    q = np.linalg.qr(_random(rng, len(t), dtype))[0]
    return q @ t @ q.conj().T


def _jordan(n, value, above=1.0):
    return value * np.eye(n) + above * np.eye(n, k=1)


def _chain(rates):
    """Each member decays into the next."""
    return np.diag(rates[:-1], -1) - np.diag(rates)


def _digits(dtype):
    return -np.log10(np.finfo(dtype).eps)


def jordan(rng, dtype):
    for n, value, above in (2, 1, 1), (3, 0.5, 1), (4, 2, 10), (2, 1, 1e3), (4, 0.25, 1):
        yield _jordan(n, value, above)
        yield _jordan(n, value, above).T
        yield _turned(rng, _jordan(n, value, min(above, 10)), dtype)


def nearly_defective(rng, dtype):
    for gap in 10 ** -(_digits(dtype) * np.array([0.25, 0.5, 0.9])):
        yield _jordan(3, 1) + np.diag([-gap, 0, gap])
        yield _turned(rng, _jordan(3, 2) + np.diag([-gap, 0, gap]), dtype)
        yield _jordan(4, 1) + gap * np.eye(4, k=-3)
        yield _jordan(2, 1) - gap * np.eye(2, k=-1)


def far_from_normal(rng, dtype):
    """Scaling by the norm would halve these far too often."""
    for size in 10 ** (_digits(dtype) * np.array([0.2, 0.5, 1])):
        yield np.array([[1, size], [0, -1]])
        yield _turned(rng, np.array([[1, size**0.4], [0, -1]]), dtype)
        yield np.block(
            [[_random(rng, 2, dtype), np.full((2, 2), size)], [np.zeros((2, 2)), -np.eye(2)]]
        )
        yield np.triu(_random(rng, 4, dtype) * size**0.3, 1) - np.diag([1, 2, 3, 4])
    for size in 10 ** (_digits(dtype) * np.array([0.1, 0.2, 0.3])):
        yield _turned(rng, _jordan(2, -1, size), dtype)
        yield _turned(rng, _jordan(3, 0.5, size), dtype)
    yield np.array([[-49, 24], [-64, 31]])


def decay_chains(rng, dtype):
    for decades in 3, _digits(dtype) / 2, _digits(dtype) * 1.5:
        for _ in range(2):
            rates = rng.permutation(np.logspace(-decades / 2, decades / 2, 5))
            yield _chain(rates)
            yield _chain(np.append(rates[:-1], 0)).T


def implicit_steps(rng, dtype):
    """I - A for a chain, whose eigenvalues are positive."""
    for a in decay_chains(rng, dtype):
        if np.abs(a).max() < np.finfo(dtype).eps ** -0.5:
            yield np.eye(len(a)) - a


def _spin(angle):
    return np.array([[0, -angle, 0], [angle, 0, 0], [0, 0, 0]])


def spins(rng, dtype):
    for angle in 1e-3, np.pi - 1e-4, 10, 1e3:
        yield _turned(rng, _spin(angle), dtype)


def rotations(rng, dtype):
    """By nearly π."""
    for short in 10 ** -(_digits(dtype) * np.array([0.1, 0.3, 0.5, 0.7])):
        rotation = scipy.linalg.expm(_spin(np.pi - short))
        yield rotation
        yield _turned(rng, rotation, dtype)


def semidefinite(rng, dtype):
    """Whole numbers, so that they are singular exactly."""
    for n, rank in (2, 1), (3, 1), (3, 2), (4, 2), (5, 1), (5, 3):
        factor = np.round(3 * _random(rng, n, dtype)[:, :rank])
        yield factor @ factor.conj().T
    yield np.ones((5, 5))


def singular(rng, dtype):
    """With zero eigenvalues that are not defective, beside or apart from each other."""
    yield np.array([[0, 1, 0.5], [0, 4, 2], [0, 0, 0]])
    yield np.array([[0, 1, 1, 0], [0, 1, 0, 1], [0, 0, 4, -4], [0, 0, 0, 0]])
    yield np.outer([1, 2, 3], [3, 1, 2])
    yield -_chain(np.array([2, 0.5, 3, 0]))
    basis = np.tril(np.round(_random(rng, 4, dtype)), -1) + np.eye(4)
    yield basis @ np.diag([0, 2, 0, 5]) @ np.round(np.linalg.inv(basis))


def ill_conditioned(rng, dtype):
    for share in 0.2, 0.5, 0.8:
        values = np.logspace(0, -share * _digits(dtype), 4)
        a = _turned(rng, np.diag(values), dtype)
        yield (a + a.conj().T) / 2
        yield np.triu(_random(rng, 4, dtype), 1) * values[:, None] + np.diag(values)


def near_identity(rng, dtype):
    for share in 0.1, 0.5, 0.9:
        yield np.eye(3) + _random(rng, 3, dtype) * 10 ** (-share * _digits(dtype))


def any_norm(rng, dtype):
    top = np.log10(np.finfo(dtype).max)
    for decades in -0.975 * top, -0.5 * top, -3, 0, 3, 0.5 * top, top - 1.2:
        yield (_random(rng, 3, dtype) / 2 + 3 * np.eye(3)) * 10**decades


def up_to_overflow(rng, dtype):
    """For the exponential, whose range ends much sooner."""
    top = np.log(np.finfo(dtype).max)
    for size in 10 ** (-0.975 * top / np.log(10)), 1e-20, 1e-5, 0.3, 3, top / 8:
        yield _random(rng, 3, dtype) * size
    for shift in -top + 5, top - 5, top + 5:
        yield _random(rng, 3, dtype) + shift * np.eye(3)


OF_REGULAR = (
    jordan,
    nearly_defective,
    implicit_steps,
    rotations,
    ill_conditioned,
    near_identity,
    any_norm,
)
#: The families that each function exists on.
OF_EXPONENTIAL = (
    jordan,
    nearly_defective,
    far_from_normal,
    decay_chains,
    spins,
    semidefinite,
    up_to_overflow,
)
OF_ROOTS = (*OF_REGULAR, semidefinite, singular)
OF_EQUATIONS = (jordan, nearly_defective, implicit_steps, ill_conditioned, any_norm)


def members(family, dtype, seed=0):
    return [a.astype(dtype) for a in family(np.random.default_rng(seed), np.dtype(dtype))]
