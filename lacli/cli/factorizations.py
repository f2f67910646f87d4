"""Makes a command of an operation's declaration."""

import inspect
from collections.abc import Callable
from inspect import Parameter
from typing import Annotated, Any

from lacli.cli.factorize import common_options, factorize
from lacli.cli.options import SPEC_HELP, Output, argument, option
from lacli.operations import OPERATIONS
from lacli.operations.options import Declared
from lacli.pipeline import Request


def command_for(operation: str) -> Callable[..., int]:
    """Takes the inputs, the output, the operation's own options and those of `factorize`."""
    kind = OPERATIONS[operation]
    common = common_options()

    def command(**given: Any) -> int:
        specs, options = kind.sort_arguments(given)
        request = Request(kind(**options), tuple(specs), given["output"])
        return factorize(request, **{each.name: given[each.name] for each in common})

    parameters = []
    for each in kind.arguments:
        metavar = each.name if len(kind.arguments) > 1 else "INPUT"
        shown = argument(metavar, each.help.format(SPEC_HELP))
        parameters.append(_parameter(each.name.lower(), Annotated[str, shown]))
    parameters.append(_parameter("output", Output))
    parameters += [_option(name, declared) for name, declared in kind.declared_options().items()]
    command.__doc__ = kind.__doc__
    vars(command).update(__signature__=inspect.Signature([*parameters, *common]))
    return command


def _option(name: str, declared: Declared) -> Parameter:
    kind, default, own, _ = declared
    if own.role == "input":
        kind, default = str | None, None
    elif kind is complex:
        kind, default = str, f"{default:g}"  # Typer has no complex numbers.
    shown = option(f"--{name.replace('_', '-')} {own.metavar or ''}", own.help)
    return _parameter(name, Annotated[kind, shown], default)


def _parameter(name: str, annotation: Any, default: Any = Parameter.empty) -> Parameter:
    return Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, annotation=annotation, default=default)
