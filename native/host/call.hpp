// A runner for whole arrays of known shapes and dtypes. It makes the results and fills them in one
// step from Python, and a small job stays on the calling thread, without any lock.
#pragma once

#include <algorithm>
#include <optional>

#include "host/blas_threads.hpp"
#include "host/runner.hpp"

namespace lacli::host {

// The memory of a NumPy array, which the caller keeps alive.
struct Memory {
  explicit Memory(nb::handle array) {
    Py_buffer view;
    if (PyObject_GetBuffer(array.ptr(), &view, PyBUF_STRIDES) != 0) throw nb::python_error();
    data = static_cast<char*>(view.buf), bytes = view.len;
    const std::uintptr_t alignment = view.itemsize < 8 ? 4 : 8;
    dense = PyBuffer_IsContiguous(&view, 'C') && std::uintptr_t(data) % alignment == 0;
    PyBuffer_Release(&view);
  }

  char* data;
  std::ptrdiff_t bytes;
  // In row-major order, and aligned for the kernels.
  bool dense;
};

class Call : public Runner {
 public:
  Call(const CpuFrame& frame, nb::dict options, char dtype) : Runner(frame, options, dtype) {
    const nb::module_ numpy = nb::module_::import_("numpy");
    empty_ = numpy.attr("empty"), astype_ = numpy.attr("ndarray").attr("astype");
    dtype_ = numpy.attr("dtype")(nb::str(&dtype, 1));
  }

  // If set, a job asks it for a single thread.
  BlasThreads* blas_threads = nullptr;
  // Without it, info and the tally may be None where all codes are 0.
  bool needs_info = true;

  // `index` is as in a block. An input that is `cast` comes in another dtype.
  void add_input(std::int64_t items, int rows, int cols, nb::object index, bool cast) {
    if (sources_.size() == Job::max_inputs) throw nb::value_error("too many arrays");
    Input& input = job_.inputs[sources_.size()];
    input.items = items, input.shared = items == 1, input.rows = rows, input.cols = cols;
    input.item_bytes = field<std::ptrdiff_t>(dtype_, "itemsize") * rows * cols;
    if (!input.shared && !index.is_none())
      input.index = reinterpret_cast<const std::int64_t*>(Memory(index).data);
    sources_.push_back({index, cast});
    input_bytes_ += items * input.item_bytes;
  }

  // `shape` is that of the whole array.
  void add_output(int slot, nb::tuple shape, nb::object dtype, std::ptrdiff_t item_bytes) {
    if (slot < 0 || slot >= Job::max_outputs) throw nb::value_error("there is no such slot");
    const bool integer = field<char>(dtype, "kind") == 'i';
    job_.outputs[slot] = {.wanted = true, .integer = integer, .item_bytes = item_bytes};
    targets_.push_back({slot, shape, dtype});
  }

  void set_batch(nb::tuple batch, nb::object info_dtype) {
    job_.count = 1;
    for (const nb::handle extent : batch) job_.count *= nb::cast<std::int64_t>(extent);
    info_ = {0, batch, info_dtype};
  }

  // Returns the outputs, info, and a tally, which is None if there is nothing to tell or to redo.
  nb::list run_whole(nb::tuple arrays, int among) {
    if (arrays.size() != sources_.size()) throw nb::value_error("the call has other inputs");
    Job job = job_;
    nb::object copies[Job::max_inputs];
    for (std::size_t k = 0; k < sources_.size(); ++k) {
      std::optional<Memory> memory;
      if (!sources_[k].cast) memory.emplace(arrays[k]);
      if (!memory || !memory->dense) memory.emplace(copies[k] = dense_copy(arrays[k]));
      Input& input = job.inputs[k];
      if (memory->bytes != input.items * input.item_bytes)
        throw nb::value_error("the call has other inputs");
      input.data = memory->data;
    }
    nb::list results;
    for (const Target& target : targets_) {
      const nb::object array = empty_(target.shape, target.dtype);
      job.outputs[target.slot].data = Memory(array).data;
      results.append(array);
    }
    std::int32_t few_codes[256];
    nb::object info = nb::none();
    const auto make_info = [&] {
      return reinterpret_cast<std::int32_t*>(Memory(info = empty_(info_.shape, info_.dtype)).data);
    };
    job.info = needs_info || job.count > std::ssize(few_codes) ? make_info() : few_codes;

    const BlasThreads::PreferOne single(blas_threads);
    const Tally tally = job.count <= chunk ? run_here(job) : share_out(job, among);
    std::int32_t any_code = 0;
    for (std::int64_t i = 0; i < job.count; ++i) any_code |= job.info[i];
    const bool eventful = any_code || (needs_info && tally.contradictions);
    if (eventful && info.is_none()) std::copy_n(few_codes, job.count, make_info());
    results.append(info);
    results.append(eventful ? nb::object(as_tuple(tally)) : nb::none());
    return results;
  }

 private:
  // Getting the GIL back from a busy thread takes milliseconds, so a job this small keeps it.
  static constexpr std::ptrdiff_t brief_bytes = 4096;

  struct Source {
    nb::object index;
    bool cast;
  };
  struct Target {
    int slot;
    nb::object shape, dtype;
  };

  nb::object dense_copy(nb::handle array) const {
    const DefaultFloatMode mode;
    return astype_(array, dtype_, row_major_);
  }

  Tally run_here(const Job& job) const {
    std::optional<nb::gil_scoped_release> released;
    if (input_bytes_ > brief_bytes) released.emplace();
    const DefaultFloatMode mode;
    ThreadWorker worker(libraries.empty() ? nullptr : libraries[0], own_routines);
    compute(job, 0, job.count, worker);
    return worker.tally;
  }

  nb::object empty_, astype_, dtype_, row_major_ = nb::str("C");
  std::vector<Source> sources_;
  std::vector<Target> targets_;
  Target info_;
  std::ptrdiff_t input_bytes_ = 0;
};

inline void bind_calls(nb::module_& module) {
  nb::class_<BlasThreads>(module, "BlasThreads")
      .def(nb::init<std::uintptr_t, std::uintptr_t>())
      .def("of_user", &BlasThreads::of_user)
      .def("hold", &BlasThreads::hold)
      .def("release", &BlasThreads::release)
      .def("release_all", &BlasThreads::release_all);
  nb::class_<Call, Runner>(module, "Call")
      .def(nb::init<const CpuFrame&, nb::dict, char>())
      .def_rw("blas_threads", &Call::blas_threads, nb::arg().none())
      .def_rw("needs_info", &Call::needs_info)
      .def("add_input", &Call::add_input, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
           nb::arg())
      .def("add_output", &Call::add_output)
      .def("set_batch", &Call::set_batch)
      .def("run_whole", &Call::run_whole);
}

}  // namespace lacli::host
