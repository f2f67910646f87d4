"""Loads the CUDA module, and finds out which GPUs it can use, or why it can use none."""

import sys
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from lacli.errors import InputError, MachineError

INSTALL = "LACLI_CUDA=ON pip install '.[cuda]'"
LEAST_CAPABILITY = (8, 0)

#: The GPUs that this process has started, and how many bytes each had free.
started_gpus: dict[int, int] = {}


@cache
def native() -> Any:
    """The compiled module. Importing it needs no driver, and starts no GPU."""
    try:
        module = import_module("_lacli.cuda")
    except ImportError as error:
        cause = "has no" if isinstance(error, ModuleNotFoundError) else f"cannot load ({error}) its"
        raise MachineError(
            f"this build of lacli {cause} CUDA module; install it with the extra `cuda` "
            f"({INSTALL} in its source folder), or give --device cpu"
        ) from None
    folders = (Path(entry, "nvidia", "cu13", "lib") for entry in sys.path if entry)
    if wheels := next((path for path in folders if (path / "libcusolver.so.12").exists()), None):
        module.set_library_folder(str(wheels))
    return module


class cuda_errors:
    """Turns a failed CUDA call into a MachineError. A class is quicker than a generator."""

    def __enter__(self) -> None:
        return

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if error is None:
            return
        if isinstance(error, native().OutOfMemory):
            raise MachineError(
                f"the GPU is out of memory: {error}; free some of it, or give --device cpu"
            ) from None
        if isinstance(error, native().Failure):
            raise MachineError(f"CUDA: {error}") from None


def version_text(version: int) -> str:
    return f"{version // 1000}.{version % 1000 // 10}"


def gpu_count() -> int:
    """How many GPUs the driver shows; at least one."""
    module = native()
    with cuda_errors():
        driver = module.driver_version()
    if not driver:
        raise MachineError("no NVIDIA driver is installed; install one, or give --device cpu")
    if driver // 1000 < module.runtime_version // 1000:
        raise MachineError(
            f"the NVIDIA driver supports CUDA {version_text(driver)}, and lacli was built for "
            f"{version_text(module.runtime_version)}; update the driver, or give --device cpu"
        )
    try:
        return int(module.device_count())
    except module.Failure as error:
        raise MachineError(
            f"no GPU is available: {error}; check CUDA_VISIBLE_DEVICES, or give --device cpu"
        ) from None


def check_gpu(index: int) -> None:
    """Refuses a GPU that is not there, or that our kernels cannot run on."""
    count = gpu_count()
    if index >= count:
        names = ", ".join(f"cuda:{other}" for other in range(count))
        raise MachineError(f"there is no cuda:{index}; this machine has {names}")
    with cuda_errors():
        major, minor = capability = native().capability(index)
    if capability < LEAST_CAPABILITY:
        raise MachineError(
            f"cuda:{index} has compute capability {major}.{minor}, and lacli needs 8.0 or more; "
            "give another GPU or --device cpu"
        )


def start_gpu(index: int) -> int:
    """Starts a GPU, and returns how many bytes it had free."""
    if index not in started_gpus:
        check_gpu(index)
        with cuda_errors():
            started_gpus[index] = native().start(index)
    return started_gpus[index]


def describe_cuda() -> dict[str, Any]:
    """Versions and GPUs as JSON values. `reason` says why something cannot be used."""
    report: dict[str, Any] = {"available": False, "reason": None, "gpus": []}
    try:
        module = native()
        report["runtime"] = version_text(module.runtime_version)
        report["architectures"] = module.architectures.split()
        report["libraries"] = {name: _library_version(name) for name in ("cublas", "cusolver")}
        with cuda_errors():
            driver = module.driver_version()
            report["driver"] = version_text(driver) if driver else None
            report["gpus"] = [_describe_gpu(index) for index in range(gpu_count())]
    except MachineError as error:
        return report | {"reason": str(error)}
    available = any(gpu["reason"] is None for gpu in report["gpus"])
    return report | {
        "available": available,
        "reason": None if available else report["gpus"][0]["reason"],
    }


def _library_version(name: str) -> str | None:
    try:
        return str(native().library_version(name))
    except native().Failure:
        return None


def _describe_gpu(index: int) -> dict[str, Any]:
    gpu = {"device": f"cuda:{index}", **native().describe_device(index), "reason": None}
    gpu["capability"] = "{}.{}".format(*native().capability(index))
    try:
        start_gpu(index)
    except MachineError as error:
        gpu["reason"] = str(error)
    return gpu


def usable_gpu() -> int | None:
    """The first GPU that starts."""
    with suppress(MachineError):
        for index in range(gpu_count()):
            with suppress(MachineError):
                start_gpu(index)
                return index
    return None


def check_inputs_lie_on(gpu: int, inputs_on: Collection[int]) -> None:
    if elsewhere := set(inputs_on) - {gpu}:
        raise InputError(f"an input lies on cuda:{min(elsewhere)}; move it to cuda:{gpu} first")
