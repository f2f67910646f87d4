// Calls to BLAS and LAPACK, whose addresses come from SciPy at run time.
#pragma once

#include <cstring>
#include <stdexcept>
#include <tuple>

#include "core/worker.hpp"

namespace lacli::lapack {

// Fortran takes every argument by address; sizes are 32-bit, and flags are single characters.
template <class T>
T* by_address(T* pointer) {
  return pointer;
}
template <class T>
T* by_address(Vector<T>& x) {
  return x.data;
}
template <class T>
T* by_address(Matrix<T>& a) {
  return a.data;
}
template <class T>
  requires(std::is_same_v<T, int> || std::is_same_v<T, char> || Plain<T>)
T* by_address(T& value) {
  return &value;
}
template <class T>
Complex<T>* by_address(Complex<T>& value) {
  return &value;
}

// The leading dimension of a column-major view.
template <class S>
int leading(Matrix<S> a) {
  return a.cols > 1 ? int(a.right / Stride(sizeof(S))) : greatest(a.rows, 1);
}

template <class S>
bool is_column_major(Matrix<S> a) {
  return (a.rows <= 1 || a.down == Stride(sizeof(S))) && (a.cols <= 1 || leading(a) >= a.rows);
}

// The arguments as a tuple, or none of them. A tuple stays as it is.
template <bool Taken>
auto taken_if(auto... arguments) {
  return std::get<Taken>(std::pair(std::tuple(), std::tuple(arguments...)));
}

// A routine's name without its type letter, and its name for complex types if that differs.
struct Name {
  const char* real;
  const char* complex = real;
};

template <class S>
struct Routines {
  Worker& worker;
  Arena& arena;

  void* find(Name name) {
    char symbol[16];
    const char letter = "sdcz"[(sizeof(Element<S>) == 8) + 2 * is_complex<S>];
    symbol[0] = letter;
    std::strcpy(symbol + 1, is_complex<S> ? name.complex : name.real);
    return worker.routine(symbol);
  }

  // A BLAS routine.
  template <class... Arguments>
  void blas(Name name, Arguments... arguments) {
    // Compiled Fortran also expects the length of each flag, after all other arguments.
    using Length = std::size_t;
    using Routine = void (*)(decltype(by_address(arguments))..., Length, Length, Length, Length);
    reinterpret_cast<Routine>(find(name))(by_address(arguments)..., 1, 1, 1, 1);
  }

  // Arguments of `call` that only the real routine takes, or only the complex one.
  static auto if_real(auto... x) { return taken_if<!is_complex<S>>(x...); }
  static auto if_complex(auto... x) { return taken_if<is_complex<S>>(x...); }

  // A LAPACK routine, whose last argument is the info that this returns.
  int call(Name name, auto... arguments) {
    int info = 0;
    std::apply([&](auto... taken) { blas(name, taken..., &info); },
               std::tuple_cat(taken_if<true>(arguments)...));
    if (info < 0) throw std::logic_error("LAPACK rejected an argument");
    return info;
  }

  // Runs call(work, size) to ask for the best size, and again with that much workspace.
  template <class Call>
  int with_work(Call call) {
    S answer = constant<S>(0);
    call(&answer, -1);
    // The answer is a float, which in single precision may have been rounded down.
    const double size = double(real(answer)) * (1 + 2 * double(LimitsOf<S>::eps)) + 1;
    const int count = size < double(INT32_MAX) ? int(size) : INT32_MAX;
    return call(arena.take<S>(count), count);
  }
};

}  // namespace lacli::lapack
