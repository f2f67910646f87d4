"""Every command in NumPy or SciPy, in double precision and with lacli's conventions."""

from lacli.checks.formulas.references import factors, functions, spectra, systems
from lacli.checks.formulas.references.table import REFERENCES, Setting

__all__ = ["REFERENCES", "Setting", "factors", "functions", "spectra", "systems"]
