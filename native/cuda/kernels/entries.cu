#include "cuda/kernels/entries.hpp"
#include "cuda/kernels/team.cuh"
#include "frame/signs.hpp"

namespace lacli::cuda {

template <class S>
Batch<S> batch_of(const Output& output, int rows, int cols) {
  const Stride size = sizeof(S);
  return {reinterpret_cast<S*>(output.data), rows, cols, cols * size, size, output.item_bytes};
}

template <class S>
void Entries<S>::load(const Input& input, Batch<S> a, Numbers largest_binade) {
  scan(
      "load", a, Peaks<R, 1>{largest_binade},
      [=] __device__(int lane, int i, int j) {
        return reinterpret_cast<const S*>(input.item(lane))[Stride(i) * a.cols + j];
      },
      [=] __device__(int lane, int i, int j, S x, R* seen) {
        a(lane, i, j) = x;
        seen[0] = larger(seen[0], binade(x));
      });
}

template <class S>
void Entries<S>::store(Batch<S> a, const Output& output, Numbers poison) {
  const Batch<S> target = batch_of<S>(output, a.rows, a.cols);
  scan("store", target, Peaks<R, 1>{poison}, ReadEntry<S>{a},
       [=] __device__(int lane, int i, int j, S x, R* seen) {
         // Adding zero turns -0 into 0, as on the CPU.
         if (target.data != a.data) target(lane, i, j) = x + constant<S>(0);
         if (binade(x) > LimitsOf<S>::max) seen[0] = binade(x);
       });
}

template <class S>
void Entries<S>::copy(Batch<S> from, Batch<S> to, bool conjugated) {
  assign("copy", to, [=] __device__(int lane, int i, int j) {
    const S x = from(lane, i, j);
    return conjugated ? conj(x) : x;
  });
}

template <class S>
void Entries<S>::promote(Batch<S> from, Batch<C> to) {
  assign("promote", to, [=] __device__(int lane, int i, int j) { return C(from(lane, i, j)); });
}

template <class S>
void Entries<S>::fill_lower(Batch<S> a, int first_subdiagonal, R value) {
  scan(
      "fill_lower", a, Peaks<R, 1>{},
      [=] __device__(int, int i, int j) { return i - j >= first_subdiagonal; },
      [=] __device__(int lane, int i, int j, bool inside, R*) {
        if (inside) a(lane, i, j) = S(value);
      });
}

template <class S>
void Entries<S>::set_identity(Batch<S> a) {
  assign("set_identity", a, [] __device__(int, int i, int j) { return constant<S>(i == j); });
}

template <class S>
void Entries<S>::scale(Batch<S> a, Numbers factor, Numbers imaginary) {
  assign("scale", a, [=] __device__(int lane, int i, int j) {
    const S x = a(lane, i, j);
    const R real_part = factor.number(lane),
            imaginary_part = imaginary ? imaginary.number(lane) : 0;
    if constexpr (is_complex<S>) {
      if (imaginary_part != 0) return x * S(real_part, imaginary_part);
    }
    return x * real_part;
  });
}

template <class S>
void Entries<S>::largest_binade(Batch<S> a, Numbers largest) {
  scan("largest_binade", a, Peaks<R, 1>{largest}, ReadEntry<S>{a},
       [] __device__(int, int, int, S x, R* seen) { seen[0] = larger(seen[0], binade(x)); });
}

template <class S>
void Entries<S>::one_norm(Batch<S> a, Numbers norm) {
  each_index("one_norm", a.cols, [=] __device__(int lane, int j) {
    R sum = 0;
#pragma unroll 8
    for (int i = 0; i < a.rows; ++i) sum += abs1(a(lane, i, j));
    raise_to(norm.number(lane), sum == sum ? sum : R(INFINITY));
  });
}

template <class S>
void Entries<S>::first_zero(Batch<S> x, Numbers place) {
  // Counted from the end, the first is the largest.
  each_index("first_zero", x.cols, [=] __device__(int lane, int i) {
    if (is_zero(x(lane, 0, i))) raise_to(place.number(lane), R(x.cols - i));
  });
  each_index("first_zero", 1, [=] __device__(int lane, int) {
    R& found = place.number(lane);
    if (found != 0) found = R(x.cols + 1 - int(found));
  });
}

template <class S>
struct Mirrored {
  S lower, upper;
};

template <class S>
void Entries<S>::measure_hermitian(Batch<S> a, Numbers largest, Numbers peak, Numbers mismatch) {
  scan(
      "measure_hermitian", a, Peaks<R, 3>{largest, peak, mismatch},
      [=] __device__(int lane, int i, int j) {
        return j <= i ? Mirrored<S>{a(lane, i, j), a(lane, j, i)} : Mirrored<S>{};
      },
      [=] __device__(int lane, int i, int j, Mirrored<S> pair, R* seen) {
        if (j > i) return;
        const S kept = i == j ? S(real(pair.lower)) : pair.lower;
        const R difference = abs1(pair.lower - conj(pair.upper));
        seen[0] = larger(seen[0], i == j ? diagonal_binade(pair.lower) : binade(pair.lower));
        seen[1] = larger(abs1(kept), seen[1]);
        seen[2] = larger(seen[2], difference == difference ? difference : R(INFINITY));
        a(lane, j, i) = i == j ? kept : constant<S>(0);
      });
}

template <class S>
void Entries<S>::measure_triangular(Batch<S> a, Numbers largest, Numbers mismatch) {
  scan("measure_triangular", a, Peaks<R, 2>{largest, mismatch}, ReadEntry<S>{a},
       [=] __device__(int lane, int i, int j, S x, R* seen) {
         if (j <= i) {
           seen[0] = larger(seen[0], binade(x));
         } else if (!is_zero(x) || signbit(real(x)) || signbit(imag(x))) {
           // A is often the output itself, so a -0 must not stay either.
           if (!is_zero(x)) seen[1] = R(INFINITY);
           a(lane, i, j) = constant<S>(0);
         }
       });
}

// Each row follows the exchanges backwards to where it comes from, so that none waits for another.
template <class S>
void Entries<S>::pivots_to_permutation(Batch<R> pivots, Batch<R> permutation) {
  each_index("pivots_to_permutation", permutation.cols, [=] __device__(int lane, int i) {
    const Vector<R> others = pivots.vector(lane);
    int row = i;
#pragma unroll 8
    for (int k = least(i, others.size - 1); k >= 0; --k) {
      const int other = int(others[k]);
      row = row == k ? other : row == other ? k : row;
    }
    permutation(lane, 0, i) = R(row);
  });
}

template <class S>
void Entries<S>::apply_pivots(Batch<S> a, Batch<R> pivots) {
  const Batch<R> origins = Batch<R>::vectors(a.rows);
  pivots_to_permutation(pivots, origins);
  const Batch<S> original = Batch<S>::row_major(a.rows, a.cols);
  copy(a, original);
  assign("apply_pivots", a, [=] __device__(int lane, int i, int j) {
    return original(lane, int(origins(lane, 0, i)), j);
  });
}

template <class S>
void Entries<S>::scatter_columns(Batch<S> from, Batch<R> places, Batch<S> to) {
  scan("scatter_columns", from, Peaks<R, 1>{}, ReadEntry<S>{from},
       [=] __device__(int lane, int i, int j, S x, R*) {
         to(lane, i, int(places(lane, 0, j))) = x;
       });
}

template <class S>
void Entries<S>::fix_signs(Batch<S> vectors, Batch<S> follower) {
  const Batch<S> factors = Batch<S>::vectors(vectors.cols);
  const Batch<int> leaders = Batch<int>::vectors(vectors.cols);
  each_index("fix_signs", vectors.cols, [=] __device__(int lane, int j) {
    const Vector<S> x = vectors[lane].col(j);
    R largest = 0;
#pragma unroll 8
    for (int i = 0; i < x.size; ++i) largest = larger(largest, binade(x[i]));
    const R unit = unit_scale(largest);
    R peak = 0;
#pragma unroll 8
    for (int i = 0; i < x.size; ++i) peak = larger(peak, abs2(x[i] * unit));
    int leader = 0;
#pragma unroll 8
    for (int i = x.size - 1; i >= 0; --i) leader = may_lead(x[i] * unit, peak) ? i : leader;
    S alone = x[leader] * unit;
    factors(lane, 0, j) = fix_sign(Vector<S>{&alone, 1});
    leaders(lane, 0, j) = leader;
  });
  assign("fix_signs", vectors, [=] __device__(int lane, int i, int j) {
    const S turned = vectors(lane, i, j) * factors(lane, 0, j);
    return is_complex<S> && i == leaders(lane, 0, j) ? S(real(turned)) : turned;
  });
  if (!follower) return;
  follower.rows = least(follower.rows, vectors.cols);
  assign("fix_signs", follower, [=] __device__(int lane, int i, int j) {
    return follower(lane, i, j) * conj(factors(lane, 0, i));
  });
}

LACLI_FOR_EACH_DTYPE(Entries)

template <class R>
void Verdicts<R>::store_indices(Batch<R> x, const Output& output) {
  each_index("store_indices", x.cols, [=] __device__(int lane, int i) {
    if (output.integer) {
      reinterpret_cast<std::int32_t*>(output.item(lane))[i] = std::int32_t(x(lane, 0, i));
    } else {
      reinterpret_cast<R*>(output.item(lane))[i] = x(lane, 0, i);
    }
  });
}

template <class R>
void Verdicts<R>::finish(const Job& job, Batch<R> codes, Batch<R> contradicted) {
  Session& session = Session::current();
  Counters* const counters = session.counters();
  std::int32_t* const info = job.info;
  bool* const notes = session.contradicted;
  each_index("finish", 1, [=] __device__(int lane, int) {
    const int code = info[lane] = int(codes.number(lane));
    if (notes) notes[lane] = code != info::retry && contradicted.number(lane) != 0;
    if (code == info::retry) {
      atomicAdd(&counters->retries, 1u);
      return;
    }
    if (contradicted.number(lane) != 0) atomicAdd(&counters->contradictions, 1u);
    if (code == info::doubtful) {
      atomicAdd(&counters->doubts, 1u);
    } else if (code != 0) {
      counters->some_failed = true;
    }
  });
}

template <class R>
void Verdicts<R>::fill_failures(const Job& job, bool valid_when_singular) {
  const std::int32_t* const info = job.info;
  for (const Output& output : job.outputs) {
    if (!output.wanted) continue;
    const std::int64_t words = output.item_bytes / 4;
    const int threads = int(std::clamp<std::int64_t>(words / 1024, 1, 1 << 16));
    const bool integer = output.integer;
    each_index("fill_failure", threads, [=] __device__(int lane, int rank) {
      const int code = info[lane];
      if (code == 0 || code <= info::retry || (code > 0 && valid_when_singular)) return;
      char* const item = output.item(lane);
      for (std::int64_t k = rank; k < words; k += threads) {
        if (integer) reinterpret_cast<int*>(item)[k] = -1;
        if (!integer && k * sizeof(R) < 4 * words) reinterpret_cast<R*>(item)[k] = R(NAN);
      }
    });
  }
}

template struct Verdicts<float>;
template struct Verdicts<double>;

}  // namespace lacli::cuda
