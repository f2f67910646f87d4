"""On every route, each result is within a modest multiple of eps times its condition number."""

import pytest
from kernel_routes import ROUTES, take_route

from .trials import TRIALS, cases, our_ratio

MODEST = 30


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("dtype", ["float64", "complex64"])
@pytest.mark.parametrize("name", TRIALS)
def test_hard_families(monkeypatch, name, dtype, route):
    take_route(route, monkeypatch)
    trial = TRIALS[name]
    for family in trial.families:
        ratios = [our_ratio(trial, a, truth) for a, truth in cases(name, family, dtype)]
        assert max(ratios) < MODEST, (family.__name__, ratios)
