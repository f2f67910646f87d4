"""Loads the native frame of an operation, and holds it against the declaration."""

from collections.abc import Callable
from typing import Any

from _lacli import host

from lacli.errors import MachineError
from lacli.operations import Operation
from lacli.operations.base import NEGATIVE_CODES

_loaded: dict[tuple[str, str], Any] = {}


def load_frame(operation: Operation, module: str, load: Callable[[str], Any]) -> Any:
    """`load` gives the frame of a name from that module."""
    name = operation.framed.frame
    key = module, name
    if key not in _loaded:
        try:
            frame = load(name)
        except RuntimeError as error:
            raise MachineError(f"{error}; install lacli again") from None
        check_frame(operation, frame.describe() | {"codes": set(host.PUBLIC_CODES)})
        _loaded[key] = frame
    return _loaded[key]


def check_frame(operation: Operation, described: dict[str, Any]) -> None:
    framed = operation.framed
    own = framed.declared_options()
    declared = {
        "inputs": len(framed.inputs),
        "slots": [f"{name}_slot" for name in framed.array_names],
        "options": {name: list(own[name].takes) for name in framed.frame_options()},
        "valid_when_singular": operation.valid_when_singular,
        "has_wide_lanes": bool(operation.tuning.wide),
        "codes": set(NEGATIVE_CODES),
    }
    for key, value in declared.items():
        if described[key] != value:
            raise MachineError(
                f"{operation.name} declares {key} as {value}, and its compiled frame as "
                f"{described[key]}; install lacli again"
            )
