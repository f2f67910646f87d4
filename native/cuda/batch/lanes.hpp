// The lane type of a whole batch. With it the host runs an operation's frame once for all matrices,
// as if the GPU were one very wide SIMD unit, and every step becomes work on the stream.
#pragma once

#include "cuda/batch/recorder.hpp"
#include "cuda/kernels/batch.hpp"

namespace lacli::cuda {

// It has the size of a T, so that a view of Lanes is at once a view of the first matrix's numbers.
template <class T>
class alignas(T) Lanes {
 public:
  struct Mask;
  using Element = T;
  using Native = Lanes;
  static constexpr int width = 0, registers = 0;  // Neither is known to the compiler.

  explicit Lanes(double value = 0) : register_(Recorder::current().constant(value)) {}
  Lanes(const Lanes& other) : register_(Recorder::current().share(&other)) {}
  ~Lanes() { Recorder::current().release(register_); }
  Lanes& operator=(const Lanes& other) {
    Recorder::current().assign(this, &other);
    return *this;
  }

  using In = const Lanes&;
  struct Mask {
    Lanes truth;

    friend Mask operator&&(const Mask& a, const Mask& b) { return {a.truth * b.truth}; }
    friend Mask operator||(const Mask& a, const Mask& b) { return {larger(a.truth, b.truth)}; }
    friend Mask operator!(const Mask& a) { return {Lanes(1) - a.truth}; }
    friend bool any_lane(const Mask& a) { return Recorder::current().any(&a.truth); }
  };

  friend Lanes operator+(In a, In b) { return {Step::add, &a, &b}; }
  friend Lanes operator-(In a, In b) { return {Step::subtract, &a, &b}; }
  friend Lanes operator*(In a, In b) { return {Step::multiply, &a, &b}; }
  friend Lanes operator/(In a, In b) { return {Step::divide, &a, &b}; }
  friend Lanes operator-(In a) { return a * Lanes(-1); }
  friend Mask operator<(In a, In b) { return {{Step::less, &a, &b}}; }
  friend Mask operator<=(In a, In b) { return {{Step::less_equal, &a, &b}}; }
  friend Mask operator==(In a, In b) { return {{Step::equal, &a, &b}}; }
  friend Mask operator>(In a, In b) { return b < a; }
  friend Mask operator>=(In a, In b) { return b <= a; }
  friend Mask operator!=(In a, In b) { return !(a == b); }
  friend Lanes select(const Mask& mask, In a, In b) { return {Step::select, &mask.truth, &a, &b}; }
  friend Lanes mul_add(In a, In b, In c) { return {Step::mul_add, &a, &b, &c}; }
  friend Lanes mul_sub(In a, In b, In c) { return mul_add(-a, b, c); }
  friend Lanes magnitude(In a) { return {Step::magnitude, &a}; }
  friend Lanes root(In a) { return {Step::root, &a}; }
  friend Lanes inverse_root(In a) { return {Step::inverse_root, &a}; }
  friend Lanes larger(In a, In b) { return {Step::larger, &a, &b}; }
  friend Lanes smaller(In a, In b) { return {Step::smaller, &a, &b}; }
  friend Lanes binade(In a) { return {Step::binade, &a}; }
  friend Lanes exponent_of(In a) { return {Step::exponent, &a}; }
  friend Lanes power_of_two(In a) { return {Step::power_of_two, &a}; }

 private:
  Lanes(Step step, const Lanes* a, const Lanes* b = nullptr, const Lanes* c = nullptr)
      : register_(Recorder::current().compute(step, a, b, c)) {}

  int register_;
};

// A real or complex scalar over Lanes, and the type of its numbers.
template <class S>
concept Batched = std::is_same_v<Real<S>, Lanes<Element<S>>>;
template <class S>
using Number = std::conditional_t<is_complex<S>, Complex<Element<S>>, Element<S>>;

// The views that kernels take.
template <Batched S>
Batch<Number<S>> batch(const Matrix<S>& a) {
  if (!a) return {};
  return {reinterpret_cast<Number<S>*>(a.data), a.rows, a.cols, a.down, a.right,
          Recorder::current().step_at(a.data)};
}
template <Batched S>
Batch<Number<S>> batch(const Vector<S>& x) {
  return batch(as_row(x));
}
template <class T>
Batch<T> batch(const Lanes<T>& x) {
  const Value numbers = Recorder::current().in_memory(&x);
  return {reinterpret_cast<T*>(numbers.data), 1, 1, 0, 0, numbers.step};
}

// The number that a kernel leaves for each matrix in its last argument, which starts as zeros.
template <class S>
Real<S> measured(auto kernel, const auto&... arguments) {
  const Real<S> result(0);
  kernel(arguments..., result);
  return result;
}

}  // namespace lacli::cuda

template <class T>
constexpr bool lacli::is_whole_batch<lacli::cuda::Lanes<T>> = true;
template <class R>
constexpr bool lacli::is_whole_batch<lacli::Complex<R>> = lacli::is_whole_batch<R>;
