"""`lacli eval`."""

import inspect
import os
import re
from pathlib import Path
from typing import Annotated, Any

from lacli.cli.factorize import common_options, factorize
from lacli.cli.options import OUTPUT_HELP, SPEC_HELP, argument, option
from lacli.errors import InputError
from lacli.formulas import Formula
from lacli.formulas.formula import parse_number
from lacli.formulas.syntax import MOST_CHARACTERS
from lacli.pipeline import Request

_USAGE = "the call is `lacli eval 'x = inv(A)' A=in.h5 out.h5`, with the formula in quotes"


def eval(
    formula: Annotated[str, argument("FORMULA", "Its text, or @FILE to read it from there.")],
    words: Annotated[
        list[str] | None,
        argument(
            "NAME=INPUT... OUTPUT",
            f"INPUT is a number, or {SPEC_HELP} OUTPUT is {OUTPUT_HELP}",
        ),
    ] = None,
    explain: Annotated[
        bool, option("--explain", "Print the steps and their routes, and compute nothing.")
    ] = False,
    **common: Any,
) -> int:
    """Compute a formula for every item of a batch, in one pass. It means what it would in NumPy.

    Writes each assigned name that does not begin with _, and info and failed_statement.

    Examples:
      lacli eval 'w = eigvalsh(A); spread = w[-1] - w[0]' A=in.h5 out.h5
      lacli eval 'b: vector; x = solve(A + h * eye(3), b)' A=a.npy b=b.npy h=1e-6 x.npy
      lacli eval 'm = batch_mean(logm(C, assume="hermitian"))' C=cov.h5 mean.npy
      lacli eval @kalman.txt P=p.npy H=h.npy R=r.npy out.h5 --explain
    """
    inputs = list(words or ())
    # An output may have = in its name. The steps can be shown without one.
    has_output = bool(inputs) and not (explain and _is_input(inputs[-1]))
    output = inputs.pop() if has_output else ""
    text = _text(formula)
    if not (has_output or explain) or _is_forgotten_output(output, inputs, text):
        raise InputError(f"OUTPUT is missing; {_USAGE}")
    if nameless := [word for word in inputs if not _is_input(word)]:
        raise InputError(f"{nameless[0]} is not NAME=INPUT; {_USAGE}")
    pairs = [(name, spec) for name, _, spec in (word.partition("=") for word in inputs)]
    if twice := [name for k, (name, _) in enumerate(pairs) if name in dict(pairs[:k])]:
        raise InputError(f"the input {twice[0]} is given twice; give it once")
    numbers = {name: x for name, spec in pairs if (x := parse_number(spec)) is not None}
    specs = {name: spec for name, spec in pairs if name not in numbers}
    for name, spec in specs.items():
        if (
            re.fullmatch(r"(pi|[-+*/^(),.\dij])+", spec)
            and not re.fullmatch(r"-|[./*]+", spec)
            and not os.path.exists(spec)
        ):
            raise InputError(
                f"{name}={spec} is no file, and no plain number such as 0.25 or 2+1j; "
                f"arithmetic belongs in the formula, as in `{name} = 1 / 3; ...`"
            )
    recipe = Formula.of(text, specs, numbers)
    return factorize(Request(recipe, tuple(specs.values()), output), explain, **common)


def _is_input(word: str) -> bool:
    name, equals, _ = word.partition("=")
    return bool(equals) and name.isidentifier()


def _is_forgotten_output(word: str, inputs: list[str], text: str) -> bool:
    """Whether the last word is the last input. A result under its name would be a surprise."""
    name, _, spec = word.partition("=")
    is_lacking = name in re.findall(r"\w+", text) and not any(
        x.startswith(f"{name}=") for x in inputs
    )
    return _is_input(word) and (is_lacking or os.path.exists(spec.partition(":")[0]))


def _text(formula: str) -> str:
    if not formula.startswith("@"):
        if "=" not in formula and os.path.isfile(formula):
            raise InputError(f"to read the formula from a file, give @{formula}")
        return formula
    try:
        with Path(formula[1:]).open(encoding="utf-8-sig") as file:
            return file.read(MOST_CHARACTERS + 1)
    except UnicodeError:
        raise InputError(f"{formula[1:]} is not text in UTF-8; save the formula as that") from None
    except OSError as error:
        raise InputError(f"cannot read the formula from {formula[1:]}: {error.strerror}") from None


_own = [x for x in inspect.signature(eval).parameters.values() if x.kind != x.VAR_KEYWORD]
vars(eval).update(__signature__=inspect.Signature([*_own, *common_options()]))
