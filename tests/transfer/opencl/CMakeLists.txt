# The shared library as users get it. Only the helpers come from the objects.
add_executable(headrace_opencl_tests
  file_test.cpp
  host_message_test.cpp
  message_test.cpp
  opencl_test.cpp
)
target_compile_definitions(headrace_opencl_tests PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_link_libraries(headrace_opencl_tests PRIVATE
  headrace::cl headrace_mpi_test_main headrace_test_support headrace_objects)

set(mpirun COMMAND ${PROJECT_SOURCE_DIR}/scripts/mpirun)
set(program $<TARGET_FILE:headrace_opencl_tests>)
headrace_add_filtered_test(opencl.files "ClFile*" ${mpirun} -n 1 ${program})
headrace_add_filtered_test(opencl.messages "ClMessage*:ClHostMessage*" ${mpirun} -n 3 ${program})
headrace_add_filtered_test(opencl.single_threaded "ClSingleThreaded*" ${mpirun} -n 2 ${program}
  ENVIRONMENT HEADRACE_TEST_SINGLE_THREADED_MPI=1)
