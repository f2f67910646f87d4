"""A call that is prepared once gives what a new one would, whatever has changed in between."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from kernel_cases import assert_same_bits, general, inputs_for, operation_of, run
from kernel_routes import FORCED, take_route
from threadpoolctl import threadpool_info, threadpool_limits

import lacli
from lacli import calling, linalg
from lacli.backends import calls, cpu, lapack, open_solver
from lacli.backends.routes import Machine
from lacli.linalg.routes import fastest_route
from lacli.operations import OPERATIONS, bind
from lacli.operations.tuning import Tuning


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    take_route("baseline", monkeypatch)
    monkeypatch.delenv("LACLI_ISA")


@pytest.fixture
def routes_taken(monkeypatch):
    taken = []
    for kind, method in (calls.Call, "compute"), (cpu.CpuSolver, "solve_whole"):

        def spy(self, *arguments, original=getattr(kind, method)):  # noqa: B008
            taken.append(self.route)
            return original(self, *arguments)

        monkeypatch.setattr(kind, method, spy)
    return taken


def test_a_call_gives_the_bits_of_a_solver(name):
    inputs = inputs_for(name, (2, 5, 4, 4), "complex64")
    expected, _ = open_solver(bind(operation_of(name), inputs)).solve_whole(inputs)
    for layout in np.ascontiguousarray, np.asfortranarray, lambda x: x.astype(">c8"):
        assert_same_bits(run(name, *map(layout, inputs)), lacli.Result(**expected))


def test_an_array_that_is_not_aligned():
    a = general((3, 3), "float64")
    shifted = np.frombuffer(b"\0" + a.tobytes(), offset=1).reshape(3, 3)
    assert_same_bits(lacli.inv(shifted), lacli.inv(a))


@pytest.mark.parametrize("function", [lacli.inv, linalg.inv])
def test_the_route_follows_the_environment_and_the_cutoffs(monkeypatch, routes_taken, function):
    a = general((200, 3, 3), "float64")
    for isa in (*cpu.supported_isas(), "baseline"):
        monkeypatch.setenv("LACLI_ISA", isa)
        function(a)
        assert (routes_taken[-1].name, routes_taken[-1].isa) == ("lanes", isa)
    monkeypatch.setattr(Tuning, "cutoff", lambda *_: FORCED["lapack"])
    function(a)
    assert routes_taken[-1].name == "per-matrix"
    for variable in "LACLI_DEVICE", "LACLI_ISA":
        with monkeypatch.context() as patch, pytest.raises(ValueError, match=variable):
            patch.setenv(variable, "abacus")
            function(a)


@pytest.mark.parametrize("option", ["keep", "threads"])
def test_equal_values_of_other_types_are_judged_anew(option):
    assert lacli.svd(np.eye(2), **{option: 1}).info == 0
    for value in True, 1.0, [1]:
        with pytest.raises(ValueError, match=option):
            lacli.svd(np.eye(2), **{option: value})


def test_an_option_that_changes_in_place_is_read_again():
    alpha = np.array(2.0)
    assert lacli.trsm([[1]], [[1]], alpha=alpha).x == 2
    alpha[...] = 3
    assert lacli.trsm([[1]], [[1]], alpha=alpha).x == 3


def test_the_cache_is_bounded():
    for count in range(calls.MOST_PREPARED + 10):
        lacli.logdet(np.ones((count, 1, 1)))
    assert calling._prepare.cache_info().currsize == calls.MOST_PREPARED


def test_a_shared_matrix_is_not_remembered():
    b = np.ones((3, 2, 1))
    for solve in linalg.solve, lambda *inputs: lacli.solve(*inputs).x:
        assert [solve(factor * np.eye(2), b)[0, 0, 0] for factor in (1, 2)] == [1, 0.5]


@pytest.mark.parametrize("pairs", [1, 20])
def test_second_attempts_are_made(routes_taken, pairs):
    a = np.stack([np.eye(2), np.diag([1e-320, 1e308])] * pairs)
    np.testing.assert_allclose(linalg.slogdet(a).logabsdet, np.log(a.diagonal(0, 1, 2)).sum(1))
    assert routes_taken[0].name == "lanes"


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((3, 3), "lanes"),
        ((64, 64), "per-matrix"),
        ((1000, 32, 32), "lanes"),
        ((200, 200), "per-matrix"),
        ((300, 300), "threaded"),
        ((8, 300, 300), "per-matrix"),
    ],
    ids=str,
)
def test_no_lanes_idle(shape, expected):
    problem = bind(OPERATIONS["svd"](), [np.broadcast_to(0.0, shape)])
    assert fastest_route(problem, Machine("avx2", 4)).name == expected


def test_linalg_keeps_to_the_limit_on_blas_threads(routes_taken):
    with threadpool_limits(1, "blas"):
        assert lapack.threads_allowed() == 1
        linalg.svdvals(general((256, 256), "float64"))
    assert routes_taken[-1].name == "per-matrix"


def test_overlapping_calls_restore_the_blas_thread_count():
    small, large = general((48, 48), "float64"), general((4, 20, 20), "float64")
    jobs = [lambda: linalg.svdvals(small), lambda: lacli.qr(large, pivoting=True).r] * 100
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(4) as pool:
        before, expected = threadpool_info(), [job() for job in jobs[:2]]
        for k, result in enumerate(pool.map(lambda job: job(), jobs)):
            np.testing.assert_array_equal(result, expected[k % 2])
        assert threadpool_info() == before


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_uses_its_parents_calls():
    stacks = [general(shape, "float64") for shape in ((3, 3), (48, 48), (3000, 6, 6))]
    expected = [*map(linalg.svdvals, stacks)]

    def compare():
        for a, values in zip(stacks, expected, strict=True):
            np.testing.assert_array_equal(linalg.svdvals(a), values)

    child = multiprocessing.get_context("fork").Process(target=compare, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize("count", [0, 10, 4000])
def test_a_large_result_owns_its_memory(count):
    factor = lacli.cholesky(np.tile(4 * np.eye(16), (300, 1, 1)), device="cpu").factor
    assert factor.flags.owndata
    factor.resize((count, 16, 16), refcheck=False)
    assert (factor[:300] == 2 * np.eye(16)).all()
    assert not factor[300:].any()
    assert np._core.multiarray.get_handler_name() == "default_allocator"
