include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/headrace)
file(RELATIVE_PATH library_from_command ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(headrace_command PROPERTIES INSTALL_RPATH "$ORIGIN/${library_from_command}")

install(TARGETS headrace EXPORT headrace INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS headrace_command)
install(DIRECTORY include/headrace TYPE INCLUDE)

install(EXPORT headrace NAMESPACE headrace:: FILE headrace-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(headrace-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/headrace-config.cmake ${PROJECT_BINARY_DIR}/headrace-config-version.cmake
        DESTINATION ${package_folder})
