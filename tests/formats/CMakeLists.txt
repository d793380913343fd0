target_sources(headrace_tests PRIVATE
  formats_test.cpp
  matrix_market_test.cpp
  numpy_test.cpp
  safetensors_test.cpp
  samples.cpp
  torch_test.cpp
)
