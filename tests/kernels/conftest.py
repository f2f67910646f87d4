"""A test that takes `route`, `name` or `dtype` runs for each of them, unless it narrows them."""

import pytest
from kernel_cases import CASES, DTYPES
from kernel_routes import CPU_ROUTES, ISAS, ROUTES, take_route, take_threaded_route
from threadpoolctl import ThreadpoolController


@pytest.fixture(scope="module", autouse=True)
def numpy_on_one_thread():
    """The oracle's products are small, and NumPy's threads would mostly wait for each other.
    lacli uses SciPy's BLAS, which is left alone."""
    pools = ThreadpoolController()
    of_numpy = [pool["filepath"] for pool in pools.info() if "numpy" in pool["filepath"]]
    with pools.select(filepath=of_numpy).limit(limits=1):
        yield


@pytest.fixture(params=ROUTES)
def route(request, monkeypatch):
    return take_route(request.param, monkeypatch)


@pytest.fixture(params=CPU_ROUTES)
def cpu_route(request, monkeypatch):
    return take_route(request.param, monkeypatch)


@pytest.fixture(params=ISAS)
def isa(request, monkeypatch):
    return take_route(request.param, monkeypatch)


@pytest.fixture(params=(*ISAS, "cuda-squads"))
def lanes(request, monkeypatch):
    """The routes on which several matrices keep in step."""
    return take_route(request.param, monkeypatch)


@pytest.fixture
def lapack(monkeypatch):
    return take_route("lapack", monkeypatch)


@pytest.fixture
def threads(monkeypatch):
    """The thread count to ask for. Every call goes along the threaded route."""
    take_threaded_route(monkeypatch)
    return 2


@pytest.fixture(params=CASES)
def name(request):
    return request.param


@pytest.fixture(params=DTYPES)
def dtype(request):
    return request.param
