"""Blocks: any way to cut, select or broadcast gives the bits of one call in memory."""

import io
import pickle
import threading
from dataclasses import replace
from itertools import pairwise
from unittest import mock

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lacli
from lacli.backends import Solver
from lacli.backends.base import Tally
from lacli.errors import InputError
from lacli.formats import Layout, Reading, Stack
from lacli.operations import OPERATIONS
from lacli.pipeline import Request, one_step, open_inputs, open_run, readers

rng = np.random.default_rng(0)
seeded = settings(max_examples=60, derandomize=True, deadline=None, database=None)
bounds = st.none() | st.integers(-6, 6)


def npy_bytes(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


def execute(request):
    with open_run(request) as run:
        return run.execute()


class Recorder(Solver):
    """Computes nothing; remembers the blocks, and waits until `concurrency` of them are in it."""

    device, granule, workspace_bytes = "cpu", 1, 0

    def __init__(self, concurrency=1):
        self.concurrency, self.blocks, self.buffers = concurrency, [], []
        self._together = threading.Barrier(concurrency, timeout=20)

    def installed(self):
        def open_solver(problem, device, threads):
            self.problem = problem
            return self

        return mock.patch.object(one_step, "open_solver", open_solver)

    def allocate(self, shape, dtype):
        self.buffers.append(super().allocate(shape, dtype))
        return self.buffers[-1]

    def cancel(self):
        self._together.abort()

    def _open_fallback(self):
        raise AssertionError("nothing is left over")

    def _launch(self, inputs, outputs, recalled, saved):
        self.blocks.append(inputs)
        self._together.wait()
        for array in outputs.values():
            array.fill(0)
        return Tally(0, 0, 0)


@seeded
@given(
    extents=st.lists(
        st.tuples(st.integers(1, 4), st.sampled_from("abAB=")), min_size=1, max_size=4
    ),
    select=st.tuples(bounds, bounds),
    memory=st.integers(500, 6000),
    resident=st.sampled_from([0, 200, 1 << 20]),
    piped=st.sampled_from(["a", "b", None]),
    vector=st.booleans(),
)
def test_any_broadcast(cli, tmp_path_factory, extents, select, memory, resident, piped, vector):
    folder = tmp_path_factory.mktemp("broadcast")
    batch_a = [1 if kind in "bB" else extent for extent, kind in extents]
    batch_b = [1 if kind in "aA" else extent for extent, kind in extents]
    stacks = {
        "a": np.tril(rng.standard_normal((*batch_a, 3, 3))),
        "b": rng.standard_normal((*batch_b[extents[0][1] == "A" :], 3, 2)),
    }
    if vector:
        stacks["b"] = stacks["b"][..., 0].astype(np.float32)
    for name, stack in stacks.items():
        np.save(folder / name, stack)
    specs = ["-" if name == piped else folder / f"{name}.npy" for name in stacks]
    options = [f"--select={':'.join('' if i is None else str(i) for i in select)}"]
    options += ["--memory", memory] + ["--vector"] * vector
    with mock.patch.object(readers, "_RESIDENT_BYTES", resident):
        done = cli("trsm", *specs, "-", *options, stdin=piped and npy_bytes(stacks[piped]))
    assert done.code == 0, done.stderr
    expected = lacli.trsm(*stacks.values(), vector=vector).x[slice(*select)]
    np.testing.assert_array_equal(np.load(io.BytesIO(done.data)), expected, strict=True)


@seeded
@given(
    shape=st.lists(st.integers(1, 5), min_size=2, max_size=4),
    dtype=st.sampled_from(["<f4", ">f8", "<c8", "<c16", "<i2", "f2"]),
    layout=st.sampled_from([{}, {"chunks": True}, {"compression": "gzip", "shuffle": True}]),
    compress=st.sampled_from([None, "gzip"]),
    column_major=st.booleans(),
    memory=st.integers(2000, 20_000),
    data=st.data(),
)
def test_any_layout(tmp_path_factory, shape, dtype, layout, compress, column_major, memory, data):
    folder = tmp_path_factory.mktemp("layout")
    axes = tuple(data.draw(st.permutations(range(len(shape))))[:2])
    stack = (10 * rng.standard_normal(shape)).astype(dtype)
    with h5py.File(folder / "in.h5", "w") as file:
        file.create_dataset("a", data=stack.mT if column_major else stack, **layout)
    request = Request(OPERATIONS["svd"](), (f"{folder}/in.h5",), f"{folder}/out.h5")
    execute(
        replace(
            request, reading=Reading(Layout(axes, column_major)), compress=compress, memory=memory
        )
    )
    expected = lacli.svd(np.moveaxis(stack, axes, (-2, -1)))
    with h5py.File(folder / "out.h5") as file:
        assert file.attrs["layout"] == ("column-major" if column_major else "row-major")
        for name, array in vars(expected).items():
            stored = array.mT if column_major and name in ("u", "vh") else array
            np.testing.assert_array_equal(file[name][()], stored, strict=True)


def test_shards_of_a_pickled_request_make_up_the_selection(tmp_path):
    stack = rng.standard_normal((20, 2, 3, 3))
    np.save(tmp_path / "in.npy", stack)
    request = Request(OPERATIONS["svd"](), (f"{tmp_path}/in.npy",), "", only=("s",))
    for number in range(3):
        shard = replace(
            request,
            output=f"{tmp_path}/{number}.npy",
            reading=Reading(select=(3, -1), shard=(number, 3)),
        )
        execute(pickle.loads(pickle.dumps(shard)))
    joined = np.concatenate([np.load(tmp_path / f"{number}.npy") for number in range(3)])
    np.testing.assert_array_equal(joined, lacli.svd(stack, only="s").s[3:-1])


def test_a_single_item_is_the_same_object_in_every_block(tmp_path):
    np.save(tmp_path / "a.npy", np.eye(3, dtype=np.float32))
    np.save(tmp_path / "b.npy", np.ones((200, 3, 1)))
    specs = (f"{tmp_path}/a.npy", f"{tmp_path}/b.npy")
    with (solver := Recorder()).installed():
        execute(
            Request(
                OPERATIONS["trsm"](),
                specs,
                f"{tmp_path}/x.h5",
                memory=3000,
                reading=Reading(select=(0, 99)),
            )
        )
    assert len(solver.blocks) > 3
    assert len({id(a.items) for a, _ in solver.blocks}) == 1
    assert solver.problem.count == 200


def test_buffers_stay_within_the_budget_and_blocks_follow_chunks(tmp_path):
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file.create_dataset("a", data=np.ones((1000, 4, 4)), chunks=(14, 4, 4), compression="gzip")
    request = Request(OPERATIONS["cholesky"](), (f"{tmp_path}/in.h5",), f"{tmp_path}/out.h5")
    with (solver := Recorder()).installed():
        execute(replace(request, memory=30_000, reading=Reading(select=(5, None))))
    assert sum(buffer.nbytes for buffer in solver.buffers) <= 30_000
    ends = 5 + np.cumsum([len(block.items) for (block,) in solver.blocks])
    assert ends[-1] == 1000
    assert not (ends[:-1] % 14).any()


def test_a_solver_is_entered_by_as_many_threads_as_it_allows(tmp_path):
    np.save(tmp_path / "in.npy", np.ones((30, 4, 4)))
    request = Request(
        OPERATIONS["cholesky"](), (f"{tmp_path}/in.npy",), f"{tmp_path}/out.h5", memory=1300
    )
    with Recorder(concurrency=3).installed():
        assert execute(request).matrices == 30


def test_a_large_broadcast_input_is_read_in_few_runs_and_no_more_than_is_used(
    tmp_path, monkeypatch
):
    np.save(tmp_path / "a.npy", np.ones((6, 1, 50, 1, 1)))
    np.save(tmp_path / "b.npy", np.ones((40, 1, 1, 1)))
    monkeypatch.setattr(readers, "_RESIDENT_BYTES", 0)
    with (
        mock.patch.object(Stack, "read", autospec=True, side_effect=Stack.read) as read,
        open_inputs(
            OPERATIONS["trsm"](), [f"{tmp_path}/{name}.npy" for name in "ab"], Reading()
        ) as inputs,
    ):
        for start, stop in pairwise(range(0, inputs.count, 33)):
            read.reset_mock()
            assert all(len(block.items) <= 33 for block in inputs.read(start, stop))
            assert read.call_count <= 4


def test_a_matrix_whose_workspace_cannot_fit_is_refused(tmp_path):
    np.save(tmp_path / "in.npy", np.eye(2))
    solver = Recorder()
    solver.workspace_bytes = 1 << 50
    with solver.installed(), pytest.raises(InputError, match=r"needs 1\.0 PiB of memory"):
        execute(Request(OPERATIONS["svd"](), (f"{tmp_path}/in.npy",), f"{tmp_path}/out.h5"))
