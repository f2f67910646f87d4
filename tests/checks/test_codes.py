"""`verify` fails an info code that cannot be true, and passes those that are."""

import numpy as np
import pytest
import scipy.linalg

import lacli
from lacli.checks.ratios import THRESHOLD, measure_ratios
from lacli.operations import DTYPES, OPERATIONS

REQUIRED = {"powm": {"power": 0.3}}
EVERY_COMMAND = [(name, REQUIRED.get(name, {})) for name in OPERATIONS] + [
    ("expm", {"assume": "hermitian"}),
    ("logm", {"assume": "hermitian"}),
    ("powm", {"power": -2}),
    ("eigh", {"metric": True}),
    ("solve", {"assume": "positive"}),
    ("schur", {"sort": "lhp"}),
    ("cholesky-update", {"downdate": True}),
]
ITERATIONS = ("svd", "eigh", "eig", "schur", "lstsq", "polar", "pinv")
TINY = 5e-324


def fails(name, inputs, outputs, conventions=False, dtype=None, **options):
    """For one matrix, given without a batch axis."""
    findings = measure_ratios(
        OPERATIONS[name](**options),
        [np.asarray(x)[None] for x in inputs],
        {key: np.asarray(x)[None] for key, x in outputs.items()},
        conventions=conventions,
        dtype=dtype,
    )
    return bool(findings.worst[0] >= THRESHOLD)


def tame_inputs(name, options, a):
    n = len(a)
    if name == "tridiagonal-solve":
        a = np.tile(np.array([[1], [4], [1]], a.dtype), n)
    if name in ("householder-product", "cholesky-update"):
        return [a, np.full(n, 0.01, a.dtype)]
    if name in ("solve", "trsm", "tridiagonal-solve", "lstsq"):
        return [a, np.ones((n, 2), a.dtype)]
    return [a] * len(OPERATIONS[name](**options).inputs)


@pytest.mark.parametrize(("name", "options"), EVERY_COMMAND)
@pytest.mark.parametrize(("n", "dtype"), [(3, "complex128"), (130, "float32")])
def test_no_code_is_true_of_the_identity(name, options, n, dtype):
    inputs = tame_inputs(name, options, np.eye(n, dtype=dtype))
    codes = [-200, -102, -101, -100, -4, -2, -1, 1, n, n + 1, 2 * n, 2 * n + 3]
    assert [info for info in codes if not fails(name, inputs, {"info": info}, **options)] == []
    assert not fails(name, inputs, {"info": 0}, **options)


@pytest.mark.parametrize(("name", "options"), EVERY_COMMAND)
@pytest.mark.parametrize("scale", [1e-100, 1, 1e100])
def test_of_a_full_matrix_only_a_failed_iteration_cannot_be_refuted(name, options, scale):
    inputs = tame_inputs(name, options, 4 * np.eye(4) + 0.5)
    if name not in ("householder-product", "expm"):
        inputs = [x * scale for x in inputs]
    passing = [info for info in (-100, 2, 7) if not fails(name, inputs, {"info": info}, **options)]
    assert passing == ([2] if name in ITERATIONS else [])


def test_a_schur_form_may_be_impossible_to_sort():
    a = np.ones((3, 3))
    assert not any(fails("schur", [a], {"info": info}, sort="lhp") for info in (4, 5))
    assert fails("schur", [a], {"info": 4})


@pytest.mark.parametrize("dtype", DTYPES)
def test_true_overflows_pass(dtype):
    top = float(np.finfo(dtype).max)
    huge, small = np.full((3, 3), 0.9 * top, dtype), np.eye(3, dtype=dtype) * (0.01 / top)
    growing = (np.eye(40) - np.tri(40, k=-1)).astype(dtype)
    growing[:, -1] = 1
    bands = np.zeros((3, 100), dtype)
    bands[0], bands[1] = -np.sqrt(top) / 8, 1
    ones = np.ones((3, 1), dtype)
    cases = [(name, [huge]) for name in ("qr", "svd", "eigh", "eig", "schur", "hessenberg")]
    cases += [(name, [small, ones]) for name in ("solve", "trsm", "lstsq")]
    cases += [("inv", [small]), ("tridiagonal", [huge]), ("lu", [growing * (top / 2**30)])]
    cases += [
        ("cholesky-update", [np.tril(huge), huge[0]]),
        ("householder-product", [huge, huge[0]]),
    ]
    cases += [("tridiagonal-solve", [bands, np.ones((100, 1), dtype)])]
    for name, inputs in cases:
        result = vars(getattr(lacli, name.replace("-", "_"))(*inputs))
        assert result["info"] == -100, name
        assert not fails(name, inputs, result, conventions=True), name
    assert not fails("eigh", [huge / 4, small], {"info": -100}, metric=True)


def test_an_input_that_overflows_under_dtype_has_that_code():
    passing = [
        info
        for info in (-100, -4, 0, 1)
        if not fails("cholesky", [np.eye(2) * 1e50], {"info": info}, True, "float32")
    ]
    assert passing == [-100]


def test_a_code_names_the_first_pivot_or_minor_that_fails():
    def passing(name, a):
        return [info for info in range(1, 6) if not fails(name, [a], {"info": info})]

    assert passing("cholesky", np.diag([1.0, -1, 1, 1])) == [2]
    assert passing("lu", np.diag([1.0, 1, 1, 0])) == [4]


@pytest.mark.parametrize("n", [10, 500])
def test_a_zero_pivot_of_a_tridiagonal_matrix_of_any_length(n):
    bands, b = np.tile([[-1.0], [2], [-1]], n), np.ones((n, 1))
    assert fails("tridiagonal-solve", [bands, b], {"info": n})
    bands[1, [0, -1]] = 1
    assert not fails("tridiagonal-solve", [bands, b], {"info": n})
    assert not fails("tridiagonal-solve", [bands * (0.1 + 0.3j), b], {"info": n})


@pytest.mark.parametrize(
    ("name", "options"),
    [("inv", {}), ("solve", {}), ("solve", {"assume": "positive"}), ("eigh", {"metric": True})],
)
def test_min_rcond_divides_the_codes(name, options):
    judged = np.diag([1, 1e-6])
    inputs = {"inv": [judged], "solve": [judged, np.eye(2)], "eigh": [np.eye(2), judged]}[name]
    for least, expected in [(None, [0]), (1e-7, [0]), (1e-6, [-102, 0]), (1e-4, [-102])]:
        given = options | {"min_rcond": least}
        assert [i for i in (-102, 0) if not fails(name, inputs, {"info": i}, **given)] == expected


def test_a_pivot_may_round_to_zero_among_subnormal_numbers():
    a = np.array([[3.0, 2], [2, 1]]) * TINY
    outputs = {"lu": [[3 * TINY, 2 * TINY], [2 / 3, 0]], "pivots": [0, 1], "rcond": 0.0, "info": 2}
    assert not fails("lu", [a], outputs, conventions=True)
    assert fails("lu", [a * 1e6], {"rcond": 0.0, "info": 2})


@pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")
def test_without_info_the_factors_show_the_zero_pivot():
    a = np.array([[1.0, 2, 3], [2, 4, 6], [1, 0, 1]])
    outputs = dict(zip(("lu", "pivots"), scipy.linalg.lu_factor(a), strict=True))
    assert not fails("lu", [a], outputs)
    assert fails("lu", [a], outputs | {"info": 0})
    assert fails("lu", [a + np.eye(3)], outputs)


def test_a_subnormal_block_has_to_be_standardized_but_keeps_few_digits():
    def schur_fails(t, **more):
        return fails("schur", [t], {"t": t, "z": np.eye(2), **more})

    assert schur_fails(np.array([[3, 0], [-1, 3]]) * TINY)
    t, frequency = np.array([[0, 3 * TINY], [-1e-306, 0]]), np.sqrt(TINY) * 1e-153
    assert not schur_fails(t, eigenvalues=np.array([1j, -1j]) * frequency * np.sqrt(3.4))
    assert schur_fails(t, eigenvalues=np.array([1j, -1j]) * frequency * np.sqrt(6))


@pytest.mark.parametrize(
    ("sort", "values"),
    [("lhp", [1e-4, -1e-5]), ("rhp", [-1e-5, 1]), ("iuc", [1.0001, 2]),
     ("ouc", [2, 1.0001])],
)  # fmt: skip
def test_lacli_sorts_the_eigenvalues_that_it_writes_however_large_the_norm(sort, values):
    t = np.diag(values) + 1e14 * np.eye(2, k=1)
    for arrays in ({"t": t}, {"eigenvalues": np.array(values, complex)}):
        assert fails("schur", [t], arrays | {"sdim": 1}, conventions=True, sort=sort)
        assert not fails("schur", [t], arrays | {"sdim": 1}, sort=sort)


@pytest.mark.parametrize("with_rank", [True, False])
def test_lstsq_may_have_either_default_tolerance(with_rank):
    m = 20_000
    basis = np.linalg.qr(np.random.default_rng(0).standard_normal((m, 3)))[0]
    a, b = np.float32(basis * [1, 1.5e-3, 5e-4]), np.float32(basis.sum(axis=1, keepdims=True))
    for rank in (1, 2, 3):
        x = np.float32([[1], [1 / 1.5e-3], [1 / 5e-4]]) * (np.arange(3) < rank)[:, None]
        outputs = {"x": x[None]} | ({"rank": np.array([rank])} if with_rank else {})
        findings = measure_ratios(OPERATIONS["lstsq"](), [a[None], b[None]], outputs)
        assert findings.worst[0] < 0.01
        assert not findings.undecided[0]
