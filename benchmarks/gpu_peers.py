"""The peers of the GPU benchmark: libraries on the GPU, and LAPACK in a process per core."""

import multiprocessing
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.peers import Jax, PyTorch
from benchmarks.workloads import make_inputs
from lacli.arrays import Array

Routine = Callable[..., Any]


class GpuPeer:
    #: Operation → the library's ways to do it, by name.
    routines: dict[str, dict[str, Routine]]
    #: It compiles again for each size of the stack.
    compiles = False

    def prepare(self, routine: Routine, inputs: Sequence[Any]) -> Callable[[], Any]:
        """The call to time, on inputs that export DLPack. It waits for the GPU."""
        raise NotImplementedError

    def arrays(self, operation: str, result: Any, count: int) -> list[Array]:
        """The first `count` items of what the call returned, in lacli's conventions."""
        raise NotImplementedError

    def release_memory(self) -> None:
        """Gives back what the library keeps for reuse, which can be most of the GPU."""


def _parts(result: Any) -> Sequence[Any]:
    return result if isinstance(result, tuple | list) else [result]


class PyTorchGpu(GpuPeer):
    def __init__(self) -> None:
        import torch

        self._torch, self._host = torch, PyTorch()
        self.routines = {name: {"PyTorch": call} for name, call in self._host.routines.items()}

    def prepare(self, routine: Routine, inputs: Sequence[Any]) -> Callable[[], Any]:
        def call() -> Any:
            result = routine(*inputs)
            self._torch.cuda.synchronize()
            return result

        return call

    def arrays(self, operation: str, result: Any, count: int) -> list[Array]:
        return self._host.arrays(operation, tuple(x[:count] for x in _parts(result)))

    def release_memory(self) -> None:
        self._torch.cuda.empty_cache()


class JaxGpu(GpuPeer):
    compiles = True

    def __init__(self) -> None:
        import jax
        from jax.lax import linalg

        # Its default would round the factors of a single-precision product to 11 bits.
        jax.config.update("jax_default_matmul_precision", "highest")
        self._jax, self._host = jax, Jax(platform="cuda")
        self.routines = {name: {"JAX": call} for name, call in self._host.routines.items()}
        del self.routines["hessenberg"], self.routines["schur"], self.routines["sqrtm"]
        self.routines["polar"]["JAX QDWH"] = jax.vmap(jax.scipy.linalg.polar)
        self.routines["svd"]["JAX polar"] = partial(
            linalg.svd, full_matrices=False, algorithm=linalg.SvdAlgorithm.POLAR
        )

    def prepare(self, routine: Routine, inputs: Sequence[Any]) -> Callable[[], Any]:
        jax = self._jax
        placed = [jax.dlpack.from_dlpack(x) for x in inputs]
        compiled = jax.jit(routine).lower(*placed).compile()
        return lambda: jax.block_until_ready(compiled(*placed))

    def arrays(self, operation: str, result: Any, count: int) -> list[Array]:
        import torch

        parts = [torch.from_dlpack(x)[:count].cpu() for x in _parts(result)]
        return self._host.arrays(operation, parts)


class CuPy(GpuPeer):
    def __init__(self) -> None:
        import cupy
        from cupyx.scipy.linalg import solve_triangular

        self._cupy = cupy
        routines = {
            "cholesky": cupy.linalg.cholesky,
            "trsm": partial(solve_triangular, lower=True),
            "qr": cupy.linalg.qr,
            "eigh": cupy.linalg.eigh,
            "svd": partial(cupy.linalg.svd, full_matrices=False),
            "eig": cupy.linalg.eig,
            "logdet": cupy.linalg.slogdet,
            "solve": cupy.linalg.solve,
            "inv": cupy.linalg.inv,
            "matmul": cupy.matmul,
            "pinv": cupy.linalg.pinv,
            "powm-whole": partial(cupy.linalg.matrix_power, n=3),
        }
        self.routines = {name: {"CuPy": call} for name, call in routines.items()}

    def prepare(self, routine: Routine, inputs: Sequence[Any]) -> Callable[[], Any]:
        placed = [self._cupy.from_dlpack(x) for x in inputs]

        def call() -> Any:
            result = routine(*placed)
            self._cupy.cuda.Device().synchronize()
            return result

        return call

    def arrays(self, operation: str, result: Any, count: int) -> list[Array]:
        return [x[:count].get() for x in _parts(result)]

    def release_memory(self) -> None:
        self._cupy.get_default_memory_pool().free_all_blocks()


GPU_PEERS = {"torch": PyTorchGpu, "jax": JaxGpu, "cupy": CuPy}


class HostProcesses:
    """Single-threaded LAPACK on every core. Make it before the GPU is started: it forks."""

    operations = ("eig", "schur", "hessenberg")

    def __init__(self, processes: int) -> None:
        import scipy.linalg  # noqa: F401  (once, for all of them)

        self.name, self._processes = f"LAPACK×{processes}", processes
        self._pool = multiprocessing.get_context("fork").Pool(processes, threadpool_limits, (1,))

    def microseconds(self, operation: str, order: int, dtype: str) -> float:
        """Per matrix, with all processes at work at once."""
        start = time.time() + 0.05
        tasks = [(operation, order, dtype, start)] * self._processes
        return 1e6 / sum(self._pool.starmap(_matrices_per_second, tasks, chunksize=1))


def _matrices_per_second(operation: str, order: int, dtype: str, start: float) -> float:
    from scipy.linalg import get_lapack_funcs

    (stack,) = make_inputs(operation, (max(1, 4096 // order**2), order, order), dtype)
    generate = "unghr" if stack.dtype.kind == "c" else "orghr"
    gees, gehrd, orghr = get_lapack_funcs(("gees", "gehrd", generate), [stack])
    work = 64 * order + 4160
    call = {
        "eig": lambda: np.linalg.eig(stack),
        "schur": lambda: [gees(lambda *_: None, a, lwork=work) for a in stack],
        "hessenberg": lambda: [orghr(*gehrd(a, lwork=work)[:2], lwork=work) for a in stack],
    }[operation]
    while time.time() < start:
        call()
    began, calls = time.time(), 0
    while not calls or time.time() < start + 0.2:
        call()
        calls += 1
    return calls * len(stack) / (time.time() - began)
