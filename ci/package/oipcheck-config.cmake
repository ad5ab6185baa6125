include("${CMAKE_CURRENT_LIST_DIR}/oipcheck-targets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/add_fixtures.cmake")
