"""Every case on every route and dtype, over sizes, counts and batch axes."""

import pytest
from kernel_cases import (
    CASES,
    RECTANGULAR,
    all_arrays,
    checked,
    each_operation_once,
    general,
    inputs_for,
    takes,
    triangular,
    verified,
)

from lacli.operations import OPERATIONS


def test_every_operation_has_a_case():
    assert [name for name in OPERATIONS if name not in CASES or CASES[name].operation != name] == []


def test_small_orders(route, name, dtype):
    for n in range(1, 21):
        checked(name, *inputs_for(name, (5, n, n), dtype))


def test_orders_around_tile_edges(route, name, dtype):
    for n in (23, 24, 25, 31, 32, 33, 47, 65):
        checked(name, *inputs_for(name, (2, n, n), dtype))


@pytest.mark.parametrize("name", RECTANGULAR)
def test_tall_and_wide(route, name, dtype):
    for m, n in (2, 1), (9, 1), (3, 2), (4, 3), (7, 5), (30, 4), (17, 16), (33, 9), (150, 3):
        for shape in (3, m, n), (3, n, m):
            inputs = inputs_for(name, shape, dtype)
            if not set(all_arrays(name, shape)) <= vars(checked(name, *inputs)).keys():
                checked(name, *inputs, only="all")
            if takes(name, "full"):
                checked(name, *inputs, full=True)


@each_operation_once
def test_counts_around_lane_widths(route, name, dtype):
    for count in (1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 129):
        n = 2 + count % 5
        checked(name, *inputs_for(name, (count, n, n), dtype))


@each_operation_once
def test_a_stack_that_is_shared_among_threads(route, name):
    checked(name, *inputs_for(name, (3001, 4, 4), "float64"), threads=3)


@each_operation_once
def test_batch_axes(route, name):
    for batch in (), (1,), (2, 3), (2, 1, 3, 2):
        checked(name, *inputs_for(name, (*batch, 3, 3), "float64"), only="all")


def test_empty_stacks_and_empty_matrices(name, dtype):
    """No kernel runs on these, so the route does not matter."""
    shapes = [(0, 3, 3), (3, 0, 2, 3, 3), (2, 0, 0)]
    for shape in shapes + [(2, 0, 3), (2, 3, 0)] * CASES[name].rectangular:
        inputs = inputs_for(name, shape, dtype)
        verified(name, *inputs)
        if takes(name, "full"):
            checked(name, *inputs, full=True)


def test_trsm_with_any_number_of_columns(route, dtype):
    for n in (1, 3, 8, 13):
        a = triangular((5, n, n), dtype)
        for columns in (0, 1, 2, 3, 4, 5, 8, 9, 70):
            checked("trsm", a, general((5, n, columns), dtype))
            checked("trsm", a, general((5, columns, n), dtype), side="right")


@pytest.mark.parametrize(
    ("a_batch", "b_batch"),
    [((), (70,)), ((70,), ()), ((1,), (9,)), ((5, 1), (7,)), ((4, 1, 3), (2, 1)), ((0, 1), (3,))],
    ids=str,
)
def test_trsm_broadcasts(route, dtype, a_batch, b_batch):
    a = triangular((*a_batch, 5, 5), dtype)
    checked("trsm", a, general((*b_batch, 5, 2), dtype))
    checked("trsm", a, general((*b_batch, 5), dtype), vector=True)


def test_a_one_axis_b_is_a_vector(route):
    result = checked("trsm", triangular((4, 4, 4), "float64"), general((4,), "float64"))
    assert result.x.shape == (4, 4)
