"""What the Python functions accept, and what they refuse."""

import numpy as np
import pytest
from kernel_cases import (
    assert_same_bits,
    checked,
    general,
    inputs_for,
    run,
)

import lacli

SQUARE, TALL = np.eye(3), np.ones((4, 3))


def read_only(a):
    a = a.copy()
    a.flags.writeable = False
    return a


def misaligned(a):
    return np.frombuffer(b"\0" + a.tobytes(), a.dtype, offset=1).reshape(a.shape)


LAYOUTS = {
    "fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "reversed": lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
    "big-endian": lambda a: a.astype(a.dtype.newbyteorder(">")),
    "read-only": read_only,
    "misaligned": misaligned,
}


def test_the_layout_in_memory_does_not_matter(name, dtype):
    inputs = inputs_for(name, (2, 3, 4, 4), dtype)
    plain = checked(name, *inputs)
    for rearrange in LAYOUTS.values():
        result = run(name, *map(rearrange, inputs))
        assert_same_bits(result, plain)
        assert all(x.flags.c_contiguous and x.flags.writeable for x in vars(result).values())


@pytest.mark.parametrize(
    ("stored", "computed"),
    [
        ("bool", "float64"),
        ("int8", "float64"),
        ("uint16", "float64"),
        ("int64", "float64"),
        ("float16", "float32"),
    ],
)
def test_promotion(name, stored, computed):
    # Identity matrices and zero vectors, but for two whose equations would be singular.
    shapes = [x.shape[1:] for x in inputs_for(name, (2, 3, 3), computed)]
    items = [np.eye(*shape) if len(shape) == 2 else np.zeros(shape) for shape in shapes]
    if name == "tridiagonal-solve":
        items[0] = np.ones((3, 3))
    if name == "lyapunov-discrete":
        items[0] = np.eye(3, k=1)
    inputs = [np.stack([item, item]).astype(stored) for item in items]
    assert_same_bits(run(name, *inputs), checked(name, *(x.astype(computed) for x in inputs)))


@pytest.mark.parametrize(
    ("a", "b", "common"),
    [
        ("float32", "float64", "float64"),
        ("float32", "complex64", "complex64"),
        ("complex64", "float64", "complex128"),
        ("float16", "float32", "float32"),
        ("int8", "float32", "float64"),
    ],
)
def test_two_inputs_are_promoted_together(a, b, common):
    x = lacli.trsm(np.array([[2, 0], [1, 1]], a), np.array([4, 5], b)).x
    assert (x.dtype, x.tolist()) == (common, [2, 3])


def test_nested_lists_are_arrays():
    assert lacli.cholesky([[4, 2], [2, 10]]).factor.tolist() == [[2, 0], [1, 3]]


def test_a_masked_entry_is_missing_data():
    a = np.ma.masked_array(general((3, 2, 2), "float32"))
    a[1, 0, 1] = np.ma.masked
    assert lacli.svd(a).info.tolist() == [0, -4, 0]


def test_only_may_be_a_string_and_numbers_may_be_numpys():
    a = general((3, 4, 4), "float64")
    result = lacli.svd(a, only="u,s", keep=np.int64(2), threads=np.int32(1))
    assert_same_bits(result, checked("svd", a, only=("u", "s"), keep=2))


@pytest.mark.parametrize(
    ("name", "inputs", "options", "words"),
    [
        *[(name, [TALL], {}, "square") for name in ("cholesky", "eigh", "eig", "schur")],
        ("hessenberg", [TALL], {}, "square"),
        ("trsm", [TALL, TALL], {}, "square"),
        ("lu", [np.ones(3)], {}, "rows, columns"),
        ("lu", [1.0], {}, "rows, columns"),
        ("lu", [[["a"]]], {}, "not numeric"),
        ("lu", [[[None]]], {}, "not numeric"),
        ("lu", [SQUARE], {"only": ("q",)}, "lu, pivots"),
        ("lu", [SQUARE], {"only": ()}, "needs an array"),
        ("lu", [SQUARE], {"threads": 0}, "`threads`"),
        ("lu", [SQUARE], {"threads": 1.5}, "`threads`"),
        ("lu", [SQUARE], {"device": "abacus"}, "`device`"),
        ("qr", [SQUARE], {"only": ("permutation",)}, "with these options"),
        ("cholesky", [SQUARE], {"uplo": "L"}, "lower, upper"),
        ("svd", [TALL], {"keep": 4}, "`keep`"),
        ("svd", [TALL], {"keep": 0}, "`keep`"),
        ("svd", [TALL], {"keep": 2, "full": True}, "`full`"),
        ("eigh", [SQUARE], {"keep": 1.5}, "`keep`"),
        ("eigh", [SQUARE], {"keep": True}, "`keep`"),
        ("eig", [SQUARE], {"keep": 1}, "`sort`"),
        ("eig", [SQUARE], {"descending": True}, "`sort`"),
        ("eig", [SQUARE], {"sort": "lhp"}, "real, imag, abs"),
        ("schur", [SQUARE], {"sort": "abs"}, "lhp"),
        ("hessenberg", [SQUARE], {"low": 2, "high": 2}, "`low`"),
        ("hessenberg", [SQUARE], {"high": 4}, "`high`"),
        ("trsm", [SQUARE, TALL], {}, "3 rows"),
        ("trsm", [SQUARE, TALL.T], {"side": "right"}, "3 columns"),
        ("trsm", [np.ones((2, 3, 3)), np.ones((4, 3, 3))], {}, "broadcast"),
        ("trsm", [SQUARE, SQUARE], {"side": "top"}, "left, right"),
        ("trsm", [SQUARE, SQUARE], {"side": None}, "left, right"),
        ("trsm", [SQUARE, SQUARE], {"trans": "h"}, "`trans`"),
        ("trsm", [SQUARE, SQUARE], {"trans": None}, "`trans`"),
        ("trsm", [SQUARE, SQUARE], {"alpha": 1j}, "complex"),
        ("trsm", [SQUARE, SQUARE], {"alpha": np.nan}, "finite"),
    ],
)
def test_bad_arguments(name, inputs, options, words):
    with pytest.raises(ValueError, match=words):
        run(name, *inputs, **options)


@pytest.mark.skipif(np.finfo(np.longdouble).nmant <= 52, reason="long double is double here")
def test_long_double_is_not_rounded_in_silence():
    with pytest.raises(ValueError, match=r"long double.*give the input dtype float64"):
        lacli.lu(SQUARE.astype(np.longdouble))


@pytest.mark.parametrize("variable", ["LACLI_DEVICE", "LACLI_ISA"])
def test_a_bad_environment_variable_is_named(monkeypatch, variable):
    monkeypatch.setenv(variable, "abacus")
    with pytest.raises(ValueError, match=variable):
        lacli.lu(SQUARE)
