"""A product is right to within the rounding of its terms, entry by entry."""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import adjoint, as_columns, each, everywhere, largest
from lacli.checks.evidence import Evidence
from lacli.checks.excuse import ill_conditioned
from lacli.checks.pair import Pair
from lacli.checks.rule import Rule
from lacli.checks.scaling import peak, shifted
from lacli.operations.options import Trans
from lacli.operations.products import Matmul


class MatmulRule(Rule[Matmul]):
    excuse = ill_conditioned("the terms cancel too far for the products to agree", "product")

    def meant(self, inputs: list[Array]) -> list[Array]:
        a, b = inputs
        return [
            _applied(self.operation.trans_a, a),
            _applied(self.operation.trans_b, as_columns(b)),
        ]

    def test_factors(self, e: Evidence) -> None:
        a, b, terms, exponent = _in_range(*e.inputs)
        product = shifted(as_columns(e.factors["product"]), each(-exponent, terms))
        e.rounding = (a.shape[2] + 1) * e.eps
        e.score("product", np.abs(a @ b - product) / (terms + e.tiny) / e.rounding)

    def test_failure(self, e: Evidence) -> None:
        e.refute()

    def reach(self, e: Evidence) -> Array:
        _, _, terms, exponent = _in_range(*e.inputs)
        return np.asarray(np.log2(largest(terms)) + exponent)

    def compare(self, pair: Pair[Matmul]) -> None:
        pair.same_entries("product")


def _applied(trans: Trans, x: Array) -> Array:
    return x if trans == "n" else x.mT if trans == "t" else adjoint(x)


def _in_range(a: Array, b: Array) -> tuple[Array, Array, Array, Array]:
    """A, B, |A| |B| and the exponent that was taken out of the product. Scaling loses the smallest
    entries, so it is only for the matrices whose terms come near to overflow."""
    terms = np.abs(a) @ np.abs(b)
    fits = everywhere(terms < 2.0**1020)
    if fits.all():
        return a, b, terms, np.zeros(len(a), np.int32)
    of_a, of_b = (np.where(fits, 0, np.maximum(np.frexp(peak(x))[1] - 490, 0)) for x in (a, b))
    a, b = shifted(a, each(-of_a, a)), shifted(b, each(-of_b, b))
    return a, b, np.abs(a) @ np.abs(b), of_a + of_b
