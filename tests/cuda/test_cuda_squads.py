"""What is particular to squads and to the kernels that they share with the batch route."""

import warnings

import numpy as np
import pytest
from gpu_limits import on_a_small_card, route_of
from hard_cases import mixed_company
from hypothesis import given, settings
from hypothesis import strategies as st
from kernel_cases import (
    CASES,
    DTYPES,
    RECTANGULAR,
    assert_same_bits,
    checked,
    general,
    inputs_for,
    lopsided_on_purpose,
    operation_of,
    run,
    singular_on_purpose,
)
from kernel_routes import take_route

import lacli
from lacli.backends.cuda_arrays import CudaArray
from lacli.errors import HostStepWarning

pytestmark = [
    singular_on_purpose,
    lopsided_on_purpose,
    pytest.mark.filterwarnings("ignore::lacli.errors.HostStepWarning"),
]
IN_SQUADS = [name for name in CASES if operation_of(name).tuning.squad]
each_name, each_dtype = (
    pytest.mark.parametrize("name", IN_SQUADS),
    pytest.mark.parametrize("dtype", DTYPES),
)


@pytest.fixture(autouse=True, scope="module")
def gpu():
    with pytest.MonkeyPatch.context() as monkeypatch:
        take_route("cuda-squads", monkeypatch)
        yield


def resident(array):
    held = CudaArray.empty(0, array.shape, array.dtype)
    held.write(0, array)
    return held


def on_host(result):
    return type(result)(**{key: np.asarray(array) for key, array in vars(result).items()})


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.sampled_from(IN_SQUADS),
    st.sampled_from(DTYPES),
    st.integers(1, 70),
    st.integers(1, 70),
    st.integers(1, 9),
)
def test_any_shape_and_count(name, dtype, m, n, count):
    shape = (count, m, n if name in RECTANGULAR else m)
    checked(name, *inputs_for(name, shape, dtype), only="all")


@each_name
@each_dtype
@pytest.mark.parametrize("n", [5, 11, 19])
def test_the_squads_of_a_warp_do_not_change_each_other(name, dtype, n):
    inputs = [stack[:35] for stack in mixed_company(name, (n, n), dtype)]
    together, shuffled = run(name, *inputs, only="all"), np.random.default_rng(0).permutation(35)
    for part in shuffled, 0, 10, 31:
        assert_same_bits(run(name, *(x[part] for x in inputs), only="all"), together, part)


@each_name
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_the_largest_squad_fits_in_99_kb_whatever_its_matrix(name, dtype):
    n = next(n for n in range(256, 0, -1) if route_of(name, (n, n), dtype) == "squads")
    a, *others = inputs_for(name, (3, n, n), dtype)
    a[1] = 1
    # A tall least-squares problem of low rank takes the most.
    for matrices in [a, a[:, :, 1:]] if name in ("lstsq", "pinv") else [a]:
        matrices[2, :, -1] = matrices[2, :, 0]
        given = [matrices, general((3, n, n), dtype)] if name == "lstsq" else [matrices, *others]
        expected = run(name, *given)
        with on_a_small_card():
            assert_same_bits(run(name, *given), expected)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(("dtype", "n"), [("float64", 130), ("complex128", 70)])
def test_the_batch_route_fits_in_99_kb(name, dtype, n):
    with on_a_small_card():
        checked(name, *inputs_for(name, (2, n, n), dtype))


@pytest.mark.parametrize("name", ["eigh", "tridiagonal"])
@pytest.mark.parametrize("n", [161, 191, 256])
def test_a_symmetric_matrix_that_stays_in_global_memory(name, n):
    (a,) = inputs_for(name, (3, n, n), "float32")
    with on_a_small_card():
        assert_same_bits(run(name, a[2]), checked(name, a), 2)


@pytest.mark.parametrize(("m", "n", "columns"), [(8, 8, 20), (20, 20, 36), (36, 20, 40)])
def test_kept_factors_do_not_depend_on_the_size_of_the_squad(m, n, columns):
    a, b = general((6, 1, m, n), "float32"), general((6, 3, m, columns), "float32")
    assert_same_bits(run("lstsq", a, b, only="all"), run("lstsq", a.repeat(3, 1), b, only="all"))


@pytest.mark.parametrize("name", ["lstsq", "pinv"])
@pytest.mark.parametrize("shape", [(40, 40), (50, 36), (36, 50)], ids=str)
def test_a_few_matrices_of_low_rank_in_a_batch(name, shape):
    a, *b = inputs_for(name, (7, *shape), "float64")
    a[1], a[5] = 1, a[5, :, :20] @ a[5, :20]
    together = checked(name, a, *b, only="all")
    assert together.rank.tolist() == [min(shape), 1, *[min(shape)] * 3, 20, min(shape)]
    for part in 0, 5:
        assert_same_bits(run(name, a[part], *(x[part] for x in b), only="all"), together, part)


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((33, 33), "float32"),
        ((46, 46), "float32"),
        ((36, 50), "float32"),
        ((40, 24), "float64"),
        ((24, 40), "complex64"),
    ],
    ids=str,
)
def test_least_squares_of_low_rank_in_a_wide_squad(shape, dtype):
    assert route_of("lstsq", shape, dtype) == "squads"
    a, b = inputs_for("lstsq", (5, *shape), dtype)
    a[1], a[2], a[4, 12:] = 1, 0, 0
    together = checked("lstsq", a, b, only="all")
    assert together.rank.tolist() == [min(shape), 1, 0, min(shape), 12]
    for part in 0, 4:
        assert_same_bits(run("lstsq", a[part], b[part], only="all"), together, part)


@each_dtype
@pytest.mark.parametrize("n", [7, 13, 30, 50])
def test_pivots_that_differ_in_their_last_bits(dtype, n):
    """The first of the largest wins, as on the CPU."""
    random = np.random.default_rng(n)
    a = general((40, n, n), dtype)
    steps = random.integers(0, 4, (40, n))
    a[:, :, 0] = (1 + steps * np.finfo(dtype).eps) * random.choice([-1, 1], (40, n))
    assert checked("lu", a).pivots[:, 0].tolist() == steps.argmax(axis=1).tolist()


@each_dtype
@pytest.mark.parametrize("n", [13, 40, 70, 150])
@pytest.mark.parametrize(("of_a", "of_b"), ["nn", "cn", "nt", "tc"])
def test_a_product_straight_from_its_inputs(dtype, n, of_a, of_b):
    """One bad item sends the others through the frame, which has to give them the same bits."""
    a, b = general((3, n, n + 3), dtype), general((n + 3, n - 2), dtype, 1)
    a, b = (x if trans == "n" else x.mT.copy() for x, trans in ((a, of_a), (b, of_b)))
    clean = checked("matmul", a, b, trans_a=of_a, trans_b=of_b)
    for bad, info in (np.nan, -4), (np.inf, -4), (np.finfo(dtype).max, -100):
        a[1, -1], a[1, :, -1] = bad, bad
        spoilt = checked("matmul", a, b, trans_a=of_a, trans_b=of_b, info=[0, info, 0])
        assert spoilt.product[::2].tobytes() == clean.product[::2].tobytes()


def test_infinity_times_zero_is_found():
    a = np.eye(20)
    a[3, 4] = np.inf
    assert lacli.matmul(a, np.zeros((20, 20))).info == -4


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("n", [3, 14, 40])
def test_a_prepared_call_finishes_troubled_matrices(name, n):
    inputs = [
        stack[:20].reshape(4, 5, *stack.shape[1:])
        for stack in mixed_company(name, (n, n), "float64")
    ]
    expected = run(name, *inputs)
    for _ in range(2):
        assert_same_bits(on_host(run(name, *map(resident, inputs))), expected)


def test_a_prepared_call_warns_each_time_and_only_then():
    a = general((3, 14, 14), "float64")
    ordinary, a[1] = resident(a), 0.9 * np.finfo(float).max
    for _ in range(2):
        with pytest.warns(HostStepWarning, match="1 matrix needed a second attempt"):
            lacli.svd(resident(a))
        with warnings.catch_warnings(action="error"):
            lacli.svd(ordinary)


@pytest.mark.parametrize("n", [3, 18, 70])
def test_singular_matrices_on_the_gpu_are_counted_and_named_as_on_the_host(n):
    a = general((30, 20, n, n), "float32") + np.eye(n, dtype="float32") * (n + 9)
    for place in ((29, 19), (14, 3), (14, 4)):
        a[place][0] = a[place][1] * 0.3 + a[place][2] * 0.1 + 1e-8 * a[place][0]
    messages = []
    for stack in (a, resident(a)):
        with pytest.warns(UserWarning, match=r"\[14, 3\]") as seen:
            assert not np.asarray(lacli.inv(stack).info).any()
        messages.append([str(warning.message) for warning in seen])
    assert messages[0] == messages[1]


def test_a_doubt_beside_a_second_attempt():
    a = general((5, 14, 14), "float64")
    a[1] = np.sign(a[1]) * 0.9 * np.finfo(float).max
    a[3, 0] = a[3, 1] * 0.3 + a[3, 2] * 0.1
    with pytest.warns(HostStepWarning), pytest.warns(UserWarning, match=r"singular.*\[3\]"):
        assert not np.asarray(lacli.inv(resident(a)).info).any()


def test_results_that_share_an_allocation_outlive_each_other():
    a = general((2, 6, 6), "float64")
    s = lacli.svd(resident(a)).s
    for _ in range(4):
        lacli.svd(resident(2 * a))
    np.testing.assert_array_equal(s, lacli.svd(a).s)
