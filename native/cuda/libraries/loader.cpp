#include "cuda/libraries/loader.hpp"

#include <dlfcn.h>

#include <map>
#include <utility>

namespace lacli::cuda {
namespace {

struct Names {
  const char *title, *file, *create, *set_stream, *get_property;
};
constexpr Names names_of[] = {
    {"cuBLAS", "libcublas.so.13", "cublasCreate_v2", "cublasSetStream_v2", "cublasGetProperty"},
    {"cuSOLVER", "libcusolver.so.12", "cusolverDnCreate", "cusolverDnSetStream",
     "cusolverGetProperty"},
};

std::recursive_mutex mutex;
std::string wheel_folder;

void* open(Library library) {
  static void* opened[2];
  const std::lock_guard turn(mutex);
  const Names& names = names_of[int(library)];
  void*& file = opened[int(library)];
  if (!file && !wheel_folder.empty())
    file = dlopen((wheel_folder + "/" + names.file).c_str(), RTLD_LAZY);
  if (!file) file = dlopen(names.file, RTLD_LAZY);
  if (!file) {
    throw Failure(std::string("matrices of this size need ") + names.title + " (" + dlerror() +
                  "); install lacli with the extra `cuda`");
  }
  return file;
}

template <class... Arguments>
void call_plainly(Library library, const char* name, Arguments... arguments) {
  check_library(reinterpret_cast<int (*)(Arguments...)>(find_routine(library, name))(arguments...),
                library, name);
}

}  // namespace

void set_library_folder(const std::string& folder) {
  const std::lock_guard turn(mutex);
  wheel_folder = folder;
}

std::string library_version(Library library) {
  std::string version;
  for (const libraryPropertyType part : {MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL}) {
    int number;
    call_plainly(library, names_of[int(library)].get_property, part, &number);
    version += (version.empty() ? "" : ".") + std::to_string(number);
  }
  return version;
}

void* find_routine(Library library, const std::string& name) {
  if (void* const routine = dlsym(open(library), name.c_str())) return routine;
  throw Failure(std::string(names_of[int(library)].title) + " has no " + name +
                "; install that of CUDA 13");
}

void* library_handle(Library library) {
  static std::map<std::pair<int, Library>, void*> handles;
  const std::lock_guard turn(mutex);
  Session& session = Session::current();
  void*& handle = handles[{session.device.index, library}];
  if (!handle) call_plainly(library, names_of[int(library)].create, &handle);
  call_plainly(library, names_of[int(library)].set_stream, handle, session.stream());
  return handle;
}

void check_library(int status, Library library, const std::string& name) {
  if (status == 0) return;
  const std::string message = name + " failed with status " + std::to_string(status);
  const int allocation_failed = library == Library::cublas ? 3 : 2;
  if (status == allocation_failed) throw OutOfMemory(message + " (out of memory)");
  if (library == Library::cusolver && (status == 6 || status == 7)) throw Breakdown(message);
  throw Failure(message);
}

void* SolverCall::host_workspace(std::size_t bytes) {
  static std::map<int, std::pair<void*, std::size_t>> workspaces;
  const std::lock_guard turn(mutex);
  auto& [data, size] = workspaces[Session::current().device.index];
  if (bytes > size) {
    size = 0;
    LACLI_CHECKED(cudaFreeHost, std::exchange(data, nullptr));
    LACLI_CHECKED(cudaMallocHost, &data, bytes);
    size = bytes;
  }
  return data;
}

void* SolverCall::parameters() {
  static void* const defaults = [] {
    void* created;
    call_plainly(Library::cusolver, "cusolverDnCreateParams", &created);
    return created;
  }();
  return defaults;
}

}  // namespace lacli::cuda
