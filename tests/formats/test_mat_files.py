"""MAT files before version 7.3, in the forms that SciPy's writer does not produce."""

import io
import struct
import zlib

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from stack_reading import assert_reads, numbers, refusal

from lacli.formats.report import describe

TYPES = {"i1": 1, "u1": 2, "i2": 3, "i4": 5, "u4": 6, "f4": 7, "f8": 9}
STRUCT, CHAR, DOUBLE, SINGLE, UINT8, COMPLEX, LOGICAL = 2, 4, 6, 7, 9, 0x800, 0x200


class Writer:
    def __init__(self, path, endian, compressed):
        self.path, self.endian, self.compressed = path, endian, compressed

    def element(self, kind, data, excess=0):
        tag = struct.pack(f"{self.endian}2I", kind, len(data) + excess)
        return tag + data + bytes(-len(data) % 8)

    def numbers(self, values, stored):
        return self.element(TYPES[stored], np.asarray(values, self.endian + stored).tobytes("F"))

    def array(self, name, flags, shape, *contents, excess=0):
        head = self.numbers([flags, 0], "u4") + self.numbers(shape, "i4") + self.element(1, name)
        return self.element(14, head + b"".join(contents), excess)

    def struct(self, name, **fields):
        names = self.element(1, b"".join(key.encode().ljust(32, b"\0") for key in fields))
        return self.array(name, STRUCT, (1, 1), self.numbers(32, "i4"), names, *fields.values())

    def save(self, *variables):
        with self.path.open("wb") as file:
            file.write(b"MATLAB 5.0".ljust(124) + struct.pack(f"{self.endian}2H", 256, 0x4D49))
            for data in variables:
                if self.compressed:
                    packed = zlib.compress(data)
                    data = struct.pack(f"{self.endian}2I", 15, len(packed)) + packed
                file.write(data)
        return self.path


@pytest.fixture(params=[("<", False), ("<", True), (">", True)])
def mat(request, tmp_path):
    return Writer(tmp_path / "a.mat", *request.param)


@pytest.mark.parametrize(
    ("stored", "real"), [("i4", 100_000_001), ("u4", 4_000_000_001), ("f4", 0.5), ("u1", 3)]
)
def test_complex_doubles_whose_real_part_is_stored_narrow(mat, stored, real):
    z = np.array([[real + 0.1j, real], [1, complex(real, np.inf)]])
    parts = mat.numbers(z.real, stored), mat.numbers(z.imag, "f8")
    variable, field = (mat.array(name, DOUBLE | COMPLEX, (2, 2), *parts) for name in (b"Z", b""))
    path = mat.save(variable, mat.struct(b"s", t=mat.struct(b"", Z=field)))
    assert_reads(f"{path}:Z", z)
    assert_reads(f"{path}:s.t.Z", z)


@pytest.mark.parametrize(
    ("flags", "stored", "dtype"),
    [(DOUBLE, "f4", "f8"), (DOUBLE, "u1", "f8"), (SINGLE, "i2", "f4")],
)
def test_a_field_keeps_its_class(mat, flags, stored, dtype):
    values = numbers((2, 3), dtype)
    field = mat.array(b"", flags, (2, 3), mat.numbers(values, stored))
    path = mat.save(mat.struct(b"s", none=mat.element(14, b""), K=field))
    assert_reads(f"{path}:s.K", values)
    assert_reads(f"{path}:s.none", np.empty((0, 0)))


def test_oddities_of_octave_in_a_struct(mat):
    text = mat.array(b"", CHAR, (2, 2), mat.element(16, b"acbd"), excess=4)
    rows, starts, ones = ([0, 1], "i4"), ([0, 2], "i4"), ([1, 1], "f8")
    mask = mat.array(b"", UINT8 | LOGICAL, (2, 1), *(mat.numbers(*p) for p in (rows, starts, ones)))
    field = mat.array(b"", DOUBLE, (1, 2), mat.numbers([1, 2], "f8"))
    path = mat.save(mat.struct(b"s", text=text, mask=mask, K=field))
    assert_reads(path, [[1.0, 2.0]])
    assert "sparse" in refusal(f"{path}:s.mask")


def test_a_large_compressed_variable_and_its_checksum(tmp_path):
    values = np.random.default_rng(0).integers(0, 2**20, (700, 700)).astype(float)
    scipy.io.savemat(path := tmp_path / "a.mat", {"A": values}, do_compression=True)
    assert_reads(path, values)
    data = bytearray(path.read_bytes())
    data[-1] ^= 1
    path.write_bytes(data)
    assert "damaged" in refusal(path)


def saved(variables, **options):
    scipy.io.savemat(file := io.BytesIO(), variables, **options)
    return file.getvalue()


@pytest.mark.parametrize(("version", "header"), [("4", 0), ("5", 128)])
@pytest.mark.parametrize("first", [np.eye(3), "text"])
def test_the_last_of_appended_variables_counts(tmp_path, version, header, first):
    last = saved({"A": np.array([[5.0, 6], [7, 8]])}, format=version)[header:]
    (path := tmp_path / "a.mat").write_bytes(saved({"A": first}, format=version) + last)
    for spec in (path, f"{path}:A"):
        assert_reads(spec, [[5.0, 6], [7, 8]])
    assert len(describe(str(path))["arrays"]) == 1


def test_version_4(tmp_path):
    a, z = numbers((3, 2)), np.array([[1 + 2j, complex(3, np.inf)]])
    variables = {"A": a, "I": a.astype("i2"), "Z": z, "none": np.empty((0, 3)), "title": "text"}
    data = saved({"S": scipy.sparse.coo_array(a), **variables}, format="4")
    (path := tmp_path / "a.mat").write_bytes(data)
    for name, expected in {"A": a, "I": a, "Z": z, "none": np.empty((0, 3))}.items():
        assert_reads(f"{path}:{name}", expected)
    assert "sparse" in refusal(f"{path}:S")
    assert "text" in refusal(f"{path}:title")
    path.write_bytes(data[:-1])
    assert "truncated" in refusal(f"{path}:A")


def test_version_4_big_endian(tmp_path):
    a = numbers((3, 2))
    header = struct.pack(">5i", 1000, 3, 2, 0, 2) + b"A\0"
    (path := tmp_path / "a.mat").write_bytes(header + a.astype(">f8").tobytes("F"))
    assert_reads(path, a)
