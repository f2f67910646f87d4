# _lacli.cuda. It needs nvcc and the static CUDA runtime; cuSOLVER and cuBLAS are found at run time.
cmake_minimum_required(VERSION 3.26)  # For C++20 in nvcc.

# NVIDIA's wheel of the compiler, if the build environment has it, comes before the system's.
if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "import nvidia; print(*nvidia.__path__, sep=';', end='')"
    OUTPUT_VARIABLE wheel_folders ERROR_QUIET)
  find_program(wheel_nvcc nvcc PATHS ${wheel_folders} PATH_SUFFIXES cu13/bin NO_DEFAULT_PATH)
  if(wheel_nvcc)
    set(CMAKE_CUDA_COMPILER ${wheel_nvcc} CACHE FILEPATH "The CUDA compiler")
    # It looks for its runtime in lib64, and the wheel has that in lib.
    get_filename_component(wheel_libraries ${wheel_nvcc}/../../lib ABSOLUTE)
    set(ENV{CUDAFLAGS} "$ENV{CUDAFLAGS} -L${wheel_libraries}")
    link_directories(${wheel_libraries})
  endif()
endif()

# Code for 8.0 runs on 8.x as well, and the driver compiles that of 9.0 for whatever comes later.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 80-real 90)
endif()
enable_language(CUDA)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 13)
  message(FATAL_ERROR "lacli needs nvcc 13; set LACLI_CUDA=ON in the environment, and pip fetches it")
endif()
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
# The host only launches kernels, so optimizing its code would only make the build longer.
set(CMAKE_CUDA_FLAGS_RELEASE "-O1 -DNDEBUG")
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG")

file(GLOB sources CONFIGURE_DEPENDS formulas/*.c* kernels/*.c* libraries/*.c* runtime/*.c*)
nanobind_add_module(cuda STABLE_ABI module.cpp batch/recorder.cpp batch/tape.cu squads/batch_steps.cu ${sources})
compile_per_operation(cuda cuda/batch/group.cpp)
compile_per_operation(cuda cuda/threads/group.cu)
# The frames whose loops and kernels all have twins in squads/. The second list stays within a warp.
set(wide_squads lu cholesky trsm solve inv logdet cholesky_update exponential qr householder_product lstsq)
set(narrow_squads tridiagonal_solve whole_power pinv eigh eigh_metric hermitian_function svd polar)
compile_per_operation(cuda cuda/squads/in_warp.cu ${wide_squads} ${narrow_squads})
compile_per_operation(cuda cuda/squads/in_block.cu ${wide_squads})

# Only explicit fused operations, as on the CPU.
target_compile_options(cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda --fmad=false>)
list(JOIN CMAKE_CUDA_ARCHITECTURES " " architectures)
set_property(SOURCE module.cpp PROPERTY COMPILE_DEFINITIONS LACLI_ARCHITECTURES="${architectures}")
target_include_directories(cuda SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
target_link_libraries(cuda PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
install(TARGETS cuda DESTINATION _lacli)
