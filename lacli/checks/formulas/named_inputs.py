"""The NAME=INPUT of `verify`, held against those that a result records."""

import unicodedata
from collections.abc import Sequence

from lacli.checks.formulas.result import FormulaResult
from lacli.errors import InputError
from lacli.formulas.formula import parse_number
from lacli.formulas.mistakes import nearest


def ordered_specs(arguments: Sequence[str], result: FormulaResult) -> list[str]:
    """FILE, FILE:NAME or - for each input that is an array, in the formula's order."""
    names, numbers = result.formula.names, dict(result.formula.numbers)
    call = " ".join(["lacli verify", *(f"{name}=INPUT" for name in names), "RESULT"])
    usage = f"{result.label} is the result of a formula, and the call is `{call}`"
    given: dict[str, str] = {}
    for argument in arguments:
        name, _, spec = argument.partition("=")
        name = unicodedata.normalize("NFKC", name)
        if not (spec and name.isidentifier()):
            raise InputError(f"{argument!r} is not NAME=INPUT; {usage}")
        if name in given:
            raise InputError(f"the input {name} is given twice; give it once")
        if name not in names and name not in numbers:
            raise InputError(
                f"there is no input {name}: {usage}{nearest(name, [*names, *numbers])}"
            )
        given[name], number = spec, parse_number(spec)
        if name in numbers and repr(number) != numbers[name]:
            if number != parse_number(numbers[name]):
                raise InputError(
                    f"{result.label} was computed with {name}={numbers[name]}, not with "
                    f"{name}={spec}; it records its numbers, so leave this out"
                )
        elif name in names and number is not None:
            raise InputError(f"the input {name} was an array, not a number: {usage}")
    if missing := [name for name in names if name not in given]:
        raise InputError(f"verify needs {' and '.join(missing)} too: {usage}")
    return [given[name] for name in names]
