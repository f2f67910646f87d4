"""The peers, each called in its fastest way for the arrays that the workload names."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from lacli.arrays import Array


class Peer:
    name: str
    module: str
    #: Operation → function of the inputs.
    routines: dict[str, Callable[..., Any]]
    #: It compiles for each shape, so it is always given the whole stack.
    compiles = False

    def __init__(self) -> None:
        # Sees the libraries that are loaded by now.
        self._pools = ThreadpoolController()

    def prepare(self, operation: str, inputs: Sequence[Array]) -> Callable[[], Any]:
        """The call to time. Conversion of the inputs and compilation are done here."""
        return partial(self.routines[operation], *inputs)

    def threads(self, count: int) -> AbstractContextManager[object]:
        return self._pools.limit(limits=count, user_api="blas")

    def arrays(self, operation: str, result: Any) -> list[Array]:
        """What the call returned, in lacli's order and conventions."""
        return [np.asarray(x) for x in (result if isinstance(result, tuple | list) else [result])]


def _refactored(cholesky: Callable[[Any], Any], l: Any, v: Any) -> Any:
    """The Cholesky update of a peer that has none for a stack."""
    return cholesky(l @ l.mT.conj() + v[..., :, None] * v[..., None, :].conj())


def _reduced_eigh(
    inverse_factor: Callable[[Any], Any], eigh: Callable[[Any], Any], a: Any, b: Any
) -> Any:
    """The generalized problem, by the inverse of B's Cholesky factor."""
    inverse = inverse_factor(b)
    w, v = eigh(inverse @ a @ inverse.mT.conj())
    return w, inverse.mT.conj() @ v


def _polar_by_svd(svd: Callable[..., Any], a: Any) -> Any:
    w, s, vh = svd(a, full_matrices=False)
    return w @ vh, (vh.mT.conj() * s[..., None, :]) @ vh


class NumPy(Peer):
    name, module = "NumPy", "numpy"

    def __init__(self) -> None:
        self.routines = {
            "cholesky": np.linalg.cholesky,
            "qr": np.linalg.qr,
            "eigh": np.linalg.eigh,
            "svd": partial(np.linalg.svd, full_matrices=False),
            "eig": np.linalg.eig,
            "cholesky-update": partial(_refactored, np.linalg.cholesky),
            "logdet": np.linalg.slogdet,
            "solve": np.linalg.solve,
            "inv": np.linalg.inv,
            "eigh-metric": partial(
                _reduced_eigh, lambda b: np.linalg.inv(np.linalg.cholesky(b)), np.linalg.eigh
            ),
            "pinv": np.linalg.pinv,
            "polar": partial(_polar_by_svd, np.linalg.svd),
            "matmul": np.matmul,
            "powm-whole": partial(np.linalg.matrix_power, n=3),
        }
        super().__init__()


class SciPy(Peer):
    name, module = "SciPy", "scipy"

    def __init__(self) -> None:
        from scipy import linalg

        routines = {
            "lu": linalg.lu_factor,
            "cholesky": partial(linalg.cholesky, lower=True),
            "trsm": partial(linalg.solve_triangular, lower=True),
            "qr": partial(linalg.qr, mode="economic"),
            "hessenberg": partial(linalg.hessenberg, calc_q=True),
            "eigh": partial(linalg.eigh, driver="evd"),
            "svd": partial(linalg.svd, full_matrices=False, lapack_driver="gesdd"),
            "eig": linalg.eig,
            "schur": linalg.schur,
            "solve": partial(linalg.solve, assume_a="general"),
            "tridiagonal-solve": partial(linalg.solve_banded, (1, 1)),
            "inv": partial(linalg.inv, assume_a="general"),
            "lstsq": lambda a, b, **more: linalg.lstsq(a, b, lapack_driver="gelsy", **more)[0],
            "eigh-metric": partial(linalg.eigh, driver="gvd"),
        }
        self.routines = {name: partial(call, check_finite=False) for name, call in routines.items()}
        self.routines |= {
            "pinv": partial(linalg.pinv, check_finite=False),
            "polar": linalg.polar,
            "expm": linalg.expm,
            "logm": linalg.logm,
            "sqrtm": linalg.sqrtm,
            "powm": partial(linalg.fractional_matrix_power, t=1 / 3),
            "sylvester": linalg.solve_sylvester,
            "lyapunov": linalg.solve_continuous_lyapunov,
        }
        super().__init__()


class PyTorch(Peer):
    name, module = "PyTorch", "torch"

    def __init__(self) -> None:
        import torch
        from torch import linalg

        def inverse_factor(b: Any) -> Any:
            identity = torch.eye(b.shape[-1], dtype=b.dtype, device=b.device)
            return linalg.solve_triangular(linalg.cholesky_ex(b)[0], identity, upper=False)

        self._torch = torch
        self.routines = {
            "lu": lambda a: linalg.lu_factor_ex(a)[:2],
            "cholesky": lambda a: linalg.cholesky_ex(a)[0],
            "trsm": partial(linalg.solve_triangular, upper=False),
            "qr": linalg.qr,
            "eigh": linalg.eigh,
            "svd": partial(linalg.svd, full_matrices=False),
            "eig": linalg.eig,
            "householder-product": linalg.householder_product,
            "cholesky-update": partial(_refactored, lambda a: linalg.cholesky_ex(a)[0]),
            "logdet": linalg.slogdet,
            "solve": lambda a, b: linalg.solve_ex(a, b)[0],
            "inv": lambda a: linalg.inv_ex(a)[0],
            "lstsq": lambda a, b: linalg.lstsq(a, b)[0],
            "eigh-metric": partial(_reduced_eigh, inverse_factor, linalg.eigh),
            "pinv": linalg.pinv,
            "polar": partial(_polar_by_svd, linalg.svd),
            "matmul": torch.matmul,
            "expm": linalg.matrix_exp,
            "powm-whole": partial(linalg.matrix_power, n=3),
        }

    def prepare(self, operation: str, inputs: Sequence[Array]) -> Callable[[], Any]:
        return partial(self.routines[operation], *map(self._torch.from_numpy, inputs))

    @contextmanager
    def threads(self, count: int) -> Iterator[None]:
        self._torch.set_num_threads(count)
        yield

    def arrays(self, operation: str, result: Any) -> list[Array]:
        arrays = [x.numpy(force=True) for x in (result if isinstance(result, tuple) else [result])]
        return [arrays[0], arrays[1] - 1] if operation == "lu" else arrays


class Jax(Peer):
    """XLA threads over the batch by itself; the thread setting is that of the LAPACK under it."""

    name, module = "JAX", "jax"
    compiles = True

    def __init__(self, platform: str = "cpu") -> None:
        import jax
        import scipy.linalg  # noqa: F401  (JAX's LAPACK)
        from jax.lax import linalg

        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_platforms", platform)
        self._jax = jax
        jnp, cholesky = jax.numpy, partial(linalg.cholesky, symmetrize_input=False)

        def tridiagonal(a: Any) -> Any:
            reflectors, d, e, tau = linalg.tridiagonal(a)
            q = linalg.householder_product(reflectors[..., 1:, :-1], tau)
            return d, e, jnp.zeros_like(a).at[..., 0, 0].set(1).at[..., 1:, 1:].set(q)

        def tridiagonal_solve(bands: Any, b: Any) -> Any:
            below = jnp.roll(bands[..., 2, :], 1, -1).at[..., 0].set(0)
            above = jnp.roll(bands[..., 0, :], -1, -1).at[..., -1].set(0)
            return linalg.tridiagonal_solve(below, bands[..., 1, :], above, b)

        def inverse_factor(b: Any) -> Any:
            identity = jnp.broadcast_to(jnp.eye(b.shape[-1], dtype=b.dtype), b.shape)
            return linalg.triangular_solve(cholesky(b), identity, left_side=True, lower=True)

        self.routines = {
            "lu": lambda a: linalg.lu(a)[:2],
            "cholesky": cholesky,
            "trsm": partial(linalg.triangular_solve, left_side=True, lower=True),
            "qr": partial(linalg.qr, full_matrices=False),
            "hessenberg": partial(jax.scipy.linalg.hessenberg, calc_q=True),
            "eigh": lambda a: linalg.eigh(a, symmetrize_input=False)[::-1],
            "svd": partial(linalg.svd, full_matrices=False),
            "eig": partial(linalg.eig, compute_left_eigenvectors=False),
            "schur": linalg.schur,
            "tridiagonal": tridiagonal,
            "householder-product": linalg.householder_product,
            "cholesky-update": partial(_refactored, cholesky),
            "logdet": jnp.linalg.slogdet,
            "solve": jnp.linalg.solve,
            "tridiagonal-solve": tridiagonal_solve,
            "inv": jnp.linalg.inv,
            "lstsq": jnp.vectorize(
                lambda a, b: jnp.linalg.lstsq(a, b)[0], signature="(m,n),(m,k)->(n,k)"
            ),
            "eigh-metric": partial(
                _reduced_eigh, inverse_factor, partial(jnp.linalg.eigh, symmetrize_input=False)
            ),
            "pinv": jnp.linalg.pinv,
            "polar": partial(_polar_by_svd, jnp.linalg.svd),
            "matmul": jnp.matmul,
            "expm": jax.scipy.linalg.expm,
            "powm-whole": partial(jnp.linalg.matrix_power, n=3),
            "sqrtm": jnp.vectorize(jax.scipy.linalg.sqrtm, signature="(n,n)->(n,n)"),
        }
        super().__init__()

    def prepare(self, operation: str, inputs: Sequence[Array]) -> Callable[[], Any]:
        jax = self._jax
        placed = jax.block_until_ready(jax.device_put(list(inputs)))
        compiled = jax.jit(self.routines[operation]).lower(*placed).compile()
        return lambda: jax.block_until_ready(compiled(*placed))


PEERS = {peer.module: peer for peer in (NumPy, SciPy, PyTorch, Jax)}


def load_peers(modules: Iterable[str]) -> list[Peer]:
    """Those of the peers that are installed. The others are named."""
    peers = []
    for module in modules:
        if module in PEERS and find_spec(module):
            peers.append(PEERS[module]())
        elif module != "none":
            print(f"{PEERS[module].name} is not installed and is left out")
    return peers
