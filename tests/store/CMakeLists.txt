target_sources(headrace_tests PRIVATE
  capture_test.cpp
  checkpoint_test.cpp
  concurrency_test.cpp
  crash_test.cpp
  damage_test.cpp
  delta_test.cpp
  files_test.cpp
  full_disk_test.cpp
  index_test.cpp
  model_test.cpp
  password_test.cpp
  protection_test.cpp
  repair_test.cpp
  save_test.cpp
  stranger_test.cpp
  tree_test.cpp
)
