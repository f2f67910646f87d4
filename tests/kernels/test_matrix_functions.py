"""What is particular to expm, logm, sqrtm and powm: their domains, options and exact cases."""

import warnings

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from kernel_cases import (
    DTYPES,
    assert_close,
    assert_same_bits,
    general,
    hermitian,
    moderate,
    positive,
    right_half,
    unitary,
)
from oracle import adjoint, ldexp

import lacli
from lacli.errors import InputError

# Some matrices here need a second attempt, which a GPU announces.
pytestmark = pytest.mark.filterwarnings("error", "ignore::lacli.errors.HostStepWarning")
NEGATIVE, SINGULAR = 2, 3
HERMITIAN = {"assume": "hermitian"}
both_structures = pytest.mark.parametrize("assume", ["general", "hermitian"])


def by_eigenvalues(a, f):
    w, v = np.linalg.eigh(a.astype(np.result_type(a, np.float64)))
    return v * f(w)[..., None, :] @ adjoint(v)


def with_eigenvalues(values, dtype, count=5):
    q = unitary((count, len(values), len(values)), dtype)
    a = q * values @ adjoint(q)
    return ((a + adjoint(a)) / 2).astype(dtype)


@both_structures
def test_exact_cases(route, dtype, assume):
    eye, zero = np.eye(3, dtype=dtype), np.zeros((3, 3), dtype)
    squares = np.diag([4, 9, 0]).astype(dtype)
    for found, expected in [
        (lacli.expm(zero, assume=assume).exponential, eye),
        (lacli.expm(squares, scale=0, assume=assume).exponential, eye),
        (lacli.logm(eye, assume=assume).logarithm, zero),
        (lacli.sqrtm(squares, assume=assume).root, np.diag([2, 3, 0])),
        (lacli.sqrtm(zero, assume=assume).root, zero),
        (lacli.powm(eye, power=0.3, assume=assume).power, eye),
        (lacli.powm(squares, power=0, assume=assume).power, eye),
        (lacli.powm(squares, power=1, assume=assume).power, squares),
    ]:
        np.testing.assert_array_equal(found, expected)


@both_structures
def test_numbers_over_the_whole_range(route, dtype, assume):
    limits = np.finfo(dtype)
    x = (1.37 * 2.0 ** np.linspace(limits.minexp - 9, limits.maxexp - 1, 301)).astype(dtype)
    x = np.append(x, [1 - limits.eps, 1 + limits.eps, 0.999]).astype(dtype)
    exact, a = x.real.astype(np.longdouble), x[:, None, None]
    close = {"rtol": 8 * limits.eps, "atol": 2 * limits.smallest_subnormal}
    np.testing.assert_allclose(
        lacli.logm(a, assume=assume).logarithm.ravel(), np.log(exact), **close
    )
    for p in 0.5, 1 / 3, -0.7, 0.99:
        found = lacli.powm(a, power=p, assume=assume).power.ravel()
        np.testing.assert_allclose(found, exact ** np.longdouble(p), **close)
    y = np.linspace(np.log(limits.tiny), np.log(limits.max) - 0.01, 301).astype(dtype)
    found = lacli.expm(y[:, None, None], assume=assume).exponential.ravel()
    error = np.abs(found / np.exp(y.real.astype(np.longdouble)) - 1)
    assert (error < 8 * limits.eps * (1 + np.abs(y))).all()


@both_structures
def test_an_exponential_overflows_or_underflows(route, dtype, assume):
    top = np.finfo(dtype).max
    a = np.array([1000, -1000, top, -top], dtype)[:, None, None] * np.eye(2, dtype=dtype)
    result = lacli.expm(a, assume=assume)
    assert result.info.tolist() == [-100, 0, -100, 0]
    assert not result.exponential[1::2].any()


def test_a_slow_decay_beside_a_fast_one_keeps_its_digits(route, dtype):
    eps = float(np.finfo(dtype).eps)
    slow, fast = 0.5, eps**-1.5
    x = lacli.expm(np.array([[-slow, 0, 0], [slow, -fast, 0], [0, fast, 0]], dtype)).exponential
    left = np.exp(-slow)
    np.testing.assert_allclose(x[:, 0], [left, left * slow / fast, 1 - left], rtol=100 * eps)


def test_a_huge_nilpotent_matrix(route, dtype):
    size = np.finfo(dtype).max / 4
    x = lacli.expm(np.array([[0, size], [0, 0]], dtype)).exponential
    np.testing.assert_allclose(x, [[1, size], [0, 1]], rtol=8 * np.finfo(dtype).eps)


def test_an_exponential_without_digits_is_warned_of(route, dtype):
    spin = np.array([[0, -1], [1, 0]], dtype) / np.finfo(dtype).eps
    with pytest.warns(UserWarning, match=r"1 matrix is so large \(at \[1\]\).*`scale`"):
        lacli.expm(np.stack([spin / 4096, spin]))
    with pytest.warns(UserWarning, match="so large"):
        lacli.expm(spin * 1j, scale=1j, **HERMITIAN)


@both_structures
def test_scale(route, dtype, assume):
    a, big = hermitian((5, 6, 6), dtype), 2.0 ** (np.finfo(dtype).maxexp - 8)
    for t in [0.3, -2] + [-1.5j, 0.2 + 1j] * (a.dtype.kind == "c"):
        expected = by_eigenvalues(a, lambda w, t=t: np.exp(t * w))
        for unit in 1, big, 1 / big:
            found = lacli.expm(a * unit, scale=t / unit, assume=assume).exponential
            assert_close(found, expected)


@both_structures
def test_a_negative_eigenvalue(route, dtype, assume):
    a = with_eigenvalues([-2, -2, 0.5, 3], dtype)
    # Rounding may make a double eigenvalue of a real matrix complex, which is warned of.
    a = a if a.dtype.kind == "c" else with_eigenvalues([-2, 0.5, 3], dtype)
    for result, f in [
        (lacli.logm(a, assume=assume), np.log),
        (lacli.sqrtm(a, assume=assume), np.sqrt),
        (lacli.powm(a, power=-1.3, assume=assume), lambda w: w**-1.3),
    ]:
        x, info = vars(result).values()
        if a.dtype.kind == "c":
            assert_close(x, by_eigenvalues(a, lambda w, f=f: f(w + 0j)))
        else:
            assert (info == NEGATIVE).all() and np.isnan(x).all()
    assert_close(lacli.powm(a, power=-3, assume=assume).power, by_eigenvalues(a, lambda w: w**-3))


@both_structures
def test_a_singular_matrix_has_no_logarithm_and_no_negative_power(route, dtype, assume):
    a = np.array([np.diag([2, 0]), np.zeros((2, 2)), np.eye(2)], dtype)
    assert lacli.logm(a, assume=assume).info.tolist() == [SINGULAR, SINGULAR, 0]
    for p in -0.5, -2:
        assert lacli.powm(a, power=p, assume=assume).info.tolist() == [SINGULAR, SINGULAR, 0]


@both_structures
@pytest.mark.parametrize("n", [3, 12])
def test_one_that_is_singular_but_for_rounding_fails_or_is_warned_of(route, dtype, assume, n):
    a = with_eigenvalues(np.arange(n) / n, dtype, 100)
    with pytest.warns(UserWarning, match="within rounding of having no logarithm"):
        assert set(lacli.logm(a, assume=assume).info.tolist()) == {0, SINGULAR}
    assert failed_or_warned_of(lacli.logm, a, assume=assume) == len(a)


@both_structures
@pytest.mark.parametrize("n", [2, 3, 8, 21])
def test_semidefinite_matrices_have_roots(route, dtype, assume, n):
    eps = float(np.finfo(dtype).eps)
    for rank in {1, n // 2, n - 1}:
        a = with_eigenvalues([0] * (n - rank) + [1] * rank, dtype, 20)
        for p in 0.5, 0.4, 1.5:
            result = lacli.powm(a, power=p, assume=assume)
            assert not result.info.any()
            assert np.abs(result.power - a).max() < 2 * (4 * n * eps) ** min(p, 0.9)


def test_a_defective_zero_has_no_root(route, dtype):
    a = np.array([[[0, 1, 0], [0, 0, 0], [0, 0, 1]], [[0, 1, 0], [0, 4, 2], [0, 0, 0]]], dtype)
    assert lacli.sqrtm(a).info.tolist() == [SINGULAR] * 2
    assert lacli.powm(a, power=0.3).info.tolist() == [SINGULAR] * 2


def test_a_hidden_defective_zero_fails_or_is_warned_of(route, dtype):
    q = unitary((60, 3, 3), dtype)
    for a in (q @ np.array([[0, 1, 0], [0, 0, 0], [0, 0, 1]]) @ adjoint(q)).astype(dtype):
        with warnings.catch_warnings(record=True, action="always") as caught:
            info = lacli.sqrtm(a).info
        assert info or any("within rounding" in str(each.message) for each in caught)


def failed_or_warned_of(function, a, **options):
    """How many of the matrices are."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        info = function(a, **options).info
    doubts = [str(each.message) for each in caught if "within rounding" in str(each.message)]
    return np.count_nonzero(info) + sum(int(text.split()[0].replace(",", "")) for text in doubts)


def test_no_singular_matrix_of_whole_numbers_passes_in_silence(route, dtype):
    a = np.round(2 * general((3000, 3, 3), dtype))
    a[:, 2] = a[:, 0] - a[:, 1]
    assert failed_or_warned_of(lacli.logm, a) == len(a)
    assert failed_or_warned_of(lacli.powm, a, power=-0.5) == len(a)


def test_nor_does_a_weakly_defective_zero(route, dtype):
    q, coupling = unitary((300, 3, 3), dtype), np.finfo(dtype).eps ** 0.2
    a = (q @ np.array([[0, coupling, 0], [0, 0, 0], [0, 0, 2]]) @ adjoint(q)).astype(dtype)
    assert failed_or_warned_of(lacli.sqrtm, a) == len(a)


def test_a_pose_with_a_long_translation_is_not_doubted(route):
    pose = np.tile(np.eye(4, dtype=np.float32), (50, 1, 1))
    spin = general((50, 3, 3), "float32") / 3
    pose[:, :3, :3], pose[:, :3, 3] = lacli.expm(spin - spin.mT).exponential, [1000, 500, -333]
    assert_close(lacli.expm(lacli.logm(pose).logarithm).exponential, pose)
    root = lacli.sqrtm(pose).root
    assert_close(root @ root, pose)


@both_structures
def test_a_small_power_of_a_rounded_zero_is_warned_of(route, dtype, assume):
    with pytest.warns(UserWarning, match="or a very different one"):
        lacli.powm(with_eigenvalues([0, 1, 2], dtype, 30), power=0.05, assume=assume)
    assert lacli.powm(np.diag([0, 1]).astype(dtype), power=0.05, assume=assume).info == 0


def test_an_eigenvalue_clearly_below_the_cut_keeps_its_side(route):
    w = np.append(-1e-3 - 2e-5j, np.ones(25)).astype(np.complex64)
    assert_close(lacli.logm(np.diag(w)).logarithm, np.diag(np.log(w)))


def test_squares_that_cancel(route, dtype):
    """The condition number is about c² / 6, and plain squaring loses another factor of c."""
    eps = float(np.finfo(dtype).eps)
    c = np.round(eps**-0.4)
    nilpotent = np.array([[c, c], [-c, -c]])
    x = lacli.expm((nilpotent - np.eye(2)).astype(dtype)).exponential
    np.testing.assert_allclose(x, (nilpotent + np.eye(2)) / np.e, rtol=4 * eps * c**2)
    # In some of these, the errors of early squares have grown until the last no longer cancels.
    sizes = np.round(np.geomspace(1, 100, 50) * eps**-0.5)
    with pytest.warns(UserWarning, match="50 matrices .* may change the exponential entirely"):
        lacli.expm((sizes[:, None, None] * np.sign(nilpotent) - np.eye(2)).astype(dtype))


def test_a_defective_zero_of_which_one_is_rounded(route):
    a = [[0, 0, 1, -1], [1, 0, -1, -1], [-2, 0, 0, 0], [-1, 0, -1, 1]]
    with warnings.catch_warnings(action="ignore"):
        result = lacli.powm(a, power=4 / 3)
    assert result.info > 0 or np.abs(result.power).max() < 10


def test_a_tiny_entry_that_a_huge_one_makes_count(route, dtype):
    big = 2.0 ** (np.finfo(dtype).maxexp * 3 // 4)
    x = lacli.expm(np.array([[0, big], [1 / big, 0]], dtype)).exponential
    expected = [[np.cosh(1), np.sinh(1) * big], [np.sinh(1) / big, np.cosh(1)]]
    np.testing.assert_allclose(x, expected, rtol=20 * np.finfo(dtype).eps)


def test_a_half_turn_has_no_real_logarithm(route):
    assert lacli.logm(np.diag([-1.0, -1, 1])).info == NEGATIVE
    with pytest.warns(UserWarning, match="within rounding"):
        x = lacli.logm([[-1, -1e-15], [1e-15, -1]]).logarithm
    assert_close(x, np.array([[0, -np.pi], [np.pi, 0]]))


def test_floor(route, dtype):
    a = with_eigenvalues([-1, 0, 0.25, 4], dtype)
    for x, f in [
        (lacli.powm(a, power=1, floor=0, **HERMITIAN).power, lambda w: np.maximum(w, 0)),
        (lacli.powm(a, power=1, floor=-0.5, **HERMITIAN).power, lambda w: np.maximum(w, -0.5)),
        (lacli.sqrtm(a, floor=1, **HERMITIAN).root, lambda w: np.maximum(w, 1) ** 0.5),
        (lacli.logm(a, floor=0.1, **HERMITIAN).logarithm, lambda w: np.log(np.maximum(w, 0.1))),
    ]:
        assert_close(x, by_eigenvalues(a, f))
        np.testing.assert_array_equal(x, adjoint(x))


def test_a_floor_far_from_the_scale_of_the_matrix(route, dtype):
    big = float(np.finfo(dtype).max) ** 0.9
    a = np.array([np.diag([big, 0]), np.diag([1 / big, 0])], dtype)
    x = lacli.logm(a, floor=1 / big, **HERMITIAN).logarithm
    assert_close(x[0], np.diag([1, -1]) * np.log(big))
    assert_close(lacli.sqrtm(a[1], floor=big, **HERMITIAN).root, np.eye(2) * big**0.5)


def test_a_root_is_finite_where_an_eigenvalue_is_not(route, dtype):
    top = np.finfo(dtype).max
    for assume in "general", "hermitian":
        x = lacli.sqrtm(np.array([[1, 0.5], [0.5, 1]], dtype) * top, assume=assume).root
        assert_close(x @ (x / top), np.array([[1, 0.5], [0.5, 1]]))


def test_whole_powers_of_whole_numbers_are_exact(route, dtype):
    fibonacci = np.array([[1, 1], [1, 0]], dtype)
    for p in range(-9, 31):
        base = np.array([[1, 1], [1, 0]] if p >= 0 else [[0, 1], [1, -1]])
        expected = np.linalg.matrix_power(base, abs(p))
        np.testing.assert_array_equal(lacli.powm(fibonacci, power=p).power, expected)
    swap = np.array([[0, 1], [1, 0]], dtype)
    with pytest.warns(UserWarning, match="the power is so large"):
        np.testing.assert_array_equal(lacli.powm(swap, power=2.0**52 + 1).power, swap)
    assert lacli.powm(fibonacci, power=1e30).info == -100


@pytest.mark.parametrize("n", [8, 15, 32, 49, 81])
def test_a_whole_power_gives_the_same_bits_beside_a_failure(isa, dtype, n):
    """That takes its neighbours from the kernel on rows to the one in lanes."""
    a = unitary((19 if n < 40 else 3, n, n), dtype).astype(dtype)
    spoilt = a.copy()
    spoilt[0::2, -1, -1] = np.inf
    for p in 2, 3, 4, 11:
        clean, beside = lacli.powm(a, power=p), lacli.powm(spoilt, power=p)
        assert_close(clean.power, np.linalg.matrix_power(a, p))
        assert beside.power[1::2].tobytes() == clean.power[1::2].tobytes()
        assert set(beside.info[0::2].tolist()) == {-4}
    assert set(lacli.powm(a * np.finfo(dtype).max ** 0.4, power=4).info.tolist()) == {-100}


def test_a_large_power_stays_in_range(route):
    turn = lambda x: np.array([[np.cos(x), -np.sin(x)], [np.sin(x), np.cos(x)]])  # noqa: E731
    assert_close(lacli.powm(turn(0.8), power=5000.5).power, turn(0.8 * 5000.5))
    for assume in "general", "hermitian":
        x = lacli.powm(np.diag([0.9999, 0.25]), power=20000.5, assume=assume).power
        assert_close(x, np.diag([0.9999**20000.5, 0]))


def test_a_power_above_one_does_not_suffer_from_the_roots(route, dtype):
    small = 20 * float(np.finfo(dtype).eps)
    a = np.array([[small, 1, 0], [0, 2 * small, 1], [0, 0, 1]], dtype)
    with pytest.warns(UserWarning, match="within rounding"):
        x = lacli.powm(a, power=2.3).power
    assert_close(x, np.array([[0, 0, 1]] * 3))


def test_sqrtm_is_the_power_one_half(route, dtype):
    a = right_half((5, 6, 6), dtype)
    assert lacli.powm(a, power=0.5).power.tobytes() == lacli.sqrtm(a).root.tobytes()


@pytest.mark.parametrize("n", [3, 11])
def test_lanes_that_need_other_numbers_of_steps_give_the_same_bits(cpu_route, dtype, n):
    steps = np.arange(40) % 13 - 8
    a = moderate((40, n, n), dtype)
    near_identity = np.eye(n, dtype=dtype) + ldexp(np.triu(a, 1), steps) + ldexp(a, steps - 12)
    for function, stack, options in [
        (lacli.expm, ldexp(a, steps), {}),
        (lacli.expm, ldexp(positive(a.shape, dtype), steps - 2), HERMITIAN),
        (lacli.logm, near_identity, {}),
        (lacli.logm, hermitian(a.shape, dtype) + np.diag(np.full(n, n, dtype)), HERMITIAN),
        (lacli.powm, near_identity, {"power": -2.3}),
    ]:
        with warnings.catch_warnings(action="ignore"):
            together = function(stack, **options)
            for place in range(13):
                assert_same_bits(function(stack[place], **options), together, place)


@settings(
    max_examples=40,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(
    st.sampled_from(DTYPES),
    st.integers(1, 12),
    st.floats(-3, 3, width=32).filter(lambda p: abs(p) > 0.01),
    st.integers(0, 999),
)
def test_the_functions_undo_each_other(route, dtype, n, p, seed):
    a = right_half((9, n, n), dtype, seed)
    logarithm, power = lacli.logm(a).logarithm, lacli.powm(a, power=p).power
    assert_close(lacli.expm(logarithm).exponential, a)
    assert_close(lacli.expm(logarithm, scale=p).exponential, power)
    assert_close(power @ lacli.powm(a, power=1 - p).power, a)


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (lacli.sqrtm, {"floor": 0}, "`floor` applies to Hermitian matrices; give `assume`"),
        (lacli.expm, {"uplo": "upper"}, "`uplo` applies to Hermitian"),
        (lacli.expm, {"scale": 1j}, "a complex `scale` needs complex data"),
        (lacli.expm, {"scale": np.inf}, "`scale` is a finite number"),
        (lacli.logm, {"assume": "positive"}, "`assume` is one of general, hermitian"),
        (lacli.logm, {"floor": np.nan} | HERMITIAN, "`floor` is a finite real number"),
        (lacli.logm, {"floor": 1e-60} | HERMITIAN, "`floor` is out of the range of float32"),
        (lacli.powm, {"power": None}, "`power` is a finite real number"),
        (lacli.powm, {"power": 1j}, "`power` is a finite real number"),
        (lacli.powm, {"power": 10**400}, "`power` is a finite real number"),
    ],
)
def test_refusals(function, options, message):
    with pytest.raises(InputError, match=message):
        function(general((2, 2), "float32"), **options)
