"""Tests, bounds and comparisons that several rules share. None of them knows an operation."""
