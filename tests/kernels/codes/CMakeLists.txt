target_sources(headrace_tests PRIVATE
  ${PROJECT_SOURCE_DIR}/src/kernels/codes/reference/codes.cpp
  bloom_test.cpp
  cipher_test.cpp
  erasure_test.cpp
  large_test.cpp
)
