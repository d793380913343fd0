cmake_minimum_required(VERSION 3.25)
project(headrace VERSION 0.1.0 DESCRIPTION "The data path of a GPU program" LANGUAGES CXX)

set(HEADRACE_CUDA AUTO CACHE STRING "Build the CUDA back end: ON, OFF, or AUTO for wherever a usable nvcc is found")
set(HEADRACE_MPI AUTO CACHE STRING "Build headrace-mpi and headrace-shmem: ON, OFF, or AUTO for wherever MPI is found")
set(HEADRACE_OPENCL AUTO CACHE STRING "Build headrace-cl: ON, OFF, or AUTO for wherever OpenCL and MPI are found")
set(HEADRACE_UCX AUTO CACHE STRING "Let headrace-shmem span nodes: ON, OFF, or AUTO for wherever UCX and MPI are found")
option(HEADRACE_PYTHON "Build the Python package, which needs nanobind" OFF)
option(HEADRACE_TESTS "Build the tests, benchmarks and examples" OFF)
option(HEADRACE_WERROR "Treat warnings as errors" OFF)
set(HEADRACE_SANITIZE "" CACHE STRING "What to pass to -fsanitize=, such as address,undefined or thread")

include(GNUInstallDirs)
include(cmake/Compilers.cmake)

find_package(Threads REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(hwy 1.0 REQUIRED)
find_package(zstd 1.5 REQUIRED)
find_package(CLI11 2.1 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)
find_path(HEADRACE_ISAL_INCLUDE isa-l/erasure_code.h REQUIRED)
find_library(HEADRACE_ISAL isal REQUIRED)

include(cmake/Libraries.cmake)

add_subdirectory(src)
include(cmake/Install.cmake)

if(HEADRACE_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  find_package(nanobind CONFIG REQUIRED)
  add_subdirectory(python)
endif()

if(HEADRACE_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
  add_subdirectory(examples)
endif()
