"""Files that a library stumbles over, or of which one part cannot be read."""

import errno
import io
import json
import os
import struct
import zipfile
import zlib

import h5py
import numpy as np
import pytest
from stack_reading import assert_reads, numbers, refusal, warnings_of

from lacli.errors import InputError, LacliError
from lacli.formats import open_stack
from lacli.formats.faults import reading
from lacli.formats.result import open_result
from lacli.formats.sources.hdf5_wide_chunks import checksum

VALUES = numbers((300, 2, 3))
FLOAT64 = struct.pack("<4BI2H4BI", 0x31, 0x20, 63, 0, 8, 0, 64, 52, 11, 0, 52, 1023)
#: What macOS writes into ._NAME.
APPLE_DOUBLE = b"\0\5\26\7\0\2\0\0Mac OS X" + bytes(100)


class Jld2:
    """Writes the bytes that JLD2 does, which the HDF5 library cannot be made to write."""

    def __init__(self):
        self.body, self.links = bytearray(48), []

    def append(self, data):
        self.body += data
        return len(self.body) - len(data)

    def header(self, messages):
        text = b"".join(struct.pack("<BHB", kind, len(data), 0) + data for kind, data in messages)
        text = b"OHDR\2\1" + struct.pack("<H", len(text)) + text
        return self.append(text + struct.pack("<I", checksum(text)))

    def link(self, name, messages):
        address = struct.pack("<Q", self.header([(5, b"\3\x09"), *messages]))
        self.links.append((6, bytes([1, 0, len(name)]) + name + address))

    def compressed(self, name, stack, padding=0):
        stored = stack.swapaxes(1, 2)
        packed, shape = zlib.compress(stored.tobytes()), struct.pack("<3Q", *stored.shape)
        chunk = struct.pack("<QBQIQ", 8, 1, len(packed), 0, self.append(packed))
        deflate = struct.pack("<2B3HI", 2, 1, 1, 0, 1, 5)
        messages = [(1, b"\2\3\0\1" + shape), (3, FLOAT64), (11, deflate), (0, bytes(padding))]
        self.link(name, [*messages, (8, b"\4\2\2\4\x08" + shape + chunk)])

    def of_no_size(self, name):
        string = b"\x33\x11\0\0" + bytes(4)
        self.link(name, [(1, b"\2\0\0\0"), (3, string), (8, b"\4\0\0\0")])

    def save(self, path, mark=b"HDF5-based Julia Data Format, version 0.2.0"):
        root = self.header([(2, b"\0\0" + b"\xff" * 16), (10, b"\0\0"), *self.links])
        addresses = struct.pack("<QqQQ", 512, -1, 512 + len(self.body), root)
        start = b"\x89HDF\r\n\x1a\n\2\x08\x08\0" + addresses
        self.body[:48] = start + struct.pack("<I", checksum(start))
        path.write_bytes(mark.ljust(512, b"\0") + self.body)
        return path


@pytest.mark.parametrize("padding", [0, 1, 2, 3, 4, 8, 11, 1000])
def test_compressed_jld2(tmp_path, padding):
    file = Jld2()
    file.compressed(b"A", VALUES, padding)
    file.compressed(b"B", -VALUES[:2])
    before = (path := file.save(tmp_path / "a.jld2")).read_bytes()
    assert_reads(f"{path}:A", VALUES)
    assert_reads(f"{path}:B", -VALUES[:2])
    with open_stack(f"{path}:A") as stack:
        assert (stack.paths, stack.warnings, path.read_bytes()) == ([path], [], before)


def test_empty_string_in_jld2(tmp_path, cli):
    file = Jld2()
    file.of_no_size(b"title")
    file.compressed(b"A", VALUES)
    assert_reads(path := file.save(tmp_path / "a.jld2"), VALUES)
    assert not warnings_of(path)
    arrays = {a["name"]: a for a in json.loads(cli("inspect", path, "--json").stdout)["arrays"]}
    assert arrays["A"]["refused"] is None
    assert "damaged" not in arrays["title"]["refused"].partition(":")[2]
    with open_result(str(path)) as result:
        assert list(result.arrays) == ["A"]


@pytest.mark.parametrize("libver", ["earliest", "latest"])
@pytest.mark.parametrize("victim", ["g", "g/x"])
def test_one_damaged_object(tmp_path, cli, libver, victim):
    with h5py.File(path := tmp_path / "a.h5", "w", libver=libver) as file:
        file["g/x"], file["z"] = np.eye(2), VALUES
        address = h5py.h5o.get_info(file[victim].id).addr
    with path.open("r+b") as file:
        os.pwrite(file.fileno(), b"\xee" * 8, address)
    assert_reads(path, VALUES)
    assert f"{victim} is damaged" in warnings_of(path)
    assert not warnings_of(f"{path}:z")
    assert f"{victim} is damaged" in refusal(f"{path}:{victim}")
    assert "refused" in cli("inspect", path).stdout.splitlines()[3]
    with pytest.raises(InputError, match=f"{victim} is damaged"):
        open_result(str(path))


def save_family(folder, pattern, size=4096, **storage):
    with h5py.File(folder / pattern, "w", driver="family", memb_size=size) as file:
        file.create_dataset("A", data=VALUES, **storage)
    return folder / (pattern % 0)


@pytest.mark.parametrize("pattern", ["a%d.h5", "run0_%05d.h5", "%d_v0.h5", "100%%_%02d"])
@pytest.mark.parametrize("storage", [{}, {"chunks": (200, 2, 3)}, {"compression": "gzip"}])
def test_family(tmp_path, pattern, storage):
    assert_reads(first := save_family(tmp_path, pattern, **storage), VALUES)
    with open_stack(str(first)) as stack:
        assert set(stack.paths) == set(tmp_path.iterdir())
    assert first.name in refusal(tmp_path / (pattern % 1))


def test_family_of_one(tmp_path):
    assert_reads(first := save_family(tmp_path, "a%d.h5", 1 << 20), VALUES)
    assert "number 0" in refusal(first.rename(tmp_path / "a.h5"))


@pytest.mark.parametrize("member", ["a2.h5", "a4.h5"])
def test_family_with_a_short_or_missing_member(tmp_path, member):
    first = save_family(tmp_path, "a%d.h5")
    os.truncate(tmp_path / member, 10)
    assert member in refusal(first)
    (tmp_path / member).unlink()
    assert f"{member} is missing" in refusal(first)


def test_split_file_names_its_remedy(tmp_path):
    with h5py.File(tmp_path / "a", "w", driver="split") as file:
        file["A"] = VALUES
    assert "h5repack" in refusal(tmp_path / "a-m.h5")


def npy(values):
    np.save(file := io.BytesIO(), values)
    return file.getvalue()


def save_members(path, members):
    if path.suffix:
        with zipfile.ZipFile(path, "w") as archive:
            for name, data in members.items():
                archive.writestr(name, data)
        return path
    for name, data in members.items():
        (path / name).parent.mkdir(exist_ok=True)
        (path / name).write_bytes(data)
    return path


@pytest.mark.parametrize("name", ["folder", "a.npz"])
def test_what_macos_adds_is_passed_over(tmp_path, name):
    extras = dict.fromkeys(["._a.npy", "__MACOSX/._a.npy", "old.npy/notes"], APPLE_DOUBLE)
    path = save_members(tmp_path / name, {"a.npy": npy(VALUES), **extras})
    assert_reads(path, VALUES)
    assert not warnings_of(path)
    with open_result(str(path)) as result:
        assert list(result.arrays) == ["a"]


@pytest.mark.parametrize("name", ["folder", "a.npz"])
def test_one_unreadable_member(tmp_path, name):
    path = save_members(tmp_path / name, {"a.npy": npy(VALUES), "b.npy": b""})
    assert_reads(path, VALUES)
    assert ":b is empty" in warnings_of(path)
    assert not warnings_of(f"{path}:a")
    with pytest.raises(InputError, match=":b is empty"):
        open_result(str(path))


def test_sound_files_are_not_called_damaged(tmp_path):
    data = bytearray(save_members(path := tmp_path / "a.npz", {"a.npy": npy(VALUES)}).read_bytes())
    data[data.rindex(b"PK\1\2") + 10] = 9  # Deflate64, which Windows uses for large archives.
    records = npy(np.zeros(2, [(f"field{i}", "f8") for i in range(1000)]))
    for content, words in (data, "unpack"), (records, "records"), (APPLE_DOUBLE, "macOS"):
        path.write_bytes(content)
        assert (words in refusal(path), "damaged" in refusal(path)) == (True, False)


@pytest.mark.parametrize("code", [errno.EPERM, errno.ETIMEDOUT, errno.ENAMETOOLONG])
def test_errors_of_the_system_are_not_called_damage(code):
    with pytest.raises(LacliError, match=f"^cannot read a: {os.strerror(code)}$"), reading("a"):
        raise OSError(code, "refused")


def test_a_result_folder_with_the_notes_of_macos_is_replaced(cli, tmp_path):
    np.save(source := tmp_path / "a.npy", np.eye(2))
    line = ("svd", source, f"{tmp_path}/out/")
    cli(*line)
    for name in "._s.npy", "._lacli.json":
        (tmp_path / "out" / name).write_bytes(APPLE_DOUBLE)
    assert cli(*line).code == 0
    (tmp_path / "out" / "._notes.txt").write_bytes(APPLE_DOUBLE)
    assert "other files" in cli(*line).stderr


def test_no_room_for_a_library_is_neither_damage_nor_an_internal_error(cli, tmp_path, monkeypatch):
    def import_module(name):
        raise ImportError("libhdf5.so: failed to map segment from shared object")

    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["A"] = np.eye(2)
    monkeypatch.setattr("lacli.formats.sources.import_module", import_module)
    done = cli("inspect", path)
    assert (done.code, done.stderr.count("\n")) == (3, 1)
    assert "ulimit -v" in done.stderr
