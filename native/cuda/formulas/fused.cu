#include <cstring>
#include <tuple>
#include <utility>

#include "cuda/formulas/findings.cuh"
#include "cuda/kernels/grid.cuh"
#include "formulas/entrywise.hpp"

namespace lacli::cuda {
namespace {

using formulas::Named;
using formulas::Takes;

constexpr int threads = 256;

// The terms that one entry of a fold or a product takes from an operand.
template <class S>
struct Terms {
  const Real<S>* first;
  int count, stride;

  LACLI_INLINE S operator[](int k) const {
    return *reinterpret_cast<const S*>(first + std::int64_t(k) * stride);
  }
};

template <class S, class Term, class Join>
LACLI_INLINE auto fold(Terms<S> x, Term term, Join join) {
  auto result = term(x[0]);
  for (int k = 1; k < x.count; ++k) result = join(result, term(x[k]));
  return result;
}

template <class S, class Join>
LACLI_INLINE S fold(Terms<S> x, Join join) {
  return fold(x, [](S entry) { return entry; }, join);
}

template <class S, class R = Real<S>>
LACLI_INLINE R norm(Terms<S> x) {
  const auto plus = [](R a, R b) { return a + b; };
  const R squares = fold(x, [](S entry) { return abs2(entry); }, plus);
  if (!(squares < LimitsOf<S>::small_square || squares > LimitsOf<S>::large_square)) {
    return root(squares);
  }
  const R largest =
      fold(x, [](S entry) { return binade(entry); }, [](R a, R b) { return larger(a, b); });
  const R factor = unit_scale(largest);
  return root(fold(x, [&](S entry) { return abs2(entry * factor); }, plus)) / factor;
}

template <class S>
struct Folds {};
template <class A, class B>
struct Multiplies {};

// Calls offer(all...) with all that an instruction can compute, each as a `Named`.
template <class R, class Offer>
LACLI_INLINE void offer_functions(Offer offer) {
  using C = Complex<R>;
  const auto sum = [](auto x) { return fold(x, [](auto a, auto b) { return a + b; }); };
  const auto prod = [](auto x) { return fold(x, [](auto a, auto b) { return a * b; }); };
  const auto max = [](Terms<R> x) {
    return fold(x, [](R a, R b) { return formulas::maximum(a, b); });
  };
  const auto min = [](Terms<R> x) {
    return fold(x, [](R a, R b) { return formulas::minimum(a, b); });
  };
  const auto length = [](auto x) { return norm(x); };
  const auto dot = []<class A, class B>(Terms<A> a, Terms<B> b) {
    B total = constant<B>(0);
#pragma unroll 2
    for (int k = 0; k < a.count; ++k) total = mul_add(a[k], b[k], total);
    return total;
  };
  formulas::offer_entrywise<R>([&](auto... maps) {
    offer(Named("product rr", Multiplies<R, R>{}, dot),
          Named("product rc", Multiplies<R, C>{}, dot),
          Named("product cc", Multiplies<C, C>{}, dot), Named("sum r", Folds<R>{}, sum),
          Named("sum c", Folds<C>{}, sum), Named("prod r", Folds<R>{}, prod),
          Named("prod c", Folds<C>{}, prod), Named("norm r", Folds<R>{}, length),
          Named("norm c", Folds<C>{}, length), Named("max r", Folds<R>{}, max),
          Named("min r", Folds<R>{}, min), maps...);
  });
}

// A thread keeps to one item of the tile, and neighbouring threads have neighbouring items. Only
// loads and stores follow the order of the arrays instead.
template <class R>
struct Tile {
  const FusedRun& run;
  const Input* arrays;
  R* shared;
  int first_item, items;
  unsigned first_entry;

  __device__ unsigned last_entry(const Instruction& step) const {
    return min(step.entries, first_entry + run.piece);
  }

  __device__ void load(const Instruction& step) const {
    const Input source = arrays[step.views[1].array];
    const AxisLength reals = step.extents[0];
    R* const start = shared + step.views[0].offset;
    const auto copy = [&](auto entry) {
#pragma unroll 2
      for (unsigned k = threadIdx.x; k < items * reals.size; k += threads) {
        const unsigned item = reals.quotient(k);
        start_copy(start[item * (run.pitch - reals.size) + k], *entry(item, k));
      }
    };
    const auto numbers = [&](int item) {
      return reinterpret_cast<const R*>(source.item(first_item + item));
    };
    if (source.index || source.shared) {
      copy([&](unsigned item, unsigned k) { return numbers(item) + (k - item * reals.size); });
    } else {
      copy([first = numbers(0)](unsigned, unsigned k) { return first + k; });
    }
    if (step.waits) finish_copies();
  }

  __device__ void store(const Instruction& step, Findings findings) const {
    const AxisLength reals = step.extents[0];
    const unsigned parts = step.views[1].skipped;
    const unsigned count = items * (last_entry(step) - first_entry) * parts;
    const std::int64_t first = (std::int64_t(first_item) * step.entries + first_entry) * parts;
    const int array = step.views[0].array, order = step.order, type = step.type;
    char* const target = array < 0 ? nullptr : const_cast<char*>(arrays[array].data);
    const R* const start = shared + step.views[1].offset;
#pragma unroll 2
    for (unsigned k = threadIdx.x; k < count; k += threads) {
      const unsigned item = reals.quotient(k);
      const R x = start[item * (run.pitch - reals.size) + k];
      if (order >= 0 && binade(x) > Limits<R>::max) {
        note_failure(findings, first_item + item, order, info::not_finite);
      }
      if (!target) continue;
      if (type == Instruction::real) {
        // Adding zero turns -0 into 0, as the lanes do.
        reinterpret_cast<R*>(target)[first + k] = order >= 0 ? x + R(0) : x;
      } else if (type == Instruction::integer) {
        reinterpret_cast<std::int32_t*>(target)[first + k] = std::int32_t(x);
      } else {
        reinterpret_cast<bool*>(target)[first + k] = x != 0;
      }
    }
  }

  // Calls body(bases, offsets) for the entries of this thread.
  template <int Views, class Body>
  __device__ __forceinline__ void each_entry(const Instruction& step, Body body) const {
    const int item = threadIdx.x & ((1 << run.shift) - 1);
    if (item >= items) return;
    R* bases[Views];
    unsigned starts[Views], inner[Views], outer[Views];
    LACLI_UNROLL
    for (int v = 0; v < Views; ++v) {
      const Operand& view = step.views[v];
      bases[v] =
          view.array == Operand::in_tile
              ? shared + item * run.pitch
              : reinterpret_cast<R*>(const_cast<char*>(arrays[view.array].item(first_item + item)));
      starts[v] = view.offset - first_entry * view.skipped;
      inner[v] = view.strides[0], outer[v] = view.strides[1];
    }
    const AxisLength row = step.extents[0];
    const int axes = step.axes;
    const unsigned last = last_entry(step);
#pragma unroll 1
    for (unsigned e = first_entry + (threadIdx.x >> run.shift); e < last;
         e += threads >> run.shift) {
      unsigned i = row.quotient(e), at[Views];
      const unsigned j = e - i * row.size;
      LACLI_UNROLL
      for (int v = 0; v < Views; ++v) at[v] = starts[v] + j * inner[v] + i * outer[v];
      // Where an axis comes round, the next one advances in its place.
#pragma unroll 1
      for (int axis = 2; axis < axes; ++axis) {
        const AxisLength below = step.extents[axis - 1];
        i = below.quotient(i);
        LACLI_UNROLL
        for (int v = 0; v < Views; ++v) {
          at[v] += i * (step.views[v].strides[axis] - below.size * step.views[v].strides[axis - 1]);
        }
      }
      body(bases, at);
    }
  }

  template <class S>
  __device__ __forceinline__ static void put(R* place, S x) {
    *reinterpret_cast<S*>(place) = x;
  }

  template <class... In, class Function, std::size_t... View>
  __device__ __forceinline__ void map(const Instruction& step, Function function,
                                      std::index_sequence<View...>) const {
    each_entry<1 + sizeof...(In)>(step, [&](R** bases, const unsigned* at) {
      put(bases[0] + at[0],
          function(*reinterpret_cast<const In*>(bases[View + 1] + at[View + 1])...));
    });
  }

  template <class... In, class Function>
  __device__ __forceinline__ void compute(const Instruction& step, Takes<In...>,
                                          Function function) const {
    map<In...>(step, function, std::index_sequence_for<In...>{});
  }

  // The offset of the third view is no address, but the number of the first term.
  template <class S, class Function>
  __device__ __forceinline__ void compute(const Instruction& step, Folds<S>,
                                          Function function) const {
    const int terms = step.terms, spread = step.spread, stride = step.views[1].term_stride;
    each_entry<3>(step, [&](R** bases, const unsigned* at) {
      const int count = spread == 1 ? terms : (terms - at[2] - 1) / spread + 1;
      put(bases[0] + at[0], function(Terms<S>{bases[1] + at[1], count, stride}));
    });
  }

  template <class A, class B, class Function>
  __device__ __forceinline__ void compute(const Instruction& step, Multiplies<A, B>,
                                          Function function) const {
    const int terms = step.terms, right = step.views[1].term_stride,
              down = step.views[2].term_stride;
    each_entry<3>(step, [&](R** bases, const unsigned* at) {
      put(bases[0] + at[0], function(Terms<A>{bases[1] + at[1], terms, right},
                                     Terms<B>{bases[2] + at[2], terms, down}));
    });
  }
};

template <class R, class Kind, class Function>
__device__ __forceinline__ void compute(const Tile<R>& tile, const Instruction& step,
                                        const Named<Kind, Function>*) {
  tile.compute(step, Kind{}, Function{});
}

// Finds the function by halving. Asking each in turn would walk through all of the kernel's code,
// which is far larger than the instruction cache.
template <class All, int Begin, int End, class R>
__device__ __forceinline__ void dispatch(const Tile<R>& tile, const Instruction& step, int wanted) {
  if constexpr (constexpr int middle = (Begin + End) / 2; middle == Begin) {
    compute(tile, step, static_cast<std::tuple_element_t<Begin, All>*>(nullptr));
  } else if (wanted < middle) {
    dispatch<All, Begin, middle>(tile, step, wanted);
  } else {
    dispatch<All, middle, End>(tile, step, wanted);
  }
}

template <class R>
struct FusedKernel {
  FusedRun run;
  const Instruction* instructions;
  const Input* arrays;
  Findings findings;
  int count;

  __device__ void operator()(char* shared) const {
    __builtin_assume(__isGlobal(instructions)), __builtin_assume(__isGlobal(arrays));
    const int first_item = blockIdx.x / run.pieces << run.shift;
    const Tile<R> tile{run,
                       arrays,
                       reinterpret_cast<R*>(shared),
                       first_item,
                       least(1 << run.shift, count - first_item),
                       blockIdx.x % run.pieces * run.piece};
    for (int k = 0; k < run.count; ++k) {
      const Instruction& step = instructions[run.first + k];
      if (step.kind == Instruction::load) {
        tile.load(step);
        if (!step.waits) continue;
      } else if (step.kind == Instruction::store) {
        tile.store(step, findings);
      } else {
        offer_functions<R>([&]<class... All>(All...) {
          dispatch<std::tuple<All...>, 0, sizeof...(All)>(tile, step, step.function);
        });
      }
      __syncthreads();
    }
  }
};

struct CollectNames {
  const char** next;

  template <class... All>
  LACLI_INLINE void operator()(All... all) {
    ((*next++ = all.name), ...);
  }
};

}  // namespace

int find_function(const char* name) {
  const char* names[128] = {};
  offer_functions<double>(CollectNames{names});
  for (int place = 0; names[place]; ++place) {
    if (std::strcmp(names[place], name) == 0) return place;
  }
  return -1;
}

template <class R>
void run_fused(const FusedRun& run, const Instruction* instructions, const Input* arrays,
               Findings findings) {
  const int count = Session::current().count;
  launch("formula", divide_up(std::int64_t(count), 1 << run.shift) * run.pieces, threads,
         sizeof(R) * run.pitch << run.shift,
         FusedKernel<R>{run, instructions, arrays, findings, count});
}

template void run_fused<float>(const FusedRun&, const Instruction*, const Input*, Findings);
template void run_fused<double>(const FusedRun&, const Instruction*, const Input*, Findings);

}  // namespace lacli::cuda
