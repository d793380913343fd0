add_executable(headrace_flow_mpi_tests ranks_test.cpp)
target_link_libraries(headrace_flow_mpi_tests PRIVATE
  headrace_mpi_test_main headrace_flow_references headrace_test_support headrace_mpi_objects headrace_objects)

set(four_ranks COMMAND ${PROJECT_SOURCE_DIR}/scripts/mpirun -n 4 $<TARGET_FILE:headrace_flow_mpi_tests>)
headrace_add_filtered_test(flow.mpi.host "*/host" ${four_ranks})
headrace_add_filtered_test(flow.mpi.strict.tcp "*/strict" ${four_ranks} ENVIRONMENT OMPI_MCA_btl=self,tcp)
if(HEADRACE_HAS_CUDA)
  headrace_add_filtered_test(flow.mpi.cuda "*/cuda" ${four_ranks})
endif()
