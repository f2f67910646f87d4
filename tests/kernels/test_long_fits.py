"""The default `rtol` of lstsq keeps long fits, and still finds exact dependence."""

import numpy as np
import pytest
from kernel_cases import assert_same_bits, checked, general

import lacli

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
DROPPED = "less than full rank"


def dependent(kind, m, dtype):
    """Three columns of rank 2, whose sums all round the same way."""
    t, group = np.linspace(0, 1.7, m), np.random.default_rng(m).integers(0, 2, m)
    group[:2] = 0, 1
    columns = {
        "constants": (np.full(m, 0.1), np.full(m, 0.2), t),
        "dummies": (np.ones(m), group, 1 - group),
        "multiples": (t, t * t, t / 3),
    }[kind]
    return (np.stack(columns, 1) * (0.6 + 0.8j if dtype[0] == "c" else 1)).astype(dtype)


def test_a_quadratic_in_single_precision(route):
    t = np.linspace(0, 100, 2000)
    a = np.vander(t, 3, increasing=True)
    result = lacli.lstsq(a.astype("f4"), (a @ [50, 3, 0.01]).astype("f4"))
    assert result.rank == 3
    np.testing.assert_allclose(result.x, [50, 3, 0.01], rtol=1e-3)


@pytest.mark.parametrize("end", [1, 100, 2_000_000])
def test_a_line_through_two_million_points(end):
    a = np.vander(np.linspace(0, end, 2_000_000), 2)
    result = lacli.lstsq(a.astype("f4"), (a @ [3 / end, 2]).astype("f4"))
    assert result.rank == 2
    np.testing.assert_allclose(result.x, [3 / end, 2], rtol=1e-3)


@pytest.mark.parametrize("n", [1, 2, 3, 7, 16, 17, 35])
@pytest.mark.parametrize("wide", [False, True])
def test_long_columns_of_any_number_and_size(lapack, dtype, n, wide):
    a = general((4200, n), dtype)
    a = a.T if wide else a
    checked("lstsq", a, general((len(a), 2), dtype, 1), only="all")
    if n > 1 and not wide:
        a[:, 0] *= np.finfo(dtype).tiny ** 0.53  # Its squares underflow.
        with pytest.warns(UserWarning, match=DROPPED):
            assert checked("lstsq", a, a[:, 1:2], only="all").rank == n - 1


@pytest.mark.parametrize("kind", ["constants", "dummies", "multiples"])
@pytest.mark.parametrize("m", [4, 30, 3000])
@pytest.mark.parametrize("wide", [False, True])
def test_exact_dependence_is_found_at_any_length(route, dtype, kind, m, wide):
    a = dependent(kind, m, dtype)
    a = a.T if wide else a
    b = a @ general((a.shape[1], 2), dtype)
    with pytest.warns(UserWarning, match=f"^1 matrix has {DROPPED}, "):
        result = lacli.lstsq(a, b, only="x,rank,s")
    eps = np.finfo(dtype).eps
    assert (result.info, result.rank) == (0, 2)
    assert result.s[2] <= 3 * eps * result.s[0]
    shortest = np.linalg.pinv(a.astype(complex), rtol=1e-4) @ b
    assert np.linalg.norm(result.x - shortest) <= (300 + m) * eps * np.linalg.norm(shortest)


def test_exact_dependence_in_a_million_rows():
    a = dependent("dummies", 1_000_000, "float32")
    with pytest.warns(UserWarning, match=DROPPED):
        assert lacli.lstsq(a, a[:, 1]).rank == 2


@pytest.mark.parametrize("wide", [False, True])
def test_the_second_factorization_leaves_neighbours_and_broadcasts_alone(cpu_route, dtype, wide):
    a = general((20, 1, 50, 3), dtype)
    a[[3, 11], 0] = dependent("dummies", 50, dtype)
    a = a.mT if wide else a
    b = general((2, a.shape[-2], 1), dtype)
    with pytest.warns(UserWarning, match=rf"^4 matrices have {DROPPED} \(first at \[3, 0\]\)"):
        together = lacli.lstsq(a, b, only="x,rank,s")
    rtol = 3 * float(np.finfo(dtype).eps)
    for k in 2, 3:
        assert_same_bits(lacli.lstsq(a[k, 0], b[1], only="x,rank,s", rtol=rtol), together, (k, 1))


def test_a_given_rtol_needs_no_warning(route):
    assert lacli.lstsq(np.ones((5, 2)), np.ones(5), rtol=1e-10).rank == 1
