"""`lacli devices`: what this machine can compute on."""

import platform
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from lacli.cli import terminal
from lacli.cli.options import option
from lacli.sizes import format_size


def devices(as_json: Annotated[bool, option("--json", "Print one JSON object.")] = False) -> None:
    """Show the processor, LAPACK and the GPUs, or why a GPU cannot be used.

    Examples:
      lacli devices
      lacli devices --json | jq .cuda.available
    """
    from lacli.backends.cuda_devices import describe_cuda

    report = {"cpu": _describe_cpu(), "cuda": describe_cuda()}
    if as_json:
        terminal.print_json(report)
        return
    for label, text in (*_cpu_lines(report["cpu"]), *_cuda_lines(report["cuda"])):
        print(f"{label:<19}{text}")


def _describe_cpu() -> dict[str, Any]:
    from lacli.backends import cpu, lapack, usable_cores

    model = None
    with suppress(OSError):
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    libraries = lapack.controller().info()
    # NumPy's wheel brings a library of its own, which lacli does not call.
    libraries.sort(key=lambda library: "numpy" in Path(library["filepath"]).parent.name)
    found = libraries[0] if libraries else {}
    return {
        "name": model[1] if model else platform.machine(),
        "instruction_set": cpu.chosen_isa(),
        "supported_instruction_sets": cpu.supported_isas(),
        "threads": usable_cores(),
        "lapack": {
            "name": found.get("internal_api"),
            "version": found.get("version"),
            "architecture": found.get("architecture"),
            "path": found.get("filepath"),
        },
    }


def _cpu_lines(cpu: dict[str, Any]) -> list[tuple[str, str]]:
    lapack = (cpu["lapack"][key] for key in ("name", "version", "architecture"))
    supported = ", ".join(cpu["supported_instruction_sets"])
    return [
        ("cpu", cpu["name"]),
        ("  instruction set", f"{cpu['instruction_set']} (supported: {supported})"),
        ("  threads", str(cpu["threads"])),
        ("  LAPACK", " ".join(filter(None, lapack)) or "SciPy's"),
    ]


def _cuda_lines(cuda: dict[str, Any]) -> list[tuple[str, str]]:
    lines = [("cuda", "available" if cuda["available"] else f"unavailable: {cuda['reason']}")]
    if "runtime" in cuda:
        missing = "not found; large matrices need it, and the extra `cuda` brings it"
        lines += [
            ("  driver", f"for CUDA {cuda['driver']}" if cuda.get("driver") else "none"),
            ("  runtime", f"{cuda['runtime']}, built for {', '.join(cuda['architectures'])}"),
            ("  cuBLAS", cuda["libraries"]["cublas"] or missing),
            ("  cuSOLVER", cuda["libraries"]["cusolver"] or missing),
        ]
    for gpu in cuda["gpus"]:
        facts = f"{gpu['name']}, {format_size(gpu['memory'])}, capability {gpu['capability']}"
        lines.append(
            (gpu["device"], facts + (f"; unusable: {gpu['reason']}" if gpu["reason"] else ""))
        )
    return lines
