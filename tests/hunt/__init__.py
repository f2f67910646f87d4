"""A differential hunt for faults: lacli against SciPy and mpmath, on structured matrices.

`python -m tests.hunt --help` describes the long run; test_hunt_slice.py is a quick part of it.
"""

import sys
from pathlib import Path

# The hunt shares its oracle and routes with the kernel tests, and also runs without pytest's route.
sys.path.append(str(Path(__file__).parents[1] / "kernels"))
