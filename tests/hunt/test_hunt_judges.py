"""The hunt finds faults that are planted for it."""

import numpy as np
import pytest

from . import command, stalls
from .accuracy import Score, needless_failures, score_accuracy
from .cases import CASES
from .command import main
from .exact import true_values
from .judges import has_result, wrong_results
from .plan import Recipe, plan
from .references import scipy_values
from .trial import ROUTES, Trial


def easy_trial(name, seed=0):
    family = {"pattern": "dense", "grading": "even", "near_range_ends": False}
    trial = Recipe((seed,), name, "narrow", 4, 7).trial(**family)
    return Trial(name, trial.inputs, trial.options, broadcast=trial.broadcast)


def places_of(faults):
    return sorted({int(place) for places in faults.values() for place in places})


@pytest.mark.parametrize("name", CASES)
def test_a_spoilt_array_is_found_in_its_matrix_alone(name):
    trial = easy_trial(name)
    arrays = trial.run()
    assert not wrong_results(trial, arrays)
    place = np.flatnonzero(arrays["info"] == 0)[0]
    for key in trial.offered():
        spoilt = arrays[key].copy()
        if spoilt.dtype.kind == "i":
            spoilt[place] = 0 if spoilt[place].any() else 1
        else:
            spoilt[place] += 100 if key == "rcond" else 0.1 * np.abs(spoilt[place]).max() + 1e-3
        assert places_of(wrong_results(trial, arrays | {key: spoilt})) == [place], key


def test_nan_with_info_0_and_numbers_with_a_failure_are_found():
    trial = easy_trial("inv")
    arrays = trial.run()
    arrays["inverse"][2, 0, 0], arrays["info"][5] = np.nan, 1
    faults = wrong_results(trial, arrays)
    assert faults["a result is not finite"].tolist() == [2]
    assert faults["inverse of a failed matrix is not filled"].tolist() == [5]


def test_an_eigenvalue_on_the_wrong_side_is_found_however_small_it_is():
    t = np.diag([1e-20, -1e-20, 1.0])[None]
    arrays = {"t": t, "z": np.eye(3)[None], "info": np.zeros(1, int)}
    faults = wrong_results(Trial("schur", (t,), {"sort": "lhp"}), arrays)
    assert list(faults) == ["an eigenvalue is on the wrong side"]


def test_a_least_squares_solution_that_is_not_the_shortest_is_found():
    trial = Trial("lstsq", (np.ones((1, 1, 2)), np.full((1, 1), 2.0)), {"vector": True})
    arrays = {"x": np.array([[2.0, 0]]), "rank": np.ones(1, int), "info": np.zeros(1, int)}
    assert list(wrong_results(trial, arrays)) == ["the ratio of the length of X is too large"]


@pytest.mark.parametrize("name", CASES)
def test_a_failure_where_scipy_succeeds_is_found(name):
    trial = easy_trial(name)
    info, theirs = trial.run()["info"], scipy_values(trial)
    assert not needless_failures(trial, info, theirs)
    place = np.flatnonzero(has_result(trial, info))[0]
    info[place] = -100
    assert places_of(needless_failures(trial, info, theirs)) == [place]


def test_a_failure_is_excused_where_scipy_succeeds_by_rounding():
    trial = Trial("inv", (np.array([[[1, 1], [1, 1 + 2.0**-52]]]),), {})
    theirs = scipy_values(trial)
    assert theirs[0] is not None
    assert not needless_failures(trial, np.array([2]), theirs)


def test_lost_digits_of_a_small_value_are_a_deficit_only_for_the_side_that_loses_them():
    values = np.stack([np.arange(2.0, 14.0), np.full(12, 1e-30)], axis=1)
    trial = Trial("svd", (values[:, None] * np.eye(2),), {})
    blurred, info = values * [1, 1.001], np.zeros(12, int)
    ours_blurred = score_accuracy(trial, {"s": blurred, "info": info}, list(values))
    theirs_blurred = score_accuracy(trial, {"s": values, "info": info}, list(blurred))
    assert (len(ours_blurred.worse), ours_blurred.better, ours_blurred.is_deficit) == (12, 0, False)
    thrice = ours_blurred + ours_blurred + ours_blurred
    assert thrice.is_deficit
    assert (len(theirs_blurred.worse), theirs_blurred.better) == (0, 12)
    assert not (thrice + theirs_blurred).is_deficit
    assert not Score(worse=[trial] * 3, trials_lost=3).is_deficit


def test_mpmath_sees_through_sixty_decades():
    a = np.array([[1e-60, 1e-30], [0, 1]])
    np.testing.assert_allclose(true_values("svd", a), [1, 1e-60], rtol=1e-15)
    np.testing.assert_allclose(true_values("inv", a), [[1e60, -1e30], [0, 1]], rtol=1e-15)


def test_halving_finds_the_slow_matrices(monkeypatch):
    """The clock is made up: a call takes a second, and a marked matrix a hundred more."""
    trial = Trial("lu", (np.ones((70, 2, 2)),), {})
    trial.inputs[0][[3, 41, 69], 0, 0] = 7
    monkeypatch.setattr(Trial, "call", lambda part: 1 + 100 * (part.inputs[0] == 7).sum())
    monkeypatch.setattr(stalls, "_seconds", lambda seconds, **_: seconds)
    monkeypatch.setattr(stalls, "_scipy_seconds", lambda single: 0.1)
    assert stalls.slow_matrices(trial) == [3, 41, 69]


def test_a_plan_covers_every_operation_on_every_path():
    for device, routes in ROUTES.items():
        recipes = list(plan(30_000, 0, device=device))
        assert sum(recipe.count for recipe in recipes) >= 30_000
        assert {(x.name, x.route) for x in recipes} == {
            (x, route) for x in CASES for route in routes
        }


def test_the_command_reports_saves_and_repeats_a_finding(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(command, "slow_matrices", lambda trial: [])
    easy_trial("solve").save(tmp_path / "easy.npz")
    arguments = ["--repeat", str(tmp_path / "easy.npz"), "--save", str(tmp_path / "found")]
    assert main(arguments) == 0

    run = Trial.run
    with monkeypatch.context() as patch:
        patch.setattr(Trial, "run", lambda trial: run(trial) | {"x": 2 * run(trial)["x"]})
        assert main(arguments) == 1
        assert "the ratio of A X - B is too large" in capsys.readouterr().out
        example = str(min((tmp_path / "found").iterdir()))
        assert main(["--repeat", example]) == 1
    assert main(["--repeat", example]) == 0
