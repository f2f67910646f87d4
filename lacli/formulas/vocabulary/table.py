"""The table in which a formula's calls are looked up."""

from collections.abc import Callable
from typing import TypeVar

from lacli.formulas.things import Thing

F = TypeVar("F", bound=Callable[..., Thing])

FUNCTIONS: dict[str, Callable[..., Thing]] = {}


def function(define: F) -> F:
    """Enters a function under its own name, less the _ that keeps it from hiding Python's."""
    FUNCTIONS[define.__name__.rstrip("_")] = define
    return define
