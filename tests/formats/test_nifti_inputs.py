"""NIfTI images as their writers save them, and as they get damaged."""

import gzip
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stack_reading import assert_reads, load, numbers, opened, refusal

from lacli.errors import InputError
from lacli.formats.sources import nifti as source
from lacli.formats.storage import head_start, slabs
from lacli.formats.storage import nifti as storage

AFFINE = np.array([[0, -2, 0, 90], [1.5, 0, 0, -126], [0, 0, 3, -72], [0, 0, 0, 1]])
TENSOR = np.array([[11, 12, 13], [12, 22, 23], [13, 23, 33]], np.float32)


@pytest.fixture(autouse=True)
def _in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, values, intent=None, kind=nibabel.Nifti1Image, order="<", affine=AFFINE):
    image = kind(values, affine, kind.header_class(endianness=order), dtype=values.dtype)
    if intent:
        image.header.set_intent(*intent)
    nibabel.save(image, name)
    return name


def patch(name, **fields):
    """Changes the header of a plain NIfTI-1 file, and nothing else."""
    content = Path(name).read_bytes()
    header = nibabel.Nifti1Header(content[:348])
    for field, value in fields.items():
        header[field] = value
    Path(name).write_bytes(header.binaryblock + content[348:])
    return name


def zipped(name):
    Path(f"{name}.gz").write_bytes(gzip.compress(Path(name).read_bytes()))
    return f"{name}.gz"


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    shape=st.lists(st.integers(1, 4), min_size=1, max_size=6),
    dtype=st.sampled_from(["u1", "i2", "i8", "f4", "f8", "c8", "c16"]),
    kind=st.sampled_from([nibabel.Nifti1Image, nibabel.Nifti2Image]),
    order=st.sampled_from("<>"),
    suffix=st.sampled_from([".nii", ".nii.gz"]),
    data=st.data(),
)
def test_any_image_has_the_axes_of_nibabel(
    tmp_path_factory, shape, dtype, kind, order, suffix, data
):
    values = numbers(shape, dtype)
    name = save(tmp_path_factory.mktemp("image") / f"a{suffix}", values, None, kind, order)
    if len(shape) > 4 and shape[3] == 1:
        values = values[:, :, :, 0]
    with pytest.MonkeyPatch.context() as small:
        small.setattr(storage, "_TILE_BYTES", 64)
        assert_reads(name, values)
        start = data.draw(st.integers(0, values.size - 1))
        with opened(name) as stack:
            stack.read(start, part := np.empty(data.draw(st.integers(1, values.size - start)), "D"))
    np.testing.assert_array_equal(part, values.ravel()[start : start + len(part)])


def test_a_large_plain_image_is_turned_in_pieces(monkeypatch):
    monkeypatch.setattr(slabs, "SLAB_BYTES", 2000)
    monkeypatch.setattr(slabs, "TILE_BYTES", 1000)
    values = numbers((9, 8, 7, 6))
    with opened(save("a.nii", values)) as stack:
        blocks = [stack.items((9, 8, 7), start, start + 24) for start in range(0, 504, 24)]
    np.testing.assert_array_equal(np.concatenate(blocks), values.reshape(-1, 6))


@pytest.mark.parametrize(
    ("program", "entries"),
    [
        ("fsl", [11, 12, 13, 22, 23, 33]),
        ("dipy", [11, 12, 22, 13, 23, 33]),
        ("ants", [11, 12, 22, 13, 23, 33]),
        ("mrtrix", [11, 22, 33, 12, 13, 23]),
    ],
)
@pytest.mark.parametrize("shape", [(2, 3, 4, 6), (2, 3, 4, 1, 6)])
def test_the_orders_of_programs(program, entries, shape):
    name = save("a.nii.gz", np.broadcast_to(np.float32(entries), shape))
    assert_reads(name, np.broadcast_to(TENSOR, (2, 3, 4, 3, 3)), packed=program)


def test_the_order_of_a_program_has_six_entries():
    assert "length 6" in refusal(save("a.nii", numbers((2, 2, 2, 10))), packed="fsl")


@pytest.mark.parametrize("times", [1, 2])
def test_the_intents_of_matrices(times):
    batch = (2, 3, 4) if times == 1 else (2, 3, 4, times)
    lower = np.broadcast_to(TENSOR[np.tril_indices(3)], (2, 3, 4, times, 6))
    name = save("a.nii", lower, ("symmetric matrix", (3,)))
    assert_reads(name, np.broadcast_to(TENSOR, (*batch, 3, 3)))
    values = numbers((2, 3, 4, times, 6))
    for name in "b.nii", "b.nii.gz":
        assert_reads(save(name, values, ("general matrix", (2, 3))), values.reshape(*batch, 2, 3))
    assert_reads(save("c.nii", values, ("vector",)), values.reshape(*batch, 6), vector=True)


def test_intents_that_do_not_fit():
    values = numbers((2, 2, 2, 1, 6))
    assert "intent_p1" in refusal(save("a.nii", values, ("general matrix", (2, 2))))
    assert "intent_p1" in refusal(save("a.nii", values, ("general matrix", (np.nan, 2))))
    assert "Hermitian" in refusal(save("a.nii", values + 1j, ("symmetric matrix", (3,))))
    # Copied with the header to an image of four axes, whose order may be any.
    assert_reads(save("a.nii", values[:, :, :, 0], ("symmetric matrix", (3,))), values[:, :, :, 0])


@pytest.mark.parametrize("dtype", ["i2", "f4", "c8"])
@pytest.mark.parametrize(("slope", "inter"), [(0.1, -3), (1, 2), (0, 5), (np.nan, 5), (1, 0)])
def test_scaling_is_that_of_nibabel(dtype, slope, inter):
    patch(save("a.nii", numbers((3, 2, 2, 6), dtype)), scl_slope=slope, scl_inter=inter)
    for name in "a.nii", zipped("a.nii"):
        assert_reads(name, np.asarray(nibabel.load(name).dataobj))


def test_voxels_are_never_taken_for_the_rows_of_a_matrix(cli):
    save("tensor.nii", numbers((6, 6, 6, 6)))
    save("map.nii", numbers((3, 3, 3)))
    save("signal.nii", numbers((2, 2, 2, 7)))
    for words, advice in [
        (["eigh", "tensor.nii"], "--packed fsl"),
        (["svd", "tensor.nii[1]"], "--packed fsl"),
        (["eval", "s = norm(D)", "D=tensor.nii"], "--packed fsl"),
        (["inv", "map.nii"], "scalar"),
        (["inv", "map.nii", "--packed", "upper"], "one number"),
        (["eval", "v: vector; s = norm(v)", "v=map.nii"], "scalar"),
        (["svd", "signal.nii"], "[...,None]"),
    ]:
        done = cli(*words, "out.h5")
        assert (done.code, advice in done.stderr) == (2, True), done.stderr
    assert cli("svd", "signal.nii[...,None]", "out.h5").code == 0
    assert cli("svd", "map.nii", "out.h5", "--axes", "0,1").code == 0


def test_a_mask_from_another_space_is_refused(cli):
    save("tensor.nii", numbers((2, 3, 4, 6)))
    for affine, code in (AFFINE + 1e-5, 0), (AFFINE @ np.diag([-1, 1, 1, 1]), 2):
        save("mask.nii", np.ones((2, 3, 4), "u1"), affine=affine)
        done = cli("eigh", "tensor.nii", "out.h5", "--packed", "fsl", "--mask", "mask.nii")
        assert (done.code, "affines" in done.stderr) == (code, bool(code))


@pytest.mark.parametrize("fields", [{"quatern_b": 7}, {"quatern_b": np.nan}, {"srow_z": 0}])
def test_a_slice_loses_a_qform_that_cannot_follow_it(cli, fields):
    patch(save("a.nii", numbers((4, 2, 2, 3, 3))), qform_code=1, **fields)
    assert cli("svd", "a.nii[1:]", "s.nii", "--only", "s").code == 0
    image = nibabel.load("s.nii")
    assert image.header["qform_code"] == 0
    np.testing.assert_array_equal(image.affine[:, 3], nibabel.load("a.nii").affine @ [1, 0, 0, 1])


def test_small_faults_of_a_header_are_repaired_in_silence(cli, capfd):
    values = numbers((2, 2, 2, 3, 3))
    patch(save("a.nii", values), pixdim=[0, -1, 0, 1, 1, 1, 1, 1], qform_code=1, vox_offset=0)
    with open("a.nii", "ab") as file:
        file.write(bytes(100))
    assert_reads("a.nii", values)
    assert cli("svd", zipped("a.nii"), "out.nii", "--only", "s", "--quiet").stderr == ""
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_a_file_cut_anywhere_is_refused(name):
    content = Path(save(name, np.random.default_rng(0).random((4, 4, 4, 6)))).read_bytes()
    for length in [*range(350, len(content), 97), *range(len(content) - 9, len(content))]:
        Path(name).write_bytes(content[:length])
        assert "truncated" in refusal(name)


def test_a_changed_bit_in_gzip_is_refused():
    name = save("a.nii.gz", np.random.default_rng(0).random((9, 9, 9, 6)))
    content = Path(name).read_bytes()
    for place in len(content) // 2, -12, -6, -2:
        changed = bytearray(content)
        changed[place] ^= 4
        Path(name).write_bytes(changed)
        assert "damaged" in refusal(name)


def test_more_data_than_the_header_has_are_refused():
    patch(save("a.nii", numbers((30, 30, 30))), dim=[3, 30, 30, 3, 1, 1, 1, 1])
    for name in "a.nii", zipped("a.nii"):
        assert "more data" in refusal(name)


@pytest.mark.parametrize(
    "fields",
    [
        {"dim": [4, 30_000, 30_000, 30_000, 6, 1, 1, 1]},
        {"dim": [3, 2, -2, 2, 1, 1, 1, 1]},
        {"dim": [0, 2, 2, 2, 1, 1, 1, 1]},
        {"vox_offset": 1e15},
        {"vox_offset": np.nan},
        {"vox_offset": 100},
        {"datatype": 77},
        {"srow_y": [np.inf, 2, 0, 0]},
        {"scl_slope": 2, "scl_inter": np.inf},
    ],
)
def test_a_damaged_header_is_refused_before_any_number_is_read(fields):
    patch(save("a.nii", numbers((2, 2, 2))), **fields)
    for name in "a.nii", zipped("a.nii"):
        with pytest.raises(InputError, match="truncated"):
            opened(name)


def test_the_limit_of_gzip_does_not_hold_for_a_plain_file(monkeypatch):
    monkeypatch.setattr(source, "memory_limit", lambda: 15_000)
    values = numbers((10, 10, 10))
    assert_reads(save("a.nii", values), values)
    with pytest.raises(InputError, match=r"unpacks to 7\.8 KiB.*gunzip"):
        opened(zipped("a.nii"))


def test_what_is_no_array_of_numbers_in_one_file():
    nibabel.save(nibabel.Nifti1Pair(numbers((2, 2, 2)), AFFINE), "pair.img")
    assert ".nii" in refusal("pair.hdr")
    colours = np.zeros((2, 2, 2), [(name, "u1") for name in "RGB"])
    assert "not numeric" in refusal(save("a.nii", colours))


@pytest.mark.parametrize("library", ["nibabel", "isal.igzip"])
def test_a_missing_library_is_a_message(cli, monkeypatch, library):
    save("a.nii.gz", numbers((2, 2, 2, 3, 3)))
    monkeypatch.setitem(sys.modules, library, None)
    for words in ("a.nii.gz", "out.h5"), ("[[1]]", "out.nii"):
        done = cli("inv", *words)
        assert (done.code, "lacli[nifti]" in done.stderr) == (2, True)


def test_a_head_start_gives_the_whole_file_or_nothing(monkeypatch):
    monkeypatch.setattr(head_start, "_SIZES", range(1 << 20))
    monkeypatch.setattr(head_start, "_started", {})
    content = np.random.default_rng(0).bytes(5000)
    whole, file = gzip.compress(content), Path("a.nii.gz")
    file.write_bytes(whole)
    head_start.begin(["eval", "missing.nii.gz", f"D={file}"])
    assert head_start.take(file).tobytes() == content
    head_start.begin([file.name])
    Path("new").write_bytes(whole)
    Path("new").replace(file)
    assert head_start.take(file) is None
    for other in whole + whole, whole[:-8] + bytes(4) + whole[-4:], whole[:-1], b"":
        file.write_bytes(other)
        head_start.begin([file.name])
        assert head_start.take(file) is None


def test_a_new_process_reads_a_large_gzipped_image(cli_process):
    values = np.random.default_rng(0).integers(9, size=(60, 60, 60, 6)).astype(np.float32)
    words = ["eval", "v: vector; w = v + 0", f"v={save('a.nii.gz', values)}", "out.npy"]
    assert cli_process(*words).code == 0
    np.testing.assert_array_equal(load("out.npy"), values)


@pytest.mark.parametrize("name", ["image.nii", "image.nii.gz"])
def test_an_image_on_a_pipe_is_told_to_come_as_a_file(cli, name):
    done = cli("eigh", "-", "out.h5", stdin=Path(save(name, TENSOR)).read_bytes())
    assert done.code == 2 and "to a file and give its path" in done.stderr
