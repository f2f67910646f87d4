// One block of work, as plain data: what crosses the boundary into every kernel module.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/config.hpp"

namespace lacli {

namespace info {
constexpr int outside_range = -2;
constexpr int not_finite = -4;
constexpr int overflow = -100;
constexpr int below_min_rcond = -102;
// This attempt could not finish the matrix, and a more careful one has to. Never reaches a user.
constexpr int retry = -1000;
// Done, but the user has to be warned of this result. Python counts these, and makes them 0.
constexpr int doubtful = -1001;
}  // namespace info

enum class Dtype { float32, float64, complex64, complex128 };
enum class Trans { none, transpose, adjoint };
enum class Sort { none, real, imag, abs, lhp, rhp, iuc, ouc };

// The options of all operations; host/bind_job.hpp reads them from Python's.
struct Options {
  bool upper = false;
  bool check_triangle = false;  // Count matrices whose ignored triangle contradicts the assumption.
  bool full = false;
  bool pivoting = false;
  bool descending = false;
  bool right = false;
  bool unit_diagonal = false;
  bool positive = false;
  bool downdate = false;
  int keep = 0;  // 0 keeps all.
  int low = 0;
  int high = 0;  // 0 stands for n.
  Trans trans = Trans::none;
  Sort sort = Sort::none;
  double alpha_re = 1, alpha_im = 0;
  double rtol = -1;       // Negative stands for min(m, n)·eps, with a warning of dropped rank.
  double min_rcond = -1;  // Negative only warns of singular matrices, and 0 not even that.
};

// A stack of row-major matrices; a vector is one column.
struct Input {
  const char* data = nullptr;
  // The item that each matrix of the block uses. Without it: item i, or the only item.
  const std::int64_t* index = nullptr;
  std::ptrdiff_t item_bytes = 0;
  bool shared = false;
  int rows = 0, cols = 0;

  LACLI_INLINE const char* item(std::int64_t i) const {
    return data + (index ? index[i] : shared ? 0 : i) * item_bytes;
  }
};

struct Output {
  bool wanted = false;
  bool integer = false;
  char* data = nullptr;
  std::ptrdiff_t item_bytes = 0;

  LACLI_INLINE char* item(std::int64_t i) const { return data + i * item_bytes; }
};

struct Job {
  static constexpr int max_inputs = 3, max_outputs = 7;
  // The last input and the last output hold the factors of a broadcast A; see frame/reuse.hpp.
  static constexpr int recalled_factors = max_inputs - 1, kept_factors = max_outputs - 1;

  Dtype dtype = Dtype::float64;
  Options options;
  std::int64_t count = 0;
  Input inputs[max_inputs];
  // In the order of the operation's slots.
  Output outputs[max_outputs];
  std::int32_t* info = nullptr;
};

}  // namespace lacli
