"""INPUT[INDEX] against NumPy's indexing."""

import gzip
import io
import json
from contextlib import ExitStack
from dataclasses import replace
from math import prod
from threading import Event
from unittest import mock

import h5py
import numpy as np
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from stack_reading import assert_reads, contents, numbers, opened, refusal, save_hdf5

from lacli.formats import Layout, Stack, pattern
from lacli.formats.labels import Coordinate, Grid, Labels
from lacli.formats.packed import Packing
from lacli.formats.sources.base import Arrangement, Entry, Source
from lacli.formats.storage import picked, slabs
from lacli.formats.storage.base import InMemory
from lacli.formats.storage.raw import Raw, StreamBytes

seeded = settings(max_examples=200, derandomize=True, deadline=None, database=None)
SHAPES = hnp.array_shapes(min_dims=1, max_dims=4, min_side=0, max_side=6)


def typed(index):
    def term(x):
        if isinstance(x, slice):
            return ":".join("" if part is None else str(part) for part in (x.start, x.stop, x.step))
        return "..." if x is ... else str(x)

    terms = index if isinstance(index, tuple) else (index,)
    return f"[{', '.join(map(term, terms)) or '()'}]"


def indices(shape):
    return hnp.basic_indices(shape, allow_newaxis=True, max_dims=6)


def in_blocks(stack, step):
    values = np.empty(prod(stack.shape), stack.dtype)
    for start in range(0, len(values), step):
        stack.read(start, values[start : start + step])
    stack.finish()
    return values.reshape(stack.shape)


def saved(folder, kind, values):
    """A spec that `inspect` shows as `values`."""
    path = folder / kind
    if kind in ("npy", "fortran"):
        with path.open("wb") as file:
            np.save(file, values if kind == "npy" else np.asfortranarray(values))
        return str(path)
    if kind == "gzip":
        with gzip.open(path, "wb") as file:
            np.save(file, values)
        return str(path)
    if kind == "text" and values.ndim == 2 and values.size:
        np.savetxt(path, values)
        return str(path)
    if kind == "nifti" and values.size:
        pytest.importorskip("nibabel").Nifti1Image(values, np.eye(4)).to_filename(f"{path}.nii.gz")
        return f"{path}.nii.gz"
    if kind == "zarr" and values.size:
        pytest.importorskip("zarr").create_array(path, data=values, chunks=(2,) * values.ndim)
        return str(path)
    if kind == "npz":
        with path.open("wb") as file:
            np.savez_compressed(file, A=values)
    elif kind == "matlab" and values.ndim > 1 and values.size and values.shape[0] > 1:
        scipy.io.savemat(path, {"A": values.mT.T}, appendmat=False)
    elif kind == "pattern" and values.ndim > 1 and len(values):
        for k, each in enumerate(values):
            save = np.savez_compressed if k % 2 else np.savez
            save(folder / f"{k}.npz", A=np.asfortranarray(each) if k % 3 else each)
        return f"{folder}/*.npz:A"
    else:
        chunks = tuple(min(2, n) for n in values.shape) if kind != "hdf5" and values.size else None
        save_hdf5(path, values, chunks=chunks)
    return f"{path}:A"


@seeded
@given(data=st.data(), shape=SHAPES, size=st.sampled_from([16, 100, 1 << 20]))
def test_any_index_of_any_format_is_that_of_numpy(tmp_path_factory, data, shape, size):
    kinds = ["npy", "fortran", "npz", "matlab", "hdf5", "chunked", "pattern"]
    kinds += ["gzip", "text", "nifti", "zarr"]
    values, kind = numbers(shape), data.draw(st.sampled_from(kinds))
    spec = saved(tmp_path_factory.mktemp("index"), kind, values)
    for is_last in data.draw(st.sampled_from([[True], [False, True]])):
        index = data.draw(hnp.basic_indices(values.shape, allow_newaxis=is_last))
        values, spec = values[index], spec + typed(index)
    axes = None
    if values.ndim > 1 and data.draw(st.booleans()):
        axes = tuple(data.draw(st.permutations(range(values.ndim)))[:2])
        values = np.moveaxis(values, axes, (-2, -1))
    small = {"LONG_RUN_BYTES": size // 2, "SLAB_BYTES": size}
    with (
        mock.patch.multiple(picked, _PIECE_BYTES=size, **small),
        mock.patch.multiple(slabs, TILE_BYTES=size, SLAB_BYTES=size),
        mock.patch.object(pattern, "_KEPT_EACH", size),
        opened(spec, axes=axes) as stack,
    ):
        found = in_blocks(stack, data.draw(st.integers(1, 40)))
    np.testing.assert_array_equal(found, values, strict=True)


class OneArray(Source):
    format = "test"

    def scan(self):
        yield from ()


def stack_of(storage, index, layout=None, **entry):
    entry = Entry("", storage.shape, "", lambda: storage, **entry)
    return Stack(OneArray("a", None), entry, entry.permutation(), layout, index)


class Pipe(io.BytesIO):
    def seekable(self):
        return False


@seeded
@given(data=st.data(), shape=SHAPES, fortran=st.booleans(), size=st.sampled_from([16, 100, 9999]))
def test_a_pipe_is_never_asked_to_go_back(data, shape, fortran, size):
    values, index = numbers(shape), data.draw(indices(shape))
    stored = values.T if fortran else values
    raw = Raw(StreamBytes("a", Pipe(stored.tobytes()), values.nbytes), stored.shape, values.dtype)
    arrangement = Arrangement.FORTRAN if fortran else Arrangement.ROW_MAJOR
    with (
        mock.patch.multiple(picked, _PIECE_BYTES=size, LONG_RUN_BYTES=size // 2, SLAB_BYTES=size),
        stack_of(raw, typed(index), arrangement=arrangement) as stack,
    ):
        found = in_blocks(stack, data.draw(st.integers(1, 40)))
    np.testing.assert_array_equal(found, values[index], strict=True)


@seeded
@given(data=st.data(), fortran=st.booleans())
def test_triangles_that_a_file_declares_are_indexed_as_matrices(data, fortran):
    triangles, matrices = numbers((4, 5, 6)), np.empty((20, 3, 3))
    Packing("lower", "", (6,)).expand(triangles.reshape(20, 6), matrices)
    index = data.draw(indices((4, 5, 3, 3)) | st.tuples(st.slices(4), st.integers(0, 4)))
    arrangement = Arrangement.FORTRAN if fortran else Arrangement.ROW_MAJOR
    storage = InMemory(triangles.T if fortran else triangles)
    with stack_of(storage, typed(index), packed="lower", arrangement=arrangement) as stack:
        expected = matrices.reshape(4, 5, 3, 3)[index]
        np.testing.assert_array_equal(contents(stack), expected, strict=True)


@seeded
@given(index=indices((4, 5, 6)))
def test_coordinates_and_the_affine_stay_with_their_elements(index):
    values, affine = numbers((4, 5, 6)), np.diag([2.0, 3, 5, 1]) + np.eye(4, k=3)
    coordinates = (Coordinate("value", (2, 0, 1), lambda: values.transpose(2, 0, 1)),)
    labels = Labels(tuple("xyz"), coordinates, Grid(affine, (0, 1, 2), None))
    with stack_of(InMemory(values), typed(index), labels=labels) as stack:
        [own], grid, found = stack.labels.coordinates, stack.labels.grid, contents(stack)
        assert stack.labels.dimensions == tuple(
            None if axis is None else "xyz"[axis] for axis in stack.kept_axes
        )
    np.testing.assert_array_equal(own.read().transpose(np.argsort(own.axes)).ravel(), found.ravel())
    for place in np.ndindex(found.shape):
        voxel = [0 if axis is None else place[axis] for axis in grid.axes]
        before = np.unravel_index(int(found[place]) - 1, values.shape)
        np.testing.assert_array_equal(grid.affine @ [*voxel, 1], affine @ [*before, 1])


@pytest.mark.parametrize("index", [np.s_[77], np.s_[::1000], np.s_[:-50:-1, 1], np.s_[5:9, :, :2]])
def test_little_is_read_beside_what_is_picked(index):
    source = mock.Mock(sequential=False)
    storage = Raw(source, (10**6, 40, 40), np.dtype(float))
    with stack_of(storage, typed(index)) as stack:
        contents(stack)
        rows = len(range(10**6)[index[0] if isinstance(index, tuple) else np.s_[::1000]])
    assert sum(len(call.args[1]) for call in source.fill.call_args_list) <= rows * 40 * 40 * 8


def test_a_short_last_axis_is_not_read_row_by_row():
    source = mock.Mock(sequential=False)
    with stack_of(Raw(source, (100_000, 7), np.dtype(float)), "[..., :6]") as stack:
        contents(stack)
    assert source.fill.call_count < 5


def test_a_cancelled_read_gives_up():
    cancelled = Event()
    storage = picked.picked(InMemory(numbers((9,))), [range(0, 9, 2)], cancelled)
    cancelled.set()
    with pytest.raises(RuntimeError, match="cancelled"):
        storage.read((slice(0, 5),), np.empty(5))


def test_a_path_or_a_name_that_exists_wins(tmp_path):
    values = numbers((3, 2, 2))
    np.save(tmp_path / "a.npy", values)
    with (tmp_path / "a.npy[0]").open("wb") as file:
        np.save(file, -values)
    assert_reads(f"{tmp_path}/a.npy[0]", -values)
    assert_reads(f"{tmp_path}/a.npy[0][1]", -values[1])
    assert_reads(f"{tmp_path}/a.npy[ 0 ]", values[0])
    path = save_hdf5(save_hdf5(tmp_path / "a.h5", values, "x"), -values, "x[0:1]")
    assert_reads(f"{path}:x[0:1]", -values)
    assert_reads(f"{path}:x[0:1][2]", -values[2])
    assert_reads(f"{path}:x[0:2]", values[0:2])
    assert "has no y;" in refusal(f"{path}:y[0]")
    assert "b.npy: no such file" in refusal(f"{tmp_path}/b.npy[0]")


def test_vectors_of_matlab_are_indexed_as_inspect_shows_them(tmp_path):
    values = numbers((3, 4))
    scipy.io.savemat(path := tmp_path / "b.mat", {"b": values})
    assert_reads(f"{path}:b[:, 1]", values[:, 1], vector=True)
    assert_reads(f"{path}:b[:, 1:3]", values[:, 1:3].T, vector=True)


@pytest.mark.parametrize(
    ("index", "words"),
    [
        ("[3]", "3 is beyond axis 0, of length 3"),
        ("[0, -3]", "-3 is beyond axis 1"),
        ("[0,0,0,0]", "indexes 4 axes of 3"),
        ("[..., 0, ...]", "only once"),
        ("[::0]", "step cannot be 0"),
        ("[" + "None," * 40 + "]", "43 axes"),
        *[
            (text, "no index that lacli reads")
            for text in (
                "[]",
                "[[0, 1]]",
                "[1.0]",
                "[True]",
                "[1+1]",
                "[end]",
                "[print(1)]",
                "[0 1]",
            )
        ],
    ],
)
def test_a_bad_index_is_explained(tmp_path, index, words):
    np.save(tmp_path / "a.npy", numbers((3, 2, 2)))
    assert words in refusal(f"{tmp_path}/a.npy{index}")


@pytest.fixture
def fits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = np.random.default_rng(0).normal(size=(9, 4, 7))
    np.save("fit.npy", values)
    return values


def test_commands_tools_and_shards_read_the_same(cli, fits):
    spec = "fit.npy[::-2, 1, 1:]"
    assert cli("eigh", spec, "out.h5", "--packed", "upper").code == 0
    np.save("cut.npy", fits[::-2, 1, 1:])
    cli("eigh", "cut.npy", "cut.h5", "--packed", "upper")
    for k in range(2):
        cli("eigh", spec, f"part{k}.h5", "--packed", "upper", "--shard", f"{k}/2")
    assert cli("merge", "part*.h5", "merged.h5").code == 0
    for other in ("cut.h5", "merged.h5"):
        assert cli("diff", "out.h5", other, "--rtol", "0", "--strict").code == 0
    for same in (spec, "fit.npy", "cut.npy"):
        assert cli("verify", same, "out.h5", "--strict").code == 0
    assert cli("verify", "fit.npy[::2, 1, 1:]", "out.h5").code == 1
    with h5py.File("out.h5") as indexed, h5py.File("cut.h5") as plain:
        assert json.loads(indexed.attrs["inputs"])[0]["index"] == "[::-2,1,1:]"
        assert "index" not in json.loads(plain.attrs["inputs"])[0]
    cli("eigh", "fit.npy[::2, 1, 1:]", "part1.h5", "--packed", "upper", "--shard", "1/2")
    assert "the inputs differ" in cli("merge", "part0.h5", "part1.h5", "merged.h5").stderr
    assert json.loads(cli("inspect", spec, "--json").stdout)["arrays"][0]["shape"] == [5, 6]
    assert "read whole" in cli("check", "out.h5[0]").stderr


def test_a_new_axis_makes_a_sweep_of_a_formula(cli, fits):
    np.save("e.npy", e := np.arange(3.0))
    words = ["e=e.npy[:,None]", "A=-[:,:2,:2]", "x.npz"]
    with open("fit.npy", "rb") as file:
        done = cli("eval", "e: scalar; x = e * A", *words, stdin=file.read())
    assert done.code == 0
    np.testing.assert_array_equal(np.load("x.npz")["x"], e[:, None, None, None] * fits[:, :2, :2])
    assert cli("verify", "e=e.npy", "A=fit.npy[:,:2,:2]", "x.npz", "--strict").code == 0


def test_axes_go_by_name():
    values, labels = numbers((2, 3, 4, 2)), Labels(("row", "time", None, "column"))

    def read(*axes, labels=labels):
        with ExitStack() as resources:
            stack = stack_of(InMemory(values), "", Layout(axes), labels=labels)
            return contents(resources.enter_context(stack)), stack.labels.dimensions

    found, names = read("column", 0)
    np.testing.assert_array_equal(found, values.transpose(1, 2, 3, 0))
    assert names == ("time", None, "column", "row")
    twice = replace(labels, dimensions=("n", "time", None, "n"))
    np.testing.assert_array_equal(read("n", "n", labels=twice)[0], values.transpose(1, 2, 0, 3))
    for axes, own, words in [
        (("row", "col"), labels, "its dimensions are row, time, -, column"),
        (("row", 0), labels, "two different axes"),
        (("n", "time"), twice, "2 times"),
        (("row", "col"), None, "it names none"),
    ]:
        with pytest.raises(ValueError, match=words):
            read(*axes, labels=own)


def test_an_index_on_standard_input_follows_two_dashes(cli):
    refused = cli("inv", "-[:1,:1]", "-", stdin=b"2,0\n0,4\n")
    assert (refused.code, "then --, then the inputs" in refused.stderr) == (2, True)
    done = cli("inv", "--format", "tsv", "--", "-[1:,1:]", "-", stdin=b"2,0\n0,4\n")
    assert "0.25" in done.stdout.split()
