// A = Q R by reflectors, left-looking: a strip of columns stays in the cache while all pass over
// it.
#pragma once

#include "algorithms/householder.hpp"

namespace lacli {

// Overwrites A with R and the reflectors, as geqrf does.
template <class S>
LACLI_FN void qr(Matrix<S> a, Vector<S> tau) {
  for_strips<strip_width<S>>(0, a.cols, [&](auto width, int left) LACLI_LAMBDA {
    constexpr int size = decltype(width)::value;
    if (left > 0) reflect_strip<true, size>(a, tau, least(left, tau.size), a.from(0, left));
    for (int k = left; k < least(left + size, tau.size); ++k) {
      reduce_column(a.block(k, k, a.rows - k, left + size - k), tau[k]);
    }
  });
}

}  // namespace lacli
