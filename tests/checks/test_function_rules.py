"""`verify` on the functions of a matrix: right results pass, and planted faults do not."""

import mpmath
import numpy as np
import pytest
from function_results import (
    HARD,
    RIGHT,
    UNDECIDED,
    WRONG,
    believed,
    by_mpmath,
    by_scipy,
    decay_chain,
    jordan,
    judge,
    normal,
    of_eigenvalues,
    rotation,
    spoilt,
    turned,
    with_eigenvalues,
)

from lacli.checks.ratios import THRESHOLD, measure_ratios
from lacli.operations import DTYPES
from lacli.operations.functions import Expm

POWERS = (0.3, -0.5, 2.75, 0, 1, 7, -2)
FUNCTIONS = [("expm", {}), ("expm", {"scale": -0.25}), ("logm", {}), ("sqrtm", {})]
FUNCTIONS += [("powm", {"power": power}) for power in POWERS]
BRANCHED = [("logm", {}), ("sqrtm", {}), ("powm", {"power": 0.3}), ("powm", {"power": -1.25})]
HERMITIAN = {"assume": "hermitian"}


def over(functions):
    return pytest.mark.parametrize(("name", "options"), functions, ids=str)


def scalar(name, power=0.5, scale=1, library=np):
    functions = {"expm": lambda w: library.exp(scale * w), "logm": library.log}
    return functions.get(name, lambda w: w**power)


@over(FUNCTIONS)
@pytest.mark.parametrize("kind", HARD)
def test_scipys_results_pass_and_spoilt_ones_fail(name, options, kind):
    a = HARD[kind]
    x = by_scipy(name, a, **options)
    assert judge(name, [a], x, **options) == RIGHT
    assert judge(name, [a], spoilt(x, 1e-7), **options) == WRONG
    assert judge(name, [a], spoilt(x, 1e200), **options) == WRONG
    assert np.allclose(x, x.T) or judge(name, [a], x.T, **options) == WRONG
    single = a.astype("complex64" if np.iscomplexobj(a) else "float32")
    x = by_scipy(name, single.astype(a.dtype), **options).astype(single.dtype)
    assert judge(name, [single], x, **options) == RIGHT


@over([*BRANCHED[:3], ("powm", {"power": -1}), ("powm", {"power": 1})])
@pytest.mark.parametrize("assume", ["general", "hermitian"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_the_ends_of_the_range(name, options, assume, dtype):
    limits = np.finfo(dtype)
    a = with_eigenvalues(np.array([1, 2, 3], np.promote_types(dtype, float)))
    for size in (8 * float(limits.tiny), float(limits.max) / 3.1):
        stored = (a * size).astype(dtype)
        x = by_mpmath(scalar(name, **options, library=mpmath), stored)
        assert judge(name, [stored], x, assume=assume, **options) == RIGHT
        assert judge(name, [stored], spoilt(x), assume=assume, **options) != RIGHT
        assert not believed(name, [stored], -100, assume=assume, **options) or abs(x).max() > 1e37


@pytest.mark.parametrize(
    "a",
    [
        decay_chain(1e9, 1e-3, 5.0, 0.0),
        decay_chain(1e18, 2.0, 0.0),
        np.array([[1, 1e200], [0, -1]]),
        normal((3, 3)) * 1e-300,
        turned(np.diag([709.5, 700, -1e3])),
        turned(np.diag([-700, -730, -1e3])),
        turned(np.diag([-1e300, -2e300])),
        turned([[1, 1e3], [0, -1]]),
        1e6j * with_eigenvalues([1, 2, 3]),
    ],
)
def test_hard_exponentials(a):
    x = by_mpmath(mpmath.exp, a)
    assert judge("expm", [a], x) == RIGHT
    assert judge("expm", [a], x / 2 + 1e-300) != RIGHT or abs(a).max() < 1e-100


@over(BRANCHED)
@pytest.mark.parametrize("a", [rotation(np.pi - 1e-9), turned([[1, 1e3], [0, 2]])])
def test_an_ill_conditioned_function_is_allowed_its_error(name, options, a):
    f = scalar(name, **options, library=mpmath)
    assert judge(name, [a], by_mpmath(f, a), **options) == RIGHT
    assert judge(
        name, [a], by_mpmath(f, a + 2e-16 * abs(a).max() * normal(a.shape)), **options
    ) == (RIGHT)
    assert judge(name, [a], spoilt(by_mpmath(f, a), 1e-2), **options) == WRONG


def test_where_rounding_decides_the_result_it_is_undecided():
    spin, singular = np.array([[0, 1e17], [-1e17, 0]]), with_eigenvalues([1e-17, 1, 2])
    assert judge("expm", [spin], np.eye(2)) == UNDECIDED
    assert judge("expm", [spin + 0j], np.eye(2) + 0j, scale=1j, **HERMITIAN) != RIGHT
    x = turned(np.diag(np.log([3e-18, 1, 2])))
    assert judge("logm", [singular], x) == judge("logm", [singular], x, **HERMITIAN) == UNDECIDED
    assert judge("logm", [singular], x + np.eye(3)) == WRONG
    assert judge("logm", [np.diag([1, 1e-30])], np.diag([0, -50.0])) == UNDECIDED
    assert judge("powm", [rotation(1)], np.eye(3), power=1e18) == UNDECIDED


@over(BRANCHED)
@pytest.mark.parametrize("w", [[1 + 1j, 2, -3 + 0.01j], [1 + 1j, 2, 1e-3 + 0j], [0.5, 2, 3 + 0j]])
@pytest.mark.parametrize("turns", [1, -1])
def test_another_branch_fails(name, options, w, turns):
    v = normal((3, 3), "complex128")
    a = v * w @ np.linalg.inv(v)
    for verdict, logs in (
        (RIGHT, np.log(w)),
        (WRONG, np.log(w) + np.eye(3)[2] * turns * 2j * np.pi),
    ):
        values = logs if name == "logm" else np.exp(options.get("power", 0.5) * logs)
        assert judge(name, [a], v * values @ np.linalg.inv(v), **options) == verdict


@over(BRANCHED)
def test_the_negative_axis_has_the_argument_plus_pi(name, options):
    a = with_eigenvalues([-4, 1, 9]) + 0j
    x = of_eigenvalues(lambda w: scalar(name, **options)(w + 0j), a)
    assert judge(name, [a], x, True, **options) == RIGHT
    assert judge(name, [a], x, True, **options, **HERMITIAN) == RIGHT
    assert judge(name, [a.real], x, **options) == RIGHT
    assert judge(name, [a], spoilt(x), **options) == WRONG
    assert judge(name, [a], x.conj(), **options) == UNDECIDED
    assert judge(name, [a], x.conj(), True, **options) == WRONG
    for assume in ("general", "hermitian"):
        assert judge(name, [a.real], x.real, assume=assume, **options) == WRONG


def test_a_matrix_without_the_function_cannot_have_succeeded():
    half_turn = np.array([[0, -np.pi], [np.pi, 0]])
    assert judge("logm", [-np.eye(2)], half_turn) == WRONG
    assert judge("sqrtm", [-np.eye(2)], half_turn / np.pi) == WRONG
    assert judge("sqrtm", [jordan(2, 0)], [[1e-9, 5e8], [0, 1e-9]]) == WRONG
    for assume in ("general", "hermitian"):
        for a in (np.diag([1.0, 0]), np.zeros((2, 2))):
            assert judge("logm", [a], np.diag([0, -800.0]), assume=assume) == WRONG
            for power in (-1, -0.5):
                assert judge("powm", [a], np.diag([1, 1e20]), power=power, assume=assume) == WRONG


@pytest.mark.parametrize("assume", ["general", "hermitian"])
@pytest.mark.parametrize("power", [0.5, 0.75, 2.5, 3])
def test_positive_powers_of_singular_matrices(assume, power):
    a, x = with_eigenvalues([0, 0, 1, 4]), with_eigenvalues([0, 0, 1, 4**power])
    options = {"power": power, "assume": assume}
    assert judge("powm", [a], x, **options) == RIGHT
    assert judge("powm", [a], spoilt(x, 1e-8), **options) == WRONG
    assert judge("powm", [a], with_eigenvalues([0, 0, -1, 4**power]), **options) == WRONG
    assert judge("powm", [0 * a], 0 * x, **options) == RIGHT
    assert judge("powm", [0 * a], 1e-9 * x, **options) == WRONG


@pytest.mark.parametrize("power", [1 / 12, 0.5, 0.7])
def test_an_exact_zero_stays_zero(power):
    a = np.diag([1.0, 0])
    assert judge("powm", [a], a, True, power=power) == (UNDECIDED if power < 0.5 else RIGHT)


def test_scipys_exponentials_of_a_stack_pass():
    for a in normal((100, 2, 2)) + 2 * np.eye(2):
        assert judge("expm", [a], by_scipy("expm", a)) == RIGHT


def test_a_power_that_underflows_may_be_swamped_by_rounding():
    for seed in range(20):
        a = turned(jordan(3, 0.02), seed).astype("float32")
        assert judge("powm", [a], np.linalg.matrix_power(a, 30), True, power=30) != WRONG
        assert judge("powm", [a], a, True, power=30) != RIGHT


def test_entries_that_the_reference_would_flush_leave_it_undecided():
    a = np.array([[[0, 1e200], [1e-200, 0]]])
    for x in np.eye(2) + np.triu(a), np.cosh(1) * np.eye(2) + np.sinh(1) * a:
        findings = measure_ratios(Expm(), [a], {"exponential": x})
        assert findings.undecided.all() and findings.worst < THRESHOLD


def test_large_powers_and_powers_that_vanish():
    steps = np.array([[0.9, 0.1], [0.5, 0.5]])
    limit = np.array([[5, 1], [5, 1]]) / 6
    for power in (10**6, 1000.5):
        assert judge("powm", [steps], limit, power=power) == RIGHT
        assert judge("powm", [steps], spoilt(limit, 1e-6), power=power) == WRONG
    assert judge("powm", [steps / 2], 0 * limit, power=1e300) != WRONG
    assert judge("powm", [jordan(3, 0)], np.zeros((3, 3)), power=3) == RIGHT
    assert judge("powm", [jordan(3, 0)], np.eye(3), power=3) == WRONG


@over([*FUNCTIONS, ("expm", {"scale": -2j})])
@pytest.mark.parametrize("dtype", DTYPES)
def test_hermitian_matrices_are_read_from_one_triangle(name, options, dtype):
    if np.iscomplexobj(options.get("scale")) and "complex" not in dtype:
        return
    a = with_eigenvalues(np.array([0.5, 1, 1, 2], dtype)).astype(dtype)
    x = of_eigenvalues(scalar(name, **options), a)
    options = options | HERMITIAN
    upper = np.triu(a) + np.tril(np.full_like(a, 7), -1)
    assert judge(name, [upper], x, uplo="upper", **options) == RIGHT
    assert judge(name, [upper], x, **options) == WRONG or options.get("power") == 0
    assert judge(name, [a], spoilt(x), **options) == WRONG
    x[0, 1] = x[1, 0].conj() + np.finfo(dtype).eps * abs(x).max()
    is_real = not np.iscomplexobj(options.get("scale"))
    assert judge(name, [a], x, True, **options) == WRONG or not is_real


@over([*BRANCHED, ("powm", {"power": 1})])
@pytest.mark.parametrize("floor", [1e-6, 3, 1e200])
def test_the_floor_comes_first(name, options, floor):
    a = with_eigenvalues([-2, 0, 1, 5])
    x = of_eigenvalues(lambda w: scalar(name, **options)(np.maximum(w, floor)), a)
    options = options | HERMITIAN
    assert judge(name, [a], x, floor=floor, **options) == RIGHT
    assert judge(name, [a], x, floor=floor * 1.1, **options) == WRONG
    assert not any(believed(name, [a], info, floor=floor, **options) for info in (2, 3, -100))


@over(FUNCTIONS)
@pytest.mark.parametrize("assume", ["general", "hermitian"])
def test_info_codes_are_held_against_the_eigenvalues(name, options, assume):
    def codes(w, dtype=float):
        a = with_eigenvalues(w).astype(dtype)
        return [i for i in (1, 2, 3, 4) if believed(name, [a], i, assume=assume, **options)]

    power = {"expm": 1, "logm": -0.5, "sqrtm": 0.5}.get(name, options.get("power"))
    iterates = [1] * bool(assume == "hermitian" or power % 1)
    assert codes([1e-9, 1, 2]) == codes([-1, 1, 2], complex) == iterates
    assert codes([-1e-9, 1, 2]) == iterates + [2] * bool(power % 1)
    assert codes([0, 1, 2], complex) == iterates + [3] * (power < 0)
    empty = np.zeros((0, 0))
    assert judge(name, [empty], empty, True, assume=assume, **options) == RIGHT
    assert not any(believed(name, [empty], i, assume=assume, **options) for i in (-100, 1, 2, 3))


def test_claims_about_defective_matrices_are_believed():
    assert believed("sqrtm", [turned(jordan(4, 0))], 3)
    assert believed("logm", [turned(jordan(4, 0))], 3)
    assert believed("logm", [turned(jordan(4, -1))], 2)
    assert not believed("logm", [rotation(np.pi - 1e-9)], 2)
    assert not believed("sqrtm", [np.zeros((2, 2))], 3)


@pytest.mark.parametrize("assume", ["general", "hermitian"])
def test_overflow(assume):
    a = with_eigenvalues([0.5, 1, 2])
    for name, true, false in [
        ("expm", {"scale": 360}, {"scale": 345}),
        ("expm", {"scale": 1e300}, {"scale": -1e300}),
        ("powm", {"power": 1030}, {"power": 1010}),
        ("powm", {"power": -1030.5}, {"power": -1010.5}),
    ]:
        assert believed(name, [a], -100, assume=assume, **true)
        assert not believed(name, [a], -100, assume=assume, **false)
        assert judge(name, [a], np.full((3, 3), 1e308), assume=assume, **true) != RIGHT
