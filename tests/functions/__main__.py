"""Prints the worst error, over eps times the condition number, of lacli and of SciPy."""

import argparse

from .trials import TRIALS, cases, our_ratio, their_ratio

parser = argparse.ArgumentParser(prog="python -m tests.functions", description=__doc__)
parser.add_argument("--dtypes", default="float64,complex128,float32,complex64")
parser.add_argument("--seeds", type=int, default=3)
options = parser.parse_args()

print(f"{'':40}{'lacli':>10}{'SciPy':>10}")
for name, trial in TRIALS.items():
    for family in trial.families:
        chosen = [
            case
            for dtype in options.dtypes.split(",")
            for seed in range(options.seeds)
            for case in cases(name, family, dtype, seed)
        ]
        worst = (max(ratio(trial, *case) for case in chosen) for ratio in (our_ratio, their_ratio))
        print(f"{name:21}{family.__name__:19}", *(f"{x:9.3g}" for x in worst), flush=True)
