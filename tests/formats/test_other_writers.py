"""Files as MATLAB, Octave, Julia and NetCDF lay them out."""

import os
import struct

import h5py
import netCDF4
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from stack_reading import assert_reads, load, numbers, pairs, refusal, warnings_of

#: A(m,n,k1,k2) as its writer sees it, and the stack (k2, k1, m, n) that it stands for.
A = numbers((4, 3, 2, 5))
STACK = A.transpose(3, 2, 0, 1)
Z = numbers((4, 3, 2), np.complex128)


@pytest.fixture
def path(tmp_path):
    """Some libraries cannot encode this name, and some would take it for an archive."""
    return tmp_path / os.fsdecode(b"caf\xe9.gz")


def with_user_block(path, text):
    with path.open("r+b") as file:
        file.write(text)
    return path


def matlab(group, name, kind, values=None, **attributes):
    node = group.create_group(name) if values is None else group.create_dataset(name, data=values)
    node.attrs.update(attributes, MATLAB_class=np.bytes_(kind))
    return node


def test_matlab_73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        matlab(file, "A", "double", A.T)
        matlab(file, "Z", "int16", pairs(Z.T, ("real", "imag"), "i2"))
        matlab(file, "mask", "logical", (A.T % 2).astype("u1"))
        matlab(file, "none", "single", np.array([3, 2, 0], "u8"), MATLAB_empty=1)
        matlab(matlab(matlab(file, "s", "struct"), "t", "struct"), "K", "double", A.T)
    with_user_block(path, b"MATLAB 7.3 MAT-file")
    for name in ("A", "s.t.K", "/s/t/K"):
        assert_reads(f"{path}:{name}", STACK)
    assert_reads(f"{path}:A", STACK, column_major=True)
    assert_reads(f"{path}:A", A.T, vector=True)
    assert_reads(f"{path}:Z", Z.transpose(2, 0, 1))
    assert_reads(f"{path}:mask", (STACK % 2).astype("u1"))
    assert_reads(f"{path}:none", np.empty((0, 3, 2), "f4"))
    assert "s.t.K  (5, 2, 4, 3)" in refusal(path)


def test_matlab_73_decoys(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        matlab(file, "A", "double", A.T)
        inside = matlab(file.create_group("#refs#"), "a", "double", np.eye(2))
        references = np.array([[inside.ref]], h5py.ref_dtype)
        matlab(file, "cell", "cell", references)
        matlab(file, "char", "char", np.ones((5, 1), "u2"))
        matlab(file, "datetime", "datetime", np.ones((1, 6), "u4"), MATLAB_object_decode=3)
        matlab(file, "sparse", "double", MATLAB_sparse=3)["data"] = np.ones(3)
        matlab(file, "struct", "struct")["field"] = references
    assert_reads(path, STACK)
    for name in ("cell", "char", "datetime", "sparse", "struct"):
        assert name in refusal(f"{path}:{name}").partition(" ")[2]


def octave(parent, name, kind, values=None):
    group = parent.create_group(name)
    group.attrs["OCTAVE_NEW_FORMAT"], group["type"] = 1, np.bytes_(kind)
    return (
        group.create_group("value")
        if values is None
        else group.create_dataset("value", data=values)
    )


def test_octave(path):
    with h5py.File(path, "w") as file:
        octave(file, "Z", "complex matrix", pairs(Z.T, ("real", "imag")))
        octave(file, "n", "scalar", 3.0)
        octave(file, "char", "sq_string", np.ones((5, 1), "i1"))
        octave(octave(file, "cell", "cell"), "_0", "matrix", np.eye(2))
        octave(file, "sparse", "sparse matrix")["data"] = np.ones((3, 1))
    for spec in (path, f"{path}:Z", f"{path}:/Z/value"):
        assert_reads(spec, Z.transpose(2, 0, 1))
    for name in ("cell", "char", "sparse"):
        assert name in refusal(f"{path}:{name}").partition(" ")[2]
    with h5py.File(path, "a") as file:
        octave(octave(file, "s", "scalar struct"), "K", "matrix", A.T)
        octave(file, "r", "double_range", np.zeros((), "f8,f8,f8"))
    assert_reads(f"{path}:s.K", STACK)
    assert "[1:n]" in refusal(f"{path}:r")


@pytest.mark.parametrize(
    ("kind", "dtype"),
    [
        ("matrix", "f8"),
        ("null_matrix", "f8"),
        ("complex matrix", "c16"),
        ("float matrix", "f4"),
        ("float complex matrix", "c8"),
        ("uint16 matrix", "u2"),
        ("bool matrix", "?"),
    ],
)
def test_octave_marks_the_group_of_an_empty_array(path, kind, dtype):
    with h5py.File(path, "w") as file:
        for name, shape in ("e", [0, 3]), ("stack", [2, 3, 0]):
            octave(file, name, kind, np.array(shape)).parent.attrs["OCTAVE_EMPTY_MATRIX"] = 1
    assert_reads(f"{path}:e", np.empty((0, 3), dtype))
    assert_reads(f"{path}:/e/value", np.empty((0, 3), dtype))
    assert_reads(f"{path}:stack", np.empty((0, 2, 3), dtype))


def test_jld2(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["run/Z"] = pairs(Z.T, ("re", "im"))
        file["_types/00000001"] = np.eye(2)
        file["list"] = np.array([file["run/Z"].ref], h5py.ref_dtype)
    with_user_block(path, b"HDF5-based Julia Data Format, version 0.1.1")
    assert_reads(path, Z.transpose(2, 0, 1))
    assert "stack(v)" in refusal(f"{path}:list")


@pytest.mark.parametrize(("shape", "remedy"), [((), "Array(A)"), ((3,), "stack(v)")])
def test_jld2_struct_is_refused_in_few_words(path, shape, remedy):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["model"] = np.zeros(shape, [(f"field{i}", "f8") for i in range(50)])
    assert len(refusal(f"{path}:model")) < 200
    message = refusal(f"{with_user_block(path, b'HDF5-based Julia Data Format')}:model")
    assert ("Julia struct" in message, remedy in message, "field1" in message) == (1, 1, 0)


def save_mat(path, variables, **options):
    with path.open("wb") as file:
        scipy.io.savemat(file, variables, **options)
    return path


@pytest.mark.parametrize("compressed", [False, True])
def test_matlab_5(path, compressed):
    variables = {
        "A": A,
        "Z": Z.astype("c8"),
        "mask": A % 2 == 0,
        "none": np.empty((3, 2, 0)),
        "s": {"t": {"K": A}, "title": "x"},
        "cell": np.array([np.eye(2), "x"], object),
        "char": "text",
        "sparse": scipy.sparse.csc_array(np.eye(3)),
        "sparse_mask": scipy.sparse.csc_array(np.eye(3, dtype=bool)),
    }
    save_mat(path, variables, do_compression=compressed)
    assert_reads(f"{path}:A", STACK)
    assert_reads(f"{path}:s.t.K", STACK)
    assert_reads(f"{path}:Z", Z.transpose(2, 0, 1).astype("c8"))
    assert_reads(f"{path}:none", np.empty((0, 3, 2)))
    np.testing.assert_array_equal(load(f"{path}:mask"), STACK % 2 == 0)
    for name in ("cell", "char", "sparse", "sparse_mask"):
        assert name.partition("_")[0] in refusal(f"{path}:{name}").partition(" ")[2]


def test_matlab_5_class_counts_and_not_the_stored_type(path):
    data = bytearray(save_mat(path, {"A": A.astype("u1")}).read_bytes())
    data[144] = 6  # The class double, in the array's flags.
    path.write_bytes(data)
    assert_reads(path, STACK)


def test_matlab_5_beside_objects(path):
    def element(kind, data):
        return struct.pack("<2I", kind, len(data)) + data + bytes(-len(data) % 8)

    def flags(matlab_class):
        return element(6, struct.pack("<2I", matlab_class, 0))

    handle = flags(13) + element(5, struct.pack("<2i", 6, 1)) + element(1, b"")
    names = b"".join(element(1, name) for name in (b"title", b"MCOS", b"string"))
    string = element(14, flags(17) + names + element(14, handle + element(6, bytes(24))))
    values = np.random.default_rng(0).random((30, 30, 30))
    data = save_mat(path, {"A": values}, do_compression=True).read_bytes()
    path.write_bytes(data[:128] + 2 * string + data[128:])
    assert_reads(path, values.transpose(2, 0, 1))


def test_matlab_5_truncated_or_absurd(path):
    data = save_mat(path, {"A": A}).read_bytes()
    for length in (130, 150, 400, len(data) - 1):
        path.write_bytes(data[:length])
        assert "truncated" in refusal(path)
    path.write_bytes(data.replace(struct.pack("<2i", 4, 3), struct.pack("<2i", 2**20, 2**20), 1))
    assert "would need 80.0 TiB" in refusal(path)


def netcdf(path, shape=(5, 4, 3), **options):
    file = netCDF4.Dataset(path, "w", auto_complex=True, **options)
    for name, extent in zip("kmn", shape, strict=True):
        file.createDimension(name, extent)
    return file


CLASSIC = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"]


@pytest.mark.parametrize("version", ["NETCDF4", "NETCDF4_CLASSIC", *CLASSIC])
def test_netcdf_packing_masks_and_coordinates(path, tmp_path, version):
    values = np.ma.masked_equal(280 + numbers((5, 4, 3)) / 4, 281)
    with netcdf(tmp_path / "a.nc", format=version) as file:
        variable = file.createVariable("T", "i2", tuple("kmn"), fill_value=-1)
        variable.setncatts({"scale_factor": 0.25, "add_offset": 280.0, "coordinates": "lat"})
        variable[...] = values
        file.createVariable("lat", "f8", tuple("mn"))[...] = 1
        file.createVariable("k", "f8", ("k",)).bounds = "k_bounds"
        file.createVariable("k_bounds", "f8", tuple("kn"))
    (tmp_path / "a.nc").rename(path)
    assert_reads(path, values.filled(np.nan))
    assert_reads(f"{path}:lat", np.ones((4, 3)))
    assert "--axes" in warnings_of(path, column_major=True)


@pytest.mark.parametrize("version", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_netcdf_complex(tmp_path, version):
    values = numbers((5, 4, 3), np.complex128)
    with netcdf(tmp_path / "a.nc", format=version) as file:
        file.createVariable("Z", np.complex128, tuple("kmn"))[...] = values
    assert_reads(tmp_path / "a.nc", values)


def test_netcdf_complex_axis_in_chunks(tmp_path):
    values = numbers((5, 4, 3), np.complex128)
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        names = [
            file.createDimension(*d).name for d in zip([*"kmn", "ri"], (5, 4, 3, 2), strict=True)
        ]
        variable = file.createVariable("Z", "f8", names, chunksizes=(2, 2, 2, 1))
        variable[...] = np.stack([values.real, values.imag], -1)
    assert_reads(tmp_path / "a.nc", values)


def test_netcdf_unwritten_records_groups_and_text(tmp_path):
    with netcdf(path := tmp_path / "a.nc", (None, 4, 3)) as file:
        group = file.createGroup("run")
        group.createVariable("counts", "i4", tuple("kmn"))[1] = 7
        group.createVariable("Z", np.complex128, tuple("kmn"))[1] = 7j
        file.createVariable("names", str, tuple("mn"))
        file.createVariable("letters", "S1", tuple("mn"))
    assert_reads(f"{path}:/run/counts", np.stack([np.full((4, 3), np.nan), np.full((4, 3), 7.0)]))
    assert "not numeric" in refusal(f"{path}:names")
    assert "2 arrays" in refusal(path)


def test_netcdf_older_than_its_mark(tmp_path):
    with netcdf(path := tmp_path / "a.nc") as file:
        file.createVariable("A", "f4", tuple("kmn"))
    with h5py.File(path, "a") as file:
        del file.attrs["_NCProperties"]
    assert_reads(path, np.full((5, 4, 3), np.nan, "f4"))


@pytest.mark.parametrize("version", CLASSIC)
@pytest.mark.parametrize("records", [None, 5])
@pytest.mark.parametrize("variables", ["A", "AB"])
def test_truncated_classic_netcdf(tmp_path, version, records, variables):
    with netcdf(path := tmp_path / "a.nc", (records, 3, 3), format=version) as file:
        file.title = "odd"
        for name in variables:
            file.createVariable(name, "i2", tuple("kmn"))[:5] = numbers((5, 3, 3))
    assert_reads(f"{path}:A", numbers((5, 3, 3)))
    for length in range(path.stat().st_size - 3, 4, -11):
        os.truncate(path, length)
        assert "truncated" in refusal(f"{path}:A")


def test_float16_which_is_no_netcdf_is_read_as_hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("k", data=np.arange(5)).attrs["_Netcdf4Dimid"] = 0
        file.create_dataset("A", data=STACK.astype("f2")).attrs["_FillValue"] = np.float16("nan")
    assert_reads(path, STACK.astype("f2"))
    assert not warnings_of(path)
