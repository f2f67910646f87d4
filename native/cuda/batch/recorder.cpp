#include "cuda/batch/recorder.hpp"

namespace lacli::cuda {
namespace {

thread_local Recorder* current_recorder = nullptr;

int register_of(const void* value) { return *static_cast<const int*>(value); }

}  // namespace

Recorder::Recorder(bool single_precision) : single_precision_(single_precision) {
  current_recorder = this;
}

Recorder::~Recorder() {
  session_.deferred = nullptr;
  current_recorder = nullptr;
}

Recorder& Recorder::current() { return *current_recorder; }

void Recorder::add_array(char* data, Stride item_bytes) { arrays_.push_back({data, item_bytes}); }

Stride Recorder::step_at(const void* address) const {
  for (const Array& array : arrays_) {
    const std::uintptr_t offset = std::uintptr_t(address) - std::uintptr_t(array.data);
    if (offset < std::uintptr_t(array.item_bytes)) return array.item_bytes;
  }
  return 0;
}

Value Recorder::operand(const void* value) const {
  if (!value) return {};
  if (const Stride step = step_at(value))
    return {static_cast<char*>(const_cast<void*>(value)), step};
  return registers_[register_of(value)].operand;
}

int Recorder::constant(double value) {
  Register fresh;
  fresh.operand.constant = single_precision_ ? float(value) : value;
  if (free_registers_.empty()) {
    registers_.push_back(fresh);
    return registers_.size() - 1;
  }
  const int number = free_registers_.back();
  free_registers_.pop_back();
  registers_[number] = fresh;
  return number;
}

int Recorder::share(const void* value) {
  if (step_at(value)) return compute(Step::copy, value);
  ++registers_[register_of(value)].references;
  return register_of(value);
}

int Recorder::compute(Step step, const void* first, const void* second, const void* third) {
  const Value a = operand(first), b = operand(second), c = operand(third);
  if (!a.data && !b.data && !c.data) {
    return constant(single_precision_ ? evaluate<float>(step, a.constant, b.constant, c.constant)
                                      : evaluate(step, a.constant, b.constant, c.constant));
  }
  if (step == Step::select && !a.data) return share(a.constant ? second : third);
  const int number = constant(0);
  record(step, registers_[number].operand = spare_memory(), a, b, c);
  return number;
}

void Recorder::release(int number) {
  Register& released = registers_[number];
  if (--released.references) return;
  if (released.operand.data) free_memory_.push_back(released.operand.data);
  free_registers_.push_back(number);
}

void Recorder::assign(void* target, const void* value) {
  if (step_at(target)) return record(Step::copy, operand(target), operand(value));
  const int number = share(value);
  release(register_of(target));
  *static_cast<int*>(target) = number;
}

Value Recorder::in_memory(const void* value) {
  if (const Value held = operand(value); !held.data) {
    record(Step::copy, registers_[register_of(value)].operand = spare_memory(), held);
  }
  return operand(value);
}

bool Recorder::any(const void* value) {
  const Value truth = operand(value);
  if (!truth.data) return truth.constant != 0;
  ++tape_.question;
  record(Step::report, {}, truth);
  return session_.fetch_counters().affirmed == tape_.question;
}

Value Recorder::spare_memory() {
  const Stride size = single_precision_ ? sizeof(float) : sizeof(double);
  if (free_memory_.empty()) {
    constexpr int at_once = 16;
    char* const memory = session_.allocate(at_once * size * session_.count);
    for (int k = 0; k < at_once; ++k) free_memory_.push_back(memory + k * size * session_.count);
  }
  char* const data = free_memory_.back();
  free_memory_.pop_back();
  return {data, size};
}

void Recorder::record(Step step, Value result, Value a, Value b, Value c) {
  if (tape_.size == Tape::capacity) session_.stream();
  tape_.instructions[tape_.size++] = {step, result, {a, b, c}};
  session_.deferred = [this] {
    tape_.launch(single_precision_);
    tape_.size = 0;
  };
}

}  // namespace lacli::cuda
