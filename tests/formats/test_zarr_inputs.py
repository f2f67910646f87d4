"""Zarr stores as zarr-python and xarray write them, and what can happen to them afterwards."""

import json
import os
import pickle
import shutil
import sys
import time
from pathlib import Path

import numcodecs
import numpy as np
import pytest
import xarray as xr
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from stack_reading import assert_reads, contents, load, numbers, opened, refusal, warnings_of

from lacli.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning")
both_versions = pytest.mark.parametrize("version", [2, 3])
VALUES = numbers((6, 2, 3))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(values=VALUES, version=3, path="a.zarr", chunks=(2, 2, 3), **options):
    zarr.create_array(path, data=values, zarr_format=version, chunks=chunks, **options)
    return path


def save_dataset(values, version, **encoding):
    dataset = xr.Dataset({"A": (("t", "i", "j"), values)}, {"t": np.arange(len(values))})
    dataset.to_zarr("a.zarr", zarr_format=version, encoding={"A": encoding})
    return "a.zarr"


def chunk_files(path="a.zarr"):
    return sorted(p for p in Path(path).rglob("*") if p.is_file() and p.name[-1].isdigit())


def edit(path, change):
    document = json.loads(Path(path).read_text())
    change(document)
    Path(path).write_text(json.dumps(document))


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(data=st.data())
def test_any_chunks_in_any_order_of_axes(tmp_path_factory, data):
    shape = data.draw(st.lists(st.integers(1, 5), min_size=2, max_size=4).map(tuple))
    chunks = tuple(data.draw(st.integers(max(1, n // 2), n + 1)) for n in shape)
    values = numbers(shape, data.draw(st.sampled_from(["f4", ">f8", "i2", "c8", "c16"])))
    options = data.draw(
        st.sampled_from(
            [
                {"version": 2},
                {"version": 2, "order": "F"},
                {"version": 2, "chunk_key_encoding": {"name": "v2", "separator": "/"}},
                {"compressors": None},
                {"filters": zarr.codecs.TransposeCodec(order=range(len(shape))[::-1])},
                {"shards": tuple(2 * step for step in chunks)},
                {"chunk_key_encoding": {"name": "v2"}},
            ]
        )
    )
    path = save(values, path=tmp_path_factory.mktemp("z") / "a.zarr", chunks=chunks, **options)
    expected = values.astype(values.dtype.newbyteorder("="))
    assert_reads(path, expected)
    assert_reads(path, np.moveaxis(expected, 0, -1), axes=(-1, 0))
    assert not warnings_of(path)


@both_versions
@pytest.mark.parametrize(
    "encoding",
    [
        {},
        {"_FillValue": -999.0},
        {"dtype": "i2", "scale_factor": 0.5, "add_offset": 3.0, "_FillValue": -1},
        {"dtype": "i4", "_FillValue": -7},
    ],
)
def test_what_xarray_packs_and_masks(version, encoding):
    values = VALUES.copy()
    values[1, 0, 2] = np.nan
    assert_reads(save_dataset(values, version, **encoding), values)
    assert not warnings_of("a.zarr")


@both_versions
@pytest.mark.parametrize(
    "values", [numbers((3, 2, 2), "c16"), VALUES > 7, np.full((1, 1, 1), 65535, "u2")]
)
def test_other_dtypes_stay_as_they_are(version, values):
    assert_reads(save_dataset(values, version), values)


def test_a_fill_value_of_zero_marks_entries_only_for_xarray():
    values = VALUES - 1
    assert_reads(save(values, 2, fill_value=0), values)
    zarr.open_array("a.zarr").attrs["_ARRAY_DIMENSIONS"] = ["t", "i", "j"]
    assert_reads("a.zarr", np.where(values, values, np.nan))
    assert "zeros are missing entries" in warnings_of("a.zarr")


@both_versions
def test_groups_and_candidates(version):
    inner = xr.Dataset({"B": (("t", "i", "j"), -VALUES)}, {"lat": (("i", "j"), VALUES[0])})
    tree = xr.DataTree.from_dict({"/": xr.Dataset(coords={"t": np.arange(6)}), "/run/1": inner})
    tree.to_zarr("a.zarr", zarr_format=version)
    for spec in ("a.zarr", "a.zarr/", "a.zarr:run/1/B", "a.zarr/run/1", "a.zarr/run/1/B"):
        assert_reads(spec, -VALUES)
    assert "run/1/B" in refusal("a.zarr:run")
    with opened("a.zarr") as stack:
        assert {each.name for each in stack.labels.coordinates} == {"t", "lat"}
    with opened("a.zarr/run/1/B") as stack:
        assert [each.name for each in stack.labels.coordinates] == ["lat"]


@both_versions
def test_consolidated_metadata_may_be_stale(version):
    save_dataset(VALUES, version)
    zarr.open_array("a.zarr/A").append(VALUES)
    assert_reads("a.zarr", np.concatenate([VALUES, VALUES]))
    shutil.rmtree("a.zarr/t")
    assert "has lost t" in warnings_of("a.zarr")


@pytest.mark.parametrize(
    ("options", "fill"),
    [({}, 0), ({"version": 2, "fill_value": None}, 0), ({"fill_value": np.nan}, np.nan)],
)
def test_an_absent_chunk_is_pointed_out(options, fill):
    save(**options)
    chunk_files()[1].rename(chunk_files()[1].with_suffix(".1f.partial"))
    expected = VALUES.copy()
    expected[2:4] = fill
    assert_reads("a.zarr", expected)
    assert f"lacks 1 of its 3 chunks, which read as {float(fill)}" in warnings_of("a.zarr")


def test_a_chunk_absent_from_a_shard_is_pointed_out():
    values = VALUES.copy()
    values[2:4] = 0
    assert_reads(save(values, shards=(4, 2, 3)), values)
    assert "lacks 1 of its 3 chunks" in warnings_of("a.zarr")


def test_chunks_beyond_the_shape_do_not_make_up_for_absent_ones():
    save()
    chunk_files()[0].unlink()
    edit("a.zarr/zarr.json", lambda document: document.update(shape=[4, 2, 3]))
    assert "lacks 1 of its 2 chunks" in warnings_of("a.zarr")


@pytest.mark.parametrize("kept", [0, 0.5, 0.99])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compressors": None},
        {"compressors": zarr.codecs.BloscCodec()},
        {"version": 2, "compressors": numcodecs.Blosc()},
        {"version": 2, "compressors": numcodecs.Zlib()},
        {"shards": (4, 8, 8)},
        {"shards": {"shape": (4, 8, 8), "index_location": "start"}},
    ],
)
def test_a_truncated_chunk_is_refused(options, kept):
    save(np.random.default_rng(0).standard_normal((4, 8, 8)), chunks=(2, 8, 8), **options)
    assert not warnings_of("a.zarr")
    os.truncate(file := chunk_files()[-1], int(kept * file.stat().st_size))
    assert "truncated or damaged" in refusal("a.zarr")


def test_a_chunk_behind_a_broken_link():
    save()
    (file := chunk_files()[0]).unlink()
    file.symlink_to("nowhere")
    assert "broken link" in refusal("a.zarr")


def test_a_store_that_changes():
    save()
    with opened("a.zarr") as stack:
        before, file = stack.origin(), chunk_files()[1]
        os.utime(file, ns=(0, file.stat().st_mtime_ns + 10**10))
        with pytest.raises(InputError, match="changed while"):
            contents(stack)
    with opened("a.zarr") as stack:
        assert stack.origin() != before
        file.unlink()
        with pytest.raises(InputError, match="changed while"):
            contents(stack)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"chunks": [10**12, 2, 3]}, "smaller chunks"),
        ({"shape": [10**18, 2, 3]}, "header is damaged"),
        ({"chunks": [0, 2, 3]}, "cannot use"),
        ({"dtype": "?!"}, "cannot use"),
        ({"compressor": {"id": "unheard_of"}}, "codec unheard_of"),
    ],
)
def test_absurd_metadata(change, words):
    save(version=2)
    edit("a.zarr/.zarray", lambda document: document.update(change))
    assert words in refusal("a.zarr")


class Trap:
    def __reduce__(self):
        return os.mkdir, ("executed",)


@pytest.mark.parametrize(
    ("version", "change"),
    [
        (2, {"compressor": {"id": "pickle"}}),
        (2, {"compressor": None, "filters": [{"id": "pickle"}], "dtype": "|O"}),
        (3, {"codecs": [{"name": "numcodecs.zfpy", "configuration": {"id": "pickle"}}]}),
    ],
)
def test_nothing_is_unpickled(cli, version, change):
    save_dataset(VALUES, version)
    for name in ("t", "A"):
        file = f"a.zarr/{name}/{'.zarray' if version == 2 else 'zarr.json'}"
        edit(file, lambda document: document.update(change))
        chunk_files(f"a.zarr/{name}")[0].write_bytes(pickle.dumps(Trap()))
        done = cli("svd", "a.zarr:A", "out.zarr")
        assert (done.code, "pickle" in done.stderr) == (0 if name == "t" else 2, True)
    assert not os.path.exists("executed")


def test_a_damaged_member_leaves_the_others_readable(cli):
    save_dataset(VALUES, 3)
    Path("a.zarr/t/zarr.json").write_text("{")
    assert_reads("a.zarr", VALUES)
    assert "a.zarr:t is truncated or damaged" in warnings_of("a.zarr")
    assert cli("inspect", "a.zarr").code == 0


def test_an_index_that_has_lost_a_chunk(cli):
    dataset = xr.Dataset({"A": (("t", "i", "j"), VALUES)}, {"t": np.arange(6), "start": 0})
    dataset.to_zarr("a.zarr", encoding={"t": {"chunks": (2,)}})
    assert cli("svd", "a.zarr", "out.nc").code == 0
    chunk_files("a.zarr/t")[1].unlink()
    done = cli("svd", "a.zarr", "out.nc")
    assert (done.code, "a.zarr:t lacks 1 of its 3 chunks" in done.stderr) == (2, True)


@both_versions
def test_no_axes_and_no_entries(version):
    assert load(save(np.array(3.0), version, chunks=())) == 3
    assert load(save(VALUES[:0], version, path="b.zarr")).shape == (0, 2, 3)


def test_the_extra_is_named(cli, monkeypatch):
    np.save("a.npy", VALUES)
    save()
    monkeypatch.setitem(sys.modules, "zarr", None)
    for words in (["a.zarr", "out.h5"], ["a.npy", "out.zarr"]):
        done = cli("svd", *words)
        assert (done.code, "extra `zarr`" in done.stderr) == (2, True)


def test_a_store_without_its_metadata():
    os.remove(f"{save(version=2)}/.zarray")
    assert "hidden files" in refusal("a.zarr")


def test_threads_may_begin_to_read_at_the_same_moment(monkeypatch):
    monkeypatch.setattr("lacli.formats.storage.zarr._PIECE_BYTES", 1)
    with opened(save()) as stack:
        # zarr-python opens a store at its first read, and looks for the folder while it does.
        monkeypatch.setattr(Path, "exists", lambda _: time.sleep(0.05) or True)
        stack.threads = 2
        np.testing.assert_array_equal(contents(stack), VALUES)
