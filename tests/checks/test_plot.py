"""`lacli plot`."""

import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lacli import blocks
from lacli.formats import open_result
from lacli.plot import Picture, summaries

pytest.importorskip("matplotlib")
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")

RANDOM = np.random.default_rng(0).standard_normal((9000, 3))


@pytest.fixture
def panels(tmp_path, monkeypatch):
    """The panels of the picture of these arrays, which are read in many blocks."""
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 10_000)

    def draw(**arrays):
        np.savez(tmp_path / "result.npz", **arrays)
        with open_result(str(tmp_path / "result.npz")) as stored:
            figure = Picture(stored).draw(lambda count: None)
        figure.draw_without_rendering()
        return figure.axes

    return draw


def heights(collection):
    return np.concatenate([path.vertices[:, 1] for path in collection.get_paths()])


def test_decay_shows_the_median_and_the_exact_range_although_it_samples(panels, monkeypatch):
    monkeypatch.setattr(summaries, "SAMPLE", 3000)
    s = 10 ** (RANDOM * 0.1 - [0, 2, 4])
    s[1234, 2], s[7] = 1e-9, np.nan
    (axes,) = panels(s=s)
    assert_allclose(axes.lines[0].get_ydata(), [0, -2, -4], atol=0.02)
    assert heights(axes.collections[0]).min() == -9
    assert "sample" in axes.get_xlabel()


def test_bands_are_the_eigenvalues_and_an_outlier_survives_binning(panels):
    (axes,) = panels(eigenvalues=RANDOM[:50])
    assert_array_equal(axes.collections[0].get_segments()[1][:, 1], RANDOM[:50, 1])
    many = RANDOM.copy()
    many[4321, 2] = 77
    assert heights(panels(eigenvalues=many)[0].collections[-1]).max() == 77


def test_every_complex_eigenvalue_is_counted(panels):
    w = RANDOM + 1j * RANDOM[::-1]
    assert len(panels(eigenvalues=w[:10])[0].collections[0].get_offsets()) == 30
    assert panels(eigenvalues=w)[0].collections[0].get_array().sum() == w.size


def test_a_far_eigenvalue_does_not_squeeze_the_rest(panels):
    w = RANDOM + 1j * RANDOM[::-1]
    w[5, 0] = -1e4j
    axes = panels(eigenvalues=w)[0]
    assert (axes.get_xscale(), axes.get_yscale()) == ("linear", "symlog")
    rows_in_use = axes.collections[0].get_array().count(axis=1) > 0
    assert rows_in_use.sum() > 40 and rows_in_use[:10].any()


def test_one_failure_among_many_is_drawn_where_it_lies(panels):
    info = np.zeros((1000, 1000), np.int32)
    info[750, 3] = -4
    (axes,) = panels(info=info)
    (bar,) = axes.patches
    assert bar.get_x() <= 750_003 <= bar.get_x() + bar.get_width()
    assert "NaN or infinity (1)" in axes.texts[0].get_text()


@pytest.mark.parametrize(("name", "unit"), [("s", 1), ("eigenvalues", 1), ("eigenvalues", 1j)])
@pytest.mark.parametrize(
    "values",
    [np.empty((0, 3)), np.empty((3, 0)), [[0.0, 0]], [[np.nan]], [2.0], [[1.7e308, 1], [0, 5e-324]],
     [[5e-324], [1e-323]]],
    ids=["no matrices", "no values", "zeros", "failed", "single", "whole range", "subnormal"],
)  # fmt: skip
def test_degenerate_results_give_finite_axes(panels, name, unit, values):
    axes = panels(**{name: np.array(values) * unit})[0]
    assert np.isfinite([axes.get_xlim(), axes.get_ylim()]).all()


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xml")]
)
def test_formats_and_what_is_replaced(cli, tmp_path, suffix, start):
    result, picture = tmp_path / "$\\oops$ <b>.npz", tmp_path / f"picture.{suffix}"
    np.savez(result, s=np.ones((3, 2)))
    picture.write_text("someone's figure")
    assert cli("plot", result, picture).code == 2
    assert cli("plot", result, picture, "--force").code == 0
    assert cli("plot", result, picture).code == 0
    assert picture.read_bytes().startswith(start)
    if suffix == "svg":
        assert "$\\oops$ <b>.npz" in "".join(ElementTree.parse(picture).getroot().itertext())


@pytest.mark.parametrize(
    ("name", "values", "label"),
    [("w", RANDOM[:5], "eigenvalue"), ("w", RANDOM[0], "eigenvalue"),
     ("w", RANDOM[:5] * (1 + 1j), "imaginary"), ("s", np.abs(RANDOM[:5]), "singular value")],
)  # fmt: skip
def test_a_lone_array_is_drawn_as_it_is_within_a_result(cli, panels, tmp_path, name, values, label):
    np.save(path := tmp_path / f"{name}.npy", values)
    assert cli("plot", path, tmp_path / "picture.png").code == 0
    with open_result(str(path)) as stored:
        axes = Picture(stored).draw(lambda count: None).axes[0]
    expected = panels(**{"s" if name == "s" else "eigenvalues": values})[0]
    assert label in axes.get_ylabel().lower()
    assert (axes.get_xlim(), axes.get_ylim()) == (expected.get_xlim(), expected.get_ylim())


def test_refusals(cli, tmp_path, monkeypatch):
    def refusal(result, picture):
        done = cli("plot", tmp_path / result, tmp_path / picture)
        assert (done.code, (tmp_path / picture).exists()) == (2, False)
        return done.stderr

    np.savez(tmp_path / "input.npz", a=np.ones((3, 2, 2)))
    np.savez(tmp_path / "result.npz", s=np.ones((3, 2)))
    assert "takes a result" in refusal("input.npz", "p.png")
    assert ".svg" in refusal("result.npz", "p.gif")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "extra `plot`" in refusal("result.npz", "p.png")
