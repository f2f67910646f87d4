"""The language of `lacli eval`: from a text to typed steps, and to a plan. It computes nothing."""

from lacli.arrays import FAILED_STATEMENT
from lacli.formulas.formula import Bound, Formula
from lacli.operations.base import INFO_NOT_A_NUMBER

__all__ = ["FAILED_STATEMENT", "INFO_NOT_A_NUMBER", "Bound", "Formula"]
