"""`lacli plot`. The tests look at what is drawn: scales, limits, counts and artists."""

import io
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal

from lacli import blocks
from lacli.plot import Picture, summaries

pytest.importorskip("matplotlib")
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")

RANDOM = np.random.default_rng(0).standard_normal((9000, 3))


class Drawn:
    def __init__(self, figure):
        self.figure = figure
        #: Colour bars are insets, and so not among them.
        self.panels = figure.axes
        self.axes = self.panels[0]
        texts = (text.get_text() for part in (figure, *figure.subfigs) for text in part.texts)
        self.words = " ".join(texts)

    def artists(self, gid, panel=0):
        return [x for x in self.panels[panel].get_children() if x.get_gid() == gid]

    def points(self, gid="points", panel=0):
        return np.asarray(self.artists(gid, panel)[0].get_offsets())

    def curves(self, panel=0):
        return np.array([path.vertices for path in self.artists("curves", panel)[0].get_paths()])

    def image(self, panel=0):
        return self.panels[panel].images[0].get_array().filled(np.nan)

    def share_of_axes(self, x, y):
        return (self.axes.transScale + self.axes.transLimits).transform([(x, y)])[0]


@pytest.fixture
def plot(cli, tmp_path, monkeypatch):
    """Runs the command, in many blocks, and gives its figure. Arrays make up the file r.npz."""
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 10_000)
    monkeypatch.chdir(tmp_path)
    figures = []
    monkeypatch.setattr(
        Picture, "save", lambda self, path, force, advance: figures.append(self.draw(advance)) or []
    )

    def draw(*arguments, stdin=None, **arrays):
        if arrays:
            np.savez("r.npz", **arrays)
        named = arguments and not str(arguments[0]).startswith("--")
        done = cli("plot", *([] if named else ["r.npz"]), *arguments, "p.png", stdin=stdin)
        assert (done.code, done.stderr) == (0, "")
        return Drawn(figures.pop())

    return draw


def heights(collection):
    return np.concatenate([path.vertices[:, 1] for path in collection.get_paths()])


def stiff(count):
    """Decaying modes down to -7e8, and three that grow."""
    w = -(10 ** np.random.default_rng(1).uniform(0, 8.8, (count, 6)))
    w[0, 0], w[[5, 6, count - 1], 2] = -7e8, [2e5, 3e5, 1e5]
    return w


def wave_speeds():
    """Like those of a shear flow: real parts in (0, 1), and one imaginary part just above 0."""
    w = np.linspace(0.05, 0.95, 40) - 1j * np.geomspace(0.03, 300, 40)
    w[7] = 0.2375 + 0.00374j
    return w


def test_decay_shows_the_median_and_the_exact_range_although_it_samples(plot, monkeypatch):
    monkeypatch.setattr(summaries, "SAMPLE", 3000)
    s = 10 ** (RANDOM * 0.1 - [0, 2, 4])
    s[1234, 2], s[7] = 1e-9, np.nan
    (axes,) = plot(s=s).panels
    assert axes.get_yscale() == "log"
    assert_allclose(np.log10(axes.lines[0].get_ydata()), [0, -2, -4], atol=0.02)
    assert axes.get_ylim()[0] < heights(axes.collections[0]).min() == 1e-9
    assert "sample" in axes.get_xlabel() and "3 NaN" in axes.get_xlabel()


def test_bands_are_the_eigenvalues_and_an_outlier_survives_binning(plot):
    drawn = plot(eigenvalues=RANDOM[:50])
    assert_array_equal(drawn.curves()[1, :, 1], RANDOM[:50, 1])
    assert not drawn.artists("boundary")
    many = RANDOM.copy()
    many[4321, 2] = 77
    assert heights(plot(eigenvalues=many).artists("range")[-1]).max() == 77


def test_every_complex_eigenvalue_is_counted(plot):
    w = RANDOM + 1j * RANDOM[::-1]
    few = plot(eigenvalues=w[:10])
    assert len(few.points()) + len(few.points("unstable")) == 30
    assert (
        plot("--unstable", "none", eigenvalues=w).artists("points")[0].get_array().sum() == w.size
    )


def test_a_far_eigenvalue_does_not_squeeze_the_rest(plot):
    w = RANDOM + 1j * RANDOM[::-1]
    w[5, 0] = -1e4j
    drawn = plot("--unstable", "none", eigenvalues=w)
    assert (drawn.axes.get_xscale(), drawn.axes.get_yscale()) == ("linear", "symlog")
    rows_in_use = drawn.artists("points")[0].get_array().count(axis=1) > 0
    assert rows_in_use.sum() > 40 and rows_in_use[:10].any()


@pytest.mark.parametrize("count", [50, 5000])
def test_a_few_growing_modes_stand_out_among_stiff_ones(plot, count):
    drawn = plot(eigenvalues=stiff(count) + 0j)
    assert f"3 of {6 * count:,} eigenvalues have Re > 0, in 3 of {count:,} matrices" in drawn.words
    assert "Farthest: 3e5 at [6]" in drawn.words
    assert drawn.axes.get_xscale() == "symlog"
    assert sorted(drawn.points("unstable")[:, 0]) == [1e5, 2e5, 3e5]
    least, zero, growing = (drawn.share_of_axes(x, 0)[0] for x in (-7e8, 0, 1e5))
    assert 0 < least < zero < growing - 0.2 < 0.8
    assert drawn.points("unstable", panel=1)[:, 1].max() == 3e5


def test_growing_modes_stand_out_among_real_eigenvalues_too(plot):
    drawn = plot(eigenvalues=stiff(50))
    assert drawn.axes.get_yscale() == "symlog"
    assert drawn.points("unstable").tolist() == [[5, 2e5], [6, 3e5], [49, 1e5]]
    assert plot("--scale", "linear").axes.get_yscale() == "linear"


def test_the_one_unstable_wave_lies_clear_of_the_boundary(plot):
    drawn = plot(eigenvalues=wave_speeds())
    assert "1 of 40 eigenvalues has Im > 0" in drawn.words
    assert "40 with Re > 0 (--unstable real)" in drawn.words
    assert drawn.points("unstable").tolist() == [[0.2375, 0.00374]]
    assert drawn.share_of_axes(0.2, 0.00374)[1] - drawn.share_of_axes(0.2, 0)[1] > 0.05
    assert list(drawn.artists("boundary")[0].get_ydata()) == [0, 0]


@pytest.mark.parametrize(
    ("name", "words", "measure"),
    [("real", "Re > 0", np.real), ("imag", "Im > 0", np.imag),
     ("abs", "|z| > 1", lambda w: abs(w) - 1)],
)  # fmt: skip
def test_the_boundary_can_be_chosen(plot, name, words, measure):
    w = (RANDOM + 1j * RANDOM[::-1])[:300]
    drawn = plot("--unstable", name, eigenvalues=w)
    beyond = w[measure(w) > 0]
    assert f"{beyond.size} of 900 eigenvalues have {words}" in drawn.words
    assert_array_equal(drawn.points("unstable") @ [1, 1j], beyond)
    assert_allclose(drawn.curves(panel=1)[0, :, 1], measure(w).max(axis=1))


def test_real_multipliers_grow_on_both_sides_of_the_circle(plot):
    drawn = plot("--unstable", "abs", eigenvalues=[[-1.2, 0.5], [0.9, 1.1]])
    assert drawn.points("unstable").tolist() == [[-1.2, 0], [1.1, 0]]


def test_the_boundary_follows_from_the_run_and_the_spectrum(cli, plot):
    angles = np.linspace(0.1, 3, 40)
    turns = np.moveaxis([[np.cos(angles), -np.sin(angles)], [np.sin(angles), np.cos(angles)]], 2, 0)
    np.save("map.npy", turns * np.linspace(0.5, 1.01, 40)[:, None, None])
    cli("eig", "map.npy", "map.h5")
    assert "2 of 80 eigenvalues have |z| > 1" in plot("map.h5").words
    # One of each conjugate pair may have any sign of its imaginary part.
    cli("eig", "map.npy", "leading.h5", "--sort", "real", "--descending", "--keep", 1)
    assert "have Re > 0" in plot("leading.h5").words
    np.save("waves.npy", (0.3 + 1j * np.linspace(-0.01, 0.01, 6))[:, None, None])
    cli("eig", "waves.npy", "waves.h5", "--sort", "imag")
    assert "3 of 6 eigenvalues have Im > 0" in plot("waves.h5:eigenvalues").words


def test_rounding_is_no_growth_and_is_mentioned(plot):
    drawn = plot(eigenvalues=np.array([[1e-17 + 1j, -2e-17 - 1j, -1]] * 4))
    assert "None of 12 eigenvalues has Re > 0; 4 more only within rounding" in drawn.words
    assert not drawn.artists("unstable")


def test_growth_over_two_parameters_is_a_map_that_is_red_only_above_zero(plot):
    w = np.tile(wave_speeds(), (5, 4, 1))
    w[..., 7] = 0.2 - 0.02j
    w[4, 1, 7], w[3, 1, 7], w[2, 2, 7] = 0.2 + 0.004j, 0.2 + 1e-8j, 0.2 - 3e-9j
    drawn = plot(eigenvalues=w)
    assert_array_equal(drawn.image(panel=1), w.imag.max(axis=2))
    image = drawn.panels[1].images[0]
    red, _, blue, _ = np.moveaxis(image.to_rgba(image.get_array()), 2, 0)
    assert np.argwhere(red > blue).tolist() == [[3, 1], [4, 1]]
    assert "1 of 40 eigenvalues has Im > 0" in plot("r.npz:eigenvalues[4,1]").words
    assert "Im > 0, in 1 of 4 matrices" in plot("--select", "4").words


def test_limits_are_kept_and_what_they_hide_is_counted(plot):
    drawn = plot("--limits", "-1:2", eigenvalues=RANDOM[:50])
    outside = np.count_nonzero((RANDOM[:50] < -1) | (RANDOM[:50] > 2))
    assert drawn.axes.get_ylim() == (-1, 2)
    assert f"{outside} outside the limits" in drawn.axes.get_xlabel()
    axes = plot("--limits", "0:1,-1:0.1", eigenvalues=wave_speeds()).axes
    assert (axes.get_xlim(), axes.get_ylim(), axes.get_yscale()) == ((0, 1), (-1, 0.1), "linear")
    assert plot("--limits", "0:", fa=RANDOM[:400].reshape(30, 40)).axes.images[0].norm.vmin == 0


@pytest.mark.parametrize(
    ("values", "scale"),
    [(np.linspace(1, 9, 50), "linear"), (np.geomspace(1, 1e9, 50), "log"),
     (-np.geomspace(1, 1e9, 50), "symlog"), (np.exp(-np.linspace(-2, 2, 50) ** 2), "linear")],
)  # fmt: skip
def test_the_scale_shows_the_data(plot, values, scale):
    drawn = plot(y=values)
    assert drawn.axes.get_yscale() == scale
    assert_array_equal(drawn.curves()[0, :, 1], values)


def test_bands_follow_a_path_with_corners_and_a_jump(plot):
    legs = [
        ([0.5, 0.5, 0.5], [0, 0, 0]),
        ([0, 0, 0], [0.5, 0, 0]),
        ([0, 0.75, 0.75], [0, 0.75, 0.25]),
    ]
    np.save("k.npy", np.concatenate([np.linspace(*leg, 20) for leg in legs]))
    drawn = plot("--x", "k.npy", eigenvalues=RANDOM[:60])
    corners = np.cumsum([0, 0.75**0.5, 0.5, 0.5])
    assert_allclose(drawn.axes.get_xticks(), corners)
    names = [label.get_text() for label in drawn.axes.get_xticklabels()]
    assert names[:3] == ["(0.5, 0.5, 0.5)", "(0, 0, 0)", "(0.5, 0, 0)\n(0, 0.75, 0.75)"]
    assert_allclose(drawn.curves()[0, [0, 19, 20, 39, 40, 59], 0], corners[[0, 1, 1, 2, 2, 3]])
    assert_array_equal(drawn.curves()[:, :, 1], RANDOM[:60].T)


def test_x_finds_its_axis_and_follows_the_selection(plot):
    np.save("x.npy", x := np.arange(30.0) * 2 - 7)
    y = RANDOM[:40].reshape(4, 30)
    drawn = plot("--x", "x.npy", "--select", "1:3", y=y)
    assert_array_equal(drawn.curves(), [np.column_stack([x, row]) for row in y[1:3]])
    assert [x.get_text() for x in drawn.axes.get_legend().texts] == ["axis 0 = 1", "axis 0 = 2"]
    drawn = plot("--x", "x.npy", "--select", "10:", y=y.T)
    assert_array_equal(drawn.curves()[3], np.column_stack([x, y[3]])[10:])
    square = RANDOM[:300].reshape(30, 30)
    assert_array_equal(plot("--x", "x.npy[None,:]", y=square).curves()[:, :, 1], square)


def test_many_curves_along_x_are_their_mean_and_their_range(plot):
    np.save("x.npy", np.geomspace(1, 1e4, 9))
    y = RANDOM.reshape(50, 9, 60)
    drawn = plot("--x", "x.npy", y=y)
    assert drawn.axes.get_xscale() == "log"
    assert_allclose(drawn.curves()[0, :, 1], y.mean(axis=(0, 2)), atol=1e-12)
    assert {*y.max(axis=(0, 2)), *y.min(axis=(0, 2))} == set(heights(drawn.artists("range")[0]))


def test_an_x_in_no_order_gives_points_and_a_complex_response_two_curves(plot):
    np.save("x.npy", RANDOM[:50, 0])
    assert_array_equal(plot("--x", "x.npy", y=RANDOM[:50, 1]).points(), RANDOM[:50, :2])
    np.save("x.npy", np.arange(50))
    drawn = plot("--x", "x.npy", y=RANDOM[:50, :2] @ [1, 1j])
    assert_array_equal(drawn.curves()[:, :, 1], RANDOM[:50, :2].T)


def test_three_batch_axes_give_a_slice_across_each(plot):
    volume = np.abs(RANDOM.reshape(25, 27, 40))
    volume[3, 4, 5], volume[12, 0, 0] = 9, np.nan
    drawn = plot(fa=volume)
    places = [int(axes.get_title("left").rpartition("= ")[2]) for axes in drawn.panels]
    assert_allclose(places, [12, 13, 19.5], atol=0.5)
    for axis, place in enumerate(places):
        assert_array_equal(drawn.image(axis), volume.take(place, axis))
        assert drawn.panels[axis].images[0].norm.vmax == 9
    assert "greatest 9 at [3,4,5]" in drawn.words
    assert_array_equal(plot("r.npz:fa[:,:,5]").image(), volume[:, :, 5])
    assert_array_equal(plot("--select", "3").image(), volume[3])


def test_each_eigenvalue_of_a_grid_gets_an_image(plot):
    w = np.sort(RANDOM[:600].reshape(20, 30, 3))
    drawn = plot(eigenvalues=w)
    assert_array_equal([drawn.image(k) for k in range(3)], np.moveaxis(w, 2, 0))


def test_a_large_image_keeps_its_outliers_and_has_a_pixel_for_each_cell(plot, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1 << 20)
    field = np.ones((900, 1100), "f4")
    field[123, 457], field[899, 1099] = 5, 0.25
    drawn = plot(field=field)
    assert sorted(set(drawn.image().ravel())) == [0.25, 1, 5]
    drawn.figure.draw_without_rendering()
    assert np.all(drawn.axes.bbox.size[::-1] >= drawn.image().shape)


def test_voxels_have_their_size_and_their_orientation(plot):
    nibabel = pytest.importorskip("nibabel")
    volume = np.abs(RANDOM[:2000].reshape(20, 30, 10)).astype("f4")
    image = nibabel.Nifti1Image(volume, np.diag([-1.0, 2, 5, 1]))
    image.header.set_xyzt_units("mm")
    nibabel.save(image, "fa.nii.gz")
    assert [axes.get_aspect() for axes in plot("fa.nii.gz").panels] == [2.5, 5, 2]
    drawn = plot("fa.nii.gz[:,::2,4]")
    assert_array_equal(drawn.image(), volume[:, ::2, 4].T)
    axes = drawn.axes
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("i (1 mm), L → R", "j (4 mm), P → A")
    assert (axes.get_xlim(), axes.get_ylim()) == ((19.5, -0.5), (-0.5, 14.5))


def test_coordinates_label_the_axes(plot):
    xarray = pytest.importorskip("xarray")
    lat, lon = np.linspace(-58, 58, 30), [1.0, 2, 4, 8, 16, 32, 64, 128, 256, 512]
    coords = {"lat": ("lat", lat, {"units": "deg"}), "lon": lon}
    u = RANDOM[:100].reshape(30, 10)
    xarray.Dataset({"u": (("lat", "lon"), u)}, coords).to_netcdf("u.nc")
    axes = plot("u.nc").axes
    assert (axes.get_ylabel(), axes.get_ylim()) == ("lat (deg)", (-60, 60))
    assert (axes.get_xlabel(), axes.xaxis.get_major_formatter()(4)) == ("lon", "16")
    assert_array_equal(plot("u.nc:u[5:,2]").curves()[0], np.column_stack([lat, u[:, 2]])[5:])


def test_a_formula_shows_its_last_array_with_the_batch_that_it_has(cli, plot):
    np.save("a.npy", a := RANDOM[:300].reshape(25, 4, 3, 3))
    cli("eval", "s = trace(A); d = diag(A); m = batch_mean(s, axis=1)", "A=a.npy", "f.h5")
    trace = np.trace(a, axis1=2, axis2=3)
    assert_allclose(plot("f.h5").curves()[0, :, 1], trace.mean(axis=1))
    assert_allclose(plot("f.h5:s").image(), trace)
    assert_array_equal(plot("f.h5:d").image(panel=2), a[:, :, 2, 2])
    assert_array_equal(plot("f.h5:d[...,1]").image(), a[:, :, 1, 1])


def test_only_eigenvalues_get_a_boundary_unasked(cli, plot):
    np.save("a.npy", RANDOM[:120].reshape(40, 3, 3) * (1 + 1j))
    np.save("t.npy", np.arange(40))
    cli("eval", "w = eigvals(A - 9 * eye(3))", "A=a.npy", "w.h5")
    assert "None of 120 eigenvalues has Re > 0" in plot("w.h5").words
    cli("eval", "y = A[0] / 9", "A=a.npy", "y.h5")
    assert not plot("y.h5").artists("boundary")
    assert plot("y.h5", "--unstable", "abs").artists("boundary")
    legend = plot("y.h5", "--x", "t.npy").axes.get_legend()
    assert [text.get_text() for text in legend.texts][2:4] == ["Re y [2]", "Im y [0]"]


@pytest.mark.parametrize(
    ("formula", "is_spectrum"),
    [("_w, _v = eig(A); y = exp(_w)", True), ("y = eig(A).eigenvalues", True),
     ("y = eig(A)[0][0]", True), ("_w, _v = eig(A); y = _v[:, 0]", False),
     ("w = eigvals(A); y = det(A)", False)],
)  # fmt: skip
def test_a_formula_tells_which_of_its_arrays_are_eigenvalues(cli, plot, formula, is_spectrum):
    np.save("a.npy", RANDOM[:120].reshape(40, 3, 3) * (1 + 1j))
    assert cli("eval", formula, "A=a.npy", "y.h5").code == 0
    assert bool(plot("y.h5:y").artists("boundary")) == is_spectrum


def test_other_complex_arrays_need_the_name_or_the_look_of_a_spectrum(plot):
    response = 1 / (1 + 1j * np.linspace(0, 10, 200)) ** 3
    assert not plot(h=response).artists("boundary")
    assert not plot(eigvecs=response).artists("boundary")
    assert "12 of 200 eigenvalues have Re > 0" in plot(evals=response).words
    assert "3 of 300 values have Re > 0" in plot(z=stiff(50) + 0j).words
    np.save("a.npy", RANDOM[:120].reshape(40, 3, 3) * (1 + 1j))
    assert not plot("a.npy").artists("boundary")


def test_an_imaginary_part_of_rounding_errors_is_not_magnified(plot):
    z = np.geomspace(1e-9, 8, 200) + 1e-16j * RANDOM[:200, 0] ** 9 / np.max(RANDOM[:200, 0] ** 8)
    axes = plot(z=z).axes
    assert axes.get_yscale() == "linear" and axes.get_ylim()[1] > 0.01


@pytest.mark.parametrize(
    ("output", "name", "index"),
    [("w.nii.gz", "w.nii.gz", ":,:,2,1"), ("w.nii", "w.nii:w", "::-2,3,None,1:,0"),
     ("maps/", "maps:w", "4,...,2")],
)  # fmt: skip
def test_masked_voxels_have_no_value_and_computed_zeros_do(cli, plot, output, name, index):
    nibabel = pytest.importorskip("nibabel")
    v, mask = RANDOM[:210].reshape(5, 6, 7, 3).clip(0), RANDOM[:210, 2].reshape(5, 6, 7) < 0.5
    nibabel.save(nibabel.Nifti1Image(v, np.eye(4)), "v.nii")
    np.save("mask.npy", mask)
    more = ["--format", "nifti"] * output.endswith("/")
    cli("eval", "v: vector; w = v + 0", "v=v.nii", output, "--mask", "mask.npy", *more)
    expected = np.where(mask[..., None], v, np.nan)
    assert_array_equal(plot(f"{name}[{index}]").image(), eval(f"expected[{index}]").squeeze().T)
    assert_array_equal(plot(name, "--select", 3).image(1), expected[3, ..., 1].T)


def test_one_matrix_of_a_stack_is_an_image(plot):
    a = RANDOM[:120].reshape(40, 3, 3)
    assert_array_equal(plot("--select", 7, a=a).image(), a[7])
    assert_array_equal(plot().curves()[5, :, 1], a[:, 1, 2])


def test_a_pipe_a_table_and_a_literal_can_be_drawn(plot):
    np.save(data := io.BytesIO(), w := stiff(5000) + 0j)
    assert "3 of 30,000 eigenvalues" in plot("-", stdin=data.getvalue()).words
    np.savetxt("t.csv", w.real[:20, :2], delimiter=",", header="a,b", comments="")
    drawn = plot("t.csv", "--columns", "b", "--x", "t.csv", "--columns", "X=a", "--scale", "symlog")
    assert_allclose(drawn.points()[:, 1], w.real[:20, 1])
    assert plot("[[1,2],[3,4]]").image().tolist() == [[1, 2], [3, 4]]


def test_one_failure_among_many_is_drawn_where_it_lies(plot):
    info = np.zeros((1000, 1000), np.int32)
    info[750, 3], info[:100] = -4, -200
    for select, title in (
        ((), "100,000 masked, 1 failed"),
        (("--select", "700:"), "300,000 matrices, 1"),
    ):
        drawn = plot(*select, info=info)
        (bar,) = drawn.axes.patches
        assert bar.get_x() <= 750_003 <= bar.get_x() + bar.get_width()
        assert "NaN or infinity (1)" in drawn.axes.texts[0].get_text()
        assert title in drawn.words


def test_masked_items_are_no_failures(plot):
    drawn = plot(eigenvalues=[[1, 2], [np.nan] * 2, [3, 4]], info=[0, -200, 0])
    assert len(drawn.panels) == 1 and "1 masked, none failed" in drawn.words


def test_memory_does_not_grow_with_the_batch(plot, monkeypatch, traced):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 200_000)
    peaks = []
    for copies in 3, 3, 30:
        np.save("w.npy", np.tile(RANDOM - 3 + 1j, (copies, 1)))
        np.save("x.npy", np.arange(9000.0 * copies))
        with traced(peaks):
            plot("w.npy", "--x", "x.npy")
    assert peaks[2] < peaks[1] + 1_500_000  # The array has grown by 11 MB.


def assert_sound(drawn):
    drawn.figure.draw_without_rendering()
    for axes in drawn.panels:
        limits = np.array([axes.get_xlim(), axes.get_ylim()])
        assert np.isfinite(limits).all() and np.all(limits[:, 0] != limits[:, 1])


@pytest.mark.parametrize(("name", "unit"), [("s", 1), ("eigenvalues", 1), ("eigenvalues", 1j)])
@pytest.mark.parametrize(
    "values",
    [np.empty((0, 3)), np.empty((3, 0)), [[0.0, 0]], [[np.nan]], [2.0], [[1.7e308, 1], [0, 5e-324]],
     [[5e-324], [1e-323]]],
    ids=["no matrices", "no values", "zeros", "failed", "single", "whole range", "subnormal"],
)  # fmt: skip
def test_degenerate_results_give_finite_axes(plot, name, unit, values):
    assert_sound(plot(**{name: np.array(values) * unit}))


def test_a_limit_just_below_zero_leaves_ticks_on_the_other_side(plot):
    drawn = plot("--scale", "symlog", "--limits", "-5e-324:", y=[-1, 0, 1e15, 1e17])
    assert_sound(drawn)
    assert drawn.axes.get_yticks().min() == 0 and drawn.axes.get_yticks().max() == 1e16


@settings(
    max_examples=25,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    values=arrays(
        st.sampled_from(["f8", "f4", "c16", "i2", "?"]),
        array_shapes(min_dims=0, max_dims=4, max_side=3),
    ),
    name=st.sampled_from(["y", "eigenvalues", "s", "r"]),
    options=st.sampled_from(
        ["", "--scale symlog", "--scale linear", "--unstable abs", "--limits 0:", "--limits :-1"]
    ),
)  # fmt: skip
def test_any_array_can_be_drawn(plot, values, name, options):
    assert_sound(plot(f"r.npz:{name}", *options.split(), **{name: values}))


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


def test_names_stay_text_in_axes_ticks_and_legends(cli, tmp_path):
    for name in "$\\a$", "_$b^$":
        np.savez(tmp_path / f"{name}.npz", **{"$\\y$": RANDOM[:12, 0]})
    np.savez(x := tmp_path / "x.data", **{"$\\x$": np.arange(12)})
    for more, words in ((), "$\\y$"), (("--x", f"{x}.npz"), "$\\x$"):
        done = cli("plot", tmp_path / "*$.npz", tmp_path / "p.svg", *more)
        assert (done.code, done.stderr) == (0, "")
        text = "".join(ElementTree.parse(tmp_path / "p.svg").getroot().itertext())
        assert words in text and "$\\a$" in text and "_$b^$" in text


@pytest.mark.parametrize(
    ("name", "values", "label"),
    [("w", RANDOM[:5], "w"), ("w", RANDOM[0], "w"), ("w", np.sort(RANDOM.reshape(-1, 30)), "w"),
     ("w", RANDOM[:5] * (1 + 1j), "imaginary"), ("s", np.abs(RANDOM[:5]), "singular value")],
)  # fmt: skip
def test_a_lone_array_is_drawn_as_it_is_within_a_result(plot, name, values, label):
    np.save(f"{name}.npy", values)
    axes = plot(f"{name}.npy").axes
    expected = plot(**{"s" if name == "s" else "eigenvalues": values}).axes
    assert label in axes.get_ylabel()
    assert (axes.get_xlim(), axes.get_ylim()) == (expected.get_xlim(), expected.get_ylim())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("two.npz p.png", "name one, as in two.npz:a"),
        ("s.npy p.gif", ".svg"),
        ("s.npy p.png --limits 1", "LOW:HIGH"),
        ("s.npy p.png --limits 0:nan", "LOW:HIGH"),
        ("s.npy p.png --limits 0:1e308", "within ±1e+300"),
        ("s.npy p.png --limits 0:1e200,1:2", "for the index"),
        ("s.npy p.png --x [[0,0],[1e308,0],[-1e308,0]]", "no length"),
        ("s.npy p.png --limits 2:1", "not below"),
        ("s.npy p.png --limits 0:1 --scale log", "limits above 0"),
        ("s.npy p.png --select 3", "length 3"),
        ("s.npy p.png --x two.npz:b", "does not fit"),
        ("s.npy p.png --x [1j,2,3]", "real numbers"),
        ("two.npz:a p.png --x two.npz:b", "[:,None]"),
        ("two.npz:a p.png --scale log", "positive numbers"),
        ("two.npz:a p.png --limits 0:1,0:1", "one range"),
        ("info.npy p.png --scale log", "only the failures"),
    ],
)
def test_refusals(cli, tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    np.savez("two.npz", a=-np.ones((12, 12)), b=np.arange(12))
    np.save("s.npy", np.ones((3, 2)))
    np.save("info.npy", np.zeros(3, int))
    done = cli("plot", *arguments.split())
    assert (done.code, words in done.stderr) == (2, True), done.stderr
    assert len(list(tmp_path.iterdir())) == 3


def test_without_matplotlib(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    done = cli("plot", "[1,2]", tmp_path / "p.png")
    assert (done.code, "extra `plot`" in done.stderr) == (2, True)
