// Spreads a job over the threads of the pool, each with its own workspace and copy of LAPACK.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <exception>
#include <string>
#include <unordered_map>

#include "core/worker.hpp"
#include "host/float_mode.hpp"
#include "host/pool.hpp"
#include "host/shares.hpp"
#include "host/workspace.hpp"

namespace lacli::host {

namespace nb = nanobind;

using HostArray = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using Addresses = std::unordered_map<std::string, std::uintptr_t>;

// The routines of one copy of BLAS and LAPACK.
struct RoutineTable {
  Addresses addresses;
};

struct Findings {
  Tally tally;
  std::vector<Incident> incidents;
};

class ThreadWorker final : public Worker {
 public:
  ThreadWorker(const RoutineTable* library, const Addresses& own_routines)
      : library_(library), own_routines_(own_routines) {}
  ~ThreadWorker() {
    memory_.workspace.trim();
    if (tile_) memory_.tiles.trim();
  }

  std::vector<Incident> incidents;

  Arena& fresh_arena() override { return memory_.workspace.fresh(); }
  void* routine(const char* name) override {
    const auto own = own_routines_.find(name);
    return reinterpret_cast<void*>(own != own_routines_.end() ? own->second
                                                              : library_->addresses.at(name));
  }
  char* tile(std::size_t bytes, bool& fresh) override {
    if ((fresh = !tile_)) tile_ = memory_.tiles.fresh().take<char>(bytes + 1);
    return tile_;
  }
  void report(const Incident& incident) override { incidents.push_back(incident); }

 private:
  struct Memory {
    Workspace workspace, tiles;
  };
  static Memory& own_memory() {
    static thread_local Memory memory;
    return memory;
  }

  Memory& memory_ = own_memory();
  char* tile_ = nullptr;
  const RoutineTable* library_;
  const Addresses& own_routines_;
};

class Crew {
 public:
  int threads = 1;
  // Threads take so many matrices at a time.
  std::int64_t chunk = 1;
  // Thread i calls libraries[i % size].
  std::vector<RoutineTable*> libraries;
  // Routines of the chosen instruction set that the LAPACK routes call beside those.
  Addresses own_routines;
  // None, or a function that each thread of the pool calls once in its life, before its next work.
  nb::object prepare_thread = nb::none();

  void cancel() { cancelled_ = true; }

 protected:
  // Calls compute(begin, end, worker) until 0..count is covered, `among` so many threads.
  Findings spread(std::int64_t count,
                  const std::function<void(std::int64_t, std::int64_t, Worker&)>& compute,
                  int among) {
    Pool& pool = Pool::instance();
    const std::int64_t chunks = (count + chunk - 1) / chunk;
    const int crew = std::clamp<std::int64_t>(chunks, 1, among);
    Shares shares(chunks, crew);
    std::vector<Findings> found(crew);
    std::atomic<bool> failed = false;
    std::exception_ptr failure;
    const auto task = [&](int thread) {
      try {
        if (thread > 0) prepare_once();
        const DefaultFloatMode mode;
        ThreadWorker worker(libraries.empty() ? nullptr : libraries[thread % libraries.size()],
                            own_routines);
        SignalCheck signals;
        int stretch = thread;
        for (std::int64_t taken; !cancelled_ && !failed && (taken = shares.take(stretch)) >= 0;) {
          compute(taken * chunk, std::min((taken + 1) * chunk, count), worker);
          if (thread == 0) signals.poll();
        }
        found[thread] = {worker.tally, std::move(worker.incidents)};
      } catch (...) {
        if (!failed.exchange(true)) failure = std::current_exception();
      }
    };
    {
      nb::gil_scoped_release released;
      // A caller that keeps to its own thread has no need to wait for the others.
      std::unique_lock turn(pool.turn, std::defer_lock);
      if (among > 1) turn.lock();
      pool.run(crew, task);
    }
    if (failure) std::rethrow_exception(failure);
    Findings all = std::move(found[0]);
    for (int thread = 1; thread < crew; ++thread) {
      const auto& [tally, incidents] = found[thread];
      all.tally += tally;
      all.incidents.insert(all.incidents.end(), incidents.begin(), incidents.end());
    }
    return all;
  }

 private:
  // Lets Python handle Ctrl-C now and then.
  struct SignalCheck {
    using Clock = std::chrono::steady_clock;
    Clock::time_point last = Clock::now();

    void poll() {
      if (Clock::now() - last < std::chrono::milliseconds(100)) return;
      nb::gil_scoped_acquire acquired;
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      last = Clock::now();
    }
  };

  void prepare_once() const {
    static thread_local bool prepared = false;
    if (prepared || prepare_thread.is_none()) return;
    nb::gil_scoped_acquire acquired;
    prepare_thread();
    prepared = true;
  }

  std::atomic<bool> cancelled_ = false;
};

}  // namespace lacli::host
