"""`lacli generate`."""

import io
from typing import get_args

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from lacli.generate import Kind, Recipe
from lacli.operations import DTYPES

KINDS = get_args(Kind)


@pytest.fixture
def generate(cli):
    def run(kind, shape, *options):
        done = cli("generate", kind, "-", "--shape", shape, *options)
        assert done.code == 0, done.stderr
        return np.load(io.BytesIO(done.data))

    return run


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.sampled_from(KINDS), st.sampled_from(DTYPES), st.integers(0, 7), st.integers(0, 20))
def test_the_block_size_does_not_matter(kind, dtype, n, cut):
    recipe = Recipe(kind, n, n, np.dtype(dtype), seed=3)
    pieces = [recipe.matrices(0, cut), recipe.matrices(cut, 20)]
    assert_array_equal(np.concatenate(pieces), recipe.matrices(0, 20))


def test_the_seed_decides_the_numbers_for_ever(generate):
    assert_allclose(
        generate("general", "1,2"), [[0.15853383451843986, 2.982879282617077]], rtol=1e-14
    )
    assert not np.isin(
        generate("general", "9,3,3", "--seed", 1), generate("general", "9,3,3")
    ).any()


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_general_entries_are_independent_and_standard_normal(generate, dtype):
    a = generate("general", "20000,3,3", "--dtype", dtype).reshape(-1, 9)
    assert len(np.unique(a)) == a.size
    assert_allclose(a.conj().T @ a / len(a), np.eye(9), atol=0.04)
    assert_allclose(a.mean(axis=0), 0, atol=0.03)


@pytest.mark.parametrize("dtype", DTYPES)
def test_each_kind_has_its_structure(generate, dtype):
    a = {kind: generate(kind, "2,3,5,5", "--dtype", dtype) for kind in KINDS}
    assert {(x.shape, x.dtype.name) for x in a.values()} == {((2, 3, 5, 5), dtype)}
    for kind in ("hermitian", "positive"):
        assert_array_equal(a[kind], a[kind].conj().mT)
    assert np.linalg.eigvalsh(a["hermitian"]).min() < 0 < np.linalg.eigvalsh(a["positive"]).min()
    assert not np.triu(a["triangular"], 1).any()
    assert (
        np.abs(a["unitary"].conj().mT @ a["unitary"] - np.eye(5)).max() < 20 * np.finfo(dtype).eps
    )


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize(
    ("kind", "shape"), [*((kind, "4,6,6") for kind in KINDS[:-1]), ("general", "4,5,9")]
)
def test_condition_number_and_rank(generate, kind, shape, dtype):
    assert_allclose(
        np.linalg.cond(generate(kind, shape, "--dtype", dtype, "--cond", 1e8)), 1e8, 1e-6
    )
    a = generate(kind, shape, "--dtype", dtype, "--cond", 100, "--rank", 3)
    assert_allclose(np.linalg.svd(a).S[:, :4], np.tile([1, 0.1, 0.01, 0], (4, 1)), atol=1e-14)
    assert not generate(kind, shape, "--rank", 0).any()


def test_a_file_holds_the_dataset_a_and_is_not_replaced_unasked(cli, generate, tmp_path):
    line = ("generate", "positive", tmp_path / "a.h5", "--shape", "5000,8,8")
    assert [cli(*line).code, cli(*line).code, cli(*line, "--force").code] == [0, 2, 0]
    with h5py.File(tmp_path / "a.h5") as file:
        assert list(file) == ["a"]
        assert_array_equal(file["a"][:9], generate("positive", "9,8,8"))


def test_empty_stacks(generate):
    assert generate("positive", "0,3,3").shape == (0, 3, 3)
    assert generate("general", "4,0,3").shape == (4, 0, 3)


def test_a_condition_number_beyond_the_precision_gets_a_warning(cli):
    done = cli("generate", "general", "-", "--shape", "2,2", "--dtype", "float32", "--cond", 1e9)
    assert (done.code, "rounding" in done.stderr) == (0, True)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("general --shape 8", "--shape"),
        ("general --shape 3,-1,2", "--shape"),
        ("general --shape 9999999999,9999999999,2", "--shape"),
        ("positive --shape 3,4", "square"),
        ("general --shape 3,3 --cond 0.5", "--cond"),
        ("general --shape 3,3 --cond nan", "--cond"),
        ("general --shape 1,1 --cond 5", "two singular values"),
        ("general --shape 3,3 --rank 4", "--rank"),
        ("unitary --shape 3,3 --cond 5", "unitary"),
        ("general --shape 3,3 --seed -1", "--seed"),
        ("general --shape 3,3 --dtype int8", "--dtype"),
        ("banded --shape 3,3", "hermitian"),
    ],
)
def test_refusals(cli, tmp_path, line, words):
    kind, *options = line.split()
    done = cli("generate", kind, tmp_path / "a.h5", *options)
    assert (done.code, list(tmp_path.iterdir())) == (2, [])
    assert words in done.stderr


def test_a_matrix_beyond_memory_is_refused_before_any_output(cli):
    done = cli("generate", "general", "-", "--shape", "4000000,4000000")
    assert (done.code, done.data) == (2, b"") and "of memory" in done.stderr
