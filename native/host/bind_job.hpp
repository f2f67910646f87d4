// From Python's description of a block to a Job, for the CPU's module and the GPU's alike.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>

#include <cstring>
#include <string>

#include "core/description.hpp"

namespace lacli::host {

namespace nb = nanobind;

inline nb::list words_of(const char* list) {
  return nb::list(nb::str(list).attr("replace")(",", " ").attr("split")());
}

// The enumerator whose place in the list the word has.
template <class Enum>
Enum enumerator(nb::handle word, const char* list) {
  return Enum(nb::cast<int>(words_of(list).attr("index")(word)));
}

// A frame's description as Python sees it. `Loaded` has it as a member.
template <class Loaded>
nb::class_<Loaded> bind_frame(nb::module_& module) {
  return nb::class_<Loaded>(module, "Frame")
      .def("describe",
           [](const Loaded& self) {
             const Description& frame = self.description;
             const char* const types[] = {"bool", "int", "float", "complex"};
             nb::dict facts, options;
             const Description::Field* field = frame.fields;
             for (const nb::handle name : words_of(frame.option_names)) {
               const char* const words = field->choices ? field->choices : types[field->type];
               options[name] = words_of(words);
               if (field++->given >= 0) options[name].attr("append")("NoneType");
             }
             facts["inputs"] = frame.inputs;
             facts["slots"] = words_of(frame.slot_names);
             facts["options"] = options;
             facts["valid_when_singular"] = frame.valid_when_singular;
             facts["has_wide_lanes"] = frame.has_wide_lanes;
             return facts;
           })
      .def("record_bytes", [](const Loaded& self, int m, int n, int entry_bytes) {
        const RecordBytes bytes = self.description.record_bytes;
        return bytes ? bytes(m, n, entry_bytes) : 0;
      });
}

// A job without arrays. `options` holds just those that the frame describes, and `dtype` is
// NumPy's letter.
inline Job make_job(const Description& frame, nb::dict options, char dtype) {
  using Field = Description::Field;
  Job job;
  job.dtype = Dtype(std::string("fdFD").find(dtype));
  const auto put = [&](int offset, auto x) { std::memcpy(job.options + offset, &x, sizeof x); };
  const nb::list names = words_of(frame.option_names);
  if (options.size() != names.size()) throw nb::value_error("the frame has other options");
  const Field* next = frame.fields;
  for (const nb::handle name : names) {
    const Field& field = *next++;
    const nb::object value = options[name];
    if (field.given >= 0) put(field.given, !value.is_none());
    if (field.given >= 0 && value.is_none()) continue;
    const auto part = [&](const char* which) { return nb::cast<double>(value.attr(which)); };
    // clang-format off
    switch (field.type) {
      case Field::flag: put(field.value, bool(nb::bool_(value))); break;
      case Field::integer: put(field.value, nb::cast<int>(value)); break;
      case Field::real: put(field.value, nb::cast<double>(value)); break;
      case Field::complex: put(field.value, Complex<double>{part("real"), part("imag")}); break;
      case Field::choice: put(field.value, enumerator<int>(value, field.choices)); break;
    }
    // clang-format on
  }
  return job;
}

// Points a job at arrays that the caller keeps alive: (items, index) for each input, an array or
// None for each slot, and info. The records of factors are `recalled` like an input, or `saved`
// like an output, unless they are None.
template <class Array>
void bind_arrays(Job& job, nb::list inputs, nb::list outputs, nb::handle info, nb::handle recalled,
                 nb::handle saved) {
  const auto view = [](nb::handle array) { return nb::cast<Array>(array, false); };
  const auto bytes_of = [](const Array& array) {
    return static_cast<char*>(const_cast<void*>(array.data()));
  };
  const auto item_bytes = [](const Array& array) {
    std::ptrdiff_t bytes = array.itemsize();
    for (std::size_t axis = 1; axis < array.ndim(); ++axis) bytes *= array.shape(axis);
    return bytes;
  };
  const auto bind_input = [&](Input& input, nb::handle block) {
    const Array items = view(block[0]);
    input.data = bytes_of(items), input.item_bytes = item_bytes(items);
    input.items = items.shape(0), input.shared = input.items == 1;
    input.rows = items.shape(1), input.cols = items.ndim() > 2 ? items.shape(2) : 1;
    if (!input.shared && !block[1].is_none())
      input.index = static_cast<const std::int64_t*>(view(block[1]).data());
  };
  const auto bind_output = [&](Output& output, nb::handle given) {
    if (given.is_none()) return;
    const Array array = view(given);
    output = {true, array.dtype() == nb::dtype<std::int32_t>(), bytes_of(array), item_bytes(array)};
  };

  if (inputs.size() > Job::max_inputs || outputs.size() > Job::max_outputs) {
    throw nb::value_error("too many arrays");
  }
  const Array codes = view(info);
  job.count = codes.size();
  job.info = reinterpret_cast<std::int32_t*>(bytes_of(codes));
  for (std::size_t k = 0; k < inputs.size(); ++k) bind_input(job.inputs[k], inputs[k]);
  for (std::size_t k = 0; k < outputs.size(); ++k) bind_output(job.outputs[k], outputs[k]);
  if (!recalled.is_none()) bind_input(job.inputs[Job::recalled_factors], recalled);
  bind_output(job.outputs[Job::saved_factors], saved);
}

inline nb::tuple as_tuple(const Tally& tally) {
  return nb::make_tuple(tally.contradictions, tally.retries, tally.doubts);
}

}  // namespace lacli::host
