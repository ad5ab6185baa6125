# A project of someone else's. It takes oipcheck from the git repository at URL, or else from an installation.
cmake_minimum_required(VERSION 3.16)
project(consumer CXX)
enable_testing()

if(DEFINED URL)
  include(FetchContent)
  FetchContent_Declare(oipcheck GIT_REPOSITORY ${URL} GIT_TAG ${COMMIT})
  FetchContent_MakeAvailable(oipcheck)
else()
  find_package(oipcheck 0.1 REQUIRED)
endif()

oipcheck_add_fixtures(cases LABELS mine ARGS --wire direct,rest-json)
oipcheck_add_fixtures(known EXCLUDE failures ARGS --known-failures ${PROJECT_SOURCE_DIR}/known/failures.yaml)

add_executable(client client.cc)
target_link_libraries(client PRIVATE oipcheck::mock)
add_test(NAME client COMMAND client $<TARGET_FILE:oipcheck::oipcheck> run ${PROJECT_SOURCE_DIR}/cases --rest)
