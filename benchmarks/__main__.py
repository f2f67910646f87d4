"""Runs a section of the benchmark. A section is a module of this package with a `main(argv)`."""

import ast
import sys
from importlib import import_module
from pathlib import Path

DEFAULT = ("memory", "files")


def sections() -> dict[str, str]:
    """The first line of each section's docstring. Nothing is imported: some need a GPU."""
    found = {}
    for path in sorted(Path(__file__).parent.glob("[!_]*.py")):
        module = ast.parse(path.read_bytes())
        if any(isinstance(node, ast.FunctionDef) and node.name == "main" for node in module.body):
            found[path.stem] = (ast.get_docstring(module) or "").partition("\n")[0]
    return found


def main(argv: list[str]) -> int:
    known = sections()
    if argv and argv[0] not in known:
        print("usage: python -m benchmarks [SECTION [--help] [options]]\n")
        for name, summary in known.items():
            print(f"  {name:16}{summary}")
        print(f"\nWithout a section it runs {' and '.join(DEFAULT)}.")
        return 0 if argv[0] in ("-h", "--help") else 2
    chosen = argv[:1] or DEFAULT
    return max(import_module(f"benchmarks.{name}").main(argv[1:]) or 0 for name in chosen)


sys.exit(main(sys.argv[1:]))
