"""`lacli inspect` and `lacli show`."""

import io
import json

import h5py
import numpy as np
import pytest
from stack_reading import load, numbers, pairs, save_hdf5

from lacli.formats import as_text
from lacli.formats import report as reporting
from lacli.formats.sources import hdf5


@pytest.fixture
def mixed(tmp_path):
    path = tmp_path / "mixed.h5"
    stored = pairs(numbers((5, 3, 4), complex), ("real", "imag"))
    save_hdf5(path, stored, "Z", {"MATLAB_class": "double"}, chunks=(2, 3, 4), compression="gzip")
    save_hdf5(path, None, "g/[bold]x", shape=(4,), dtype=">i2")
    return save_hdf5(path, "words", "note")


def test_inspect_json(cli, mixed):
    report = json.loads(cli("inspect", mixed, "--json").stdout)
    matlab, vector, note = report["arrays"]
    assert (report["format"], report["result"]) == ("HDF5", None)
    assert matlab == {
        "name": "Z",
        "shape": [5, 4, 3],
        "dtype": "complex128",
        "stored_shape": [5, 3, 4],
        "stored_dtype": "[('real', '<f8'), ('imag', '<f8')]",
        "storage": "chunks (2, 3, 4), deflate",
        "conventions": ["column-major (MATLAB)", "complex as {real, imag}"],
        "candidate": True,
        "warnings": [],
        "refused": None,
    }
    assert not vector["candidate"]
    assert "never written" in vector["warnings"][0]
    assert "not numeric" in note["refused"]


def test_inspect_opens_one_array_of_each_kind_and_misses_no_fault(cli, tmp_path, monkeypatch):
    with h5py.File(path := tmp_path / "many.h5", "w") as file:
        for n in range(2, 22):
            file[f"a{n}"] = np.eye(n)
            file.create_dataset(f"b{n}", data=np.eye(n, 2), chunks=(1, 2), compression="gzip")
        file["single"] = np.eye(2, dtype="f4")
        file.create_dataset("x_scaled", data=np.eye(2)).attrs["scale_factor"] = 2
        file.create_dataset("x_unwritten", (2, 2), "f8")
        file.create_dataset("x_half", (2, 2), "f8", chunks=(1, 2), compression="gzip")[0] = 1
    opened, stack = [], reporting.Stack
    monkeypatch.setattr(reporting, "Stack", lambda *a: opened.append(a[1].name) or stack(*a))
    arrays = {a["name"]: a for a in json.loads(cli("inspect", path, "--json").stdout)["arrays"]}
    assert opened == ["/a10", "/b10", "/single", "/x_half", "/x_scaled", "/x_unwritten"]
    assert (arrays["/a9"]["shape"], arrays["/a9"]["dtype"]) == ([9, 9], "float64")
    assert (arrays["/b9"]["storage"], arrays["/a9"]["storage"]) == ("chunks (1, 2), deflate", None)
    assert arrays["/single"]["dtype"] == "float32"
    assert [name for name in arrays if arrays[name]["warnings"]] == [
        "/x_half",
        "/x_scaled",
        "/x_unwritten",
    ]


def test_a_named_dataset_is_found_without_a_walk(mixed, monkeypatch):
    monkeypatch.setattr(hdf5.Hdf5, "members", None)
    assert load(f"{mixed}:Z").shape == (5, 4, 3)


def test_inspect_keeps_the_order_of_creation_if_the_file_does(cli, tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w", track_order=True) as file:
        file["b"], file["a"] = 1, 2
    arrays = json.loads(cli("inspect", path, "--json").stdout)["arrays"]
    assert [array["name"] for array in arrays] == ["/b", "/a"]


def test_inspect_text(cli, mixed):
    lines = cli("inspect", mixed).stdout.splitlines()
    assert lines[3].split()[:5] == ["Z", "(5,", "4,", "3)", "complex128"]
    assert lines[4].startswith("/g/[bold]x")
    assert "note" not in cli("inspect", f"{mixed}:Z").stdout.split()


def test_inspect_tells_how_a_result_was_made_even_if_unfinished(cli, mixed):
    with h5py.File(mixed, "a") as file:
        file.attrs.update(lacli_unfinished=1, command="svd", options='{"keep": 2}', mine=1j)
    assert json.loads(cli("inspect", mixed, "--json").stdout)["result"]["options"] == {"keep": 2}
    done = cli("inspect", mixed)
    assert (done.code, "svd" in done.stdout, "unfinished" in done.stderr) == (0, True, True)


@pytest.mark.parametrize("shape", [(), (7,), (7, 3), (7, 2, 3), (4, 3, 2, 2), (4, 1, 1, 1)])
@pytest.mark.parametrize("dtype", ["f8", "f4", "c16", "i8", "?"])
def test_show_gives_the_same_bits_back(cli, tmp_path, monkeypatch, shape, dtype):
    monkeypatch.setattr(as_text, "_BLOCK_VALUES", 5)
    values = np.asarray(numbers(shape, dtype) / 3).astype(dtype)
    np.save(path := tmp_path / "a.npy", values)
    select, values = (["--select", "1:-1"], values[1:-1]) if shape else ([], values)
    report = json.loads(cli("show", path, "--format", "json", *select).stdout)
    shown = np.array(report["values"]) @ [1, 1j] if dtype == "c16" else report["values"]
    np.testing.assert_array_equal(np.array(shown, report["dtype"]), values, strict=True)
    assert report["shape"] == list(values.shape)
    text = cli("show", path, "--format", "tsv", *select).stdout
    np.testing.assert_array_equal(
        np.loadtxt(io.StringIO(text), dtype).reshape(values.shape), values
    )
    assert cli("show", path, *select).code == 0


def test_show_table(cli, tmp_path):
    np.save(tmp_path / "a.npy", numbers((3, 1, 2, 2)) / 8)
    assert cli("show", tmp_path / "a.npy", "--select", "2:").stdout.splitlines() == [
        "shape (1, 1, 2, 2), float64",
        "",
        "[2, 0]",
        "  1.125   1.25",
        "  1.375    1.5",
    ]


@pytest.mark.parametrize(("index", "shown"), [("0", "1"), ("2", "3"), ("-1", "3"), ("-3", "1")])
def test_show_one_index(cli, tmp_path, index, shown):
    np.save(path := tmp_path / "a.npy", numbers((3, 1, 1), int))
    assert cli("show", path, "--format", "tsv", "--select", index).stdout.split() == [shown]


@pytest.mark.parametrize(
    ("shape", "index", "words"),
    [((3,), "3", "length 3"), ((3,), "-4", "length 3"), ((3,), "1,2", "index"), ((), "0", "axis")],
)
def test_show_bad_index(cli, tmp_path, shape, index, words):
    np.save(path := tmp_path / "a.npy", numbers(shape))
    done = cli("show", path, "--select", index)
    assert (done.code, words in done.stderr, done.stdout) == (2, True, "")


def test_show_json_is_strict(cli, tmp_path):
    np.savez(path := tmp_path / "a.npz", odd=[np.nan, np.inf, -np.inf], none=np.empty((0, 2, 2)))
    assert json.loads(cli("show", f"{path}:odd", "--json").stdout)["values"] == [
        "NaN",
        "Infinity",
        "-Infinity",
    ]
    assert json.loads(cli("show", f"{path}:none", "--json").stdout)["values"] == []


def test_show_applies_the_layout_options(cli, tmp_path):
    np.save(path := tmp_path / "a.npy", [[1, 2, 3], [4, 5, 6]])
    tsv = ("show", path, "--format", "tsv", "--select", "1:2")
    assert cli(*tsv, "--packed", "upper").stdout == "4\t5\n5\t6\n"
    assert cli(*tsv, "--axes", "1,0").stdout == "2\t5\n"
    assert cli(*tsv, "--json").code == 2
