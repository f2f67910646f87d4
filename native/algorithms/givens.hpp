// Plane rotations G = [c s; -conj(s) c] with real c.
#pragma once

#include "algorithms/tiles.hpp"
#include "core/arena.hpp"

namespace lacli {

template <class S>
struct Rotation {
  Real<S> c;
  S s;

  // (x, y) = G (x, y); a real rotation may turn complex numbers.
  template <class X>
  LACLI_INLINE void apply(X& x, X& y) const {
    const X first = x, second = y;
    x = mul_add(s, second, first * c);
    if constexpr (is_complex<S>) {
      y = conj_mul_sub(s, first, second * c);
    } else {
      y = mul_sub(s, first, second * c);
    }
  }

  // Turns rows 0 and 1 of A.
  LACLI_INLINE void apply_to_rows(Matrix<S> a) const {
    const Rotation held = *this;
    for (int j = 0; j < a.cols; ++j) held.apply(a(0, j), a(1, j));
  }
  // A = A Gᴴ on columns 0 and 1.
  LACLI_INLINE void apply_to_columns(Matrix<S> a) const {
    Rotation{c, conj(s)}.apply_to_rows(a.transposed());
  }
  LACLI_INLINE Rotation inverse() const { return {c, -s}; }
};

// Finds G with G (f, g) = (r, 0), for |f| and |g| far from overflow. (1, 0) and (0, 0) give exactly
// the identity.
template <class S>
LACLI_INLINE Rotation<S> make_rotation(S f, S g, S& r) {
  using R = Real<S>;
  using L = LimitsOf<S>;
  R f_square = abs2(f), square = add_abs2(g, f_square), unscale(1);
  const Mask<S> faint = (is_complex<S> ? f_square : square) < R(L::small_square);
  [[maybe_unused]] R f_counts(1);
  if (any_lane(faint)) [[unlikely]] {
    const R factor = select(faint, unit_scale(larger(binade(f), binade(g))), R(1));
    const Mask<S> nothing = is_zero(f) && is_zero(g);
    f = select(nothing, constant<S>(1), f * factor), g = g * factor;
    unscale = select(nothing, R(0), R(1) / factor);
    f_square = abs2(f), square = add_abs2(g, f_square);
    if constexpr (is_complex<S>) {
      // An f that is nothing beside g has no phase worth keeping.
      const Mask<S> negligible = f_square < R(L::min);
      f = select(negligible, constant<S>(1), f);
      f_square = select(negligible, R(1), f_square);
      f_counts = select(negligible, R(0), R(1));
    }
  }
  const R inverse = inverse_root(square), length = square * inverse * unscale;
  if constexpr (is_complex<S>) {
    const R f_inverse = inverse_root(f_square);
    const S phase = f * f_inverse;
    r = phase * length;
    return {f_square * f_inverse * f_counts * inverse, phase * conj(g) * inverse};
  } else {
    r = length;
    return {f * inverse, g * inverse};
  }
}

// The same in the `active` lanes, and the identity in the others.
template <class S>
LACLI_INLINE Rotation<S> make_rotation(Mask<S> active, S f, S g, S& r) {
  return make_rotation(select(active, f, constant<S>(1)), select(active, g, constant<S>(0)), r);
}

// Accumulates sweeps of real rotations of neighbouring columns in Z, which starts as the identity.
// Several sweeps are recorded and then run over a few rows at a time, which stay in the cache.
template <class R>
class RotationLog {
 public:
  using Target = Matrix<R>;

  LACLI_INLINE RotationLog(Arena& arena, Matrix<R> z) : z_(z) {
    if (!z) return;
    set_identity(z);
    if constexpr (depth > 0) log_ = arena.take<Rotation<R>>(std::size_t(depth) * z.cols);
  }

  // The next rotation turns columns `first` and `first + 1`; each further one moves on by one.
  LACLI_INLINE void begin_sweep(int first) {
    if constexpr (depth > 0) {
      if (!z_) return;
      if (sweeps_ == depth) flush();
      first_[sweeps_] = first;
      begin_[sweeps_++] = size_;
    } else {
      size_ = first;
    }
  }

  LACLI_INLINE void add(Rotation<R> rotation) {
    if (!z_) return;
    if constexpr (depth > 0) {
      log_[size_++] = rotation;
    } else {
      rotation.apply_to_columns(z_.from(0, size_++));
    }
  }

  LACLI_KERNEL void flush() {
    if constexpr (depth > 0) {
      begin_[sweeps_] = size_;
      for_strips<strip_width<R>>(0, z_.rows, [&](auto height, int top) LACLI_LAMBDA {
        for (int s = 0; s < sweeps_; ++s) {
          // Each sweep fills one more subdiagonal of the identity; below it there is nothing to
          // turn.
          const int skipped = greatest(0, top - (flushed_ + s) - 1 - first_[s]);
          if (begin_[s] + skipped >= begin_[s + 1]) continue;
          run<decltype(height)::value>(log_ + begin_[s] + skipped, log_ + begin_[s + 1],
                                       z_.from(top, first_[s] + skipped));
        }
      });
      flushed_ += sweeps_;
      sweeps_ = size_ = 0;
    }
  }

 private:
  // A single lane is a GPU thread, whose Z is in registers: it applies rotations at once.
  static constexpr int depth = lane_count<R> > 1 ? 16 : 0;

  // The column that two consecutive rotations share stays in registers.
  template <int Rows>
  LACLI_INLINE static void run(const Rotation<R>* next, const Rotation<R>* end, Matrix<R> z) {
    Tile<R, Rows, 1> carried;
    carried.load(z);
    for (; next != end; ++next, z.data = z.at(0, 1)) {
      const Rotation<R> rotation = *next;
      carried.each([&](R& x, int i, int) LACLI_LAMBDA {
        R y = z(i, 1);
        rotation.apply(x, y);
        z(i, 0) = x;
        x = y;
      });
    }
    carried.store(z);
  }

  Matrix<R> z_;
  Rotation<R>* log_ = nullptr;
  int flushed_ = 0, sweeps_ = 0, size_ = 0;
  int first_[depth + 1], begin_[depth + 1];
};

}  // namespace lacli
