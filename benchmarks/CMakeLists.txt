find_package(benchmark REQUIRED)
add_subdirectory(codes)
add_subdirectory(digests)

add_executable(headrace_benchmarks kernels.cpp)
target_link_libraries(headrace_benchmarks PRIVATE headrace_objects benchmark::benchmark)

add_executable(headrace_codec_benchmarks codec.cpp)
target_include_directories(headrace_codec_benchmarks PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(headrace_codec_benchmarks PRIVATE headrace_objects benchmark::benchmark)

add_executable(headrace_fill_store fill_store.cpp)
target_link_libraries(headrace_fill_store PRIVATE headrace_objects)

add_executable(headrace_file_benchmarks files.cpp)
target_link_libraries(headrace_file_benchmarks PRIVATE headrace_objects)

if(HEADRACE_HAS_MPI)
  add_executable(headrace_message_benchmarks messages.cpp)
  target_link_libraries(headrace_message_benchmarks PRIVATE headrace_mpi_objects headrace_objects)
endif()

if(HEADRACE_HAS_MPI AND HEADRACE_HAS_CUDA)
  add_executable(headrace_shmem_benchmarks shmem/cuda/device.cpp)
  target_include_directories(headrace_shmem_benchmarks PRIVATE . ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(headrace_shmem_benchmarks PRIVATE headrace-shmem headrace MPI::MPI_CXX CUDA::cudart_static fmt::fmt)
endif()

add_executable(headrace_planning_benchmarks flow/planning.cpp)
target_include_directories(headrace_planning_benchmarks PRIVATE .)
target_link_libraries(headrace_planning_benchmarks PRIVATE workloads headrace_objects)

find_package(OpenMP COMPONENTS CXX)
if(OpenMP_FOUND)
  add_executable(headrace_dataset_benchmarks flow/cpu_sort.cpp flow/datasets.cpp)
  target_include_directories(headrace_dataset_benchmarks PRIVATE .)
  target_link_libraries(headrace_dataset_benchmarks PRIVATE workloads headrace_objects OpenMP::OpenMP_CXX)
  add_dependencies(headrace_dataset_benchmarks headrace_command)
endif()

if(HEADRACE_HAS_CUDA AND TARGET CUDA::cublas)
  add_executable(headrace_flow_benchmarks flow/cuda/peers.cu flow/cuda/races.cpp flow/cuda/scan.cu)
  target_include_directories(headrace_flow_benchmarks PRIVATE .)
  target_link_libraries(headrace_flow_benchmarks PRIVATE workloads headrace_objects CUDA::cublas)
endif()
