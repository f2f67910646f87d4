"""The labels of several inputs, of a mask and of shards, on their way to a result."""

import os

import numpy as np
import pytest

xr = pytest.importorskip("xarray")
nib = pytest.importorskip("nibabel")

A = np.random.default_rng(0).normal(size=(4, 4, 2, 2))
LAT, LON = np.array([0.1, 0.2, 0.3, 0.4]), np.arange(4)


def save(name, values=A, dims=("lat", "lon"), **coords):
    dims = (*dims, "row", "column")[: values.ndim]
    coords = {key: x for key, x in ({"lat": LAT, "lon": LON} | coords).items() if key in dims}
    xr.DataArray(values, coords, dims, "A").to_netcdf(name)


def image(name, values, affine=None):
    nib.save(nib.Nifti1Image(values, np.diag([2.0, 2, 2, 1]) if affine is None else affine), name)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("a.nc")


@pytest.mark.parametrize(
    ("other", "words", "is_certain"),
    [
        ({"lat": LAT.astype(np.float32)}, None, False),
        ({"lat": LAT.astype(np.float32).astype(float)}, None, False),
        ({"lat": LAT[::-1]}, "the coordinate lat in different orders, as in 0.1 and 0.4", True),
        ({"lat": LAT + 0.1}, "differ in the coordinate lat, as in 0.1 and 0.2", True),
        ({"dims": ("lon", "lat")}, "pairs lat with lon", True),
        ({"dims": ("y", "x")}, "pairs lat with y", False),
        ({"dims": ("y", "x"), "y": LAT[::-1]}, "lat in different orders", True),
    ],
)
def test_labels_that_disagree_are_not_paired_in_silence(cli, other, words, is_certain):
    save("b.nc", **other)
    save("m.nc", np.ones((4, 4)), **other)
    paired = cli("matmul", "a.nc", "b.nc", "out.h5", "-q")
    masked = cli("inv", "a.nc", "out.h5", "--mask", "m.nc", "-q")
    assert (paired.code, masked.code) == (0, 2 * is_certain)
    for done in paired, masked:
        assert words in done.stderr if words else not done.stderr


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda x: x.isel(lat=[3, 2, 1, 0]), "lat in different orders"),
        (lambda x: x.isel(lon=[0, 2, 1, 3]), "lon in different orders, as in 1 and 2"),
        (lambda x: x.isel(row=[1, 0]), "row in different orders, as in 7 and 8"),
        (lambda x: x.transpose("lon", "lat", ...), "pairs lat with lon"),
        (lambda x: x.isel(lon=0), "pairs lon with lat"),
    ],
)
def test_what_xarray_would_pair_otherwise_is_refused(cli, change, words):
    save("a.nc", row=[7, 8])
    other = change(xr.load_dataset("a.nc"))
    other.to_netcdf("b.nc")
    other.to_zarr("b.zarr")
    for second, out in ("b.nc", "out.nc"), ("b.nc", "out.csv"), ("b.zarr", "out.npy"):
        done = cli("matmul", "a.nc", second, out)
        assert (done.code, words in done.stderr, os.path.exists(out)) == (2, True, False)
    done = cli("matmul", "a.nc", "b.nc", "out.npy")
    assert (done.code, words in done.stderr) == (0, True)
    np.testing.assert_allclose(np.load("out.npy"), A @ other.A.values)


def test_a_difference_that_may_be_meant_is_a_warning(cli):
    for first, second, product in [
        ("[1:]", "[:-1]", A[1:] @ A[:-1]),
        ("", "[::-1]", A @ A[::-1]),
    ]:
        done = cli("matmul", f"a.nc{first}", f"a.nc{second}", "out.nc")
        assert "paired by position all the same" in done.stderr
        np.testing.assert_allclose(xr.load_dataset("out.nc")["product"], product)
    done = cli("matmul", "a.nc", "a.nc", "out.nc", "--axes", "B=column,row")
    assert (done.code, "rows along row and along column" in done.stderr) == (0, True)


@pytest.mark.parametrize(
    ("order", "index", "code"),
    [([3, 2, 1, 0], "[:,::-1]", 0), ([3, 2, 1, 0], "[::-1]", 2), ([1, 0, 2, 3], "[:,::-1]", 2)],
)
def test_only_the_right_index_mends_another_order(cli, order, index, code):
    xr.load_dataset("a.nc").isel(lon=order).to_netcdf("b.nc")
    done = cli("matmul", "a.nc", f"b.nc{index}", "out.nc", "-q")
    assert (done.code, "lon in different orders" in done.stderr) == (code, bool(code))


def test_a_dimension_is_out_of_place_beside_an_axis_of_length_one_too(cli):
    save("b.nc", A[:, 0], ("lat",))
    assert "pairs lon with lat" in cli("matmul", "a.nc[:,:1]", "b.nc", "out.nc").stderr
    assert cli("matmul", "a.nc[:,:1]", "b.nc[:,None]", "out.nc", "-q").stderr == ""


def test_the_ways_out_for_a_mask_work(cli):
    keep = np.tri(4)
    save("m.nc", keep.T[:, ::-1], ("lon", "lat"), lat=LAT[::-1])
    assert "--axes mask=1,0" in cli("inv", "a.nc", "out.npz", "--mask", "m.nc").stderr
    done = cli("inv", "a.nc", "out.npz", "--mask", "m.nc[:,::-1]", "--axes", "mask=1,0", "-q")
    assert done.stderr == ""
    np.testing.assert_array_equal(np.load("out.npz")["info"] == 0, keep)
    twice = cli("inv", "a.nc", "out.npz", "--mask", "[1,1,0,0]", "--mask", "[1,0,1,0]")
    formula = twice.stderr.split("'")[1]
    assert (twice.code, cli("eval", formula, "a=[1,1,0,0]", "b=[1,0,1,0]", "m.npy").code) == (2, 0)
    assert np.load("m.npy").tolist() == [1, 0, 0, 0]


def test_places_that_single_precision_barely_tells_apart_are_not_the_same(cli):
    places = (2**23 + np.arange(5)).astype(np.float32)
    save("a.nc", lat=places[1:])
    save("m.nc", np.ones((4, 4)), lat=places[:-1])
    assert "differ in the coordinate lat" in cli("inv", "a.nc", "out.h5", "--mask", "m.nc").stderr


@pytest.mark.parametrize("calendar", ["standard", "noleap"])
def test_times_are_compared_as_dates(cli, calendar):
    def masked(times, **encoding):
        mask = xr.DataArray(np.ones(4), {"time": times}, name="m")
        mask.to_netcdf("m.nc", encoding={"time": encoding})
        return cli("inv", "a.nc", "out.nc", "--mask", "m.nc", "-q").stderr

    days, later = (xr.date_range(x, periods=4, calendar=calendar) for x in ("2020", "2021"))
    save("a.nc", A[0], ("time",), time=days)
    assert masked(days, units="hours since 1900-1-1", calendar=calendar) == ""
    assert "error: a.nc:A and the mask m.nc:m differ in the coordinate time" in masked(later)
    assert "time in different orders" in masked(days[::-1])


@pytest.mark.parametrize("calendar", ["standard", "360_day"])
def test_the_date_of_each_file_goes_along_a_pattern(cli, calendar):
    dates = xr.date_range("2020-02-28T06", periods=3, freq="17h", calendar=calendar)
    for k, date in enumerate(dates):
        xr.load_dataset("a.nc").assign_coords(time=date).to_netcdf(f"d{k}.nc")
    assert cli("inv", "d?.nc", "out.nc", "-q").stderr == ""
    time = xr.load_dataset("out.nc").time
    assert (time.dims, (time.values == dates.values).all()) == (("file",), True)


def test_each_input_labels_the_axes_that_it_spans(cli):
    save("e.nc", np.arange(3.0), ("energy",), energy=[5, 6, 7])
    words = ["e: scalar; x = e * trace(A)", "e=e.nc[:,None]", "A=a.nc[1,::-2]", "out.nc"]
    assert cli("eval", *words, "--select", "1:", "-q").stderr == ""
    x = xr.load_dataset("out.nc").x
    assert x.dims == ("energy", "lon")
    assert (x.energy.values.tolist(), x.lon.values.tolist(), x.lat) == ([6, 7], [3, 1], 0.2)


def test_a_mask_lies_on_the_grid_of_the_image(cli):
    image("t.nii", np.ones((3, 4, 5, 6)))
    mask = np.random.default_rng(0).integers(2, size=(3, 4, 5), dtype=np.uint8)
    flipped = np.diag([-2.0, 2, 2, 1]) + 4 * np.eye(4, k=3)
    image("m.nii", mask[::-1], flipped)
    words = ["eigh", "t.nii", "out.npz", "--packed", "fsl", "--mask"]
    refused = cli(*words, "m.nii")
    assert (refused.code, "different grids" in refused.stderr) == (2, True)
    assert cli(*words, "m.nii[::-1]", "-q").stderr == ""
    np.testing.assert_array_equal(np.load("out.npz")["info"] == 0, mask)
    words[1] += "[:,:,2]"
    assert cli(*words, "m.nii[::-1,:,2]").code == 0
    assert cli(*words, "m.nii[::-1,:,3]").code == 2


def test_two_patterns_name_the_same_subjects(cli):
    for name in ("s1a", "s2a", "s4a", "s1b", "s2b", "s4b", "s1c", "s3c", "s4c"):
        np.save(name, np.eye(2))
    assert cli("matmul", "s*a.npy", "s*b.npy", "out.h5", "-q").stderr == ""
    assert "s2a.npy and s3c.npy" in cli("matmul", "s*a.npy", "s*c.npy", "out.h5").stderr
    for name in ("s11d", "s12d", "s14d"):
        np.save(name, np.eye(2))
    assert "s1a.npy and s11d.npy" in cli("matmul", "s*a.npy", "s*d.npy", "out.h5").stderr


def test_the_files_of_a_pattern_share_their_labels(cli):
    for k in range(2):
        xr.load_dataset("a.nc").assign_coords(year=2000 + k).to_netcdf(f"y{k}.nc")
    assert cli("inv", "y?.nc", "out.nc", "-q").stderr == ""
    out = xr.load_dataset("out.nc")
    assert out["info"].dims == ("file", "lat", "lon")
    assert (out.year.dims, out.year.values.tolist()) == (("file",), [2000, 2001])
    save("y2.nc", lat=LAT + 1)
    assert "differ in the coordinate lat" in cli("inv", "y?.nc", "out.nc").stderr
    assert "lat" not in xr.load_dataset("out.nc").coords
    for other in {"dims": ("lon", "lat")}, {"lat": LAT[::-1]}:
        save("y2.nc", **other)
        done = cli("inv", "y?.nc", "out.nc")
        assert (done.code, "different orders" in done.stderr) == (2, True)


@pytest.mark.parametrize(("suffix", "input_stays"), [("h5", True), ("nc", False)])
def test_merge_keeps_the_labels(cli, suffix, input_stays):
    cli("inv", "a.nc", "whole.nc")
    for k in range(5):
        cli("inv", "a.nc", f"{k}.{suffix}", "--shard", f"{k}/5")
    if not input_stays:
        os.remove("a.nc")
    assert cli("merge", f"[0-4].{suffix}", "merged.nc", "-q").stderr == ""
    xr.testing.assert_equal(xr.load_dataset("merged.nc"), xr.load_dataset("whole.nc"))


def test_a_table_gives_data_mask_and_carried_columns_to_shards(cli):
    with open("t.csv", "w") as file:
        file.write("id,xx,xy,yy,keep\n007,1,0,2,1\n008,3,0,4,0\n009,5,0,6,1\n")
    words = ["eigh", "t.csv", "--columns", "xx:yy", "--packed", "upper", "--only", "eigenvalues"]
    words += ["--mask", "t.csv:keep", "--carry", "id"]
    assert cli(*words, "whole.csv").code == 0
    assert "needs a table" in cli(*words, "whole.h5").stderr
    for k in range(2):
        assert cli(*words, f"{k}.h5", "--shard", f"{k}/2").code == 0
    assert cli("merge", "0.h5", "1.h5", "merged.csv").code == 0
    with open("whole.csv") as whole, open("merged.csv") as merged:
        assert (text := whole.read()) == merged.read()
    assert all(part in text for part in ("008", "-200"))
    assert cli("verify", "t.csv", "0.h5", "--strict").code == 0
    os.remove("t.csv")
    assert "--carry come from" in cli("merge", "0.h5", "1.h5", "merged.csv").stderr
