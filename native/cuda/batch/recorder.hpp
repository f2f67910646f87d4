// Arithmetic on numbers that exist once per matrix, such as scale factors and info codes. The host
// records it, and one kernel runs many steps, a thread per matrix.
#pragma once

#include <vector>

#include "core/matrix.hpp"
#include "cuda/runtime/session.hpp"

namespace lacli::cuda {

// Truth is 1 and falsehood 0.
enum class Step : int {
  copy,
  add,
  subtract,
  multiply,
  divide,
  mul_add,
  less,
  less_equal,
  equal,
  select,
  magnitude,
  root,
  inverse_root,
  larger,
  smaller,
  binade,
  exponent,
  power_of_two,
  // Tells the host if its operand is true in any lane.
  report,
};

// Numbers in device memory, `step` bytes apart; without data, a constant.
struct Value {
  char* data = nullptr;
  union {
    Stride step = 0;
    double constant;
  };
};

struct Tape {
  struct Instruction {
    Step step;
    Value result, operands[3];
  };
  // As many as fit among the parameters of a kernel.
  static constexpr int capacity = 52;

  Instruction instructions[capacity];
  int size = 0;
  // What `report` writes to Counters::affirmed.
  unsigned question = 0;

  void launch(bool single_precision) const;
};

template <class T>
LACLI_INLINE T evaluate(Step step, T a, T b, T c) {
  // clang-format off
  switch (step) {
    case Step::add: return a + b;
    case Step::subtract: return a - b;
    case Step::multiply: return a * b;
    case Step::divide: return a / b;
    case Step::mul_add: return mul_add(a, b, c);
    case Step::less: return a < b;
    case Step::less_equal: return a <= b;
    case Step::equal: return a == b;
    case Step::select: return a != 0 ? b : c;
    case Step::magnitude: return magnitude(a);
    case Step::root: return root(a);
    case Step::inverse_root: return inverse_root(a);
    case Step::larger: return larger(a, b);
    case Step::smaller: return smaller(a, b);
    case Step::binade: return binade(a);
    case Step::exponent: return exponent_of(a);
    case Step::power_of_two: return power_of_two(a);
    default: return a;
  }
  // clang-format on
}

// A value is named by the address of its Lanes object (lanes.hpp). An address within an array names
// that entry of every matrix, and is never read here. Any other object holds a register's number.
class Recorder {
 public:
  explicit Recorder(bool single_precision);
  ~Recorder();
  static Recorder& current();

  // An array on the device, of `item_bytes` per matrix.
  void add_array(char* data, Stride item_bytes);
  // The bytes from one matrix to the next; 0 if the address is in no array.
  Stride step_at(const void* address) const;

  // These three return a register, which the caller has to release.
  int constant(double value);
  int share(const void* value);
  int compute(Step step, const void* a, const void* b = nullptr, const void* c = nullptr);
  void release(int number);

  void assign(void* target, const void* value);
  // Puts a constant in memory, where a kernel may also change it.
  Value in_memory(const void* value);
  // Waits for the device, unless the value is a constant.
  bool any(const void* value);

 private:
  struct Register {
    Value operand;
    int references = 1;
  };
  struct Array {
    char* data;
    Stride item_bytes;
  };

  Value operand(const void* value) const;
  Value spare_memory();
  void record(Step step, Value result, Value a, Value b = {}, Value c = {});

  Session& session_ = Session::current();
  const bool single_precision_;
  std::vector<Array> arrays_;
  std::vector<Register> registers_;
  std::vector<int> free_registers_;
  std::vector<char*> free_memory_;
  Tape tape_;
};

}  // namespace lacli::cuda
