add_library(headrace_mpi_objects OBJECT
  arena.cpp
  calls.cpp
  channel.cpp
  command.cpp
  communicator.cpp
  flow.cpp
  link.cpp
  receiver.cpp
  sender.cpp
  switchboard.cpp
)
target_include_directories(headrace_mpi_objects PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(headrace_mpi_objects PUBLIC MPI::MPI_CXX fmt::fmt Threads::Threads)

headrace_add_library(headrace-mpi mpi)
target_link_libraries(headrace-mpi PUBLIC headrace $<BUILD_INTERFACE:MPI::MPI_CXX> PRIVATE headrace_mpi_objects)
