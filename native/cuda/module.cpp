// _lacli.cuda: GPUs, arrays on them, runners, and the stages of formulas.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>
#include <sys/mman.h>

#include <optional>

#include "cuda/call.hpp"
#include "cuda/formulas/bind.hpp"
#include "cuda/libraries/loader.hpp"

namespace lacli::cuda {
namespace {

int device_count() {
  int count;
  LACLI_CHECKED(cudaGetDeviceCount, &count);
  return count;
}

// Without starting the GPU.
nb::dict describe_device(int index) {
  cudaDeviceProp properties;
  LACLI_CHECKED(cudaGetDeviceProperties, &properties, index);
  nb::dict facts;
  facts["name"] = static_cast<const char*>(properties.name);
  facts["memory"] = properties.totalGlobalMem;
  return facts;
}

std::pair<int, int> capability(int index) {
  return {device_attribute(cudaDevAttrComputeCapabilityMajor, index),
          device_attribute(cudaDevAttrComputeCapabilityMinor, index)};
}

// As 1000 major + 10 minor; 0 without a driver.
int driver_version() {
  int version;
  LACLI_CHECKED(cudaDriverGetVersion, &version);
  return version;
}

// Host memory that is locked for a GPU's copies, if that GPU can do so.
class PinnedMemory {
 public:
  PinnedMemory(int device, std::size_t bytes) : device_(device) {
    const std::size_t rounded = (bytes / huge_page + 1) * huge_page;
    memory_.reset(std::aligned_alloc(huge_page, rounded));
    if (!memory_) throw std::bad_alloc();
    const nb::gil_scoped_release released;
    madvise(data(), rounded, MADV_HUGEPAGE);
    locked_ = device_attribute(cudaDevAttrHostRegisterSupported, device);
    if (!locked_) return;
    const Device::Scope scope(device);
    LACLI_CHECKED(cudaHostRegister, data(), bytes / 4096 * 4096 + 4096, cudaHostRegisterPortable);
  }
  ~PinnedMemory() {
    if (!locked_) return;
    try {
      // Outside a scope, the call would make a GPU current on whichever thread lets go last.
      const Device::Scope scope(device_);
      cudaHostUnregister(data());
    } catch (const Failure&) {
      // The process is ending, or the GPU has failed.
    }
  }

  void* data() const { return memory_.get(); }

 private:
  static constexpr std::size_t huge_page = 1 << 21;

  int device_;
  bool locked_ = false;
  std::unique_ptr<void, decltype(&std::free)> memory_{nullptr, std::free};
};

// Bytes that the GPU can copy while it computes. Pinning mapped huge pages takes a tenth of the
// time of cudaMallocHost.
nb::ndarray<nb::numpy, std::uint8_t> pinned(int device, std::size_t bytes) {
  auto memory = std::make_unique<PinnedMemory>(device, bytes);
  const nb::capsule owner(memory.get(),
                          [](void* held) noexcept { delete static_cast<PinnedMemory*>(held); });
  return {memory.release()->data(), {bytes}, owner};
}

nb::dlpack::dtype dlpack_type(std::pair<int, int> code_and_bits) {
  return {std::uint8_t(code_and_bits.first), std::uint8_t(code_and_bits.second), 1};
}

// For Python's `with`.
struct CurrentDevice {
  explicit CurrentDevice(int index) : index(index) {}

  int index;
  std::optional<Device::Scope> scope;
};

}  // namespace
}  // namespace lacli::cuda

NB_MODULE(cuda, module) {
  using namespace lacli::cuda;
  using Released = nb::call_guard<nb::gil_scoped_release>;
  nb::set_leak_warnings(false);
  const nb::exception<Failure> failure(module, "Failure");
  nb::exception<OutOfMemory>(module, "OutOfMemory", failure);

  module.attr("runtime_version") = CUDART_VERSION;
  module.attr("architectures") = LACLI_ARCHITECTURES;
  module.def("driver_version", &driver_version);
  module.def("device_count", &device_count, Released());
  module.def("describe_device", &describe_device);
  module.def("capability", &capability);
  module.def("start", [](int device) { return Device::get(device).memory; }, Released());
  module.def("forgo_memory_pools", [] { Device::pools_allowed = false; });
  // For tests, which stand in for a smaller GPU. Returns the limit so far.
  module.def("limit_shared_memory", [](int device, std::size_t bytes) {
    return std::exchange(Device::get(device).shared_limit, bytes);
  });
  module.def("pinned", &pinned);
  module.def("set_library_folder", &set_library_folder);
  module.def("library_version", [](nb::handle name) {
    return library_version(lacli::host::enumerator<Library>(name, "cublas, cusolver"));
  });

  nb::class_<CurrentDevice>(module, "CurrentDevice")
      .def(nb::init<int>())
      .def("__enter__", [](CurrentDevice& self) { self.scope.emplace(self.index); })
      .def("__exit__", [](CurrentDevice& self, nb::args) { self.scope.reset(); });

  nb::class_<Array>(module, "Array")
      .def(nb::init<nb::ndarray<nb::ro>>())
      .def_static("empty",
                  [](int device, Shape shape, std::pair<int, int> dtype) {
                    return Array(device, shape, dlpack_type(dtype));
                  })
      .def_ro("device", &Array::device)
      .def_ro("shape", &Array::shape)
      .def_prop_ro(
          "dtype",
          [](const Array& self) { return std::pair<int, int>(self.dtype.code, self.dtype.bits); })
      .def("converted",
           [](const Array& self, Shape shape, std::pair<int, int> dtype) {
             return self.converted(shape, dlpack_type(dtype));
           })
      .def("rows", &Array::rows)
      .def("clear", &Array::clear)
      .def("settle_doubts", &Array::settle_doubts, Released())
      .def("capsule", &Array::capsule, nb::rv_policy::reference)
      .def("transfer", &Array::transfer);

  lacli::host::bind_frame<GpuFrame>(module).def(
      "__init__", [](GpuFrame* self, const std::string& name) {
        const GpuFrame& frame = GpuFrame::of(name);
        if (!frame.in_batch)
          throw Failure("the CUDA module has no " + name + "; install lacli again");
        new (self) GpuFrame(frame);
      });

  nb::class_<BoundRunner>(module, "Runner")
      .def(nb::init<int, const GpuFrame&, nb::dict, char, nb::handle>())
      .def_prop_rw(
          "chunk", [](const BoundRunner& self) { return self.chunk.load(); },
          [](BoundRunner& self, std::int64_t chunk) { self.chunk = chunk; })
      .def_prop_rw(
          "arena_bytes", [](const BoundRunner& self) { return self.arena_bytes.load(); },
          [](BoundRunner& self, int bytes) { self.arena_bytes = bytes; })
      .def("cancel", [](BoundRunner& self) { self.cancel(); })
      .def("run", &BoundRunner::solve, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
           nb::arg().none(), nb::arg());

  using Type = std::pair<int, int>;
  nb::class_<Call>(module, "Call")
      .def(nb::init<int, BoundRunner&, Shape>(), nb::keep_alive<1, 3>())
      .def("add_input", [](Call& self, std::size_t items, std::size_t rows, std::size_t cols,
                           Type dtype) { self.add_input(items, rows, cols, dlpack_type(dtype)); })
      .def("add_output",
           [](Call& self, int slot, Shape shape, Type dtype, std::ptrdiff_t item_bytes) {
             self.add_output(slot, shape, dlpack_type(dtype), item_bytes);
           })
      .def("run_whole", &Call::run_whole);

  bind_formulas(module);
}
