// The eigenproblem of a real 2×2 matrix, in closed form.
#pragma once

#include "algorithms/tiny/fixed.hpp"

namespace lacli {

// With h = (a - d) / 2, let z = h ± √(h² + b c) be the larger of the two. The eigenvalues of
// [a b; c d] are a + b c / z and d - b c / z, with the vectors (z, c) and (b, -z). Only the
// discriminant can cancel, and balancing changes no digit of any of these.
template <class R>
class ClosedEig {
 public:
  using C = Complex<R>;

  // A is of about unit size.
  LACLI_INLINE explicit ClosedEig(Fixed<R, 2>& a) : b_(a(0, 1)), c_(a(1, 0)) {
    const R h = (a(0, 0) - a(1, 1)) * R(0.5), product = b_ * c_;
    const R discriminant = mul_add(h, h, product), spread = root(magnitude(discriminant));
    is_pair_ = discriminant < R(0);
    z_ = {select(is_pair_, h, h + times_sign(spread, h)), select(is_pair_, spread, R(0))};
    const R mean = (a(0, 0) + a(1, 1)) * R(0.5), shift = product / z_.re;
    values[0] = {select(is_pair_, mean, a(0, 0) + shift), z_.im};
    values[1] = {select(is_pair_, mean, a(1, 1) - shift), -z_.im};
    size = abs1(z_);
  }

  // Of any length. The left ones are the conjugates of the right ones of Aᵀ.
  LACLI_INLINE Fixed<C, 2> vectors(bool left) const {
    const C z = left ? conj(z_) : z_, b(left ? c_ : b_), c(left ? b_ : c_);
    Fixed<C, 2> v;
    v(0, 0) = z, v(1, 0) = c;
    v(0, 1) = select(is_pair_, conj(z), b), v(1, 1) = select(is_pair_, c, -z);
    return v;
  }

  Fixed<C, 1, 2> values;
  // That of z. Unless it is above `least_size`, its square may have underflowed.
  R size;
  static constexpr Element<R> least_size = sizeof(Element<R>) == 8 ? 0x1p-120f : 0x1p-40f;

 private:
  R b_, c_;
  C z_;
  Mask<R> is_pair_;
};

}  // namespace lacli
