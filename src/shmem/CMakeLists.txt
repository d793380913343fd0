add_library(headrace_shmem_objects OBJECT
  access.cpp
  api/atomics.cpp
  api/collectives.cpp
  api/extensions.cpp
  api/functions.cpp
  api/memory.cpp
  api/ordering.cpp
  api/setup.cpp
  api/teams.cpp
  api/transfers.cpp
  device_heap.cpp
  global_exit.cpp
  gpu/copier.cpp
  gpu/gpu.cpp
  groups/collectives.cpp
  groups/group.cpp
  groups/reductions.cpp
  groups/teams.cpp
  heaps.cpp
  job/mpi/job.cpp
  job/neighbours.cpp
  job/settings.cpp
  locks.cpp
  memory/allocator.cpp
  memory/host_regions.cpp
  memory/mapping.cpp
  memory/segments.cpp
  memory/statics.cpp
  network/network.cpp
  network/proxy.cpp
  network/relay.cpp
  network/requests.cpp
  runtime.cpp
  streams/courier.cpp
  streams/streams.cpp
  watch.cpp
)
target_include_directories(headrace_shmem_objects PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(headrace_shmem_objects PUBLIC MPI::MPI_CXX fmt::fmt Threads::Threads)
# It sees <shmem.h> in another form than its neighbours do.
set_source_files_properties(api/functions.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(HEADRACE_HAS_CUDA)
  target_sources(headrace_shmem_objects PRIVATE gpu/cuda/accelerator.cpp gpu/cuda/kernels.cu gpu/cuda/lane.cpp)
  target_link_libraries(headrace_shmem_objects PUBLIC CUDA::cudart_static ${CMAKE_DL_LIBS})
else()
  target_sources(headrace_shmem_objects PRIVATE gpu/cuda/absent.cpp)
endif()
if(HEADRACE_HAS_UCX)
  target_sources(headrace_shmem_objects PRIVATE network/ucx/adapters.cpp network/ucx/wire.cpp)
  target_link_libraries(headrace_shmem_objects PUBLIC ucx::ucp ucx::uct ucx::ucs)
else()
  target_sources(headrace_shmem_objects PRIVATE network/ucx/absent.cpp)
endif()

headrace_add_library(headrace-shmem shmem)
target_link_libraries(headrace-shmem PRIVATE headrace headrace_shmem_objects)
# Its exit handlers and threads outlive a dlclose.
target_link_options(headrace-shmem PRIVATE LINKER:-z,nodelete)
# A folder of its own keeps our <shmem.h> apart from that of Open MPI.
target_include_directories(headrace-shmem INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include/headrace/shmem>)

# Writes headrace-oshcc and headrace-oshc++ into `folder`. The other two paths lead from where they will be run.
function(headrace_write_wrappers folder includes libraries)
  foreach(wrapper oshcc oshc++)
    string(REPLACE osh mpi compiler ${wrapper})
    set(variable HEADRACE_CC)
    if(wrapper STREQUAL "oshc++")
      set(compiler mpicxx)
      set(variable HEADRACE_CXX)
    endif()
    configure_file(${PROJECT_SOURCE_DIR}/cmake/headrace-oshcc.in ${folder}/headrace-${wrapper} @ONLY)
  endforeach()
endfunction()

file(RELATIVE_PATH includes_from_build ${PROJECT_BINARY_DIR} ${PROJECT_SOURCE_DIR}/include)
headrace_write_wrappers(${PROJECT_BINARY_DIR} ${includes_from_build} .)
