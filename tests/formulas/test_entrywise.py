"""The elementary functions, against NumPy in a higher precision."""

from functools import cache

import numpy as np
import pytest
from formula_routes import ROUTES, along

import lacli

#: The largest error of a real function, in units in the last place.
REAL_ULPS = 3
#: That of a complex one, in eps of the modulus of the result.
COMPLEX_EPS = 4
COUNT = 4000

OF_ONE = ["abs", "sqrt", "exp", "log", "log2", "log10", "sin", "cos", "tan", "arccos", "sign"]
MEANINGS = {
    **{f"{name}(x)": getattr(np, name) for name in [*OF_ONE, "angle", "conj"]},
    "x / y": np.divide,
    "x ** y": np.power,
}
REAL_MEANINGS = MEANINGS | {
    f"{name}(x, y)": getattr(np, name) for name in ("arctan2", "minimum", "maximum")
}

# Writing a number that is not finite fails the item, and a store drops the sign of a zero.
LOOKING = """
_p = [_f.real, _f.imag]
finite = where(abs(_p) < inf, _p, 0); is_nan = _p != _p; is_inf = abs(_p) == inf
is_negative = (_p < 0) | (1 / _p < 0)
"""


@pytest.fixture(params=ROUTES)
def route(request):
    with along(request.param):
        yield


@pytest.fixture(params=[np.float32, np.float64])
def real(request):
    if np.finfo(wider(request.param)).eps >= np.finfo(request.param).eps:
        pytest.skip("this machine has no higher precision")
    return request.param


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield


def wider(dtype):
    return {"f": "d", "d": "g", "F": "D", "D": "G"}[np.dtype(dtype).char]


def joined(real_part, imaginary_part):
    z = np.empty(len(real_part), real_part.dtype.char.upper())
    z.real, z.imag = real_part, imaginary_part
    return z


def computed(call, *arguments):
    inputs = dict(zip("xy", arguments, strict=False))
    declarations = "".join(f"{name}: scalar; " for name in inputs)
    found = lacli.evaluate(f"{declarations}_f = {call}{LOOKING}", inputs)
    assert not found.info.any()
    parts = np.where(found.is_nan, np.nan, np.where(found.is_inf, np.inf, found.finite))
    parts = np.where(found.is_negative, -abs(parts), parts)
    assert parts.dtype == arguments[0].real.dtype
    return joined(*parts.T) if arguments[0].dtype.kind == "c" else parts[:, 0]


def exact(function, *arguments):
    return function(*(x.astype(wider(x.dtype)) for x in arguments))


def require(holds, *columns):
    assert holds.all(), [tuple(x[k] for x in columns) for k in np.flatnonzero(~holds)[:5]]


def special_numbers(real):
    limits = np.finfo(real)
    sizes = [0, limits.smallest_subnormal, limits.tiny, 0.5, 1, 2, 3, limits.max, np.inf]
    return np.array([*sizes, *(-float(x) for x in sizes), np.nan], real)


def all_pairs(first, second):
    return [x.ravel() for x in np.meshgrid(first, second)]


@cache
def finite_numbers(real, seed):
    """Every binade, and the places where a function vanishes, overflows or changes its method."""
    random, limits = np.random.default_rng(seed), np.finfo(real)

    def binades(low, high):
        return 2.0 ** random.uniform(low, high, COUNT)

    def signed(x):
        return x * random.choice([-1, 1], COUNT)

    groups = [
        binades(limits.minexp - limits.nmant, limits.maxexp - 1e-3),
        binades(-10, 10),
        random.uniform(0, 1, COUNT),
        1 + signed(binades(-limits.nmant - 1, -1)),
        random.uniform(0, 1.2 * np.log(limits.max), COUNT),
        np.round(binades(0, 40)) * (np.pi / 2),
        np.round(binades(0, 7)),
    ]
    return random.permutation(np.concatenate([signed(x) for x in groups])).astype(real)


def real_arguments(call, real):
    x, special = finite_numbers(real, 0), special_numbers(real)
    if "y" not in call:
        return [np.concatenate([x, special])]
    y = finite_numbers(real, 1)
    # Powers that stay in range, which few of two independent numbers do.
    reaching = (y % np.log(np.finfo(real).max) * np.sign(y) / np.log(abs(x))).astype(real)
    first, second = all_pairs(special, special)
    return [np.concatenate([x, abs(x), first]), np.concatenate([y, reaching, second])]


def complex_numbers(real, seed):
    x, y = finite_numbers(real, seed), finite_numbers(real, seed + 1)
    turn = np.exp(1j * y[:COUNT].astype(float))
    z = np.concatenate([joined(x, y)[: 3 * COUNT], turn, turn * x[:COUNT]])
    return z.astype(np.dtype(real).char.upper())


def check_complex(call, arguments, amplification=1):
    """Wherever the true result is in range, even if NumPy would overflow on the way to it."""
    limits = np.finfo(arguments[0].dtype)
    found, true = computed(call, *arguments), exact(MEANINGS[call], *arguments)
    allowed = COMPLEX_EPS * (limits.eps * amplification * abs(true) + limits.smallest_subnormal)
    largest = np.maximum(abs(true.real), abs(true.imag))
    in_range, beyond = largest + allowed < limits.max, largest - allowed > limits.max
    require(~in_range | (abs(found - true) <= allowed), *arguments, found, true)
    require(~beyond | ~np.isfinite(found), *arguments, found, true)


@pytest.mark.parametrize("call", REAL_MEANINGS)
def test_a_real_function_is_right_to_a_few_ulp_and_has_the_special_values(call, real, route):
    arguments = real_arguments(call, real)
    found, true = computed(call, *arguments), exact(REAL_MEANINGS[call], *arguments)
    rounded = true.astype(real)
    ulp = np.spacing(np.minimum(abs(rounded), np.nextafter(np.finfo(real).max, 0)))
    same = (found == rounded) | (np.isnan(found) & np.isnan(rounded))
    require(same | (abs(found - true) <= REAL_ULPS * ulp), *arguments, found, true)
    # Of two zeros, NumPy's minimum and maximum take either.
    if "imum" not in call:
        require((true != 0) | (np.signbit(found) == np.signbit(true)), *arguments, found, true)


@pytest.mark.parametrize("call", [call for call in MEANINGS if "y" not in call] + ["x / y"])
def test_a_complex_function_is_right_to_a_few_eps(call, real, route):
    check_complex(call, [complex_numbers(real, seed) for seed in (0, 2)[: 1 + ("y" in call)]])


def test_a_complex_power_is_as_right_as_its_conditioning_allows(real, route):
    x, y = complex_numbers(real, 0), complex_numbers(real, 2)
    y = y / abs(y) * finite_numbers(real, 4)[: len(y)].clip(-120, 120)
    y[::3] = np.round(y.real[::3])
    x, y = x[np.isfinite(y)], y[np.isfinite(y)]
    # The relative condition numbers for x and for y.
    check_complex("x ** y", [x, y], 1 + abs(y) + abs(y * exact(np.log, x)))


@pytest.mark.parametrize("name", ["sqrt", "log", "log2", "log10", "arccos", "angle"])
def test_the_sign_of_a_zero_picks_the_side_of_a_branch_cut(name, real, route):
    x = finite_numbers(real, 0)[:500]
    check_complex(f"{name}(x)", [joined(*all_pairs(x, np.array([0.0, -0.0], real)))])


def test_a_power_has_the_branch_cut_of_the_logarithm(real, route):
    x = joined(*all_pairs(np.array([-8, -1, -0.3], real), np.array([0.0, -0.0], real)))
    check_complex("x ** y", all_pairs(x, np.array([0.5, 1 / 3, -0.25, 0.5j], x.dtype)), 3)


@pytest.mark.parametrize("call", [call for call in MEANINGS if "y" not in call])
def test_a_complex_function_of_special_values_is_finite_where_numpys_is(call, real, route):
    z = joined(*all_pairs(special_numbers(real), special_numbers(real)))
    check_complex(call, [z])
    found, true = computed(call, z), exact(MEANINGS[call], z).astype(z.dtype)
    require(np.isfinite(found) == np.isfinite(true), z, found, true)


def test_complex_division_is_finite_at_the_ends_of_the_range(real, route):
    limits = np.finfo(real)
    ends = np.array([limits.max, limits.tiny, limits.smallest_subnormal], real)
    assert computed("x / y", joined(ends, ends), joined(ends, -ends)).tolist() == [1j] * 3


def test_a_complex_zero_divides_nothing_and_has_only_some_powers(real, route):
    zero = np.zeros(5, np.dtype(real).char.upper())
    others = np.array([0, 2, 0.5 + 1j, -1, 1j], zero.dtype)
    assert not np.isfinite(computed("x / y", others, zero)).any()
    powers = computed("x ** y", zero, others)
    assert powers[:3].tolist() == [1, 0, 0] and np.isnan(powers[3:]).all()


@pytest.mark.parametrize("power", [0, 1, 2, 3, 4, 5, -1, -2, 0.5, 2.5])
def test_a_power_that_stands_in_the_text_has_numpys_special_values(power, real, route):
    [x] = real_arguments("x", real)
    found, true = computed(f"x ** {power}", x), exact(lambda x: x**power, x)
    rounded = true.astype(real)
    same = (found == rounded) | (np.isnan(found) & np.isnan(rounded))
    require(same | (abs(found - true) <= REAL_ULPS * np.spacing(abs(rounded))), x, found, true)


@pytest.mark.parametrize("expression", ["x * z", "z * x", "z / x"])
def test_a_real_operand_leaves_numpys_side_of_a_branch_cut(expression):
    z = np.array([complex(a, b) for a in (1, -1) for b in (0.0, -0.0)])
    inputs = {"x": np.array([[4.0], [-4.0]]), "z": z}
    result = lacli.evaluate(f"x: scalar; z: scalar; y = sqrt({expression})", inputs)
    np.testing.assert_array_equal(result.y, np.sqrt(eval(expression, inputs)))
