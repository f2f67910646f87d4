"""On a GPU, beside the specialist for small matrices: cuSolverDx, in a kernel built for each order.

It gets the batch and the block that it suggests, and the faster of two layouts in shared memory. It
screens nothing, and writes to arrays that exist. Times are nanoseconds per matrix. It needs PyTorch
and CuPy, and to build the kernels nvmath-python and nvidia-libmathdx-cu13.
"""

import json
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import describe_machine, figure, section_parser
from benchmarks.gpu_cells import Cell, Pace, best_seconds

SOURCE = Path(__file__).with_name("programs") / "cusolverdx.cu"
#: For each operation: the settings of the solver, and the parameters and arguments of its function.
SOLVERS: dict[str, tuple[dict[str, Any], str, str]] = {
    "cholesky": ({"function": "potrf", "fill_mode": "lower"}, "REAL*, int*", "a, info"),
    "lu": ({"function": "getrf_partial_pivot"}, "REAL*, int*, int*", "a, rows, info"),
    "eigh": (
        {"function": "heev", "fill_mode": "lower", "job": "overwrite_vectors"},
        "REAL*, REAL*, REAL*, int*",
        "a, w, workspace, info",
    ),
}


def build(operation: str, order: int, dtype: str, by_rows: bool, sm: int, path: Path) -> None:
    """Writes the kernel, and beside it the matrices and the threads of a block."""
    from cuda import core
    from nvmath import device

    settings, parameters, arguments = SOLVERS[operation]
    pitch, capability = order + (not by_rows), device.ComputeCapability(*divmod(sm, 10))
    solver = device.Solver(
        size=(order, order),
        precision=np.dtype(dtype).type,
        execution="Block",
        sm=capability,
        arrangement=("row_major" if by_rows else "col_major",),
        leading_dimensions=(pitch, pitch),
        batches_per_block="suggested",
        block_dim="suggested",
        **settings,
    )
    code, symbol = device.compile_solver_execute(
        solver, ("lto", capability), "compiled_leading_dim"
    )
    names = {
        **{"SOLVE": symbol, "PARAMETERS": parameters, "ARGUMENTS": arguments},
        **{"REAL": "double" if dtype == "float64" else "float", "ORDER": order, "PITCH": pitch},
        **{"BATCH": solver.batches_per_block, "THREADS": solver.block_size, "BY_ROWS": +by_rows},
        "WORKSPACE": max(solver.workspace_size, 1),
        "IS_LOWER": +(operation == "cholesky"),
        "HAS_VALUES": +(operation == "eigh"),
        "HAS_PIVOTS": +(operation == "lu"),
    }
    text = "".join(f"#define {name} {x}\n" for name, x in names.items()) + SOURCE.read_text()
    target = {"arch": f"sm_{sm}", "link_time_optimization": True}
    options = core.ProgramOptions(relocatable_device_code=True, **target)
    linker = core.Linker(
        core.Program(text, "c++", options).compile("ltoir"),
        core.ObjectCode.from_ltoir(bytes(code.data)),
        core.ObjectCode.from_fatbin(device.get_solver_universal_fatbin()),
        options=core.LinkerOptions(**target),
    )
    path.with_suffix(".json").write_text(json.dumps([names["BATCH"], names["THREADS"]]))
    path.write_bytes(linker.link("cubin").code)


def time_kernel(cell: Cell, path: Path) -> float:
    """Microseconds per matrix; infinite if the result is wrong."""
    import cupy

    batch, threads = json.loads(path.with_suffix(".json").read_text())
    kernel = cupy.RawModule(path=str(path)).get_function("factor")
    stack, blocks = cupy.from_dlpack(cell.inputs[0]), cell.count // batch
    factors, values = cupy.empty_like(stack), cupy.empty_like(stack[:, 0])
    pivots, info = cupy.empty(values.shape, np.int32), cupy.empty(len(stack), np.int32)

    def call() -> None:
        kernel((blocks,), (threads,), (stack, factors, values, pivots, info))
        cupy.cuda.Device().synchronize()

    seconds, _ = best_seconds(call, cell.pace.patience)
    arrays = {"cholesky": [factors], "lu": [factors, pivots], "eigh": [values, factors]}
    is_right = cell.is_right([x[: cell.checked].get() for x in arrays[cell.operation]])
    return seconds * 1e6 / (blocks * batch) if is_right else np.inf


def main(argv: list[str]) -> int:
    parser = section_parser(__name__, __doc__)
    parser.add_argument("--sizes", default="8,16,32", help="orders")
    parser.add_argument("--sm", type=int, default=90, help="the compute capability, times ten")
    parser.add_argument("--folder", type=Path, default="build/cusolverdx", help="for the kernels")
    options = parser.parse_args(argv)

    options.folder.mkdir(parents=True, exist_ok=True)
    print(describe_machine())
    print(f"{'':10}{'':9}{'n':>4}{'lacli':>10}{'cuSolverDx':>12}{'speed-up':>10}")
    orders = [*map(int, options.sizes.split(","))]
    for operation, dtype, order in product(SOLVERS, ("float64", "float32"), orders):
        stem = f"{operation}-{dtype}-{order}-sm{options.sm}"
        paths = {x: options.folder / f"{stem}-{'rows' if x else 'columns'}.cubin" for x in (1, 0)}
        for by_rows, path in paths.items():
            if not path.exists():
                build(operation, order, dtype, bool(by_rows), options.sm, path)
        cell = Cell(operation, order, dtype, 256, Pace(patience=0.01))
        ours, theirs = cell.time_lacli(), min(time_kernel(cell, x) for x in paths.values())
        times = f"{figure(ours * 1e3):>10}{figure(theirs * 1e3):>12}{figure(theirs / ours):>10}"
        print(f"{operation:10}{dtype:9}{order:4}{times}", flush=True)
    return 0
