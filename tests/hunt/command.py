"""Hunts for wrong results with info 0, for failures where SciPy succeeds, for accuracy below
LAPACK's, and for matrices that take over ten times SciPy's time. Exits with 1 on a finding."""

import argparse
import faulthandler
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import lacli
from lacli.backends import usable_cores
from lacli.errors import MachineError

from .cases import CASES
from .plan import plan
from .report import describe, save_examples
from .stalls import slow_matrices
from .tally import Tally
from .trial import ROUTES, Trial


def main(argv=None):
    arguments = _parse(argv)
    if arguments.repeat:
        tallies = (_examine(Trial.load(file)) for file in arguments.repeat)
    else:
        recipes = plan(arguments.matrices, arguments.seed, arguments.only, arguments.device)
        tallies = _in_workers(list(recipes), arguments.jobs)
    total = Tally()
    for tally in tallies:
        total.absorb(tally)
    print(describe(total))
    if arguments.save:
        save_examples(total, arguments.save)
    return int(bool(total.findings()))


def _parse(argv):
    parser = argparse.ArgumentParser(prog="python -m tests.hunt", description=__doc__)
    add = parser.add_argument
    add("--matrices", type=int, default=1_000_000, help="how many to try (a million)")
    add("--seed", type=int, default=0, help="the same seed gives the same matrices (0)")
    add("--jobs", type=int, default=usable_cores(), help="processes (one for each core)")
    add("--device", choices=ROUTES, default="cpu", help="whose routes to try; only cpu is timed")
    add("--only", type=lambda text: tuple(text.split(",")), default=tuple(CASES), metavar="A,B")
    add("--save", type=Path, metavar="DIR", help="keep the smallest examples of each finding")
    add("--repeat", type=Path, nargs="+", metavar="FILE", help="examine saved examples instead")
    arguments = parser.parse_args(argv)
    if not {*arguments.only} <= {*CASES}:
        parser.error(f"--only takes some of {', '.join(CASES)}")
    try:
        lacli.lu(np.eye(2), device=arguments.device)
    except MachineError as error:
        parser.error(str(error))
    return arguments


def _in_workers(recipes, jobs):
    """A threaded trial needs two cores, so those come last, on half as many workers."""
    context = multiprocessing.get_context("spawn")
    for threaded, workers in (False, jobs), (True, max(1, jobs // 2)):
        share = [recipe for recipe in recipes if (recipe.route == "threaded") == threaded]
        with ProcessPoolExecutor(workers, context, _prepare_process) as pool:
            yield from pool.map(_follow, share)


def _prepare_process():
    faulthandler.enable()
    threadpool_limits(1)


def _follow(recipe):
    try:
        return _examine(recipe.trial())
    except Exception as error:
        error.add_note(f"while examining {recipe}")
        raise


def _examine(trial):
    tally = Tally()
    tally.examine(trial)
    if trial.route in ROUTES["cpu"]:
        tally.note(trial, "over ten times SciPy's time", slow_matrices(trial))
    return tally
