// From the listing of a formula's stage, in Python, to steps that the threads run.
#pragma once

#include <nanobind/stl/vector.h>

#include "core/stage.hpp"
#include "host/bind_job.hpp"
#include "host/crew.hpp"

namespace lacli::host {

inline FormulaKernels formula_kernels(std::uintptr_t entry) {
  FormulaKernels kernels;
  reinterpret_cast<void (*)(FormulaKernels&)>(entry)(kernels);
  return kernels;
}

// The steps of one stage. It never changes once it is built, so runners can share it.
struct Steps {
  using Numbers = std::vector<std::int64_t>;

  // `listing` and the steps added are the records of lacli/formulas/listing.py.
  Steps(std::uintptr_t entry, nb::handle listing) : kernels(formula_kernels(entry)) {
    stage.shared_steps = field<int>(listing, "shared_steps");
    stage.in_lanes = field<int>(listing, "width") > 1;
    stage.single_precision = field<int>(listing, "real_bytes") == 4;
    stage.tile_items = field<int>(listing, "tile_items");
    stage.tile_bytes = field<std::size_t>(listing, "tile_bytes");
  }

  void add_transfer(nb::handle given) {
    Step& step = steps.emplace_back(field<bool>(given, "inwards") ? Step::load : Step::store);
    step.order = field<int>(given, "order"), step.array = field<int>(given, "array");
    step.offsets[0] = field<Stride>(given, "offset");
    step.reals = field<std::int64_t>(given, "reals");
  }

  // `kernel` is the address of one from another module, or 0.
  void add_loops(nb::handle given, std::uintptr_t kernel) {
    Step& step = steps.emplace_back(
        enumerator<Step::Kind>(given.attr("kind"), "load, store, map, fold, product"));
    const auto name = field<std::string>(given, "kernel");
    step.kernel = kernel ? reinterpret_cast<LoopKernel>(kernel)
                         : kernels.find(name.c_str(), stage.single_precision, stage.in_lanes);
    const auto extents = field<Numbers>(given, "extents");
    const nb::tuple views = given.attr("views");
    if (!step.kernel || extents.size() > Loops::most || views.size() > Loops::views) {
      throw std::logic_error("there is no kernel for " + name);
    }
    step.loops.depth = extents.size();
    std::ranges::copy(extents, step.loops.extents);
    for (std::size_t v = 0; v < views.size(); ++v) {
      step.offsets[v] = field<Stride>(views[v], "offset");
      step.sources[v] = field<int>(views[v], "array");
      step.parts[v] = field<int>(views[v], "parts");
      std::ranges::copy(field<Numbers>(views[v], "strides"), step.loops.strides[v]);
    }
  }

  void add_call(nb::handle given, const CpuFrame& frame, nb::dict options, char dtype, bool wide,
                bool in_place) {
    Step& step = steps.emplace_back(Step::call);
    step.order = field<int>(given, "order");
    step.takes_singular = field<bool>(given, "takes_singular");
    step.driver = frame.driver, step.wide = wide, step.in_place = in_place;
    step.job = make_job(frame.description, options, dtype);
    const auto place = [&](auto& array, nb::handle argument) {
      array.item_bytes = field<Stride>(argument, "item_bytes");
      const Step::Place found{field<int>(argument, "array"), field<Stride>(argument, "offset")};
      array.in_lanes = stage.in_lanes && found.array < 0;
      return found;
    };
    const nb::tuple inputs = given.attr("inputs"), outputs = given.attr("outputs");
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      Input& input = step.job.inputs[k];
      step.inputs[k] = place(input, inputs[k]);
      input.rows = field<int>(inputs[k], "rows"), input.cols = field<int>(inputs[k], "cols");
      input.shared = field<bool>(inputs[k], "shared");
    }
    step.inputs[Job::recalled_factors].array = field<int>(given, "factors");
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      Output& output = step.job.outputs[k];
      if ((output.wanted = !outputs[k].is_none())) step.outputs[k] = place(output, outputs[k]);
    }
  }

  FormulaKernels kernels;
  Stage stage{};
  std::vector<Step> steps;
};

class FormulaRunner : public Crew {
 public:
  // A block for each source and an array for each target. Returns the bytes of the incidents.
  nb::bytes run(const Steps& steps, std::int64_t count, nb::list blocks, nb::list arrays) {
    std::vector<Input> sources;
    std::vector<Output> targets;
    for (const nb::handle block : blocks) sources.push_back(input_of<HostArray>(block));
    for (const nb::handle array : arrays) targets.push_back(output_of<HostArray>(array));
    Stage stage = steps.stage;
    stage.steps = steps.steps.data(), stage.step_count = steps.steps.size();
    stage.sources = sources.data(), stage.targets = targets.data();
    const auto compute = [&](std::int64_t begin, std::int64_t end, Worker& worker) {
      steps.kernels.run(stage, begin, end, worker);
    };
    const Findings found = spread(count, compute, threads);
    return nb::bytes(found.incidents.data(), found.incidents.size() * sizeof(Incident));
  }

  // Real values (outer, length, inner), and int64 totals (outer, inner, 5).
  void add_up(std::uintptr_t entry, HostArray values, HostArray totals) {
    const FormulaKernels kernels = formula_kernels(entry);
    const auto extent = [&](int axis) { return std::int64_t(values.shape(axis)); };
    if (totals.nbytes() != extent(0) * extent(2) * sizeof(Summation::Total)) {
      throw nb::value_error("the totals do not fit the values");
    }
    const Summation sum{values.data(), reinterpret_cast<Summation::Total*>(bytes_of(totals)),
                        extent(0),     extent(1),
                        extent(2),     values.itemsize() == 4};
    const std::int64_t pieces = kernels.count_pieces(sum);
    chunk = 1 + pieces * 50'000 / (values.size() + 1);
    const auto add = [&](std::int64_t begin, std::int64_t end, Worker&) {
      kernels.add_pieces(sum, begin, end);
    };
    spread(pieces, add, threads);
  }
};

inline void bind_formulas(nb::module_& module) {
  nb::class_<Steps>(module, "Steps")
      .def(nb::init<std::uintptr_t, nb::handle>())
      .def("add_transfer", &Steps::add_transfer)
      .def("add_loops", &Steps::add_loops)
      .def("add_call", &Steps::add_call);
  nb::class_<FormulaRunner, Crew>(module, "FormulaRunner")
      .def(nb::init<>())
      .def("run", &FormulaRunner::run)
      .def("add_up", &FormulaRunner::add_up);
}

}  // namespace lacli::host
