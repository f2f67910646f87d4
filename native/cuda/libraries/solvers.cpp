#include "cuda/libraries/solvers.hpp"

#include <algorithm>

#include "cuda/kernels/entries.hpp"
#include "cuda/kernels/factorizations.hpp"
#include "cuda/libraries/checks.hpp"
#include "cuda/libraries/loader.hpp"

namespace lacli::cuda {
namespace {

using Long = std::int64_t;

// A test ratio of LAPACK's, which passes under 30, has to stay under this here.
constexpr int ratio_bound = 15;

int count() { return Session::current().count; }

template <class S>
bool is_column_major(Batch<S> a) {
  return a.down == sizeof(S) && a.right >= Stride(a.rows * sizeof(S));
}

template <class S>
Long leading(Batch<S> a) {
  return std::max<Long>(a.right / sizeof(S), 1);
}

template <class S>
Batch<S> column_major_copy(Batch<S> a) {
  const Batch<S> copy = Batch<S>::column_major(a.rows, a.cols);
  Entries<S>::copy(a, copy);
  return copy;
}

// Calls body on A or, if its layout does not suit, on a copy that is then copied back.
template <class S, class Body>
void in_column_major(Batch<S> a, Body body) {
  if (is_column_major(a)) return body(a);
  const Batch<S> copy = column_major_copy(a);
  body(copy);
  Entries<S>::copy(copy, a);
}

template <class R>
Batch<R> zeros() {
  const Batch<R> numbers = Batch<R>::vectors(1);
  LACLI_CHECKED(cudaMemsetAsync, numbers.data, 0, count() * sizeof(R), Session::current().stream());
  return numbers;
}

template <class R>
std::vector<R> fetch(Batch<R> numbers) {
  std::vector<R> values(count());
  Session::current().fetch(values.data(), numbers.data, values.size() * sizeof(R));
  return values;
}

template <class S>
Batch<Real<S>> one_norm(Batch<S> a) {
  const Batch<Real<S>> norm = zeros<Real<S>>();
  Entries<S>::one_norm(a, norm);
  return norm;
}

// C -= op(A) op(B), all column-major.
template <class S>
void subtract_product(Form a_form, Batch<S> a, Form b_form, Batch<S> b, Batch<S> c) {
  alignas(16) const S one = constant<S>(1), minus_one = -one;
  for (int lane = 0; lane < count(); ++lane) {
    call(Library::cublas, std::string("cublas") + type_letter<S> + "gemm_v2_64", a_form, b_form,
         Long(c.rows), Long(c.cols), Long(a_form == as_is ? a.cols : a.rows), &minus_one,
         a[lane].data, leading(a), b[lane].data, leading(b), &one, c[lane].data, leading(c));
  }
}

template <class S>
void test_orthonormal(Batch<S> q, Batch<Real<S>> doubtful) {
  const Batch<S> defect = Batch<S>::column_major(q.cols, q.cols);
  Entries<S>::set_identity(defect);
  subtract_product(adjoint, q, as_is, q, defect);
  Checks<S>::test_error(one_norm(defect), ratio_bound * LimitsOf<S>::eps * q.rows, {}, doubtful);
}

// A breakdown counts as a positive info. Where it is the GPU that has failed, the next call says
// so.
template <class Call>
void allow_breakdown(int* info, Call call) {
  try {
    call();
  } catch (const Breakdown&) {
    const int code = 1;
    Session::current().fetch(info, &code, sizeof code);
  }
}

}  // namespace

template <class S>
void Solvers<S>::lu(Batch<S> matrices, Batch<R> pivots, Batch<R> extreme) {
  const Batch<Long> rows = Batch<Long>::vectors(pivots.cols);
  const Batch<int> info = zeros<int>();
  in_column_major(matrices, [&](Batch<S> a) {
    SolverCall getrf("getrf");
    getrf.reserve(Long(a.rows), Long(a.cols), data_type<S>, a.data, leading(a), data_type<S>);
    for (int lane = 0; lane < count(); ++lane) {
      getrf.with(Long(a.rows), Long(a.cols), data_type<S>, a[lane].data, leading(a),
                 rows[lane].data, data_type<S>)(info[lane].data);
    }
  });
  Checks<S>::read_pivots(rows, matrices.rows, pivots);
  Checks<S>::test_pivots(matrices.diagonal(), extreme);
}

template <class S>
void Solvers<S>::cholesky(Batch<S> matrices, Batch<R> failure) {
  const Batch<int> info = zeros<int>();
  // potrf is much faster on a lower triangle than on an upper one, even with the copies.
  in_column_major(matrices, [&](Batch<S> a) {
    SolverCall potrf("potrf");
    for (int lane = 0; lane < count(); ++lane) {
      potrf(fill_lower, Long(a.rows), data_type<S>, a[lane].data, leading(a),
            data_type<S>)(info[lane].data);
    }
  });
  Checks<S>::read_codes(info, failure);
}

template <class S>
bool Solvers<S>::solve_triangular(Batch<S> t, bool lower, bool unit_diagonal, Batch<S> b) {
  if (b.cols == 0) return true;
  if (!unit_diagonal) {
    const Batch<R> extreme = zeros<R>();
    Checks<S>::test_pivots(t.diagonal(), extreme);
    if (std::ranges::max(fetch(extreme)) != 0) return false;
  }
  // A row-major B stands for Bᵀ in Xᵀ Tᵀ = Bᵀ, and a row-major T for Tᵀ.
  const bool left = is_column_major(b), as_stored = is_column_major(t);
  if (!left) b = b.transposed();
  if (!as_stored) t = t.transposed();
  if (!is_column_major(b) || !is_column_major(t)) return false;
  alignas(16) const S one = constant<S>(1);
  for (int lane = 0; lane < count(); ++lane) {
    call(Library::cublas, std::string("cublas") + type_letter<S> + "trsm_v2_64",
         left ? from_left : from_right, lower == as_stored ? fill_lower : fill_upper,
         left == as_stored ? as_is : transposed, int(unit_diagonal), Long(b.rows), Long(b.cols),
         &one, t[lane].data, leading(t), b[lane].data, leading(b));
  }
  return true;
}

template <class S>
void Solvers<S>::qr(Batch<S> matrices, Batch<S> tau, Batch<R> doubtful) {
  const Batch<int> info = zeros<int>();
  const Batch<R> factors = Batch<R>::vectors(matrices.cols);
  in_column_major(matrices, [&](Batch<S> a) {
    // geqrf squares without scaling. Scaling a column changes only that column of R.
    Checks<S>::normalize_columns(a, factors);
    SolverCall geqrf("geqrf");
    for (int lane = 0; lane < count(); ++lane) {
      geqrf(Long(a.rows), Long(a.cols), data_type<S>, a[lane].data, leading(a), data_type<S>,
            tau[lane].data, data_type<S>)(info[lane].data);
    }
    Checks<S>::restore_columns(a, factors);
    Checks<S>::test_reflectors(a, tau, doubtful);
  });
}

template <class S>
void Solvers<S>::form_q(Batch<S> v, Batch<S> tau, Batch<S> matrices) {
  if (tau.cols == 0) return Entries<S>::set_identity(matrices);
  // orgqr counts its workspace in 32 bits, at a block of 128 numbers for each row.
  if (matrices.rows > 1 << 23)
    return Reflectors<S>::apply_q(v, tau, matrices, Product::on_identity);
  const std::string orgqr =
      std::string("cusolverDn") + type_letter<S> + (is_complex<S> ? "ungqr" : "orgqr");
  const Batch<int> info = zeros<int>();
  const Batch<S> factors = Batch<S>::vectors(tau.cols);
  Entries<S>::copy(tau, factors);
  // orgqr multiplies what it finds in the other columns by zero.
  if (matrices.cols > tau.cols) Entries<S>::set_identity(matrices);
  Entries<S>::copy(v.columns(0, tau.cols), matrices.columns(0, tau.cols));
  in_column_major(matrices, [&](Batch<S> q) {
    int size = 0;
    call(Library::cusolver, orgqr + "_bufferSize", q.rows, q.cols, tau.cols, q.data,
         int(leading(q)), factors.data, &size);
    char* const work = Session::current().allocate(size * sizeof(S));
    for (int lane = 0; lane < count(); ++lane) {
      call(Library::cusolver, orgqr, q.rows, q.cols, tau.cols, q[lane].data, int(leading(q)),
           factors[lane].data, work, size, info[lane].data);
    }
  });
}

template <class S>
void Solvers<S>::tridiagonalize(Batch<S> matrices, Batch<R> d, Batch<R> e, Batch<S> tau,
                                Batch<R> doubtful) {
  const std::string sytrd =
      std::string("cusolverDn") + type_letter<S> + (is_complex<S> ? "hetrd" : "sytrd");
  const Batch<int> info = zeros<int>();
  in_column_major(matrices, [&](Batch<S> a) {
    int size = 0;
    call(Library::cusolver, sytrd + "_bufferSize", fill_lower, a.rows, a.data, int(leading(a)),
         d.data, e.data, tau.data, &size);
    char* const work = Session::current().allocate(size * sizeof(S));
    for (int lane = 0; lane < count(); ++lane) {
      call(Library::cusolver, sytrd, fill_lower, a.rows, a[lane].data, int(leading(a)),
           d[lane].data, e[lane].data, tau[lane].data, work, size, info[lane].data);
    }
    Checks<S>::test_reflectors(a.from(1, 0), tau, doubtful);
  });
}

template <class S>
void Solvers<S>::eigh(Batch<S> matrices, bool descending, Batch<R> w, Batch<S> v,
                      Batch<R> doubtful) {
  const Batch<int> info = zeros<int>();
  const Batch<R> values = Batch<R>::vectors(w.cols);
  in_column_major(matrices, [&](Batch<S> a) {
    SolverCall syevd("syevd");
    for (int lane = 0; lane < count(); ++lane) {
      syevd(int(bool(v)), fill_lower, Long(a.rows), data_type<S>, a[lane].data, leading(a),
            data_type<R>, values[lane].data, data_type<S>)(info[lane].data);
    }
    Checks<S>::read_codes(info, doubtful);
    if (v) test_orthonormal(a, doubtful);
  });
  // syevd can leave close eigenvalues out of order.
  const Batch<R> places = Rotations<R>::sort(values, false, descending, w);
  if (v) Entries<S>::scatter_columns(matrices, places, v);
}

template <class S>
void Solvers<S>::svd(Batch<S> a, Batch<S> u, Batch<R> s, Batch<S> vh, bool rank,
                     Batch<R> doubtful) {
  const int m = a.rows, n = a.cols, width = greatest(u.cols, n);
  const Batch<S> work = column_major_copy(a), left = Batch<S>::column_major(m, width),
                 right = Batch<S>::column_major(n, n), scaled = Batch<S>::column_major(m, n);
  const Batch<R> values = Batch<R>::vectors(n);
  const Batch<int> info = zeros<int>();
  const auto call_on = [&](SolverCall& routine, auto first, auto second, int lane) {
    return routine(first, second, Long(m), Long(n), data_type<S>, work[lane].data, leading(work),
                   data_type<R>, values[lane].data, data_type<S>, left[lane].data, leading(left),
                   data_type<S>, right[lane].data, leading(right), data_type<S>);
  };
  const auto test = [&] {
    Checks<S>::read_codes(info, doubtful);
    Checks<S>::scale_columns(left.columns(0, n), values, scaled);
    Entries<S>::copy(a, work);
    const Batch<R> norm = one_norm(work);
    subtract_product(as_is, scaled, adjoint, right, work);
    Checks<S>::test_error(one_norm(work), ratio_bound * LimitsOf<S>::eps * m, norm, doubtful);
    test_orthonormal(left, doubtful);
    test_orthonormal(right, doubtful);
  };

  // gesvdp is several times faster, but it perturbs a singular matrix, which hides its rank.
  SolverCall polar("gesvdp"), plain("gesvd");
  std::vector<R> failed(count(), 1);
  if (!rank) {
    double perturbation;
    for (int lane = 0; lane < count(); ++lane) {
      allow_breakdown(info[lane].data, [&] {
        call_on(polar, 1, int(width == n), lane)(info[lane].data, &perturbation);
      });
    }
    test();
    failed = fetch(doubtful);
  }
  if (std::ranges::max(failed) != 0) {
    Entries<S>::copy(a, work);
    // gesvd writes Vᴴ where gesvdp writes V, so the others turn into that and all turn back.
    const auto take_adjoint = [&] {
      Entries<S>::copy(column_major_copy(right).transposed(), right, true);
    };
    take_adjoint();
    for (int lane = 0; lane < count(); ++lane) {
      if (failed[lane] == 0) continue;
      call_on(plain, static_cast<signed char>(width == n ? 'S' : 'A'),
              static_cast<signed char>('S'), lane)(info[lane].data);
    }
    take_adjoint();
    test();
  }
  Entries<R>::copy(values, s);
  if (u) Entries<S>::copy(left, u);
  if (vh) Entries<S>::copy(right.transposed(), vh, true);
}

template <class S>
void Solvers<S>::eig(Batch<S> a, Batch<C> w, Batch<C> right, Batch<R> doubtful) {
  const int n = a.rows;
  const Batch<S> work = column_major_copy(a), vectors = Batch<S>::column_major(n, n);
  const Batch<int> info = zeros<int>();
  SolverCall geev("geev");
  for (int lane = 0; lane < count(); ++lane) {
    allow_breakdown(info[lane].data, [&] {
      geev(0, int(bool(right)), Long(n), data_type<S>, work[lane].data, leading(work), data_type<C>,
           w[lane].data, data_type<S>, nullptr, Long(1), data_type<S>, vectors[lane].data,
           leading(vectors), data_type<S>)(info[lane].data);
    });
  }
  Checks<S>::read_codes(info, doubtful);
  if (!right) return;
  if constexpr (is_complex<S>) {
    Entries<C>::copy(vectors, right);
  } else {
    Eigenvectors<S>::unpack_pairs(vectors, w, right);
  }
  const Batch<R> worst = zeros<R>();
  Eigenvectors<S>::residual(a, right, w, worst);
  Checks<S>::test_error(worst, ratio_bound * LimitsOf<S>::eps * n, one_norm(a), doubtful);
}

LACLI_FOR_EACH_DTYPE(Solvers)

}  // namespace lacli::cuda
