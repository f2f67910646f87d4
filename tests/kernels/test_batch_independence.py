"""On the lane and per-matrix routes a matrix gives the same bits in any company."""

import numpy as np
import pytest
from hard_cases import build, mixed_company
from kernel_cases import (
    ON_TRIANGLE,
    RECTANGULAR,
    assert_same_bits,
    each_operation_once,
    general,
    inputs_for,
    lopsided_on_purpose,
    run,
    singular_on_purpose,
    triangular,
)

pytestmark = [singular_on_purpose, lopsided_on_purpose]


def solve(name, inputs, part=..., **options):
    options = {"only": "all"} | options
    options |= {"uplo": "lower"} if name in ON_TRIANGLE else {}
    return run(name, *(stack[part] for stack in inputs), **options)


def test_neighbours_and_place_do_not_matter(cpu_route, name, dtype):
    shuffled = np.random.default_rng(0).permutation(70)
    for shape in [(2, 2), (3, 3), (4, 4), (9, 9), *([(6, 3), (3, 6)] * (name in RECTANGULAR))]:
        inputs = mixed_company(name, shape, dtype)
        together = solve(name, inputs)
        for part in shuffled, slice(5, 22), slice(40, None), 0, 1, 9, 12, 16, 17, 31, 32, 33, 69:
            assert_same_bits(solve(name, inputs, part), together, part)


@pytest.mark.parametrize(
    ("name", "only"), [("svd", "s"), ("eigh", "eigenvalues"), ("eig", "eigenvalues"), ("qr", "r")]
)
def test_neither_do_they_for_the_cheaper_forms(cpu_route, name, only, dtype):
    inputs = mixed_company(name, (7, 7), dtype)
    together = solve(name, inputs, only=only)
    for part in slice(None, None, -1), 0, 9, 33:
        assert_same_bits(solve(name, inputs, part, only=only), together, part)


@pytest.mark.parametrize("name", ["svd", "eig", "schur"])
@pytest.mark.parametrize("title", ["balancing_hurts", "weakly_coupled_swaps", "quick_beside_slow"])
def test_a_neighbour_that_needs_a_second_try_changes_nothing(cpu_route, name, title, dtype):
    inputs = build(title, dtype)[:1]
    together = solve(name, inputs)
    for part in slice(None, None, -1), slice(1, None, 3), 5:
        assert_same_bits(solve(name, inputs, part), together, part)


@pytest.mark.parametrize(("count", "n"), [(2100, 4), (70, 12), (3, 70)])
@each_operation_once
def test_threads_and_count_do_not_matter(cpu_route, name, count, n):
    inputs = inputs_for(name, (count, n, n), "float64")
    single = solve(name, inputs, threads=1)
    assert_same_bits(solve(name, inputs, threads=3), single)
    assert_same_bits(solve(name, inputs, count - 1, threads=2), single, count - 1)


@each_operation_once
def test_alignment_in_memory_does_not_matter(cpu_route, name, dtype):
    a, *b = inputs_for(name, (3, 17, 17), dtype)
    shifted = np.empty(a.size + 1, dtype)[1:].reshape(a.shape)
    shifted[...] = a
    assert_same_bits(solve(name, [shifted, *b]), solve(name, [a, *b]))


def test_broadcasting_does_not_matter(cpu_route, dtype):
    a, b = triangular((6, 6), dtype), general((70, 6, 2), dtype)
    assert_same_bits(run("trsm", a, b), run("trsm", np.tile(a, (70, 1, 1)), b))
