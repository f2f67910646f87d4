"""lacli.linalg gives what NumPy and SciPy give, and differs only as docs/linalg.md says."""

import inspect
import pickle

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import LinAlgWarning
from threadpoolctl import threadpool_limits

import lacli
from lacli import linalg

pytestmark = pytest.mark.filterwarnings("error")

DTYPES = ["float32", "float64", "complex64", "complex128", "int32", ">f8"]
BATCHES = [(), (1,), (2,), (3, 1), (40,), (0,)]
SINGULAR = np.array([[1.0, 2.0], [2.0, 4.0]])


def random(shape, dtype="float64", seed=0):
    """Well conditioned."""
    generator = np.random.default_rng(seed)
    x = generator.uniform(-3, 3, shape)
    if np.dtype(dtype).kind == "c":
        x = x + 1j * generator.uniform(-3, 3, shape)
    if len(shape) > 1:
        x += 6 * max(shape[-2:]) * np.eye(*shape[-2:])
    return x.astype(dtype)


def assert_like(ours, theirs, values=True):
    assert type(ours).__name__ == type(theirs).__name__
    if isinstance(theirs, tuple):
        assert getattr(ours, "_fields", None) == getattr(theirs, "_fields", None)
        for x, y in zip(ours, theirs, strict=True):
            assert_like(x, y, values)
        return
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    if values:
        assert_close(ours, theirs)


def assert_close(ours, theirs):
    eps = np.finfo(ours.dtype).eps if ours.dtype.kind in "fc" else 0
    assert_allclose(ours, theirs, rtol=0, atol=500 * eps * np.abs(theirs).max(initial=0))


def test_every_name_and_signature_is_numpys():
    def parameters(function):
        found = inspect.signature(function).parameters.values()
        return [(each.name, each.kind, each.default) for each in found]

    assert lacli.linalg is linalg
    assert linalg.LinAlgError is np.linalg.LinAlgError
    for name in set(np.linalg.__all__) - {"LinAlgError"}:
        assert name in linalg.__all__
        assert parameters(getattr(linalg, name)) == parameters(getattr(np.linalg, name)), name
    assert all(hasattr(scipy.linalg, x) for x in set(linalg.__all__) - set(np.linalg.__all__))
    assert pickle.loads(pickle.dumps(linalg.svd)) is linalg.svd


SQUARE = [
    ("cholesky", {}),
    ("cholesky", {"upper": True}),
    ("eigvalsh", {}),
    ("eigvalsh", {"UPLO": "u"}),
    ("svd", {"hermitian": True, "compute_uv": False}),
    ("pinv", {"hermitian": True}),
    ("matrix_rank", {"hermitian": True}),
    *((name, {}) for name in ("inv", "det", "slogdet")),
    *(("matrix_power", {"n": n}) for n in (-3, 0, 2)),
    *(("cond", {"p": p}) for p in (1, -np.inf, "fro", "nuc")),
]
ANY_SHAPE = [
    *((name, {}) for name in ("svdvals", "pinv", "matrix_rank", "cond", "qr", "norm")),
    *(("qr", {"mode": mode}) for mode in ("complete", "r", "raw")),
    *(("matrix_norm", {"ord": p, "keepdims": p == 2}) for p in (2, -2, "nuc", 1)),
    ("norm", {"ord": 2, "axis": (-1, -2)}),
    ("cond", {"p": -2}),
    ("matrix_rank", {"tol": 1e6}),
    ("matrix_rank", {"rtol": 0.01}),
]
cases = {
    "batch": st.sampled_from(BATCHES),
    "m": st.sampled_from([1, 2, 3, 5, 13]),
    "n": st.sampled_from([1, 2, 3, 5, 13]),
    "dtype": st.sampled_from(DTYPES),
}
quick = settings(max_examples=25, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(("name", "options"), SQUARE + ANY_SHAPE, ids=str)
@quick
@given(**cases, transposed=st.booleans())
def test_unique_results_are_numpys(name, options, batch, m, n, dtype, transposed):
    a = random((*batch, m, m if (name, options) in SQUARE else n), dtype)
    a = a.mT if transposed else a
    before = a.copy()
    expected = getattr(np.linalg, name)(a, **options)
    if name == "cond":
        expected = expected.real  # NumPy 2.0 gives it the dtype of a complex matrix.
    assert_like(getattr(linalg, name)(a, **options), expected)
    assert_array_equal(a, before)


@quick
@given(**cases, full=st.booleans())
def test_singular_vectors(batch, m, n, dtype, full):
    a, k = random((*batch, m, n), dtype), min(m, n)
    u, s, vh = result = linalg.svd(a, full)
    assert_like(result, np.linalg.svd(a, full), values=False)
    assert_close(u[..., :k] * s[..., None, :] @ vh[..., :k, :], a)


@quick
@given(**cases)
def test_eigenvectors(batch, m, n, dtype):
    a = random((*batch, m, m), dtype, seed=n)
    w, v = result = linalg.eig(a)
    assert_like(result, np.linalg.eig(a), values=False)
    assert_like(linalg.eigvals(a), w, values=False)
    assert_close(v * w[..., None, :], a @ v)

    hermitian = a + a.conj().mT - np.diag(np.arange(m) * 9 * m).astype(dtype)
    w, v = result = linalg.eigh(np.triu(hermitian), "U")
    assert_like(result, np.linalg.eigh(hermitian), values=False)
    assert_close(v * w[..., None, :] @ v.conj().mT, hermitian)
    u, s, vh = linalg.svd(np.tril(hermitian), hermitian=True)
    assert_close(s, np.linalg.svdvals(hermitian))
    assert_close(u * s[..., None, :] @ vh, hermitian)


@quick
@given(**cases, other=st.sampled_from(DTYPES), of_b=st.sampled_from([(), (1,), (2, 1, 1)]))
def test_systems_broadcast_and_promote(batch, m, n, dtype, other, of_b):
    a = random((*batch, m, m), dtype)
    for b in random((*of_b, m, n), other, 1), random((m,), other, 1):
        assert_like(linalg.solve(a, b), np.linalg.solve(a, b))
    a = random((m, n), dtype)
    for b in random((m, 2), other, 1), random((m,), other, 1), np.ones((m, 0)):
        assert_like(linalg.lstsq(a, b), np.linalg.lstsq(a, b))


@pytest.mark.parametrize("shape", [(70, 70), (2, 70, 70), (9, 40, 40), (2, 140, 140)], ids=str)
def test_sizes_beyond_the_lanes(shape):
    a, b = random(shape), random((3, *shape[:-1], 1))
    names = "cholesky", "inv", "slogdet", "qr", "svdvals", "eigvalsh", "pinv"
    ours = [*(getattr(linalg, name)(a) for name in names), linalg.solve(a, b)]
    # On a busy machine, NumPy's threads would mostly wait for each other.
    with threadpool_limits(1, "blas"):
        theirs = [*(getattr(np.linalg, name)(a) for name in names), np.linalg.solve(a, b)]
    assert_like(tuple(ours), tuple(theirs))


def test_one_large_matrix():
    a = random((256, 256), "float32")
    assert_close(linalg.solve(a, a[:, 0]), np.eye(256)[0])


@pytest.mark.parametrize("shape", [(0, 0), (2, 0, 0), (0, 3), (3, 0)], ids=str)
def test_empty_matrices(shape):
    a, names = np.zeros(shape, np.float32), ["qr", "svd", "pinv"]
    if shape[-1] == shape[-2]:
        names += ["cholesky", "inv", "det", "slogdet", "eig", "eigh"]
    for name in names:
        assert_like(getattr(linalg, name)(a), getattr(np.linalg, name)(a))


def test_tensors():
    a, b = random((6, 6)).reshape(2, 3, 6), random((2, 3))
    assert_like(linalg.tensorinv(a), np.linalg.tensorinv(a))
    assert_like(linalg.tensorsolve(a, b), np.linalg.tensorsolve(a, b))
    moved = np.moveaxis(a, 2, 0)
    assert_like(linalg.tensorsolve(moved, b, axes=(0,)), np.linalg.tensorsolve(a, b))


def test_tolerances_choose_the_rank():
    a = np.stack([np.diag([1, 1e-3, 1e-9])] * 2)
    for options in (
        {"rcond": 1e-6},
        {"rcond": [1e-2, 1e-12]},
        {"rtol": 0},
        {"rtol": None},
        {"rcond": 2},
    ):
        assert_like(linalg.pinv(a, **options), np.linalg.pinv(a, **options))
    assert linalg.matrix_rank(a, tol=[1e-2, 1e-12]).tolist() == [1, 3]
    for rcond in None, -1, 0, 1e-6, 1e-2:
        assert_like(linalg.lstsq(a[0], [1, 1, 1], rcond), np.linalg.lstsq(a[0], [1, 1, 1], rcond))
    assert (linalg.matrix_rank([0, 0]), linalg.matrix_rank([0, 1])) == (0, 1)


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda: linalg.inv(SINGULAR), linalg.LinAlgError, "^Singular matrix$"),
        (lambda: linalg.solve([np.eye(2), SINGULAR], [1, 1]), linalg.LinAlgError, r"at \[1\]"),
        (lambda: linalg.cholesky(-np.eye(2)), linalg.LinAlgError, "not positive definite"),
        (lambda: linalg.svd([[np.inf]]), linalg.LinAlgError, "SVD did not converge.*infinity"),
        (lambda: linalg.eig([[np.nan]]), linalg.LinAlgError, "infs or NaNs"),
        (lambda: linalg.eigh([[np.nan]]), linalg.LinAlgError, "NaN"),
        (lambda: linalg.matrix_rank([[np.nan]]), linalg.LinAlgError, "NaN"),
        (lambda: linalg.svdvals(np.full((2, 2), 1e308)), linalg.LinAlgError, "Overflow"),
        (lambda: linalg.inv(np.ones((2, 3))), linalg.LinAlgError, "square"),
        (lambda: linalg.det([1, 2]), linalg.LinAlgError, "rows, columns"),
        (lambda: linalg.solve(np.eye(2), np.ones((3, 2))), ValueError, "2 rows, and B has 3$"),
        (lambda: linalg.lstsq(np.ones((2, 2, 2)), [1, 1]), linalg.LinAlgError, "lacli.lstsq"),
        (lambda: linalg.lstsq(np.eye(2), [1]), linalg.LinAlgError, "Incompatible"),
        (lambda: linalg.lstsq(np.eye(2), [1, 1], np.nan), ValueError, "NaN"),
        (lambda: linalg.pinv(np.eye(2), np.nan, hermitian=True), ValueError, "NaN"),
        (lambda: linalg.pinv([np.eye(2)] * 2, [0.1, np.nan]), ValueError, "NaN"),
        (lambda: linalg.matrix_rank(np.eye(2), np.nan), ValueError, "NaN"),
        (lambda: linalg.matrix_rank(np.eye(2), rtol=[np.nan]), ValueError, "NaN"),
        (lambda: linalg.lstsq(np.ones((20, 20)), [np.nan] * 20), linalg.LinAlgError, "NaN"),
        (lambda: linalg.pinv(np.full((20, 30), np.inf)), linalg.LinAlgError, "infinity"),
        (lambda: linalg.cond(SINGULAR, 3), ValueError, "norm order"),
        (lambda: linalg.tensorsolve(np.ones((2, 3)), [1, 1]), linalg.LinAlgError, "square"),
        (lambda: linalg.cond(np.ones((0, 0))), linalg.LinAlgError, "empty"),
        (lambda: linalg.inv(np.eye(2, dtype=np.float16)), TypeError, "float16"),
        (lambda: linalg.sqrtm(np.eye(2, dtype=object)), TypeError, "object"),
        (lambda: linalg.matrix_power(np.eye(2), -1.0), TypeError, "integer"),
        (lambda: linalg.qr(np.eye(2), "thin"), ValueError, "reduced"),
        (lambda: linalg.eigh(np.eye(2), "lower"), ValueError, "UPLO"),
        (lambda: linalg.pinv(np.eye(2), 0.1, rtol=0.1), ValueError, "both"),
        (lambda: linalg.polar(np.eye(2), "top"), ValueError, "side"),
        (lambda: linalg.fractional_matrix_power(np.eye(2), 1j), ValueError, "real"),
        (lambda: linalg.solve_sylvester([[1]], [[-1]], [[1]]), linalg.LinAlgError, "unique"),
    ],
)
def test_errors(call, kind, words):
    with pytest.raises(kind, match=words):
        call()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["inv", "cholesky", "det", "expm", "sqrtm"])
@pytest.mark.parametrize("others", [1, 100])
def test_nan_stays_in_its_matrix(name, dtype, others):
    a = np.array([[[1, 0], [np.nan, 1]], *[np.eye(2)] * others], dtype)
    result = getattr(linalg, name)(a)
    assert np.isnan(result[0]).all() and np.isfinite(result[1:]).all()


def test_determinants_at_the_ends_of_the_range():
    assert_allclose(linalg.det([np.diag([1e-300, 1e-8]), np.diag([1e300, -1e8])]), [1e-308, -1e308])
    with pytest.warns(RuntimeWarning, match="overflow"):
        assert linalg.det(np.diag([1e200, -1e200])) == -np.inf
    assert_allclose(linalg.det([2j * np.eye(3)] * 100), -8j)


def test_singular_matrices_have_their_numbers():
    assert linalg.det(SINGULAR) == 0
    assert linalg.slogdet(SINGULAR) == (0, -np.inf)
    a = [SINGULAR, np.zeros((2, 2)), np.eye(2), np.full((2, 2), np.nan)]
    assert_array_equal(linalg.cond(a, 1), [np.inf, np.inf, 1, np.nan])
    assert_array_equal(linalg.cond(a[1:3]), [np.inf, 1])


@pytest.mark.parametrize("p", [1, np.inf, "fro", "nuc"])
@pytest.mark.parametrize("unit", [1, 1j])
def test_a_condition_number_does_not_depend_on_the_scale(p, unit):
    a = unit * np.array([[3, 1], [2, 3]])
    scaled = [a * 2.0**exponent for exponent in (-1060, -600, -530, 0, 530, 1022)]
    expected = np.linalg.cond(a, p)
    assert_allclose([linalg.cond(x, p) for x in scaled], expected, rtol=1e-14)
    others = [SINGULAR, np.full((2, 2), np.inf), np.full((2, 2), np.nan)]
    found = linalg.cond(scaled + others, p)
    assert_allclose(found, [expected] * 6 + [np.inf, np.inf, np.nan], rtol=1e-14)


def test_a_condition_number_may_fit_where_a_singular_value_does_not():
    assert_allclose(linalg.cond(np.array([[3, 2], [2, 3]]) * 2.0**1022), 5, rtol=1e-14)
    with pytest.raises(linalg.LinAlgError, match="NaN"):
        linalg.cond([[np.nan]])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(16, 16), (30, 20), (20, 30)], ids=str)
def test_one_matrix_of_low_rank(shape, dtype):
    """The pseudo-inverse of [C C] is that of C twice, halved."""
    c = random((shape[0], shape[1] // 2), dtype)
    a, b = np.hstack([c, c]), random(shape[:1], dtype, 1)
    half = np.linalg.pinv(c) / 2
    assert_like(linalg.pinv(a), np.vstack([half, half]))
    assert_like(linalg.lstsq(a, b), np.linalg.lstsq(a, b))
    assert_close(linalg.lstsq(a, b)[0], np.tile(half @ b, 2))
    assert_array_equal(linalg.pinv(0 * a), 0)


def test_a_matrix_of_low_rank_may_overflow():
    a = np.full((20, 30), 1e-320)
    for call in lambda: linalg.pinv(a), lambda: linalg.lstsq(a, np.ones(20)):
        with pytest.raises(linalg.LinAlgError, match="Overflow"):
            call()


@pytest.mark.parametrize("dtype", DTYPES[:4])
@pytest.mark.parametrize("shape", [(32, 1), (40, 3), (3, 300), (2, 70, 16)], ids=str)
def test_all_singular_vectors_of_a_long_matrix(shape, dtype):
    for a in random(shape, dtype), np.ones(shape, dtype), np.zeros(shape, dtype):
        for result in linalg.svd(a), lacli.svd(a, full=True):
            (u, s, vh), k = result, min(shape[-2:])
            assert_close(u[..., :k] * s[..., None, :] @ vh[..., :k, :], a)
            for q in u, vh:
                assert_close(q @ q.conj().mT, np.broadcast_to(np.eye(q.shape[-1]), q.shape))


@pytest.mark.parametrize("batch", [(), (3,), (50,)], ids=str)
def test_a_pivot_is_zero_where_it_is_in_lapack(batch):
    """In lanes, fused multiply-adds leave a rounding error in its place."""
    for seed in range(20):
        a = random((3, 3), seed=seed)
        a[:, 2] = a[:, 0]
        stack = np.broadcast_to(a, (*batch, 3, 3))
        if scipy.linalg.lapack.dgetrf(a)[2]:
            with pytest.raises(linalg.LinAlgError, match="Singular matrix"):
                linalg.inv(stack)
            assert linalg.det(a) == 0
        else:
            with pytest.warns(LinAlgWarning, match="singular"):
                linalg.inv(stack)


def test_warnings_name_the_matrix_and_the_callers_line():
    nearly = np.array([[1, 1], [1, 1 + 2e-16]])
    with pytest.warns(LinAlgWarning, match=r"1 matrix, at \[1\]: singular") as caught:
        linalg.inv([np.eye(2), nearly])
    assert caught[0].filename == __file__
    with pytest.warns(LinAlgWarning, match="too large"):
        assert np.isnan(linalg.inv([[1e-320]])).all()
    with pytest.warns(DeprecationWarning, match="'raw'"):
        assert_array_equal(linalg.qr(nearly, "economic"), linalg.qr(nearly, "raw")[0].T)


def test_single_precision_fails_only_where_numpy_does():
    hilbert = scipy.linalg.hilbert(5).astype(np.float32)
    assert_like(linalg.inv(hilbert), np.linalg.inv(hilbert))
    assert_like(linalg.inv([hilbert] * 8), np.linalg.inv([hilbert] * 8))
    a = np.float32([np.eye(2), [[4097, 4096], [4096, 4095]]] * 5)
    assert_like(linalg.inv(a), np.linalg.inv(a))
    assert_like(linalg.solve(a, a[0, 0]), np.linalg.solve(a, a[0, 0]))
    barely = np.float32([[[k, 1], [1, np.nextafter(np.float32(1 / k), 1)]] for k in range(2, 500)])
    lost = lacli.cholesky(barely).info != 0
    assert lost.any()
    assert_allclose(linalg.cholesky(barely)[lost], np.linalg.cholesky(barely)[lost], rtol=1e-6)
    deficient = np.float32([[[1, 2, 3], [4, 5, 6], [7, 8, 9]], np.eye(3)] * 5)
    assert_like(linalg.pinv(deficient), np.linalg.pinv(deficient))
    assert linalg.matrix_rank(deficient).tolist() == [2, 3] * 5


@pytest.mark.parametrize("dtype", DTYPES[:4])
@pytest.mark.parametrize("batch", [(), (3,)], ids=str)
def test_matrix_functions_are_scipys(dtype, batch):
    a, b, q = (random((*batch, 4, 4), dtype, seed) / 16 for seed in range(3))
    calls = {
        **dict.fromkeys(("expm", "logm", "sqrtm", "polar"), (a,)),
        "fractional_matrix_power": (a, -0.3),
        "solve_sylvester": (a, b, q),
        "solve_continuous_lyapunov": (a, q),
        "solve_discrete_lyapunov": (a, q),
    }
    for name, arguments in calls.items():
        ours = np.asarray(getattr(linalg, name)(*arguments))
        assert ours.dtype == dtype
        for index in np.ndindex(batch):
            one = [x[index].astype(complex) if np.ndim(x) else x for x in arguments]
            theirs = np.asarray(getattr(scipy.linalg, name)(*one))
            assert_close(ours[(..., *index, slice(None), slice(None))], theirs)


def test_a_function_is_complex_where_it_has_to_be():
    assert_allclose(linalg.sqrtm(np.diag([4, -9])), np.diag([2, 3j]), atol=1e-15)
    assert_allclose(linalg.logm(-1.0), [[np.pi * 1j]])
    with pytest.warns(LinAlgWarning, match="singular"):
        assert np.isnan(linalg.sqrtm([[0, 1], [0, 0]])).all()


def test_text_is_no_tolerance():
    with pytest.raises(TypeError, match="give a number"):
        linalg.lstsq(np.eye(2), np.ones(2), rcond="1e-3")
    with pytest.raises(TypeError, match="give a number"):
        linalg.pinv(np.eye(2), "1e-3")
