headrace_add_library(headrace-cl cl)
target_sources(headrace-cl PRIVATE
  api.cpp
  completion.cpp
  host_messages.cpp
  intercept.cpp
  queue_port.cpp
  session.cpp
  stdio_end.cpp
  world.cpp
)
target_include_directories(headrace-cl PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(headrace-cl PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_link_libraries(headrace-cl
  PRIVATE headrace-mpi fmt::fmt Threads::Threads
  PUBLIC $<BUILD_INTERFACE:OpenCL::OpenCL> $<BUILD_INTERFACE:MPI::MPI_CXX>
)
