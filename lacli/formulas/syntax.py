"""Text to statements. The text is only parsed, and all outside the language is refused here."""

import ast
import re
import textwrap
from dataclasses import dataclass
from functools import lru_cache

from lacli.errors import InputError
from lacli.formulas import habits
from lacli.formulas.mistakes import nearest, pointing, pointing_at
from lacli.silence import warnings_ignored

MOST_CHARACTERS = 50_000
MOST_NESTING = 120

#: How many axes make one item of an input that is declared so.
ITEM_AXES = {"scalar": 0, "vector": 1, "matrix": 2}

_STATEMENTS = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.For)
_EXPRESSIONS = (
    *(ast.Name, ast.Constant, ast.Tuple, ast.List, ast.Slice),
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call, ast.Attribute, ast.Subscript),
)
_TOO_DEEP = f"the formula nests more than {MOST_NESTING} deep; name a part of it, as in _t = ..."


@dataclass(frozen=True)
class Script:
    text: str
    #: Without the declarations.
    body: list[ast.stmt]
    declarations: dict[str, ast.AnnAssign]
    #: The assignments, in the order of the text. Statement 1 is the first.
    statements: list[ast.stmt]

    def item_axes(self, name: str) -> int:
        declared = self.declarations.get(name)
        return ITEM_AXES[ast.unparse(declared.annotation) if declared else "matrix"]

    def quoted(self, number: int) -> str:
        """A statement on one line."""
        words = ast.get_source_segment(self.text, self.statements[number - 1]) or ""
        line = " ".join(words.split())
        return line if len(line) <= 80 else f"{line[:79]}…"


@lru_cache(64)
def parse(text: str) -> Script:
    if len(text) > MOST_CHARACTERS:
        raise InputError(
            f"the formula has more than {MOST_CHARACTERS:,} characters; "
            "give large arrays as inputs, and write what repeats as a loop"
        )
    # Editors on Windows begin a file with a byte order mark.
    text = textwrap.dedent(re.sub("\r\n?", "\n", text.removeprefix("\ufeff"))).rstrip()
    if odd := re.search("[\0\f\ud800-\udfff]", text):
        line, column = text.count("\n", 0, odd.start()), len(text[: odd.start()].split("\n")[-1])
        message = "the formula holds a byte that is not text; save it as UTF-8"
        raise pointing(message, text, line + 1, column, column + 1)
    try:
        with warnings_ignored():
            tree = ast.parse(text)
    except SyntaxError as error:
        raise _unreadable(text, error) from None
    except (RecursionError, MemoryError):
        raise InputError(_TOO_DEEP) from None
    statements: list[ast.stmt] = []
    for statement in tree.body:
        _check(text, statement, 0, statements)
    if not statements:
        raise InputError("the formula assigns nothing; write it as in x = inv(A)")
    declarations: dict[str, ast.AnnAssign] = {}
    for each in tree.body:
        if isinstance(each, ast.AnnAssign):
            name = ast.unparse(each.target)
            if declarations.setdefault(name, each) is not each:
                raise pointing_at(f"{name} is declared twice; keep one", text, each)
    body = [each for each in tree.body if not isinstance(each, ast.AnnAssign)]
    return Script(text, body, declarations, statements)


def _unreadable(text: str, error: SyntaxError) -> InputError:
    lines = text.split("\n")
    number = min(max(error.lineno or 1, 1), len(lines))
    if error.msg.startswith("too many"):
        return InputError(_TOO_DEEP)
    if found := habits.in_unreadable_line(lines[number - 1]):
        return pointing(found[0], text, number, *found[1])
    start = max((error.offset or 1) - 1, 0)
    cause = error.msg.partition(". Maybe you meant")[0]
    if isinstance(error, IndentationError):
        cause += "; the body of a loop is indented, and nothing else is"
    return pointing(f"the formula cannot be read here: {cause}", text, number, start, start + 1)


def _check(text: str, node: ast.AST, depth: int, statements: list[ast.stmt]) -> None:
    if isinstance(node, ast.expr | ast.stmt):
        if depth > MOST_NESTING:
            raise pointing_at(_TOO_DEEP, text, node)
        if fault := _fault(node, depth):
            raise pointing_at(fault, text, node)
    if isinstance(node, ast.Assign | ast.AugAssign):
        statements.append(node)
    for child in ast.iter_child_nodes(node):
        _check(text, child, depth + 1, statements)


def _fault(node: ast.expr | ast.stmt, depth: int) -> str | None:
    if habit := habits.in_node(node):
        return habit
    match node:
        case ast.AnnAssign(target=ast.Name(), annotation=ast.Name(kind), value=None) if not depth:
            if kind not in ITEM_AXES:
                return f"an input is a matrix, a vector or a scalar{nearest(kind, ITEM_AXES)}"
        case ast.AnnAssign():
            return "a declaration stands alone and outside loops, as in `b: vector`"
        case ast.For(
            target=ast.Name(), iter=ast.Call(func=ast.Name("range"), keywords=[]), orelse=[]
        ):
            return None
        case ast.For():
            return "a loop is written `for _ in range(10):`; the batch needs none"
        case ast.Assign(targets=targets) if not all(map(_is_target, targets)):
            return habits.ASSIGNING_A_PART
        case ast.AugAssign(target=target) if not isinstance(target, ast.Name):
            return habits.ASSIGNING_A_PART
        case ast.Call(keywords=keywords) if any(keyword.arg is None for keyword in keywords):
            return "** does not spread arguments in a formula; write each of them"
        case ast.Constant(value=bytes()):
            return "a formula has no bytes; leave out the b"
        case _ if not isinstance(node, _STATEMENTS + _EXPRESSIONS):
            return "this part of Python is not in the language; docs/formulas.md lists what is"
    return None


def _is_target(node: ast.expr) -> bool:
    if isinstance(node, ast.Tuple | ast.List):
        return bool(node.elts) and all(map(_is_target, node.elts))
    return isinstance(node, ast.Name)
