#include "cuda/kernels/team.cuh"
#include "cuda/libraries/checks.hpp"

namespace lacli::cuda {

template <class S>
void Checks<S>::read_pivots(Batch<std::int64_t> counted_from_one, int rows, Batch<R> pivots) {
  each_index("read_pivots", pivots.cols, [=] __device__(int lane, int k) {
    // NaN can leave any number.
    const std::int64_t row = counted_from_one(lane, 0, k) - 1;
    pivots(lane, 0, k) = R(row < k || row >= rows ? k : row);
  });
}

template <class S>
void Checks<S>::read_codes(Batch<int> info, Batch<R> codes) {
  each_index("read_codes", 1,
             [=] __device__(int lane, int) { codes.number(lane) = R(abs(info.number(lane))); });
}

// A warp for body(lane, j, share), for every column of A.
template <class Body>
struct EachColumn {
  Body body;
  int cols;

  __device__ void operator()(char*) const {
    body(blockIdx.x / cols, blockIdx.x % cols, Share{int(threadIdx.x), warp_size});
  }
};

template <class Body>
void each_column(const char* name, int cols, Body body) {
  launch(name, std::int64_t(Session::current().count) * cols, warp_size, 0,
         EachColumn<Body>{body, cols});
}

template <class S>
void Checks<S>::normalize_columns(Batch<S> a, Batch<R> factors) {
  each_column("normalize_columns", a.cols, [=] __device__(int lane, int j, Share share) {
    const Vector<S> x = a[lane].col(j);
    R largest = 0;
    share.each(
        0, x.size, [&](int i) { return binade(x[i]); },
        [&](int, R size) { largest = larger(largest, size); });
    const R factor = unit_scale(warp_max(largest));
    share.assign(x, [&](int i) { return x[i] * factor; });
    if (share.rank == 0) factors(lane, 0, j) = factor;
  });
}

template <class S>
void Checks<S>::restore_columns(Batch<S> r, Batch<R> factors) {
  assign("restore_columns", r, [=] __device__(int lane, int i, int j) {
    return r(lane, i, j) * (i <= j ? 1 / factors(lane, 0, j) : 1);
  });
}

template <class S>
void Checks<S>::scale_columns(Batch<S> a, Batch<R> factors, Batch<S> scaled) {
  assign("scale_columns", scaled,
         [=] __device__(int lane, int i, int j) { return a(lane, i, j) * factors(lane, 0, j); });
}

template <class S>
void Checks<S>::test_pivots(Batch<S> diagonal, Batch<R> doubtful) {
  each_index("test_pivots", diagonal.cols, [=] __device__(int lane, int k) {
    const S pivot = diagonal(lane, 0, k);
    const R size = binade(pivot), least_size = 4 * LimitsOf<S>::min;
    const bool extreme =
        is_complex<S> ? Divisor<S>::is_extreme(pivot) : size < least_size || size > 1 / least_size;
    if (extreme && !is_zero(pivot)) doubtful.number(lane) = 1;
  });
}

template <class S>
void Checks<S>::test_reflectors(Batch<S> v, Batch<S> tau, Batch<R> doubtful) {
  each_column("test_reflectors", tau.cols, [=] __device__(int lane, int k, Share share) {
    const Vector<S> tail = v[lane].col(k).from(k + 1);
    const R square =
        1 + share.sum<R>(tail.size, [&](int i, R sum) { return add_abs2(tail[i], sum); });
    const S t = tau(lane, 0, k);
    const R defect = magnitude(abs2(t) * square - 2 * real(t));
    if (!(defect <= (16 + 2 * v.rows) * LimitsOf<S>::eps)) doubtful.number(lane) = 1;
  });
}

template <class S>
void Checks<S>::test_error(Batch<R> error, R bound, Batch<R> norm, Batch<R> doubtful) {
  each_index("test_error", 1, [=] __device__(int lane, int) {
    if (!(error.number(lane) <= bound * (norm ? norm.number(lane) : 1))) doubtful.number(lane) = 1;
  });
}

LACLI_FOR_EACH_DTYPE(Checks)

}  // namespace lacli::cuda
