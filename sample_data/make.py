"""Writes the sample files beside this script: `python sample_data/make.py`. It needs nibabel."""

import csv
from itertools import pairwise
from pathlib import Path

import h5py
import nibabel
import numpy as np
from scipy.linalg import expm

FOLDER = Path(__file__).parent


def bands(sites=8, points=201):
    """Bloch Hamiltonians of electrons hopping on a square lattice in a magnetic field.

    With 1/sites of a flux quantum through each square (Harper's model) the unit cell is a row of
    `sites` atoms. A weak potential along the row parts the two middle bands. The path Γ-X-M-Γ
    runs through one period of the energies, in which both wave numbers go up to π/sites.
    """
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 0]]) * np.pi / sites
    along = np.linspace(0, 1, points)
    stops = np.cumsum([0] + [np.linalg.norm(end - start) for start, end in pairwise(corners)])
    kx, ky = (np.interp(along, stops / stops[-1], axis)[:, None] for axis in corners.T)
    site = np.arange(sites)
    hopping = np.zeros((points, sites, sites), complex)
    hopping[:, site, (site + 1) % sites] = -np.exp(1j * kx)
    hamiltonian = hopping + hopping.conj().mT
    hamiltonian[:, site, site] = -2 * np.cos(ky + 2 * np.pi * site / sites) + 0.1 * (-1) ** site
    return hamiltonian


def covariances(count=200, sensors=8):
    """Matérn-3/2 covariances of sensors strewn over a unit square, and one reading of each set."""
    rng = np.random.default_rng(1)
    places = rng.random((count, sensors, 2))
    distances = np.linalg.norm(places[:, :, None] - places[:, None], axis=-1)
    scaled = np.sqrt(3) * distances / np.geomspace(0.05, 2, count)[:, None, None]
    covariance = (1 + scaled) * np.exp(-scaled) + 0.01 * np.eye(sensors)
    return covariance, np.linalg.cholesky(covariance) @ rng.standard_normal((count, sensors, 1))


def stability(cells=6, count=81):
    """Jacobians of the Brusselator reaction in a row of cells, at its uniform steady state.

    The feed b runs from 3 to 7. The state starts to oscillate at b = 1 + a² = 5, where a pair of
    eigenvalues crosses the imaginary axis.
    """
    a = 2.0
    difference = np.diff(np.eye(cells), axis=0)
    diffusion = np.kron(np.diag([1.0, 0.5]), -difference.T @ difference)
    reactions = [[[b - 1, a**2], [-b, -(a**2)]] for b in np.linspace(3, 7, count)]
    return np.kron(reactions, np.eye(cells)) + diffusion


def channels(packets=20, subcarriers=52, receivers=4, senders=2, echoes=6):
    """Frequency responses of a radio link with several antennas and Rayleigh-fading echoes."""
    rng = np.random.default_rng(2)
    power = np.exp(-np.arange(echoes) / 2)
    taps = rng.standard_normal((packets, echoes, receivers, senders, 2)) @ [1, 1j]
    taps *= np.sqrt(power / power.sum() / 2)[:, None, None]
    return np.fft.fft(taps, 64, axis=1)[:, :subcarriers].astype(np.complex64)


def failing():
    """Twelve covariances, four of them spoilt as measurements spoil them."""
    stack = covariances(count=12, sensors=4)[0]
    stack[2, 1, :] = stack[2, :, 1] = np.nan  # a missing reading
    stack[5, 2, :] = stack[5, :, 2] = 0  # a dead sensor
    stack[7, 0, 1] = stack[7, 1, 0] = 1.5  # a correlation above one
    stack[10, 3, 3] = np.inf  # a saturated sensor
    return stack


def diffusion(shape=(40, 48, 9)):
    """Diffusion tensors in mm²/s, in FSL's order, and their mask.

    An oval of tissue holds a ring of fibres, a straight bundle that crosses it, and a pool of free
    water. Where the fibres cross, the anisotropy drops. Outside the mask the fit gives noise.
    """
    rng = np.random.default_rng(3)
    x, y, z = np.meshgrid(*(np.linspace(-1, 1, extent) for extent in shape), indexing="ij")
    radius = np.hypot(x, y)
    around = np.stack([-y, x, 0 * z], axis=-1) / radius[..., None]
    ring = np.exp(-(((radius - 0.58 + 0.1 * z**2) / 0.11) ** 4))
    bundle = np.exp(-((y / 0.12) ** 4) - (z / 0.7) ** 4)
    water = np.exp(-((np.hypot(x, y - 0.28) / 0.13) ** 4))
    fibres = ring[..., None, None] * around[..., :, None] * around[..., None, :]
    fibres += bundle[..., None, None] * np.diag([1, 0, 0])
    fibres /= np.maximum(ring + bundle, 1)[..., None, None]
    across = 0.8 - 0.5 * np.minimum(ring + bundle, 1) + 2.2 * water
    tensors = (across[..., None, None] * np.eye(3) + 1.4 * fibres)[..., *np.triu_indices(3)]
    mask = radius**2 + (z / 2) ** 2 < 0.85
    tensors = np.where(mask[..., None], tensors, 0) + rng.normal(0, 0.03, tensors.shape)
    return (1e-3 * tensors.round(3)).astype(np.float32), mask.astype(np.uint8)


def epochs(count=40, channels=8, samples=128):
    """One second each of EEG in µV. A rhythm of 10 Hz is strong in the first half of the epochs."""
    rng = np.random.default_rng(4)
    sources = rng.standard_normal((count, channels, samples))
    phase = 2 * np.pi * (10 * np.arange(samples) / samples + rng.random((count, 1)))
    sources[:, 0] += np.where(np.arange(count) < count // 2, 3, 0.5)[:, None] * np.sin(phase)
    place = np.arange(channels)
    spread = np.exp(-np.abs(place[:, None] - place) / 2)
    return (10 * spread @ sources + rng.normal(0, 30, (channels, 1))).round().astype(np.int16)


def graphene(points=60, hopping=2.7):
    """Tight-binding Hamiltonians of graphene in eV, on a grid over the whole Brillouin zone."""
    phase = np.exp(2j * np.pi * (np.arange(points) + 0.5) / points)
    hamiltonian = np.zeros((points, points, 2, 2), np.complex64)
    hamiltonian[..., 0, 1] = -hopping * (1 + phase[:, None] + phase)
    return hamiltonian + hamiltonian.conj().mT


def decay():
    """The rows of the rate matrix of radon's decay chain, in 1/h. Lead-210 counts as stable."""
    minutes = {"Rn222": 5506, "Po218": 3.1, "Pb214": 26.8, "Bi214": 19.9, "Po214": 164e-6 / 60}
    rates = 60 * np.log(2) / np.array(list(minutes.values()))
    matrix = np.diag(rates, -1) - np.diag([*rates, 0])
    names = [*minutes, "Pb210"]
    rows = ([name, *(f"{x:.6g}" for x in row)] for name, row in zip(names, matrix, strict=True))
    return [["nuclide", *names], *rows]


def pendulums(count=50, step=0.02, cart=1.0, bob=0.2, gravity=9.81):
    """x' = A x + B u over one time step, for a pole of 0.2 to 2 m that stands on a cart.

    The state is the cart's place, the pole's angle and their two speeds; u is the force.
    """
    length = np.linspace(0.2, 2, count)
    system = np.zeros((count, 5, 5))
    system[:, 0, 2] = system[:, 1, 3] = 1
    system[:, 2, 1], system[:, 2, 4] = -bob * gravity / cart, 1 / cart
    system[:, 3, 1], system[:, 3, 4] = (cart + bob) * gravity / cart / length, -1 / cart / length
    stepped = expm(step * system)
    return {"A": stepped[:, :4, :4], "B": stepped[:, :4, 4:], "length": length}


def stresses(count=24, pull=100, poisson=0.3):
    """The rows of a sheet of stresses in MPa around a hole in a thick plate that is pulled along x.

    They are Kirsch's solution in plane strain, at 1.1 times the radius of the hole.
    """
    angle, near = np.linspace(0, np.pi, count, endpoint=False), 1 / 1.1**2
    wave = np.exp(2j * angle)
    radial = pull / 2 * (1 - near + (1 - 4 * near + 3 * near**2) * wave.real)
    hoop = pull / 2 * (1 + near - (1 + 3 * near**2) * wave.real)
    shear = -pull / 2 * (1 + 2 * near - 3 * near**2) * wave.imag
    mean, turned = (radial + hoop) / 2, ((radial - hoop) / 2 + 1j * shear) * wave
    zero = np.zeros(count)
    columns = [mean + turned.real, mean - turned.real, 2 * poisson * mean, zero, zero, turned.imag]
    rows = (
        [f"{number + 1:04}", *(f"{x:z.2f}".replace(".", ",") for x in row)]
        for number, row in enumerate(zip(np.degrees(angle), *columns, strict=True))
    )
    return [["Element", "Angle", "Sxx", "Syy", "Szz", "Syz", "Sxz", "Sxy"], *rows]


def save_image(file, values):
    image = nibabel.Nifti1Image(values, nibabel.affines.from_matvec(4 * np.eye(3), [-78, -94, -16]))
    image.header.set_xyzt_units("mm")
    nibabel.save(image, FOLDER / file)


def save_table(file, rows, encoding="utf-8", **dialect):
    with open(FOLDER / file, "w", encoding=encoding, newline="") as output:
        csv.writer(output, **dialect).writerows(rows)


def save(file, name, stack):
    with h5py.File(FOLDER / file, "w") as output:
        output[name] = stack


if __name__ == "__main__":
    save("bands.h5", "hamiltonian", bands())
    save("stability.h5", "jacobian", stability())
    save("channels.h5", "channel", channels())
    save("failing.h5", "covariance", failing())
    covariance, readings = covariances()
    np.save(FOLDER / "covariances.npy", covariance)
    np.save(FOLDER / "readings.npy", readings)
    tensors, mask = diffusion()
    save_image("tensors.nii.gz", tensors)
    save_image("mask.nii.gz", mask)
    np.save(FOLDER / "epochs.npy", epochs())
    save("graphene.h5", "hamiltonian", graphene())
    save_table("decay.csv", decay(), lineterminator="\n")
    np.savez(FOLDER / "pendulums.npz", **pendulums())
    # As a spreadsheet program saves it in much of Europe.
    save_table("stresses.csv", stresses(), "utf-8-sig", delimiter=";")
