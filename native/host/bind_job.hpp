// From Python's description of a block to a Job.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>

#include <initializer_list>
#include <string>

#include "core/job.hpp"

namespace lacli::host {

namespace nb = nanobind;

// The enumerator whose place among `names` the text has.
template <class Enum>
Enum enumerator(nb::handle text, std::initializer_list<const char*> names) {
  const std::string given = text.is_none() ? "none" : nb::cast<std::string>(text);
  int place = 0;
  for (const char* name : names) {
    if (given == name) return Enum(place);
    ++place;
  }
  throw nb::value_error(("unknown value " + given).c_str());
}

inline Dtype read_dtype(nb::handle name) {
  return enumerator<Dtype>(name, {"float32", "float64", "complex64", "complex128"});
}

// Reads the fields of a lacli.operations.Operation; those that it lacks keep their defaults.
inline Options read_options(nb::handle operation) {
  Options options;
  const nb::dict fields = nb::borrow<nb::dict>(operation.attr("__dict__"));
  for (const auto& [key, value] : fields) {
    const std::string name = nb::cast<std::string>(key);
    const auto is = [&value = value](const char* text) { return value.equal(nb::str(text)); };
    const bool set = bool(nb::bool_(value));
    if (name == "uplo") options.upper = is("upper"), options.check_triangle = !set;
    if (name == "side") options.right = is("right");
    if (name == "full") options.full = set;
    if (name == "pivoting") options.pivoting = set;
    if (name == "descending") options.descending = set;
    if (name == "unit_diagonal") options.unit_diagonal = set;
    if (name == "downdate") options.downdate = set;
    if (name == "assume") options.positive = options.check_triangle = is("positive");
    if (name == "rtol" && !value.is_none()) options.rtol = nb::cast<double>(value);
    if (name == "min_rcond" && !value.is_none()) options.min_rcond = nb::cast<double>(value);
    if (name == "keep" && set) options.keep = nb::cast<int>(value);
    if (name == "low" && set) options.low = nb::cast<int>(value);
    if (name == "high" && set) options.high = nb::cast<int>(value);
    if (name == "trans") options.trans = enumerator<Trans>(value, {"n", "t", "c"});
    if (name == "sort") {
      options.sort =
          enumerator<Sort>(value, {"none", "real", "imag", "abs", "lhp", "rhp", "iuc", "ouc"});
    }
    if (name == "alpha") {
      options.alpha_re = nb::cast<double>(value.attr("real"));
      options.alpha_im = nb::cast<double>(value.attr("imag"));
    }
  }
  return options;
}

using HostArray = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;

template <class Array>
std::ptrdiff_t item_bytes(const Array& array) {
  std::ptrdiff_t bytes = array.itemsize();
  for (std::size_t axis = 1; axis < array.ndim(); ++axis) bytes *= array.shape(axis);
  return bytes;
}

// Points a job at arrays that the caller keeps alive: (items, index) for each input, an array or
// None for each slot, and info.
template <class Array = HostArray>
void bind_arrays(Job& job, nb::list inputs, nb::list outputs, nb::handle info) {
  const auto view = [](nb::handle array) { return nb::cast<Array>(array, false); };
  const auto writable = [](const Array& array) {
    return static_cast<char*>(const_cast<void*>(array.data()));
  };
  const Array codes = view(info);
  job.count = codes.size();
  job.info = reinterpret_cast<std::int32_t*>(writable(codes));
  if (inputs.size() > Job::max_inputs || outputs.size() > Job::max_outputs) {
    throw nb::value_error("too many arrays");
  }
  for (std::size_t position = 0; position < inputs.size(); ++position) {
    const Array items = view(inputs[position][0]);
    const nb::object index = inputs[position][1];
    Input& input = job.inputs[position];
    input.data = static_cast<const char*>(items.data());
    input.item_bytes = item_bytes(items);
    input.shared = items.shape(0) == 1;
    input.rows = items.shape(1);
    input.cols = items.ndim() > 2 ? items.shape(2) : 1;
    if (!input.shared && !index.is_none())
      input.index = static_cast<const std::int64_t*>(view(index).data());
  }
  for (std::size_t slot = 0; slot < outputs.size(); ++slot) {
    if (outputs[slot].is_none()) continue;
    const Array array = view(outputs[slot]);
    job.outputs[slot] = {true, array.dtype() == nb::dtype<std::int32_t>(), writable(array),
                         item_bytes(array)};
  }
}

}  // namespace lacli::host
