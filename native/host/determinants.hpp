// A few determinants from their signs and logarithms. For these, NumPy's exp and multiply take as
// long to start as the factorizations do.
#pragma once

#include <cmath>

#include "host/call.hpp"

namespace lacli::host {

// signs *= exp(logarithms), for dense arrays in double precision; the signs may be complex. Returns
// false, and changes nothing, if one is NaN or might overflow.
inline bool multiply_by_exp(nb::handle signs, nb::handle logarithms) {
  const Memory of_signs(signs), of_logarithms(logarithms);
  const std::ptrdiff_t count = of_logarithms.bytes / sizeof(double);
  const int parts = of_signs.bytes == of_logarithms.bytes ? 1 : 2;
  if (!of_signs.dense || !of_logarithms.dense || of_signs.bytes != parts * of_logarithms.bytes)
    throw nb::value_error("the signs do not fit the logarithms");
  const auto* const logarithm = reinterpret_cast<const double*>(of_logarithms.data);
  auto* const number = reinterpret_cast<double*>(of_signs.data);
  const DefaultFloatMode mode;
  if (!std::all_of(logarithm, logarithm + count, [](double x) { return x < 700; })) return false;
  for (std::ptrdiff_t i = 0; i < count; ++i) {
    const double size = std::exp(logarithm[i]);
    for (int part = 0; part < parts; ++part) number[i * parts + part] *= size;
  }
  return true;
}

}  // namespace lacli::host
