cmake_minimum_required(VERSION 3.25)
project(oipcheck VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "Test harness and mock server for the Open Inference Protocol")

option(OIPCHECK_BUILD_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(OIPCHECK_WERROR "Treat compiler warnings as errors" OFF)
option(OIPCHECK_REQUIRE_GPU "Fail the CUDA tests, rather than skip them, where there is no GPU" OFF)
set(OIPCHECK_CUDA AUTO CACHE STRING "Build the CUDA device: ON, OFF, or AUTO (if the toolkit is found)")
set(OIPCHECK_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

include(ci/cmake/dependencies.cmake)
include(ci/cmake/targets.cmake)
if(OIPCHECK_BUILD_TESTS)
  enable_testing()
endif()

add_subdirectory(backends)
add_subdirectory(fixtures)
add_subdirectory(mocks)
add_subdirectory(conformance)
add_subdirectory(harness)
if(OIPCHECK_BUILD_TESTS AND NOT OIPCHECK_SANITIZE)
  include(ci/cmake/broken_variants.cmake)
endif()
