"""NIfTI results: they open in nibabel, lie where their input does, and the tools read them."""

import json
import os
from pathlib import Path

import nibabel
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stack_reading import assert_reads, load, numbers

from lacli.formats.sinks import nifti as sink
from lacli.formats.storage import slabs

SFORM = np.array([[0, -2, 0.5, 90], [1.5, 0, 0, -126], [0, 0, 3, -72], [0, 0, 0, 1]])
QFORM = np.array([[-1.5, 0, 0, 5], [0, 0, -3, 6], [0, 2, 0, 7], [0, 0, 0, 1]])
SHAPE = (5, 4, 3)
MASK = np.indices(SHAPE).sum(0) % 3 != 0
ROOTS = np.random.default_rng(0).standard_normal((*SHAPE, 3, 3))
TENSORS = ROOTS @ ROOTS.mT + np.eye(3)
TRACE = np.trace(TENSORS, axis1=-2, axis2=-1)
FSL = ["--packed", "fsl"]


def save_tensors(name, qform_code=1, sform_code=4, kind=nibabel.Nifti1Image, tensors=TENSORS):
    image = kind(tensors[..., *np.triu_indices(3)], None)
    image.set_qform(QFORM, qform_code)
    image.set_sform(SFORM, sform_code)
    image.header.set_xyzt_units("micron", "msec")
    nibabel.save(image, name)
    return nibabel.load(name)


@pytest.fixture(autouse=True)
def _images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    affine = save_tensors("d.nii.gz").affine
    nibabel.save(nibabel.Nifti1Image(MASK.astype("u1"), affine), "mask.nii")


@pytest.fixture
def run(cli):
    def checked(*words, code=0):
        done = cli(*words)
        assert done.code == code, done.stderr + done.stdout
        return done

    return checked


def values_of(name):
    return np.asarray(nibabel.load(name).dataobj)


@pytest.mark.parametrize("codes", [(1, 4), (0, 2), (1, 0), (0, 0)])
@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_an_image_keeps_the_geometry_of_its_input(run, codes, kind):
    source = save_tensors("d.nii", *codes, kind).header
    run("eigh", "d.nii", "w.nii.gz", *FSL, "--only", "eigenvalues")
    image = nibabel.load("w.nii.gz")
    assert type(image) is kind
    np.testing.assert_allclose(image.dataobj, np.linalg.eigvalsh(TENSORS), rtol=1e-13)
    for part in "get_best_affine", "get_qform", "get_sform", "get_xyzt_units":
        np.testing.assert_array_equal(getattr(image.header, part)(), getattr(source, part)())
    assert (image.header["qform_code"], image.header["sform_code"]) == codes


@pytest.mark.parametrize("codes", [(1, 4), (1, 0), (0, 0)])
@pytest.mark.parametrize(
    ("index", "options", "picks"),
    [
        ("[1:4,::2]", [], np.s_[1:4, ::2, :]),
        ("[::-1,:,2]", [], np.s_[::-1, :, 2:]),
        ("[3,1,2]", [], np.s_[3:4, 1:2, 2:]),
        ("[:,1]", ["--select", "2:"], np.s_[2:, 1:2, :]),
        ("", ["--select", "1:3"], np.s_[1:3, :, :]),
    ],
)
def test_a_slice_stays_in_its_place(run, codes, index, options, picks):
    source = save_tensors("d.nii", *codes)
    run("eval", "t = trace(D)", f"D=d.nii{index}", "t.nii", *FSL, *options)
    image = nibabel.load("t.nii")
    np.testing.assert_allclose(image.dataobj, TRACE[picks], rtol=1e-14)
    new, old = np.indices(image.shape), np.indices(SHAPE)[:, *picks]
    for form in ["get_best_affine"] + ["get_qform"] * codes[0]:
        here, there = (
            nibabel.affines.apply_affine(getattr(each.header, form)(), voxels.T)
            for each, voxels in ((image, new), (source, old))
        )
        np.testing.assert_allclose(here, there, atol=1e-4)


@pytest.mark.parametrize("room", [0, 1 << 20])
def test_masked_voxels_hold_zero_and_failed_ones_nan(run, monkeypatch, room):
    monkeypatch.setattr(sink, "_MEMORY_BYTES", room)
    tensors = TENSORS.copy()
    tensors[1, 0, 0] = tensors[0, 0, 0] = np.nan
    save_tensors("d.nii", tensors=tensors)
    formula = "t = trace(D); z = D[0] + 1j; big = t > 12; p = lu(D).pivots"
    words = ["eval", formula, "D=d.nii", *FSL, "--mask", "mask.nii", "--allow-failures"]
    run(*words, "maps/", "--format", "nifti")
    run(*words, "t.nii", "--only", "t")
    expected, info = np.where(MASK, TRACE, 0), np.where(MASK, 0, -200).astype(np.int32)
    expected[1, 0, 0], info[1, 0, 0] = np.nan, -4
    for name in "t.nii", "maps/t.nii.gz":
        np.testing.assert_allclose(values_of(name), expected, rtol=1e-14)
    for name in "z", "big", "p":
        assert not values_of(f"maps/{name}.nii.gz")[~MASK].any()
    np.testing.assert_array_equal(values_of("maps/info.nii.gz"), info)
    assert_reads("maps:big", expected > 12)
    for result in "t.nii", "maps":
        assert_reads(f"{result}:info", info)
        run("check", result, code=1)
        run("check", result, "--max-failures", 1)


@pytest.mark.parametrize("mask", [[], ["--mask", "mask.nii"]])
@pytest.mark.parametrize(
    ("command", "source", "output", "options"),
    [
        (["eigh"], "d.nii.gz", "out/", ["--format", "nifti"]),
        (["inv"], "d.nii.gz", "out.nii", []),
        (["eval", "t = trace(D)"], "D=d.nii.gz", "out.nii.gz", []),
        (["eval", "w = D[0]; m = batch_mean(D)"], "D=d.nii.gz", "out/", ["--format", "nifti"]),
        (["eval", "m = batch_mean(D, axis=1)"], "D=d.nii.gz", "out.nii", []),
    ],
)
def test_the_tools_read_a_result(run, command, source, output, options, mask):
    run(*command, source, output, *FSL, *mask, *options)
    run(*command, source, output, *FSL, *mask, *options)  # It needs no --force.
    run(*command, source, "out.h5", *FSL, *mask)
    run("check", output)
    run("verify", source, output, "--strict")
    run("diff", output, "out.h5", "--strict")
    assert json.loads(run("inspect", output, "--json").stdout)["result"]["command"] == command[0]
    run("show", f"{output}:info")


def test_a_result_is_the_next_input_or_mask(run):
    run("eval", "big = trace(D) > 12", "D=d.nii.gz", "big.nii.gz", *FSL)
    run("inv", "d.nii.gz", "inverse.nii", *FSL)
    run("inv", "inverse.nii", "again.nii", "--mask", "big.nii.gz")
    expected = np.where(TRACE[..., None, None] > 12, TENSORS, 0)
    np.testing.assert_allclose(values_of("again.nii"), expected, atol=1e-12)
    np.testing.assert_array_equal(nibabel.load("again.nii").affine, SFORM)
    run("plot", "big.nii.gz", "big.png")


def test_shards_merge_into_the_whole_image(run):
    words = ["eigh", "d.nii.gz", *FSL, "--only", "eigenvalues", "--mask", "mask.nii"]
    run(*words, "whole.nii")
    for number in range(2):
        run(*words, f"part{number}.nii.gz", "--shard", f"{number}/2")
    run("merge", "part1.nii.gz", "part0.nii.gz", "merged.nii")
    np.testing.assert_array_equal(values_of("merged.nii"), values_of("whole.nii"))
    np.testing.assert_array_equal(nibabel.load("merged.nii").affine, SFORM)


def test_further_batch_axes_follow_the_voxels(run):
    for number in 1, 2:
        save_tensors(f"sub{number}.nii.gz", tensors=number * TENSORS)
    run("eval", "t = trace(D)", "D=sub*.nii.gz", "t.nii", *FSL)
    np.testing.assert_allclose(values_of("t.nii"), TRACE[..., None] * [1, 2], rtol=1e-14)
    np.testing.assert_array_equal(nibabel.load("t.nii").affine, SFORM)
    assert load("t.nii").shape == (2, *SHAPE)


def test_a_series_keeps_its_time_step(run):
    image = nibabel.Nifti1Image(numbers((2, 2, 2, 5)), SFORM)
    image.header["pixdim"][4] = 0.75
    nibabel.save(image, "series.nii")
    run("eval", "s: scalar; t = 2 * s", "s=series.nii", "t.nii")
    assert nibabel.load("t.nii").header.get_zooms()[3] == 0.75


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    batch=st.lists(st.integers(0, 3), max_size=4),
    item=st.tuples(st.integers(1, 3), st.integers(1, 3)),
    dtype=st.sampled_from(["f4", "f8", "c8"]),
    output=st.sampled_from(["out.nii", "out.nii.gz"]),
    room=st.sampled_from([-1, 1 << 20]),
)
def test_any_stack_comes_back(cli, tmp_path_factory, batch, item, dtype, output, room):
    folder = tmp_path_factory.mktemp("stack")
    np.save(folder / "a.npy", values := numbers((*batch, *item), dtype))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sink, "_MEMORY_BYTES", room)
        done = cli("eval", "B = A + 0", f"A={folder}/a.npy", folder / output, "--memory", "2KiB")
    assert done.code == 0
    image = nibabel.load(folder / output)
    assert image.shape == (*batch, *[1] * (3 - len(batch)), *item)
    np.testing.assert_array_equal(np.asarray(image.dataobj).reshape(values.shape), values)
    assert_reads(folder / output, values)


def test_a_long_axis_takes_nifti_2(run):
    np.save("a.npy", values := numbers((40_000, 1, 2)))
    run("eval", "b = A[0]", "A=a.npy", "b.nii")
    assert type(nibabel.load("b.nii")) is nibabel.Nifti2Image
    np.testing.assert_array_equal(values_of("b.nii")[:, 0], values)


def test_what_an_image_cannot_hold_is_refused(run):
    assert "--format nifti" in run("eigh", "d.nii.gz", "out.nii", *FSL, code=2).stderr
    np.save("a.npy", np.ones((1,) * 8))
    assert "at most 7" in run("inv", "a.npy", "out.nii", code=2).stderr
    assert not list(Path().glob("out*"))


def test_an_image_made_from_a_result_is_no_result(run):
    words = ["eval", "t = trace(D)", "D=d.nii.gz", *FSL]
    run(*words, "t.nii")
    image = nibabel.load("t.nii")
    nibabel.save(nibabel.Nifti1Image(2 * TRACE, None, image.header), "doubled.nii")
    nibabel.save(image.slicer[1:], "cropped.nii")
    np.testing.assert_allclose(load("cropped.nii"), TRACE[1:], rtol=1e-14)
    run("verify", "D=d.nii.gz", "doubled.nii", code=1)
    for name in "doubled.nii", "cropped.nii", "mask.nii":
        assert "--force" in run(*words, name, code=2).stderr


def test_labels_saved_with_the_header_of_truth_values_keep_their_numbers(run):
    run("eval", "b = trace(D) > 9", "D=d.nii.gz", "b.nii", *FSL)
    image = nibabel.load("b.nii")
    nibabel.save(nibabel.Nifti1Image(7 * values_of("b.nii"), None, image.header), "labels.nii")
    np.testing.assert_array_equal(load("labels.nii"), 7 * (TRACE > 9))


@pytest.mark.parametrize(("index", "slices"), [("", np.s_[:]), ("[...,1,:]", np.s_[1:2])])
def test_a_mean_over_subjects_lies_where_they_do(run, index, slices):
    for k in 1, 3:
        save_tensors(f"sub{k}.nii", tensors=k * TENSORS)
    words = ["eval", "m = batch_mean(trace(D), axis=0)", f"D=sub?.nii{index}"]
    run(*words, "mean.nii", *FSL)
    run("verify", words[2], "mean.nii")
    expected = nibabel.Nifti1Image(2 * TRACE, SFORM).slicer[:, :, slices]
    np.testing.assert_allclose(values_of("mean.nii"), expected.dataobj, rtol=1e-14)
    np.testing.assert_array_equal(nibabel.load("mean.nii").affine, expected.affine)


def test_a_mean_along_an_axis_in_space_is_a_plain_image(run):
    run("eval", "m = batch_mean(trace(D), axis=1)", "D=d.nii.gz", "mean.nii", *FSL)
    np.testing.assert_allclose(values_of("mean.nii"), TRACE.mean(1)[..., None], rtol=1e-14)
    np.testing.assert_array_equal(nibabel.load("mean.nii").affine, np.eye(4))


def test_a_folder_with_other_files_is_kept(run):
    words = ["eigh", "d.nii.gz", "out/", *FSL, "--format", "nifti", "--force"]
    run(*words)
    os.rename("mask.nii", "out/mask.nii")
    assert "other files" in run(*words, code=2).stderr


def test_memory_does_not_grow_with_a_plain_image(run, monkeypatch, traced):
    monkeypatch.setattr(slabs, "SLAB_BYTES", 1 << 20)
    monkeypatch.setattr(slabs, "TILE_BYTES", 1 << 19)
    monkeypatch.setattr(sink, "_MEMORY_BYTES", 1 << 20)
    values = numbers((100, 100, 100, 3))
    nibabel.save(nibabel.Nifti1Image(values, SFORM), "a.nii")
    with traced(peaks := []):
        run("eval", "v: vector; w = 2 * v", "v=a.nii", "w.nii", "--memory", "1MiB")
    assert peaks[0] < values.nbytes / 2
    np.testing.assert_array_equal(values_of("w.nii"), 2 * values)
