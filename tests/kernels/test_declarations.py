"""The functions and the native frames agree with the declarations, and no piece can be left out."""

import ast
import inspect
import re
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Annotated

import numpy as np
import pytest
from _lacli import host
from kernel_cases import CASES, operation_of

import lacli
from lacli.backends import open_solver
from lacli.backends.frames import check_frame
from lacli.errors import MachineError
from lacli.operations import OPERATIONS, Operation, bind
from lacli.operations.kinds import OnTriangle
from lacli.operations.options import Option
from lacli.operations.spectral import Svd


def test_the_exports_are_the_operations():
    functions = {name.replace("-", "_") for name in OPERATIONS}
    assert {*lacli.__all__} == functions | {"Result", "__version__", "evaluate", "linalg", "verify"}


@pytest.mark.parametrize("kind", OPERATIONS.values(), ids=OPERATIONS)
def test_a_function_takes_what_is_declared(kind):
    parameters = inspect.signature(getattr(lacli, kind.name.replace("-", "_"))).parameters
    positional = [name for name, each in parameters.items() if each.kind != each.KEYWORD_ONLY]
    assert positional == [each.name.lower() for each in kind.arguments]
    own = kind.declared_options()
    assert parameters.keys() - positional == {*own, "only", "device", "threads"}
    for name, declared in own.items():
        if declared.option.role == "input":
            assert parameters[name].default is None
        else:
            assert (parameters[name].annotation, parameters[name].default) == declared[:2]


def described(operation, module="lapack"):
    return host.Frame(module, operation.framed.frame).describe() | {"codes": set(host.PUBLIC_CODES)}


@pytest.mark.parametrize("module", ["lapack", "lanes_baseline"])
@pytest.mark.parametrize("name", CASES)
def test_each_frame_is_as_declared(name, module):
    operation = operation_of(name)
    assert described(operation, module)["options"].keys() == operation.framed.frame_options().keys()
    check_frame(operation, described(operation, module))


@dataclass(frozen=True)
class FurtherOption(Svd):
    rough: Annotated[bool, Option("The frame does not know this.")] = False


@dataclass(frozen=True)
class OtherType(Svd):
    keep: Annotated[float | None, Option("The frame takes a whole number.")] = None


class OtherSlots(Svd):
    array_names = ("s", "u", "vh")


@pytest.mark.parametrize(
    ("kind", "piece"), [(FurtherOption, "options"), (OtherType, "options"), (OtherSlots, "slots")]
)
def test_a_frame_that_differs_is_refused(kind, piece):
    with pytest.raises(MachineError, match=f"svd declares {piece} as"):
        check_frame(kind(), described(Svd()))


@pytest.mark.parametrize(
    "options", [{"full": False}, {"full": False, "kep": 1}, {"full": False, "keep": 1, "more": 2}]
)
def test_a_runner_takes_just_the_options_of_its_frame(options):
    with pytest.raises((KeyError, ValueError)):
        host.Runner(host.Frame("lapack", "svd"), options, "d")


def test_factors_never_overrun_their_record():
    options = OPERATIONS["solve"]().frame_options()
    runner = host.Runner(host.Frame("lanes_baseline", "solve"), options, "d")
    room, info = np.zeros((2, 256), np.uint8), np.zeros(1, np.int32)
    with pytest.raises(RuntimeError, match="larger than their record"):
        runner.run([(np.eye(8)[None], None)], [], info, None, room[:1])
    assert not room[1].any()


def test_a_declaration_that_lacks_a_piece_fails_at_once():
    with pytest.raises(TypeError, match="trace does not declare failure, outputs, tuning"):

        class Trace(Operation):
            name = "trace"
            array_names = ("trace",)


def test_a_hermitian_declaration_names_its_twin():
    with pytest.raises(TypeError, match=r"trace does not declare .*unsymmetric_twin"):

        class Trace(OnTriangle):
            name = "trace"


def test_a_name_is_declared_once():
    with pytest.raises(TypeError, match="svd is declared twice"):
        type("Again", (Operation,), {key: vars(Svd)[key] for key in {"name", *Operation.required}})
    assert OPERATIONS["svd"] is Svd


def test_an_array_without_a_slot_is_refused():
    class Short(Svd):
        array_names = ("u", "s")

    with pytest.raises(TypeError, match="svd offers vh"):
        bind(Short(), [np.eye(2)])


def test_a_frame_that_is_not_built_asks_for_a_new_build():
    class Unbuilt(Svd):
        frame = "unbuilt"

    with pytest.raises(MachineError, match=r"unbuilt.*install lacli again"):
        open_solver(bind(Unbuilt(), [np.eye(2)]), "cpu")


def test_a_choice_may_be_a_member_of_an_enum():
    triangle = Enum("Triangle", {"UPPER": "upper"}, type=str).UPPER
    assert lacli.cholesky([[4, 2], [0, 2]], uplo=triangle).factor.tolist() == [[2, 1], [0, 1]]


def test_messages_list_the_operations_as_the_help_does():
    assert [*OPERATIONS][:4] == ["lu", "qr", "cholesky", "svd"]


def names_in(path):
    """The identifiers and the strings of one word; NumPy's functions and methods do not count."""
    found, module = set(), ast.parse(path.read_text())
    for node in ast.walk(module):
        if isinstance(node, ast.Constant) and re.fullmatch(r"[\w-]+", str(node.value)):
            found.add(node.value)
        elif isinstance(node, ast.ClassDef | ast.alias) or (
            isinstance(node, ast.FunctionDef) and node in module.body
        ):
            found.add(node.name)
    return found


def test_an_operation_is_named_in_at_most_six_files():
    """lacli.linalg has NumPy's names, whichever operations there are."""
    paths = Path(lacli.__file__).parent.rglob("*.py")
    names = {path: names_in(path) for path in paths if path.parent.name != "linalg"}
    for name, kind in OPERATIONS.items():
        spellings = {name, name.replace("-", "_"), kind.__name__}
        files = [path.name for path in names if names[path] & spellings]
        assert 3 <= len(files) <= 6, (name, files)
