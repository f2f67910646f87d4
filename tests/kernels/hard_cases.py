"""Inputs that are known to trap one algorithm or another, with exact values where there are any.

A generator takes a dtype and its `np.finfo`, and returns a stack, or a stack and its eigenvalues.
"""

from math import factorial

import numpy as np
from kernel_cases import general, inputs_for, positive, unitary
from oracle import adjoint, hermitian_from, ldexp

#: Any matrices; Hermitian ones; Hermitian positive definite ones.
GENERAL, HERMITIAN, POSITIVE = {}, {}, {}


def case(family):
    def register(generator):
        family[generator.__name__] = generator
        return generator

    return register


def build(title, dtype):
    """The stack, and its exact eigenvalues or None."""
    made = (GENERAL | HERMITIAN | POSITIVE)[title](dtype, np.finfo(dtype))
    stack, values = made if isinstance(made, tuple) else (made, None)
    stack = np.array(stack, ndmin=3).astype(dtype)
    if title not in GENERAL:
        stack = hermitian_from(stack, "lower")
    return stack, None if values is None else np.broadcast_to(values, stack.shape[:2])


def tridiagonal(below, diagonal, above):
    return np.diag(below, -1) + np.diag(above, 1) + diagonal * np.eye(len(below) + 1)


def with_spectrum(values, dtype):
    q = unitary((len(values), len(values)), dtype)
    return q * values @ adjoint(q)


def with_singular_values(values, dtype):
    shape = (len(values), len(values))
    return unitary(shape, dtype, seed=1) * values @ unitary(shape, dtype, seed=2)


def hilbert(n):
    return 1 / (np.arange(n)[:, None] + np.arange(n) + 1)


@case(HERMITIAN)
def already_diagonal(dtype, limits):
    values = np.array([[1] * 8, [3, -1, 4, -1, 5, -9, 2, 6], [8, 7, 6, 0, 4, 3, 2, 1]])
    return [np.diag(row) for row in values], values


@case(HERMITIAN)
def zero(dtype, limits):
    return [np.zeros((5, 5)), -np.zeros((5, 5))], 0


@case(HERMITIAN)
def constant(dtype, limits):
    """Leaves ever smaller rounding debris, which has to be deflated and not normalized."""
    return [np.ones((32, 32)), np.full((32, 32), -0.3)], np.outer([32, -9.6], np.eye(32)[0])


@case(HERMITIAN)
def clusters(dtype, limits):
    values = [np.repeat([1, 2], 8), 1 + limits.eps * np.arange(16), np.tile([1, -1], 8)]
    return [with_spectrum(row, dtype) for row in values], values


@case(HERMITIAN)
def wilkinson(dtype, limits):
    """Its largest eigenvalues agree in pairs to 14 digits."""
    return tridiagonal(np.ones(20), np.abs(np.arange(-10, 11)), np.ones(20))


@case(HERMITIAN)
def glued_tridiagonals(dtype, limits):
    """Repeated diagonal values under couplings of any size defeat the MRRR driver."""
    rng = np.random.default_rng(3)
    couplings = limits.eps ** rng.random((40, 11))
    return [tridiagonal(row, rng.integers(1, 3, 12), row) for row in couplings]


@case(HERMITIAN)
def symmetric_clement(dtype, limits):
    """Eigenvalues in ± pairs, so every singular value is double."""
    coupling = np.sqrt(np.arange(1, 16) * np.arange(15, 0, -1))
    return tridiagonal(coupling, 0, coupling), np.arange(-15, 16, 2)


@case(HERMITIAN)
def singular_hilbert(dtype, limits):
    return hilbert(16)


@case(HERMITIAN)
def zero_diagonal_with_wild_couplings(dtype, limits):
    """LAPACK's complex QR iteration gives up on the first."""
    powers = np.array([[0, 80, 40, 50], [50, 40, 80, 0], [0, 120, 0, 150]])
    couplings = 10.0 ** (-powers * limits.maxexp / 1024)
    values = [[1, -1, 0, 0, 0], [1, -1, 0, 0, 0], [1, -1, 1, -1, 0]]
    return [tridiagonal(row, 0, row) for row in couplings], None if limits.bits == 32 else values


@case(POSITIVE)
def small_hilbert(dtype, limits):
    return hilbert(4)


@case(POSITIVE)
def graded(dtype, limits):
    """A condition number near 1/eps² that is all in a diagonal scaling."""
    steps = float(limits.eps) ** np.linspace(0, 1, 12)
    gradings = np.array([steps, steps[::-1], np.random.default_rng(4).permutation(steps)])
    return positive((3, 12, 12), dtype) * gradings[:, None] * gradings[:, :, None]


@case(POSITIVE)
def nearly_the_identity(dtype, limits):
    """The quadratic formula cancels."""
    couplings = float(limits.eps) ** np.array([0.25, 0.5, 1, 2])
    pairs = [(gap, c) for gap in np.array([0, 1, 64]) * float(limits.eps) for c in couplings]
    values = [1 + gap / 2 + np.array([-1, 1]) * np.hypot(gap / 2, c) for gap, c in pairs]
    return [[[1, c], [c, 1 + gap]] for gap, c in pairs], values


@case(POSITIVE)
def roots_of_the_range(dtype, limits):
    """Squares and fourth powers just overflow or underflow; geev fails beyond the square root."""
    edges = np.array([-0.98, -0.5, -0.25, 0.25, 0.5, 0.98]) * limits.maxexp
    scales = 2.0 ** (edges.astype(int)[:, None] + [-2, -1, 0, 1]).reshape(-1, 1)
    return scales[:, None] * [[2, 1], [1, 2]], scales * [1, 3]


@case(POSITIVE)
def neighbours_of_every_scale(dtype, limits):
    exponents = np.linspace(limits.minexp + 2, limits.maxexp - 6, 19).astype(int)
    return ldexp(positive((19, 4, 4), dtype), np.random.default_rng(5).permutation(exponents))


@case(POSITIVE)
def huge_and_tiny(dtype, limits):
    return ldexp(positive((2, 33, 33), dtype), [limits.maxexp - 12, limits.minexp + 12])


@case(POSITIVE)
def subnormal_diagonal(dtype, limits):
    """The factor that would scale these to one is not representable."""
    values = float(limits.smallest_subnormal) * np.array([[9, 1, 4], [16, 64, 4]])
    return [np.diag(row) for row in values], values


@case(POSITIVE)
def subnormal_pivot(dtype, limits):
    """The pivot has no finite reciprocal."""
    return np.array([[4, 2], [2, 5]]) * (float(limits.tiny) / 1024)


@case(GENERAL)
def order_one(dtype, limits):
    phase = 0.6 - 0.8j if np.dtype(dtype).kind == "c" else -1
    sizes = np.array([3, -2, 0, limits.max / 2, limits.tiny, limits.smallest_subnormal * 5], float)
    values = (phase * sizes[:, None]).astype(dtype)
    return values[:, None], values


@case(GENERAL)
def every_kind_of_2x2_block(dtype, limits):
    eps = float(limits.eps)
    rotations = [[0, -1, 1, 0], [0, 1, 1, 0], [0.8, 0.6, 0.6, -0.8], [5, -12, 12, 5]]
    defective = [[2, 1, 0, 2], [2, 0, 1, 2], [4, 1, -1, 2], [0, 0, 1, 0], [3, 7, 0, 0]]
    near = [[1, 1, eps, 1], [1, 1, -eps, 1], [1, 1 / eps, -eps, 1], [0, 1, -limits.tiny, 0]]
    return np.reshape(rotations + defective + near, (-1, 2, 2))


def _cyclic(n):
    shift = np.roll(np.eye(n), 1, axis=0)
    return [shift, shift.T], np.exp(2j * np.pi * np.arange(n) / n)


@case(GENERAL)
def cyclic_shift_of_3(dtype, limits):
    """A fixed point of the QR iteration with its usual shifts."""
    return _cyclic(3)


@case(GENERAL)
def cyclic_shift_of_8(dtype, limits):
    return _cyclic(8)


@case(GENERAL)
def weakly_coupled_swaps(dtype, limits):
    """The shifts favour neither pair of eigenvalues."""
    links = float(limits.eps) ** np.linspace(0.1, 1, 12)
    return [tridiagonal([1, -link, 1], 0, [1, link, 1]) for link in links]


@case(GENERAL)
def skew_tridiagonal(dtype, limits):
    """A deflation test relative to the diagonal never fires."""
    rows = np.array([[0.5, 6e-3, 8e-3], [0.49, 5.9e-3, 8.2e-3], [1, 1e-4, 1], [1, 0, 1]])
    a, b, c = rows.T
    high = (np.hypot(a + c, b) + np.hypot(a - c, b)) / 2
    values = 1j * np.transpose([high, -high, a * c / high, -a * c / high])
    return [tridiagonal(-row, 0, row) for row in rows], values


@case(GENERAL)
def clement(dtype, limits):
    return tridiagonal(np.arange(14, 0, -1), 0, np.arange(1, 15)), np.arange(-14, 15, 2)


@case(GENERAL)
def balancing_helps(dtype, limits):
    """A diagonal similarity of tridiag(1, 2, 1)."""
    step = np.full(5, 2.0 ** (limits.nmant // 4 + 1))
    return [tridiagonal(step, 2, 1 / step), tridiagonal(1 / step, 2, step)]


@case(GENERAL)
def balancing_hurts(dtype, limits):
    """Entries of wildly different sizes tempt balancing into ruining the eigenvectors."""
    rng = np.random.default_rng(6)
    return rng.integers(-1, 2, (200, 3, 3)) * float(limits.eps) ** (2 * rng.random((200, 3, 3)))


@case(GENERAL)
def jordan_block(dtype, limits):
    block, q = np.eye(8) + np.eye(8, k=1), unitary((8, 8), dtype)
    return [block, block.T, q @ block @ adjoint(q), block + limits.eps * np.eye(8, k=-7)]


@case(GENERAL)
def eigenvectors_that_overflow(dtype, limits):
    """Back substitution divides by a few eps in each row."""
    a = np.triu(np.ones((32, 32)), 1) + np.diag(1 + 8 * float(limits.eps) * np.arange(32))
    return [a, a.T]


@case(GENERAL)
def fourier(dtype, limits):
    """Unitary, with few distinct eigenvalues. Its real counterpart is Hartley's matrix."""
    a = np.fft.fft(np.eye(16)) / 4
    return a if np.dtype(dtype).kind == "c" else a.real - a.imag


@case(GENERAL)
def companion_of_the_exponential(dtype, limits):
    """Entries reach 27! while most singular values are one."""
    a = np.eye(27, k=-1)
    a[0] = [-factorial(27) / factorial(k) for k in range(26, -1, -1)]
    return a


@case(GENERAL)
def bidiagonal_on_the_deflation_threshold(dtype, limits):
    return [np.eye(6) + np.eye(6, k=1) * ulps * limits.eps for ulps in (0.5, 2, 10, 30, 90, 200)]


@case(GENERAL)
def clustered_singular_values(dtype, limits):
    values = np.repeat([1, 0.5, 1e-2, 1e-4], 16) * (1 + limits.eps * np.arange(64))
    return with_singular_values(values, dtype)


@case(GENERAL)
def geometric_singular_values(dtype, limits):
    return with_singular_values(float(limits.eps) ** np.linspace(0, 1.3, 32), dtype)


@case(GENERAL)
def nearly_rank_one(dtype, limits):
    """Going through AᴴA ruins U."""
    gaps = float(limits.eps) ** np.array([0.25, 0.4, 0.5, 0.75, 1])
    return [with_singular_values([1, gap, gap**2], dtype) for gap in gaps]


@case(GENERAL)
def kahan(dtype, limits):
    """Equal column norms hide a tiny singular value."""
    a = np.sin(1.2) ** np.arange(24)[:, None] * (np.eye(24) - np.cos(1.2) * np.tri(24, k=-1).T)
    return [a, a.T]


@case(GENERAL)
def vandermonde(dtype, limits):
    return np.vander(np.linspace(0, 1, 14))


@case(GENERAL)
def pivot_growth(dtype, limits):
    """Every pivot search is a tie, and the last column doubles at each step."""
    a = np.eye(20) - np.tri(20, k=-1)
    a[:, -1] = 1
    return a


@case(GENERAL)
def imaginary_pivots(dtype, limits):
    a = general((2, 4, 4), dtype).real * (1 - np.eye(4))
    return a * 1j if np.dtype(dtype).kind == "c" else a


@case(GENERAL)
def extreme_scales(dtype, limits):
    """Any square overflows, any square underflows, and every entry is subnormal."""
    exponents = [limits.maxexp - 8, limits.minexp + 8, limits.minexp - 3]
    return ldexp(general((6, 6, 6), dtype), exponents * 2)


@case(GENERAL)
def nearly_overflowing(dtype, limits):
    """All results fit, but α − β in a reflector does not."""
    a = np.eye(4) + np.eye(4, k=-1) / 16 + general((4, 4), dtype) / 64
    stack = np.array([a, np.roll(a, 1, axis=0)])
    return stack / np.linalg.norm(a, 2) * 0.9 * float(limits.max)


@case(GENERAL)
def tiny_tails(dtype, limits):
    """Squares of the entries that a reflector has to clear are lost, or underflow."""
    sizes = np.array([limits.eps, limits.eps**2, *limits.tiny ** np.array([0.52, 0.65, 1])], float)
    return np.eye(4) + np.tril(general((5, 4, 4), dtype), -1) * sizes[:, None, None]


@case(GENERAL)
def quick_beside_slow(dtype, limits):
    """Lanes that finish at once have to wait, unchanged, for the others."""
    stack = general((17, 8, 8), dtype)
    stack[::4], stack[1::4], stack[2::8] = np.eye(8), _cyclic(8)[0][0], 0
    return stack


def _deficient(m, n, dtype):
    stack = general((4, m, n), dtype)
    stack[0] = general((m, 2), dtype) @ general((2, n), dtype)
    stack[1, :, 3], stack[2, :, 1], stack[3] = stack[1, :, 0], 0, 0
    return stack


@case(GENERAL)
def rank_deficient(dtype, limits):
    """The singular vectors have to be completed to a unitary matrix."""
    return _deficient(8, 8, dtype)


@case(GENERAL)
def rank_deficient_and_tall(dtype, limits):
    return _deficient(12, 5, dtype)


@case(GENERAL)
def one_graded_column(dtype, limits):
    grading = float(limits.eps) ** np.linspace(0, 4, 9)
    return general((2, 9, 1), dtype) * np.array([grading, grading[::-1]])[:, :, None]


def mixed_company(name, shape, dtype):
    """70 matrices: ordinary ones, and among them quick, slow, extreme and failing ones."""
    a, *b = inputs_for(name, (70, *shape), dtype)
    limits = np.finfo(dtype)
    eye = np.eye(*a.shape[1:], dtype=dtype)
    a[1], a[2], a[3], a[9], a[10] = eye, 0, np.nan, -eye, 1
    a[12] = np.roll(eye, 1, axis=0)
    a[15, -1, 0] = np.inf
    a[16] *= limits.max / 1024
    a[17] *= limits.tiny
    a[18] = limits.max / 2
    a[31] *= limits.eps ** np.linspace(0, 2, shape[1])
    a[32] = np.triu(a[32])
    a[33] *= np.abs(a[33]) > 0.8
    return [a, *b]
