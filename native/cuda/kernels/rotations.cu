#include "algorithms/eigh.hpp"
#include "algorithms/svd.hpp"
#include "cuda/kernels/entries.hpp"
#include "cuda/kernels/factorizations.hpp"
#include "cuda/kernels/team.cuh"

namespace lacli::cuda {

// A sweep turns neighbouring columns from `first` on; its rotations end where the next one's begin.
struct Sweep {
  int first, begin;
};

// The rotations of each matrix. The list of its sweeps ends with a few whose `first` is negative,
// so that it can be read ahead.
template <class R>
struct Tape {
  Batch<Rotation<R>> rotations;
  Batch<Sweep> sweeps;

  // A typical matrix needs little more than n² rotations. One that fills the tape counts as stuck.
  static Tape for_order(int n, bool wanted) {
    if (!wanted) return {};
    return {Batch<Rotation<R>>::vectors(2 * n * n + 64 * n),
            Batch<Sweep>::vectors(sweep_limit(n) + 4)};
  }
};

// In the place of RotationLog.
template <class R>
class Recorder {
 public:
  struct Target {
    const Tape<R>& tape;
    int lane;
    bool& full;
  };

  LACLI_INLINE Recorder(Arena&, Target target)
      : rotations_(target.tape.rotations[target.lane].data),
        sweep_(target.tape.sweeps[target.lane].data),
        capacity_(target.tape.rotations.cols),
        full_(target.full) {}

  LACLI_INLINE void begin_sweep(int first) {
    if (sweep_) *sweep_++ = {first, size_};
  }
  LACLI_INLINE void add(Rotation<R> rotation) {
    if (size_ < capacity_) rotations_[size_++] = rotation;
  }
  LACLI_INLINE void flush() {
    for (int k = 0; k < 4; ++k) begin_sweep(-1);
    full_ = full_ || (sweep_ && size_ == capacity_);
  }

 private:
  Rotation<R>* rotations_;
  Sweep* sweep_;
  int size_ = 0, capacity_;
  bool& full_;
};

template <class R>
struct Iterations {
  // Overwrites d with the eigenvalues of (d, e) or, with their signs, its singular values.
  template <bool Singular>
  static void run(Batch<R> d, Batch<R> e, Tape<R> left, Tape<R> right, Batch<R> stuck) {
    const int n = d.cols, pitch = 2 * n + 1, count = Session::current().count;
    // Threads of a warp wait for each other's longest sweep, so few matrices get a warp each.
    const int at_once =
        std::clamp<int>(least((24 << 10) / (pitch * sizeof(R)), count / 512), 1, warp_size);
    const auto kernel = [=] __device__(char* shared) {
      const int lane = blockIdx.x * at_once + threadIdx.x;
      if (threadIdx.x >= at_once || lane >= count) return;
      R *const diagonal = reinterpret_cast<R*>(shared) + threadIdx.x * pitch, *const beside =
                                                                                  diagonal + n;
      for (int i = 0; i < n; ++i) diagonal[i] = d(lane, 0, i);
      for (int i = 0; i + 1 < n; ++i) beside[i] = e(lane, 0, i);
      Arena unused{};
      bool full = false, open;
      const typename Recorder<R>::Target u{left, lane, full}, v{right, lane, full};
      if constexpr (Singular) {
        open = bidiagonal_qr<R, Recorder<R>>(unused, n, diagonal, beside, u, v);
      } else {
        open = tridiagonal_qr<R, Recorder<R>>(unused, n, diagonal, beside, u);
      }
      stuck.number(lane) = open || full;
      for (int i = 0; i < n; ++i) d(lane, 0, i) = diagonal[i];
    };
    launch<warp_size>("iterate", divide_up(count, at_once), warp_size, at_once * pitch * sizeof(R),
                      kernel);
  }
};

// The entry that two consecutive rotations share stays in a register.
template <class R>
__device__ inline void turn_row(const Rotation<R>* turns, int length, R* row) {
  R carried = row[0];
  const auto turn = [&](auto size, int first) {
    constexpr int count = decltype(size)::value;
    Rotation<R> rotations[count];
    R entries[count];
    LACLI_UNROLL
    for (int k = 0; k < count; ++k)
      rotations[k] = turns[first + k], entries[k] = row[first + k + 1];
    LACLI_UNROLL
    for (int k = 0; k < count; ++k) {
      rotations[k].apply(carried, entries[k]);
      row[first + k] = carried;
      carried = entries[k];
    }
  };
  int k = 0;
  for (; k + 8 <= length; k += 8) turn(Size<8>{}, k);
  for_strips<4>(k, length, turn);
  row[length] = carried;
}

// Plays a tape on the identity. Column k goes to column places[k] of Z, times the sign of signs[k].
// A warp takes a strip of rows, a thread for each.
template <class S>
void play(Tape<Real<S>> tape, Batch<Real<S>> places, Batch<Real<S>> signs, Batch<S> z) {
  using R = Real<S>;
  const int n = z.rows;
  int height = warp_size;
  while (std::size_t(height) * n * sizeof(R) > (64 << 10)) height /= 2;
  const int strips = divide_up(n, height);
  SharedMemory shared;
  shared.add_vector<Rotation<R>>(2 * n);
  shared.add_vector<int>(n);
  shared.try_matrix<R>(height, n);
  const auto kernel = [=] __device__(char* memory) {
    Team team(memory);
    const int lane = blockIdx.x / strips, top = blockIdx.x % strips * height;
    Rotation<R>* const buffers = team.vector<Rotation<R>>(2 * n).data;
    const Vector<int> origins = team.vector<int>(n);
    const Matrix<R> strip = team.matrix<R>(least(height, n - top), n);
    team.assign_entries(strip, [&](int i, int j) { return R(top + i == j); });
    team.assign(origins, [](int k) { return k; });
    team.sync();
    for (int k = team.rank; k < n; k += team.size) origins[int(places(lane, 0, k))] = k;
    const Rotation<R>* const rotations = tape.rotations[lane].data;
    const Sweep* const sweeps = tape.sweeps[lane].data;
    // While one sweep plays, the rotations of the next and the bounds of later ones are on their
    // way.
    const auto fetch = [&](int s, Sweep sweep, Sweep next) {
      for (int k = team.rank; k < next.begin - sweep.begin; k += team.size) {
        start_copy<Rotation<R>, R>(buffers[s % 2 * n + k], rotations[sweep.begin + k]);
      }
    };
    Sweep sweep = sweeps[0], next = sweeps[1], after = sweeps[2];
    fetch(0, sweep, next);
    for (int s = 0; sweep.first >= 0; ++s) {
      finish_copies();
      team.sync();
      fetch(s + 1, next, after);
      const Sweep later = sweeps[s + 3];
      // Each sweep fills one more subdiagonal of the identity; below it there is nothing to turn.
      const int skipped = greatest(0, top - s - 1 - sweep.first),
                length = next.begin - sweep.begin - skipped;
      const Rotation<R>* const turns = buffers + s % 2 * n + skipped;
      if (team.rank < strip.rows && length > 0)
        turn_row(turns, length, strip.at(team.rank, sweep.first + skipped));
      sweep = next, next = after, after = later;
    }
    team.sync();
    team.assign_entries(z[lane].block(top, 0, strip.rows, n), [&](int i, int j) {
      const int k = origins[j];
      return S(signs ? times_sign(strip(i, k), signs(lane, 0, k)) : strip(i, k));
    });
  };
  launch<warp_size>("play", std::int64_t(Session::current().count) * strips, warp_size,
                    shared.bytes, kernel);
}

template <class S>
Batch<Real<S>> Rotations<S>::sort(Batch<R> values, bool by_magnitude, bool descending,
                                  Batch<R> sorted) {
  const Batch<R> places = Batch<R>::vectors(values.cols);
  each_index("sort", values.cols, [=] __device__(int lane, int i) {
    const auto value = [&](int k) {
      return by_magnitude ? magnitude(values(lane, 0, k)) : values(lane, 0, k);
    };
    const R own = value(i);
    int place = 0;
    for (int k = 0; k < values.cols; ++k) {
      const R other = value(k);
      place += other == own ? k < i : (other < own) != descending;
    }
    place = least(place, values.cols - 1);  // NaN has no place.
    places(lane, 0, i) = R(place);
    sorted(lane, 0, place) = own;
  });
  return places;
}

template <class S>
void Rotations<S>::eigh(Batch<S> a, bool descending, int vectors, Batch<R> w, Batch<S> v,
                        Batch<R> stuck) {
  const int n = a.rows;
  const Batch<R> d = Batch<R>::vectors(n), e = Batch<R>::vectors(n - 1);
  const Batch<S> tau = Batch<S>::vectors(n - 1);
  const Tape<R> tape = Tape<R>::for_order(n, bool(v));
  Reflectors<S>::tridiagonalize(a, d, e, tau);
  Iterations<R>::template run<false>(d, e, tape, {}, stuck);
  const Batch<R> places = Rotations<R>::sort(d, false, descending, w);
  if (!v) return;
  play(tape, places, {}, v);
  Reflectors<S>::apply_q(a.from(1, 0), tau, v.block(1, 0, n - 1, vectors));
}

template <class S>
void Rotations<S>::svd(Batch<S> a, int vectors, Batch<S> u, Batch<R> s, Batch<S> vh,
                       Batch<R> stuck) {
  const int n = a.cols;
  const Batch<R> d = Batch<R>::vectors(n), e = Batch<R>::vectors(n - 1);
  const Batch<S> tau_left = Batch<S>::vectors(n), tau_right = Batch<S>::vectors(n - 1);
  const Tape<R> left = Tape<R>::for_order(n, bool(u)), right = Tape<R>::for_order(n, bool(vh));
  Reflectors<S>::bidiagonalize(a, d, e, tau_left, tau_right);
  Iterations<R>::template run<true>(d, e, left, right, stuck);
  const Batch<R> places = Rotations<R>::sort(d, true, true, s);
  if (u) {
    if (u.rows > n) Entries<S>::set_identity(u);
    play(left, places, {}, u.block(0, 0, n, n));
    Reflectors<S>::apply_q(a, tau_left, u.columns(0, least(vectors, u.cols)));
  }
  if (vh) {
    const Batch<S> v = vh.transposed();
    play(right, places, d, v);
    Reflectors<S>::apply_q(a.from(0, 1).transposed(), tau_right,
                           v.block(1, 0, n - 1, least(vectors, n)));
  }
}

LACLI_FOR_EACH_DTYPE(Rotations)

}  // namespace lacli::cuda
