"""Plain HDF5: types, filters, links, and data that is elsewhere or absent."""

import errno
import fcntl
import os
import subprocess
import sys
import zlib

import h5py
import hdf5plugin
import numpy as np
import pytest
from stack_reading import assert_reads, load, numbers, pairs, refusal, save_hdf5, warnings_of

from lacli.formats import Layout, open_stack
from lacli.formats.storage import hdf5, hdf5_chunks

VALUES = numbers((6, 4, 3))
COMPLEX = numbers((6, 4, 3), np.complex128)
LARGE = numbers((96, 8, 8))
STORAGE = [{}, {"chunks": (4, 3, 2), "compression": "gzip", "shuffle": True}]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.h5"


@pytest.fixture(params=[0, 1 << 30], ids=["own decoder", "library"])
def either_decoder(request, monkeypatch):
    monkeypatch.setattr(hdf5_chunks, "SMALLEST_CHUNK_BYTES", request.param)


@pytest.mark.parametrize(
    "names", [("r", "i"), ("real", "imag"), ("Real", "Imaginary"), ("re", "im")]
)
@pytest.mark.parametrize(
    ("part", "dtype"), [("<f8", "c16"), (">f4", "c8"), ("<i2", "c16"), ("<f2", "c8")]
)
@pytest.mark.parametrize("storage", STORAGE)
def test_complex_spellings(path, names, part, dtype, storage, either_decoder):
    assert_reads(save_hdf5(path, pairs(COMPLEX, names, part), **storage), COMPLEX.astype(dtype))


@pytest.mark.parametrize(
    "stored",
    [
        [("imag", "f8"), ("real", "f8")],
        [("real", "f4"), ("imag", "f8")],
        {"names": ["real", "imag"], "formats": ["f8", "f8"], "offsets": [16, 0], "itemsize": 32},
    ],
)
def test_fields_in_any_order_and_place(path, stored):
    values = np.zeros(COMPLEX.shape, stored)
    values["real"], values["imag"] = COMPLEX.real, COMPLEX.imag
    assert_reads(save_hdf5(path, values), COMPLEX)


@pytest.mark.parametrize("offsets", [(0, 8), (8, 0)])
def test_h5py_spelling_with_other_offsets(path, offsets):
    stored = np.dtype({"names": ["r", "i"], "formats": ["f8", "f8"], "offsets": offsets})
    assert_reads(save_hdf5(path, pairs(COMPLEX, "ri").astype(stored)), COMPLEX)


def create_typed(path, file_type, values, memory_type=None):
    with h5py.File(path, "w") as file:
        space = h5py.h5s.create_simple(values.shape)
        h5py.h5d.create(file.id, b"A", file_type, space).write(space, space, values, memory_type)
    return path


@pytest.mark.skipif(h5py.version.hdf5_version_tuple < (2,), reason="needs HDF5 2.0")
@pytest.mark.parametrize("name", ["COMPLEX_IEEE_F64LE", "COMPLEX_IEEE_F64BE"])
def test_native_complex(path, name):
    create_typed(path, getattr(h5py.h5t, name), COMPLEX, h5py.h5t.NATIVE_DOUBLE_COMPLEX)
    assert_reads(path, COMPLEX)


def test_types_whose_bytes_are_not_those_of_numpy(path):
    twelve_bits = h5py.h5t.STD_I16LE.copy()
    twelve_bits.set_precision(12)
    twelve_bits.set_offset(3)
    assert_reads(create_typed(path, twelve_bits, -VALUES.astype("i2")), -VALUES.astype("i2"))
    bfloat16 = h5py.h5t.IEEE_F32LE.copy()
    bfloat16.set_fields(15, 7, 8, 0, 7)
    bfloat16.set_size(2)
    np.testing.assert_array_equal(load(create_typed(path, bfloat16, VALUES)), VALUES)
    mask = (VALUES % 2).astype("u1")  # PyTables and JLD2 store booleans as bit fields.
    assert_reads(create_typed(path, h5py.h5t.STD_B8LE, mask, h5py.h5t.STD_B8LE), mask)


@pytest.mark.parametrize("dtype", [bool, np.longdouble, h5py.enum_dtype({"no": 0, "yes": 1}, "i2")])
def test_booleans_enumerations_and_long_double(path, dtype):
    values = (VALUES % 2).astype(dtype)
    assert_reads(save_hdf5(path, values), values)


@pytest.mark.parametrize("dtype", ["S3", [("x", "f8"), ("y", "f8")], h5py.vlen_dtype("f8")])
def test_refused_dtype_is_quoted(path, dtype):
    assert str(np.dtype(dtype)) in refusal(save_hdf5(path, None, shape=(2, 2), dtype=dtype))


@pytest.mark.parametrize("outer", [0, 1, 2])
@pytest.mark.parametrize("chunked", [False, True])
def test_array_datatype(path, outer, chunked, either_decoder):
    storage = {"compression": "gzip", "shuffle": True} if chunked and outer else {}
    with h5py.File(path, "w") as file:
        dtype = np.dtype((">f8", VALUES.shape[outer:]))
        file.create_dataset("A", VALUES.shape[:outer], dtype, **storage)[...] = VALUES
    assert_reads(path, VALUES)
    with open_stack(str(path), Layout(axes=(0, 1))) as stack:
        stack.read(1, out := np.empty((1, 6, 4)))
    np.testing.assert_array_equal(out[0], VALUES[..., 1])


def test_user_block_and_compact_layout(path):
    with h5py.File(path, "w", userblock_size=2048) as file:
        file["A"] = VALUES
        file.create_dataset("never", (2, 2), "f8", fillvalue=5)
        compact = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        compact.set_layout(h5py.h5d.COMPACT)
        file.create_dataset("compact", data=VALUES, dcpl=compact)
        file["nothing"] = h5py.Empty("f8")
    assert_reads(f"{path}:A", VALUES)
    assert_reads(f"{path}:compact", VALUES)
    assert_reads(f"{path}:never", np.full((2, 2), 5.0))
    assert "never written" in warnings_of(f"{path}:never")
    assert "no values" in refusal(f"{path}:nothing")


def test_user_block_added_afterwards(path):
    path.write_bytes(bytes(512) + save_hdf5(path, VALUES).read_bytes())
    assert_reads(path, VALUES)


def test_skipped_filters_and_unwritten_chunks(path, either_decoder):
    with h5py.File(path, "w") as file:
        options = {"chunks": (24, 8, 8), "compression": "gzip", "shuffle": True, "fillvalue": 7}
        dataset = file.create_dataset("A", LARGE.shape, "f8", **options)
        dataset[:24] = LARGE[:24]
        dataset.id.write_direct_chunk((24, 0, 0), LARGE[24:48].tobytes(), 0b11)
        dataset.id.write_direct_chunk((48, 0, 0), zlib.compress(LARGE[48:72].tobytes()), 0b01)
    assert_reads(path, np.concatenate([LARGE[:72], np.full((24, 8, 8), 7.0)]))
    assert "never written (1 of 4)" in warnings_of(path)


@pytest.mark.parametrize(("dtype", "read_as"), [("f4", "f4"), (">i2", "f8"), ("c16", "c16")])
@pytest.mark.parametrize("libver", ["earliest", "latest"])
@pytest.mark.parametrize("maxshape", [None, (None, 4, 3), (6, 4, None)])
def test_unwritten_chunks_without_fill(path, dtype, read_as, libver, maxshape, either_decoder):
    expected = np.full(VALUES.shape, np.nan, read_as)
    with h5py.File(path, "w", libver=libver) as file:
        options = {"chunks": (4, 2, 1), "maxshape": maxshape, "fill_time": "never"}
        dataset = file.create_dataset("A", VALUES.shape, dtype, **options)
        for written in np.s_[:4, :2], np.s_[4:, 2:, 1]:
            dataset[written] = expected[written] = VALUES[written].astype(read_as)
    assert_reads(path, expected)
    assert_reads(path, np.moveaxis(expected, 2, 0), axes=(0, 1))
    assert "(8 of 12), and they read as NaN" in warnings_of(path)


@pytest.mark.parametrize("chunks", [None, (1, 2, 2)])
def test_unwritten_dataset_without_fill(path, chunks):
    save_hdf5(path, None, shape=(3, 2, 2), dtype="f8", chunks=chunks, fill_time="never")
    assert_reads(path, np.full((3, 2, 2), np.nan))
    assert "never written" in warnings_of(path)


def test_gaps_show_through_a_complex_axis(path):
    save_hdf5(path, None, attributes={"__complex__": 1}, shape=(2, 2, 2), dtype="f8")
    with open_stack(str(path)) as stack:
        assert stack.has_gaps


@pytest.mark.parametrize("dtype", ["f8", "u1", "c8"])
def test_sound_chunks_never_reach_the_library(path, dtype, monkeypatch):
    values = numbers((1001, 15, 15), dtype)
    save_hdf5(path, values, chunks=(301, 15, 15), compression="gzip", shuffle=True, fletcher32=True)
    monkeypatch.setattr(hdf5.H5pyStorage, "read", None)
    assert_reads(path, values)


@pytest.mark.parametrize(("fletcher32", "back"), [(False, 50), (True, 50), (True, 1)])
def test_damaged_chunk(path, fletcher32, back, either_decoder):
    save_hdf5(path, LARGE, chunks=(48, 8, 8), compression="gzip", fletcher32=fletcher32)
    with h5py.File(path) as file:
        chunk = file["A"].id.get_chunk_info(1)
    data = bytearray(path.read_bytes())
    data[chunk.byte_offset + chunk.size - back] ^= 0x10
    path.write_bytes(data)
    assert "damaged" in refusal(path)


@pytest.mark.parametrize("plugin", [hdf5plugin.Zstd, hdf5plugin.Blosc, hdf5plugin.LZ4])
def test_plugin_filters(path, plugin):
    assert_reads(save_hdf5(path, LARGE, **plugin()), LARGE)


@pytest.mark.parametrize(("blocked", "code"), [("hdf5plugin", 2), ("nothing", 0)])
def test_plugins_are_loaded_on_demand_or_their_extra_is_named(path, blocked, code, monkeypatch):
    monkeypatch.delenv("HDF5_PLUGIN_PATH", raising=False)  # Importing netCDF4 sets it.
    save_hdf5(path, LARGE, **hdf5plugin.Zstd())
    script = f"import sys; sys.modules['{blocked}'] = None; from lacli.cli import main; main()"
    done = subprocess.run([sys.executable, "-P", "-c", script, "show", path], capture_output=True)
    assert (done.returncode, b"`formats`" in done.stderr) == (code, bool(code))


def test_unknown_filter(path):
    save_hdf5(path, None, shape=(2, 2), dtype="f8", compression=399, allow_unknown_filter=True)
    assert "filter 399" in refusal(path)


def test_links_to_one_dataset_count_once(path, tmp_path):
    save_hdf5(tmp_path / "data.h5", VALUES, "g/A")
    with h5py.File(tmp_path / "data.h5", "a") as file:
        file["g/hard"], file["soft"], file["g/loop"] = file["g/A"], h5py.SoftLink("/g/A"), file["g"]
        file["back"] = h5py.ExternalLink("a.h5", "/")
    with h5py.File(path, "w") as file:
        file["one"], file["all"] = (
            h5py.ExternalLink("data.h5", "g/A"),
            h5py.ExternalLink("data.h5", "/"),
        )
        file["vector"], file["type"], file["circle"] = (
            np.ones(3),
            np.dtype("f4"),
            h5py.SoftLink("/circle"),
        )
    for spec in (path, f"{path}:one", f"{path}:/all/soft", f"{path}:all/g/loop/hard"):
        assert_reads(spec, VALUES)
    with open_stack(str(path)) as stack:
        assert {file.name for file in stack.paths} == {"a.h5", "data.h5"}


def test_broken_link(path):
    with h5py.File(save_hdf5(path, VALUES), "a") as file:
        file["B"] = h5py.ExternalLink("gone.h5", "/B")
    assert "gone.h5" in refusal(f"{path}:B")
    assert "gone.h5" in warnings_of(path)
    assert not warnings_of(f"{path}:A")


def test_ambiguity_lists_the_candidates(path):
    for index in range(30):
        save_hdf5(path, VALUES, f"g/H{index:02}")
    assert "/g/H00  (6, 4, 3)  float64" in refusal(path)
    assert "10 more" in refusal(path)
    assert "is a group" in refusal(f"{path}:g")
    assert "has no g/H00/x" in refusal(f"{path}:g/H00/x")


def test_names_that_are_not_utf8(tmp_path, cli):
    path = save_hdf5(tmp_path / os.fsdecode(b"\xe9.h5"), VALUES, b"caf\xe9")
    assert_reads(path, VALUES)
    assert_reads(f"{path}:{os.fsdecode(b'caf' + bytes([0xE9]))}", VALUES)
    assert "has no" in refusal(f"{path}:{os.fsdecode(bytes([0xFF]))}")
    assert "caf" in cli("inspect", path).stdout


def test_scale_factor_outside_netcdf_draws_a_warning(path):
    assert "scale_factor" in warnings_of(save_hdf5(path, VALUES, attributes={"scale_factor": 0.1}))


def test_truncated_anywhere(path):
    data = save_hdf5(path, VALUES).read_bytes()
    for length in range(8, len(data), 97):
        path.write_bytes(data[:length])
        assert "truncated" in refusal(path)


def test_locked_by_a_writer(path):
    with save_hdf5(path, VALUES).open() as writer:
        fcntl.flock(writer, fcntl.LOCK_EX)
        assert "locked" in refusal(path)


def test_file_system_without_locks(path, monkeypatch):
    save_hdf5(path, VALUES)
    opened = h5py.File.__init__

    def without_locks(self, name, *arguments, locking=None, **options):
        if name == path and locking is None:
            raise OSError(errno.ENOLCK, "unable to lock file")
        opened(self, name, *arguments, locking=locking, **options)

    monkeypatch.setattr(h5py.File, "__init__", without_locks)
    assert_reads(path, VALUES)


def test_external_storage(path, tmp_path):
    data = VALUES.tobytes()
    (tmp_path / "one.bin").write_bytes(b"head" + data[:100])
    (tmp_path / "two.bin").write_bytes(data[100:])
    segments = [("one.bin", 4, 100), ("two.bin", 0, h5py.h5f.UNLIMITED)]
    save_hdf5(path, None, shape=VALUES.shape, dtype="f8", external=segments)
    assert_reads(path, VALUES)
    (tmp_path / "two.bin").write_bytes(data[100:-8])
    assert "truncated" in refusal(path)
    (tmp_path / "two.bin").unlink()
    assert "two.bin" in refusal(path)
