"""NetCDF: packing, missing and unwritten data, and files that the NetCDF library misreads."""

import errno
import json
import sys

import h5py
import hdf5plugin
import netCDF4
import numpy as np
import pytest
from stack_reading import assert_reads, load, numbers, refusal, save_hdf5, warnings_of

from lacli.formats import Layout, open_stack

NAN = np.nan
VALUES = numbers((5, 2, 2))
both_versions = pytest.mark.parametrize("version", ["NETCDF4", "NETCDF3_CLASSIC"])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.nc"


def create(path, version="NETCDF4", auto_complex=True, **dimensions):
    file = netCDF4.Dataset(path, "w", format=version, auto_complex=auto_complex)
    for name, extent in dimensions.items():
        file.createDimension(name, extent)
    return file


def save_row(path, version, stored, **attributes):
    with create(path, version, m=1, n=len(stored)) as file:
        fill = attributes.pop("_FillValue", None)
        variable = file.createVariable("A", stored.dtype, ("m", "n"), fill_value=fill)
        variable.set_auto_maskandscale(False)
        variable[0] = stored
        variable.setncatts(attributes)
    return path


i1, i2, i4, f4, f8 = np.int8, np.int16, np.int32, np.float32, np.float64
PACKINGS = [
    (i2([1, 100, -100]), {"scale_factor": i2(1000)}, f8([1e3, 1e5, -1e5])),
    (i2([1, 32000]), {"add_offset": i2(32000)}, f8([32001, 64000])),
    (i1([100, -100]), {"scale_factor": i1(100), "add_offset": i1(-100)}, f8([9900, -10100])),
    (i4([2**30]), {"scale_factor": i4(8)}, f8([2**33])),
    (i2([1000]), {"scale_factor": i2(1000), "add_offset": f8(0.5)}, f8([1000000.5])),
    (i2([3, -32767]), {"scale_factor": f4(0.5), "add_offset": f4(1)}, f4([2.5, NAN])),
    (i4([2**24 + 1]), {"scale_factor": f4(2)}, f8([2**25 + 2])),
    (f8([0.1]), {"scale_factor": i2(1), "add_offset": i2(0)}, f8([0.1])),
    (f8([0.1]), {"scale_factor": f4(1), "add_offset": f4(0)}, f8([0.1])),
    (i2([3]), {"scale_factor": "0.5"}, f8([1.5])),
    (i1([-1, 1]), {"_Unsigned": "true", "scale_factor": i1(2)}, f8([510, 2])),
    (i2([-2, -1]), {"_Unsigned": "TRUE", "_FillValue": i2(-1)}, f8([65534, NAN])),
    (i1([-1, -6, 0]), {"_Unsigned": "true", "valid_range": i1([1, -6])}, f8([NAN, 250, NAN])),
    (i1([-1, -6, 0]), {"_Unsigned": "true", "valid_range": i2([1, 250])}, f8([NAN, 250, NAN])),
    (i1([-1, -6]), {"valid_range": i2([0, 255])}, f8([255, 250])),
    (i1([-127, 5]), {}, f8([-127, 5])),
    (i2([99, 101]), {"valid_max": i2(100), "scale_factor": i2(1000)}, f8([99000, NAN])),
    (i2([0, 1]), {"valid_min": 0.5, "valid_max": 1e9}, f8([NAN, 1])),
    (i2([1, 2, 3]), {"missing_value": i2([1, 3]), "add_offset": i2(1)}, f8([NAN, 3, NAN])),
    (f4([-999.9, 1]), {"missing_value": f8(-999.9)}, f4([NAN, 1])),
    (f4([0.1, 0.2]), {"valid_range": f8([0, 0.1])}, f4([0.1, NAN])),
    (f4([9.969209968386869e36, 1]), {"missing_value": f4(NAN)}, f4([NAN, 1])),
]


@both_versions
@pytest.mark.parametrize(("stored", "attributes", "expected"), PACKINGS)
def test_packing(path, version, stored, attributes, expected):
    assert_reads(save_row(path, version, stored, **attributes), expected[np.newaxis])
    assert not warnings_of(path)
    with open_stack(str(path)) as stack:
        stack.read(0, wider := np.empty(stack.shape, np.complex128))
    np.testing.assert_array_equal(wider[0], expected)


@both_versions
def test_attributes_that_cannot_be_applied(path, version):
    for scale in "large", f8([1, 2]):
        assert "scale_factor" in refusal(save_row(path, version, i2([4]), scale_factor=scale))
    save_row(path, version, i2([4]), scale_factor=0.5, valid_max=2.5, missing_value="none")
    assert_reads(path, f8([[2]]))
    assert "without its valid_max" in warnings_of(path)
    assert "without its missing_value" in warnings_of(path)
    save_row(path, version, i2([4]), scale_factor=0.5, valid_max=3.0)
    assert "packed values" in warnings_of(path)


@pytest.mark.parametrize("numbered", [True, False])
@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("dtype", ["f8", "i1", "c16"])
def test_variable_shorter_than_its_dimension(path, axis, dtype, numbered):
    names = ["m", "n"]
    names.insert(axis, "k")
    with create(path, k=None, m=2, n=2) as file:
        variable = file.createGroup("run").createVariable("A", dtype, names)
        variable[...] = np.moveaxis(VALUES, 0, axis).astype(dtype)
        file.createGroup("clock").createVariable("t", "f8", ("k",))[:7] = 1
    if not numbered:
        with h5py.File(path, "a") as file:
            for name in "run/A", "clock/t":
                del file[name].attrs["_Netcdf4Coordinates"]
    expected = np.concatenate([VALUES, np.full((2, 2, 2), NAN)])
    axes = (names.index("m"), names.index("n"))
    assert_reads(path, expected.astype(np.result_type(dtype, f8)), axes=axes)
    assert ("written only up to" in warnings_of(path)) == (dtype != "f8")
    with open_stack(str(path), Layout(axes=axes)) as stack:
        stack.read(6, last := np.zeros((1, 2, 2), stack.dtype))
    assert np.isnan(last).all()


def test_variable_short_along_two_dimensions_or_empty(path):
    with create(path, k=None, m=None, n=2) as file:
        file.createVariable("A", "f8", tuple("kmn"))[:2, :1] = VALUES[:2, :1]
        file.createVariable("B", "f8", tuple("kmn"))[:5, :2] = VALUES
        file.createVariable("C", "f8", tuple("kmn"))
    expected = np.full(VALUES.shape, NAN)
    assert_reads(f"{path}:C", expected)
    expected[:2, :1] = VALUES[:2, :1]
    assert_reads(f"{path}:A", expected)


@pytest.mark.parametrize("fill", [None, False], ids=["fill", "no fill"])
@pytest.mark.parametrize("dtype", ["f4", "f8", "u1", "i4", "c8", "c16"])
@pytest.mark.parametrize("records", [None, 5])
def test_unwritten_records(path, dtype, fill, records):
    expected = np.full(VALUES.shape, NAN, dtype if dtype[0] in "fc" else "f8")
    with create(path, k=records, m=2, n=2) as file:
        options = {"chunksizes": (1, 2, 2), "fill_value": fill}
        variable = file.createVariable("A", dtype, tuple("kmn"), **options)
        for record in 1, 4:
            variable[record] = expected[record] = VALUES[record].astype(dtype)
        file.createVariable("never", dtype, ("m", "n"), fill_value=fill)
    assert_reads(f"{path}:A", expected)
    if fill is None and dtype in ("f4", "f8", "i4"):  # The file itself marks them as missing.
        assert warnings_of(f"{path}:A") == warnings_of(f"{path}:never") == ""
    else:
        assert "(3 of 5), and they read as NaN" in warnings_of(f"{path}:A")
    assert_reads(f"{path}:never", expected[0])


def test_unwritten_records_of_a_complex_axis(path):
    with create(path, auto_complex=False, k=2, m=1, n=1, ri=2) as file:
        names = ("k", "m", "n", "ri")
        file.createVariable("A", "f8", names, chunksizes=(1, 1, 1, 1), fill_value=False)[0] = [1, 2]
    assert_reads(path, np.array([[[1 + 2j]], [[NAN]]]))


def test_unwritten_records_through_the_commands(path, tmp_path, cli):
    with create(path, k=3, m=2, n=2) as file:
        options = {"chunksizes": (1, 2, 2), "fill_value": False}
        file.createVariable("A", "f8", tuple("kmn"), **options)[0] = VALUES[0]
    cli("svd", path, result := tmp_path / "svd.h5")
    assert load(f"{result}:info").tolist() == [0, -4, -4]
    assert json.loads(cli("show", path, "--json").stdout)["values"][2] == [["NaN"] * 2] * 2
    assert (
        "never written"
        in json.loads(cli("inspect", path, "--json").stdout)["arrays"][0]["warnings"][0]
    )


def test_names_that_dimensions_share(path):
    with create(path, k=None, m=2, n=2) as file:
        file.createVariable("n", "f8", ("k", "m"))[:2] = VALUES[0]
        file.createVariable("k", "f8", tuple("kmn"))[:5] = VALUES
        file.createVariable("one", "i2").scale_factor = i2(1000)
        file["one"].set_auto_scale(False)
        file["one"][...] = 100
    assert_reads(f"{path}:k", VALUES)
    assert_reads(path, np.concatenate([VALUES[0], np.full((3, 2), NAN)]))
    assert_reads(f"{path}:one", np.array(1e5))
    assert "has no m" in refusal(f"{path}:m")


@pytest.mark.parametrize("compression", ["zlib", "szip", "zstd", "bzip2", "blosc_lz4"])
def test_filters_of_the_netcdf_library(path, compression):
    values = numbers((64, 8, 8), ">f8")
    with create(path, k=64, m=8, n=8) as file:
        name = compression.partition("_")[0]
        if name != "zlib" and not getattr(file, f"has_{name}_filter")():
            pytest.skip(f"this netCDF4 cannot write {name}")
        options = {"compression": compression, "endian": "big"}
        file.createVariable("A", ">f8", tuple("kmn"), **options)[...] = values
    assert_reads(path, values.astype("f8"))


def test_classic_file_leaves_the_filters_of_h5py_alone(path, tmp_path, cli_process, monkeypatch):
    monkeypatch.delenv("HDF5_PLUGIN_PATH", raising=False)
    with create(path, "NETCDF3_CLASSIC", m=2, n=2) as file:
        file.createVariable("A", "f8", ("m", "n"))[...] = 2 * np.eye(2)
    sides = save_hdf5(tmp_path / "b.h5", numbers((2, 512)), **hdf5plugin.Blosc())
    assert cli_process("solve", path, sides, tmp_path / "x.h5").code == 0
    assert_reads(tmp_path / "x.h5:x", numbers((2, 512)) / 2)


def test_classic_file_names_its_extra(path, monkeypatch):
    create(path, "NETCDF3_CLASSIC").close()
    monkeypatch.setitem(sys.modules, "netCDF4", None)
    assert "`formats`" in refusal(path)


def save_as_h5netcdf(path):
    with h5py.File(path, "w") as file:
        file.attrs["_NCProperties"] = np.bytes_("version=2,h5netcdf=1.9.0")
        dataset = file.create_dataset("A", data=VALUES.astype("u1") + 200, compression="lzf")
        dataset.attrs.update(_Unsigned="false", add_offset=56.0, coordinates="x y")
        file["x"] = file["y"] = np.ones((2, 2))
    return path


def test_lzf_and_no_need_of_netcdf4(path, monkeypatch):
    monkeypatch.setitem(sys.modules, "netCDF4", None)
    assert_reads(save_as_h5netcdf(path), VALUES)


def test_member_that_cannot_be_opened(path):
    with h5py.File(save_as_h5netcdf(path), "a") as file:
        file["B"], file["loop"] = h5py.ExternalLink("gone.h5", "B"), file["/"]
    assert_reads(f"{path}:A", VALUES)
    assert "cannot be opened" in refusal(f"{path}:B")


def test_file_system_without_locks(path, monkeypatch):
    with create(path, k=5, m=2, n=2) as file:
        file.createVariable("A", "f8", tuple("kmn"))[...] = VALUES
    opened = h5py.File.__init__

    def without_locks(self, name, *arguments, locking=None, **options):
        if name == path and locking is None:
            raise OSError(errno.ENOLCK, "unable to lock file")
        opened(self, name, *arguments, locking=locking, **options)

    monkeypatch.setattr(h5py.File, "__init__", without_locks)
    monkeypatch.setattr(netCDF4, "Dataset", None)  # It has no way to open a file unlocked.
    assert_reads(path, VALUES)
