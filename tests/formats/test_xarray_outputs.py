"""NetCDF and Zarr outputs: what xarray finds in them, and what the tools make of them."""

import json
import os
import re
import shlex
import shutil
import warnings
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st

from lacli.arrays import Item
from lacli.formats.labels import Coordinate, Labels
from lacli.formats.sinks import open_sink, zarr_chunks

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata", "ignore:The data type")
both_kinds = pytest.mark.parametrize("out", ["out.nc", "out.zarr"])
RANDOM = np.random.default_rng(0).standard_normal((4, 3, 2, 2))
WRITERS = {
    "4.nc": lambda data, path: data.to_netcdf(path, auto_complex=True),
    "3.nc": lambda data, path: data.to_netcdf(path, format="NETCDF3_64BIT"),
    "2.zarr": lambda data, path: data.to_zarr(path, zarr_format=2),
    "3.zarr": lambda data, path: data.to_zarr(path, zarr_format=3),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", RANDOM)
    labelled().to_netcdf("in.nc")


@pytest.fixture
def run(cli):
    def succeed(*words):
        done = cli(*words)
        assert done.code == 0, done.stderr + done.stdout
        return done

    return succeed


def labelled():
    times = np.array(["2020-01-01", "2020-01-02T06", "2020-03-01", "2021-01-01"], "M8[ns]")
    coordinates = {
        "time": times,
        "site": ["Åre", "007", "=x"],
        "model_day": ("time", xr.date_range("2000-02-27", periods=4, calendar="360_day")),
        "lead": ("time", np.array([0, 6, 12, 18], "m8[h]").astype("m8[ns]")),
        "height": ("site", [1.5, np.nan, 3], {"units": "m", "flags": [1, 2]}),
        "coastal": ("site", [True, False, True]),
        "distance": (("site", "time"), np.arange(12.0).reshape(3, 4)),
        "member": 0,
        "run": "control",
        "i": ["u", "v"],
    }
    data = xr.Dataset({"A": (("time", "site", "i", "j"), RANDOM)}, coordinates)
    data.distance.encoding.update(dtype="i2", scale_factor=0.5, _FillValue=-1)
    return data


def opened(path):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        if str(path).endswith(".zarr"):
            return xr.load_dataset(path, engine="zarr")
        return xr.load_dataset(path, auto_complex=True)


def assert_same_arrays(out, reference="out.h5"):
    result = opened(out)
    with h5py.File(reference) as file:
        assert set(result.data_vars) == set(file)
        for name in file:
            np.testing.assert_array_equal(result[name].values, file[name][...], strict=True)
        assert result.attrs == dict(file.attrs)
    assert all(len(set(array.dims)) == array.ndim for array in result.values())
    return result


def assert_coordinates(result, expected):
    assert set(result.coords) == set(expected.coords)
    for name in expected.coords:
        xr.testing.assert_identical(result[name].variable, expected[name].variable)


@both_kinds
@pytest.mark.parametrize("source", WRITERS)
def test_dimensions_and_coordinates_come_through(run, source, out):
    WRITERS[source](labelled(), source)
    for output in (out, "out.h5"):
        assert "warning" not in run("svd", source, output, "--select", "1:").stderr
    result = assert_same_arrays(out)
    assert result.u.dims == ("time", "site", "u_row", "u_column")
    assert result.s.dims == ("time", "site", "s_index")
    assert_coordinates(result, labelled().drop_dims("i").isel(time=slice(1, None)))


@both_kinds
def test_coordinates_follow_the_layout(run, out):
    run("svd", "in.nc:A[2,::-1]", out, "--axes", "j,site")
    result = opened(out)
    assert result["info"].dims == ("i",)
    assert_coordinates(result, labelled().isel(time=2).drop_dims("site"))


@both_kinds
@pytest.mark.parametrize(
    "command",
    [
        "eig a.npy {}",
        "eig a.npy {} --dtype float32 --compress gzip",
        "qr a.npy {} --pivoting --compress zstd",
        "logdet a.npy[0,0] {} --compress gzip",
        "svd in.nc {} --select 0:0",
        "svd a.npy[:,:0] {} --compress gzip",
        "tridiagonal a.npy[...,:1,:1] {} --compress gzip",
        "cholesky in.nc {} --allow-failures",
        "eval big=A>0;n=batch_sum(1);m=batch_mean(A,axis=0);e=eye(2) A=in.nc {} --compress gzip",
    ],
)
def test_the_arrays_are_those_of_hdf5_and_the_tools_read_them(cli, run, command, out):
    if "zstd" in command and out.endswith(".nc"):
        with netCDF4.Dataset("trial.nc", "w") as trial:
            if not trial.has_zstd_filter():
                pytest.skip("this netCDF4 has no zstd")
    for output in (out, "out.h5"):
        run(*command.format(output).split())
    assert_same_arrays(out)
    source = command.split()[2 if "eval" in command else 1]
    for tool in (["check", "{}"], ["verify", source, "{}", "--strict"], ["diff", "out.h5", "{}"]):
        own, reference = (cli(*(word.format(x) for word in tool)) for x in (out, "out.h5"))
        assert (own.code, own.stderr) == (reference.code, reference.stderr.replace("out.h5", out))
    assert json.loads(run("inspect", out, "--json").stdout)["result"]["lacli_format"] == 1


@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(data=st.data())
def test_any_blocks_into_any_chunks(tmp_path_factory, data):
    batch = tuple(data.draw(st.lists(st.integers(1, 4), max_size=3)))
    values = np.arange(np.prod(batch, dtype=int) * 6.0).reshape(-1, 2, 3)
    stops = sorted(data.draw(st.sets(st.integers(1, len(values)), max_size=4)) | {len(values)})
    path = str(tmp_path_factory.mktemp("z") / "out.zarr")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(zarr_chunks, "CHUNK_BYTES", data.draw(st.sampled_from([32, 100, 250, 999])))
        with open_sink(path, batch, {"x": Item((2, 3), values.dtype)}, None) as sink:
            for start, stop in zip([0, *stops], stops, strict=False):
                sink.write(start, {"x": (buffer := values[start:stop].copy())})
                buffer[...] = -1
            sink.commit()
    np.testing.assert_array_equal(zarr.open(path)["x"][...], values.reshape(*batch, 2, 3))


@both_kinds
def test_reduced_arrays_keep_the_axes_that_are_left(run, out):
    labelled().isel(time=slice(3)).to_netcdf("square.nc")
    formula = "t = batch_sum(A, axis=1); s = batch_sum(A, axis=0); all = batch_sum(t); mix = t + s"
    run("eval", formula, "A=square.nc", out, "--only", "t,s,all,mix")
    result = opened(out)
    assert [result[name].dims[0] for name in ("t", "s", "all", "mix")] == [
        *("time", "site", "all_row", "mix_batch_0")
    ]


@both_kinds
def test_names_that_clash_give_way(run, out):
    coordinates = {"x": [10, 20, 30, 40], "info": "text", "x_row": ("y", [1, 2, 3])}
    xr.Dataset({"A": (("x", "y", "i", "j"), RANDOM)}, coordinates).to_netcdf("xy.nc")
    assert "dimension x is called x_input" in run("solve", "xy.nc", "xy.nc", out).stderr
    result = opened(out)
    assert result.x.dims == ("x_input", "y", "x_row_2", "x_column")
    assert result.x_input.values.tolist() == [10, 20, 30, 40]
    assert (result.info_input, result.x_row.dims) == ("text", ("y",))


@both_kinds
def test_any_name_and_any_attribute_stay_inside_the_output(out):
    attributes = {"a/b": {"c": None}, "yes": True, "none": [], "big": 10**30, "bounds": "gone"}
    coordinates = (
        Coordinate("../up", (0,), lambda: np.array(["a\udcff", ""]), attributes),
        Coordinate("two words", (1,), lambda: np.float16([1]), {"_FillValue": "x"}),
    )
    labels = Labels(("../up", "../up"), coordinates)
    before = {*os.listdir(), out}
    with open_sink(out, (2, 1), {"v": Item((), np.dtype(float))}, None, labels=labels) as sink:
        sink.write(0, {"v": np.ones(2)})
        sink.commit()
    result = opened(out)
    assert set(os.listdir()) == before
    assert result.v.dims == ("_.._up", "_.._up_input")
    assert result["_.._up"].values.tolist() == ["a\\udcff", ""]
    assert set(result["_.._up"].attrs) == {"a_b", "yes", "none", "big"}
    assert result.coords["two_words"].values == [1]


@both_kinds
def test_a_result_is_the_next_input(run, out):
    run("eval", "S = A @ A.T", "A=in.nc", out)
    run("eigh", out, f"next-{out}")
    assert_coordinates(opened(f"next-{out}"), labelled().drop_dims("i"))
    run("verify", out, f"next-{out}", "--strict")
    run("show", f"next-{out}:eigenvalues")
    run("plot", f"next-{out}", "w.png")


def test_xarray_can_save_a_result_in_the_other_format(run):
    run("eval", "w = eigvals(A); p = A > 0", "A=in.nc", "out.zarr")
    opened("out.zarr").to_netcdf("again.nc", auto_complex=True)
    opened("again.nc").to_zarr("again.zarr")
    for again in ("again.nc", "again.zarr"):
        run("diff", "out.zarr", again, "--strict")


def test_the_netcdf_library_can_add_to_a_result(run):
    run("svd", "in.nc", "out.nc")
    with netCDF4.Dataset("out.nc", "a") as file:
        assert file.data_model == "NETCDF4"
        file.createVariable("mine", "f8", ("time",))[:] = 1
        file.note = "mine"
    run("check", "out.nc")


@both_kinds
def test_shards_are_merged_with_their_coordinates(run, out):
    command = ["eval", "s = svdvals(A); big = s > 1; m = batch_mean(s, axis=0)", "A=in.nc"]
    for number in range(5):
        run(*command, f"{number}-{out}", "--shard", f"{number}/5")
    run("merge", *(f"{number}-{out}" for number in range(5)), out)
    run(*command, f"single-{out}")
    xr.testing.assert_identical(opened(out), opened(f"single-{out}"))


@both_kinds
def test_dimension_scales_of_hdf5(run, out):
    with h5py.File("a.h5", "w") as file:
        file["A"], file["grid/k"], file["short"] = RANDOM, [0.0, 0.25, 0.5, 1.0], [1, 2]
        file["grid/k"].attrs["units"] = "1/Å"
        for axis, name in enumerate(("grid/k", "short")):
            file[name].make_scale()
            file["A"].dims[axis].attach_scale(file[name])
        file["A"].dims[1].label = "spin"
    run("svd", "a.h5", out)
    result = opened(out)
    assert (result["info"].dims, list(result.coords)) == (("k", "spin"), ["k"])
    assert (result.k.values.tolist(), result.k.units) == ([0, 0.25, 0.5, 1], "1/Å")


@both_kinds
def test_numpy_times_in_a_plain_zarr_group(run, out):
    group, times = (
        zarr.open_group("a.zarr"),
        np.array(["2020-01", "NaT", "1960-03", "2021"], "M8[M]"),
    )
    group.create_array("A", data=RANDOM, dimension_names=["t", None, "i", "j"])
    group.create_array("t", data=times, dimension_names=["t"])
    run("svd", "a.zarr", out)
    np.testing.assert_array_equal(opened(out).t, times)
    assert opened(out)["info"].dims == ("t", "batch_1")


def test_a_result_that_has_lost_a_chunk(cli, run):
    run("svd", "a.npy", "out.zarr")
    next(Path("out.zarr/u").glob("c.*")).unlink()
    for words in (["check", "out.zarr"], ["inv", "out.zarr:u", "next.h5"]):
        done = cli(*words)
        assert (done.code, "has lost 1 of its 1 chunks" in done.stderr) == (2, True)


@both_kinds
def test_what_is_replaced(cli, run, out):
    WRITERS["4.nc" if out == "out.nc" else "2.zarr"](labelled(), out)
    assert "--force" in cli("svd", "a.npy", out).stderr
    assert "would replace the input" in cli("svd", out, out, "--force").stderr
    run("svd", "a.npy", out, "--force")
    run("qr", "a.npy", out)
    assert opened(out).command == "qr"
    assert sorted(os.listdir()) == ["a.npy", "in.nc", out]


def test_a_folder_with_other_files_is_never_replaced(cli, run):
    run("svd", "a.npy", "out.zarr/")
    assert "replace the input" in cli("inv", "out.zarr/u", "out.zarr", "--force").stderr
    for mine in "mine.npy", "2024", "u/notes.txt", "u/0/notes.txt", "2025/1", "c/0":
        (path := Path("out.zarr", mine)).parent.mkdir(exist_ok=True)
        path.write_text("mine")
        done = cli("svd", "a.npy", "out.zarr", "--force")
        assert (done.code, "holds other files" in done.stderr, path.exists()) == (2, True, True)
        path.unlink()
        if not any(path.parent.iterdir()):
            path.parent.rmdir()
    run("svd", "a.npy", "out.zarr")


def test_what_xarray_has_added_to_a_result_needs_force(cli, run):
    run("svd", "a.npy", "out.zarr")
    result = xr.open_zarr("out.zarr")
    result.to_zarr("copy.zarr")
    result.assign(mine=result.s)[["mine"]].to_zarr("out.zarr", mode="a")
    assert "holds mine, which lacli did not write" in cli("svd", "a.npy", "out.zarr").stderr
    assert "--force" in cli("svd", "a.npy", "copy.zarr").stderr
    run("svd", "a.npy", "out.zarr", "--force")
    assert "mine" not in xr.open_zarr("out.zarr")


@pytest.mark.parametrize("writer", ["2.zarr", "3.zarr"])
def test_a_zipped_store_has_to_be_unpacked(cli, writer):
    WRITERS[writer](labelled(), "in.zarr")
    for place in ("in.zarr",), (".", "in.zarr"):
        done = cli("inv", shutil.make_archive("in.zarr", "zip", *place), "out.h5")
        assert (done.code, "zipped Zarr store; unpack it" in done.stderr) == (2, True)


def test_the_example_of_the_manual(run):
    manual = (Path(__file__).parents[2] / "docs/xarray.md").read_text()
    blocks = re.findall(r"```(python|sh)\n(.*?)```", manual, re.DOTALL)
    assert len(blocks) == 3
    for language, text in blocks:
        if language == "python":
            exec(text, {})
        else:
            for line in text.splitlines():
                run(*shlex.split(line)[1:])


@both_kinds
def test_a_coordinate_shorter_than_its_unlimited_dimension(run, out):
    with netCDF4.Dataset("short.nc", "w") as file:
        for name, extent in {"t": None, "n": 2}.items():
            file.createDimension(name, extent)
        file.createVariable("t", "f8", ("t",), fill_value=-1)[:2] = [1, 2]
        file.createVariable("n", "i4", ("n",))[:] = [1, 2]
        file.createVariable("A", "f8", ("t", "n", "n"))[:4] = RANDOM[:, 0]
    run("svd", "short.nc", out)
    np.testing.assert_array_equal(opened(out).t, [1, 2, np.nan, np.nan])


@pytest.mark.parametrize("writer", ["3.nc", "4.nc"])
def test_only_the_booleans_of_a_result_are_read_as_such(run, writer):
    """Results record the bytes of other NetCDF files as floats, and `verify` compares that."""
    WRITERS[writer](xr.Dataset({"b": (("t", "s", "i", "j"), RANDOM > 0)}), "b.nc")
    run("eval", "b = A > 0", "A=a.npy", "own.nc")
    for name, dtype in ("b.nc", "float64"), ("own.nc", "bool"):
        shown = json.loads(run("show", f"{name}:b", "--json").stdout)
        assert (shown["dtype"], shown["values"]) == (dtype, (RANDOM > 0).tolist())
