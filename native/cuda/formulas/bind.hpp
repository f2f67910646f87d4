// From the records of lacli/formulas/fusion.py to a stage, and the functions on arrays of items.
#pragma once

#include <nanobind/stl/vector.h>

#include "cuda/array.hpp"
#include "cuda/bound_runner.hpp"
#include "cuda/formulas/items.hpp"
#include "cuda/formulas/stage.hpp"
#include "cuda/formulas/totals.hpp"

namespace lacli::cuda {

using host::field;
using Numbers = std::vector<std::int64_t>;

inline Operand operand_of(nb::handle given) {
  Operand view;
  view.array = field<int>(given, "array"), view.offset = field<std::int64_t>(given, "offset");
  view.term_stride = field<std::int64_t>(given, "term_stride");
  view.skipped = field<unsigned>(given, "skipped");
  const auto strides = field<Numbers>(given, "strides");
  if (strides.size() > Operand::most_axes) throw nb::value_error("too many axes");
  std::ranges::copy(strides, view.strides);
  return view;
}

inline Instruction instruction_of(nb::handle given) {
  const auto name = field<std::string>(given, "function");
  Instruction step{name == "load"    ? Instruction::load
                   : name == "store" ? Instruction::store
                                     : Instruction::compute};
  if (step.kind == Instruction::compute && (step.function = find_function(name.c_str())) < 0) {
    throw std::logic_error("there is no kernel for " + name);
  }
  int v = 0;
  for (const nb::handle view : given.attr("views")) step.views[v++] = operand_of(view);
  for (const std::int64_t extent : field<Numbers>(given, "extents"))
    step.extents[step.axes++] = AxisLength(extent);
  step.entries = field<unsigned>(given, "entries");
  step.terms = field<unsigned>(given, "terms"), step.spread = field<unsigned>(given, "spread");
  step.order = field<int>(given, "order");
  step.type = host::enumerator<Instruction::Type>(given.attr("kind"), "real, index, truth");
  return step;
}

// Collects the steps of a stage.
struct StageBuilder {
  void add_fused(nb::handle given) {
    FusedRun run{int(instructions.size())};
    for (const nb::handle step : given.attr("instructions")) {
      const Instruction next = instruction_of(step);
      if (run.count++ > 0) instructions.back().waits = next.kind != Instruction::load;
      instructions.push_back(next);
    }
    run.shift = field<int>(given, "shift"), run.pitch = field<int>(given, "pitch");
    run.pieces = field<unsigned>(given, "pieces"), run.piece = field<unsigned>(given, "piece");
    steps.push_back(run);
  }

  void add_product(nb::handle given) {
    const nb::tuple views = given.attr("views");
    steps.push_back(LargeProduct{operand_of(views[0]), operand_of(views[1]), operand_of(views[2]),
                                 field<int>(given, "rows"), field<int>(given, "cols"),
                                 field<int>(given, "depth"), field<bool>(given, "is_complex")});
  }

  // The caller keeps the runner alive for as long as the stage.
  void add_command(nb::handle given, BoundRunner& runner) {
    Command command{&runner, runner.job};
    std::ranges::fill(command.inputs, -1), std::ranges::fill(command.outputs, -1);
    std::ranges::copy(field<Numbers>(given, "inputs"), command.inputs);
    std::ranges::copy(field<Numbers>(given, "outputs"), command.outputs);
    command.inputs[Job::recalled_factors] = field<int>(given, "factors");
    Input* input = command.job.inputs;
    for (const nb::handle shape : given.attr("shapes")) {
      input->rows = nb::cast<int>(shape[0]), input++->cols = nb::cast<int>(shape[1]);
    }
    command.order = field<int>(given, "order");
    command.takes_singular = field<bool>(given, "takes_singular");
    steps.push_back(command);
  }

  std::vector<Stage::Step> steps;
  std::vector<Instruction> instructions;
};

// The numbers of a dense array, or null for None.
template <class T>
T* numbers_of(nb::handle array) {
  return array.is_none() ? nullptr : reinterpret_cast<T*>(nb::cast<const Array&>(array).data());
}

// The items that the places from `first` on use, of an array and its index.
inline Input items_of(const Array& array, nb::handle index, std::int64_t first = 0) {
  Input input{.data = array.data(), .item_bytes = Stride(array.row_bytes())};
  input.items = array.shape[0], input.shared = input.items == 1;
  if (input.shared) return input;
  if (index.is_none()) {
    input.data += first * input.item_bytes;
  } else {
    input.index = numbers_of<std::int64_t>(index) + first;
  }
  return input;
}

// Runs kernels on so many items of that GPU.
inline void with_session(int device, int count, const auto& work) {
  const nb::gil_scoped_release released;
  const Device::Scope scope(device);
  const Session session(Device::get(device), cudaStreamLegacy, count, false);
  work();
}

inline void bind_formulas(nb::module_& module) {
  nb::class_<StageBuilder>(module, "StageBuilder")
      .def(nb::init<>())
      .def("add_fused", &StageBuilder::add_fused)
      .def("add_product", &StageBuilder::add_product)
      .def("add_command", &StageBuilder::add_command)
      .def("finish", [](const StageBuilder& self, int device, bool single, Shape scratch_bytes) {
        return Stage(device, single, scratch_bytes, self.steps, self.instructions);
      });

  // With a pair (items, index) for each source and target. Returns the bytes of the incidents.
  nb::class_<Stage>(module, "Stage")
      .def("run", [](const Stage& self, std::int64_t first, int count, nb::list blocks) {
        std::vector<Input> arrays;
        for (const nb::handle block : blocks) {
          arrays.push_back(items_of(nb::cast<const Array&>(block[0]), block[1], first));
        }
        std::vector<Incident> found;
        {
          const nb::gil_scoped_release released;
          const host::DefaultFloatMode mode;
          found = self.run(count, std::move(arrays), check_signals);
        }
        return nb::bytes(found.data(), found.size() * sizeof(Incident));
      });

  module.def(
      "move_items",
      [](int count, const Array& from, nb::handle taken, const Array& to, nb::handle places) {
        const Input items = items_of(from, taken);
        const auto* const targets = numbers_of<std::int64_t>(places);
        with_session(to.device, count, [&] { move_items(items, to.data(), targets); });
      },
      nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg().none());

  module.def("fill_index", [](const Array& index, std::int64_t start, Numbers extents,
                              Numbers strides) {
    if (extents.size() > Broadcast::most_axes) throw nb::value_error("too many axes");
    Broadcast broadcast{int(extents.size())};
    std::ranges::copy(extents, broadcast.extents), std::ranges::copy(strides, broadcast.strides);
    with_session(index.device, index.shape[0], [&] {
      fill_index(broadcast, start, reinterpret_cast<std::int64_t*>(index.data()));
    });
  });

  // `state` has the counts of the totals, and then their numbers.
  module.def(
      "reduce",
      [](nb::handle function, const Array& terms, bool single, nb::handle places, nb::handle codes,
         const Array& state, int totals) {
        auto* const counts = reinterpret_cast<std::int64_t*>(state.data());
        const Reduction reduction{host::enumerator<Reduction::Function>(function, "sum, min, max"),
                                  terms.data(),
                                  int(terms.row_bytes() / (single ? 4 : 8)),
                                  single,
                                  numbers_of<std::int64_t>(places),
                                  numbers_of<std::int32_t>(codes),
                                  counts,
                                  counts + totals,
                                  totals};
        with_session(terms.device, terms.shape[0], [&] { reduce(reduction); });
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg());
}

}  // namespace lacli::cuda
