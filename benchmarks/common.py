"""What the in-memory sections share: their options, and the line that names the machine."""

import argparse
import os
import platform
import re
from collections.abc import Callable, Collection, Iterable
from contextlib import AbstractContextManager
from importlib.metadata import version
from pathlib import Path
from unittest.mock import patch

import lacli
from lacli.arrays import Shape
from lacli.backends import cpu, usable_cores
from lacli.operations.tuning import Cutoff, Tuning

#: Cutoffs that send every size one way.
WIDE, NARROW, LAPACK = Cutoff(999, 999), Cutoff(0, 999), Cutoff(0, 0)


def forced(cutoff: Cutoff) -> Callable[[], AbstractContextManager[object]]:
    return lambda: patch.object(Tuning, "cutoff", lambda *_: cutoff)


def section_parser(module: str, docstring: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(
        prog=f"python -m {module.replace('.', ' ')}",
        description=docstring,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )


def add_names(
    parser: argparse.ArgumentParser, flag: str, choices: Collection[str], default: Iterable[str]
) -> None:
    """An option that takes some of `choices`, with commas between them."""

    def names(text: str) -> list[str]:
        if not set(text.split(",")) <= set(choices):
            raise argparse.ArgumentTypeError(f"give some of {','.join(choices)}")
        return text.split(",")

    parser.add_argument(flag, type=names, default=",".join(default), help=",".join(choices))


def shapes(text: str) -> list[Shape]:
    """`8,3x2` is 8×8 and 3×2."""
    sizes = [size.split("x") for size in text.split(",")]
    return [(int(size[0]), int(size[-1])) for size in sizes]


def figure(value: float) -> str:
    """Three digits, without an exponent."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def instruction_set() -> str:
    isas, cap = cpu.supported_isas(), os.environ.get("LACLI_ISA")
    return cap if cap in isas else isas[0]


def describe_machine(modules: Iterable[str] = ()) -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    packages = dict.fromkeys(["numpy", "scipy", *modules])
    return (
        f"{model[1] if model else platform.machine()}, {usable_cores()} cores, "
        f"{instruction_set()}; Python {platform.python_version()}, "
        f"lacli {lacli.__version__}, {', '.join(f'{name} {version(name)}' for name in packages)}"
    )
