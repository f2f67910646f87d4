cmake_minimum_required(VERSION 3.24)
project(lacli LANGUAGES CXX)

option(LACLI_CUDA "Build the module for NVIDIA GPUs" OFF)
option(LACLI_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(LACLI_FAMILIES "Compile related operations together; OFF rebuilds one faster" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# The kernels unroll and vectorize by hand; -O3 would only make the build longer.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
include_directories(${CMAKE_CURRENT_SOURCE_DIR})

if(LACLI_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-Og -g1 -fno-inline -DLACLI_SANITIZE")
  string(APPEND CMAKE_CXX_FLAGS " -fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all")
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

# The stable ABI takes effect only where the build asks for it, as that of the released wheels does.
nanobind_add_module(host STABLE_ABI host/module.cpp)
# nanobind's own sources compile in half the time as one.
get_target_property(nanobind_library host LINK_LIBRARIES)
list(FILTER nanobind_library INCLUDE REGEX "^nanobind")
set_target_properties(${nanobind_library} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(host PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
install(TARGETS host DESTINATION _lacli COMPONENT binding)
install(FILES host/__init__.py DESTINATION _lacli COMPONENT binding)

# Each header in operations/ is one frame.
file(GLOB operation_headers CONFIGURE_DEPENDS operations/*.hpp)

# Operations that share a translation unit compile their common kernels only once. A few cores finish
# soonest with one unit for each module, and many with one for each of these families.
cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
set(elimination lu cholesky trsm solve inv logdet cholesky_update tridiagonal_solve matmul exponential
    whole_power)
set(reflectors qr hessenberg householder_product tridiagonal eigh eigh_metric svd lstsq pinv polar
    hermitian_function)
set(iterations eig schur schur_function sylvester lyapunov)

# Work that takes a fifth of GCC's time, and gains under one per cent on average in kernels that are
# unrolled and vectorized by hand. Its scheduling and its "expensive optimizations" do pay.
set(idle_passes -fno-lifetime-dse -fstack-reuse=none -fno-tree-vrp -fno-thread-jumps -fno-gcse
    -fno-rerun-cse-after-loop -fno-cse-follow-jumps -fno-optimize-strlen -fno-store-merging
    -fno-tree-tail-merge -fno-crossjumping -fno-ipa-modref -fno-tree-bit-ccp -fno-tree-reassoc
    -fno-tree-slsr -fno-code-hoisting)

# Adds `driver` to a target, compiled once per operation, or for those that follow it.
function(compile_per_operation target driver)
  foreach(header IN LISTS operation_headers)
    get_filename_component(operation ${header} NAME_WE)
    if(ARGN AND NOT operation IN_LIST ARGN)
      continue()
    endif()
    get_filename_component(extension ${driver} EXT)
    set(source ${CMAKE_CURRENT_BINARY_DIR}/${target}/${driver}/${operation}${extension})
    file(CONFIGURE OUTPUT ${source} CONTENT [[
#define LACLI_OPERATION ${operation}
#define LACLI_OPERATION_HEADER "operations/${operation}.hpp"
#define LACLI_ENTRY lacli_${operation}
#include "${driver}"
#undef LACLI_OPERATION
#undef LACLI_OPERATION_HEADER
#undef LACLI_ENTRY
]])
    target_sources(${target} PRIVATE ${source})
  endforeach()
endfunction()

# Instruction sets get a module each, because within one the linker would keep a single copy of each
# inline function, for any of them.
function(add_kernel_module name driver)
  add_library(${name} MODULE)
  compile_per_operation(${name} ${driver})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ${LACLI_FAMILIES} UNITY_BUILD_BATCH_SIZE 0)
  if(cores GREATER 4)
    set_target_properties(${name} PROPERTIES UNITY_BUILD_MODE GROUP)
  endif()
  foreach(family elimination reflectors iterations)
    foreach(operation IN LISTS ${family})
      set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/${name}/${driver}/${operation}.cpp
                                  PROPERTIES UNITY_GROUP ${family})
    endforeach()
  endforeach()
  # Only explicit fused operations, so that rounding does not depend on the optimizer.
  target_compile_options(${name} PRIVATE -Wno-psabi -ffp-contract=off -fno-math-errno ${ARGN})
  target_compile_options(${name} PRIVATE "$<$<CXX_COMPILER_ID:GNU>:${idle_passes}>")
  set_target_properties(${name} PROPERTIES PREFIX "" SUFFIX ".so")
  install(TARGETS ${name} DESTINATION _lacli)
endfunction()

# The longest come first, so that a few cores finish together.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_kernel_module(lanes_avx512 simd/lanes.cpp -fno-tree-vectorize -DLACLI_ISA_avx512 -mfma -mavx512f -mavx512dq
                    -mavx512vl -mavx512bw)
  add_kernel_module(lanes_avx2 simd/lanes.cpp -fno-tree-vectorize -DLACLI_ISA_avx2 -mavx2 -mfma)
endif()
add_kernel_module(lanes_baseline simd/lanes.cpp)
add_kernel_module(lapack lapack/per_matrix.cpp $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
target_sources(lapack PRIVATE lapack/products.cpp)

foreach(isa baseline avx2 avx512)
  if(TARGET lanes_${isa})
    target_sources(lanes_${isa} PRIVATE simd/panels.cpp formulas/kernels.cpp)
  endif()
endforeach()

if(LACLI_CUDA)
  add_subdirectory(cuda)
endif()
