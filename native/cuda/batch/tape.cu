#include "cuda/batch/recorder.hpp"
#include "cuda/kernels/grid.cuh"

namespace lacli::cuda {

template <class T>
struct Interpreter {
  Tape tape;
  Counters* counters;

  __device__ void operator()(int lane, int) const {
    const auto place = [&](const Value& x) { return reinterpret_cast<T*>(x.data + lane * x.step); };
    const auto value = [&](const Value& x) { return x.data ? *place(x) : T(x.constant); };
    for (int k = 0; k < tape.size; ++k) {
      const auto& [step, result, operands] = tape.instructions[k];
      const T x = evaluate(step, value(operands[0]), value(operands[1]), value(operands[2]));
      if (step != Step::report) {
        *place(result) = x;
      } else if (x != 0) {
        counters->affirmed = tape.question;
      }
    }
  }
};

void Tape::launch(bool single_precision) const {
  Counters* const counters = Session::current().counters();
  if (single_precision) return each_index("tape", 1, Interpreter<float>{*this, counters});
  each_index("tape", 1, Interpreter<double>{*this, counters});
}

}  // namespace lacli::cuda
