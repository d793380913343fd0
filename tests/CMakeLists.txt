find_package(GTest REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
include(GoogleTest)

add_executable(headrace_tests
  ${PROJECT_SOURCE_DIR}/src/kernels/reference/reference.cpp
  base/text_test.cpp
  base/threads_test.cpp
  device/device_test.cpp
  kernels/blake3_test.cpp
  kernels/chunking_test.cpp
  store/concurrency_test.cpp
  store/crash_test.cpp
  store/damage_test.cpp
  store/files_test.cpp
  store/index_test.cpp
  store/save_test.cpp
  store/tree_test.cpp
  support/data.cpp
  support/devices.cpp
  support/main.cpp
  support/memory_disk.cpp
  support/store_fixture.cpp
  transfer/reader_test.cpp
)
target_include_directories(headrace_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(headrace_tests PRIVATE headrace_objects GTest::gtest)
target_compile_options(headrace_tests PRIVATE $<$<CONFIG:Release>:-O1>)
if(HEADRACE_HAS_CUDA)
  target_sources(headrace_tests PRIVATE transfer/cuda/user_stream_test.cpp)
endif()
gtest_discover_tests(headrace_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES LABELS unit TIMEOUT 600)

file(GLOB command_tests CONFIGURE_DEPENDS cli/test_*.py)
foreach(file ${command_tests})
  get_filename_component(name ${file} NAME_WE)
  add_test(NAME cli.${name} COMMAND Python3::Interpreter -m pytest -q -rs -p no:cacheprovider ${file})
  set_tests_properties(cli.${name} PROPERTIES ENVIRONMENT HEADRACE=$<TARGET_FILE:headrace_command> TIMEOUT 900)
endforeach()
