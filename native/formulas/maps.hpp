// The entry-wise steps of a formula on the CPU.
#pragma once

#include <utility>

#include "core/stage.hpp"
#include "formulas/entrywise.hpp"

namespace lacli::formulas {

template <class Out, class... In, class Function, std::size_t... View>
LACLI_INLINE void map_entries(const Loops& loops, const Starts& starts, Function function,
                              std::index_sequence<View...>) {
  const std::int64_t length = loops.extents[0];
  const Stride out_step = loops.strides[0][0], steps[] = {loops.strides[View + 1][0]...};
  for (std::int64_t row = 0; row < loops.extents[1]; ++row) {
    char* out = starts.of[0] + row * loops.strides[0][1];
    const char* in[] = {starts.of[View + 1] + row * loops.strides[View + 1][1]...};
    for (std::int64_t k = 0; k < length; ++k, out += out_step, ((in[View] += steps[View]), ...)) {
      *reinterpret_cast<Out*>(out) = function(*reinterpret_cast<const In*>(in[View])...);
    }
  }
}

template <class... In, class Function>
LoopKernel map_of(Named<Takes<In...>, Function>) {
  return [](const Loops& loops, const Starts& starts, Worker&) {
    using Out = decltype(Function{}(In()...));
    map_entries<Out, In...>(loops, starts, Function{}, std::index_sequence_for<In...>{});
  };
}

// Calls offer(name, kernel) for each.
template <class R, class Offer>
void offer_maps(Offer offer) {
  offer_entrywise<R>([&](auto... all) { (offer(all.name, map_of(all)), ...); });
}

}  // namespace lacli::formulas
