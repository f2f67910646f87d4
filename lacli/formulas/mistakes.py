"""What is wrong with a formula, and how a message points at it."""

import ast
import re
from collections.abc import Collection, Iterable

from lacli.arrays import Shape
from lacli.errors import InputError
from lacli.formulas import habits
from lacli.wording import printable

#: A longer line is shown only around the place of the mistake.
_WIDTH = 90
_LONGEST = 500


class Mistake(Exception):
    """The cause and the way out. Whoever knows the place in the text makes it an InputError."""


class ShapeMistake(Mistake):
    """Shapes that do not fit. An input that was not declared is a common cause."""


def pointing(message: str, text: str, line: int, start: int, stop: int) -> InputError:
    """An error that shows a line of the text, from 1, with carets under these characters."""
    lines = text.split("\n")
    shown = lines[min(line, len(lines)) - 1].replace("\t", " ")
    left = max(0, min(start - _WIDTH // 3, len(shown) - _WIDTH))
    right = left + _WIDTH
    before = (f"line {line}: " if len(lines) > 1 else "") + "…" * (left > 0)
    before += printable(shown[left:start])
    marked = printable(shown[start : min(stop, right)])
    after = printable(shown[max(start, stop) : right]) + "…" * (right < len(shown))
    carets = " " * len(before) + "^" * max(1, len(marked))
    # A message may quote any part of the text.
    message = re.sub(rf"(\S{{{_WIDTH}}})\S+", r"\1…", message)
    if len(message) > _LONGEST:
        message = f"{message[: _LONGEST // 2]}…{message[-_LONGEST // 2 :]}"
    return InputError(f"{message}\n  {before}{marked}{after}\n  {carets}")


def pointing_at(message: str, text: str, node: ast.expr | ast.stmt) -> InputError:
    # The parser counts bytes.
    line = text.split("\n")[node.lineno - 1].encode()
    end = node.end_col_offset if node.end_lineno == node.lineno else None
    start, stop = len(line[: node.col_offset].decode()), len(line[:end].decode())
    return pointing(message, text, node.lineno, start, stop)


def nearest(name: str, names: Iterable[str]) -> str:
    """Ends a sentence with the name that was probably meant, if there is one."""
    from difflib import get_close_matches

    by_case = {known.lower(): known for known in names}
    close = get_close_matches(name.lower()[:100], by_case, 1, 0.65)
    return f"; did you mean {by_case[close[0]]}?" if close else ""


def no_option(function: str, name: str, options: Collection[str]) -> Mistake:
    takes = f"its options are {', '.join(options)}" if options else "it has none"
    way_out = habits.for_option(name, options) or nearest(name, options)
    return Mistake(f"{function} has no option {name}; {takes}{way_out}")


def described(shape: Shape) -> str:
    if len(shape) < 2:
        return f"a vector of {shape[0]}" if shape else "a scalar"
    return f"a {'×'.join(map(str, shape))} {'matrix' if len(shape) == 2 else 'array'}"


def refuse_list_arithmetic(operator: ast.AST, left: object, right: object) -> None:
    """Python would repeat or join the lists, and MATLAB work on their entries."""
    kinds = {type(left), type(right)}
    if isinstance(operator, ast.Mult) and kinds == {list, int}:
        raise Mistake(
            "a list times a whole number could mean two things; write 2.0 * [a, b] to scale its "
            "entries, or zeros(3) and ones(3) to repeat one"
        )
    if isinstance(operator, ast.Add) and kinds == {list}:
        raise Mistake(
            "a list plus a list could mean two things; write 1.0 * [a, b] + [c, d] to add their "
            "entries, or concatenate([u, v]) to join them"
        )


def refuse_other_arrays(
    targets: ast.Tuple | ast.List, default: Collection[str], offered: Collection[str]
) -> None:
    """Names that expect arrays which a command gives only on request, as in `P, L, U = lu(A)`."""
    for target in targets.elts:
        name = ast.unparse(target).strip("_").lower()
        if name in offered and name not in default:
            raise Mistake(
                f"this unpacks into {', '.join(default)}, and {name} is not among them; "
                f"take it by its name, as in `_f = ...; {ast.unparse(target)} = _f.{name}`"
            )
