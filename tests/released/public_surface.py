"""What a release promises to keep, read from the lacli that is installed, as JSON values."""

import inspect
from typing import Literal, get_args, get_origin

import lacli
from lacli import errors
from lacli.cli import app
from lacli.operations import OPERATIONS, base


def surface():
    exported = {name: getattr(lacli, name) for name in lacli.__all__}
    return {
        "commands": {name: _command(name) for name in app.command_names()},
        "exports": sorted(exported),
        "functions": {name: _function(x) for name, x in exported.items() if inspect.isfunction(x)},
        "arrays": {name: list(kind.array_names) for name, kind in OPERATIONS.items()},
        "info_codes": {name: code for name, code in vars(base).items() if name.startswith("INFO_")},
        "exit_codes": {
            kind.__name__: kind.exit_code for kind in (errors.InputError, errors.MachineError)
        },
    }


def _command(name):
    declared = inspect.signature(app.function_of(name)).parameters
    arguments, flags = [], {}
    for parameter in app._commands([name]).commands[name].params:
        facts = {
            "required": parameter.required,
            "choices": _choices(declared[parameter.name].annotation),
        }
        if parameter.opts[0].startswith("-"):
            facts |= {"takes_value": not parameter.is_flag, "repeats": parameter.multiple}
            facts["default"] = None if parameter.required else parameter.default
            flags |= dict.fromkeys([*parameter.opts, *parameter.secondary_opts], facts)
        else:
            arguments.append(facts | {"repeats": parameter.nargs != 1})
    return {"arguments": arguments, "flags": flags}


def _choices(annotation):
    """The values of the Literal in an annotation; none if any value will do."""
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in _choices(part)]


def _function(function):
    parameters = inspect.signature(function).parameters.values()
    return {
        "positional": [each.name for each in parameters if each.kind != each.KEYWORD_ONLY],
        "required": [each.name for each in parameters if each.default is each.empty],
        "defaults": {
            each.name: each.default for each in parameters if each.default is not each.empty
        },
    }
