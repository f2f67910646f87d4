"""NPY and NPZ, from files and pipes; how an input is named; files of no known format."""

import gzip
import io
import os
import pickle
import subprocess
import sys
import threading
import zipfile

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from stack_reading import assert_reads, contents, numbers, pairs, refusal, save_hdf5

from lacli.errors import InputError
from lacli.formats import open_stack

VALUES = numbers((3, 2, 2))


def npy_bytes(values, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, values, version)
    return file.getvalue()


def with_header(text):
    text = text.encode() + b"\n"
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text + VALUES.tobytes()


@pytest.fixture(scope="module")
def piped():
    """Runs `action(path)` on a real pipe that holds `data`, named as by the shell's <(...)."""

    def run(action, data):
        reader, writer = os.pipe()
        os.write(writer, data)
        os.close(writer)
        try:
            return action(f"/dev/fd/{reader}")
        finally:
            os.close(reader)

    return run


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_version_through_a_pipe(piped, version):
    piped(lambda path: assert_reads(path, VALUES), npy_bytes(VALUES, version))


def test_header_from_python_2(piped):
    data = with_header("{'descr': '<f8', 'fortran_order': False, 'shape': (3L, 2L, 2L), }")
    piped(lambda path: assert_reads(path, VALUES), data)


def test_named_pipe_that_trickles(tmp_path):
    os.mkfifo(path := tmp_path / "fifo")

    def write():
        with path.open("wb", buffering=0) as fifo:
            for byte in npy_bytes(VALUES):
                fifo.write(bytes([byte]))

    threading.Thread(target=write, daemon=True).start()
    assert_reads(path, VALUES)


def test_stream_cut_anywhere_is_refused(piped):
    data = npy_bytes(VALUES)
    assert "empty" in piped(refusal, b"")
    for length in range(1, len(data)):
        assert "truncated" in piped(refusal, data[:length])
    assert "trailing" in piped(refusal, data + data)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.dictionaries(st.integers(0, 75), st.integers(0, 255) | st.sampled_from(b"0189,()-'fciuO"))
)
def test_altered_header_is_refused_or_read_as_numpy_reads_it(piped, cli, changes):
    data = bytearray(npy_bytes(VALUES))
    for position, byte in list(changes.items())[:3]:
        data[position] = byte
    done = piped(lambda path: cli("show", path, "--format", "tsv"), data)
    assert done.code in (0, 2), done.stderr
    if done.code == 0:
        shown = np.loadtxt(io.StringIO(done.stdout), complex).ravel()
        np.testing.assert_allclose(shown, np.load(io.BytesIO(data)).ravel(), rtol=1e-6)


@pytest.mark.parametrize(
    ("fields", "word"),
    [
        ("'descr': '<f8', 'shape': (-3, -2, 2)", "header"),
        ("'descr': '<f8', 'shape': (True, 6, 2)", "header"),
        ("'descr': '<f8', 'shape': (3.0, 2, 2)", "header"),
        ("'descr': '(2,)<f8', 'shape': (3, 2)", "header"),
        ("'descr': '<f8', 'shape': " + "(" * 500, "header"),
        ("'descr': __import__('os'), 'shape': (3, 2, 2)", "header"),
        (f"'descr': '<f8', 'shape': ({10**30}, 2, 2)", "would need"),
        (f"'descr': '<f8', 'shape': (0, {2**62}, {2**62})", "would need"),
        (f"'descr': '<f8', 'shape': {(1,) * 70}", "axes"),
        ("'descr': '|O', 'shape': (3, 2, 2)", "object"),
        ("'descr': '<U2', 'shape': (3, 2, 2)", "<U2"),
        ("'descr': '<m8[s]', 'shape': (3, 2, 2)", "timedelta64"),
    ],
)
def test_absurd_headers(piped, tmp_path, fields, word):
    data = with_header(f"{{'fortran_order': False, {fields}}}")
    (tmp_path / "a.npy").write_bytes(data)
    assert word in refusal(tmp_path / "a.npy")
    assert word in piped(refusal, data)


def test_huge_fortran_header_on_a_short_pipe_fails_at_once(piped):
    def read_one(path):
        with open_stack(path) as stack, pytest.raises(InputError, match="truncated"):
            stack.read(0, np.empty((1, 2, 2)))

    piped(
        read_one,
        with_header(f"{{'descr': '<f8', 'fortran_order': True, 'shape': ({10**15}, 2, 2)}}"),
    )


def test_standard_input_of_a_real_process(cli_process):
    done = cli_process("show", "-", "--format", "tsv", "--select", "2:", stdin=npy_bytes(VALUES))
    assert (done.code, done.stdout) == (0, "9.0\t10.0\n11.0\t12.0\n")
    done = cli_process("show", "-", stdin=npy_bytes(VALUES)[:40])
    assert (done.code, done.stderr.count("\n")) == (2, 1)


def test_only_npy_and_text_can_be_piped(piped, tmp_path):
    assert "not NPY" in piped(refusal, save_hdf5(tmp_path / "a.h5", VALUES).read_bytes())


def test_reading_npy_imports_no_other_library(tmp_path):
    np.save(tmp_path / "a.npy", VALUES)
    code = "import sys, lacli.formats as f; f.open_stack(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output(
        [sys.executable, "-P", "-c", code, tmp_path / "a.npy"], text=True
    )
    assert not {"h5py", "scipy", "netCDF4"} & set(modules.split())


def test_file_of_the_wrong_length_is_refused_before_any_read(tmp_path):
    for data, word in [(npy_bytes(VALUES)[:-32], "truncated"), (npy_bytes(VALUES) * 2, "trailing")]:
        (tmp_path / "a.npy").write_bytes(data)
        with pytest.raises(InputError, match=word):
            open_stack(f"{tmp_path}/a.npy")


def test_file_that_changes_during_the_run(tmp_path):
    np.save(path := tmp_path / "a.npy", VALUES)
    os.utime(path, (1, 1))
    with open_stack(str(path)) as stack:
        np.save(path, -VALUES)
        with pytest.raises(InputError, match="changed"):
            contents(stack)
        with open_stack(str(path)) as later:
            assert later.origin() != stack.origin()
        os.truncate(path, 130)
        with pytest.raises(InputError, match="truncated"):
            contents(stack)


def test_structured_complex(tmp_path):
    values = numbers((3, 2, 2), np.complex128)
    np.save(tmp_path / "a.npy", pairs(values, ("re", "im"), "<i2"))
    assert_reads(tmp_path / "a.npy", values)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_candidates(tmp_path, save):
    save(path := tmp_path / "a.npz", a=VALUES, v=np.ones(3), title="x", ragged=np.array([{}, 1]))
    assert_reads(path, VALUES)
    assert_reads(f"{path}:v", np.ones(3))
    assert "object" in refusal(f"{path}:ragged")
    assert "(3, 2, 2)" in refusal(path, vector=True)
    assert "has no b" in refusal(f"{path}:b")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_damaged_npz(tmp_path, save):
    save(path := tmp_path / "a.npz", a=np.random.default_rng(0).random((500, 3, 3)))
    data = bytearray(path.read_bytes())
    path.write_bytes(data[:-100])
    assert "truncated" in refusal(path)
    data[20_000] ^= 1
    path.write_bytes(data)
    assert "damaged" in refusal(path)


def test_compressed_member_can_be_read_again(tmp_path):
    np.savez_compressed(tmp_path / "a.npz", VALUES)
    with open_stack(f"{tmp_path}/a.npz") as stack:
        np.testing.assert_array_equal([contents(stack), contents(stack)], [VALUES, VALUES])


def test_archives_without_dense_arrays(tmp_path):
    scipy.sparse.save_npz(tmp_path / "s.npz", scipy.sparse.dia_array(np.eye(3)))
    assert "sparse" in refusal(tmp_path / "s.npz")
    with zipfile.ZipFile(tmp_path / "t.pt", "w") as archive:
        archive.writestr("t/data.pkl", b"")
    assert "no NPY" in refusal(tmp_path / "t.pt")


def test_colons_and_odd_names(tmp_path):
    path = save_hdf5(tmp_path / "run 12:30.npy", VALUES, "t:0/[red]é")
    assert_reads(path, VALUES)
    assert_reads(f"{path}:t:0/[red]é", VALUES)
    save_hdf5(f"{path}:A", -VALUES)
    assert_reads(f"{path}:A", -VALUES)
    np.save(tmp_path / "a.npy", VALUES)
    assert "leave out :x" in refusal(tmp_path / "a.npy:x")
    assert "no such file" in refusal(tmp_path / "absent.h5:A")
    assert "folder" in refusal(tmp_path / "..")


@pytest.mark.parametrize(
    ("data", "word"),
    [
        (b"", "empty"),
        (b"\1\2\3\4" * 50, "no format"),
        (b"Dear reader,\n", "no row of numbers"),
        (b"\xd0\xcf\x11\xe0\xa1", "CSV UTF-8"),
        ("1,2\n".encode("utf-16"), "UTF-16"),
        (b"# Created by Octave 9.1.0\n# name: A\n", "text"),
        (b"Octave-1-L\0", "save -v7"),
        (gzip.compress(b"\x89HDF\r\n\x1a\n\0", mtime=0), "unpack"),
        (b"PK\3\4" + bytes(26) + b"[Content_Types].xml", "CSV UTF-8"),
        (pickle.dumps([1]), "pickle"),
        (b"version https://git-lfs.github.com/spec/v1\n", "LFS"),
    ],
)
def test_files_given_by_mistake(tmp_path, data, word):
    (tmp_path / "a.h5").write_bytes(data)
    assert word in refusal(tmp_path / "a.h5")
