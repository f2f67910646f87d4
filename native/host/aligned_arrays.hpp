// NumPy aligns an array to 16 bytes, so each store of a whole cache line would straddle two. That
// can cost a cheap operation a sixth of its time. NumPy lets a library bring its own allocator (NEP
// 49), and the arrays then still own their memory, so they can be resized and reused as
// temporaries.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>

namespace lacli::host {

namespace nb = nanobind;

// While one lives, the new arrays of this thread start on a cache line. A caller's own allocator
// stays in place.
class AlignedArrays {
 public:
  static constexpr std::size_t line = 64;

  AlignedArrays() {
    if (nb::steal(numpy().get_handler()).is(numpy().default_handler))
      previous_ = nb::steal(numpy().set_handler(aligned_handler()));
  }
  ~AlignedArrays() {
    if (previous_) Py_XDECREF(numpy().set_handler(previous_.ptr()));
  }
  AlignedArrays(const AlignedArrays&) = delete;

 private:
  // PyDataMem_Handler, version 1.
  struct Handler {
    char name[127];
    std::uint8_t version;
    void* context;
    void* (*allocate)(void*, std::size_t bytes);
    void* (*allocate_zeros)(void*, std::size_t count, std::size_t item_bytes);
    void* (*resize)(void*, void* data, std::size_t bytes);
    void (*release)(void*, void* data, std::size_t bytes);
  };

  struct Api {
    PyObject* (*set_handler)(PyObject*);
    PyObject* (*get_handler)();
    PyObject* default_handler;
  };

  // The places in the table are part of NumPy's ABI, so the build needs none of its headers.
  static const Api& numpy() {
    static Api api{};
    if (!api.default_handler) {
      const nb::capsule capsule =
          nb::module_::import_("numpy._core._multiarray_umath").attr("_ARRAY_API");
      void** const table = static_cast<void**>(capsule.data());
      api = {reinterpret_cast<decltype(Api::set_handler)>(table[304]),
             reinterpret_cast<decltype(Api::get_handler)>(table[305]),
             *static_cast<PyObject**>(table[306])};
    }
    return api;
  }

  // The byte before the data says how far they lie from the start of their block.
  static void* data_in(void* block) {
    if (!block) return nullptr;
    const std::size_t offset = line - std::uintptr_t(block) % line;
    std::uint8_t* const data = static_cast<std::uint8_t*>(block) + offset;
    data[-1] = std::uint8_t(offset);
    return data;
  }
  static std::size_t offset_of(void* data) { return static_cast<std::uint8_t*>(data)[-1]; }
  static void* block_of(void* data) { return static_cast<char*>(data) - offset_of(data); }

  // It wraps NumPy's own allocator, which asks for huge pages. Arrays may outlive this module.
  static PyObject* aligned_handler() {
    static const Handler plain =
        *static_cast<Handler*>(PyCapsule_GetPointer(numpy().default_handler, "mem_handler"));
    static Handler aligned{
        "lacli_aligned",
        1,
        plain.context,
        [](void* context, std::size_t bytes) {
          return data_in(plain.allocate(context, bytes + line));
        },
        [](void* context, std::size_t count, std::size_t item_bytes) {
          return data_in(plain.allocate_zeros(context, count * item_bytes + line, 1));
        },
        [](void* context, void* data, std::size_t bytes) -> void* {
          if (!data) return data_in(plain.allocate(context, bytes + line));
          const std::size_t offset = offset_of(data);
          void* const block = plain.resize(context, block_of(data), bytes + line);
          return block ? static_cast<char*>(block) + offset : nullptr;
        },
        [](void* context, void* data, std::size_t bytes) {
          if (data) plain.release(context, block_of(data), bytes + line);
        }};
    static PyObject* const capsule = nb::capsule(&aligned, "mem_handler").release().ptr();
    return capsule;
  }

  nb::object previous_;
};

}  // namespace lacli::host
