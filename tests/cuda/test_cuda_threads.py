"""The largest matrices that take one GPU thread each, which need narrow warps on some cards."""

import numpy as np
import pytest
from gpu_limits import on_a_small_card, route_of
from hard_cases import mixed_company
from kernel_cases import (
    CASES,
    DTYPES,
    assert_same_bits,
    checked,
    inputs_for,
    lopsided_on_purpose,
    run,
    singular_on_purpose,
)
from kernel_routes import take_route

pytestmark = [
    singular_on_purpose,
    lopsided_on_purpose,
    pytest.mark.filterwarnings("ignore::lacli.errors.HostStepWarning"),
    pytest.mark.parametrize("name", CASES),
    pytest.mark.parametrize("dtype", DTYPES),
]


@pytest.fixture
def shape(name, dtype, monkeypatch):
    take_route("cuda", monkeypatch)
    return next((n, n) for n in range(48, 0, -1) if route_of(name, (n, n), dtype) == "threads")


def test_every_card_gives_the_same_right_result(name, dtype, shape):
    # Whole warps move their matrices together, and the last three threads move their own.
    inputs = inputs_for(name, (67, *shape), dtype)
    expected = checked(name, *inputs, only="all")
    with on_a_small_card():
        assert_same_bits(run(name, *inputs, only="all"), expected)


def test_a_neighbour_that_needs_more_memory_changes_nothing(name, dtype, shape):
    inputs = mixed_company(name, shape, dtype)
    shuffled = np.random.default_rng(0).permutation(len(inputs[0]))
    with on_a_small_card():
        together = run(name, *inputs, only="all")
        for part in shuffled, 0, 10, 31:
            assert_same_bits(run(name, *(x[part] for x in inputs), only="all"), together, part)
