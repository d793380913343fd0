nanobind_add_module(headrace_python NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE
  native/arrays.cpp native/flow.cpp native/module.cpp native/store.cpp native/streams.cpp)
target_link_libraries(headrace_python PRIVATE headrace::headrace)
set_target_properties(nanobind-static PROPERTIES COMPILE_WARNING_AS_ERROR OFF)
set_target_properties(headrace_python PROPERTIES
  OUTPUT_NAME _native
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/headrace
  INSTALL_RPATH $ORIGIN
)

if(SKBUILD)
  # A wheel cannot hold links, so its library has just one name.
  set_property(TARGET headrace PROPERTY VERSION)
  set_property(TARGET headrace PROPERTY SOVERSION)
  install(TARGETS headrace_python headrace DESTINATION headrace COMPONENT python)
else()
  # So that PYTHONPATH=BUILD/python finds the whole package.
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.py *.pyi py.typed)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/headrace/flow)
  foreach(source ${sources})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${CMAKE_CURRENT_BINARY_DIR}/${source} SYMBOLIC)
  endforeach()
endif()
