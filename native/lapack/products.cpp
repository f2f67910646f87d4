// The @ of a formula on the LAPACK routes. Unlike matmul it screens nothing, and takes any views.
#include "core/stage.hpp"
#include "lapack/direct.hpp"

namespace lacli::lapack {
namespace {

template <class A, class S>
void multiply_by_blas(const Loops& loops, const Starts& starts, Worker& worker) {
  const ProductViews<A, S> views(loops, starts);
  DirectKernels<S>{{worker, worker.fresh_arena()}, 0}.gemm(views.a, views.b, views.c);
}

}  // namespace

// By the kinds of the factors, and the bytes of a real number.
#define LACLI_EXPORT_PRODUCT(NAME, A, S)                                                        \
  LACLI_EXPORT void lacli_product_##NAME(const Loops& loops, const Starts& starts, Worker& w) { \
    multiply_by_blas<A, S>(loops, starts, w);                                                   \
  }
LACLI_EXPORT_PRODUCT(rr4, float, float)
LACLI_EXPORT_PRODUCT(rc4, float, Complex<float>)
LACLI_EXPORT_PRODUCT(cc4, Complex<float>, Complex<float>)
LACLI_EXPORT_PRODUCT(rr8, double, double)
LACLI_EXPORT_PRODUCT(rc8, double, Complex<double>)
LACLI_EXPORT_PRODUCT(cc8, Complex<double>, Complex<double>)

}  // namespace lacli::lapack
