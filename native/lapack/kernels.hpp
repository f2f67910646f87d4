// LAPACK behind the contracts of algorithms/, for the factorizations that iterate. Later attempts
// use slower drivers, or drop negligible entries. Factors that fail their probe count as not
// converged.
#pragma once

#include <algorithm>

#include "algorithms/determinant.hpp"
#include "algorithms/eig.hpp"
#include "frame/screen.hpp"
#include "lapack/direct.hpp"
#include "lapack/probes.hpp"

namespace lacli::lapack {

template <class S>
struct LapackKernels : DirectKernels<S> {
  using R = Real<S>;
  using C = Complex<R>;
  using DirectKernels<S>::arena;
  using DirectKernels<S>::attempt;
  using DirectKernels<S>::call;
  using DirectKernels<S>::if_complex;
  using DirectKernels<S>::if_real;
  using DirectKernels<S>::with_work;

  // Divide and conquer; the MRRR driver loses orthogonality in clusters.
  R eigh(Matrix<S> a, bool descending, int vectors, Vector<R> w, Matrix<S>& v) {
    const int n = a.rows;
    const char job = vectors ? 'V' : 'N';
    const std::int64_t order = n,
                       real_size = vectors ? 1 + 6 * order + 2 * order * order : 3 * order;
    Probe<S> probe(*this);
    if (vectors) probe.remember(a, true);
    int info;
    if (attempt > 0 || !fits(real_size)) {
      R* const real_work = take<R>(3 * order);
      info = with_work([&](S* work, int size) {
        return call({"syev", "heev"}, job, 'L', n, a, leading(a), w, work, size,
                    if_complex(real_work));
      });
    } else {
      const int integer_size = 3 + 5 * n;
      int* const integers = take<int>(integer_size);
      R* const real_work = take<R>(is_complex<S> ? real_size : 0);
      info = with_work([&](S* work, int size) {
        // heevd asks for too little to apply the reflectors in blocks.
        if (is_complex<S> && size > 0 && vectors && fits(size + 64 * order + 4160))
          work = take<S>(size += 64 * n + 4160);
        return call({"syevd", "heevd"}, job, 'L', n, a, leading(a), w, work, size,
                    if_complex(real_work, int(real_size)), integers, integer_size);
      });
    }
    if (vectors && !info) info = !probe.confirms_eigh(a, w);
    if (descending) {
      for (int i = 0; i < n / 2; ++i) exchange(w[i], w[n - 1 - i]);
    }
    v = (descending ? a.cols_reversed() : a).columns(0, vectors);
    return R(info);
  }

  R svd(Matrix<S> a, int, Matrix<S> u, Vector<R> s, Matrix<S> vh, bool) {
    if (!is_column_major(a) || (u && !is_column_major(u)) || (vh && !is_column_major(vh))) {
      // All three are row-major, and Aᵀ = Vhᵀ diag(s) Uᵀ.
      const Matrix<S> left = u;
      a = a.transposed(), u = vh.transposed(), vh = left.transposed();
    }
    const int k = s.size;
    const char job = !u && !vh ? 'N' : u.cols > k || vh.rows > k ? 'A' : 'S';
    if (job != 'N' && !u) u = arena.template column_major<S>(a.rows, k);
    if (job != 'N' && !vh) vh = arena.template column_major<S>(k, a.cols);
    // A long matrix with few columns takes little more than a probe does.
    const bool probed = job != 'N' && (k >= 32 || greatest(a.rows, a.cols) <= 1024);
    Probe<S> probe(*this);
    if (probed) probe.remember(a);
    const bool is_long = u.cols >= 32 && u.cols >= 4 * k && k <= this->reflector_block;
    const R info = job == 'A' && is_long && attempt == 0 ? full_svd_of_long(a, u, s, vh)
                                                         : svd_driver(job, a, u, s, vh);
    for (int i = 0; i < k; ++i) s[i] = magnitude(s[i]);  // LAPACK can leave a -0.
    return probed && info == 0 ? R(!probe.confirms_svd(u, s, vh)) : info;
  }

  // From A = Q R, as gesdd does. But that passes over all of U three times for each reflector, and
  // Q = I - V T Vᴴ takes one product.
  R full_svd_of_long(Matrix<S> a, Matrix<S> u, Vector<R> s, Matrix<S> vh) {
    const int m = a.rows, k = a.cols;
    const Matrix<S> t = arena.template column_major<S>(k, k), top = a.block(0, 0, k, k);
    this->blocked_qr(a, t);
    const Matrix<S> r = copy_of(top), u_of_r = arena.template column_major<S>(k, k);
    zero_lower(r), zero_lower(t), zero_lower(top.transposed());
    fill(top.diagonal(), 1);
    const R info = svd_driver('S', r, u_of_r, s, vh);

    const Matrix<S> thin = arena.template column_major<S>(m, k);
    this->gemm(a, t, thin);
    this->blas({"gemm"}, 'N', 'C', m, m, k, constant<S>(-1), thin, leading(thin), a, leading(a),
               constant<S>(0), u, leading(u));
    for (int i = 0; i < m; ++i) u(i, i) = u(i, i) + constant<S>(1);
    copy(u.columns(0, k), thin);
    this->gemm(thin, u_of_r, u.columns(0, k));
    return info;
  }

  R svd_driver(char job, Matrix<S> a, Matrix<S> u, Vector<R> s, Matrix<S> vh) {
    const int m = a.rows, n = a.cols;
    const std::int64_t k = least(m, n), most = greatest(m, n);
    const std::int64_t real_size =
        job == 'N' ? 7 * k : k * std::max(5 * k + 5, 2 * most + 2 * k + 1);
    if (attempt > 0 ||
        (job != 'N' && !fits(is_complex<S> ? real_size : 4 * k * k + 7 * k + 64 * most))) {
      R* const real_work = take<R>(5 * k);
      return R(with_work([&](S* work, int size) {
        return call({"gesvd"}, job, job, m, n, a, leading(a), s, u, leading(u), vh, leading(vh),
                    work, size, if_complex(real_work));
      }));
    }
    int* const integers = take<int>(8 * k);
    R* const real_work = take<R>(is_complex<S> ? real_size : 0);
    return R(with_work([&](S* work, int size) {
      return call({"gesdd"}, job, m, n, a, leading(a), s, u, leading(u), vh, leading(vh), work,
                  size, if_complex(real_work), integers);
    }));
  }

  R schur(Matrix<S> a, bool whole, Matrix<S> z) {
    if (attempt > 0) drop_negligible(a);
    if constexpr (is_complex<S>) {
      if (done_by_own(a, [&] { return lacli::schur(arena, a, whole, z); })) return 0;
    }
    Probe<S> probe(*this);
    if (z) probe.remember(a);
    const R info = schur_driver(a, z);
    return z && info == 0 ? R(!probe.confirms_schur(a, z)) : info;
  }

  R schur_driver(Matrix<S> a, Matrix<S> z) {
    const int n = a.rows;
    const char job = z ? 'V' : 'N';
    S* const values = take<S>(2 * n);
    R* const real_work = take<R>(n);
    int* const none = nullptr;
    return R(with_work([&](S* work, int size) {
      return call({"gees"}, job, 'N', none, n, a, leading(a), 0, values, if_real(values + n), z,
                  leading(z), work, size, if_complex(real_work), none);
    }));
  }

  // Moves the chosen eigenvalues to the top. False if some are too close to others to be exchanged.
  bool reorder_schur(Matrix<S> t, Matrix<S> z, Vector<int> chosen) {
    const int n = t.rows;
    const char job = z ? 'V' : 'N';
    S *const values = take<S>(2 * n), *const work = take<S>(n);
    return !call({"trsen"}, 'N', job, chosen, n, t, leading(t), z, leading(z), values,
                 if_real(values + n), 0, R(0), R(0), work, n, if_real(0, 1));
  }

  // Which small eigenvalues keep their digits depends on the balancing, and hseqr does best after
  // LAPACK's own. That is slower than ours, so nearly balanced matrices are spared it.
  bool balance(Matrix<S> a, Vector<R> d) {
    if (is_nearly_balanced(a)) return false;
    call({"gebal"}, 'S', a.rows, a, leading(a), 0, 0, d);
    return true;
  }

  // The frame has balanced A already, so geevx only permutes.
  R eig(Matrix<S> a, Vector<C> w, Matrix<C> right, Matrix<C> left) {
    if (attempt == last_attempt) drop_negligible(a);
    if constexpr (is_complex<S>) {
      if (done_by_own(a, [&] { return lacli::eig(arena, a, w, right, left); })) return 0;
      const Matrix<S> original = left || right ? copy_of(a) : Matrix<S>{};
      if (const R info = eig_driver(a, w, right, left)) return info;
      Probe<S> probe(*this);
      return R((right && !probe.confirms_eig(original, w, right, false)) ||
               (left && !probe.confirms_eig(original, w, left, true)));
    } else {
      return eig_driver(a, w, right, left);
    }
  }

  R eig_driver(Matrix<S> a, Vector<C> w, Matrix<C> right, Matrix<C> left) {
    const int n = a.rows;
    const char left_job = left ? 'V' : 'N', right_job = right ? 'V' : 'N';
    R *const permutation = take<R>(n), *const unused = take<R>(2 * n),
             *const reals = take<R>(2 * n);
    if constexpr (is_complex<S>) {
      return R(with_work([&](S* work, int size) {
        return call({"geevx"}, 'P', left_job, right_job, 'N', n, a, leading(a), w, left,
                    leading(left), right, leading(right), 0, 0, permutation, R(0), unused,
                    unused + n, work, size, reals);
      }));
    } else {
      const Matrix<R> packed_left = left ? arena.template column_major<R>(n, n) : Matrix<R>{};
      const Matrix<R> packed_right = right ? arena.template column_major<R>(n, n) : Matrix<R>{};
      int* const integers = take<int>(2 * n);
      const int info = with_work([&](S* work, int size) {
        return call({"geevx"}, 'P', left_job, right_job, 'N', n, a, leading(a), reals, reals + n,
                    packed_left, leading(packed_left), packed_right, leading(packed_right), 0, 0,
                    permutation, R(0), unused, unused + n, work, size, integers);
      });
      for (int i = 0; i < n; ++i) w[i] = info ? constant<C>(0) : C{reals[i], reals[n + i]};
      unpack_pairs(packed_left, w, left);
      unpack_pairs(packed_right, w, right);
      return R(info);
    }
  }

  // One step of inverse iteration with (A - w)ᴴ (A - w) on each column with a positive excess. It
  // tends to the vector with the least residual for that eigenvalue, even a defective one.
  void refine_eigenvectors(Matrix<S> a, Vector<C> w, Matrix<C> v, Vector<R> excess) {
    const int n = a.rows;
    const auto square = [&] { return arena.template column_major<C>(n, n); };
    const Matrix<C> t = square(), z = square(), x = arena.template column_major<C>(n, 1);
    copy(a, t);
    const R factor = unit_scale(largest_binade(t)), floor = LimitsOf<S>::eps;
    scale(t, factor);
    // As a later attempt: only the residual counts here, which negligible entries do not change.
    if (LapackKernels<C>{{{this->worker, arena}, 1}}.schur(t, true, z) != 0) return;
    const Vector<C> diagonal = arena.template vector<C>(n);
    copy(as_row(t.diagonal()), as_row(diagonal));
    Routines<C> routines{this->worker, arena};
    const C one = constant<C>(1), zero = constant<C>(0);
    for (int j = 0; j < n; ++j) {
      if (excess[j] <= 0) continue;
      for (int i = 0; i < n; ++i) {
        const C gap = diagonal[i] - w[j] * factor;
        t(i, i) = abs1(gap) < floor ? C(floor) : gap;
      }
      routines.blas({"gemv"}, 'C', n, n, one, z, leading(z), v.at(0, j), 1, zero, x, 1);
      for (const char trans : {'C', 'N'}) {
        routines.blas({"trsv"}, 'U', trans, 'N', n, t, leading(t), x, 1);
        scale(x, unit_scale(largest_binade(x)));
      }
      routines.blas({"gemv"}, 'N', n, n, one, z, leading(z), x, 1, zero, v.at(0, j), 1);
    }
  }

 private:
  // Above the first order LAPACK has a blocked iteration, and above the second that is too much
  // faster than ours to do without.
  static constexpr int unblocked_orders = 75, own_iteration_orders = 400;

  template <class T>
  T* take(std::int64_t count) {
    return arena.template take<T>(count);
  }

  Matrix<S> copy_of(Matrix<S> a) {
    const Matrix<S> result = arena.template column_major<S>(a.rows, a.cols);
    copy(a, result);
    return result;
  }

  // zlahqr can stall for seconds on graded matrices, or lose the unitarity of Z. Our own iteration
  // does neither, so it has the first try at small matrices, where it is as fast, and at graded
  // ones, whose windows the blocked iteration hands to zlahqr. Leaves A as it was if it fails.
  template <class Iterate>
  bool done_by_own(Matrix<S> a, Iterate iterate) {
    constexpr R eps = LimitsOf<S>::eps;
    if (a.rows > own_iteration_orders) return false;
    if (a.rows > unblocked_orders && !has_entry_below(a, eps * eps)) return false;
    const Matrix<S> original = copy_of(a);
    if (iterate() == 0) return true;
    copy(original, a);
    return false;
  }

  // LAPACK computes workspace sizes in 32 bits, and does not notice when they overflow.
  static bool fits(std::int64_t size) { return size < INT32_MAX; }

  // QR iteration can stall on entries far below rounding. The norm is about 1.
  static void drop_negligible(Matrix<S> a) {
    const R bound = LimitsOf<S>::eps / (2 * a.rows);
    for_entries(a, [&](S& x) { x = select(abs1(x) < bound, constant<S>(0), x); });
  }

  // Two real columns hold the real and imaginary parts of a conjugate pair of eigenvectors.
  static void unpack_pairs(Matrix<R> packed, Vector<C> w, Matrix<C> v) {
    for (int j = 0; j < packed.cols; ++j) {
      for (int i = 0; i < packed.rows; ++i) {
        v(i, j) =
            w[j].im < 0 ? conj(v(i, j - 1)) : C{packed(i, j), w[j].im > 0 ? packed(i, j + 1) : 0};
      }
    }
  }
};

}  // namespace lacli::lapack
