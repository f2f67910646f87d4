// The steps of a formula that run together on a GPU: fused runs, large products and commands.
//
// Its arrays are numbered: the sources, the targets, and then the scratch arrays, which carry a
// value from one step to a later one. All work goes to the legacy default stream.
#pragma once

#include <memory>
#include <variant>
#include <vector>

#include "cuda/formulas/fused.hpp"
#include "cuda/runtime/runner.hpp"

namespace lacli::cuda {

// C = A B. The strides of each view are those of its columns and its rows.
struct LargeProduct {
  Operand c, a, b;
  int rows, cols, depth;
  bool complex;
};

struct Command {
  Runner* runner;
  Job job;
  // The array for each place of the job, or -1.
  int inputs[Job::max_inputs + 1], outputs[Job::max_outputs];
  int order;
  bool takes_singular;
};

// It never changes once it is built, so solvers can share it.
class Stage {
 public:
  using Step = std::variant<FusedRun, LargeProduct, Command>;

  Stage(int device, bool single_precision, std::vector<std::size_t> scratch_bytes,
        std::vector<Step> steps, const std::vector<Instruction>& instructions);

  // `arrays` has the sources and the targets. `poll` is called between steps, and may throw.
  std::vector<Incident> run(int count, std::vector<Input> arrays,
                            const std::function<void()>& poll) const;

 private:
  struct Run;

  Device& device_;
  bool single_precision_;
  std::vector<std::size_t> scratch_bytes_;
  std::vector<Step> steps_;
  std::shared_ptr<Buffer> instructions_;
};

}  // namespace lacli::cuda
