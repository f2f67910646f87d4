"""The vectors of eigh and svd come from their values where those are apart, and else from the
rotations of the iteration. Both ways, and the edge between them, give orthogonal vectors."""

import numpy as np
import pytest
from kernel_cases import assert_same_bits, checked, general, run


def with_values(name, values, dtype):
    count, n = values.shape
    left = np.linalg.qr(general((count, n, n), np.promote_types(dtype, "float64"))).Q
    right = left.conj().mT if name == "eigh" else left[::-1]
    a = (left * values[:, None]) @ right
    return ((a + a.conj().mT) / 2 if name == "eigh" else a).astype(dtype)


def spectra(n, dtype):
    """A pair, a triple, a cluster and the smallest value, at every distance from none to 1/4."""
    random = np.random.default_rng(n)
    gaps = np.r_[0, np.geomspace(np.finfo(dtype).eps / 4, 0.25, 31)][:, None]
    pair, triple, cluster, small = random.uniform(0.2, 1, (4, len(gaps), n))
    pair[:, :2] = 0.5 + gaps * np.arange(2)
    triple[:, :3] = 1 - gaps * np.arange(3)
    cluster[:, 1:] = 0.8 + gaps * np.arange(n - 1)
    small[:, :1] = gaps
    return np.concatenate([pair, triple, cluster, small])


@pytest.mark.parametrize("name", ["eigh", "svd"])
@pytest.mark.parametrize("n", [7, 12, 26])
def test_values_at_any_distance(lanes, name, n, dtype):
    a = with_values(name, spectra(n, dtype), dtype)
    together = checked(name, a)
    shuffled = np.random.default_rng(0).permutation(len(a))
    for part in shuffled, 0, 16, 31, 50:
        assert_same_bits(run(name, a[part]), together, part)


@pytest.mark.parametrize("name", ["eigh", "svd"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_weak_couplings_make_the_recurrences_overflow(lanes, name, dtype):
    n = 40
    couplings = np.geomspace(np.finfo(dtype).eps, 1, 48)[:, None, None]
    beside = np.eye(n, k=1) + np.eye(n, k=-1) * (name == "eigh")
    checked(name, (np.diag(np.linspace(1, 2, n)) + couplings * beside).astype(dtype))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_wilkinsons_matrices(lanes, dtype):
    """Their eigenvalues come in pairs that are the closer the larger the matrix."""
    for n in range(7, 30, 2):
        a = np.diag(abs(np.arange(n) - n // 2)) + np.eye(n, k=1) + np.eye(n, k=-1)
        checked("eigh", a.astype(dtype))
