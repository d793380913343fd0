add_executable(headrace_shmem_tests
  arrays.cpp
  atomics_test.cpp
  collectives_test.cpp
  main.cpp
  memory_test.cpp
  streams_test.cpp
  strict_machine.cpp
  teams_test.cpp
  transfers_test.cpp
  waits_test.cpp
)
target_link_libraries(headrace_shmem_tests PRIVATE headrace_test_support headrace_shmem_objects headrace_objects)

set(gpus none strict)
if(HEADRACE_HAS_CUDA)
  target_sources(headrace_shmem_tests PRIVATE cuda/machine.cpp)
  list(APPEND gpus cuda)
else()
  target_sources(headrace_shmem_tests PRIVATE cuda/absent.cpp)
endif()

set(mpirun ${PROJECT_SOURCE_DIR}/scripts/mpirun)
set(suite $<TARGET_FILE:headrace_shmem_tests>)
foreach(gpu ${gpus})
  # Without a GPU the device heap is one more heap in host memory, so one size of job will do.
  set(sizes 1 2 3 4)
  if(gpu STREQUAL "none")
    set(sizes 3)
  endif()
  foreach(pes ${sizes})
    headrace_add_filtered_test(shmem.${gpu}.${pes} "*" COMMAND ${mpirun} -n ${pes} ${suite}
      ENVIRONMENT HEADRACE_TEST_GPU=${gpu})
    if(HEADRACE_HAS_UCX AND pes GREATER 1)
      headrace_add_filtered_test(shmem.${gpu}.${pes}.tcp "*" COMMAND ${mpirun} -n ${pes} ${suite}
        ENVIRONMENT HEADRACE_TEST_GPU=${gpu} HEADRACE_SHMEM_LOCAL=0 UCX_TLS=tcp,self)
    endif()
  endforeach()
  # Two PEs share memory, and a third reaches them over the network.
  if(HEADRACE_HAS_UCX AND NOT gpu STREQUAL "none")
    headrace_add_filtered_test(shmem.${gpu}.mixed "*"
      COMMAND ${mpirun} -n 2 ${suite} : -n 1 env HEADRACE_SHMEM_LOCAL=0 ${suite}
      ENVIRONMENT HEADRACE_TEST_GPU=${gpu} UCX_TLS=tcp,self)
  endif()
endforeach()
if(HEADRACE_HAS_UCX)
  # What an RDMA adapter would be asked to do.
  headrace_add_filtered_test(shmem.none.3.direct "*" COMMAND ${mpirun} -n 3 ${suite}
    ENVIRONMENT HEADRACE_TEST_GPU=none HEADRACE_SHMEM_LOCAL=0 HEADRACE_SHMEM_DIRECT=1 UCX_TLS=tcp,self)
endif()
