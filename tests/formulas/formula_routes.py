"""The ways in which the steps of a formula can run on the CPU."""

from contextlib import contextmanager

import pytest
from kernel_routes import ISAS, take_route, take_threaded_route

from lacli.backends import routes, stage

#: Lanes of each instruction set, and one item at a time around LAPACK.
ROUTES = (*ISAS, "lapack")


@contextmanager
def along(route):
    """Also takes "default", "narrow", "wide" and "threaded"."""
    with pytest.MonkeyPatch.context() as patch:
        if route == "threaded":
            take_threaded_route(patch)
        elif route != "default":
            take_route(route, patch)
        if route in ("lapack", "threaded"):
            patch.setattr(routes, "MOST_IN_LANES", 0)
        stage.compiled.cache_clear()  # A compiled stage remembers its route.
        try:
            yield
        finally:
            stage.compiled.cache_clear()
