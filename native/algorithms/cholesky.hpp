// A = L Lᴴ, a strip of rows at a time.
#pragma once

#include "algorithms/triangular.hpp"

namespace lacli {

// Overwrites the lower triangle with L. Returns the order of the first leading minor that is not
// positive definite, or 0.
template <class S, class Meanwhile = Idle>
LACLI_KERNEL Real<S> cholesky(Arena& arena, Matrix<S> a, Meanwhile meanwhile = {}) {
  using R = Real<S>;
  R* const inverse = arena.take<R>(a.rows);
  R failure(0);
  const auto divide = [&](int i, S x) LACLI_LAMBDA { return x * inverse[i]; };
  for_strips<strip_width<S>>(0, a.rows, [&](auto width, int top) LACLI_LAMBDA {
    constexpr int size = decltype(width)::value;
    // The strip's part left of the diagonal is Xᵀ, with conj(L) X = Aᵀ.
    const Matrix<S> strip = a.from(top, 0);
    substitute_strip<size>(a, top, strip.transposed(), divide, SubtractConjugate{}, meanwhile);

    // Its diagonal block, less what those columns explain, is factored in registers.
    Tile<S, size, size> block;
    block.load(a.from(top, top));
    for (int k = 0; k < top; ++k) {
      block.each([&](S& entry, int i, int j) LACLI_LAMBDA {
        if (j <= i) entry = conj_mul_sub(strip(j, k), strip(i, k), entry);
      });
    }
    block.each([&](S& entry, int i, int j) LACLI_LAMBDA {
      if (j > i) return;
      LACLI_UNROLL
      for (int k = 0; k < j; ++k) entry = conj_mul_sub(block.x[j][k], block.x[i][k], entry);
      if (j < i) {
        entry = entry * inverse[top + j];
      } else {
        const Mask<S> positive = real(entry) > R(0);  // False for NaN too.
        failure = select(positive || failure != R(0), failure, R(top + i + 1));
        const R pivot = root(select(positive, real(entry), R(1)));
        inverse[top + i] = R(1) / pivot;
        entry = S(pivot);
      }
      a(top + i, top + j) = entry;
      meanwhile(Size<1>{});
    });
  });
  return failure;
}

}  // namespace lacli
