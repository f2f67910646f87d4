"""A test that takes `route`, `name` or `dtype` runs for each of them, unless it narrows them."""

import pytest
from kernel_cases import DTYPES, NAMES
from kernel_routes import CPU_ROUTES, ISAS, ROUTES, take_route, take_threaded_path


@pytest.fixture(params=ROUTES)
def route(request, monkeypatch):
    return take_route(request.param, monkeypatch)


@pytest.fixture(params=CPU_ROUTES)
def cpu_route(request, monkeypatch):
    return take_route(request.param, monkeypatch)


@pytest.fixture(params=ISAS)
def isa(request, monkeypatch):
    return take_route(request.param, monkeypatch)


@pytest.fixture
def lapack(monkeypatch):
    return take_route("lapack", monkeypatch)


@pytest.fixture
def threads(monkeypatch):
    """The thread count to ask for. Every call goes along the threaded path."""
    take_threaded_path(monkeypatch)
    return 2


@pytest.fixture(params=NAMES)
def name(request):
    return request.param


@pytest.fixture(params=DTYPES)
def dtype(request):
    return request.param
