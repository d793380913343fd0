# Builds as part of Headrace, and also on its own against an installed one.
cmake_minimum_required(VERSION 3.25)
project(headrace_examples LANGUAGES CXX)

if(NOT TARGET headrace::headrace)
  find_package(headrace 0.1 REQUIRED OPTIONAL_COMPONENTS mpi cl)
endif()

foreach(example chunk_memory save_and_restore)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE headrace::headrace)
endforeach()

find_package(Threads REQUIRED)
add_library(workloads OBJECT
  flow/blur.cpp flow/group_by.cpp flow/logistic.cpp flow/pagerank.cpp flow/prefix_sum.cpp flow/product.cpp)
target_include_directories(workloads PUBLIC flow $<TARGET_PROPERTY:headrace::headrace,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_features(workloads PUBLIC cxx_std_20)
add_executable(out_of_core flow/main.cpp)
target_link_libraries(out_of_core PRIVATE workloads headrace::headrace Threads::Threads)

if(CMAKE_CUDA_COMPILER_LOADED)
  add_executable(heat cuda/heat.cu)
  target_link_libraries(heat PRIVATE headrace::headrace)
endif()

if(TARGET headrace::mpi)
  add_executable(himeno himeno/main.cpp himeno/steps.cpp)
  target_include_directories(himeno PRIVATE himeno)
  target_link_libraries(himeno PRIVATE headrace::mpi)
  if(CMAKE_CUDA_COMPILER_LOADED)
    target_sources(himeno PRIVATE himeno/cuda/gpu.cu)
    target_compile_options(himeno PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--fmad=false>)
  else()
    target_sources(himeno PRIVATE himeno/cuda/absent.cpp)
  endif()
  # So that every version gives the same bits.
  target_compile_options(himeno PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>)
endif()

if(TARGET headrace::cl)
  foreach(example coefficients smith_waterman)
    add_executable(${example} opencl/${example}.cpp)
    target_compile_features(${example} PRIVATE cxx_std_20)
    target_compile_definitions(${example} PRIVATE CL_TARGET_OPENCL_VERSION=120)
    target_link_libraries(${example} PRIVATE headrace::cl)
  endforeach()
endif()
