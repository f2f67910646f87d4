// The steps of a formula that shorten an item: sums and their like, over two loops.
#pragma once

#include "formulas/maps.hpp"

namespace lacli::formulas {

// What a fold takes in, for one entry of its result.
template <class S>
LACLI_INLINE Matrix<S> terms_at(const Loops& loops, char* start) {
  return {reinterpret_cast<S*>(start), int(loops.extents[1]), int(loops.extents[0]),
          loops.strides[1][1], loops.strides[1][0]};
}

template <class S, class Term, class Join>
LACLI_INLINE auto fold_in_order(Matrix<S> a, Term term, Join join) {
  auto result = term(a(0, 0));
  for (int i = 0; i < a.rows; ++i) {
    for (int j = i == 0; j < a.cols; ++j) result = join(result, term(a(i, j)));
  }
  return result;
}

// By halves, so that the error of a sum grows only with the logarithm of its length.
constexpr int longest_in_order = 32;

template <class S, class Term, class Join>
LACLI_KERNEL auto fold_by_halves(Matrix<S> a, Term term, Join join) -> decltype(term(a(0, 0))) {
  if (std::int64_t(a.rows) * a.cols <= longest_in_order) return fold_in_order(a, term, join);
  if (a.rows == 1) a = a.transposed();
  const int half = a.rows / 2;
  return join(fold_by_halves(a.block(0, 0, half, a.cols), term, join),
              fold_by_halves(a.from(half, 0), term, join));
}

template <class S, class Term, class Join>
LACLI_INLINE auto fold(Matrix<S> a, Term term, Join join) {
  const bool is_short = std::int64_t(a.rows) * a.cols <= longest_in_order;
  return is_short ? fold_in_order(a, term, join) : fold_by_halves(a, term, join);
}

constexpr auto itself = [](auto x) LACLI_LAMBDA { return x; };
constexpr auto plus = [](auto x, auto y) LACLI_LAMBDA { return x + y; };
constexpr auto times = [](auto x, auto y) LACLI_LAMBDA { return x * y; };
constexpr auto greater = [](auto x, auto y) LACLI_LAMBDA { return maximum(x, y); };
constexpr auto lesser = [](auto x, auto y) LACLI_LAMBDA { return minimum(x, y); };

template <class S, class R = Real<S>>
LACLI_RARE R scaled_norm(Matrix<S> a) {
  const R factor = unit_scale(fold_by_halves(a, [](S x) { return binade(x); }, greater));
  return root(fold_by_halves(a, [&](S x) { return abs2(x * factor); }, plus)) / factor;
}

template <class S, class R = Real<S>>
LACLI_INLINE R norm(Matrix<S> a) {
  const R squares = fold(a, [](S x) LACLI_LAMBDA { return abs2(x); }, plus);
  const Mask<S> extreme =
      squares < R(LimitsOf<S>::small_square) || squares > R(LimitsOf<S>::large_square);
  return any_lane(extreme) ? select(extreme, scaled_norm(a), root(squares)) : root(squares);
}

template <class S, class Fold>
LoopKernel fold_of(Fold) {
  return [](const Loops& loops, const Starts& starts, Worker&) {
    for (std::int64_t k = 0; k < loops.extents[2]; ++k) {
      const auto result = Fold{}(terms_at<S>(loops, starts.of[1] + k * loops.strides[1][2]));
      *reinterpret_cast<std::decay_t<decltype(result)>*>(starts.of[0] + k * loops.strides[0][2]) =
          result;
    }
  };
}

// Calls offer(name, kernel) for each.
template <class R, class Offer>
void offer_folds(Offer offer) {
  using C = Complex<R>;
  const auto sum = [](auto a) LACLI_LAMBDA { return fold(a, itself, plus); };
  const auto prod = [](auto a) LACLI_LAMBDA { return fold(a, itself, times); };
  const auto length = [](auto a) LACLI_LAMBDA { return norm(a); };
  offer("sum r", fold_of<R>(sum)), offer("sum c", fold_of<C>(sum));
  offer("prod r", fold_of<R>(prod)), offer("prod c", fold_of<C>(prod));
  offer("norm r", fold_of<R>(length)), offer("norm c", fold_of<C>(length));
  offer("max r", fold_of<R>([](auto a) LACLI_LAMBDA { return fold(a, itself, greater); }));
  offer("min r", fold_of<R>([](auto a) LACLI_LAMBDA { return fold(a, itself, lesser); }));
}

}  // namespace lacli::formulas
