#include "algorithms/block_turns.hpp"
#include "algorithms/squaring.hpp"
#include "cuda/kernels/drops.cuh"
#include "cuda/kernels/functions.hpp"
#include "cuda/kernels/team.cuh"
#include "frame/spectrum.hpp"

namespace lacli::cuda {

template <class S>
void Functions<S>::combine(const Combination<S>& combination) {
  constexpr int terms = Combination<S>::most_terms, sums = Combination<S>::most_sums;
  Combination<S> c = combination;
  if (c.to[0].rows > 1 && !c.to[0][0].runs_along_rows()) {
    for (Batch<S>& a : c.from) a = a.transposed();
    for (Batch<S>& a : c.to) a = a.transposed();
  }
  each_drop("combine", c.to[0], [=] __device__(Drop drop) {
    Drop::Entries<S> x[terms] = {};
    LACLI_FOR (term, 0, terms) {
      if (term < c.terms) x[term] = drop.read(c.from[term]);
    }
    // Not while reading, where each term would wait for the one before it.
    LACLI_FOR (term, 0, terms) {
      if (!c.factors[term]) continue;
      const R factor = c.factors[term].number(drop.lane);
      LACLI_FOR (i, 0, Drop::depth) x[term][i] = x[term][i] * factor;
    }
    LACLI_FOR (k, 0, sums) {
      if (k >= c.sums) break;
      Drop::Entries<S> sum{};
      LACLI_FOR (back, 0, terms) {
        const int term = terms - 1 - back;
        LACLI_FOR (i, 0, Drop::depth) sum[i] = mul_add(c.weights[k][term], x[term][i], sum[i]);
      }
      drop.write(sum, c.to[k]);
    }
  });
}

template <class S>
void Functions<S>::weigh_conjugate(Batch<S> from, Batch<R> weights, Batch<S> to) {
  assign("weigh_conjugate", to, [=] __device__(int lane, int i, int j) {
    return conj(from(lane, i, j)) * weights(lane, 0, j);
  });
}

template <class S>
void Functions<S>::square_diagonal(Batch<S> square, Batch<S> d, Batch<S> offsets, Numbers lanes,
                                   Numbers mixed) {
  each_index("square_diagonal", d.cols, [=] __device__(int lane, int i) {
    if (lanes.number(lane) == 0) return;
    if (square_diagonal_entry(d(lane, 0, i), offsets(lane, 0, i), square(lane, i, i), true)) {
      mixed.number(lane) = 1;
    }
  });
}

template <class S>
void Functions<S>::iterated_size(Batch<Complex<R>> t, Batch<S> z, Batch<R> touched, Numbers size) {
  each_index("iterated_size", 1, [=] __device__(int lane, int) {
    size.number(lane) = lacli::iterated_size(t[lane], z[lane], touched.vector(lane));
  });
}

LACLI_FOR_EACH_DTYPE(Functions)

template <class R>
void Triangles<R>::evaluate_at(ScalarFunction f, Batch<R> w, Numbers factor, Batch<R> values,
                               Numbers verdict) {
  each_index("evaluate_at", w.cols, [=] __device__(int lane, int i) {
    const R peak = larger(magnitude(w(lane, 0, 0)), magnitude(w(lane, 0, w.cols - 1)));
    R own;
    const C value = f.of(w(lane, 0, i), factor.number(lane), peak, w.cols, own);
    values(lane, 0, i) = value.re, values(lane, 1, i) = value.im;
    if (own > 0) raise_to(verdict.number(lane), own);
  });
}

template <class R>
void Triangles<R>::copy_real_parts(Batch<C> from, Batch<R> to) {
  assign("copy_real_parts", to,
         [=] __device__(int lane, int i, int j) { return from(lane, i, j).re; });
}

template <class R>
void Triangles<R>::find_turns(Batch<R> t, Batch<R> turns) {
  each_index("find_turns", t.rows - 1, [=] __device__(int lane, int k) {
    lacli::find_turns(t[lane].block(k, k, 2, 2), turns[lane].from(0, k));
  });
}

template <class R>
void Triangles<R>::turn_rows(Batch<C> x, Batch<R> turns, bool adjoint) {
  each_index("turn_rows", x.cols, [=] __device__(int lane, int j) {
    lacli::turn_rows(x[lane].columns(j, 1), turns[lane], adjoint, Extent::all);
  });
}

template <class R>
void Triangles<R>::set_turned_blocks(Batch<R> t, Batch<C> turned) {
  each_index("set_turned_blocks", t.rows - 1, [=] __device__(int lane, int k) {
    lacli::set_turned_blocks(t[lane].block(k, k, 2, 2), turned[lane].from(k, k));
  });
}

// A team shares out each diagonal of X.
template <class R>
void Triangles<R>::substitute(Equation kind, Batch<C> a, Batch<C> b, Batch<C> x, Batch<C> p,
                              Numbers one) {
  const int m = x.rows, n = x.cols;
  const auto kernel = [=] __device__(char* memory) {
    const Team team(memory);
    const int lane = blockIdx.x;
    const TriangularEquation<R> equation{kind, a[lane], b[lane], x[lane], p[lane]};
    for (int offset = kind == Equation::root ? 1 : 1 - m; offset < n; ++offset) {
      for (int i = greatest(-offset, 0) + team.rank; i < least(m, n - offset); i += team.size) {
        equation.solve_entry(i, i + offset, one.number(lane));
      }
      team.sync();
    }
  };
  launch<2 * warp_size>("substitute", Session::current().count,
                        least(m, n) > warp_size ? 2 * warp_size : warp_size, 0, kernel);
}

template <class R>
void Triangles<R>::take_roots(Batch<C> x) {
  each_index("take_roots", x.cols,
             [=] __device__(int lane, int i) { x(lane, 0, i) = principal_root(x(lane, 0, i)); });
}

template <class R>
void Triangles<R>::eigenvalues_clash(Equation kind, Batch<C> a, Batch<C> b, Numbers one,
                                     Numbers noise, Numbers found) {
  each_index("eigenvalues_clash", a.cols, [=] __device__(int lane, int i) {
    if (lacli::eigenvalues_clash(kind, a.vector(lane).slice(i, 1), b.vector(lane), one.number(lane),
                                 noise.number(lane))) {
      found.number(lane) = 1;
    }
  });
}

template <class R>
void Triangles<R>::settle_on_cut(Batch<C> w, Numbers noise, Numbers width, bool real_matrix,
                                 Numbers verdict) {
  each_index("settle_on_cut", 1, [=] __device__(int lane, int) {
    verdict.number(lane) =
        lacli::settle_on_cut(w.vector(lane), noise.number(lane), width.number(lane), real_matrix);
  });
}

template <class R>
void Triangles<R>::is_unsteady_root(Batch<C> u, Numbers noise, Numbers found) {
  each_index("is_unsteady_root", u.cols, [=] __device__(int lane, int j) {
    if (is_unsteady_column(u[lane], j, noise.number(lane))) found.number(lane) = 1;
  });
}

template <class R>
void Triangles<R>::count_up_to(Batch<C> w, Numbers size, Numbers count) {
  each_index("count_up_to", 1, [=] __device__(int lane, int) {
    count.number(lane) = lacli::count_up_to(w.vector(lane), size.number(lane));
  });
}

template <class R>
void Triangles<R>::extreme_modulus(Batch<C> w, bool least, Numbers extreme) {
  each_index("extreme_modulus", 1, [=] __device__(int lane, int) {
    extreme.number(lane) = lacli::extreme_modulus(w.vector(lane), least);
  });
}

template <class R>
void Triangles<R>::uncouple_faint(Batch<C> t, Numbers noise, Numbers lanes, Numbers coupled) {
  each_index("uncouple_faint", 1, [=] __device__(int lane, int) {
    if (lanes.number(lane) == 0) return;
    coupled.number(lane) = lacli::uncouple_faint(t[lane], noise.number(lane), true);
  });
}

template <class R>
void Triangles<R>::set_log_sizes(Batch<C> w, Numbers exponent, Batch<C> x) {
  each_index("set_log_sizes", w.cols, [=] __device__(int lane, int i) {
    lacli::set_log_sizes(w.vector(lane).slice(i, 1), exponent.number(lane), x.vector(lane).from(i));
  });
}

template <class R>
void Triangles<R>::accept_root(Batch<C> t, Batch<C> root, Batch<C> offsets, Numbers lanes,
                               Numbers distance) {
  each_index("accept_root", t.cols, [=] __device__(int lane, int j) {
    if (lanes.number(lane) == 0) return;
    const R own = accept_root_column(t[lane].col(j).slice(0, j + 1), root[lane].col(j),
                                     offsets(lane, 0, j), true);
    raise_to(distance.number(lane), own == own ? own : R(INFINITY));
  });
}

template struct Triangles<float>;
template struct Triangles<double>;

}  // namespace lacli::cuda
