#include "cuda/formulas/stage.hpp"

#include "cuda/formulas/items.hpp"
#include "cuda/kernels/factorizations.hpp"

namespace lacli::cuda {

Stage::Stage(int device, bool single_precision, std::vector<std::size_t> scratch_bytes,
             std::vector<Step> steps, const std::vector<Instruction>& instructions)
    : device_(Device::get(device)),
      single_precision_(single_precision),
      scratch_bytes_(std::move(scratch_bytes)),
      steps_(std::move(steps)) {
  const Device::Scope scope(device);
  const std::size_t bytes = instructions.size() * sizeof(Instruction);
  instructions_.reset(new Buffer(device_, cudaStreamLegacy, bytes), [device](Buffer* buffer) {
    try {
      const Device::Scope scope(device);
      delete buffer;
    } catch (const Failure&) {
      // The process is ending, or the GPU has failed and taken the memory with it.
    }
  });
  LACLI_CHECKED(cudaMemcpy, instructions_->data(), instructions.data(), bytes, cudaMemcpyDefault);
}

// The memory of one run, and its steps.
struct Stage::Run {
  const Stage& stage;
  Session& session;
  std::vector<Input> arrays;
  const Input* arrays_on_device;
  Findings findings;
  std::int32_t* codes;
  bool* contradicted;

  Run(const Stage& stage, Session& session, std::vector<Input> given)
      : stage(stage), session(session), arrays(std::move(given)) {
    const std::size_t count = session.count;
    for (const std::size_t bytes : stage.scratch_bytes_) {
      arrays.push_back({.data = session.allocate(count * bytes), .item_bytes = Stride(bytes)});
    }
    // The verdicts and their flag are set in one call, and the rest shares their allocation.
    const std::size_t verdicts = (count + 1) * sizeof(Verdict),
                      table = arrays.size() * sizeof(Input);
    char* const memory = session.allocate(verdicts + table + count * (sizeof *codes + 1));
    findings.verdicts = reinterpret_cast<Verdict*>(memory);
    findings.blank = reinterpret_cast<unsigned*>(findings.verdicts + count);
    arrays_on_device = reinterpret_cast<const Input*>(memory + verdicts);
    codes = reinterpret_cast<std::int32_t*>(memory + verdicts + table);
    contradicted = reinterpret_cast<bool*>(codes + count);
    LACLI_CHECKED(cudaMemsetAsync, memory, -1, verdicts, session.stream());
    session.copy(memory + verdicts, arrays.data(), table);
  }

  void operator()(const FusedRun& run) const {
    const auto* const instructions =
        reinterpret_cast<const Instruction*>(stage.instructions_->data());
    (stage.single_precision_ ? run_fused<float> : run_fused<double>)(run, instructions,
                                                                     arrays_on_device, findings);
  }

  void operator()(const LargeProduct& product) const {
    if (stage.single_precision_) {
      product.complex ? multiply<Complex<float>>(product) : multiply<float>(product);
    } else {
      product.complex ? multiply<Complex<double>>(product) : multiply<double>(product);
    }
  }

  void operator()(const Command& command) const {
    Job job = command.job;
    job.count = session.count, job.info = codes;
    for (int k = 0; k <= Job::max_inputs; ++k) {
      if (command.inputs[k] < 0) continue;
      const int rows = job.inputs[k].rows, cols = job.inputs[k].cols;
      job.inputs[k] = arrays[command.inputs[k]];
      job.inputs[k].rows = rows, job.inputs[k].cols = cols;
    }
    for (int k = 0; k < Job::max_outputs; ++k) {
      if (command.outputs[k] < 0) continue;
      const Input& array = arrays[command.outputs[k]];
      job.outputs[k] = {
          .wanted = true, .data = const_cast<char*>(array.data), .item_bytes = array.item_bytes};
    }
    const Tally tally = command.runner->run(job, true, [] {}, contradicted);
    note_codes(codes, tally.contradictions ? contradicted : nullptr, command.order,
               command.takes_singular, findings);
  }

  std::vector<Incident> incidents() const {
    unsigned blank, count;
    session.fetch(&blank, findings.blank, sizeof blank);
    if (blank) return {};
    auto* const listed =
        reinterpret_cast<Incident*>(session.allocate(session.count * sizeof(Incident)));
    // The flag is zero now, and can count them.
    list_incidents(findings.verdicts, listed, findings.blank);
    session.fetch(&count, findings.blank, sizeof count);
    std::vector<Incident> found(count);
    session.fetch(found.data(), listed, count * sizeof(Incident));
    return found;
  }

 private:
  template <class S>
  void multiply(const LargeProduct& x) const {
    Products<S>::multiply(batch_of<S>(x.a, x.rows, x.depth), batch_of<S>(x.b, x.depth, x.cols),
                          batch_of<S>(x.c, x.rows, x.cols));
  }

  template <class S>
  Batch<S> batch_of(const Operand& view, int rows, int cols) const {
    const Input& array = arrays[view.array];
    // The kernels step evenly from one item to the next, so the plan copies a broadcast factor.
    if (array.index) throw std::logic_error("a large product cannot take an index");
    char* const data = const_cast<char*>(array.data);
    constexpr Stride real = sizeof(Real<S>);
    return {reinterpret_cast<S*>(data + view.offset * real),
            rows,
            cols,
            int(view.strides[1]) * real,
            int(view.strides[0]) * real,
            array.shared ? 0 : array.item_bytes};
  }
};

std::vector<Incident> Stage::run(int count, std::vector<Input> arrays,
                                 const std::function<void()>& poll) const {
  const Device::Scope scope(device_.index);
  Session session(device_, cudaStreamLegacy, count, false);
  const Run run(*this, session, std::move(arrays));
  for (std::size_t k = 0; k < steps_.size(); ++k) {
    if (k % 16 == 15) poll();
    std::visit(run, steps_[k]);
  }
  return run.incidents();
}

}  // namespace lacli::cuda
