# A module of the package, and the library that it needs beside it.
function(headrace_add_module target name library)
  nanobind_add_module(${target} NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE ${ARGN})
  target_include_directories(${target} PRIVATE native)
  target_link_libraries(${target} PRIVATE ${library})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/headrace
    INSTALL_RPATH $ORIGIN
  )
  if(SKBUILD)
    # A wheel cannot hold links, so its library has just one name.
    set_property(TARGET ${library} PROPERTY VERSION)
    set_property(TARGET ${library} PROPERTY SOVERSION)
    # MPI may lie outside the system's folders.
    set_target_properties(${target} ${library} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS ${target} ${library} DESTINATION headrace COMPONENT python)
  endif()
endfunction()

headrace_add_module(headrace_python _native headrace
  native/arrays.cpp native/datasets.cpp native/flow.cpp native/module.cpp native/store.cpp native/streams.cpp)
set_target_properties(nanobind-static PROPERTIES COMPILE_WARNING_AS_ERROR OFF)
if(HEADRACE_HAS_MPI)
  headrace_add_module(headrace_python_mpi _native_mpi headrace-mpi native/mpi/module.cpp)
  add_dependencies(headrace_python headrace_python_mpi)
endif()

if(SKBUILD)
  # Only within the package can the command know where its library lies.
  set_target_properties(headrace_command PROPERTIES INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS headrace_command DESTINATION headrace COMPONENT python)
  install(PROGRAMS command.py DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME headrace COMPONENT python)
  install(FILES ${PROJECT_SOURCE_DIR}/src/cli/completion.bash
    DESTINATION ${SKBUILD_DATA_DIR}/share/bash-completion/completions RENAME headrace COMPONENT python)
else()
  # So that PYTHONPATH=BUILD/python finds the whole package.
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} headrace/*.py headrace/*.pyi headrace/py.typed)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/headrace/flow)
  foreach(source ${sources})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${CMAKE_CURRENT_BINARY_DIR}/${source} SYMBOLIC)
  endforeach()
endif()
