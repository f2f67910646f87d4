"""LAPACK is found without importing all of scipy.linalg, and with it where that fails."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from fresh_process import in_fresh_process

import lacli


def load_lapack(whole):
    from lacli.backends import scipy_symbols

    if whole:
        scipy_symbols.PathFinder = SimpleNamespace(find_spec=lambda *_: None)
    assert lacli.qr(np.eye(2), pivoting=True).info == 0
    assert ("scipy.linalg" in sys.modules) == whole


@pytest.mark.parametrize("whole", [False, True])
def test_either_way_finds_lapack(whole):
    in_fresh_process(load_lapack, whole, LACLI_DEVICE="cpu")
