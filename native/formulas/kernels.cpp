// What an instruction set offers to formulas.
#include "formulas/exact_sum.hpp"
#include "formulas/folds.hpp"
#include "formulas/products.hpp"
#include "formulas/tile.hpp"

namespace lacli::formulas {
namespace {

// Maps always work on vectors. The other steps on one item work on its plain numbers.
template <class T>
LoopKernel find_kernel(const char* name, bool in_lanes) {
  LoopKernel found = nullptr;
  const auto offer = [&](const char* own, LoopKernel kernel) {
    if (strcmp(own, name) == 0) found = kernel;
  };
  offer_maps<simd::Pack<T>>(offer);
  in_lanes ? offer_folds<simd::Pack<T>>(offer) : offer_folds<T>(offer);
  if (in_lanes) offer_products<simd::Pack<T>>(offer);
  return found;
}

template <class T>
void run_tiles(const Stage& stage, std::int64_t begin, std::int64_t end, Worker& worker) {
  Tile<T> tile(stage, worker);
  for (std::int64_t first = begin; first < end; first += stage.tile_items) {
    tile.run(first, std::min<std::int64_t>(stage.tile_items, end - first));
  }
}

template <class T>
void add_pieces(const Summation& summation, std::int64_t begin, std::int64_t end) {
  const ExactSum<T> sum(summation);
  for (std::int64_t piece = begin; piece < end; ++piece) sum.add_piece(piece);
}

}  // namespace

LACLI_EXPORT void lacli_formulas(FormulaKernels& kernels) {
  kernels.find = [](const char* name, bool single, bool in_lanes) {
    return (single ? find_kernel<float> : find_kernel<double>)(name, in_lanes);
  };
  kernels.run = [](const Stage& stage, std::int64_t begin, std::int64_t end, Worker& worker) {
    (stage.single_precision ? run_tiles<float> : run_tiles<double>)(stage, begin, end, worker);
  };
  kernels.count_pieces = [](const Summation& sum) { return ExactSum<double>(sum).count_pieces(); };
  kernels.add_pieces = [](const Summation& sum, std::int64_t begin, std::int64_t end) {
    (sum.single_precision ? add_pieces<float> : add_pieces<double>)(sum, begin, end);
  };
}

}  // namespace lacli::formulas
