"""An anisotropy map, from .nii.gz to .nii.gz: lacli beside nibabel with NumPy, as whole processes.

The tensors fill a brain-shaped region with zeros around it, as FSL saves them. Every time is the
best of several runs, taken in turns, and every output that is timed is checked. The exit code is 1
if a target is missed.
"""

import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import nibabel
import numpy as np

from benchmarks.common import describe_machine, section_parser
from benchmarks.files import LACLI, PYTHON, Bench, Command
from lacli.arrays import Array, Shape

SPEEDUP = 3.0
FORMULA = (
    "_w = eigvalsh(D); _n = norm(_w); fa = where(_n > 0, sqrt(1.5) * norm(_w - mean(_w)) / _n, 0)"
)
#: It computes only the voxels of the mask, if there is one, and stays in single precision.
SCRIPT = """
import sys, nibabel, numpy
image = nibabel.load(sys.argv[1])
tensors = numpy.asarray(image.dataobj)
inside = numpy.asarray(nibabel.load(sys.argv[3]).dataobj) != 0 if sys.argv[3:] else ...
w = numpy.linalg.eigvalsh(tensors[inside][..., [[0, 1, 2], [1, 3, 4], [2, 4, 5]]])
spread, size = ((w - w.mean(-1, keepdims=True)) ** 2).sum(-1), (w**2).sum(-1)
fa = numpy.zeros(tensors.shape[:3], numpy.float32)
fa[inside] = numpy.sqrt(1.5 * numpy.divide(spread, size, where=size > 0, out=spread))
nibabel.save(nibabel.Nifti1Image(fa, image.affine), sys.argv[2])
"""
AFFINE = np.array([[-1.25, 0, 0, 90], [0, 1.25, 0, -126], [0, 0, 1.25, -72], [0, 0, 0, 1]])


def brain(shape: Shape) -> tuple[Array, Array, Array]:
    """Tensors in FSL's order, a mask that holds a quarter of the voxels, and the anisotropy."""
    x, y, z = np.ogrid[tuple(slice(-1, 1, 1j * extent) for extent in shape)]
    mask = (x / 0.77) ** 2 + (y / 0.84) ** 2 + (z / 0.74) ** 2 < 1
    random, count = np.random.default_rng(0), int(mask.sum())
    values = 1e-3 * random.uniform([0.7, 0.3, 0.2], [1.8, 0.7, 0.6], (count, 3))
    axes = np.linalg.qr(random.standard_normal((count, 3, 3))).Q
    tensors, anisotropy = np.zeros((*shape, 6), np.float32), np.zeros(shape)
    tensors[mask] = ((axes * values[:, None]) @ axes.mT)[:, *np.triu_indices(3)]
    anisotropy[mask] = np.sqrt(1.5 * values.var(-1) / (values**2).mean(-1))
    return tensors, mask.astype(np.uint8), anisotropy


def check(output: Path, expected: Array) -> None:
    image = nibabel.load(output)
    error = np.abs(image.get_fdata() - expected).max()
    if not error < 1e-5 or not np.array_equal(image.affine, AFFINE):
        raise SystemExit(f"{output} is wrong: it is off by {error:.3g}, or has another affine")


def main(argv: Sequence[str]) -> int:
    parser = section_parser("benchmarks.nifti", __doc__)
    parser.add_argument("--shape", default="145,174,145", help="voxels along each axis")
    parser.add_argument("--repeat", type=int, default=5, help="runs of each command")
    parser.add_argument("--patience", type=float, default=10, help="no repeats past these seconds")
    parser.add_argument("--folder", type=Path, help="where the files go, if not TMPDIR")
    options = parser.parse_args(argv)
    tensors, inside, expected = brain(tuple(map(int, options.shape.split(","))))
    options.count = inside.size
    print(describe_machine(["nibabel", "isal"]))
    print(f"{inside.size:,} voxels of float32, {inside.sum():,} of them in the brain")
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        bench = Bench(folder := Path(name), options)
        source, mask = folder / "tensor.nii.gz", folder / "mask.nii.gz"
        bench.output = output = folder / "fa.nii.gz"
        nibabel.save(nibabel.Nifti1Image(tensors, AFFINE), source)
        nibabel.save(nibabel.Nifti1Image(inside, AFFINE), mask)
        lacli = [*LACLI, "eval", FORMULA, f"D={source}", output, "--packed", "fsl", "--quiet"]
        script = [*PYTHON, "-c", SCRIPT, source, output]
        checked = partial(Command, check=partial(check, output, expected))
        for title, ours, theirs in (
            ("Every voxel", lacli, script),
            ("In a mask", [*lacli, "--mask", mask], [*script, mask]),
        ):
            print(f"\n{title}", flush=True)
            own, peer = bench.race(checked(ours), checked(theirs))
            bench.show("lacli eval", own)
            bench.show("nibabel and NumPy", peer)
            bench.judge("speed-up over them", peer.seconds / own.seconds, "≥", SPEEDUP, "×")
    return 1 if bench.missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
