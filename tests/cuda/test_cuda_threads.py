"""The largest matrices that take one GPU thread each, which come near the end of shared memory."""

import pytest
from gpu_limits import on_a_small_card, route_of
from kernel_cases import CASES, DTYPES, checked, inputs_for, operation_of
from kernel_routes import take_route


@pytest.mark.filterwarnings("ignore::lacli.errors.HostStepWarning")
@pytest.mark.parametrize("name", [name for name in CASES if not operation_of(name).tuning.squad])
@pytest.mark.parametrize("dtype", DTYPES)
def test_the_largest_matrix_of_a_thread_on_any_card(name, dtype, monkeypatch):
    take_route("cuda", monkeypatch)
    n = next(n for n in range(32, 0, -1) if route_of(name, (n, n), dtype) == "threads")
    # Two warps that move their matrices together, and a few threads that move their own.
    inputs = inputs_for(name, (67, n, n), dtype)
    checked(name, *inputs, only="all")
    with on_a_small_card():
        checked(name, *inputs, only="all")
