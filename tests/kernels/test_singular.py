"""The warning of matrices that are singular to working precision, and `min_rcond`."""

import warnings

import numpy as np
import pytest
import scipy.linalg
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from kernel_cases import assert_same_bits, general, hermitian, positive, unitary
from oracle import adjoint, ldexp

import lacli
from lacli.errors import HostStepWarning


def solve(a, **options):
    return lacli.solve(a, np.ones(a.shape[-1], a.dtype), **options)


def solve_positive(a, **options):
    return solve(a, assume="positive", **options)


def metric(b, **options):
    return lacli.eigh(hermitian(b.shape[-2:], b.dtype), metric=b, uplo="upper", **options)


GENERAL, DEFINITE = (lacli.inv, solve), (solve_positive, metric)
every_inversion = pytest.mark.parametrize("invert", GENERAL + DEFINITE, ids=lambda f: f.__name__)


def heard(call, *inputs, **options):
    """The result, and the text of its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", HostStepWarning)
        result = call(*inputs, **options)
    return result, "\n".join(str(warning.message) for warning in caught)


def assert_counts(text, singular):
    """`singular` is a mask over one batch axis."""
    places = np.flatnonzero(singular)
    if not len(places):
        assert not text
        return
    count = "1 matrix is" if len(places) == 1 else f"{len(places):,} matrices"
    assert text.removeprefix("the metric of ").startswith(count), text
    assert "singular to working precision" in text
    assert f"at [{places[0]}]" in text


def with_condition(n, dtype, rconds, seed=0):
    """Positive definite, with one eigenvalue that small."""
    q = unitary((len(rconds), n, n), dtype, seed)
    values = np.ones((len(rconds), 1, n))
    values[:, 0, -1] = rconds
    a = (q * values) @ adjoint(q)
    return ((a + adjoint(a)) / 2).astype(dtype)


@pytest.mark.parametrize("invert", GENERAL, ids=lambda f: f.__name__)
@pytest.mark.parametrize("n", [2, 3, 4, 7, 12, 33])
def test_exactly_singular_matrices_fail_or_are_counted(route, dtype, invert, n):
    random = np.random.default_rng(n)
    a = general((70, n, n), dtype) + 3 * n * np.eye(n, dtype=dtype)
    singular = random.random(70) < 0.5
    left, right = random.integers(-9, 10, (2, singular.sum(), n, n - 1))
    a[singular] = left @ right.mT * (3 + 1j if a.dtype.kind == "c" else 1)
    result, text = heard(invert, a)
    assert not result.info[~singular].any()
    assert_counts(text, singular & (result.info == 0))


@pytest.mark.parametrize("invert", DEFINITE, ids=lambda f: f.__name__)
def test_a_null_vector_that_neither_a_pivot_nor_the_probe_shows(route, invert):
    gram = [[65, -44, 34, 37], [-44, 41, 8, -34], [34, 8, 104, -12], [37, -34, -12, 126]]
    result, text = heard(invert, np.float32([gram]))
    assert_counts(text, result.info == 0)


@every_inversion
@pytest.mark.parametrize("n", [2, 5, 20])
@pytest.mark.parametrize("power", [-0.8, 0, 0.9])
def test_the_warning_follows_the_condition_at_any_scale(route, dtype, invert, n, power):
    limits = np.finfo(dtype)
    a = positive((9, n, n), dtype)
    # Scaling a row and its column keeps the matrix positive definite in floating point.
    for k, rcond in {3: limits.eps * 1000, 4: limits.eps / 100, 8: limits.eps / 100}.items():
        a[k, k % n] *= np.sqrt(rcond)
        a[k, :, k % n] *= np.sqrt(rcond)
    result, text = heard(invert, ldexp(a, int(power * limits.maxexp * 0.8)))
    assert not result.info.any()
    assert_counts(text, np.isin(np.arange(9), (4, 8)))


@pytest.mark.parametrize("invert", GENERAL, ids=lambda f: f.__name__)
@pytest.mark.parametrize("transposed", [False, True])
def test_singular_without_a_small_pivot(route, dtype, invert, transposed):
    """All pivots are 1, and the inverse has an entry of 2ⁿ⁻²."""
    n = np.finfo(dtype).nmant + 6
    a = np.eye(n, dtype=dtype) - np.tri(n, k=-1, dtype=dtype)
    result, text = heard(invert, (a.T if transposed else a)[None])
    assert result.info == [0]
    assert_counts(text, [True])
    assert not heard(invert, a[:12, :12])[1]


@settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(n=st.integers(2, 24), seed=st.integers(0, 2**16), decades=st.floats(0, 3))
def test_the_warning_agrees_with_the_true_condition(route, dtype, n, seed, decades):
    random, eps = np.random.default_rng(seed), np.finfo(dtype).eps
    rows, columns = eps ** (random.random((2, n)) * decades / 2)
    a = (rows[:, None] * general((n, n), dtype, seed) * columns).astype(dtype)
    wide = np.result_type(dtype, np.float64)
    inverse = np.linalg.inv(a.astype(wide) / rows[:, None] / columns) / columns[:, None] / rows
    rcond = 1 / (np.linalg.norm(a.astype(wide), 1) * np.linalg.norm(inverse, 1))
    result, text = heard(solve, a)
    if result.info == 0 and not eps / 8 < rcond < 2 * eps:
        assert bool(text) == (rcond < eps)


@every_inversion
def test_min_rcond_fails_exactly_those_below(route, dtype, invert):
    a = with_condition(6, dtype, [1, 1e-2, 1e-5, 0.5, 1e-5])
    a[3, 0, 0] = np.nan
    result, text = heard(invert, a, min_rcond=1e-4)
    assert (result.info.tolist(), text) == ([0, 0, -102, -4, -102], "")
    plain = vars(invert(a))
    for name, array in vars(result).items():
        np.testing.assert_array_equal(array[:2], plain[name][:2])
        assert name == "info" or np.isnan(array[2:]).all()


@every_inversion
def test_min_rcond_and_the_warning(route, invert):
    a = np.diag([1.0, 1e-20])
    assert "singular" in heard(invert, a, min_rcond=1e-30)[1]
    for least, info in (0, 0), (1e-15, -102):
        result, text = heard(invert, a, min_rcond=least)
        assert (result.info, text) == (info, "")


def test_the_warning_changes_no_result(route):
    a = np.stack([scipy.linalg.hilbert(14), np.eye(14)])
    for only in (None, ("inverse", "rcond"), "rcond", "info"):
        result, text = heard(lacli.inv, a, only=only)
        assert_counts(text, [True, False])
        assert_same_bits(result, lacli.inv(a, only=only, min_rcond=0))


def test_a_broadcast_matrix_counts_for_each_of_its_systems(route):
    a = np.stack([np.eye(14), scipy.linalg.hilbert(14)])[:, None]
    b = general((5, 14, 2), "float64")
    b[0] = np.nan
    assert heard(lacli.solve, a, b)[1].startswith("4 matrices are singular to working precision")
    assert "first at [1, 1]" in heard(lacli.solve, a, b)[1]
    info = lacli.solve(a, b, min_rcond=1e-10).info
    assert info.tolist() == [[-4, 0, 0, 0, 0], [-4, -102, -102, -102, -102]]


@pytest.mark.parametrize("invert", [lacli.inv, solve_positive], ids=lambda f: f.__name__)
def test_the_threaded_route_warns(threads, invert):
    a = positive((2, 40, 40), "complex128")
    a[1, 7] *= 1e-10
    a[1, :, 7] *= 1e-10
    assert_counts(heard(invert, a, threads=threads)[1], [False, True])


@pytest.mark.parametrize("value", [-1e-3, 2, float("nan"), "1e-3", True])
def test_bad_thresholds_are_refused(value):
    with pytest.raises(ValueError, match="`min_rcond` is a number from 0 to 1"):
        lacli.inv(np.eye(2), min_rcond=value)


def test_min_rcond_needs_a_metric():
    with pytest.raises(ValueError, match="applies to the metric"):
        lacli.eigh(np.eye(2), min_rcond=1e-3)
