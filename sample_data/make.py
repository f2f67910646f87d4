"""Writes the sample stacks beside this script: `python sample_data/make.py`."""

from itertools import pairwise
from pathlib import Path

import h5py
import numpy as np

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
