"""What is planned for a GPU gives the results of the CPU. tests/cuda tests the kernels."""

import random
import warnings

import numpy as np
import pytest
from formula_generator import RULES, random_case
from kernel_cases import general, positive
from simulated_gpu import TINY, simulated_gpu

import lacli
from lacli.arrays import Item
from lacli.backends import cuda
from lacli.backends.cuda_arrays import CudaArray
from lacli.errors import HostStepWarning
from lacli.formulas import Formula
from lacli.formulas.fusion import Fusion
from lacli.formulas.stages import Plan


def uploaded(x):
    array = CudaArray.empty(0, x.shape, x.dtype)
    array.write(0, x)
    return array


def evaluated(text, inputs, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        arrays = vars(lacli.evaluate(text, inputs, **options))
    said = [str(x.message) for x in caught if x.category is not HostStepWarning]
    return {name: np.asarray(x) for name, x in arrays.items()}, said


def assert_as_on_cpu(text, inputs, resident=True):
    given = {
        n: uploaded(x) if resident and isinstance(x, np.ndarray) else x for n, x in inputs.items()
    }
    found, said = evaluated(text, given, device="cuda")
    expected, to_say = evaluated(text, inputs, device="cpu")
    assert (list(found), said) == (list(expected), to_say), text
    for name, array in expected.items():
        assert (found[name].shape, found[name].dtype) == (array.shape, array.dtype), (name, text)
        allowed = np.finfo(array.dtype).eps ** 0.5 if array.dtype.kind in "fc" else 0
        np.testing.assert_allclose(found[name], array, allowed, allowed, err_msg=f"{name}\n{text}")
    return found


def check_random_formula(seed, rule=None):
    """With a few bad items, in blocks of any size, and from either side."""
    dice = random.Random(seed)
    case = random_case(dice, np.float64, dice.choice([0, 0.4, 1]), rule)
    for name in case.ranks:
        if dice.random() < 0.15:
            x = case.inputs[name]
            x.flat[dice.randrange(x.size)] = np.nan
    with (
        simulated_gpu(dice.choice([TINY, TINY, None]), stepwise=dice.random() < 0.5),
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(cuda, "MOST_AT_ONCE", dice.choice([cuda.MOST_AT_ONCE, 11]))
        assert_as_on_cpu(case.text, case.inputs, resident=dice.random() < 0.7)


@pytest.mark.parametrize("rule", RULES)
def test_each_part_of_the_language(rule):
    for seed in range(6):
        check_random_formula(f"{rule} {seed}", rule)


def test_random_formulas():
    for seed in range(60):
        check_random_formula(seed)


@pytest.mark.parametrize("resident", [False, True])
@pytest.mark.parametrize("at_once", [1 << 24, 37])
def test_every_level_with_failures_and_warnings(monkeypatch, at_once, resident):
    monkeypatch.setattr(cuda, "MOST_AT_ONCE", at_once)
    text = """
        e: scalar
        v = inv(W)[:, :2]; _c = cholesky(A)
        L = cholesky(A + exp(e) * eye(3))[:2]; x = solve(_c, L.T)
        p = lu(A).permutation; small = norm(L) < 3; d = det(0 * A)
        rows = batch_sum(L @ v, axis=0); columns = batch_max(L, axis=1); mean_ = batch_mean(x)
    """
    a = positive((23, 1, 3, 3), "float64")
    a[4], a[20, 0, 2, 0], a[9, 0, 0, 2] = -a[4], np.nan, 7
    inputs = {"A": a, "e": np.linspace(0, 0.1, 5), "W": positive((3, 3), "float64", 1)}
    with simulated_gpu(stepwise=True):
        found = assert_as_on_cpu(text, inputs, resident)
    assert (found["info"][4, 0], found["info"][20, 4]) == (1, -4)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("n", [23, 47, 130])
def test_large_items_at_the_real_limits(dtype, n):
    text = """
        _b = where(A.real > 0, 2 * A, -A.T) + 1
        x = (_b @ W.real)[::-1] - diag(sum(_b, axis=0)); y = norm(x); t = trace(_b)
        z = block([[tril(A), W], [zeros(A.shape), _b.H]]); q = prod(1 + A / 100)
    """
    inputs = {"A": general((2, 2, n, n), dtype), "W": general((2, n, n), dtype, 1)}
    with simulated_gpu():
        assert_as_on_cpu(text, inputs)


@pytest.mark.parametrize("length", [64, 70, 2048])
def test_a_long_product_takes_neighbours_together(length):
    x = np.tile(np.float32([1 / 32, 32]), (3, length // 2))
    with simulated_gpu():
        assert lacli.evaluate("x: vector; p = prod(x)", {"x": x}).p.tolist() == [1, 1, 1]


@pytest.mark.parametrize("step", ["sum(_d[::46000], axis=0)", "_d[:2, :2] @ _d[::46000, :2]"])
def test_the_largest_complex_values_stay_within_32_bits(step):
    items = {"v": Item((46340,), np.dtype(np.complex64))}
    bound = Formula.of(f"v: vector; _d = diag(v); x = {step}", items, {}).bind([items["v"]], None)
    (stage,) = Plan(bound).items.stages
    runs = Fusion(stage, 4, large_products=(), factored=()).steps
    steps = [step for run in runs for step in run.instructions]
    assert sum(step.entries for step in steps if step.function == "zero r") == 2 * 46340**2
    assert max(step.entries for step in steps) < 2**31
    assert max(abs(view.term_stride) for step in steps for view in step.views) < 2**31


@pytest.mark.parametrize("at_once", [1 << 24, 5])
def test_large_products_of_broadcast_items_share_their_room(monkeypatch, at_once):
    monkeypatch.setattr(cuda, "MOST_AT_ONCE", at_once)
    text = "x = B\nfor _ in range(3):\n    x = (W @ W.T) @ x @ W"
    with simulated_gpu(stepwise=True):
        assert_as_on_cpu(text, {"W": general((3, 2, 2), "d"), "B": general((4, 3, 2, 2), "D")})


def test_a_second_attempt():
    a = general((40, 2, 2), "float64")
    a[17] = [[0, 2.0**760], [2.0**-760, 0]]
    with simulated_gpu(), pytest.warns(HostStepWarning, match="1 item needed a second attempt"):
        t = lacli.evaluate("t = trace(expm(A) @ B)", {"A": uploaded(a), "B": np.eye(2)}).t
    np.testing.assert_allclose(np.asarray(t)[17], 2 * np.cosh(1))


def test_no_items():
    with simulated_gpu():
        assert_as_on_cpu("x = inv(A); s = batch_sum(x)", {"A": np.ones((0, 2, 2))})
