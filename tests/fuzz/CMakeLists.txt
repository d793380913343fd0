add_library(headrace_fuzz_targets OBJECT
  arrays.cpp codec.cpp harness.cpp main.cpp protection.cpp request.cpp store_files.cpp text.cpp trees.cpp)
target_include_directories(headrace_fuzz_targets PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(headrace_fuzz_targets PUBLIC headrace_objects)
if(NOT HEADRACE_FUZZ)
  # Other builds only compile the targets, which keeps them in step with the parsers and lets clang-tidy see them.
  return()
endif()

# This build's library is cut down to the parsers and what they call.
set(parsers
  "base/(error|file|memory|printable|sizes|threads|token|trace)"
  "flow/(engine|ends/(file|process)_endpoint|graph/(node|promotion|soundness)|serve/(holdings|request))"
  "formats/.*"
  "kernels/(codes/host/(cipher|erasure)|host/(blake3|planes|rans).*)"
  "store/(chunks/(codec|pack|run)|disk/(disk|wire)|snapshots/record|tree/.*|upkeep/retirement)"
  "store/protection/(encryption|features|parity_output|striped_file)"
)
get_target_property(all headrace_objects SOURCES)
set_property(TARGET headrace_objects PROPERTY SOURCES)
foreach(pattern ${parsers})
  set(some ${all})
  list(FILTER some INCLUDE REGEX "(^|/src/)${pattern}\\.cpp$")
  set_property(TARGET headrace_objects APPEND PROPERTY SOURCES ${some})
endforeach()

add_executable(headrace_fuzz
  ${PROJECT_SOURCE_DIR}/src/cli/checksum_list.cpp
  ${PROJECT_SOURCE_DIR}/src/kernels/reference/planes.cpp
  ${PROJECT_SOURCE_DIR}/tests/formats/samples.cpp
  ${PROJECT_SOURCE_DIR}/tests/support/memory_disk.cpp
)
target_link_libraries(headrace_fuzz PRIVATE headrace_fuzz_targets headrace_objects)
# Those files also hold code that runs jobs and takes leases, and what it calls is left out. Such a call would crash,
# and so be a finding. A position-independent program could not be loaded with these gaps.
target_link_options(headrace_fuzz PRIVATE -fsanitize=fuzzer -no-pie LINKER:--unresolved-symbols=ignore-in-object-files)
set_target_properties(headrace_fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
