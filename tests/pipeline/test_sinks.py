"""Every kind of output holds what was written, and appears whole or not at all."""

import errno
import fcntl
import json
import os
import zipfile
from math import prod
from unittest import mock

import h5py
import hdf5plugin  # noqa: F401  (reads zstd)
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lacli.arrays import Item
from lacli.errors import InputError, MachineError
from lacli.formats import Provenance
from lacli.formats.sinks import chunks, disk, open_sink
from lacli.operations import DTYPES

OUTPUTS = ["out.h5", "out.npz", "out.npy", "out/"]
ATTRIBUTES = {"command": "svd", "options": {"keep": None}, "inputs": [], "device": "cpu"}
PROVENANCE = Provenance("svd", {"keep": None}, (), "cpu")
ITEMS = {"a": Item((2, 2), np.dtype(float)), "info": Item((), np.dtype(np.int32))}


def load(output, name="a"):
    if output.endswith(".h5"):
        with h5py.File(output) as file:
            return file[name][()]
    if output.endswith(".npz"):
        with np.load(output) as archive:
            return archive[name]
    return np.load(f"{output}{name}.npy" if output.endswith("/") else output)


def filled(output, value, provenance=PROVENANCE, **options):
    sink = open_sink(output, (3,), ITEMS, provenance, **options)
    sink.write(0, {"a": np.full((3, 2, 2), float(value)), "info": np.zeros(3, np.int32)})
    return sink


def save(output, value, provenance=PROVENANCE, **options):
    with filled(output, value, provenance, **options) as sink:
        sink.commit()


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    kind=st.sampled_from(
        [(output, None) for output in OUTPUTS] + [("out.h5", "gzip"), ("out.h5", "zstd")] * 2
    ),
    batch=st.lists(st.sampled_from([0, 1, 2, 3, 3, 5, 5, 7]), max_size=3).map(tuple),
    shape=st.lists(st.sampled_from([0, 1, 2, 3, 3, 5, 5]), max_size=2).map(tuple),
    dtype=st.sampled_from(DTYPES),
    column_major=st.booleans(),
    block=st.integers(1, 20),
    chunk_bytes=st.sampled_from([16, 100, 1000, 1 << 20]),
)
def test_round_trip(tmp_path_factory, kind, batch, shape, dtype, column_major, block, chunk_bytes):
    output, compress = f"{tmp_path_factory.mktemp('sink')}/{kind[0]}", kind[1]
    count = prod(batch)
    values = np.arange(count * prod(shape)) * (1 + 2j if "complex" in dtype else 1)
    arrays = {
        "a": values.astype(dtype).reshape(count, *shape),
        "info": np.arange(count, dtype=np.int32),
    }
    items = {name: Item(array.shape[1:], array.dtype) for name, array in arrays.items()}
    options = {"compress": compress, "column_major": column_major, "threads": 2}
    with (
        mock.patch.object(chunks, "_CHUNK_BYTES", chunk_bytes),
        open_sink(output, batch, items, PROVENANCE, **options) as sink,
    ):
        for start in range(0, count, block):
            sink.write(start, {name: x[start : start + block] for name, x in arrays.items()})
        sink.commit()
    expected = arrays["a"].reshape(batch + shape)
    if column_major and output.endswith(".h5") and len(shape) == 2:
        expected = expected.mT
    np.testing.assert_array_equal(load(output), expected, strict=True)
    if not output.endswith(".npy"):
        np.testing.assert_array_equal(load(output, "info"), arrays["info"].reshape(batch))


def test_every_kind_records_the_same_attributes():
    for output in OUTPUTS:
        save(output, 1)
    with h5py.File("out.h5") as file:
        stored = dict(file.attrs)
    stored |= {key: json.loads(stored[key]) for key in ("options", "inputs")}
    assert stored.keys() - ATTRIBUTES.keys() == {"lacli_format", "lacli_version", "layout"}
    assert stored | ATTRIBUTES | {"lacli_format": 1, "layout": "row-major"} == stored
    with zipfile.ZipFile("out.npz") as archive:
        assert archive.testzip() is None
        assert json.loads(archive.read("lacli.json")) == stored
    with open("out/lacli.json") as file:
        assert json.load(file) == stored | {"arrays": ["a", "info"]}


def test_complex_is_the_r_i_compound_in_an_old_superblock():
    with open_sink("out.h5", (), {"a": Item((), np.dtype(complex))}, None) as sink:
        sink.write(0, {"a": np.array([1 + 2j])})
        sink.commit()
    with h5py.File("out.h5") as file:
        stored = file["a"].id.get_type()
        assert [stored.get_member_name(i) for i in range(stored.get_nmembers())] == [b"r", b"i"]
        assert file.id.get_create_plist().get_version()[0] == 0
        assert not file.attrs


@pytest.mark.parametrize("output", OUTPUTS)
class TestReplacing:
    def test_nothing_is_left_without_commit(self, output):
        with filled(output, 1):
            assert os.listdir() == [output.rstrip("/") + ".lacli-partial"]
        assert os.listdir() == []

    def test_an_earlier_result_stays_until_the_new_one_is_on_disk(self, output, monkeypatch):
        save(output, 1)
        seen_at_sync = []
        monkeypatch.setattr(os, "fsync", lambda _: seen_at_sync.append(load(output).max()))
        save(output, 2)
        assert set(seen_at_sync) == {1}
        assert load(output).max() == 2
        assert os.listdir() == [output.rstrip("/")]

    def test_other_data_needs_force(self, output):
        save(output, 1, provenance=None)
        with pytest.raises(InputError, match="--force"):
            save(output, 2)
        assert load(output).max() == 1
        save(output, 2, force=True)
        assert load(output).max() == 2

    def test_data_that_appears_meanwhile_is_kept(self, output):
        other = "other" + output.removeprefix("out")
        save(other, 1, provenance=None)
        with filled(output, 2) as sink, pytest.raises(InputError, match="--force"):
            os.rename(other, output)
            sink.commit()
        assert load(output).max() == 1

    def test_a_second_run_is_refused_and_disturbs_nothing(self, output):
        with filled(output, 1) as first:
            with pytest.raises(InputError, match="another lacli run"):
                save(output, 2)
            first.commit()
        assert load(output).max() == 1

    def test_without_locks_the_first_run_notices_the_second(self, output, monkeypatch):
        monkeypatch.setattr(fcntl, "flock", mock.Mock(side_effect=OSError(errno.ENOLCK, "")))
        with filled(output, 1) as first, filled(output, 2) as second:
            with pytest.raises(MachineError):
                first.commit()
            second.commit()
        assert load(output).max() == 2

    def test_a_link_stays_a_link_and_the_mode_is_kept(self, output):
        save(output, 1)
        os.chmod(output, 0o750)
        os.symlink(output.rstrip("/"), f"link-{output.rstrip('/')}")
        save(f"link-{output}", 2)
        assert load(output).max() == 2
        assert os.stat(output).st_mode & 0o777 == 0o750

    def test_the_longest_name(self, output):
        output = output.rjust(255, "x")
        save(output, 1)
        assert load(output).max() == 1

    def test_a_missing_folder(self, output):
        with pytest.raises(InputError, match="does not exist"):
            save(f"missing/{output}", 1)

    def test_a_size_that_no_disk_holds(self, output):
        with pytest.raises(InputError, match=r"needs \d+\.\d PiB"):
            open_sink(output, (10**15,), ITEMS, PROVENANCE)
        assert os.listdir() == []


@pytest.mark.parametrize("stray", ["notes.txt", "mine.npy"])
def test_a_folder_with_other_files_is_never_replaced(tmp_path, stray):
    save("out/", 1)
    (tmp_path / "out" / stray).write_text("mine")
    with pytest.raises(InputError, match=stray):
        save("out/", 2, force=True)
    assert (tmp_path / "out" / stray).read_text() == "mine"


def test_a_folder_is_replaced_where_names_cannot_be_exchanged(monkeypatch):
    monkeypatch.setattr(disk, "exchange", lambda *_: False)
    os.mkdir("out")
    save("out/", 1)
    save("out/", 2)
    assert load("out/").max() == 2
    assert os.listdir() == ["out"]


def test_special_files_are_never_replaced():
    os.mkfifo("out.npy")
    os.mkdir("out.h5")
    for output, word in [("out.npy", "regular"), ("out.h5", "folder"), ("out.npy/", "not a")]:
        with pytest.raises(InputError, match=word):
            save(output, 1, force=True)


@pytest.mark.parametrize("compress", [None, "gzip"])
@pytest.mark.parametrize("dtype", ["int32", *DTYPES])
def test_a_number_without_batch_axes_is_stored(dtype, compress):
    items = {"a": Item((), np.dtype(dtype)), "info": ITEMS["info"]}
    with open_sink("out.h5", (), items, PROVENANCE, compress=compress) as sink:
        sink.write(0, {"a": np.array([7], dtype), "info": np.array([3], np.int32)})
        sink.commit()
    assert (load("out.h5"), load("out.h5", "info")) == (7, 3)
