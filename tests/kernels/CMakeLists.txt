target_sources(headrace_tests PRIVATE
  ${PROJECT_SOURCE_DIR}/src/kernels/reference/digests.cpp
  ${PROJECT_SOURCE_DIR}/src/kernels/reference/planes.cpp
  ${PROJECT_SOURCE_DIR}/src/kernels/reference/reference.cpp
  blake3_test.cpp
  chunking_test.cpp
  digests_test.cpp
  moves_test.cpp
  planes_test.cpp
)
add_subdirectory(codes)
