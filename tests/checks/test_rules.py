"""The rules cannot be imported unless each operation has exactly one, with all of its pieces."""

import pytest

from lacli.checks.rule import Rule
from lacli.checks.rules import RULES, collect
from lacli.operations import OPERATIONS
from lacli.operations.systems import Inv, Logdet

PIECES = ("test_factors", "test_failure", "reach", "compare", "excuse")


def rule_of(kind, pieces=PIECES):
    class Trial(Rule[kind]):
        vars().update(dict.fromkeys(pieces))

    return Trial


def rules_without(name):
    return [rule for judged, rule in RULES.items() if judged != name]


def test_every_operation_has_a_rule():
    assert RULES.keys() == OPERATIONS.keys()


def test_an_operation_without_a_rule_is_named():
    with pytest.raises(TypeError, match=r"has a rule for inv$"):
        collect(rules_without("inv"))


def test_a_second_rule_is_refused():
    with pytest.raises(TypeError, match="qr has two rules"):
        collect([*RULES.values(), rule_of(OPERATIONS["qr"])])


@pytest.mark.parametrize("piece", PIECES)
def test_a_missing_piece_is_named(piece):
    with pytest.raises(TypeError, match=f"Trial lacks {piece}$"):
        collect([*rules_without("qr"), rule_of(OPERATIONS["qr"], set(PIECES) - {piece})])


@pytest.mark.parametrize(("kind", "piece"), [(Inv, "conditioned_input"), (Logdet, "implied_info")])
def test_the_declaration_can_call_for_a_further_piece(kind, piece):
    with pytest.raises(TypeError, match=f"Trial lacks {piece}$"):
        collect([*rules_without(kind.name), rule_of(kind)])
    assert collect([*rules_without(kind.name), rule_of(kind, [*PIECES, piece])])
