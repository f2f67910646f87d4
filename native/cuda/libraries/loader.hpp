// cuSOLVER and cuBLAS, loaded by the first call that needs them. Routines are found by name and
// their few constants are repeated here, so that building needs neither library.
#pragma once

#include <library_types.h>

#include <string>

#include "cuda/kernels/batch.hpp"

namespace lacli::cuda {

enum class Library { cublas, cusolver };

// cuSOLVER's "execution failed" and "internal error", which some routines return for a hard matrix.
struct Breakdown : Failure {
  using Failure::Failure;
};

// Where NVIDIA's wheels keep the libraries. Without them the system's are used.
void set_library_folder(const std::string& folder);
// "major.minor.patch"
std::string library_version(Library library);

void* find_routine(Library library, const std::string& name);
// The handle of the session's GPU, set to the session's stream.
void* library_handle(Library library);
void check_library(int status, Library library, const std::string& name);

// The arguments need the exact types of the routine's parameters.
template <class... Arguments>
void call(Library library, const std::string& name, Arguments... arguments) {
  const auto routine = reinterpret_cast<int (*)(void*, Arguments...)>(find_routine(library, name));
  check_library(routine(library_handle(library), arguments...), library, name);
}

// cublasFillMode_t, cublasOperation_t, cublasSideMode_t
enum Fill : int { fill_lower, fill_upper };
enum Form : int { as_is, transposed, adjoint };
enum Placement : int { from_left, from_right };

template <class S>
constexpr cudaDataType data_type = sizeof(Real<S>) == 4 ? (is_complex<S> ? CUDA_C_32F : CUDA_R_32F)
                                                        : (is_complex<S> ? CUDA_C_64F : CUDA_R_64F);
template <class S>
constexpr char type_letter =
    sizeof(Real<S>) == 4 ? (is_complex<S> ? 'C' : 'S') : (is_complex<S> ? 'Z' : 'D');

// Calls a routine of cuSOLVER's 64-bit interface on one matrix after another, with one workspace.
class SolverCall {
 public:
  explicit SolverCall(const std::string& routine) : name_("cusolverDnX" + routine) {}

  // The parameters before the workspace, as both the routine and its size query take them.
  template <class... Arguments>
  void reserve(Arguments... arguments) {
    call(Library::cusolver, name_ + "_bufferSize", parameters(), arguments..., &device_bytes_,
         &host_bytes_);
    device_ = Session::current().allocate(device_bytes_);
    host_ = host_workspace(host_bytes_);
  }

  // The routine may use the host's workspace until the stream has run it.
  ~SolverCall() {
    if (host_bytes_) cudaDeviceSynchronize();
  }

  // Returns a function that takes the parameters after the workspace, and makes the call.
  template <class... Arguments>
  auto with(Arguments... arguments) {
    return [=, this](auto... last) {
      call(Library::cusolver, name_, parameters(), arguments..., device_, device_bytes_, host_,
           host_bytes_, last...);
    };
  }

  // For the routines whose size query takes the same parameters.
  template <class... Arguments>
  auto operator()(Arguments... arguments) {
    if (!device_) reserve(arguments...);
    return with(arguments...);
  }

 private:
  static void* parameters();
  // Pinned, and kept for the next call on the same GPU.
  static void* host_workspace(std::size_t bytes);

  std::string name_;
  char* device_ = nullptr;
  void* host_ = nullptr;
  std::size_t device_bytes_ = 0, host_bytes_ = 0;
};

}  // namespace lacli::cuda
