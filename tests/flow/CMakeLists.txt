add_library(headrace_flow_references OBJECT datasets.cpp dense.cpp)
target_link_libraries(headrace_flow_references PUBLIC headrace_test_support)

target_sources(headrace_tests PRIVATE
  graphs_test.cpp operators_test.cpp pairs_test.cpp runs_test.cpp server_test.cpp sparse_test.cpp traffic_test.cpp)
target_link_libraries(headrace_tests PRIVATE headrace_flow_references)

add_library(test_kernels MODULE)
target_include_directories(test_kernels PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(test_kernels PRIVATE headrace::headrace)
set_target_properties(test_kernels PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_dependencies(headrace_tests test_kernels)

if(HEADRACE_HAS_CUDA)
  target_sources(headrace_tests PRIVATE cuda/functors.cu)
  target_sources(test_kernels PRIVATE cuda/kernel_library.cu)
else()
  target_sources(headrace_tests PRIVATE cuda/absent.cpp)
  target_sources(test_kernels PRIVATE kernel_library.cpp)
endif()
