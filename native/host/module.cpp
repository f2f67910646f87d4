// _lacli.host: loads a frame from one of the modules beside it, and runs it on all cores. Compiled
// for the baseline instruction set, since it is the one that chooses.
#include <dlfcn.h>
#include <nanobind/stl/unordered_map.h>
#include <nanobind/stl/vector.h>

#include <exception>
#include <stdexcept>
#include <unordered_map>

#include "core/worker.hpp"
#include "host/bind_job.hpp"
#include "host/float_mode.hpp"
#include "host/headroom.hpp"
#include "host/pool.hpp"
#include "host/shares.hpp"
#include "host/workspace.hpp"

namespace lacli::host {
namespace {

std::vector<std::string> supported_isas() {
  std::vector<std::string> names;
#if defined(__x86_64__)
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")) {
    names.push_back("avx512");
  }
  if (avx2) names.push_back("avx2");
#endif
  names.push_back("baseline");
  return names;
}

// The address of lacli_NAME in MODULE.so, from this module's folder. It stays loaded.
std::uintptr_t exported(const std::string& module, const std::string& name) {
  Dl_info self;
  dladdr(reinterpret_cast<void*>(&supported_isas), &self);
  std::string path = self.dli_fname;
  path.replace(path.rfind('/') + 1, std::string::npos, module + ".so");
  void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const kernel = library ? dlsym(library, ("lacli_" + name).c_str()) : nullptr;
  if (!kernel) throw std::runtime_error(dlerror());
  return reinterpret_cast<std::uintptr_t>(kernel);
}

using Addresses = std::unordered_map<std::string, std::uintptr_t>;

// The routines of one copy of BLAS and LAPACK.
struct RoutineTable {
  Addresses addresses;
};

class ThreadWorker final : public Worker {
 public:
  ThreadWorker(const RoutineTable* library, const Addresses& own_routines)
      : library_(library), own_routines_(own_routines) {}
  ~ThreadWorker() { workspace_.trim(); }

  Arena& fresh_arena() override { return workspace_.fresh(); }
  void* routine(const char* name) override {
    const auto own = own_routines_.find(name);
    return reinterpret_cast<void*>(own != own_routines_.end() ? own->second
                                                              : library_->addresses.at(name));
  }

 private:
  static Workspace& own_workspace() {
    static thread_local Workspace workspace;
    return workspace;
  }

  Workspace& workspace_ = own_workspace();
  const RoutineTable* library_;
  const Addresses& own_routines_;
};

// One operation, with its options, on one route.
class Runner {
 public:
  Runner(const CpuFrame& frame, nb::dict options, char dtype)
      : driver_(frame.driver), job_(make_job(frame.description, options, dtype)) {}

  bool wide = false, in_place = false;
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

  nb::tuple run(nb::list inputs, nb::list outputs, nb::handle info, nb::handle recalled,
                nb::handle saved) {
    Job job = job_;
    bind_arrays<nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>>(job, inputs, outputs, info,
                                                                    recalled, saved);
    Pool& pool = Pool::instance();
    const std::int64_t chunks = (job.count + chunk - 1) / chunk;
    const int crew = std::clamp<std::int64_t>(chunks, 1, threads);
    Shares shares(chunks, crew);
    std::vector<Tally> tallies(crew);
    std::atomic<bool> failed = false;
    std::exception_ptr failure;
    const auto task = [&](int thread) {
      try {
        if (thread > 0) prepare_once();
        const DefaultFloatMode mode;
        ThreadWorker worker(libraries.empty() ? nullptr : libraries[thread % libraries.size()],
                            own_routines);
        worker.wide = wide, worker.in_place = in_place;
        SignalCheck signals;
        int stretch = thread;
        for (std::int64_t taken; !cancelled_ && !failed && (taken = shares.take(stretch)) >= 0;) {
          driver_(job, taken * chunk, std::min((taken + 1) * chunk, job.count), worker);
          if (thread == 0) signals.poll();
        }
        tallies[thread] = worker.tally;
      } catch (...) {
        if (!failed.exchange(true)) failure = std::current_exception();
      }
    };
    {
      nb::gil_scoped_release released;
      std::lock_guard turn(pool.turn);
      pool.run(crew, task);
    }
    if (failure) std::rethrow_exception(failure);
    for (int thread = 1; thread < crew; ++thread) tallies[0] += tallies[thread];
    return as_tuple(tallies[0]);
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

  Driver driver_;
  Job job_;
  std::atomic<bool> cancelled_ = false;
};

// For Python's `with`.
struct FloatModeBlock {
  std::optional<DefaultFloatMode> mode;
};

}  // namespace
}  // namespace lacli::host

NB_MODULE(host, module) {
  using namespace lacli;
  using namespace lacli::host;
  using Released = nb::call_guard<nb::gil_scoped_release>;
  nb::set_leak_warnings(false);
  module.def("supported_isas", &supported_isas);
  module.def("exported", &exported);
  module.attr("INFO_RETRY") = info::retry;
  module.attr("INFO_DOUBTFUL") = info::doubtful;
  module.attr("PUBLIC_CODES") =
      nb::make_tuple(info::outside_range, info::not_finite, info::overflow, info::below_min_rcond);
  module.def("capsule_address",
             [](nb::capsule capsule) { return reinterpret_cast<std::uintptr_t>(capsule.data()); });
  module.attr("thread_bytes") = thread_bytes;
  module.def("mappings_are_limited", &mappings_are_limited);
  module.def("share_one_heap", &share_one_heap);
  module.def("has_room", &has_room);
  module.def("affordable_threads", &affordable_threads);
  module.def("startable_threads", &startable_threads);
  nb::class_<FloatModeBlock>(module, "DefaultFloatMode")
      .def(nb::init<>())
      .def("__enter__", [](FloatModeBlock& self) { self.mode.emplace(); })
      .def("__exit__", [](FloatModeBlock& self, nb::args) { self.mode.reset(); });
  nb::class_<OpenBlasFloatModes>(module, "OpenBlasFloatModes")
      .def(nb::init<std::uintptr_t>())
      .def("set_default", &OpenBlasFloatModes::set_default, Released())
      .def("restore", &OpenBlasFloatModes::restore, Released());
  nb::class_<RoutineTable>(module, "RoutineTable").def(nb::init<Addresses>());
  bind_frame<CpuFrame>(module).def(
      "__init__", [](CpuFrame* self, const std::string& from, const std::string& name) {
        reinterpret_cast<void (*)(CpuFrame&)>(exported(from, name))(*new (self) CpuFrame);
      });
  nb::class_<Runner>(module, "Runner")
      .def(nb::init<const CpuFrame&, nb::dict, char>())
      .def_rw("wide", &Runner::wide)
      .def_rw("in_place", &Runner::in_place)
      .def_rw("threads", &Runner::threads)
      .def_rw("chunk", &Runner::chunk)
      .def_rw("libraries", &Runner::libraries)
      .def_rw("own_routines", &Runner::own_routines)
      .def_rw("prepare_thread", &Runner::prepare_thread, nb::arg().none())
      .def("cancel", &Runner::cancel)
      .def("run", &Runner::run, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
           nb::arg().none());
}
