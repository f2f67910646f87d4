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

template <class T>
T field(nb::handle object, const char* name) {
  return nb::cast<T>(object.attr(name));
}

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

template <class Array>
char* bytes_of(const Array& array) {
  return static_cast<char*>(const_cast<void*>(array.data()));
}

template <class Array>
std::ptrdiff_t item_bytes_of(const Array& array) {
  std::ptrdiff_t bytes = array.itemsize();
  for (std::size_t axis = 1; axis < array.ndim(); ++axis) bytes *= array.shape(axis);
  return bytes;
}

// Of a block (items, index). As with all arrays here, the caller keeps them alive.
template <class Array>
Input input_of(nb::handle block) {
  const Array items = nb::cast<Array>(block[0], false);
  Input input;
  input.data = bytes_of(items), input.item_bytes = item_bytes_of(items);
  input.items = items.shape(0), input.shared = input.items == 1;
  input.rows = items.ndim() > 1 ? items.shape(1) : 1;
  input.cols = items.ndim() > 2 ? items.shape(2) : 1;
  if (!input.shared && !block[1].is_none())
    input.index = static_cast<const std::int64_t*>(nb::cast<Array>(block[1], false).data());
  return input;
}

// Of an array, or of None.
template <class Array>
Output output_of(nb::handle given) {
  if (given.is_none()) return {};
  const Array array = nb::cast<Array>(given, false);
  return {.wanted = true,
          .integer = array.dtype() == nb::dtype<std::int32_t>(),
          .data = bytes_of(array),
          .item_bytes = item_bytes_of(array)};
}

// Points a job at a block for each input, an array or None for each slot, and info. The records of
// factors are `recalled` like an input, or `saved` like an output, unless they are None.
template <class Array>
void bind_arrays(Job& job, nb::list inputs, nb::list outputs, nb::handle info, nb::handle recalled,
                 nb::handle saved) {
  if (inputs.size() > Job::max_inputs || outputs.size() > Job::max_outputs) {
    throw nb::value_error("too many arrays");
  }
  const Array codes = nb::cast<Array>(info, false);
  job.count = codes.size();
  job.info = reinterpret_cast<std::int32_t*>(bytes_of(codes));
  for (std::size_t k = 0; k < inputs.size(); ++k) job.inputs[k] = input_of<Array>(inputs[k]);
  for (std::size_t k = 0; k < outputs.size(); ++k) job.outputs[k] = output_of<Array>(outputs[k]);
  if (!recalled.is_none()) job.inputs[Job::recalled_factors] = input_of<Array>(recalled);
  job.outputs[Job::saved_factors] = output_of<Array>(saved);
}

inline nb::tuple as_tuple(const Tally& tally) {
  return nb::make_tuple(tally.contradictions, tally.retries, tally.doubts);
}

}  // namespace lacli::host
