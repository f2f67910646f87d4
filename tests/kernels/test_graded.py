"""Matrices whose entries span many decades: small values keep their digits, and sorts hold."""

import mpmath
import numpy as np
import pytest
import scipy.linalg
from kernel_cases import checked, general, hermitian
from kernel_routes import use_routines
from oracle import adjoint

import lacli
from lacli.backends.scipy_symbols import lapack_pointers

pytestmark = pytest.mark.filterwarnings("ignore::lacli.errors.HostStepWarning")


@pytest.fixture
def own_route(route):
    if route == "cuda-libraries":
        pytest.skip("cuSOLVER's errors are small only beside the norm")


def exact(decompose, a):
    with mpmath.workdps(150):
        return np.array([float(x) for x in decompose(mpmath.matrix(a.tolist()))])


def singular_values(a):
    return exact(lambda x: mpmath.svd(x, compute_uv=False), a)


def test_a_bidiagonal_matrix_that_grows(own_route):
    a = np.array([[1e-15, 3e-8, 0], [0, 8e-8, 2], [0, 0, 1]])
    np.testing.assert_allclose(checked("svd", a).s, singular_values(a), rtol=1e-14)


@pytest.mark.parametrize("slope", ["up", "down", "ragged"])
@pytest.mark.parametrize("n", [3, 8])
@pytest.mark.parametrize(("dtype", "decades"), [("float32", 5), ("float64", 12), ("float64", 40)])
def test_bidiagonal_matrices_keep_their_small_singular_values(lanes, slope, n, dtype, decades):
    random = np.random.default_rng(n)
    powers = random.random((6, 2 * n - 1))
    powers = {"up": np.sort(powers), "down": -np.sort(powers), "ragged": powers}[slope]
    entries = 10 ** (decades * powers / 2)
    a = np.array([np.diag(x[::2]) + np.diag(x[1::2], 1) for x in entries], dtype)
    for found, matrix in zip(checked("svd", a).s, a, strict=True):
        np.testing.assert_allclose(found, singular_values(matrix), rtol=200 * np.finfo(dtype).eps)


@pytest.mark.parametrize("uplo", ["lower", "upper"])
@pytest.mark.parametrize("grows", [False, True])
@pytest.mark.parametrize("band", [1, 6])
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_graded_hermitian_matrices_keep_their_small_eigenvalues(
    own_route, uplo, grows, band, dtype
):
    scales = np.geomspace(1, 1e-15, 7)[:: -1 if grows else 1]
    core = np.triu(np.tril(hermitian((3, 7, 7), dtype), band), -band) / 8 + np.eye(7)
    a = scales[:, None] * core * scales
    expected = [np.sort(exact(lambda x: mpmath.eigh(x, eigvals_only=True), x)) for x in a]
    np.testing.assert_allclose(checked("eigh", a, uplo=uplo).eigenvalues, expected, rtol=1e-10)
    pencil = lacli.eigh(a, metric=np.eye(7), uplo=uplo)
    np.testing.assert_allclose(pencil.eigenvalues, expected, rtol=1e-10)
    v = pencil.eigenvectors
    np.testing.assert_allclose((v * pencil.eigenvalues[:, None]) @ adjoint(v), a, atol=1e-14)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_entries_that_grow_away_from_the_diagonal(own_route, dtype):
    """A reduction that lets the two triangles drift apart loses five more digits of these."""
    distance = abs(np.arange(7) - np.arange(7)[:, None])
    a = hermitian((12, 7, 7), dtype) * 1000.0**distance
    true = [exact(lambda x: mpmath.eigh(x, eigvals_only=True), matrix) for matrix in a]
    errors = abs(checked("eigh", a).eigenvalues / true - 1).max(axis=1)
    assert np.median(errors) < 1e-8


def test_a_tridiagonal_matrix_whose_squares_underflow(own_route):
    d, e = [1.5, -6e-7, -9e-16, 9e-21], [4e-4, 1e-10, 3e-17]
    a = (np.diag(d) + np.diag(e, 1) + np.diag(e, -1)).astype("f4")
    expected = np.sort(exact(lambda x: mpmath.eigh(x, eigvals_only=True), a))
    # LAPACK keeps two digits of the smallest.
    np.testing.assert_allclose(lacli.eigh(a).eigenvalues, expected, rtol=1e-2)


def test_a_metric_that_spans_the_whole_range(route):
    result = lacli.eigh(np.diag([1e-300, 1e-305]), metric=np.diag([1, 2.0**-1060]), min_rcond=0)
    np.testing.assert_allclose(result.eigenvalues, [1e-300, 1e-305 / 2.0**-1060], atol=1e-309)


def test_the_imaginary_part_of_a_hermitian_diagonal_does_not_set_the_scale(route):
    values = lacli.eigh([[0, 0], [3e-173, 1e170j]], uplo="lower").eigenvalues
    np.testing.assert_allclose(values, [-3e-173, 3e-173], rtol=1e-14)
    assert lacli.eigh([[complex(1, np.inf)]], uplo="lower").info == -4


def test_a_sort_holds_for_the_eigenvalues_that_are_written():
    """Exchanging two nearly equal, very sensitive pairs moves them across the imaginary axis."""
    block = np.array([[0, 1e4], [-1e-4, 0]])
    a = np.zeros((200, 4, 4))
    a[:, :2, :2], a[:, 2:, 2:] = block + 1e-5 * np.eye(2), block - 1e-5 * np.eye(2)
    a[:, :2, 2:] = 1e4 * np.random.default_rng(0).integers(-3, 4, (200, 2, 2))
    result = lacli.schur(a, sort="lhp")
    done = result.info == 0
    assert done.any() and set(result.info[~done]) <= {5, 6}
    assert (result.sdim[done] == 2).all()
    assert (np.sign(result.eigenvalues[done].real) == [-1, -1, 1, 1]).all()


def test_eigenvalues_that_cross_the_edge_by_rounding_are_sorted_again():
    a = general((500, 5, 5), "float64") * np.geomspace(1e-60, 1, 5)
    result = lacli.schur(a, sort="lhp")
    assert not result.info.any()
    first = np.arange(5) < result.sdim[:, None]
    np.testing.assert_array_equal(result.eigenvalues.real < 0, first)


@pytest.mark.parametrize("n", [3, 4, 6])
@pytest.mark.parametrize(("dtype", "decades"), [("complex64", 25), ("complex128", 250)])
def test_sparse_complex_matrices_get_a_unitary_z(n, dtype, decades):
    random = np.random.default_rng(n)
    shape = (5000, n, n)
    sizes = 10 ** (-decades * random.random(shape)) * (random.random(shape) < 0.5)
    result = lacli.schur((general(shape, dtype) * sizes).astype(dtype), sort="rhp")
    assert not result.info.any()
    assert np.abs(adjoint(result.z) @ result.z - np.eye(n)).max() < 30 * n * np.finfo(dtype).eps


@pytest.mark.parametrize("shape", [(300, 16, 16), (12, 76, 76), (2, 210, 210)], ids=str)
def test_graded_complex_iterations_do_not_wait_for_lapack(lapack, monkeypatch, shape):
    """zlahqr can stall for seconds on these, so none may reach it."""
    pointers = dict(lapack_pointers())
    del pointers["zgees"], pointers["zgeevx"]
    use_routines(pointers, monkeypatch.setattr)
    sizes = 10 ** (-60 * np.random.default_rng(0).random(shape))
    a = np.triu(np.tril(general(shape, "float64") * sizes, 1), -1)
    # A larger one may reach it to repair vectors, but then without its negligible entries.
    checked("eig", a + 0j, only=None if shape[-1] < 76 else ("eigenvalues",))
    checked("schur", a, complex=True, sort="lhp")


def test_a_coupling_far_below_the_norm_still_moves_a_small_eigenvalue(route):
    a = np.complex64([[-4e14, -9e14], [-9e-16, 4e-16]])
    smallest = min(lacli.schur(a).eigenvalues, key=abs)
    assert smallest == pytest.approx(4e-16 + 9e14 * 9e-16 / 4e14, rel=1e-5, abs=0)


@pytest.mark.parametrize("sort", [None, "iuc", "lhp"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_blocks_stay_standard_where_their_entries_underflow(route, dtype, sort):
    a = np.random.default_rng(0).integers(-3, 4, (40, 9, 9)) * np.finfo(dtype).smallest_subnormal
    result = lacli.schur(a.astype(dtype), sort=sort)
    t, w = result.t[result.info == 0], result.eigenvalues[result.info == 0]
    assert len(t) > 20
    below, above = np.diagonal(t, -1, 1, 2), np.diagonal(t, 1, 1, 2)
    assert (np.sign(below) * np.sign(above) == -1)[below != 0].all()
    np.testing.assert_array_equal(w.imag[:, :-1] > 0, below != 0)


@pytest.mark.parametrize(
    ("a", "b", "alpha"),
    [
        ([[1.5e-36, 0], [0, -9.3e-10]], [[0, -4.2e-31], [1.3e-31, 9e-32]], 1e20),
        ([[6.6e35, 0], [-5.9e36, -2.3e36]], [[7.6e-14, 0], [0, 3.4e18]], 1e20),
        ([[1e-44, 0], [1, 1e-9]], [[1e-25, 0], [0, 1e-25]], 1),
        ([[1e-33, 0], [1, 1e-33]], [[1e-27], [0]], -0.3),
        ([[1e-30, 0], [0, 1e-30]], [[1e-30, 0], [0, 1e-20]], 1e-30),
    ],
)
def test_scaling_of_trsm_loses_no_finite_solution(route, a, b, alpha):
    a, b = np.float32(a), np.float32(b)
    expected = scipy.linalg.solve_triangular(np.float64(a), alpha * np.float64(b), lower=True)
    np.testing.assert_allclose(lacli.trsm(a, b, alpha=alpha).x, expected, rtol=1e-5)
    if alpha == 1:
        expected = scipy.linalg.solve_triangular(np.float64(a.T), np.float64(b))
        np.testing.assert_allclose(lacli.solve(a.T, b, min_rcond=0).x, expected, rtol=1e-5)
