"""The ways in which the steps of a formula can run."""

import warnings
from contextlib import contextmanager

import pytest
from kernel_routes import ISAS, take_route, take_threaded_route

from lacli.backends import cuda_stage, routes, stage
from lacli.errors import HostStepWarning

#: Products and commands with a GPU thread for each item, and step by step over the batch.
ON_A_GPU = ("cuda", "cuda-batch")
#: Those, the lanes of each instruction set, and one item at a time around LAPACK.
ROUTES = (*ISAS, "lapack", *ON_A_GPU)


def forget_routes():
    """A compiled stage remembers its route."""
    stage.compiled.cache_clear()
    cuda_stage.compiled_for_gpu.cache_clear()


@contextmanager
def along(route):
    """Also takes "default", "narrow", "wide", "threaded" and "cuda-libraries"."""
    with pytest.MonkeyPatch.context() as patch:
        if route == "threaded":
            take_threaded_route(patch)
        elif route != "default":
            take_route(route, patch)
        if route in ("lapack", "threaded"):
            patch.setattr(routes, "MOST_IN_LANES", 0)
        forget_routes()
        try:
            with warnings.catch_warnings(action="ignore", category=HostStepWarning):
                yield
        finally:
            forget_routes()
