// A runner for whole arrays on the GPU, of known shapes and dtypes. It makes the results and fills
// them in one step from Python.
#pragma once

#include "cuda/array.hpp"
#include "cuda/bound_runner.hpp"

namespace lacli::cuda {

class Call {
 public:
  // The runner has to outlive it. `batch` is the shape of info.
  Call(int device, BoundRunner& runner, Shape batch)
      : device_(device), runner_(runner), job_(runner.job), batch_(batch) {
    job_.count = std::reduce(batch.begin(), batch.end(), std::size_t(1), std::multiplies());
    bytes_ = padded(job_.count * sizeof *job_.info);
  }

  // An input has one item, or one for each matrix.
  void add_input(std::size_t items, std::size_t rows, std::size_t cols, nb::dlpack::dtype dtype) {
    if (inputs_.size() == Job::max_inputs) throw nb::value_error("too many arrays");
    job_.inputs[inputs_.size()] = {.item_bytes = std::ptrdiff_t(rows * cols * dtype.bits / 8),
                                   .items = std::int64_t(items),
                                   .shared = items == 1,
                                   .rows = int(rows),
                                   .cols = int(cols)};
    inputs_.push_back({0, {items, rows, cols}, dtype});
  }

  // `shape` is that of the whole array.
  void add_output(int slot, Shape shape, nb::dlpack::dtype dtype, std::ptrdiff_t item_bytes) {
    if (slot < 0 || slot >= Job::max_outputs) throw nb::value_error("there is no such slot");
    const bool integer = dtype == nb::dtype<std::int32_t>();
    job_.outputs[slot] = {.wanted = true, .integer = integer, .item_bytes = item_bytes};
    outputs_.push_back({slot, shape, dtype, bytes_});
    bytes_ += padded(job_.count * item_bytes);
  }

  // Returns the outputs, info, and a tally.
  nb::list run_whole(const std::vector<const Array*>& arrays) const {
    if (arrays.size() != inputs_.size()) throw nb::value_error("the call has other inputs");
    Job job = job_;
    std::vector<Array> dense, results;
    for (std::size_t k = 0; k < inputs_.size(); ++k) {
      const Layout& x = inputs_[k];
      job.inputs[k].data = arrays[k]->is_dense_of(x.dtype)
                               ? arrays[k]->data()
                               : dense.emplace_back(arrays[k]->converted(x.shape, x.dtype)).data();
    }
    std::optional<Array> shared;
    if (bytes_ <= most_shared) shared.emplace(device_, Shape{bytes_}, nb::dtype<std::uint8_t>());
    results.reserve(outputs_.size() + 1);
    const auto make = [&](const Layout& x) {
      return shared ? results.emplace_back(*shared, x.offset, x.shape, x.dtype).data()
                    : results.emplace_back(device_, x.shape, x.dtype).data();
    };
    for (const Layout& x : outputs_) job.outputs[x.slot].data = make(x);
    job.info = reinterpret_cast<std::int32_t*>(make({0, batch_, nb::dtype<std::int32_t>()}));
    const nb::tuple tally = runner_.run_released(job, true);
    nb::list found;
    for (Array& result : results) found.append(nb::cast(std::move(result)));
    found.append(tally);
    return found;
  }

 private:
  struct Layout {
    int slot;
    Shape shape;
    nb::dlpack::dtype dtype;
    std::size_t offset = 0;
  };

  // Small results share one allocation, each aligned as one of its own would be.
  static constexpr std::size_t most_shared = 64 << 10;
  static std::size_t padded(std::size_t bytes) { return (bytes + 255) / 256 * 256; }

  int device_;
  BoundRunner& runner_;
  Job job_;
  Shape batch_;
  std::size_t bytes_;
  std::vector<Layout> inputs_, outputs_;
};

}  // namespace lacli::cuda
