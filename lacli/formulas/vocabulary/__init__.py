"""The functions of the language. Each takes the graph and NumPy's arguments, and adds its steps."""

from lacli.formulas.vocabulary import building, commands, entrywise, within
from lacli.formulas.vocabulary.table import FUNCTIONS

__all__ = ["FUNCTIONS", "building", "commands", "entrywise", "within"]
