add_library(headrace_mpi_test_main OBJECT ${PROJECT_SOURCE_DIR}/tests/support/mpi/main.cpp)
target_link_libraries(headrace_mpi_test_main PUBLIC headrace_test_support MPI::MPI_CXX)

add_executable(headrace_mpi_tests   exchange_test.cpp failures_test.cpp messages_test.cpp ${PROJECT_SOURCE_DIR}/tests/store/mpi/collective_test.cpp)
target_link_libraries(headrace_mpi_tests PRIVATE
  headrace_mpi_test_main headrace_test_support headrace_mpi_objects headrace_objects)

set(three_ranks COMMAND ${PROJECT_SOURCE_DIR}/scripts/mpirun -n 3 $<TARGET_FILE:headrace_mpi_tests>)
headrace_add_filtered_test(mpi.host "*/host" ${three_ranks})
headrace_add_filtered_test(mpi.strict "*/strict" ${three_ranks})
headrace_add_filtered_test(mpi.strict.tcp "*/strict:-*Gibibytes*" ${three_ranks} ENVIRONMENT OMPI_MCA_btl=self,tcp)
headrace_add_filtered_test(mpi.single_threaded "SingleThreaded*" ${three_ranks}
  ENVIRONMENT HEADRACE_TEST_SINGLE_THREADED_MPI=1)
if(HEADRACE_HAS_CUDA)
  target_sources(headrace_mpi_tests PRIVATE cuda/deadlock_test.cpp)
  headrace_add_filtered_test(mpi.cuda "*/cuda" ${three_ranks})
  headrace_add_filtered_test(mpi.cuda.one_connection "Exchange*/cuda:Deadlock*/cuda" ${three_ranks}
    ENVIRONMENT CUDA_DEVICE_MAX_CONNECTIONS=1)
endif()
