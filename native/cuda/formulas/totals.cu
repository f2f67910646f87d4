#include "cuda/formulas/totals.hpp"
#include "cuda/kernels/grid.cuh"
#include "formulas/digits.hpp"

namespace lacli::cuda {
namespace {

namespace digits = formulas::digits;
using Word = unsigned long long;

constexpr Word sign_bit = Word(1) << 63;

// Words that are ordered as the numbers are, and all above zero.
__device__ Word ordered(double x) {
  const Word bits = __double_as_longlong(x);
  return bits & sign_bit ? ~bits : bits | sign_bit;
}
__device__ double number_of(Word key) {
  return __longlong_as_double(key & sign_bit ? key ^ sign_bit : ~key);
}

// A thread takes one real number of a run of items. It gathers their terms in a `Part` for as long
// as they go to the same total, and then adds that to the total.
template <class Part>
struct Gather {
  static constexpr int run = 32, threads = 128;

  Reduction reduction;
  int count;

  __device__ void operator()(char*) const {
    const auto& [function, terms, reals, single, places, codes, counts, numbers, totals] =
        reduction;
    const std::int64_t thread = std::int64_t(blockIdx.x) * threads + threadIdx.x;
    const std::int64_t first = thread / reals * run, column = thread % reals;
    const std::int64_t last = first + run < count ? first + run : count;
    for (std::int64_t item = first; item < last;) {
      const std::int64_t place = places ? places[item] : 0;
      Part part(reduction, place, column);
      for (; item < last && (!places || places[item] == place); ++item) {
        const std::int64_t at = item * reals + column;
        if (codes && codes[item] != 0) continue;
        part.take(single ? reinterpret_cast<const float*>(terms)[at]
                         : reinterpret_cast<const double*>(terms)[at]);
      }
      part.finish();
    }
  }
};

template <class Part>
void gather(const Reduction& reduction) {
  using Kernel = Gather<Part>;
  const int count = Session::current().count;
  const std::int64_t threads = std::int64_t(divide_up(count, Kernel::run)) * reduction.reals;
  launch<Kernel::threads>("reduce", divide_up(threads, Kernel::threads), Kernel::threads, 0,
                          Kernel{reduction, count});
}

// The count, and the extreme or the top place of a sum.
struct Peak {
  Reduction::Function function;
  Word *target, *counter, count = 0;
  double peak = -INFINITY;

  __device__ Peak(const Reduction& x, std::int64_t place, int column)
      : function(x.function),
        target(reinterpret_cast<Word*>(x.numbers) +
               (place * x.reals + column) * (function == Reduction::sum ? 1 + digits::count : 1)),
        counter(column == 0 ? reinterpret_cast<Word*>(x.counts) + place : nullptr) {}

  __device__ void take(double x) {
    peak = larger(peak, function == Reduction::sum   ? binade(x)
                        : function == Reduction::min ? -x
                                                     : x);
    ++count;
  }
  __device__ void finish() const {
    if (count == 0) return;
    const Word key = function == Reduction::sum ? Word(digits::top_for(peak)) : ordered(peak);
    if (key > *target) atomicMax(target, key);
    if (counter) atomicAdd(counter, count);
  }
};

struct Digits {
  Word* total;
  double scale, sums[digits::count] = {};

  __device__ Digits(const Reduction& x, std::int64_t place, int column)
      : total(reinterpret_cast<Word*>(x.numbers) +
              (place * x.reals + column) * (1 + digits::count)),
        scale(digits::scale_for(double(total[0]))) {}

  __device__ void take(double x) { digits::add(x * scale, sums); }
  __device__ void finish() const {
    LACLI_UNROLL
    for (int k = 0; k < digits::count; ++k) {
      if (sums[k] != 0) atomicAdd(total + 1 + k, Word(std::int64_t(sums[k])));
    }
  }
};

struct Extremes {
  Reduction reduction;

  __device__ void operator()(char*) const {
    const std::int64_t k = std::int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (k >= std::int64_t(reduction.totals) * reduction.reals) return;
    const double x = number_of(reduction.numbers[k]);
    reduction.numbers[k] = __double_as_longlong(reduction.function == Reduction::min ? -x : x);
  }
};

}  // namespace

void reduce(const Reduction& reduction) {
  gather<Peak>(reduction);
  if (reduction.function == Reduction::sum) return gather<Digits>(reduction);
  launch("extremes", divide_up(std::int64_t(reduction.totals) * reduction.reals, 256), 256, 0,
         Extremes{reduction});
}

}  // namespace lacli::cuda
