# The tests link these objects too, and so reach what the shared library hides.
add_library(headrace_objects OBJECT
  base/cache.cpp
  base/draft.cpp
  base/error.cpp
  base/file.cpp
  base/memory.cpp
  base/printable.cpp
  base/sizes.cpp
  base/threads.cpp
  base/token.cpp
  base/trace.cpp
  base/version.cpp
  device/backend.cpp
  device/defaults.cpp
  device/device.cpp
  device/flags.cpp
  device/host/host.cpp
  device/host/mapped_arena.cpp
  device/pinned_pool.cpp
  transfer/extents.cpp
  transfer/file.cpp
  transfer/files/crew.cpp
  transfer/files/disk_file.cpp
  transfer/files/file_end.cpp
  transfer/files/pump.cpp
  transfer/plan.cpp
  transfer/port.cpp
  transfer/streams/dispatcher.cpp
  transfer/streams/host/copier.cpp
  transfer/streams/order_book.cpp
  transfer/streams/receipt.cpp
  transfer/streams/stream_port.cpp
  transfer/tuning/memory.cpp
  transfer/tuning/planner.cpp
  transfer/tuning/tuner.cpp
)
add_subdirectory(flow)
add_subdirectory(formats)
add_subdirectory(kernels)
add_subdirectory(store)
target_include_directories(headrace_objects PUBLIC ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(headrace_objects PUBLIC
  fmt::fmt hwy::hwy nlohmann_json::nlohmann_json OpenSSL::Crypto ${HEADRACE_ISAL} zstd::libzstd_shared Threads::Threads)
target_include_directories(headrace_objects SYSTEM PUBLIC ${HEADRACE_ISAL_INCLUDE})
set_source_files_properties(base/version.cpp PROPERTIES COMPILE_DEFINITIONS HEADRACE_VERSION="${PROJECT_VERSION}")
# The vector kernels keep vectors in arrays, which vectors of run-time size do not allow; Arm uses NEON.
# A processor without vectors gets scalar code, since emulated vectors take Clang minutes to compile.
set_source_files_properties(
  kernels/digests/host/windows_simd.cpp
  kernels/host/blake3_simd.cpp kernels/host/gear_simd.cpp kernels/host/planes_simd.cpp kernels/host/rans_simd.cpp PROPERTIES
  COMPILE_DEFINITIONS "HWY_DISABLED_TARGETS=(HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV);HWY_BROKEN_EMU128=1"
  # GCC would reorder BLAKE3's sums so that the newest operand comes first, which costs a sixth of its speed.
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fno-tree-reassoc>
)
if(HEADRACE_SANITIZE MATCHES undefined)
  # These checks on every temporary of an unrolled hash take minutes to compile. Its reads and writes are still checked.
  set_property(SOURCE kernels/digests/host/windows_simd.cpp kernels/host/blake3_simd.cpp
    APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=undefined -fno-sanitize-address-use-after-scope)
endif()

if(HEADRACE_HAS_CUDA)
  target_sources(headrace_objects PRIVATE
    device/cuda/arenas.cpp
    device/cuda/cuda.cpp
    device/cuda/driver.cpp
    transfer/streams/cuda/copier.cu
  )
  # Static, so that the library also loads where there is no CUDA at all.
  target_link_libraries(headrace_objects PUBLIC CUDA::cudart_static ${CMAKE_DL_LIBS})
else()
  target_sources(headrace_objects PRIVATE device/cuda/absent.cpp transfer/streams/cuda/absent.cpp)
endif()

headrace_add_library(headrace headrace)
target_link_libraries(headrace PRIVATE headrace_objects)
target_compile_features(headrace PUBLIC cxx_std_20)

if(HEADRACE_HAS_MPI)
  add_subdirectory(transfer/mpi)
  target_sources(headrace_mpi_objects PRIVATE flow/mpi/mpi_ranks.cpp store/mpi/collective.cpp)
  add_subdirectory(shmem)
endif()
if(HEADRACE_HAS_OPENCL)
  add_subdirectory(transfer/opencl)
endif()

add_executable(headrace_command
  cli/arguments.cpp
  cli/calibrate.cpp
  cli/checksum_list.cpp
  cli/console.cpp
  cli/file_commands.cpp
  cli/hash_command.cpp
  cli/json.cpp
  cli/main.cpp
  cli/password.cpp
  cli/serve.cpp
  cli/store_commands.cpp
  cli/upkeep_commands.cpp
  cli/values.cpp
)
target_include_directories(headrace_command PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(headrace_command PRIVATE headrace::headrace fmt::fmt CLI11::CLI11 nlohmann_json::nlohmann_json)
set_target_properties(headrace_command PROPERTIES
  OUTPUT_NAME headrace
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  BUILD_RPATH $ORIGIN
)
# The command's own code is never hot, and CLI11 takes long to optimise.
target_compile_options(headrace_command PRIVATE $<$<CONFIG:Release>:-O1>)
