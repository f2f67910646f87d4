"""Which arrays hold eigenvalues, going by their names or by the formula that made them."""

import ast
import re

from lacli.formulas.syntax import parse
from lacli.operations import OPERATIONS

#: What people call eigenvalues. Complex arrays of other names are responses, signals and the like.
_NAME = re.compile(r"(?!.*vec)(w|ev|evals?|lam(b?da)?s?|poles|multipliers|(.*_)?eig.*)", re.I)


def is_named_as_spectrum(name: str) -> bool:
    return bool(_NAME.fullmatch(name.rpartition("/")[2]))


def spectra_of(formula: str) -> set[str]:
    """The names that a formula computes from the eigenvalues of a general matrix."""
    names: set[str] = set()

    def is_spectrum(node: ast.AST) -> bool:
        match node:
            case ast.Call(func=ast.Name(id="eigvals")) | ast.Attribute(attr="eigenvalues"):
                return True
            case ast.Subscript(value=ast.Call(func=ast.Name(command)), slice=ast.Constant(0)):
                return _gives_eigenvalues_first(command)
        return isinstance(node, ast.Name) and node.id in names

    for statement in parse(formula).statements:
        match statement:
            case ast.Assign([ast.Name(name)], value) if any(map(is_spectrum, ast.walk(value))):
                names.add(name)
            case ast.Assign([ast.Tuple([ast.Name(name), *_])], ast.Call(ast.Name(command))):
                if _gives_eigenvalues_first(command):
                    names.add(name)
    return names


def _gives_eigenvalues_first(command: str) -> bool:
    return command in OPERATIONS and OPERATIONS[command].array_names[0] == "eigenvalues"
