// The lane type of squads: a number of which every thread of a squad holds a copy. All of them run
// the frame, and the squads of a warp are its lanes.
#pragma once

#include "cuda/squads/sheet.cuh"

namespace lacli::cuda {

struct UniformMask {
  bool truth;

  using In = UniformMask;
  friend __device__ In operator&&(In a, In b) { return {a.truth && b.truth}; }
  friend __device__ In operator||(In a, In b) { return {a.truth || b.truth}; }
  friend __device__ In operator!(In a) { return {!a.truth}; }
  friend __device__ bool any_lane(In a) { return __any_sync(whole_warp, a.truth); }
};

template <class T>
struct Uniform {
  using Mask = UniformMask;
  using Element = T;
  using Native = Uniform;
  static constexpr int width = 0, registers = 0;  // Neither is known to the compiler.

  T value;

  Uniform() = default;
  template <class Number>
    requires std::is_arithmetic_v<Number>
  __device__ explicit Uniform(Number value) : value(T(value)) {}

  using In = Uniform;
  friend __device__ In operator+(In a, In b) { return In(a.value + b.value); }
  friend __device__ In operator-(In a, In b) { return In(a.value - b.value); }
  friend __device__ In operator*(In a, In b) { return In(a.value * b.value); }
  friend __device__ In operator/(In a, In b) { return In(a.value / b.value); }
  friend __device__ In operator-(In a) { return In(-a.value); }
  friend __device__ Mask operator<(In a, In b) { return {a.value < b.value}; }
  friend __device__ Mask operator<=(In a, In b) { return {a.value <= b.value}; }
  friend __device__ Mask operator==(In a, In b) { return {a.value == b.value}; }
  friend __device__ Mask operator>(In a, In b) { return b < a; }
  friend __device__ Mask operator>=(In a, In b) { return b <= a; }
  friend __device__ Mask operator!=(In a, In b) { return !(a == b); }
  friend __device__ In select(Mask mask, In a, In b) { return In(mask.truth ? a.value : b.value); }
  friend __device__ In mul_add(In a, In b, In c) {
    return In(lacli::mul_add(a.value, b.value, c.value));
  }
  friend __device__ In mul_sub(In a, In b, In c) { return mul_add(-a, b, c); }
  friend __device__ In larger(In a, In b) { return select(a > b, a, b); }
  friend __device__ In smaller(In a, In b) { return select(a < b, a, b); }
  friend __device__ In magnitude(In a) { return In(lacli::magnitude(a.value)); }
  friend __device__ In root(In a) { return In(lacli::root(a.value)); }
  friend __device__ In inverse_root(In a) { return In(lacli::inverse_root(a.value)); }
  friend __device__ In binade(In a) { return In(lacli::binade(a.value)); }
  friend __device__ In exponent_of(In a) { return In(lacli::exponent_of(a.value)); }
  friend __device__ In power_of_two(In a) { return In(lacli::power_of_two(a.value)); }
};

}  // namespace lacli::cuda

template <class T>
constexpr bool lacli::is_in_squad<lacli::cuda::Uniform<T>> = true;
template <class R>
constexpr bool lacli::is_in_squad<lacli::Complex<R>> = lacli::is_in_squad<R>;

namespace lacli::cuda {

// A real or complex scalar over Uniform, and the type of its numbers.
template <class S>
concept InSquad = is_in_squad<S>;
template <class S>
using PlainOf = std::conditional_t<is_complex<S>, Complex<Element<S>>, Element<S>>;

template <InSquad S>
__device__ inline PlainOf<S> plain(S x) {
  if constexpr (is_complex<S>) {
    return {x.re.value, x.im.value};
  } else {
    return x.value;
  }
}

// Of a number that all threads of the squad have.
template <class N>
__device__ inline auto uniform(N x) {
  if constexpr (is_complex<N>) {
    return Complex{uniform(x.re), uniform(x.im)};
  } else {
    return Uniform<N>(x);
  }
}

// The views that kernels take. A vector is one row.
template <InSquad S>
__device__ inline squad::Sheet<PlainOf<S>> sheet(const Matrix<S>& a) {
  return squad::Sheet<PlainOf<S>>::of(a);
}
template <InSquad S>
__device__ inline squad::Sheet<PlainOf<S>> sheet(const Vector<S>& x) {
  return sheet(as_row(x));
}

}  // namespace lacli::cuda
