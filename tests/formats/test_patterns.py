"""Quoted patterns: many files as one stack."""

import json
import os
import resource
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from stack_reading import assert_reads, contents, numbers, opened, refusal, save_hdf5, warnings_of

from lacli.errors import InputError
from lacli.formats import pattern
from lacli.formats.specs import absolute_spec

VALUES = numbers((4, 3, 3)) + 20 * np.eye(3)
SUBJECTS = ["sub-1", "Sub-2", "sub-09", "sub-10"]


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    (folder := tmp_path / "study[1]").mkdir()
    monkeypatch.chdir(folder)
    for name, values in zip(SUBJECTS, VALUES, strict=True):
        os.mkdir(name)
        np.save(f"{name}/cov.npy", values)
        save_hdf5(save_hdf5(f"{name}/all.h5", values, "C"), -values, "D")


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("?ub-*/cov.npy", VALUES),
        ("**/cov.npy", VALUES),
        ("../study[1]/*/cov.npy", VALUES),
        ("sub-[01][09]/cov.npy", VALUES[2:]),
        ("sub-1/cov.np[xy]", VALUES[:1]),
        ("*/cov.npy[1:3,0]", VALUES[1:3, 0]),
        ("*/all.h5:D", -VALUES),
        ("*/all.h5:D[::-1,:,1:2]", -VALUES[::-1, :, 1:2]),
    ],
)
def test_the_files_are_a_new_first_axis_in_natural_order(monkeypatch, spec, expected):
    assert_reads(spec, expected)
    anywhere = absolute_spec(spec)
    with opened(spec) as here:
        monkeypatch.chdir("/")
        with opened(anywhere) as there:
            assert here.origin() == there.origin()
            names = [x.labels.coordinates[0].read().tolist() for x in (here, there)]
            assert names[0] == names[1]


def test_the_axis_has_the_names_of_the_files(cli):
    with opened("*/cov.npy[1:]") as stack:
        assert stack.labels.dimensions == ("file", None, None)
        assert stack.labels.coordinates[0].read().tolist() == [f"{x}/cov.npy" for x in SUBJECTS[1:]]
    assert "(file: 4, 3, 3)" in cli("inspect", "*/cov.npy").stdout


def test_each_file_has_its_own_conventions_and_dtype():
    np.save("m1.npy", np.asfortranarray(VALUES[0]).astype(np.int16))
    scipy.io.savemat("m2.mat", {"K": VALUES[1]})
    save_hdf5("m3.h5", VALUES[2] * 1j)
    assert_reads("m?.*", VALUES[:3] * np.array([1, 1, 1j])[:, None, None])
    np.save("m4.npy", VALUES[3].astype(np.float32))
    assert "all are read as complex128" in warnings_of("m?.*")


def test_the_entries_of_a_matrix_may_lie_in_files_of_their_own():
    triangles = numbers((5, 6))
    for k in range(6):
        np.save(f"d{k}.npy", triangles[:, k])
    expected = triangles[:, [[0, 1, 2], [1, 3, 4], [2, 4, 5]]]
    assert_reads("d?.npy", expected, axes=("file",), packed="upper")


def test_tables_need_their_columns_in_one_order():
    Path("1.csv").write_text("Fz,Cz\n1,2\n")
    Path("2.csv").write_text("cz,fz\n4,3\n")
    Path("3.csv").write_text("Fz,Pz\n5,6\n")
    assert "columns in different orders" in refusal("[12].csv")
    assert_reads("[12].csv", np.array([[[1.0, 2]], [[3, 4]]]), columns="fz,cz")
    assert "different columns, as cz and pz" in warnings_of("[13].csv")


def test_a_table_of_one_column_is_a_vector_unless_it_is_indexed():
    for k, column in enumerate(columns := numbers((2, 3))):
        np.savetxt(f"{k}.txt", column)
    assert_reads("0.txt", columns[0], vector=True)
    assert_reads("?.txt", columns, vector=True)
    assert_reads("?.txt[:,1:,0]", columns[:, 1:], vector=True)
    assert_reads("?.txt", columns[..., None])


def test_what_does_not_fit_is_named():
    assert "no file matches *.csv;" in refusal("*.csv[0]")
    assert "could be meant" in refusal("*/all.h5")
    assert "is no index" in refusal("*/cov.npy[1.5]")
    np.save("sub-10/cov.npy", np.eye(2))
    assert "sub-10/cov.npy has shape (2, 2) and sub-1/cov.npy has (3, 3)" in refusal("?u*/cov.npy")
    os.mkfifo("sub-10/pipe.npy")
    assert "is a pipe" in refusal("sub-10/p*")


def test_a_file_that_is_replaced_during_the_run_is_noticed(monkeypatch):
    monkeypatch.setattr(pattern, "_KEPT_EACH", 0)
    with opened("*/cov.npy") as stack:
        np.save("new.npy", VALUES[0].astype(np.float32))
        os.replace("new.npy", "sub-10/cov.npy")
        with pytest.raises(InputError, match="changed while it was being read"):
            contents(stack)


def test_there_may_be_more_files_than_descriptors(cli, monkeypatch):
    monkeypatch.setattr(pattern, "_KEPT_EACH", 0)
    values = np.random.default_rng(0).normal(size=(300, 2, 2, 2))
    for k, each in enumerate(values):
        np.save(f"{k}.npy", each)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + 100, limits[1]))
    try:
        done = cli("eval", "x = +A", "A=*.npy[:,1]", "out.npz", "--memory", "2KiB")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert done.code == 0, done.stderr
    np.testing.assert_array_equal(np.load("out.npz")["x"], values[:, 1])


def test_another_set_of_files_is_another_input(cli):
    for k in range(2):
        assert cli("inv", "*/cov.npy", f"{k}.h5", "--shard", f"{k}/2").code == 0
    assert cli("merge", "0.h5", "1.h5", "out.npz").code == 0
    assert cli("verify", "*/cov.npy", "out.npz", "--strict").code == 0
    recorded = json.loads(cli("inspect", "out.npz", "--json").stdout)["result"]["inputs"][0]
    assert recorded["path"] == f"{Path.cwd()}/*/cov.npy"
    os.rename("sub-1", "sub-11")  # Sizes and times stay, and the order changes.
    cli("inv", "*/cov.npy", "1.h5", "--shard", "1/2")
    assert "were added, removed or changed" in cli("merge", "0.h5", "1.h5", "out.npz").stderr


def test_a_pattern_that_the_shell_has_expanded_gets_a_hint(cli):
    assert "in quotes" in cli("inv", *(f"{x}/cov.npy" for x in SUBJECTS), "out.h5").stderr


def test_no_file_of_a_pattern_is_replaced(cli):
    done = cli("inv", "*/cov.npy", "sub-10/cov.npy", "--force")
    assert done.code == 2
    assert_reads("sub-10/cov.npy", VALUES[3])


def test_a_quoted_tilde_is_the_home_folder(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    np.save(tmp_path / "at_home.npy", 2 * np.eye(2))
    for spec in "~/at_h*.npy", "~/at_home.npy[None]":
        assert cli("inv", spec, tmp_path / "out.npy", "--force").code == 0
        assert np.load(tmp_path / "out.npy").tolist() == [[[0.5, 0], [0, 0.5]]]
