# The folders are fixed, since the program and the library find libexec/oipcheck from where they lie.
include(CMakePackageConfigHelpers)
# A wheel has only this component. The others are the mock's library, ONNX Runtime and an archive's shared libraries.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME program)

set_target_properties(oipcheck oipcheck_mock PROPERTIES INSTALL_RPATH $ORIGIN/../lib/oipcheck)
set_target_properties(oipcheck-tokenizer PROPERTIES INSTALL_RPATH $ORIGIN/../../lib/oipcheck)
set_target_properties(oipcheck_cudart PROPERTIES INSTALL_RPATH $ORIGIN/../../../lib/oipcheck)
foreach(target oipcheck oipcheck_mock oipcheck-tokenizer oipcheck_cudart)
  # A RUNPATH, unlike an RPATH, does not reach the libraries that those libraries need.
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
  # To make room for the installed RPATH, CMake would pad the build's with empty entries, which name the current folder.
  set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
endforeach()

add_custom_target(oipcheck_program)
add_dependencies(oipcheck_program oipcheck oipcheck-tokenizer oipcheck_shim oipcheck_stand_in)
# All that an installation needs, and nothing else.
add_custom_target(oipcheck_installable)
add_dependencies(oipcheck_installable oipcheck_program oipcheck_mock)

install(TARGETS oipcheck EXPORT oipcheck-targets RUNTIME_DEPENDENCY_SET oipcheck_needs DESTINATION bin)
install(TARGETS oipcheck_mock EXPORT oipcheck-targets RUNTIME_DEPENDENCY_SET oipcheck_needs
  LIBRARY DESTINATION lib COMPONENT library INCLUDES DESTINATION include)
install(TARGETS oipcheck-tokenizer oipcheck_shim RUNTIME_DEPENDENCY_SET oipcheck_needs DESTINATION libexec/oipcheck)
install(TARGETS oipcheck_cudart RUNTIME_DEPENDENCY_SET oipcheck_needs DESTINATION libexec/oipcheck/cuda)
install(TARGETS oipcheck_cudart_12 oipcheck_cudart_13 oipcheck_driver DESTINATION libexec/oipcheck/cuda)
if(oipcheck_has_cuda)
  set_target_properties(oipcheck_cuda_device PROPERTIES INSTALL_RPATH "$ORIGIN/cuda;$ORIGIN/../../lib/oipcheck"
    BUILD_WITH_INSTALL_RPATH ON SKIP_BUILD_RPATH OFF)
  target_link_options(oipcheck_cuda_device PRIVATE LINKER:--disable-new-dtags)
  install(TARGETS oipcheck_cuda_device DESTINATION libexec/oipcheck)
endif()
install(DIRECTORY ${oipcheck_companions}/python DESTINATION libexec/oipcheck PATTERN __pycache__ EXCLUDE)
if(oipcheck_has_onnx AND NOT OIPCHECK_ONNX_LIBRARY MATCHES "^/usr/lib")
  file(REAL_PATH ${OIPCHECK_ONNX_LIBRARY} onnx_library)
  install(FILES ${onnx_library} DESTINATION libexec/oipcheck RENAME libonnxruntime.so COMPONENT onnx)
  cmake_path(GET onnx_library PARENT_PATH onnx_folder)
  install(FILES ${onnx_folder}/../LICENSE ${onnx_folder}/../ThirdPartyNotices.txt
    DESTINATION share/doc/oipcheck/licenses/onnxruntime COMPONENT onnx OPTIONAL)
endif()
# The C and C++ runtimes stay the machine's, since a user's backend may need newer ones.
install(RUNTIME_DEPENDENCY_SET oipcheck_needs DESTINATION lib/oipcheck COMPONENT bundled EXCLUDE_FROM_ALL
  PRE_EXCLUDE_REGEXES "^(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc[+][+]))[.]so")

if(OIPCHECK_PORTABLE)
  install(DIRECTORY ${OIPCHECK_PORTABLE}/licenses DESTINATION share/doc/oipcheck)
  install(FILES ${OIPCHECK_CUDA_LICENCE} DESTINATION share/doc/oipcheck/licenses RENAME cuda-runtime.txt)
endif()
install(FILES harness/cli/completion/oipcheck DESTINATION share/bash-completion/completions)
install(FILES harness/cli/completion/oipcheck.fish DESTINATION share/fish/vendor_completions.d)
install(FILES harness/cli/completion/_oipcheck DESTINATION share/zsh/site-functions)
install(FILES fixtures/fixture.schema.json DESTINATION share/oipcheck)
install(FILES CHANGELOG.md LICENSE README.md DESTINATION share/doc/oipcheck)
install(DIRECTORY docs DESTINATION share/doc/oipcheck FILES_MATCHING PATTERN *.md PATTERN __pycache__ EXCLUDE)

install(DIRECTORY include/ DESTINATION include COMPONENT library)
install(EXPORT oipcheck-targets NAMESPACE oipcheck:: DESTINATION lib/cmake/oipcheck COMPONENT library)
write_basic_package_version_file(oipcheck-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ci/package/add_fixtures.cmake ci/package/oipcheck-config.cmake
  ${PROJECT_BINARY_DIR}/oipcheck-config-version.cmake DESTINATION lib/cmake/oipcheck COMPONENT library)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB TGZ)
  set(CPACK_PACKAGE_CONTACT "The oipcheck project" CACHE STRING "The maintainer that a .deb names")
  set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_LIST_DIR}/cpack_options.cmake)
  set(CPACK_COMPONENTS_ALL program library onnx)
  set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
  set(CPACK_ARCHIVE_COMPONENT_INSTALL ON)
  set(CPACK_COMPONENT_INCLUDE_TOPLEVEL_DIRECTORY ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()
