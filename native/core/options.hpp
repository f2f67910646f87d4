// The types of which a frame's options are made. Each stands for one type of a Python declaration.
#pragma once

#include "core/config.hpp"

namespace lacli {

// T | None
template <class T>
struct Optional {
  T value;
  bool given;

  LACLI_INLINE T value_or(T fallback) const { return given ? value : fallback; }
  LACLI_INLINE bool operator==(T other) const { return given && value == other; }
};

// A Literal of these words.
#define LACLI_CHOICE(Name, ...)    \
  enum class Name { __VA_ARGS__ }; \
  inline const char* choices_of(Name) { return #__VA_ARGS__; }

LACLI_CHOICE(Uplo, lower, upper)
LACLI_CHOICE(Side, left, right)
LACLI_CHOICE(Trans, n, t, c)
LACLI_CHOICE(EigSort, real, imag, abs)

// Ends a struct of options, and names all of its members.
#define LACLI_FIELDS(...)                            \
  static constexpr const char* names = #__VA_ARGS__; \
  void show(auto visit) const { visit(__VA_ARGS__); }

}  // namespace lacli
