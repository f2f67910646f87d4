"""Lets values that are plainly right skip Typer's validation.

Typer validates with Pydantic, whose import takes a run on a small file from 0.19 s to 0.30 s, and
has no public way around that. So this replaces the private `process_value` of each parameter.
Anything in doubt still goes to Typer, so every message is Typer's own; and a Typer that no longer
calls that method validates everything itself.
"""

import inspect
from collections.abc import Callable
from functools import partial
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

_IN_DOUBT = object()


def accept_plain_values(command: Any, function: Callable[..., Any]) -> None:
    """`command` is what Typer made of `function`."""
    declared = inspect.signature(function).parameters
    for parameter in command.params:
        limits = (getattr(parameter, name, None) for name in ("callback", "min", "max"))
        if all(limit is None for limit in limits):
            kind = _bare(declared[parameter.name].annotation)
            parameter.process_value = partial(_process, parameter, kind)


def _process(parameter: Any, kind: Any, context: Any, value: Any) -> Any:
    plain = _IN_DOUBT if parameter.required and not value else _converted(kind, value)
    if plain is _IN_DOUBT:
        return type(parameter).process_value(parameter, context, value)
    return plain


def _converted(kind: Any, value: Any) -> Any:
    if kind == list[str]:
        return list(value or ())
    is_choice = get_origin(kind) is Literal and value in get_args(kind)
    if value is None or type(value) is kind or is_choice:
        return value
    if kind is int and value.isascii() and value.isdecimal() and len(value) < 20:
        return int(value)
    return _IN_DOUBT


def _bare(annotation: Any) -> Any:
    """The type without Annotated and without `| None`."""
    if get_origin(annotation) in (Annotated, Union, UnionType):
        return _bare(next(part for part in get_args(annotation) if part is not NoneType))
    return annotation
