# Which of the libraries beside libheadrace to build, and what they all share. Sets HEADRACE_HAS_MPI,
# HEADRACE_HAS_OPENCL and HEADRACE_HAS_UCX.

function(headrace_decide part found library needs)
  set(HEADRACE_HAS_${part} OFF PARENT_SCOPE)
  if(HEADRACE_${part} AND found)
    set(HEADRACE_HAS_${part} ON PARENT_SCOPE)
  elseif(HEADRACE_${part} STREQUAL "AUTO")
    message(NOTICE "Headrace is built without ${library}, which needs ${needs}.")
  elseif(HEADRACE_${part})
    message(FATAL_ERROR "HEADRACE_${part} is ON, but ${library} needs ${needs}")
  endif()
endfunction()

if(HEADRACE_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI 3.1 QUIET COMPONENTS CXX)
endif()
headrace_decide(MPI "${MPI_CXX_FOUND}" "headrace-mpi or headrace-shmem" "MPI's headers and library")

if(HEADRACE_OPENCL AND HEADRACE_HAS_MPI)
  find_package(OpenCL 1.2 QUIET)
endif()
headrace_decide(OPENCL "${OpenCL_FOUND}" headrace-cl "the headers and libraries of both OpenCL and MPI")

if(HEADRACE_UCX AND HEADRACE_HAS_MPI)
  find_package(ucx CONFIG QUIET)
endif()
headrace_decide(UCX "${ucx_FOUND}" "OpenSHMEM between nodes" "the headers and libraries of both UCX and MPI")

# A shared library that users link as headrace::${exported}.
function(headrace_add_library target exported)
  add_library(${target} SHARED)
  add_library(headrace::${exported} ALIAS ${target})
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_options(${target} PRIVATE LINKER:--exclude-libs,ALL)
  # Clang links a sanitizer's own code into programs alone.
  if(NOT HEADRACE_SANITIZE)
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${exported}
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
    BUILD_RPATH $ORIGIN
    INSTALL_RPATH $ORIGIN
  )
endfunction()
