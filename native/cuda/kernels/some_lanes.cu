// Work that only a few matrices of a batch need runs on a batch of their own.
#include "cuda/kernels/factorizations.hpp"
#include "cuda/kernels/grid.cuh"

namespace lacli::cuda {
namespace {

// Lists the lanes whose number is not zero, in any order, and returns how many there are.
template <class R>
int list_lanes(Batch<R> lanes, int* list) {
  Session& session = Session::current();
  int* const count = reinterpret_cast<int*>(session.allocate(sizeof(int)));
  LACLI_CHECKED(cudaMemsetAsync, count, 0, sizeof *count, session.stream());
  each_index("list_lanes", 1, [=] __device__(int lane, int) {
    if (lanes.number(lane) != 0) list[atomicAdd(count, 1)] = lane;
  });
  int found;
  session.fetch(&found, count, sizeof found);
  return found;
}

// These two run in the session of the few.
template <class S>
Batch<S> gather(Batch<S> all, const int* list) {
  if (!all) return {};
  const Batch<S> few = Batch<S>::row_major(all.rows, all.cols);
  assign("gather", few, [=] __device__(int lane, int i, int j) { return all(list[lane], i, j); });
  return few;
}

template <class S>
void scatter(Batch<S> few, const int* list, Batch<S> all) {
  if (!all) return;
  scan("scatter", few, Peaks<Real<S>, 1>{}, ReadEntry<S>{few},
       [=] __device__(int lane, int i, int j, S x, Real<S>*) { all(list[lane], i, j) = x; });
}

}  // namespace

template <class S>
void SomeLanes<S>::svd(Batch<R> lanes, Batch<S> a, Batch<S> u, Batch<R> s, Batch<S> vh,
                       Batch<R> stuck) {
  Session& whole = Session::current();
  int* const list = reinterpret_cast<int*>(whole.allocate(whole.count * sizeof(int)));
  const int count = list_lanes(lanes, list);
  const Session session(whole.device, whole.stream(), count, false);
  const Batch<S> own_u = gather(u, list), own_vh = gather(vh, list);
  const Batch<R> own_s = gather(s, list), own_stuck = gather(stuck, list);
  Rotations<S>::svd(gather(a, list), a.cols, own_u, own_s, own_vh, own_stuck);
  scatter(own_u, list, u), scatter(own_s, list, s), scatter(own_vh, list, vh);
  scatter(own_stuck, list, stuck);
}

LACLI_FOR_EACH_DTYPE(SomeLanes)

}  // namespace lacli::cuda
