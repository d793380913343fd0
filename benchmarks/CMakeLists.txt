find_package(benchmark REQUIRED)

add_executable(headrace_benchmarks kernels.cpp)
target_link_libraries(headrace_benchmarks PRIVATE headrace_objects benchmark::benchmark)

add_executable(headrace_codec_benchmarks codec.cpp)
target_include_directories(headrace_codec_benchmarks PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(headrace_codec_benchmarks PRIVATE headrace_objects benchmark::benchmark)

add_executable(headrace_file_benchmarks files.cpp)
target_link_libraries(headrace_file_benchmarks PRIVATE headrace_objects)

if(HEADRACE_HAS_MPI)
  add_executable(headrace_message_benchmarks messages.cpp)
  target_link_libraries(headrace_message_benchmarks PRIVATE headrace_mpi_objects headrace_objects)
endif()
