"""A command in a formula gives the bits that it gives alone, on every route."""

import numpy as np
import pytest
from formula_routes import along
from kernel_cases import CASES, DTYPES, all_arrays, general, inputs_for, positive, run
from kernel_routes import ROUTES

import lacli
from lacli.backends.reuse import SavedFactors


@pytest.fixture(params=[*ROUTES, "threaded"])
def route(request):
    with along(request.param):
        yield request.param


def formula_for(name, inputs, operand="{}", array="_r.{}"):
    case, names = CASES[name], list("ABC"[: len(inputs)])
    arguments = [operand.format(x) for x in names]
    options = {key: repr(value) for key, value in case.options.items()}
    if options.get("metric"):
        options["metric"] = arguments.pop()
    arguments += [f"{key}={value}" for key, value in options.items()]
    lines = [f"{x}: vector" for x, stack in zip(names, inputs, strict=True) if stack.ndim == 2]
    lines.append(f"_r = {case.operation.replace('-', '_')}({', '.join(arguments)})")
    lines += [f"{key} = {array.format(key)}" for key in all_arrays(name, inputs[0].shape)]
    return "\n".join(lines), dict(zip(names, inputs, strict=True))


def assert_same(result, expected, exactly=True):
    for key, array in vars(expected).items():
        own = getattr(result, key)
        assert (own.shape, own.dtype) == (array.shape, array.dtype), key
        if exactly or array.dtype.kind == "i":
            np.testing.assert_array_equal(own, array, err_msg=key)
        else:
            np.testing.assert_allclose(own, array, atol=np.finfo(array.dtype).eps ** 0.5)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_command_alone_and_between_other_steps(route, dtype):
    for name in CASES:
        inputs = inputs_for(name, (37, 4, 4), dtype)
        expected = run(name, *inputs, only="all")
        assert_same(lacli.evaluate(*formula_for(name, inputs)), expected)
        # Here the frame takes its inputs from the tile, and leaves its arrays there. Threaded
        # LAPACK works in place, and may round differently at another alignment.
        text, named = formula_for(name, inputs, "-(-{})", "where(True, _r.{0}, _r.{0})")
        assert_same(lacli.evaluate(text, named), expected, exactly=route != "threaded")


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_operator_gives_the_bits_of_matmul(route, dtype):
    a, b = general((21, 5, 3), dtype), general((21, 3, 4), dtype, 1)
    expected = lacli.matmul(a, b).product
    for text in "c = A @ B", "c = -(-A) @ B":
        np.testing.assert_array_equal(lacli.evaluate(text, {"A": a, "B": b}).c, expected)


@pytest.mark.parametrize("name", ["solve", "lstsq"])
@pytest.mark.parametrize("batch", [(), (3, 1)])
def test_a_broadcast_matrix_is_factored_once_and_gives_the_same_bits(route, name, batch):
    a, b = general((*batch, 5, 5), "float64"), general((3, 19, 5, 2), "float64", 1)
    expected = getattr(lacli, name)(2 * a.mT, b).x
    result = lacli.evaluate(f"x = {name}(2 * A.T, B).x", {"A": a, "B": b})
    np.testing.assert_array_equal(result.x, expected)


def test_an_item_that_needs_a_second_attempt_takes_the_whole_formula_alone(route):
    a = general((40, 2, 2), "float64")
    a[17] = [[0, 2.0**760], [2.0**-760, 0]]
    result = lacli.evaluate("x = expm(A); t = trace(x) + s", {"A": a, "s": 1})
    np.testing.assert_array_equal(result.x, lacli.expm(a).exponential)
    np.testing.assert_allclose(result.t[17], 2 * np.cosh(1) + 1)
    assert not result.info.any()


def test_options_that_only_lapack_has_and_real_beside_complex():
    a, z = general((9, 4, 3), "float64"), general((9, 3, 3), "complex128")
    text = "_q, _r, p = qr(A, pivoting=True); x = solve(_r, Z); y = Z @ _r; v = _r @ Z"
    result, alone = lacli.evaluate(text, {"A": a, "Z": z}), lacli.qr(a, pivoting=True)
    np.testing.assert_array_equal(result.p, alone.permutation)
    np.testing.assert_allclose(alone.r @ result.x, z, atol=1e-12)
    np.testing.assert_allclose([result.y, result.v], [z @ alone.r, alone.r @ z], atol=1e-13)


@pytest.mark.parametrize("count", [1, 5])
@pytest.mark.parametrize("way", ["default", "cuda"])
def test_large_matrices_go_through_the_fast_products(count, way):
    n = 260
    p, h = positive((count, n, n), "float64"), general((count, 40, n), "float64")
    text = (
        "_HP = H @ P; K = solve(_HP @ H.T + eye(40), _HP).T; u = P - K @ _HP; s = sum(exp(-u * u))"
    )
    with along(way):
        result = lacli.evaluate(text, {"P": p, "H": h})
    gain = np.linalg.solve(h @ p @ h.mT + np.eye(40), h @ p).mT
    updated = p - gain @ h @ p
    np.testing.assert_allclose(result.K, gain, atol=1e-11)
    np.testing.assert_allclose(result.u, updated, atol=1e-11 * np.abs(p).max())
    np.testing.assert_allclose(result.s, np.exp(-(result.u**2)).sum((1, 2)), rtol=1e-14)


def test_a_complex_option_makes_the_operand_complex():
    h = positive((4, 3, 3), "float64")
    result = lacli.evaluate('u = expm(H, scale=-1j, assume="hermitian")', {"H": h})
    expected = lacli.expm(h + 0j, scale=-1j, assume="hermitian").exponential
    np.testing.assert_array_equal(result.u, expected)


@pytest.mark.parametrize("route", ["default", "lapack", "cuda-batch"])
def test_the_turns_of_a_loop_share_the_factors_of_a_broadcast_matrix(monkeypatch, route):
    text = "x = B\nfor _ in range(5):\n    x = solve(A, solve(C, x))"
    a, c = positive((2, 20, 20), "float64")
    x = b = general((7, 20, 2), "float64")
    for _ in range(5):
        x = np.linalg.solve(a, np.linalg.solve(c, x))
    saved, of = set(), SavedFactors.of
    monkeypatch.setattr(SavedFactors, "of", lambda own, *rest: saved.add(own) or of(own, *rest))
    with along(route):
        found = lacli.evaluate(text, {"A": a, "B": b, "C": c}).x
    np.testing.assert_allclose(found, x, 0, 1e-12 * np.abs(x).max())
    assert len(saved) == 2


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [2, 3, 4])
def test_an_extreme_item_leaves_the_other_values_of_its_tile_alone(route, n, dtype):
    """A shortcut stops at such an item, and the frame goes on from there."""
    text = "_a = A + A; _b = B + B; x = lu(_a).lu + _a + _b"
    a, b = general((512, n, n), dtype), general((512, n, n), dtype, 1)
    expected = lacli.evaluate(text, {"A": a, "B": b}).x
    for place in range(0, 512, 4):
        faint = a.copy()
        faint[place] *= np.finfo(dtype).tiny ** 0.75
        x = lacli.evaluate(text, {"A": faint, "B": b}).x
        np.testing.assert_array_equal(np.delete(x, place, 0), np.delete(expected, place, 0))
