"""Virtual HDF5 datasets: parts that are missing, short or moved, and gaps between them."""

import fcntl
import os
import resource

import h5py
import numpy as np
import pytest
from stack_reading import (
    assert_reads,
    contents,
    load,
    numbers,
    pairs,
    refusal,
    save_hdf5,
    warnings_of,
)

from lacli.errors import InputError
from lacli.formats import open_stack
from lacli.formats.storage import selections

VALUES = numbers((6, 4, 3))
COMPLEX = numbers((6, 4, 3), np.complex128)
UNLIMITED = h5py.h5s.UNLIMITED


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.h5"


def save_virtual(path, parts, shape=VALUES.shape, dtype="f8", name="A"):
    """Matrix i comes from the file parts[i]."""
    layout = h5py.VirtualLayout(shape, dtype)
    for index, part in enumerate(parts):
        layout[index] = h5py.VirtualSource(str(part), "A", shape[1:])
    with h5py.File(path, "a") as file:
        file.create_virtual_dataset(name, layout)
    return path


@pytest.fixture
def parts(tmp_path):
    return [save_hdf5(tmp_path / f"part{i}.h5", matrix) for i, matrix in enumerate(VALUES)]


def test_virtual_parts_are_found_where_the_library_finds_them(path, parts):
    names = [parts[0], f"/moved/{parts[1].name}", *(part.name for part in parts[2:])]
    assert_reads(save_virtual(path, names), VALUES)
    with open_stack(str(path)) as stack:
        assert (set(stack.paths), stack.warnings) == ({path, *parts}, [])


@pytest.mark.parametrize("fault", ["gone", "renamed", "smaller", "complex", "truncated", "locked"])
def test_virtual_dataset_with_a_bad_part(path, parts, fault):
    save_virtual(path, parts)
    with parts[3].open() as writer:
        if fault == "locked":
            fcntl.flock(writer, fcntl.LOCK_EX)
        elif fault == "truncated":
            os.truncate(parts[3], 1000)
        else:
            parts[3].unlink()
        if fault in ("renamed", "smaller", "complex"):
            values = {"smaller": VALUES[3, :2], "complex": COMPLEX[3]}.get(fault, VALUES[3])
            save_hdf5(parts[3], values, "B" if fault == "renamed" else "A")
        assert "part3.h5" in refusal(path)


def test_virtual_dataset_with_a_gap(path, parts):
    assert "maps only 60 of its 72" in warnings_of(save_virtual(path, parts[:5]))


def test_nested_virtual_datasets(path, parts, tmp_path):
    save_virtual(path, [save_virtual(tmp_path / "inner.h5", parts)], (1, *VALUES.shape))
    assert_reads(path, VALUES[np.newaxis])
    parts[0].unlink()
    assert "part0.h5" in refusal(path)
    assert "itself" in refusal(save_virtual(tmp_path / "self.h5", ["."], (1, 2, 2)))


def growing(start=0, stride=1, block=1, rows=0):
    """Blocks of matrices without end."""
    space = h5py.h5s.create_simple((rows, 4, 3), (UNLIMITED, 4, 3))
    if block == UNLIMITED:
        space.select_hyperslab((start, 0, 0), (1, 1, 1), block=(block, 4, 3))
    else:
        space.select_hyperslab((start, 0, 0), (UNLIMITED, 1, 1), (stride, 1, 1), (block, 4, 3))
    return space


def save_growing(path, *mappings):
    """Each mapping is (region, file, dataset, selection)."""
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    for region, file, name, selection in mappings:
        properties.set_virtual(region, file.encode(), name.encode(), selection)
    with h5py.File(path, "a") as file:
        h5py.h5d.create(file.id, b"A", h5py.h5t.NATIVE_DOUBLE, region, properties)
    return path


def save_series(path, file="part%b.h5", name="A", **region):
    return save_growing(path, (growing(**region), file, name, h5py.h5s.create_simple((4, 3))))


def test_series_of_numbered_files(path, parts):
    save_hdf5(path.with_name("part007.h5"), VALUES[0])  # No number is spelt like this.
    assert_reads(save_series(path), VALUES)
    assert not warnings_of(path)


@pytest.mark.parametrize("hole", [0, 2, 4])
@pytest.mark.parametrize(
    ("file", "name"),
    [("p[%b]%%.h5", "A"), ("run%b/p.h5", "A"), ("all.h5", "g/A%b"), (".", "step%b")],
)
def test_series_with_a_hole(path, tmp_path, file, name, hole):
    def spelt(pattern, number):
        return pattern.replace("%b", str(number)).replace("%%", "%")

    def save_part(number):
        part = path if file == "." else tmp_path / spelt(file, number)
        part.parent.mkdir(exist_ok=True)
        save_hdf5(part, VALUES[number], spelt(name, number))

    for number in set(range(6)) - {hole}:
        save_part(number)
    save_series(path, file, name)
    assert f"{spelt(file, hole)}:{spelt(name, hole)} is missing" in refusal(f"{path}:A")
    save_part(hole)
    assert_reads(f"{path}:A", VALUES)


def test_series_that_has_lost_its_end(path, parts):
    save_series(path, rows=6)
    parts[5].unlink()
    assert "made with shape (6, 4, 3)" in warnings_of(path)


def test_series_with_a_short_part(path, parts):
    parts[2].unlink()
    save_hdf5(parts[2], VALUES[2, :3])
    assert "part2.h5" in refusal(save_series(path))


def test_series_that_skips_rows(path, parts):
    assert "maps only 72 of its 132" in warnings_of(save_series(path, stride=2))


@pytest.mark.parametrize("block", [1, UNLIMITED])
@pytest.mark.parametrize(("even", "odd"), [(3, 3), (3, 2), (3, 1), (2, 3), (3, 0)])
def test_interleaved_parts_that_grow(path, tmp_path, even, odd, block):
    for name, values in ("even.h5", VALUES[::2][:even]), ("odd.h5", VALUES[1::2][:odd]):
        save_hdf5(tmp_path / name, values, maxshape=(None, 4, 3), chunks=(1, 4, 3))
    save_growing(
        path,
        (growing(0, 2), "even.h5", "A", growing(block=block)),
        (growing(1, 2), "odd.h5", "A", growing(block=block)),
    )
    if even - odd in (0, 1):
        assert_reads(path, VALUES[: even + odd])
        assert not warnings_of(path)
    else:
        assert ("odd.h5" if odd < even else "even.h5") in refusal(path)


@pytest.mark.parametrize("rows", [0, 2, 6])
@pytest.mark.parametrize("taken", [np.s_[...], np.s_[1:5]])
def test_part_that_is_a_series(path, parts, tmp_path, rows, taken):
    save_series(tmp_path / "inner.h5", rows=rows)
    layout = h5py.VirtualLayout(VALUES[taken].shape, "f8")
    layout[...] = h5py.VirtualSource("inner.h5", "A", VALUES.shape)[taken]
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("A", layout)
    assert_reads(path, VALUES[taken])


@pytest.mark.parametrize("seed", range(20))
def test_mappings_that_overlap(path, tmp_path, seed, monkeypatch):
    monkeypatch.setattr(selections, "_WINDOW_CELLS", 1 + seed * 5)
    random = np.random.default_rng(seed)
    fill = [np.nan, -5.0][seed % 2]
    save_hdf5(tmp_path / "part.h5", VALUES)
    layout, expected = h5py.VirtualLayout(VALUES.shape, "f8"), np.full(VALUES.shape, fill)
    for _ in range(8):
        box = tuple(slice(random.integers(2), n, random.integers(1, 3)) for n in VALUES.shape)
        layout[box] = h5py.VirtualSource("part.h5", "A", VALUES.shape)[box]
        expected[box] = VALUES[box]
    # The old format lists the blocks of a selection, and the new one keeps its strides.
    with h5py.File(path, "w", libver=["earliest", "latest"][seed // 10]) as file:
        file.create_virtual_dataset("A", layout, fillvalue=fill)
    assert_reads(path, expected)
    covered = np.count_nonzero(expected == VALUES)
    assert (f"maps only {covered} of its 72" in warnings_of(path)) == (covered < 72)


@pytest.mark.parametrize(
    ("stored", "dtype"),
    [(VALUES.astype("i2"), "f8"), (COMPLEX, "c16"), (pairs(COMPLEX, ("re", "im")), "c16")],
)
def test_nested_part_without_fill(path, tmp_path, stored, dtype):
    part = tmp_path / "part.h5"
    save_hdf5(
        part, None, shape=stored.shape, dtype=stored.dtype, chunks=(1, 4, 3), fill_time="never"
    )
    with h5py.File(part, "a") as file:
        file["A"][:4] = stored[:4]
    inner = save_virtual(tmp_path / "inner.h5", [part], (1, *stored.shape), stored.dtype)
    save_virtual(path, [inner], (1, 1, *stored.shape), stored.dtype)
    expected = numbers(stored.shape, dtype)
    expected[4:] = np.nan
    np.testing.assert_array_equal(load(path)[0, 0], expected, strict=True)
    assert "NaN" in warnings_of(path)


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("fault", ["moved", "replaced", "locked"])
def test_part_that_goes_during_the_run(path, parts, tmp_path, fault, nested):
    save_virtual(path, parts)
    if nested:
        path = save_virtual(tmp_path / "outer.h5", [path], (1, *VALUES.shape))
    with open_stack(str(path)) as stack, parts[3].open() as writer:
        if fault == "locked":
            fcntl.flock(writer, fcntl.LOCK_EX)
        else:
            parts[3].rename(tmp_path / "elsewhere.h5")
        if fault == "replaced":
            save_hdf5(parts[3], -VALUES[3])
        # At the read and not only at the end, or --resume would keep the block.
        with pytest.raises(InputError, match=r"part3\.h5"):
            stack.read(0, np.empty(stack.shape))


def test_part_that_goes_after_it_was_read(path, parts):
    with open_stack(str(save_virtual(path, parts))) as stack:
        stack.read(0, first := np.empty((1, 4, 3)))
        parts[0].unlink()
        stack.read(1, rest := np.empty((5, 4, 3)))
        stack.finish()
    np.testing.assert_array_equal(np.concatenate([first, rest]), VALUES)


def test_part_with_external_storage(path, tmp_path, monkeypatch):
    (raw := tmp_path / "raw.bin").write_bytes(VALUES.tobytes())
    external = [("raw.bin", 0, VALUES.nbytes)]
    part = save_hdf5(tmp_path / "part.h5", None, shape=VALUES.shape, dtype="f8", external=external)
    save_virtual(path, [part], (1, *VALUES.shape))
    assert "HDF5_EXTFILE_PREFIX" in refusal(path)
    monkeypatch.chdir(tmp_path)
    assert_reads(path, VALUES[np.newaxis])
    with open_stack(str(path)) as stack:
        os.truncate(raw, 100)
        with pytest.raises(InputError, match=r"raw\.bin"):
            contents(stack)
    assert "truncated" in refusal(path)


@pytest.mark.parametrize(("hard", "code"), [(40, 2), (400, 0)])
def test_virtual_dataset_of_more_files_than_may_be_open(path, tmp_path, cli_process, hard, code):
    values = numbers((50, 1, 1))
    parts = [save_hdf5(tmp_path / f"{i}.h5", matrix) for i, matrix in enumerate(values)]
    done = cli_process(
        *("show", save_virtual(path, parts, values.shape), "--format", "tsv"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (40, hard)),
    )
    assert (done.code, "ulimit" in done.stderr) == (code, bool(code))
    assert list(map(float, done.stdout.split())) == ([] if code else values.ravel().tolist())


@pytest.mark.parametrize(
    ("stored", "whole", "clips"), [("i4", "i2", True), ("u2", "i2", True), ("i2", "i4", False)]
)
def test_integers_that_the_virtual_dtype_may_clip(path, tmp_path, stored, whole, clips):
    part = save_hdf5(tmp_path / "part.h5", VALUES[0].astype(stored))
    assert ("clips" in warnings_of(save_virtual(path, [part] * 6, dtype=whole))) == clips
