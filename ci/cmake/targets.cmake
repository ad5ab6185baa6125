set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# What the program starts or loads at run time. The build has the layout of an installation.
set(oipcheck_companions ${PROJECT_BINARY_DIR}/libexec/oipcheck)

# Flags are set target by target, so that none reaches a project that includes this one.
function(oipcheck_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${OIPCHECK_UNITY} UNITY_BUILD_BATCH_SIZE 13)
  # GCC 12 raises -Wrestrict falsely inside std::string (GCC bug 105329).
  target_compile_options(${target} PRIVATE
    -fno-semantic-interposition -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers
    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict> $<$<BOOL:${OIPCHECK_WERROR}>:-Werror>)
  if(OIPCHECK_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=${OIPCHECK_SANITIZE} -fno-sanitize-recover=all)
    target_link_options(${target} PRIVATE -fsanitize=${OIPCHECK_SANITIZE})
  endif()
  if(OIPCHECK_SANITIZE MATCHES thread)
    # With this macro, Protobuf's headers lay out messages differently from the compiled library.
    target_compile_options(${target} PRIVATE -U__SANITIZE_THREAD__ -D_GLIBCXX_TSAN=1)
  endif()
endfunction()

# oipcheck_library(NAME [FOLDER F] [COLD] SOURCES ... [PUBLIC ...] [PRIVATE ...]): a folder, by default NAME, as the
# target oipcheck_NAME.
# COLD code runs too seldom for its speed to matter. It is optimised for size, which takes half as long to compile.
function(oipcheck_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "COLD" "FOLDER" "SOURCES;PUBLIC;PRIVATE")
  if(NOT arg_FOLDER)
    set(arg_FOLDER ${name})
  endif()
  list(TRANSFORM arg_SOURCES PREPEND ${arg_FOLDER}/)
  add_library(oipcheck_${name} STATIC ${arg_SOURCES})
  oipcheck_configure(oipcheck_${name})
  if(arg_COLD AND CMAKE_CXX_FLAGS_RELEASE MATCHES "-O[23]")
    target_compile_options(oipcheck_${name} PRIVATE $<$<CONFIG:Release>:-Os>)
  endif()
  target_link_libraries(oipcheck_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# oipcheck_embed(TARGET HEADER FUNCTION FILE...): defines the function that returns these files' contents.
function(oipcheck_embed target header function)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE paths)
  string(REGEX MATCH "^[a-z]+" layer ${header})
  set(script ${PROJECT_SOURCE_DIR}/ci/cmake/embed_files.cmake)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${function}.cc)
  add_custom_command(OUTPUT ${source}
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} "-DFILES=${ARGN}" -DHEADER=${header}
            -DFUNCTION=${layer}::${function} -DOUTPUT=${source} -P ${script}
    DEPENDS ${paths} ${script}
    VERBATIM)
  target_sources(${target} PRIVATE ${source})
endfunction()

# oipcheck_configure_test(TARGET LIBRARY...): for a target made of GoogleTest sources.
function(oipcheck_configure_test target)
  oipcheck_configure(${target})
  # Optimising test bodies triples their compile time and buys nothing.
  target_compile_options(${target} PRIVATE -O0)
  target_compile_definitions(${target} PRIVATE
    OIPCHECK_REQUIRE_GPU=$<IF:$<BOOL:${OIPCHECK_REQUIRE_GPU}>,true,false>)
  target_link_libraries(${target} PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
endfunction()

# oipcheck_unit_tests(NAME SOURCES ... LIBRARIES ...): a GoogleTest program, each of its tests in ctest.
function(oipcheck_unit_tests name)
  if(NOT OIPCHECK_BUILD_TESTS)
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  oipcheck_configure_test(${name} ${arg_LIBRARIES})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
    PROPERTIES LABELS unit)
endfunction()

# oipcheck_python_tests(FILE...): unittest modules that drive the built program, named from the project's root.
function(oipcheck_python_tests)
  if(NOT OIPCHECK_BUILD_TESTS)
    return()
  endif()
  foreach(file IN LISTS ARGN)
    add_test(NAME ${file} COMMAND Python3::Interpreter -B -m unittest ${file}
      WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${file} PROPERTIES LABELS program COST 5 ENVIRONMENT OIPCHECK=$<TARGET_FILE:oipcheck>)
  endforeach()
endfunction()

# write_variant(FILE COPY RIGHT WRONG): a copy of a source with that text replaced, to see that a check notices.
function(write_variant file copy right wrong)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} source)
  string(REPLACE "${right}" "${wrong}" changed "${source}")
  if(changed STREQUAL source)
    set(changed "#error ${file} has changed: update the variant of this name\n")
  endif()
  file(WRITE ${copy}.new "${changed}")
  configure_file(${copy}.new ${copy} COPYONLY)
endfunction()
