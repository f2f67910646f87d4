"""One `Rule` for each operation. Every module in this folder is searched for them."""

from collections.abc import Iterable
from importlib import import_module
from pkgutil import iter_modules
from typing import Any, TypeVar, get_args

from lacli.checks.pair import Op
from lacli.checks.rule import Rule
from lacli.operations import OPERATIONS


def collect(rules: Iterable[type[Rule[Any]]]) -> dict[str, type[Rule[Any]]]:
    """The rules by the name of their operation. Each operation has to have one, and a whole one."""
    found: dict[str, type[Rule[Any]]] = {}
    for rule in rules:
        (kind,) = get_args(vars(rule)["__orig_bases__"][0])
        if isinstance(kind, TypeVar):
            continue  # What a family of rules has in common.
        missing = set(rule.__abstractmethods__)
        if kind.valid_when_singular and rule.implied_info is Rule.implied_info:
            missing.add("implied_info")
        if hasattr(kind, "min_rcond") and not hasattr(rule, "conditioned_input"):
            missing.add("conditioned_input")
        if missing:
            raise TypeError(f"{rule.__name__} lacks {', '.join(sorted(missing))}")
        if found.setdefault(kind.name, rule) is not rule:
            raise TypeError(f"{kind.name} has two rules")
    if unjudged := [name for name in OPERATIONS if name not in found]:
        raise TypeError(f"no module of {__name__} has a rule for {', '.join(unjudged)}")
    return found


RULES = collect(
    member
    for module in iter_modules(__path__, f"{__name__}.")
    for member in vars(import_module(module.name)).values()
    if isinstance(member, type) and issubclass(member, Rule) and member is not Rule
)


def rule_for(operation: Op) -> Rule[Op]:
    return RULES[operation.name](operation)
