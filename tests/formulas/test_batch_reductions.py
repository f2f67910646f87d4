"""Reductions over the batch: their values, and that no order of the items changes their bits."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kernel_cases import DTYPES, general, positive

import lacli
from lacli.backends import formula
from lacli.backends import reduced as steps_on_reduced
from lacli.backends.cpu import supported_isas
from lacli.errors import InputError


def reduced(function, x, axis=None, kind="scalar", **options):
    text = f"x: {kind}; r = batch_{function}(x, axis={axis})"
    return lacli.evaluate(text, {"x": x}, **options).r


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.data(), st.sampled_from(DTYPES), st.sampled_from(["sum", "mean", "min", "max"]))
def test_any_axes_in_any_blocks(data, dtype, function):
    batch = data.draw(st.lists(st.sampled_from([1, 2, 3, 7, 40]), min_size=1, max_size=3))
    axes = tuple(data.draw(st.sets(st.integers(0, len(batch) - 1))))
    x = general((*batch, data.draw(st.sampled_from([1, 3, 9, 70]))), dtype)
    x = x.real.copy() if function in ("min", "max") else x
    result = reduced(function, x, axes, "vector")
    exact = getattr(np, function)(x.astype(np.result_type(x, np.longdouble)), axis=axes)
    assert (result.dtype, result.shape) == (x.dtype, exact.shape)
    allowed = 2 * np.finfo(x.dtype).eps * np.abs(exact) + 1e-17 * x.size
    assert (np.abs(result - exact) <= allowed).all()
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(formula, "_SCRATCH_BYTES", 1)
        assert reduced(function, x, axes, "vector", threads=3).tobytes() == result.tobytes()


@pytest.mark.parametrize("decades", [0, 8, 40, 300])
def test_the_bits_of_a_sum_do_not_depend_on_the_order_or_the_instruction_set(decades, monkeypatch):
    random = np.random.default_rng(decades)
    x = random.standard_normal(5000) * 10.0 ** random.uniform(-decades, decades, 5000)
    total = reduced("sum", x)
    assert abs(total - math.fsum(x)) <= np.spacing(abs(total))
    for isa in supported_isas():
        monkeypatch.setenv("LACLI_ISA", isa)
        for other in np.sort(x), x[np.argsort(-np.abs(x))], random.permutation(x):
            assert reduced("sum", other) == total


@pytest.mark.parametrize(
    ("function", "terms", "expected"),
    [
        ("sum", [1e16, 1.0, -1e16], 1.0),
        ("sum", [5e-324] * 3, 1.5e-323),
        ("sum", [1.7e308, 1.7e308, -1.7e308], 1.7e308),
        ("mean", [1.7e308] * 4, 1.7e308),
        ("sum", np.full(2**22, 0.1, np.float32), np.float32(0.1) * 2**22),
        ("sum", [True, False, True], 2),
    ],
)
def test_sums_that_plain_addition_gets_wrong(function, terms, expected):
    assert reduced(function, terms) == expected


def test_failed_items_stay_out():
    a = positive((3, 50, 2, 2), "float64")
    a[0, 7] = a[2] = -np.eye(2)
    text = """
        _t = trace(cholesky(A))
        n = batch_sum(1, axis=1); mean = batch_mean(_t); low = batch_min(_t, axis=0)
    """
    result, traces = lacli.evaluate(text, {"A": a}), lacli.cholesky(a).factor.trace(0, 2, 3)
    assert result.n.tolist() == [49, 50, 0] and np.count_nonzero(result.info) == 51
    np.testing.assert_allclose(result.mean, np.nanmean(traces))
    np.testing.assert_array_equal(result.low, np.nanmin(traces, axis=0))


def test_reduced_values_go_on_with_each_other_and_with_what_has_no_batch_axes():
    x, w = general((4, 60, 3), "float64"), positive((3, 3), "float64")
    text = """
        x: vector
        _m = batch_mean(x, axis=1)
        cov = batch_mean(outer(x, x), axis=1) - outer(_m, _m)
        top = eigvalsh(cov + inv(W))[-1]
        share = top / batch_sum(top)
        largest = batch_max(share)
    """
    result = lacli.evaluate(text, {"x": x, "W": w})
    cov = np.array([np.cov(each.T, bias=True) for each in x])
    top = np.linalg.eigvalsh(cov + np.linalg.inv(w))[:, -1]
    np.testing.assert_allclose(result.cov, cov, atol=1e-14)
    np.testing.assert_allclose(result.share, top / top.sum())
    assert result.largest == result.share.max()


def test_reduced_values_go_on_in_blocks(monkeypatch):
    text = "t: scalar; m = batch_mean(t, axis=1); x = inv(m * W); y = batch_max(sin(x))"
    inputs = {"t": general((50, 3), "float64"), "W": general((4, 4), "float64")}
    whole = lacli.evaluate(text, inputs)
    monkeypatch.setattr(steps_on_reduced, "_BLOCK_BYTES", 1000)
    for name, array in vars(lacli.evaluate(text, inputs)).items():
        np.testing.assert_array_equal(array, getattr(whole, name))


def test_a_broadcast_value_counts_for_each_of_its_places():
    inputs = {"a": np.arange(5.0), "b": np.ones((3, 1))}
    result = lacli.evaluate(
        "a: scalar; b: scalar; s = batch_sum(a); t = batch_sum(b, axis=0)", inputs
    )
    assert (result.s, result.t.tolist()) == (30, [3] * 5)


def test_a_failure_among_reduced_values_is_warned_of():
    a = np.array([np.eye(2), -np.eye(2), np.eye(2), np.eye(2)]).reshape(2, 2, 2, 2)
    with pytest.warns(
        UserWarning, match="1 reduced value failed with info 1.*statement 2, `x = inv"
    ):
        result = lacli.evaluate("_m = batch_mean(A, axis=1); x = inv(_m)", {"A": a})
    assert np.isnan(result.x[0]).all() and result.x[1].tolist() == [[1, 0], [0, 1]]


def test_a_long_chain_of_reductions():
    text = "x: scalar\ns = batch_sum(x)\nfor _ in range(400): s = batch_sum(s + 1)"
    assert lacli.evaluate(text, {"x": np.ones(3)}).s == 403


def test_no_items():
    assert reduced("sum", np.zeros(0)) == 0
    assert reduced("max", np.zeros((0, 4)), 1).shape == (0,)
    with pytest.warns(UserWarning, match="info -101"):
        assert np.isnan(reduced("mean", np.zeros(0)))


def test_a_reduced_value_cannot_meet_the_items():
    with pytest.raises(InputError, match=r"second pass.*two commands"):
        lacli.evaluate("x = A - batch_mean(A)", {"A": np.ones((4, 2, 2))})
