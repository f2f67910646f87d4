// The entry-wise functions of a formula, with NumPy's meaning. A truth value is 0 or 1.
#pragma once

#include "formulas/complex_functions.hpp"

namespace lacli::formulas {

template <class R>
LACLI_INLINE R truth(Mask<R> holds) {
  return select(holds, R(1), R(0));
}

// Unlike `larger` and `smaller`, these let NaN through.
template <class R>
LACLI_INLINE R maximum(R a, R b) {
  return select(a > b || a != a, a, b);
}
template <class R>
LACLI_INLINE R minimum(R a, R b) {
  return select(a < b || a != a, a, b);
}

template <class... In>
struct Takes {};

// A function, and how it is applied: `Takes` for one that goes entry by entry.
template <class Kind, class Function>
struct Named {
  const char* name;

  LACLI_INLINE Named(const char* name, Kind, Function) : name(name) {}
};

// Calls offer(all...), where each is a `Named`.
template <class R, class Offer>
LACLI_FN void offer_entrywise(Offer offer) {
  using C = Complex<R>;
#define LACLI_MAP(NAME, ARGUMENTS, RESULT, ...) \
  Named(NAME, Takes<__VA_ARGS__>{}, [] ARGUMENTS LACLI_LAMBDA { return RESULT; })
#define LACLI_UNARY(NAME, RESULT) \
  LACLI_MAP(NAME " r", (R x), RESULT, R), LACLI_MAP(NAME " c", (C x), RESULT, C)
#define LACLI_BINARY(NAME, RESULT) LACLI_MAP(NAME " rr", (R x, R y), RESULT, R, R)
#define LACLI_COMPLEX(NAME, RESULT) LACLI_MAP(NAME " cc", (C x, C y), RESULT, C, C)
  // clang-format off
  offer(
    LACLI_UNARY("copy", x),
    LACLI_MAP("complex r", (R x), C(x), R),
    LACLI_MAP("zero r", (R), R(0), R),
    LACLI_UNARY("negative", -x),
    LACLI_MAP("conjugate c", (C x), conj(x), C),
    LACLI_MAP("absolute r", (R x), magnitude(x), R),
    LACLI_MAP("absolute c", (C x), abs_of(x), C),
    LACLI_MAP("sqrt r", (R x), root(x), R),
    LACLI_MAP("sqrt c", (C x), sqrt_of(x), C),
    LACLI_UNARY("exp", exp_of(x)),
    LACLI_UNARY("log", log_of(x)),
    LACLI_UNARY("log2", log2_of(x)),
    LACLI_UNARY("log10", log10_of(x)),
    LACLI_UNARY("sin", sin_of(x)),
    LACLI_UNARY("cos", cos_of(x)),
    LACLI_UNARY("tan", tan_of(x)),
    LACLI_UNARY("arccos", arccos_of(x)),
    LACLI_UNARY("sign", sign_of(x)),

    LACLI_BINARY("add", x + y),
    LACLI_COMPLEX("add", x + y),
    LACLI_BINARY("subtract", x - y),
    LACLI_COMPLEX("subtract", x - y),
    LACLI_BINARY("multiply", x * y),
    LACLI_COMPLEX("multiply", x * y),
    // NumPy makes a real operand complex first. Its zero decides the side of a branch cut later on.
    LACLI_MAP("multiply cr", (C x, R y), x * C(y), C, R),
    LACLI_BINARY("divide", x / y),
    LACLI_COMPLEX("divide", quotient_of(x, y)),
    LACLI_MAP("divide cr", (C x, R y), C(x.re / y, mul_sub(x.re, times_sign(R(0), y), x.im) / y), C,
              R),
    LACLI_BINARY("power", power_of(x, y)),
    LACLI_COMPLEX("power", power_of(x, y)),
    LACLI_BINARY("arctan2", arctan2_of(x, y)),
    LACLI_BINARY("maximum", maximum(x, y)),
    LACLI_BINARY("minimum", minimum(x, y)),

    LACLI_BINARY("less", truth<R>(x < y)),
    LACLI_BINARY("less_equal", truth<R>(x <= y)),
    LACLI_BINARY("greater", truth<R>(x > y)),
    LACLI_BINARY("greater_equal", truth<R>(x >= y)),
    LACLI_BINARY("equal", truth<R>(x == y)),
    LACLI_COMPLEX("equal", truth<R>(x.re == y.re && x.im == y.im)),
    LACLI_BINARY("not_equal", truth<R>(x != y)),
    LACLI_COMPLEX("not_equal", truth<R>(x.re != y.re || x.im != y.im)),
    LACLI_BINARY("logical_and", smaller(x, y)),
    LACLI_BINARY("logical_or", larger(x, y)),
    LACLI_MAP("logical_not r", (R x), R(1) - x, R),
    LACLI_MAP("where rrr", (R holds, R x, R y), select(holds != R(0), x, y), R, R, R),
    LACLI_MAP("where rcc", (R holds, C x, C y), select(holds != R(0), x, y), R, C, C));
  // clang-format on
#undef LACLI_MAP
#undef LACLI_UNARY
#undef LACLI_BINARY
#undef LACLI_COMPLEX
}

}  // namespace lacli::formulas
