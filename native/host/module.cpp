// _lacli.host: loads a frame from one of the modules beside it, and runs it on all cores. Compiled
// for the baseline instruction set, since it is the one that chooses.
#include <dlfcn.h>
#include <nanobind/stl/unordered_map.h>
#include <nanobind/stl/vector.h>

#include <stdexcept>

#include "host/bind_job.hpp"
#include "host/bind_stage.hpp"
#include "host/call.hpp"
#include "host/determinants.hpp"
#include "host/environment.hpp"
#include "host/float_mode.hpp"
#include "host/headroom.hpp"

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
  nb::class_<Crew>(module, "Crew")
      .def_rw("threads", &Crew::threads)
      .def_rw("chunk", &Crew::chunk)
      .def_rw("libraries", &Crew::libraries)
      .def_rw("own_routines", &Crew::own_routines)
      .def_rw("prepare_thread", &Crew::prepare_thread, nb::arg().none())
      .def("cancel", &Crew::cancel);
  nb::class_<Runner, Crew>(module, "Runner")
      .def(nb::init<const CpuFrame&, nb::dict, char>())
      .def_rw("wide", &Runner::wide)
      .def_rw("in_place", &Runner::in_place)
      .def("run", &Runner::run, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
           nb::arg().none());
  nb::class_<EnvironmentWatch>(module, "EnvironmentWatch")
      .def(nb::init<const std::vector<std::string>&>())
      .def("version", &EnvironmentWatch::version);
  module.def("multiply_by_exp", &multiply_by_exp);
  bind_calls(module);
  bind_formulas(module);
}
