// A runner as Python holds it: with its options, and taking Python's arrays.
#pragma once

#include "cuda/runtime/runner.hpp"
#include "host/bind_job.hpp"
#include "host/float_mode.hpp"

namespace lacli::cuda {

namespace nb = nanobind;

inline void check_signals() {
  const nb::gil_scoped_acquire acquired;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

struct BoundRunner : Runner {
  BoundRunner(int device, const GpuFrame& frame, nb::dict options, char dtype, nb::handle route)
      : Runner(device, frame, host::enumerator<Route>(route, "threads, squads, batch, libraries")),
        job(host::make_job(frame.description, options, dtype)) {}

  nb::tuple solve(nb::list inputs, nb::list outputs, nb::handle info, nb::handle recalled,
                  nb::handle saved, bool resident) {
    Job bound = job;
    host::bind_arrays<nb::ndarray<nb::ro, nb::c_contig>>(bound, inputs, outputs, info, recalled,
                                                         saved);
    return run_released(bound, resident);
  }

  // Other Python threads run meanwhile.
  nb::tuple run_released(const Job& bound, bool resident) {
    Tally tally;
    {
      const nb::gil_scoped_release released;
      // The host rounds options, and the libraries do a part of their work there.
      const host::DefaultFloatMode mode;
      tally = run(bound, resident, check_signals);
    }
    return host::as_tuple(tally);
  }

  Job job;
};

}  // namespace lacli::cuda
