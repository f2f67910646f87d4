// What a frame says of itself. Python holds this against the operation's declaration when it loads
// the frame, and the host lays out the options by it.
#pragma once

#include <type_traits>

#include "core/job.hpp"
#include "core/options.hpp"
#include "core/scalar.hpp"

namespace lacli {

// The arrays of a frame, each as NAME_slot, in the order of the declaration.
#define LACLI_SLOTS(...)     \
  enum Slot { __VA_ARGS__ }; \
  static constexpr const char* slot_names = #__VA_ARGS__;

// The bytes that hold the factors of one m×n matrix, whose entries have `entry_bytes` each.
using RecordBytes = std::size_t (*)(int m, int n, int entry_bytes);

// Beside what it inherits, a frame has LACLI_SLOTS and run(group, options).
template <int Inputs>
struct Frame {
  static constexpr int inputs = Inputs;
  struct Options {
    LACLI_FIELDS()
  };
  // Whether the arrays of a matrix with a positive info are meaningful.
  static constexpr bool valid_when_singular = false;
  // Whether lanes of two vectors gain enough to be worth compiling.
  static constexpr bool has_wide_lanes = true;
  // Set by a frame that factors a broadcast A once; see frame/reuse.hpp.
  static constexpr RecordBytes record_bytes = nullptr;
};

template <class F>
LACLI_INLINE const typename F::Options& options_of(const Job& job) {
  static_assert(sizeof(typename F::Options) <= sizeof job.options);
  return *reinterpret_cast<const typename F::Options*>(job.options);
}

// Calls body<S>() with the scalar of that dtype over the lane type.
template <template <class> class Lane = std::type_identity_t, class Body>
auto with_scalar(Dtype dtype, Body body) {
  if (dtype == Dtype::float32) return body.template operator()<Lane<float>>();
  if (dtype == Dtype::float64) return body.template operator()<Lane<double>>();
  if (dtype == Dtype::complex64) return body.template operator()<Complex<Lane<float>>>();
  return body.template operator()<Complex<Lane<double>>>();
}

struct Description {
  // One option. Its value, and an Optional's `given`, lie so many bytes into Job::options.
  struct Field {
    enum { flag, integer, real, complex, choice } type;
    const char* choices = nullptr;
    int value = 0, given = -1;
  };

  int inputs;
  // Lists with commas.
  const char *slot_names, *option_names;
  bool valid_when_singular, has_wide_lanes;
  RecordBytes record_bytes;
  Field fields[8];

  template <class F>
  static Description of() {
    static_assert(F::inputs <= Job::max_inputs);
    Description result{F::inputs,         F::slot_names,  F::Options::names, F::valid_when_singular,
                       F::has_wide_lanes, F::record_bytes};
    const typename F::Options sample{};
    sample.show([&](const auto&... members) {
      static_assert(sizeof...(members) <= sizeof fields / sizeof *fields);
      [[maybe_unused]] Field* next = result.fields;
      ((*next++ = field_of(members, reinterpret_cast<const char*>(&sample))), ...);
    });
    return result;
  }

 private:
  template <class T>
  static Field field_of(const T& member, const char* start) {
    const int offset = int(reinterpret_cast<const char*>(&member) - start);
    if constexpr (std::is_same_v<T, bool>) {
      return {Field::flag, nullptr, offset};
    } else if constexpr (std::is_same_v<T, int>) {
      return {Field::integer, nullptr, offset};
    } else if constexpr (std::is_same_v<T, double>) {
      return {Field::real, nullptr, offset};
    } else if constexpr (std::is_same_v<T, Complex<double>>) {
      return {Field::complex, nullptr, offset};
    } else {
      return {Field::choice, choices_of(member), offset};
    }
  }
  template <class T>
  static Field field_of(const Optional<T>& member, const char* start) {
    Field field = field_of(member.value, start);
    field.given = field_of(member.given, start).value;
    return field;
  }
};

}  // namespace lacli
