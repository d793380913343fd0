# Builds as part of Headrace, and also on its own against an installed one.
cmake_minimum_required(VERSION 3.25)
project(headrace_examples LANGUAGES CXX)

if(NOT TARGET headrace::headrace)
  find_package(headrace 0.1 REQUIRED)
endif()

foreach(example chunk_memory save_and_restore)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE headrace::headrace)
endforeach()
