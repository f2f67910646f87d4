// `matmul` and whole powers straight from the inputs to the result, with the bits of their frames.
// NaN or infinity in a factor, or an overflow, leaves an entry of the product that is not finite.
// Then a shortcut gives up, and the frame finds the cause.
#include "cuda/kernels/factorizations.hpp"
#include "cuda/runtime/mailbox.hpp"
#include "operations/matmul.hpp"
#include "operations/whole_power.hpp"

namespace lacli::cuda {
namespace {

template <class S>
Batch<S> dense(const char* data, int rows, int cols, Stride step) {
  S* const entries = reinterpret_cast<S*>(const_cast<char*>(data));
  return {entries, rows, cols, Stride(cols * sizeof(S)), sizeof(S), step};
}

template <class S>
Batch<S> view_of(const Input& input, Trans trans) {
  const Batch<S> a =
      dense<S>(input.data, input.rows, input.cols, input.shared ? 0 : input.item_bytes);
  return trans == Trans::n ? a : a.transposed();
}

// Calls products(multiply), where multiply(a, b, c, options) computes one. Returns whether all of
// them are finite.
template <class S, class Body>
bool attempt(const Job& job, bool in_tiles, Body products) {
  if (!job.outputs[0].wanted || !job.outputs[0].item_bytes) return false;
  // The kernels step evenly from one item to the next.
  if (job.inputs[0].index || job.inputs[1].index) return false;
  if (!in_tiles && job.outputs[0].item_bytes > Stride(Products<S>::most_entrywise * sizeof(S)))
    return false;
  Session& session = Session::current();
  MailboxLoan mailbox(session.device);
  products([&](Batch<S> a, Batch<S> b, Batch<S> c, ProductOptions options) {
    options.watch = mailbox.lend();
    options.info = job.info;
    (in_tiles ? Products<S>::multiply : Products<S>::multiply_entrywise)(a, b, c, options);
  });
  return mailbox.collect().retries == 0;
}

bool product(const Job& job, bool in_tiles) {
  const auto [of_a, of_b] = options_of<operations::matmul>(job);
  return with_scalar(job.dtype, [&]<class S>() {
    const Batch<S> a = view_of<S>(job.inputs[0], of_a), b = view_of<S>(job.inputs[1], of_b);
    const Output& c = job.outputs[0];
    return attempt<S>(job, in_tiles, [&](auto multiply) {
      multiply(a, b, dense<S>(c.data, a.rows, b.cols, c.item_bytes),
               {.conjugate_a = of_a == Trans::c, .conjugate_b = of_b == Trans::c});
    });
  });
}

// The frames of threads and of squads pass through memory once, which several products would not.
bool power(const Job& job, bool in_tiles) {
  using Frame = operations::whole_power;
  const Frame::Options& options = options_of<Frame>(job);
  return in_tiles && with_scalar(job.dtype, [&]<class S>() {
           if (!Frame::only_multiplies<Real<S>>(options)) return false;
           const Batch<S> a = view_of<S>(job.inputs[0], Trans::n);
           return attempt<S>(job, in_tiles, [&](auto multiply) {
             Batch<S> x = a, next, after;
             for_power_steps(options.power, [&](bool squares, bool is_last) {
               if (is_last)
                 next = dense<S>(job.outputs[0].data, a.rows, a.rows, job.outputs[0].item_bytes);
               if (!next) next = Batch<S>::row_major(a.rows, a.rows);
               multiply(x, squares ? x : a, next, {});
               x = next;
               std::swap(next, after);
               return true;
             });
           });
         });
}

[[maybe_unused]] const auto registered =
    (GpuFrame::of("matmul").shortcut = product, GpuFrame::of("whole_power").shortcut = power);

}  // namespace
}  // namespace lacli::cuda
