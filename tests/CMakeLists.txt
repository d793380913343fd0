find_package(GTest REQUIRED)
find_package(Python REQUIRED COMPONENTS Interpreter)
include(GoogleTest)

add_compile_options($<$<AND:$<CONFIG:Release>,$<COMPILE_LANGUAGE:CXX>>:-O1>)

add_library(headrace_test_support OBJECT
  support/data.cpp support/devices.cpp support/harness.cpp support/memory_disk.cpp support/state_fixture.cpp)
target_include_directories(headrace_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(headrace_test_support PUBLIC headrace_objects GTest::gtest)
if(HEADRACE_HAS_CUDA)
  target_sources(headrace_test_support PRIVATE support/cuda/hazards.cu)
endif()

add_executable(headrace_tests
  base/draft_test.cpp
  base/text_test.cpp
  base/threads_test.cpp
  device/device_test.cpp
  support/main.cpp
  support/store_fixture.cpp
  transfer/extents_test.cpp
  transfer/file_failures_test.cpp
  transfer/file_test.cpp
  transfer/tuner_test.cpp
)
add_subdirectory(flow)
add_subdirectory(formats)
add_subdirectory(fuzz)
add_subdirectory(kernels)
add_subdirectory(store)
target_link_libraries(headrace_tests PRIVATE headrace_test_support headrace_objects)
# These mostly wait for their own threads, so the scripts run two for each core. Every other test counts as two.
gtest_discover_tests(headrace_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES TIMEOUT 600)
add_custom_target(headrace_test_programs DEPENDS headrace_tests)

# Runs a filter of one program's tests as a single test. It is a skip only if none of them ran.
function(headrace_add_filtered_test name filter)
  cmake_parse_arguments(PARSE_ARGV 2 test "" "" "COMMAND;ENVIRONMENT")
  if(HEADRACE_SANITIZE)
    # These are the tests that load MPI, UCX or OpenCL, which leave memory behind at exit.
    # Some also link the library twice, as objects and as users do.
    list(APPEND test_ENVIRONMENT ASAN_OPTIONS=detect_leaks=0:detect_odr_violation=1)
  endif()
  add_test(NAME ${name} COMMAND ${test_COMMAND} --gtest_filter=${filter})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "${test_ENVIRONMENT}" PROCESSORS 2 SKIP_RETURN_CODE 77 TIMEOUT 900)
endfunction()

if(HEADRACE_HAS_CUDA)
  target_sources(headrace_tests PRIVATE store/cuda/hazards_test.cpp transfer/cuda/user_stream_test.cpp)
  headrace_add_filtered_test(files.cuda.one_connection "UserStream*:FileTransfer*/cuda"
    COMMAND headrace_tests ENVIRONMENT CUDA_DEVICE_MAX_CONNECTIONS=1)
  headrace_add_filtered_test(flow.cuda.one_connection "Graphs.*/cuda"
    COMMAND headrace_tests ENVIRONMENT CUDA_DEVICE_MAX_CONNECTIONS=1)
  headrace_add_filtered_test(checkpoints.cuda.one_connection "PendingSaves*:Captures.Hold*/cuda"
    COMMAND headrace_tests ENVIRONMENT CUDA_DEVICE_MAX_CONNECTIONS=1)
endif()
if(HEADRACE_HAS_MPI)
  add_subdirectory(transfer/mpi)
  add_subdirectory(flow/mpi)
  add_subdirectory(shmem)
  add_dependencies(headrace_test_programs headrace_flow_mpi_tests headrace_mpi_tests headrace_shmem_tests)
endif()
if(HEADRACE_HAS_OPENCL)
  add_subdirectory(transfer/opencl)
  add_dependencies(headrace_test_programs headrace_opencl_tests)
endif()

file(GLOB python_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  cli/test_*.py docs/test_*.py format/test_*.py python/test_*.py)
if(NOT HEADRACE_PYTHON)
  list(FILTER python_tests INCLUDE REGEX ^cli/)
endif()
foreach(file ${python_tests})
  string(REGEX REPLACE "(.*)/(.*)\\.py" "\\1.\\2" name ${file})
  add_test(NAME ${name} COMMAND Python::Interpreter -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/${file})
  set_tests_properties(${name} PROPERTIES LABELS python PROCESSORS 2
    ENVIRONMENT "HEADRACE=$<TARGET_FILE:headrace_command>;PYTHONPATH=${PROJECT_BINARY_DIR}/python" TIMEOUT 1800)
endforeach()
# The last checks that a job leaves nothing in /dev/shm, where the others make files of their own.
set_tests_properties(cli.test_fidelity cli.test_processes cli.test_shmem PROPERTIES RESOURCE_LOCK dev_shm)
