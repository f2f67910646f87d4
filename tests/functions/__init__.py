"""The matrix functions and equations on hard input, beside mpmath's true values.

`python -m tests.functions` prints the worst errors of lacli and of SciPy for each family.
"""
