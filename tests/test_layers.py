"""Imports lead only downwards, and never in a circle, wherever in a file they stand."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent

#: From the bottom up. A module may import from its own folder and from earlier rows.
LAYERS = [
    {"arrays", "errors", "last_words", "silence", "version", "wording"},
    {"blocks", "headroom", "sizes"},
    {"formats", "generate", "operations"},
    {"formulas"},
    {"backends", "census", "result"},
    {"calling"},
    {"api", "linalg", "pipeline", "plot"},
    {"checks"},
    {"__init__"},
    {"cluster"},
    {"cli"},
    {"__main__"},
]
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted((ROOT / "lacli").rglob("*.py"))
}


def imported_by(module):
    found = set()
    for node in ast.walk(ast.parse(FILES[module].read_text())):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            members = (f"{node.module}.{alias.name}" for alias in node.names)
            found |= {member if member in FILES else node.module for member in members}
    return found & FILES.keys()


IMPORTS = {module: imported_by(module) for module in FILES}


def folder_of(module):
    return f"{module}.__init__".split(".")[1]


def test_there_is_no_cycle():
    TopologicalSorter(IMPORTS).prepare()


def test_every_folder_has_its_layer():
    assert set(map(folder_of, FILES)) == set().union(*LAYERS)


@pytest.mark.parametrize(
    ("folder", "height"), [(name, i) for i, layer in enumerate(LAYERS) for name in sorted(layer)]
)
def test_imports_lead_downwards(folder, height):
    allowed = {folder}.union(*LAYERS[:height])
    upwards = [
        (module, imported)
        for module in FILES
        for imported in IMPORTS[module]
        if folder_of(module) == folder and folder_of(imported) not in allowed
    ]
    assert not upwards


def test_the_pipeline_knows_an_operation_only_as_a_program():
    knowing = {
        module
        for module, path in FILES.items()
        if folder_of(module) in ("pipeline", "cluster") or module == "lacli.cli.summary"
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.alias) and node.name in ("OPERATIONS", "Problem", "open_solver")
    }
    assert knowing == {"lacli.pipeline.one_step"}
