"""A task asks Dask's private table whether it is still wanted, and goes on where there is none."""

from types import SimpleNamespace

import pytest

from lacli.cluster.cancellation import is_cancelled


@pytest.mark.parametrize(
    ("key", "status", "expected"),
    [
        ("a", "running", False),
        ("a", "closing", True),
        ("b", "running", True),
        ("c", "running", True),
    ],
)
def test_a_cancelled_or_forgotten_task_or_a_closing_worker(key, status, expected):
    tasks = {"a": SimpleNamespace(state="executing"), "b": SimpleNamespace(state="cancelled")}
    worker = SimpleNamespace(
        state=SimpleNamespace(tasks=tasks), status=SimpleNamespace(name=status)
    )
    assert is_cancelled(worker, key) == expected


def test_a_dask_without_the_table():
    assert not is_cancelled(SimpleNamespace(), "a")
