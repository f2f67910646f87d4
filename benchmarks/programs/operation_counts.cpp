// Counts the arithmetic of svd, eigh and eig on Gaussian float64 matrices, by running the kernels
// on a lane type that keeps a tally, and measures the processor's peak. For headline.py, as JSON
// lines.
//   operation_counts ORDER...
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#include "algorithms/kernels.hpp"
#include "simd/pack.hpp"

namespace lacli {
namespace {

// For each lane. A fused multiply-add is two flops and one instruction, and so on for `others`:
// comparisons, selections, signs and magnitudes.
struct Counts {
  double flops, instructions, divisions, others;
} counts;

using Lanes = simd::Pair<simd::Pack<double>>;

struct Counted {
  using Element = double;
  using Native = Counted;
  using Mask = Lanes::Mask;
  static constexpr int width = Lanes::width, registers = Lanes::registers;

  Lanes x;

  Counted() = default;
  explicit Counted(double value) : x(value) {}
  Counted(Lanes lanes) : x(lanes) {}

  template <class Result>
  static Result costing(int flops, Result result) {
    counts.flops += flops, ++(flops ? counts.instructions : counts.others);
    return result;
  }
  static Counted slow(Lanes result) { return ++counts.divisions, costing(1, result); }

  static Mask only_lane(int index) {
    Lanes marks(0);
    lane(marks, index) = 1;
    return marks != Lanes(0);
  }

#define LACLI_INFIX(RESULT, OP, FLOPS) \
  friend RESULT operator OP(Counted a, Counted b) { return costing(FLOPS, a.x OP b.x); }
  LACLI_INFIX(Counted, +, 1)
  LACLI_INFIX(Counted, -, 1)
  LACLI_INFIX(Counted, *, 1)
  LACLI_INFIX(Mask, <, 0)
  LACLI_INFIX(Mask, >, 0)
  LACLI_INFIX(Mask, <=, 0)
  LACLI_INFIX(Mask, >=, 0)
  LACLI_INFIX(Mask, ==, 0)
  LACLI_INFIX(Mask, !=, 0)
  friend Counted operator-(Counted a) { return costing(0, -a.x); }
  friend Counted operator/(Counted a, Counted b) { return slow(a.x / b.x); }
  friend Counted root(Counted a) { return slow(root(a.x)); }
  friend Counted inverse_root(Counted a) { return slow(inverse_root(a.x)); }
  friend Counted magnitude(Counted a) { return costing(0, magnitude(a.x)); }
  friend Counted binade(Counted a) { return costing(0, binade(a.x)); }
  friend Counted inverse_power(Counted a) { return costing(0, inverse_power(a.x)); }
  friend Counted exponent_of(Counted a) { return costing(0, exponent_of(a.x)); }
  friend Counted power_of_two(Counted a) { return costing(0, power_of_two(a.x)); }
  friend Counted larger(Counted a, Counted b) { return costing(0, larger(a.x, b.x)); }
  friend Counted smaller(Counted a, Counted b) { return costing(0, smaller(a.x, b.x)); }
  friend Counted select(Mask m, Counted a, Counted b) { return costing(0, select(m, a.x, b.x)); }
  friend Counted mul_add(Counted a, Counted b, Counted c) {
    return costing(2, mul_add(a.x, b.x, c.x));
  }
  friend Counted mul_sub(Counted a, Counted b, Counted c) {
    return costing(2, mul_sub(a.x, b.x, c.x));
  }
};

// The mean over some groups. If the lanes are `alike`, none waits for another.
template <class Factor>
Counts count(int n, bool symmetric, bool alike, Factor factor) {
  constexpr int groups = 24;
  std::mt19937 random(n);
  std::normal_distribution<double> gauss(0, 0.25);
  std::vector<Counted> memory(64 * (n + 16) * (n + 16));
  counts = {};
  for (int group = 0; group < groups; ++group) {
    Arena arena{reinterpret_cast<char*>(memory.data()), reinterpret_cast<char*>(&memory.back())};
    const Matrix<Counted> a = arena.row_major<Counted>(n, n);
    for_entries(a, [&](Counted& entry) {
      entry = Counted(gauss(random));
      for (int l = 1; l < Counted::width && !alike; ++l) lane(entry, l) = gauss(random);
    });
    if (symmetric) zero_lower(a.transposed());
    factor(OwnKernels<Counted>{arena}, a);
  }
  return {counts.flops / groups, counts.instructions / groups, counts.divisions / groups,
          counts.others / groups};
}

template <class Factor>
void report(const char* operation, int n, bool symmetric, Factor factor) {
  const Counts alone = count(n, symmetric, true, factor), all = count(n, symmetric, false, factor);
  std::printf(R"({"operation": "%s", "order": %d, "needed_flops": %.0f, "flops": %.0f, )"
              R"("instructions": %.0f, "divisions": %.0f, "others": %.0f})"
              "\n",
              operation, n, alone.flops, all.flops, all.instructions, all.divisions, all.others);
}

// Flops per second in independent chains of fused multiply-adds.
double peak() {
  using P = simd::Pack<double>;
  constexpr int chains = 12, steps = 100'000;
  double best = 0;
  for (int round = 0; round < 300; ++round) {
    Tile<P, 1, chains> sums;
    sums.each([&](P& sum, int, int j) { sum = P(j + round); });
    const auto start = std::chrono::steady_clock::now();
    for (int step = 0; step < steps; ++step) {
      sums.each([](P& sum, int, int) LACLI_LAMBDA { sum = mul_add(sum, P(0.5), P(1)); });
    }
    sums.each([](P& sum, int, int) LACLI_LAMBDA { asm volatile("" : : "m"(sum.v)); });
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    best = std::max(best, 2.0 * P::width * chains * steps / time.count());
  }
  return best;
}

}  // namespace
}  // namespace lacli

int main(int argc, char** argv) {
  using namespace lacli;
  using C = Complex<Counted>;
  std::printf("{\"peak\": %.0f}\n", peak());
  for (int k = 1; k < argc; ++k) {
    const int n = std::atoi(argv[k]);
    report("svd", n, false, [&](OwnKernels<Counted> kernels, Matrix<Counted> a) {
      Arena& arena = kernels.arena;
      kernels.svd(a, n, arena.row_major<Counted>(n, n), arena.vector<Counted>(n),
                  arena.row_major<Counted>(n, n), false);
    });
    report("eigh", n, true, [&](OwnKernels<Counted> kernels, Matrix<Counted> a) {
      Matrix<Counted> v;
      kernels.eigh(a, false, n, kernels.arena.vector<Counted>(n), v);
    });
    report("eig", n, false, [&](OwnKernels<Counted> kernels, Matrix<Counted> a) {
      kernels.eig(a, kernels.arena.vector<C>(n), kernels.arena.row_major<C>(n, n), {});
    });
  }
}
