find_package(benchmark REQUIRED)

add_executable(headrace_benchmarks kernels.cpp)
target_link_libraries(headrace_benchmarks PRIVATE headrace_objects benchmark::benchmark)
