"""The ways in which a matrix can be sent through lacli."""

import numpy as np
import pytest
from _lacli import host

from lacli.backends import cpu, lapack, open_solver, routes
from lacli.errors import MachineError
from lacli.operations import OPERATIONS, bind
from lacli.operations.tuning import Cutoff, Tuning

ISAS = ("baseline", "avx2", "avx512")
FORCED = {"narrow": Cutoff(0, 999), "wide": Cutoff(999, 999), "lapack": Cutoff(0, 0)}
CPU_ROUTES = (*ISAS, *FORCED)
#: Changes to the cutoffs that send small matrices the way of larger ones.
CUDA_ROUTES = {
    "cuda": {},
    "cuda-squads": {"thread_entries": 0},
    "cuda-batch": {"thread_entries": 0, "squad_entries": 0},
    "cuda-libraries": {"thread_entries": 0, "squad_entries": 0},
}
ROUTES = (*CPU_ROUTES, *CUDA_ROUTES)


def solver_for(name, *inputs, threads=None):
    return open_solver(bind(OPERATIONS[name](), inputs), threads=threads)


def use_routines(pointers, install):
    """Gives later calls these addresses for LAPACK's routines. `install` is a kind of setattr."""
    install(lapack, "routine_table", lambda: host.RoutineTable(pointers))


def take_threaded_route(monkeypatch):
    """Sends matrices of any size and number to threaded LAPACK, whatever the number of cores.
    On a single core lacli gives it one thread, because OpenBLAS crawls with more."""
    take_route("lapack", monkeypatch)
    monkeypatch.setattr(routes, "THREADED_FROM", 0)
    monkeypatch.setattr(routes, "ALWAYS_THREADED_FROM", 0)


def take_route(route, monkeypatch):
    """Sends every later call along the route, or skips the test if this machine lacks it."""
    monkeypatch.setenv("LACLI_DEVICE", "cuda" if route in CUDA_ROUTES else "cpu")
    monkeypatch.delenv("LACLI_ISA", raising=False)
    if route in FORCED:
        monkeypatch.setattr(Tuning, "cutoff", lambda *_: FORCED[route])
    elif route in ISAS:
        if route not in cpu.supported_isas():
            pytest.skip(f"this processor has no {route}")
        monkeypatch.setenv("LACLI_ISA", route)
    else:
        usual, changes = Tuning.gpu_cutoff, CUDA_ROUTES[route]
        monkeypatch.setattr(Tuning, "gpu_cutoff", lambda *given: usual(*given)._replace(**changes))
        if route == "cuda-libraries":
            monkeypatch.setattr(routes, "BATCH_SHORTER", 0)
        try:
            solver_for("lu", np.eye(2))
        except MachineError as error:
            pytest.skip(str(error))
    return route
