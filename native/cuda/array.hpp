// An array in device memory: one of our own, or another library's, which came by DLPack. All work
// on these goes to the legacy default stream.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cstring>
#include <memory>
#include <numeric>

#include "cuda/runtime/convert.hpp"
#include "cuda/runtime/doubts.hpp"
#include "cuda/runtime/session.hpp"

namespace lacli::cuda {

namespace nb = nanobind;

using Shape = std::vector<std::size_t>;

class Array {
 public:
  // From a DLPack capsule.
  explicit Array(nb::ndarray<nb::ro> foreign)
      : device(foreign.device_id()),
        shape(foreign.shape_ptr(), foreign.shape_ptr() + foreign.ndim()),
        dtype(foreign.dtype()),
        data_(static_cast<char*>(const_cast<void*>(foreign.data()))),
        strides_(foreign.stride_ptr(), foreign.stride_ptr() + foreign.ndim()),
        foreign_(foreign) {}

  Array(int device, Shape shape, nb::dlpack::dtype dtype)
      : device(device), shape(shape), dtype(dtype), strides_(dense_strides()) {
    const Device::Scope scope(device);
    own_ = std::make_shared<Memory>(Device::get(device), size() * item_bytes());
    data_ = own_->buffer->data();
  }

  // An array that lies so many bytes into the memory of another.
  Array(const Array& whole, std::size_t offset, Shape shape, nb::dlpack::dtype dtype)
      : device(whole.device),
        shape(shape),
        dtype(dtype),
        data_(whole.data_ + offset),
        strides_(dense_strides()),
        own_(whole.own_) {}

  bool is_dense_of(nb::dlpack::dtype wanted) const { return dtype == wanted && is_dense(); }

  // C-contiguous, with the same entries in the same order; a copy only if it has to be.
  Array converted(Shape new_shape, nb::dlpack::dtype new_dtype) const {
    if (is_dense_of(new_dtype)) {
      Array view = *this;
      view.shape = new_shape, view.strides_ = view.dense_strides();
      return view;
    }
    const Array copy(device, new_shape, new_dtype);
    StridedArray from{data_, StridedArray::Kind(dtype.code), int(item_bytes()), int(shape.size())};
    std::copy(shape.begin(), shape.end(), from.shape);
    std::copy(strides_.begin(), strides_.end(), from.strides);
    const bool complex = new_dtype.code == StridedArray::complex,
               wide = new_dtype.bits == (complex ? 128 : 64);
    const Device::Scope scope(device);
    const Session session(Device::get(device), cudaStreamLegacy, 1, false);
    convert(from, size(), Dtype(2 * complex + wide), copy.data_);
    return copy;
  }

  // These five are for a dense array.
  char* data() const { return data_; }
  std::size_t row_bytes() const { return (shape.empty() ? 1 : dense_strides()[0]) * item_bytes(); }
  Array rows(std::size_t first, std::size_t count) const {
    if (!is_dense() || first + count > shape.at(0)) throw nb::index_error();
    Array view = *this;
    view.data_ += first * row_bytes(), view.shape[0] = count;
    return view;
  }

  void clear() const {
    const Device::Scope scope(device);
    LACLI_CHECKED(cudaMemsetAsync, data_, 0, size() * item_bytes(), cudaStreamLegacy);
  }

  std::int64_t settle_doubts(bool keep_code) const {
    const Device::Scope scope(device);
    const Session session(Device::get(device), cudaStreamLegacy, 1, false);
    return cuda::settle_doubts(reinterpret_cast<std::int32_t*>(data_), size(), keep_code);
  }

  // A DLPack capsule. One that is `lent` may be used on streams that we know nothing of.
  nb::ndarray<> capsule(bool lent) const {
    if (lent && own_) own_->lent = true;
    const nb::capsule owner(new Array(*this),
                            [](void* held) noexcept { delete static_cast<Array*>(held); });
    return {
        data_, shape.size(), shape.data(), owner, strides_.data(), dtype, nb::device::cuda::value,
        device};
  }

  // Copies between a C-contiguous host array and items of this one, from `first` along the first
  // axis.
  void transfer(std::size_t first, nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu> host,
                bool upload) const {
    if (host.nbytes() == 0) return;
    const std::size_t offset = first * (shape.empty() ? 0 : size() / shape[0]) * item_bytes();
    if (!is_dense() || offset + host.nbytes() > size() * item_bytes()) throw nb::index_error();
    void *const there = data_ + offset, *const here = const_cast<void*>(host.data());
    const nb::gil_scoped_release released;
    const Device::Scope scope(device);
    LACLI_CHECKED(cudaMemcpy, upload ? there : here, upload ? here : there, host.nbytes(),
                  cudaMemcpyDefault);
    LACLI_CHECKED(cudaStreamSynchronize, cudaStreamLegacy);
  }

  int device;
  Shape shape;
  nb::dlpack::dtype dtype;

 private:
  struct Memory {
    Memory(Device& device, std::size_t bytes)
        : index(device.index), buffer(std::make_unique<Buffer>(device, cudaStreamLegacy, bytes)) {}
    ~Memory() {
      try {
        const Device::Scope scope(index);
        // A borrower may let go while its kernels are still running.
        if (lent) cudaDeviceSynchronize();
        buffer.reset();
      } catch (const Failure&) {
        // The process is ending, or the GPU has failed and taken the memory with it.
      }
    }

    int index;
    std::unique_ptr<Buffer> buffer;
    bool lent = false;
  };

  std::size_t item_bytes() const { return dtype.bits / 8; }
  std::size_t size() const {
    return std::reduce(shape.begin(), shape.end(), std::size_t(1), std::multiplies());
  }

  std::vector<std::int64_t> dense_strides() const {
    std::vector<std::int64_t> strides(shape.size(), 1);
    for (int axis = int(shape.size()) - 1; axis > 0; --axis)
      strides[axis - 1] = strides[axis] * shape[axis];
    return strides;
  }
  bool is_dense() const {
    std::int64_t dense = 1;
    for (std::size_t axis = shape.size(); axis-- > 0; dense *= shape[axis]) {
      if (shape[axis] > 1 && strides_[axis] != dense) return size() == 0;
    }
    return true;
  }

  char* data_;
  std::vector<std::int64_t> strides_;
  nb::ndarray<nb::ro> foreign_;
  std::shared_ptr<Memory> own_;
};

}  // namespace lacli::cuda
