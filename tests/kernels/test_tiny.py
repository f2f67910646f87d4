"""Orders 2 to 4 have kernels of their own, and full groups of ordinary matrices a shortcut."""

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kernel_cases import assert_same_bits, checked, general, hermitian, inputs_for, run

import lacli

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CALLS = [
    ("cholesky", {}),
    ("cholesky", {"uplo": "upper"}),
    ("lu", {}),
    ("qr", {}),
    ("qr", {"only": "reflectors,tau"}),
    ("inv", {}),
    ("inv", {"min_rcond": 0}),
    ("logdet", {}),
    ("logdet", {"only": "logabsdet"}),
    ("solve", {}),
    ("trsm", {}),
    ("trsm", {"uplo": "upper"}),
    ("trsm", {"uplo": "lower", "trans": "c"}),
    ("trsm", {"uplo": "upper", "trans": "t"}),
    ("matmul", {}),
    ("matmul", {"trans_a": "t", "trans_b": "c"}),
    ("eigh", {}),
    ("eigh", {"uplo": "upper", "descending": True}),
    ("eigh", {"only": "eigenvalues"}),
    ("svd", {}),
    ("svd", {"only": "s"}),
    ("svd", {"only": "vh"}),
    ("eig", {}),
    ("eig", {"only": "eigenvalues"}),
]
#: A whole group on every instruction set.
GROUP = 32


def assert_as_in_the_frame(name, inputs, options):
    """Whole groups of each matrix may take the shortcut. Groups with a NaN in them cannot."""
    function, count = getattr(lacli, name), len(inputs[0])
    whole = function(*(np.repeat(x, GROUP, axis=0) for x in inputs), **options)
    spoilt = [np.repeat(x, 2, axis=0) for x in inputs]
    spoilt[0][1::2] = np.nan
    framed = function(*spoilt, **options)
    for array, values in vars(whole).items():
        np.testing.assert_array_equal(
            values[GROUP - 1 :: GROUP].copy().view(np.uint8).reshape(count, -1),
            getattr(framed, array)[::2].copy().view(np.uint8).reshape(count, -1),
            err_msg=array,
        )


def operands(name, n, dtype, columns, count=60):
    a = inputs_for(name, (count, n, n), dtype)[0]
    two = name in ("solve", "trsm", "matmul")
    return [a, general((count, n, columns), dtype)[::-1].copy()] if two else [a]


@pytest.mark.parametrize(("name", "options"), CALLS, ids=str)
def test_a_shortcut_gives_the_bits_of_its_frame(isa, name, options, dtype):
    limits, random = np.finfo(dtype), np.random.default_rng(0)
    for n, columns in (2, 2), (3, 3), (4, 4), (5, 5), (2, 1), (3, 1), (4, 1), (5, 1):
        if n == 5 and name != "trsm":
            continue
        if columns < n and ("trans_b" in options or name not in ("solve", "trsm", "matmul")):
            continue
        inputs = operands(name, n, dtype, columns, count=300)
        a = inputs[0]
        if options.get("uplo") == "upper" and name == "trsm":
            a[...] = a.mT.copy()
        # Every size, graded in both directions, with zeros, and nearly singular.
        for x in inputs:
            x[30:130] *= 2.0 ** random.uniform(limits.minexp - 9, limits.maxexp - 9, (100, 1, 1))
        scales = limits.eps ** random.uniform(-1.5, 1.5, (100, n, 1))
        a[130:180] *= scales[:50] * scales[:50].mT
        a[180:230] *= scales[50:] / scales[50:].mT
        a[230:260] = np.round(a[230:260])
        a[260:, -1] = a[260:, 0] + a[260:, -1] * limits.eps * 2.0 ** np.arange(-8, 32)[:, None]
        assert_as_in_the_frame(name, inputs, options)


def sparse(shape, dtype, decades):
    """Half of the entries are zero, and the others spread over so many decades."""
    random = np.random.default_rng(shape[-1])
    sizes = (random.random(shape) < 0.5) * 10 ** (-decades * random.random(shape))
    return (general(shape, dtype) * sizes).astype(dtype)


@pytest.mark.parametrize("name", ["logdet", "svd"])
@pytest.mark.parametrize("n", [2, 3, 4])
def test_sparse_and_zero_matrices_in_a_shortcut(isa, name, n, dtype):
    for share in 0, 0.3, 1:
        a = sparse((200, n, n), dtype, -share * np.log10(np.finfo(dtype).tiny))
        a[::50] = 0
        assert_as_in_the_frame(name, [a], {})
        together = checked(name, a, info=None if name == "logdet" else 0)
        for place in range(0, len(a), 7):
            assert_same_bits(run(name, a[place]), together, place)


def test_a_shortcut_that_has_rested_changes_no_bits(isa, dtype):
    a = general((60 * GROUP, 2, 2), dtype)
    clean = lacli.svd(a, threads=1)
    spoilt = np.arange(len(a)) % 2 * (np.arange(len(a)) < 25 * GROUP + 3) == 1
    a[spoilt] = np.nan
    for array, values in vars(lacli.svd(a, threads=1)).items():
        assert values[~spoilt].tobytes() == getattr(clean, array)[~spoilt].tobytes()


@pytest.mark.parametrize(("name", "options"), CALLS, ids=str)
def test_a_shortcut_misses_no_nan_and_no_infinity(isa, name, options, dtype):
    for n, bad in (2, np.nan), (2, np.inf), (3, np.inf), (4, np.nan), (5, np.inf):
        for spoilt in range(len(operands(name, n, dtype, n))):
            inputs = operands(name, n, dtype, n, count=n * n)
            np.fill_diagonal(inputs[spoilt].reshape(n * n, n * n), bad)
            assert_as_in_the_frame(name, inputs, options)


@pytest.mark.parametrize(
    "name", ["cholesky", "trsm", "lu", "qr", "inv", "logdet", "solve", "eigh", "svd", "eig"]
)
@pytest.mark.parametrize("n", [2, 3, 4])
def test_every_lane_of_a_shortcut_gets_its_own_matrix(isa, name, n, dtype):
    inputs = operands(name, n, dtype, n, count=2 * GROUP + 5)
    together = checked(name, *inputs)
    for place in 0, 7, 21, 63, 68:
        assert_same_bits(run(name, *(x[place] for x in inputs)), together, place)


@pytest.mark.parametrize("name", ["cholesky", "eigh", "trsm"])
def test_a_shortcut_hides_no_contradicting_triangle(isa, name, dtype):
    inputs = operands(name, 2, dtype, 2, count=2 * GROUP)
    inputs[0][5, 0, 1] += 0.01
    with pytest.warns(UserWarning, match="1 matrix"):
        getattr(lacli, name)(*inputs)


@pytest.mark.parametrize("name", ["inv", "solve"])
@pytest.mark.parametrize("n", [2, 3, 4])
def test_a_shortcut_hides_no_singular_matrix(isa, name, n, dtype):
    inputs = operands(name, n, dtype, n, count=2 * GROUP)
    inputs[0][40, -1] *= np.finfo(dtype).eps / 1000
    with pytest.warns(UserWarning, match=r"singular to working precision \(at \[40\]"):
        getattr(lacli, name)(*inputs)


def test_the_inverse_of_order_two_loses_no_digit_to_its_determinant(isa):
    if isa == "baseline":
        pytest.skip("it takes a fused multiply-add")
    a = general((2 * GROUP, 2, 2), "float32")
    a[:, 1] = a[:, 0] + 1e-3 * a[:, 1]
    regular = np.linalg.cond(a) < 1e5
    exact = np.linalg.inv(a.astype(float))
    np.testing.assert_allclose(lacli.inv(a).inverse[regular], exact[regular], rtol=4e-7)


def exact(decompose, a):
    with mpmath.workdps(120):
        return np.array([float(x) for x in decompose(mpmath.matrix(a.tolist()))])


@pytest.mark.parametrize("n", [2, 3, 4])
def test_graded_matrices_keep_their_small_eigenvalues_in_any_order(isa, n):
    random = np.random.default_rng(n)
    scales = 10.0 ** random.uniform(-20, 0, (8, n, 1))
    signs = random.choice([-1, 1], (8, n, 1))
    a = scales * (hermitian((8, n, n), "float64") / 16 + np.eye(n) * signs) * scales.mT
    expected = [np.sort(exact(lambda x: mpmath.eigh(x, eigvals_only=True), x)) for x in a]
    np.testing.assert_allclose(lacli.eigh(a, uplo="lower").eigenvalues, expected, rtol=1e-13)


@pytest.mark.parametrize("n", [2, 3, 4])
@pytest.mark.parametrize(("dtype", "decades"), [("float32", 16), ("float64", 45)])
def test_graded_matrices_keep_their_small_singular_values_in_any_order(isa, n, dtype, decades):
    random = np.random.default_rng(n)
    rows, columns = 10.0 ** (decades * random.permuted([[np.linspace(-1, 0, n)] * 8] * 2, axis=2))
    a = (rows[:, :, None] * general((8, n, n), "float64") * columns[:, None]).astype(dtype)
    expected = [exact(lambda x: mpmath.svd(x, compute_uv=False), x) for x in a]
    np.testing.assert_allclose(checked("svd", a).s, expected, rtol=1000 * np.finfo(dtype).eps)


@pytest.mark.parametrize("n", [2, 3, 4])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_rows_of_zeros_give_exact_zeros(isa, n, dtype):
    a = general((n, n, n), dtype) * np.tri(n, k=-1, dtype=dtype)[..., None]
    result = checked("svd", a)
    for rank in range(n):
        assert np.count_nonzero(result.s[rank]) == rank
        assert not result.u[rank, rank:, :rank].any()


@pytest.mark.parametrize("name", ["eig", "schur", "svd"])
@pytest.mark.parametrize("n", [3, 4])
@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_matrices_with_multiple_roots_and_split_windows(isa, name, n, dtype):
    a = np.round(sparse((300, n, n), dtype, 0))
    a[0], a[1], a[2] = np.roll(np.eye(n), 1, 0), np.eye(n, k=-1) + 1j * np.eye(n), 1j
    a[3::5] = general((60, n, n), dtype)
    together = checked(name, a)
    for place in range(0, len(a), 7):
        assert_same_bits(run(name, a[place]), together, place)


@pytest.mark.parametrize("n", [3, 4])
def test_a_bordered_matrix_keeps_the_eigenvalues_of_its_small_block(isa, n):
    a = np.ones((6, n, n)) * np.arange(1, n + 1) * np.arange(1, n + 1)[:, None]
    a[:, 1:, 1:] = np.geomspace(1e-4, 1e-14, 6)[:, None, None] * (np.eye(n - 1) + 0.25)
    # Here the small block is one entry, and the large one has a tiny diagonal entry too.
    a[0] = np.diag([1e-13, 1, 3e-13, 2][:n])
    a[0, 1, 2] = a[0, 2, 1] = 2
    a[0, 0, 1:] = a[0, 1:, 0] = 2e-13
    expected = [np.sort(exact(lambda x: mpmath.eigh(x, eigvals_only=True), x)) for x in a]
    np.testing.assert_allclose(checked("eigh", a).eigenvalues, expected, rtol=1e-13)
    assert_as_in_the_frame("eigh", [a], {})


@pytest.mark.parametrize("name", ["eigh", "svd", "eig", "schur"])
@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    n=st.integers(2, 4), seed=st.integers(0, 2**32), spread=st.integers(1, 3), single=st.booleans()
)
def test_small_whole_numbers_with_their_ties_and_defects(name, n, seed, spread, single):
    a = np.random.default_rng(seed).integers(-spread, spread + 1, (200, n, n))
    a = a + a.mT if name == "eigh" else a
    checked(name, a.astype("float32" if single else "float64"))
