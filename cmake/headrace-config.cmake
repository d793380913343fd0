# The public headers need no other package.
include("${CMAKE_CURRENT_LIST_DIR}/headrace-targets.cmake")
