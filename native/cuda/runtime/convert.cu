#include "cuda/kernels/grid.cuh"
#include "cuda/runtime/convert.hpp"

namespace lacli::cuda {

struct Conversion {
  StridedArray from;
  std::int64_t size;
  Dtype dtype;
  char* to;

  __device__ void operator()(char*) const {
    const std::int64_t flat = std::int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (flat >= size) return;
    std::int64_t offset = 0, rest = flat;
    for (int axis = from.axes - 1; axis >= 0; rest /= from.shape[axis--]) {
      offset += rest % from.shape[axis] * from.strides[axis];
    }
    const char* const item = from.data + offset * from.item_bytes;
    const bool is_complex = from.kind == StridedArray::complex;
    const int bytes = from.item_bytes / (is_complex ? 2 : 1);
    const double re = number(item, bytes), im = is_complex ? number(item + bytes, bytes) : 0;
    if (dtype == Dtype::float32) reinterpret_cast<float*>(to)[flat] = re;
    if (dtype == Dtype::float64) reinterpret_cast<double*>(to)[flat] = re;
    if (dtype == Dtype::complex64)
      reinterpret_cast<Complex<float>*>(to)[flat] = Complex<float>(re, im);
    if (dtype == Dtype::complex128) reinterpret_cast<Complex<double>*>(to)[flat] = {re, im};
  }

  __device__ double number(const char* place, int bytes) const {
    std::uint64_t bits = 0;
    for (int k = 0; k < bytes; ++k) bits |= std::uint64_t(std::uint8_t(place[k])) << 8 * k;
    const int spare = 64 - 8 * bytes;
    if (from.kind == StridedArray::signed_integer) return std::int64_t(bits << spare) >> spare;
    if (from.kind == StridedArray::unsigned_integer || from.kind == StridedArray::boolean)
      return bits;
    if (from.kind == StridedArray::brain_floating) return __int_as_float(bits << 16);
    if (bytes == 8) return __longlong_as_double(bits);
    if (bytes == 4) return __int_as_float(bits);
    // The exponent and fraction of a float16 are those of a float32 that is 2¹¹² times smaller.
    const unsigned sign = (bits & 0x8000) << 16, rest = (bits & 0x7fff) << 13;
    return __int_as_float(sign | rest | (rest >= 0x0f800000 ? 0x70000000 : 0)) * 0x1p112;
  }
};

void convert(const StridedArray& from, std::int64_t size, Dtype dtype, char* to) {
  launch("convert", divide_up(size, 256), 256, 0, Conversion{from, size, dtype, to});
}

}  // namespace lacli::cuda
