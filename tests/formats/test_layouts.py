"""Any layout, chunking and block size gives the same numbers, in linear time."""

import io
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from math import prod
from pathlib import Path
from unittest import mock

import h5py
import netCDF4
import numpy as np
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st
from stack_reading import assert_reads, numbers, pairs, refusal, save_hdf5

from lacli.errors import MachineError
from lacli.formats import Layout, open_stack
from lacli.formats.storage import base, elements, hdf5_chunks, raw, slabs

DTYPES = ["<f8", ">f8", "<f4", "<f2", "<c16", ">c8", "<i2", ">u4", "?"]
LAYOUTS = ["npy", "fortran", "npz", "deflated", "fortran deflated", "stdin", "fortran stdin"]
LAYOUTS += ["hdf5", "chunked", "gzip", "lzf", "column-major", "pairs", "triqs", "mat5", "netcdf"]


def small_limits(size):
    """Shrinks every buffer, so that tiny arrays take the paths of huge ones."""
    limits = {
        slabs: {
            "SLAB_BYTES": 2 * size,
            "TILE_BYTES": size,
            "LONG_RUN_BYTES": 64,
            "SHORT_RUN_BYTES": 32,
        },
        raw: {"_PIECE_BYTES": size, "LONG_RUN_BYTES": 64},
        base: {"_PIECE_BYTES": size},
        elements: {"_TILE_BYTES": size},
        hdf5_chunks: {"_GROUP_BYTES": size, "SMALLEST_CHUNK_BYTES": 0},
    }
    patches = ExitStack()
    for module, values in limits.items():
        patches.enter_context(mock.patch.multiple(module, **values))
    return patches


def save(layout, path, values, chunks):
    """Returns the spec, the options that read it, and the values that the writer's user sees."""
    options = {}
    if "fortran" in layout:
        values = np.asfortranarray(values)
    if layout in ("npz", "deflated", "fortran deflated"):
        with path.open("wb") as file:
            (np.savez if layout == "npz" else np.savez_compressed)(file, a=values)
    elif layout in ("npy", "fortran", "stdin", "fortran stdin"):
        with path.open("wb") as file:
            np.save(file, values)
    elif layout in ("hdf5", "column-major"):
        options["column_major"] = layout == "column-major"
        save_hdf5(path, values.mT if options["column_major"] else values)
    elif layout in ("chunked", "gzip", "lzf"):
        filters = {} if layout == "chunked" else {"compression": layout, "shuffle": True}
        save_hdf5(
            path, values, chunks=chunks, fletcher32=layout == "gzip" and chunks[0] > 1, **filters
        )
    elif layout == "pairs":
        values = numbers(values.shape, np.complex128)
        save_hdf5(path, pairs(values, ("real", "imag"), ">i4"), chunks=chunks)
    elif layout == "triqs":
        values = numbers(values.shape, np.complex64)
        parts = np.stack([values.real, values.imag], axis=-1)
        save_hdf5(path, parts, attributes={"__complex__": 1}, chunks=(*chunks, 1))
    elif layout == "mat5":
        values = numbers(values.shape, np.complex128)
        scipy.io.savemat(path, {"A": values.mT.T}, appendmat=False)
    else:
        values = numbers(values.shape)
        with netCDF4.Dataset(path, "w") as file:
            names = [file.createDimension(f"d{i}", n).name for i, n in enumerate(values.shape)]
            file.createVariable("A", "f8", names, chunksizes=chunks)[...] = values
    return "-" if "stdin" in layout else str(path), options, values


class Pipe(io.BytesIO):
    def seekable(self):
        return False


@pytest.mark.parametrize("layout", LAYOUTS)
@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(data=st.data())
def test_round_trip(layout, data):
    shape = tuple(data.draw(st.lists(st.integers(1, 6), min_size=2, max_size=4), label="shape"))
    chunks = tuple(data.draw(st.integers(1, extent), label="chunk") for extent in shape)
    values = numbers(shape, dtype := data.draw(st.sampled_from(DTYPES)))
    if dtype == "?":
        values = numbers(shape) % 3 == 0
    axes = data.draw(st.none() | st.permutations(range(len(shape))).map(lambda p: tuple(p[:2])))
    item_axes, block = (
        data.draw(st.integers(0, 2), label="item axes"),
        data.draw(st.integers(1, 40)),
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        small_limits(data.draw(st.sampled_from([64, 256, 1 << 20]))),
    ):
        path = Path(folder, "input")
        spec, options, expected = save(layout, path, values, chunks)
        expected = np.moveaxis(expected, axes or (-2, -1), (-2, -1))
        stdin = mock.Mock(buffer=Pipe(path.read_bytes()))
        with (
            mock.patch("sys.stdin", stdin),
            open_stack(spec, Layout(axes=axes, **options)) as stack,
        ):
            assert stack.shape == expected.shape
            assert stack.dtype == expected.dtype.newbyteorder("=")
            stack.threads = data.draw(st.integers(1, 3), label="threads")
            items = expected.reshape(-1, *expected.shape[expected.ndim - item_axes :])
            wide = data.draw(st.sampled_from([stack.dtype, np.complex128]), label="read as")
            starts = list(range(data.draw(st.integers(0, len(items) - 1)), len(items), block))
            for start in starts if stack.sequential else data.draw(st.permutations(starts[:20])):
                out = np.zeros(items[start : start + block].shape, wide)
                stack.read(start, out)
                np.testing.assert_array_equal(out, items[start : start + block])
            stack.finish()


@pytest.mark.parametrize("chunks", [(64, 1, 1, 1), (5, 7, 2, 4), (1, 30, 4, 1), (64, 30, 4, 4)])
@pytest.mark.parametrize("limit", [4096, 1 << 20])
def test_no_chunk_is_decoded_twice(tmp_path, chunks, limit):
    values = numbers((64, 30, 4, 4))
    path = save_hdf5(tmp_path / "a.h5", values, chunks=chunks, compression="gzip")
    out = np.empty((64 * 30, 4, 4))
    with (
        small_limits(limit),
        mock.patch.object(hdf5_chunks.zlib, "decompress", wraps=hdf5_chunks.zlib.decompress) as spy,
        open_stack(str(path)) as stack,
    ):
        for start in range(0, len(out), 13):
            stack.read(start, out[start : start + 13])
    with h5py.File(path) as file:
        assert spy.call_count == file["A"].id.get_num_chunks()
    np.testing.assert_array_equal(out.reshape(values.shape), values)


@pytest.mark.parametrize("shape", [(20000, 4, 4), (300, 70, 4, 4), (9, 300, 200)])
def test_fortran_order_is_read_once_and_in_long_runs(tmp_path, shape):
    values = numbers(shape)
    np.save(tmp_path / "a.npy", np.asfortranarray(values))
    out = np.empty((prod(shape[:-2]), *shape[-2:]))
    with mock.patch("os.preadv", wraps=os.preadv) as spy, open_stack(f"{tmp_path}/a.npy") as stack:
        for start in range(0, len(out), 7):
            stack.read(start, out[start : start + 7])
    assert sum(len(call.args[1][0]) for call in spy.call_args_list) == values.nbytes
    assert values.nbytes / spy.call_count > 8192
    np.testing.assert_array_equal(out.reshape(shape), values)


def test_threads_read_side_by_side(tmp_path):
    values = numbers((3000, 8, 8))
    path = save_hdf5(tmp_path / "a.h5", values, chunks=(700, 2, 1), compression="gzip")
    out = np.empty_like(values)
    with open_stack(str(path)) as stack, ThreadPoolExecutor(4) as pool:
        stack.threads = 2
        assert stack.alignment(2) == 700
        list(pool.map(lambda start: stack.read(start, out[start : start + 90]), range(0, 3000, 90)))
    np.testing.assert_array_equal(out, values)


def test_temporary_file_that_cannot_be_made_is_a_machine_failure(tmp_path, monkeypatch):
    path = save_hdf5(tmp_path / "a.h5", numbers((64, 4, 4)), chunks=(64, 1, 1))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with (
        small_limits(256),
        open_stack(str(path)) as stack,
        pytest.raises(MachineError, match="TMPDIR"),
    ):
        stack.read(0, np.empty((1, 4, 4)))


def test_axes_count_after_the_conventions(tmp_path):
    values = numbers((2, 3, 4))
    path = save_hdf5(tmp_path / "a.h5", values)
    assert_reads(path, values.mT.transpose(2, 0, 1), column_major=True, axes=(0, 1))
    assert_reads(path, values.mT, axes=(-1, -2))
    assert_reads(path, values, column_major=True, vector=True)
    for axes in [(0, 0), (0, 3), (2, -1), (-4, 0)]:
        assert "--axes" in refusal(path, axes=axes)


@pytest.mark.parametrize(
    ("scheme", "entries"),
    [
        ("upper", "00 01 02 11 12 22"),
        ("lower", "00 10 11 20 21 22"),
        ("diagonal-first", "00 11 22 01 02 12"),
        ("voigt", "00 11 22 12 02 01"),
        ("upper", "00 01 02 03 11 12 13 22 23 33"),
        ("lower", "00 10 11 20 21 22 30 31 32 33"),
        ("diagonal-first", "00 11 22 33 01 02 03 12 13 23"),
        ("lower", "00"),
    ],
)
@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_packed_triangle_becomes_a_hermitian_matrix(tmp_path, scheme, entries, dtype):
    rows, columns = np.array([list(map(int, entry)) for entry in entries.split()]).T
    general = numbers((2, 5, rows.max() + 1, rows.max() + 1), dtype)
    hermitian = general + general.mT.conj()
    path = save_hdf5(tmp_path / "a.h5", hermitian[..., rows, columns])
    assert_reads(path, hermitian, packed=scheme)
    assert_reads(path, hermitian, packed=scheme, column_major=True)
    assert_reads(path, hermitian.swapaxes(0, 1), packed=scheme, axes=(0, 2))


@pytest.mark.parametrize(("scheme", "length"), [("upper", 7), ("voigt", 10)])
def test_packed_length_has_to_be_that_of_a_triangle(tmp_path, scheme, length):
    assert "last axis" in refusal(save_hdf5(tmp_path / "a.h5", np.ones((4, length))), packed=scheme)


@pytest.mark.parametrize("shape", [(0, 3, 3), (4, 0, 3), (2, 0, 3, 3), (0, 0), (), (5,)])
def test_arrays_that_are_empty_or_have_few_axes(tmp_path, shape):
    values = numbers(shape)
    np.save(tmp_path / "c.npy", values)
    np.savez_compressed(tmp_path / "f.npz", np.array(values, order="F"))
    for path in (tmp_path / "c.npy", tmp_path / "f.npz", save_hdf5(tmp_path / "a.h5", values)):
        assert_reads(path, values)


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("7,3\n2,1\n1,2\n", "--header"),
        ("7,2,1\n3,1,2\n", "--row-labels 1"),
        ("2,1,1,2\n3,1,1,3\n", "each row is one matrix, give --reshape 2,2"),
        ("2,1\n1,2\n3,1\n1,3\n", "one under the other, give --reshape 2,2"),
    ],
)
def test_text_that_is_not_square_gets_the_hints_for_tables(cli, text, hint):
    done = cli("inv", "-", "-", stdin=text.encode())
    assert (done.code, hint in done.stderr) == (2, True)
