# A .deb depends on the system's libraries, and an archive brings its own.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  list(APPEND CPACK_COMPONENTS_ALL bundled)
endif()
