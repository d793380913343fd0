include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/headrace)
file(RELATIVE_PATH library_from_command ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH includes_from_command ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(RELATIVE_PATH includes_from_library ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set_target_properties(headrace_command PROPERTIES INSTALL_RPATH "$ORIGIN/${library_from_command}")

install(TARGETS headrace EXPORT headrace INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS headrace_command)
install(FILES src/cli/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME headrace)
install(FILES README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(DIRECTORY include/headrace TYPE INCLUDE PATTERN mpi*.hpp EXCLUDE PATTERN cl_data_transfer.h EXCLUDE
        PATTERN internal EXCLUDE PATTERN shmem EXCLUDE)

install(EXPORT headrace NAMESPACE headrace:: FILE headrace-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(headrace-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/headrace-config.cmake ${PROJECT_BINARY_DIR}/headrace-config-version.cmake
        DESTINATION ${package_folder})

# The libraries beside it are components, so that only their users need MPI and OpenCL.
function(headrace_install_component component)
  list(TRANSFORM ARGN PREPEND include/headrace/ OUTPUT_VARIABLE headers)
  install(TARGETS headrace-${component} EXPORT headrace-${component} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(FILES ${headers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/headrace)
  install(EXPORT headrace-${component} NAMESPACE headrace:: FILE headrace-${component}-targets.cmake
          DESTINATION ${package_folder})
endfunction()

if(HEADRACE_HAS_MPI)
  headrace_install_component(mpi mpi.hpp mpi_checkpoint.hpp mpi_flow.hpp)

  headrace_install_component(shmem)
  target_include_directories(headrace-shmem INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/headrace/shmem>)
  install(DIRECTORY include/headrace/shmem DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/headrace)
  set(wrappers ${PROJECT_BINARY_DIR}/wrappers)
  headrace_write_wrappers(${wrappers} ${includes_from_command} ${library_from_command})
  install(PROGRAMS ${wrappers}/headrace-oshcc ${wrappers}/headrace-oshc++ TYPE BIN)
  configure_file(cmake/headrace-shmem.pc.in headrace-shmem.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/headrace-shmem.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()
if(HEADRACE_HAS_OPENCL)
  headrace_install_component(cl cl_data_transfer.h)
  # MPI's flags are spelled out, because its own pkg-config name differs from one system to the next.
  list(TRANSFORM MPI_CXX_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE mpi_includes)
  list(JOIN mpi_includes " " mpi_includes)
  list(JOIN MPI_CXX_LIBRARIES " " mpi_libraries)
  configure_file(cmake/headrace-cl.pc.in headrace-cl.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/headrace-cl.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()
